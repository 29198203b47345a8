//! Element types and their run-time tag.

mod element;
mod scalar;

use std::fmt;

pub use self::element::{Bitwise, Element, Float, Integer, Number, Real};
pub(crate) use self::element::{holds_codes, narrow_to_odd};
pub(crate) use self::scalar::{Scalar, epsilon};

/// The run-time tag of an [`Element`] type. It prints as the Rust type's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the Rust type of the same name")]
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
}

/// Runs `$body` with `$T` naming the Rust type of a [`DType`].
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::base::dtype::with_types!($dtype, $T => $body;
            Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64,
            F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
}

/// Like [`with_element`], but only for the listed types. Panics on any other type.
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

pub(crate) use with_element;
pub(crate) use with_types;

impl DType {
    /// The size of one element in bytes.
    #[doc(alias("itemsize", "element_size"))]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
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
        }
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub(crate) const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The type in which arithmetic is done: `f32` for 16-bit floats, and otherwise this type.
    pub(crate) const fn computed_as(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The unsigned integer of the same size.
    pub(crate) const fn bits(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
