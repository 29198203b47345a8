//! `+ - * / %`, `& | ^ !` and their assigning forms. They broadcast, and panic on an error.

use std::ops;

use half::{bf16, f16};
use num_complex::Complex;

use super::operand::{Operand, argument, borrowed};
use crate::base::call::call;
use crate::base::dtype::{Bitwise, DType, Element, Number, Scalar};
use crate::base::error::{Result, or_panic};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::graph::{Core, Function};
use crate::ir::Op;
use crate::tensor::index::destination::Sealed;
use crate::tensor::{Tensor, TensorMut};

/// Takes both operands by value, so that an owned one can give its buffer to the result.
#[inline]
fn try_combine<T: Element, D: Device>(
    op: Op,
    device: D,
    left: impl Operand<T, D>,
    right: impl Operand<T, D>,
) -> Result<Tensor<T, D>> {
    let arguments = [argument(left), argument(right)];
    let core = call(op.name(), &[&arguments])
        .run(|| Core::elementwise(Function::Table(op), T::DTYPE, arguments))?;
    Ok(Tensor::from_core(core, device))
}

#[inline(always)]
#[track_caller]
fn combine<T: Element, D: Device>(
    op: Op,
    device: D,
    left: impl Operand<T, D>,
    right: impl Operand<T, D>,
) -> Tensor<T, D> {
    match Core::try_eager(op, [borrowed(&left), borrowed(&right)]) {
        Some(core) => Tensor::from_core(core, device),
        None => or_panic(try_combine(op, device, left, right)),
    }
}

#[inline]
fn update<T: Element, D: Device>(
    op: Op,
    target: Result<(&mut Core, Option<&Layout>)>,
    operand: impl Operand<T, D>,
) -> Result<()> {
    let (core, region) = target.or_else(|error| call(op.name(), &[]).run(|| Err(error)))?;
    if core.try_write_eagerly(Some(op), region, borrowed(&operand)) {
        return Ok(());
    }
    let operand = argument(operand);
    call(op.name(), &[region.unwrap_or(&core.layout), &operand])
        .run(|| core.update(op, region, operand))
}

/// Stops the build. A bound cannot do so, because generic code may use `%` on any [`Number`].
const fn check_meaning<T: Element>(op: Op) {
    assert!(!(matches!(op, Op::Rem) && T::DTYPE.is_complex()), "complex numbers have no remainder");
}

macro_rules! binary_operators {
    ($Bound:ident, $scalars:tt: $($Op:ident $Trait:ident $method:ident $Assign:ident $assign:ident;)+) => {$(
        impl<T: $Bound, D: Device, R: Operand<T, D>> ops::$Trait<R> for Tensor<T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                const { check_meaning::<T>(Op::$Op) };
                combine(Op::$Op, self.device.clone(), self, other)
            }
        }

        impl<T: $Bound, D: Device, R: Operand<T, D>> ops::$Trait<R> for &Tensor<T, D> {
            type Output = Tensor<T, D>;

            #[track_caller]
            fn $method(self, other: R) -> Tensor<T, D> {
                const { check_meaning::<T>(Op::$Op) };
                combine(Op::$Op, self.device.clone(), self, other)
            }
        }

        impl<T: $Bound, D: Device, R: Operand<T, D>> ops::$Assign<R> for Tensor<T, D> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                const { check_meaning::<T>(Op::$Op) };
                or_panic(update(Op::$Op, self.target(), other));
            }
        }

        impl<T: $Bound, D: Device, R: Operand<T, D>> ops::$Assign<R> for TensorMut<'_, T, D> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                const { check_meaning::<T>(Op::$Op) };
                or_panic(update(Op::$Op, self.target(), other));
            }
        }

        scalars_on_the_left!($Op $Trait $method $scalars);
    )+};
}

