//! The operands of element-wise operations: tensors and scalars.

use crate::base::dtype::{Element, Scalar};
use crate::device::Device;
use crate::graph::{Argument, Borrowed};
use crate::tensor::Tensor;

pub(crate) trait Sealed<T, D> {
    fn borrowed(&self) -> Borrowed<'_>;

    fn into_argument(self) -> Argument;
}

/// A tensor of `T` on the device `D`, a reference to one, or a scalar `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with a tensor of `{T}` on the device `{D}`",
    label = "expected a scalar `{T}`, or a `Tensor<{T}, {D}>`",
    note = "element types are never converted implicitly: convert a scalar with `as {T}`, or in generic code with `{T}::of(..)`, and a tensor with `.cast::<{T}>()`",
    note = "for complex numbers, write a real scalar as `Complex::from(2.0)`, and make a real tensor complex with `.cast::<Complex<_>>()`",
    note = "tensors must be on the same device: move one with `.to(other.device())?`",
    note = "a call that returns a `Result` needs a `?`, and a `TensorMut` needs `.view()?`"
)]
pub trait Operand<T: Element, D: Device>: Sealed<T, D> {}

pub(crate) fn argument<T: Element, D: Device>(operand: impl Operand<T, D>) -> Argument {
    operand.into_argument()
}

pub(crate) fn borrowed<T: Element, D: Device>(operand: &impl Operand<T, D>) -> Borrowed<'_> {
    operand.borrowed()
}

impl<T: Element, D: Device> Operand<T, D> for T {}
impl<T: Element, D: Device> Sealed<T, D> for T {
    #[inline]
    fn borrowed(&self) -> Borrowed<'_> {
        Borrowed::Scalar(Scalar::new(*self))
    }

    fn into_argument(self) -> Argument {
        Scalar::new(self).into()
    }
}

impl<T: Element, D: Device> Operand<T, D> for Tensor<T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for Tensor<T, D> {
    #[inline]
    fn borrowed(&self) -> Borrowed<'_> {
        Borrowed::Tensor(&self.core)
    }

    fn into_argument(self) -> Argument {
        self.core.into()
    }
}

impl<T: Element, D: Device> Operand<T, D> for &Tensor<T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for &Tensor<T, D> {
    #[inline]
    fn borrowed(&self) -> Borrowed<'_> {
        Borrowed::Tensor(&self.core)
    }

    fn into_argument(self) -> Argument {
        self.core.clone().into()
    }
}
