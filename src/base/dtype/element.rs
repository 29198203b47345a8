//! The traits that say which operations an element type has.

use std::fmt::{Debug, Display};

use half::{bf16, f16};
use num_complex::Complex;

use super::DType;

mod sealed {
    pub trait Sealed {}
}

/// A type that a tensor can hold: `bool`, the eight integers, `f16`, `bf16`, `f32`, `f64`, `Complex<f32>`
/// and `Complex<f64>`.
pub trait Element:
    sealed::Sealed
    + Copy
    + Default
    + PartialEq
    + Debug
    + Display
    + Send
    + Sync
    + bytemuck::NoUninit
    + 'static
{
    /// The run-time tag of this type.
    const DTYPE: DType;

    /// The result type of sums and products: `i64` for `bool` and signed integers, `u64` for
    /// unsigned integers, and the type itself for floats and complex numbers.
    type Sum: Number;
}

/// An element with arithmetic.
pub trait Number: Element + num_traits::NumAssign + bytemuck::Pod {}

/// A number with an order.
#[diagnostic::on_unimplemented(
    note = "complex numbers have no order: use `.modulus()` for their absolute value, or `.re()`"
)]
pub trait Real: Number + PartialOrd + num_traits::NumCast + num_traits::Bounded {}

/// An element with `&`, `|`, `^` and `!`: `bool` and the integers.
pub trait Bitwise: Element {}

/// An integer element. Its arithmetic wraps, and division by zero gives 0.
pub trait Integer: Real + Bitwise + num_traits::PrimInt {}

/// A floating-point element.
pub trait Float: Real + Element<Sum = Self> + num_traits::Float {
    /// The nearest value of this type, for writing constants in generic code.
    ///
    /// ```
    /// use strida::prelude::*;
    ///
    /// fn halve<T: Float>(x: &Tensor<T>) -> Tensor<T> {
    ///     x * T::of(0.5)
    /// }
    /// assert_eq!(halve(&tensor![3.0_f32]), tensor![1.5]);
    /// ```
    fn of(value: f64) -> Self;
}

/// A float or a complex number, which is what functions such as `exp`, `mean` and those of `linalg` take.
pub trait Inexact: Number + Element<Sum = Self> {
    /// The type of the real and the imaginary part. For a float, that is the type itself.
    type Part: Float;

    /// The same kind of number in the precision of `f64`.
    #[doc(hidden)]
    type Double: Inexact<Part = f64>;

    /// The nearest value to a real number, for writing constants in generic code.
    fn of_real(value: f64) -> Self;
}

// One implementation for all floats lets the compiler infer `Part` even for a literal such as `1.0`.
impl<T: Float> Inexact for T {
    type Part = T;
    type Double = f64;

    fn of_real(value: f64) -> Self {
        T::of(value)
    }
}

/// A float that can be the parts of a complex element: `f32` or `f64`.
#[diagnostic::on_unimplemented(
    note = "this call takes `f32` or `f64`: use `.cast::<f32>()`, or `.re()` of a complex tensor"
)]
pub trait ComplexPart: Float {}

impl ComplexPart for f32 {}
impl ComplexPart for f64 {}

impl<T: ComplexPart> sealed::Sealed for Complex<T> {}
impl<T: ComplexPart> Number for Complex<T> {}

impl<T: ComplexPart> Element for Complex<T> {
    const DTYPE: DType = T::DTYPE.complex();
    type Sum = Self;
}

impl<T: ComplexPart> Inexact for Complex<T> {
    type Part = T;
    type Double = Complex<f64>;

    fn of_real(value: f64) -> Self {
        Self::new(T::of(value), T::zero())
    }
}

macro_rules! elements {
    ($($rust:ty: $tag:ident, $sum:ty, [$($class:ident),*];)+) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType::$tag;
            type Sum = $sum;
        }
        $(impl $class for $rust {})*
    )+};
}

elements! {
    bool: Bool, i64, [Bitwise];
    u8: U8, u64, [Number, Real, Bitwise, Integer];
    i8: I8, i64, [Number, Real, Bitwise, Integer];
    u16: U16, u64, [Number, Real, Bitwise, Integer];
    i16: I16, i64, [Number, Real, Bitwise, Integer];
    u32: U32, u64, [Number, Real, Bitwise, Integer];
    i32: I32, i64, [Number, Real, Bitwise, Integer];
    u64: U64, u64, [Number, Real, Bitwise, Integer];
    i64: I64, i64, [Number, Real, Bitwise, Integer];
    f16: F16, f16, [Number, Real];
    bf16: BF16, bf16, [Number, Real];
    f32: F32, f32, [Number, Real];
    f64: F64, f64, [Number, Real];
}

impl Float for f16 {
    fn of(value: f64) -> Self {
        Self::from_f32(narrow_to_odd(value))
    }
}

impl Float for bf16 {
    fn of(value: f64) -> Self {
        Self::from_f32(narrow_to_odd(value))
    }
}

impl Float for f32 {
    fn of(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    fn of(value: f64) -> Self {
        value
    }
}

/// Whether `T` can represent every integer in `0..count` exactly.
pub(crate) fn holds_codes<T: Real>(count: usize) -> bool {
    let survives =
        |code: usize| num_traits::cast::<_, T>(code).and_then(|x| x.to_usize()) == Some(code);
    (count.saturating_sub(2)..count).all(survives)
}

/// Narrows to `f32`, setting the last bit if anything was lost.
///
/// Rounding the result to a 16-bit float then gives what rounding `value` itself would. Rounding
/// to nearest twice does not: the first rounding can land on a tie.
#[inline(always)]
pub(crate) fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | 1)
}

#[inline(always)]
pub(crate) fn is_nan<T: Real>(x: T) -> bool {
    x.partial_cmp(&x).is_none()
}
