//! Element types and their run-time tag.

mod element;
mod limits;
mod scalar;

use std::fmt;

pub use self::element::{Bitwise, ComplexPart, Element, Float, Inexact, Integer, Number, Real};
pub(crate) use self::element::{holds_codes, is_nan, narrow_to_odd};
pub(crate) use self::limits::{FloatLimits, power};
pub(crate) use self::scalar::{Scalar, epsilon};

/// The run-time tag of an [`Element`] type. It prints as the Rust type's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is named after its Rust type")]
pub enum DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
}

/// Runs `$body` with `$T` naming the Rust type of a [`DType`]. Panics on a type that is not listed.
macro_rules! with_types {
    ($dtype:expr, $T:ident => $body:expr; $($tag:ident $rust:ty),+) => {
        match $dtype {
            $($crate::base::dtype::DType::$tag => {
                type $T = $rust;
                $body
            })+
            #[allow(unreachable_patterns)]
            other => unreachable!("{other} was not expected here"),
        }
    };
}

/// Runs `$body` with `$T` naming a type that can move any element of `$size` bytes.
macro_rules! with_item {
    ($size:expr, $T:ident => $body:expr) => {
        match $size {
            1 => {
                type $T = u8;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            8 => {
                type $T = $crate::base::dtype::EightBytes;
                $body
            }
            _ => {
                type $T = [u64; 2];
                $body
            }
        }
    };
}

pub(crate) use {with_item, with_types};

/// A `Complex<f32>` has this size, but is aligned only to four bytes.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct EightBytes(u64);

enum Kind {
    Unsigned,
    Signed,
    Float,
    Complex,
}

impl DType {
    /// The size of one element in bytes.
    #[doc(alias("itemsize", "element_size"))]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::ComplexF32 => 8,
            Self::ComplexF64 => 16,
        }
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::U32 => "u32",
            Self::I32 => "i32",
            Self::U64 => "u64",
            Self::I64 => "i64",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::ComplexF32 => "Complex<f32>",
            Self::ComplexF64 => "Complex<f64>",
        }
    }

    const fn kind(self) -> Kind {
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 => Kind::Unsigned,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Kind::Signed,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => Kind::Float,
            Self::ComplexF32 | Self::ComplexF64 => Kind::Complex,
        }
    }

    /// Whether this is a real float.
    pub(crate) const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether this is an integer or `bool`.
    pub(crate) const fn is_exact(self) -> bool {
        matches!(self.kind(), Kind::Unsigned | Kind::Signed)
    }

    pub(crate) const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// The type of the parts of a complex type, and otherwise this type. It has the element's alignment.
    pub(crate) const fn part(self) -> Self {
        match self {
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            real => real,
        }
    }

    /// The complex type with the precision of `f32` or `f64`.
    pub(crate) const fn complex(self) -> Self {
        if matches!(self.part(), Self::F64) { Self::ComplexF64 } else { Self::ComplexF32 }
    }

    /// The type of this kind whose parts are `f64`.
    #[cfg(feature = "linalg")]
    pub(crate) const fn doubled(self) -> Self {
        if self.is_complex() { Self::ComplexF64 } else { Self::F64 }
    }

    pub(crate) const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed)
    }

    /// The type in which arithmetic is done: `f32` for 16-bit floats, and otherwise this type.
    pub(crate) const fn computed_as(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The unsigned integer of the same size. `Complex<f64>` has none, and stands for itself.
    pub(crate) const fn bits(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            8 => Self::U64,
            _ => self,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
