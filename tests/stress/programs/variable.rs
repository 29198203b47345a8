//! A tensor whose type is known only at run time, beside the elements that it should have.

use std::any::Any;
use std::ops::Deref;

use strida::prelude::*;
use strida::{Result, SliceItem};

use super::plain::Plain;
use super::value::Value;
use crate::foreign::{self, Source};

pub type Typed<T> = Tensor<T, AnyDevice>;

/// Evaluates an expression with `T` as the type that `$dtype` names, out of those of a class.
macro_rules! with_type {
    (Element $($rest:tt)+) => { with_type!([Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64] $($rest)+) };
    (Real $($rest:tt)+) => { with_type!([U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64] $($rest)+) };
    (Bitwise $($rest:tt)+) => { with_type!([Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64] $($rest)+) };
    (Integer $($rest:tt)+) => { with_type!([U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64] $($rest)+) };
    (Float $($rest:tt)+) => { with_type!([F16 f16, BF16 bf16, F32 f32, F64 f64] $($rest)+) };
    (ComplexPart $($rest:tt)+) => { with_type!([F32 f32, F64 f64] $($rest)+) };
    ([$($Tag:ident $Type:ty),+], all) => { &[$(strida::DType::$Tag),+] };
    ([$($Tag:ident $Type:ty),+], $dtype:expr => $body:expr) => {
        match $dtype {
            $(strida::DType::$Tag => {
                type T = $Type;
                $body
            })+
            other => unreachable!("{other} is not of this class"),
        }
    };
}

pub const ALL_TYPES: &[DType] = with_type!(Element, all);

pub trait Convert: Element {
    fn value(self) -> Value;

    /// The type must hold it exactly.
    fn from_value(value: Value) -> Self;
}

macro_rules! convert {
    ($($($T:ty),+: $value:expr, $from_value:expr;)+) => {$($(
        impl Convert for $T {
            fn value(self) -> Value {
                $value(self.into())
            }

            fn from_value(value: Value) -> Self {
                $from_value(value)
            }
        }
    )+)+};
}

convert! {
    bool: Value::Int, Value::is_true;
    u8, i8, u16, i16, u32, i32, u64, i64: Value::Int, |x: Value| x.int().try_into().unwrap();
    f16, bf16, f32, f64: Value::Float, |x: Value| Self::of(x.float());
}

pub trait Untyped: Any {
    fn dtype(&self) -> DType;
    fn read(&self) -> Result<Plain>;
    fn shared(&self) -> Box<dyn Untyped>;
    fn view(&self, axes: &[usize], items: Vec<SliceItem>) -> Result<Box<dyn Untyped>>;
    fn converted(&self, dtype: DType) -> Box<dyn Untyped>;
    fn is_view(&mut self) -> bool;
    fn lent(&self, source: Source) -> Result<Box<dyn Untyped>>;
}

impl<U: Convert> Untyped for Typed<U> {
    fn dtype(&self) -> DType {
        U::DTYPE
    }

    fn read(&self) -> Result<Plain> {
        let values = self.to_vec()?.into_iter().map(U::value).collect();
        Ok(Plain { shape: self.shape().to_vec(), values })
    }

    fn shared(&self) -> Box<dyn Untyped> {
        Box::new(self.clone())
    }

    fn view(&self, axes: &[usize], items: Vec<SliceItem>) -> Result<Box<dyn Untyped>> {
        Ok(Box::new(self.permute(axes)?.slice(items)?))
    }

    fn converted(&self, dtype: DType) -> Box<dyn Untyped> {
        with_type!(Element, dtype => Box::new(self.cast::<T>()))
    }

    fn is_view(&mut self) -> bool {
        self.slice_mut(..).is_err()
    }

    fn lent(&self, source: Source) -> Result<Box<dyn Untyped>> {
        Ok(Box::new(foreign::lent(self, source)?))
    }
}

pub struct Variable {
    pub tensor: Box<dyn Untyped>,
    pub plain: Plain,
}

impl Variable {
    pub fn stored(plain: Plain, dtype: DType, device: &AnyDevice) -> Result<Self> {
        let tensor: Box<dyn Untyped> = with_type!(Element, dtype => {
            let elements = plain.values.iter().map(|&value| T::from_value(value)).collect();
            Box::new(Tensor::from_vec(elements, &plain.shape)?.to(device)?)
        });
        Ok(Self { tensor, plain })
    }

    pub fn dtype(&self) -> DType {
        self.tensor.dtype()
    }

    pub fn cast(&self, dtype: DType) -> Self {
        Self { tensor: self.tensor.converted(dtype), plain: self.map(|x| x.cast(dtype)) }
    }

    /// Moves the tensor, so that an operation can be the last to hold its storage.
    pub fn typed<T: Convert>(self) -> Typed<T> {
        let tensor: Box<dyn Any> = self.tensor;
        *tensor.downcast().expect("the operands have one type")
    }
}

impl Clone for Variable {
    fn clone(&self) -> Self {
        Self { tensor: self.tensor.shared(), plain: self.plain.clone() }
    }
}

impl Deref for Variable {
    type Target = Plain;

    fn deref(&self) -> &Plain {
        &self.plain
    }
}
