//! One element of any type.

use half::{bf16, f16};

use super::element::{Element, Float};
use super::{DType, with_types};

/// One element, stored in the low bits of a `u64` beside its run-time type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub dtype: DType,
    pub bits: u64,
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let bytes = bytemuck::bytes_of(&value);
        let bits = match bytes.len() {
            1 => bytes[0].into(),
            2 => bytemuck::pod_read_unaligned::<u16>(bytes).into(),
            4 => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
            _ => bytemuck::pod_read_unaligned(bytes),
        };
        Self { dtype: T::DTYPE, bits }
    }

    /// The nearest value of a float type.
    pub fn float(dtype: DType, value: f64) -> Self {
        with_types!(dtype, T => Self::new(T::of(value)); F16 f16, BF16 bf16, F32 f32, F64 f64)
    }

    pub fn zero(dtype: DType) -> Self {
        Self { dtype, bits: 0 }
    }

    pub fn one(dtype: DType) -> Self {
        if dtype.is_float() { Self::float(dtype, 1.0) } else { Self { dtype, bits: 1 } }
    }

    /// The value of a float.
    pub fn to_f64(self) -> f64 {
        match self.dtype {
            DType::F16 => f16::from_bits(self.bits as u16).into(),
            DType::BF16 => bf16::from_bits(self.bits as u16).into(),
            DType::F32 => f32::from_bits(self.bits as u32).into(),
            DType::F64 => f64::from_bits(self.bits),
            other => unreachable!("{other} is not a float"),
        }
    }

    /// Whether this is zero, of either sign for a float.
    pub fn is_zero(self) -> bool {
        if self.dtype.is_float() { self.to_f64() == 0.0 } else { self.bits == 0 }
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
