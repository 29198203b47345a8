//! One element of any type.

use half::{bf16, f16};

use super::element::{Element, Float};
use super::{DType, with_types};

/// One element, stored in the low bits of a `u64` beside its run-time type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub dtype: DType,
    /// For a complex number, these are the bits of its real part.
    pub bits: u64,
    imaginary_bits: u64,
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let bits_of = |bytes: &[u8]| match bytes.len() {
            0 => 0,
            1 => bytes[0].into(),
            2 => bytemuck::pod_read_unaligned::<u16>(bytes).into(),
            4 => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
            _ => bytemuck::pod_read_unaligned(bytes),
        };
        let (re, im) = bytemuck::bytes_of(&value).split_at(const { T::DTYPE.part().size() });
        Self { dtype: T::DTYPE, bits: bits_of(re), imaginary_bits: bits_of(im) }
    }

    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        Self { dtype, bits, imaginary_bits: 0 }
    }

    /// The real and the imaginary part.
    pub fn parts(self) -> [Self; 2] {
        [self.bits, self.imaginary_bits].map(|bits| Self::from_bits(self.dtype.part(), bits))
    }

    /// The element as it lies in the memory of a little-endian machine, which every CUDA host is.
    #[cfg(feature = "cuda")]
    pub fn words(self) -> [u64; 2] {
        match self.dtype {
            DType::ComplexF32 => [self.bits | self.imaginary_bits << 32, 0],
            _ => [self.bits, self.imaginary_bits],
        }
    }

    /// The nearest value of a float or complex type.
    pub fn float(dtype: DType, value: f64) -> Self {
        let part = with_types!(dtype.part(), T => Self::new(T::of(value)); F16 f16, BF16 bf16, F32 f32, F64 f64);
        Self { dtype, ..part }
    }

    pub fn zero(dtype: DType) -> Self {
        Self::from_bits(dtype, 0)
    }

    pub fn one(dtype: DType) -> Self {
        if dtype.is_exact() { Self::from_bits(dtype, 1) } else { Self::float(dtype, 1.0) }
    }

    /// The value of a float, or the real part of a complex number.
    pub fn to_f64(self) -> f64 {
        match self.dtype.part() {
            DType::F16 => f16::from_bits(self.bits as u16).into(),
            DType::BF16 => bf16::from_bits(self.bits as u16).into(),
            DType::F32 => f32::from_bits(self.bits as u32).into(),
            DType::F64 => f64::from_bits(self.bits),
            other => unreachable!("{other} is not a float"),
        }
    }

    /// Whether this is zero, of either sign for a float.
    pub fn is_zero(self) -> bool {
        if self.dtype.is_exact() {
            self.bits == 0
        } else {
            self.parts().map(Self::to_f64) == [0.0; 2]
        }
    }

    /// Converts the value to the type given by [`DType::computed_as`].
    pub fn widened(self) -> Self {
        if self.dtype.is_half() { Self::float(DType::F32, self.to_f64()) } else { self }
    }
}

/// The gap between 1 and the next `T`, for tolerances that are worked out in `f64`.
pub(crate) fn epsilon<T: Float>() -> f64 {
    Scalar::new(T::epsilon()).to_f64()
}
