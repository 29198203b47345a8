//! Bringing floats near 1 by powers of two, which rounds nothing, so that work on them stays in range.

use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::ir::Op;
use crate::tensor::Tensor;
use crate::tensor::stats::reduce::Along;

impl<T: Float, D: Device> Tensor<T, D> {
    /// The largest normal power of two up to each magnitude, or 1 for zero and NaN.
    pub(crate) fn power_of_two(&self) -> Self {
        self.unary(Op::PowerOfTwo)
    }

    /// The power of two that brings each slice's largest magnitude near 1. The axes are kept.
    pub(crate) fn unit(&self, axes: impl Axes) -> Result<Self> {
        let along = Along::new(&axes, self.shape())?;
        self.vector_norm(f64::INFINITY, Keep(&along.axes[..]))?.power_of_two().eval()
    }

    /// This times two powers of two, in an order that leaves the range only if the result does.
    pub(crate) fn times_units(&self, first: &Self, second: &Self) -> Result<Self> {
        let pull_together = first.less(T::one())?.equal(second.less(T::one())?)?;
        pull_together.select(self.try_mul(first)? * second, self.try_mul(first * second)?)
    }
}
