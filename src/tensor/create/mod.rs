//! Making tensors.
//!
//! A tensor from `data` stores its elements. Constants, ranges and random tensors hold only a
//! generator, which computes the elements when they are needed.

pub(super) mod data;
mod fill;
mod range;

use std::ops::Range;

use super::Tensor;
use crate::backend::cpu;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape, check_size};
use crate::device::Cpu;
use crate::graph::Core;
use crate::ir::{Draw, Generator};

impl<T: Element> Tensor<T, Cpu> {
    pub(crate) fn from_generator(shape: impl Shape, generator: Generator) -> Result<Self> {
        check_size(shape.extents())?;
        let layout = Layout::row_major(shape.extents());
        Ok(Self::from_core(Core::from_generator(cpu::backend(), T::DTYPE, layout, generator), Cpu))
    }

    /// Records that all elements lie in `range`, so that using them as indices can skip the bounds
    /// check. Has no effect unless `T` is `i64` and the range has no negative values.
    pub(crate) fn known_within(mut self, range: Range<i128>) -> Self {
        if let (DType::I64, 0.., Ok(bound)) = (T::DTYPE, range.start, range.end.try_into()) {
            self.core = self.core.with_index_bound(bound);
        }
        self
    }
}

impl Tensor<i64, Cpu> {
    pub(crate) fn from_draw(shape: impl Shape, draw: Draw) -> Result<Self> {
        check_size(shape.extents())?;
        Ok(Self::from_core(
            Core::from_draw(cpu::backend(), Layout::row_major(shape.extents()), draw),
            Cpu,
        ))
    }
}
