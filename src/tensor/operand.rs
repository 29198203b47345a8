//! What may stand on the other side of an element-wise operation.

use super::Tensor;
use super::core::{Argument, Borrowed};
use crate::device::Device;
use crate::dtype::{Element, Scalar};

mod sealed {
    /// An argument, in a wrapper that other crates cannot open.
    pub struct Wrapped(pub(super) super::Argument);

    /// The same for one that is only looked at.
    pub struct Lent<'a>(pub(super) super::Borrowed<'a>);

    pub trait Sealed<T, D> {
        fn lent(&self) -> Lent<'_>;

        fn wrapped(self) -> Wrapped;
    }
}

use sealed::{Lent, Sealed, Wrapped};

/// A tensor of `T` on the device `D`, a reference to one, or a scalar `T`.
pub trait Operand<T: Element, D: Device>: Sealed<T, D> {}

pub(super) fn argument<T: Element, D: Device>(operand: impl Operand<T, D>) -> Argument {
    operand.wrapped().0
}

pub(super) fn borrowed<T: Element, D: Device>(operand: &impl Operand<T, D>) -> Borrowed<'_> {
    operand.lent().0
}

impl<T: Element, D: Device> Operand<T, D> for T {}
impl<T: Element, D: Device> Sealed<T, D> for T {
    fn lent(&self) -> Lent<'_> {
        Lent(Borrowed::Scalar(Scalar::new(*self)))
    }

    fn wrapped(self) -> Wrapped {
        Wrapped(Scalar::new(self).into())
    }
}

impl<T: Element, D: Device> Operand<T, D> for Tensor<T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for Tensor<T, D> {
    fn lent(&self) -> Lent<'_> {
        Lent(Borrowed::Tensor(&self.core))
    }

    fn wrapped(self) -> Wrapped {
        Wrapped(self.core.into())
    }
}

impl<T: Element, D: Device> Operand<T, D> for &Tensor<T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for &Tensor<T, D> {
    fn lent(&self) -> Lent<'_> {
        Lent(Borrowed::Tensor(&self.core))
    }

    fn wrapped(self) -> Wrapped {
        Wrapped(self.core.clone().into())
    }
}