/// Each scalar type takes a tensor of any type that it is an operand for. That is only its own, but
/// this way a mismatch gets the message of [`Operand`].
macro_rules! scalars_on_the_left {
    ($Op:ident $Trait:ident $method:ident [$($S:ty),+]) => {$(
        impl<T: Element, D: Device> ops::$Trait<Tensor<T, D>> for $S
        where
            Self: Operand<T, D>,
        {
            type Output = Tensor<T, D>;

            #[track_caller]
            fn $method(self, tensor: Tensor<T, D>) -> Tensor<T, D> {
                const { check_meaning::<T>(Op::$Op) };
                combine(Op::$Op, tensor.device.clone(), self, tensor)
            }
        }

        impl<T: Element, D: Device> ops::$Trait<&Tensor<T, D>> for $S
        where
            Self: Operand<T, D>,
        {
            type Output = Tensor<T, D>;

            #[track_caller]
            fn $method(self, tensor: &Tensor<T, D>) -> Tensor<T, D> {
                const { check_meaning::<T>(Op::$Op) };
                combine(Op::$Op, tensor.device.clone(), self, tensor)
            }
        }
    )+};
}

binary_operators! {
    Number, [u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]:
    Add Add add AddAssign add_assign;
    Sub Sub sub SubAssign sub_assign;
    Mul Mul mul MulAssign mul_assign;
    Div Div div DivAssign div_assign;
    Rem Rem rem RemAssign rem_assign;
}

binary_operators! {
    Bitwise, [bool, u8, i8, u16, i16, u32, i32, u64, i64]:
    And BitAnd bitand BitAndAssign bitand_assign;
    Or BitOr bitor BitOrAssign bitor_assign;
    Xor BitXor bitxor BitXorAssign bitxor_assign;
}

impl<T: Number, D: Device> ops::Neg for &Tensor<T, D> {
    type Output = Tensor<T, D>;

    fn neg(self) -> Tensor<T, D> {
        self.unary(Op::Neg)
    }
}

impl<T: Number, D: Device> ops::Neg for Tensor<T, D> {
    type Output = Self;

    fn neg(self) -> Self {
        -&self
    }
}

impl<T: Bitwise, D: Device> ops::Not for &Tensor<T, D> {
    type Output = Tensor<T, D>;

    fn not(self) -> Tensor<T, D> {
        let bits = if T::DTYPE == DType::Bool { 1 } else { u64::MAX >> (64 - 8 * size_of::<T>()) };
        self.with_scalar(Op::Xor, Scalar::from_bits(T::DTYPE, bits))
    }
}

impl<T: Bitwise, D: Device> ops::Not for Tensor<T, D> {
    type Output = Self;

    fn not(self) -> Self {
        !&self
    }
}

/// Versions of the arithmetic operators that return an error instead of panicking.
impl<T: Number, D: Device> Tensor<T, D> {
    /// `self + other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let error = tensor![1, 2].try_add(tensor![1, 2, 3]).unwrap_err();
    /// assert_eq!(error.to_string(), "add: shapes [2] and [3] do not fit: they do not broadcast");
    /// ```
    #[doc(alias = "add")]
    pub fn try_add(&self, other: impl Operand<T, D>) -> Result<Self> {
        self.binary(Op::Add, other)
    }

    /// `self - other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![5, 7].try_sub(2)?, tensor![3, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("sub", "subtract"))]
    pub fn try_sub(&self, other: impl Operand<T, D>) -> Result<Self> {
        self.binary(Op::Sub, other)
    }

    /// `self * other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![1, 2].try_mul(tensor![1, 2, 3]).is_err());
    /// ```
    #[doc(alias("mul", "multiply"))]
    pub fn try_mul(&self, other: impl Operand<T, D>) -> Result<Self> {
        self.binary(Op::Mul, other)
    }

    /// `self / other`. Integers truncate as Rust's do, and give 0 for a zero divisor.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-7, 7].try_div(tensor![2, 0])?, tensor![-3, 0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("div", "divide"))]
    pub fn try_div(&self, other: impl Operand<T, D>) -> Result<Self> {
        self.binary(Op::Div, other)
    }

    /// `self % other`, with the sign of `self` as in Rust. Integers give 0 for a zero divisor.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-7, 7].try_rem(2)?, tensor![-1, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("rem", "fmod"))]
    pub fn try_rem(&self, other: impl Operand<T, D>) -> Result<Self> {
        const { check_meaning::<T>(Op::Rem) };
        self.binary(Op::Rem, other)
    }
}
