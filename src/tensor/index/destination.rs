//! The targets of calls that write their result into an existing tensor.

use std::ops::DerefMut;

use super::view_mut::TensorMut;
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

pub(crate) trait Sealed<T, D> {
    /// The tensor to write to, and the region of it. `None` stands for all of it.
    fn target(&mut self) -> Result<(&mut Core, Option<&Layout>)>;
}

/// Where a call can write its result: a [`Tensor`], a [`TensorMut`], or a pointer to either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot receive a result of `{T}` on the device `{D}`",
    label = "expected a `Tensor<{T}, {D}>`, or a `TensorMut` from `slice_mut`",
    note = "convert the element type with `.cast::<{T}>()`, and move a tensor with `.to(&device)?`"
)]
pub trait Destination<T: Element, D: Device>: Sealed<T, D> {}

impl<T: Element, D: Device> Destination<T, D> for Tensor<T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for Tensor<T, D> {
    #[inline]
    fn target(&mut self) -> Result<(&mut Core, Option<&Layout>)> {
        Ok((self.core_mut()?, None))
    }
}

impl<T: Element, D: Device> Destination<T, D> for TensorMut<'_, T, D> {}
impl<T: Element, D: Device> Sealed<T, D> for TensorMut<'_, T, D> {
    #[inline]
    fn target(&mut self) -> Result<(&mut Core, Option<&Layout>)> {
        Ok((self.tensor.core_mut()?, Some(&self.region)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, D: Device, P: DerefMut<Target: Destination<T, D>>> Destination<T, D> for P {}
impl<T: Element, D: Device, P: DerefMut<Target: Destination<T, D>>> Sealed<T, D> for P {
    fn target(&mut self) -> Result<(&mut Core, Option<&Layout>)> {
        (**self).target()
    }
}
