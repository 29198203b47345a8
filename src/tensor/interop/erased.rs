//! Tensors of several element types in one collection.

use std::fmt;

use crate::backend::cpu;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::device::{Cpu, Device};
use crate::graph::Core;
use crate::tensor::Tensor;

/// A stored host tensor whose element type is known only at run time.
#[derive(Clone)]
pub(crate) struct Erased(Core);

impl Erased {
    pub(crate) fn of<T: Element, D: Device>(tensor: &Tensor<T, D>) -> Result<Self> {
        tensor.core.to(cpu::backend())?.in_memory().map(Self)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.0.dtype()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements, converted if they have another type.
    pub(crate) fn cast<T: Element>(&self) -> Tensor<T> {
        Tensor::from_core(self.0.clone().deferred_cast(T::DTYPE), Cpu)
    }
}

impl fmt::Debug for Erased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape())
    }
}
