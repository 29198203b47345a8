//! Scaling floats by powers of two, to keep intermediate results from overflowing or underflowing.
//!
//! A "unit" is a power of two near the largest magnitude of some elements. Dividing by it brings
//! those elements near 1, and is exact unless the quotient is subnormal. Callers compute on the
//! scaled values, and then multiply the units back in.

use crate::base::dtype::{Float, Inexact};
use crate::base::error::Result;
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::ir::Op;
use crate::tensor::Tensor;
use crate::tensor::stats::reduce::Along;

impl<T: Float, D: Device> Tensor<T, D> {
    /// Rounds each magnitude down to a normal power of two. Zero and NaN give 1.
    pub(crate) fn power_of_two(&self) -> Self {
        self.unary(Op::PowerOfTwo)
    }

    /// Multiplies by two powers of two, in an order that overflows or underflows only if the final
    /// result does.
    pub(crate) fn times_units(&self, first: &Self, second: &Self) -> Result<Self> {
        // Broadcast first, or the two comparisons would each be stored.
        let is_small = |unit: &Self| unit.broadcast_to(self.shape())?.less(T::one());
        let same_direction = is_small(first)?.equal(is_small(second)?)?;
        same_direction.select(self.try_mul(first)? * second, self.try_mul(first * second)?)
    }
}

impl<T: Inexact, D: Device> Tensor<T, D> {
    /// The power of two to divide each slice by, so that its largest magnitude is near 1. The
    /// reduced axes are kept with length 1.
    pub(crate) fn unit(&self, axes: impl Axes) -> Result<Tensor<T::Part, D>> {
        let along = Along::new(&axes, self.shape())?;
        self.vector_norm(f64::INFINITY, Keep(&along.axes[..]))?.power_of_two().eval()
    }
}
