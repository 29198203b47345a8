//! Softmax, layer norm and logsumexp, as pending reductions and element-wise work.
//!
//! They fuse like any other such expression. Each still counts as one step: it is computed in `f32` or
//! wider, never uses fast math, and is rounded once at the end.

use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::node::{Argument, Function, Pending};
use crate::ir::{Grouping, Op, Reducer, Reduction};

/// Beyond this length, subtracting the square of the mean's error could cancel a tiny variance.
const MAX_TWO_PASS_LEN: usize = 1 << 16;

fn min_normal(wide: DType) -> f64 {
    if wide == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

impl Core {
    fn apply(&self, op: Op) -> Result<Self> {
        Self::defer_op(op, self.dtype(), [self.into()])
    }

    fn combine(&self, op: Op, other: impl Into<Argument>) -> Result<Self> {
        Self::defer_op(op, self.dtype(), [self.into(), other.into()])
    }

    fn inner(self) -> Self {
        self.node.inspect(|pending| pending.is_inner = true);
        self
    }

    fn float(&self, value: f64) -> Scalar {
        Scalar::float(self.dtype(), value)
    }

    /// The elements in the type that they are computed in, and in the layout of the result. All
    /// reductions of them then have the same rows.
    fn widened(&self) -> Self {
        let (layout, dtype) = (Layout::dense(self.shape(), self.result_order()), self.dtype().computed_as());
        if dtype == self.dtype() && layout.steps_like(&self.layout) {
            return self.clone();
        }
        Self::from_pending(self.backend(), dtype, Pending::new(layout, Function::Cast, [self.into()]))
    }

    /// Rounds the last step of a call on this tensor, whose other steps have all been dropped.
    fn rounded(&self, result: Self) -> Self {
        let result = result.deferred_cast(self.dtype());
        result.materialize_if_due();
        result.wait()
    }

    /// The maximum. If that takes a GPU a pass of its own, also the sum of `exp(x - max)` from the same
    /// pass.
    fn largest_and_total(&self, axes: &[usize]) -> Result<(Self, Option<Self>)> {
        let rows = Grouping::new(Reducer::Max, self.dtype(), &self.layout, axes);
        if self.backend().is_host() || self.backend().fuses_rows(&rows) {
            return Ok((self.reduce(Reducer::Max, axes)?.inner(), None));
        }
        let [largest, total] = self.reduce_to(Reducer::SumOfPowers.into(), axes, [true; 2])?;
        Ok((largest.expect("it was asked for"), total))
    }

    /// `exp(x - max) * (1 / sum)`, or with `takes_log`, `(x - max) - log(sum)`.
    pub fn softmax(&self, axis: usize, takes_log: bool) -> Result<Self> {
        let steps = |x: Self| {
            let (largest, total) = x.largest_and_total(&[axis])?;
            let shifted = x.combine(Op::Sub, largest)?;
            let powers = shifted.apply(Op::Exp)?.inner();
            let total = total.map_or_else(|| powers.reduce(Reducer::BoundedSum, &[axis]), Ok)?;
            match takes_log {
                true => shifted.combine(Op::Sub, total.apply(Op::Log)?),
                false => powers.combine(Op::Mul, total.apply(Op::Reciprocal)?),
            }
        };
        let x = self.widened();
        Ok(self.rounded(if x.numel() == 0 { x } else { steps(x)? }))
    }

    /// `(x - mean) / sqrt(variance + eps)`, by the corrected two-pass algorithm.
    pub fn layer_norm(&self, axis: usize, eps: f64) -> Result<Self> {
        let steps = |x: Self| {
            // Scaling a row to near 1 by a power of two is exact, and keeps its squares in range.
            let smallest = min_normal(x.dtype());
            let largest = x.apply(Op::Abs)?.reduce(Reducer::Max, &[axis])?.inner();
            let size = largest.combine(Op::Maximum, x.float(eps.sqrt()))?;
            let factor = size.apply(Op::PowerOfTwo)?.apply(Op::Reciprocal)?;
            let centre = x.reduce(Reducer::Mean, &[axis])?.inner().combine(Op::Mul, &factor)?;
            let deviations = x.combine(Op::Mul, &factor)?.combine(Op::Sub, centre)?;

            // Rounding leaves an error in a large mean, which the deviations' own mean reveals.
            let [error, variance] = deviations.small_moments(axis)?;
            // If the scaled `eps` underflowed to zero, a constant row would give NaN.
            let floor = factor.combine(Op::Mul, x.float(eps))?.combine(Op::Mul, &factor)?;
            let floor = floor.combine(Op::Maximum, x.float(if eps > 0.0 { smallest } else { 0.0 }))?;
            let scale = variance.combine(Op::Add, floor)?.apply(Op::Rsqrt)?;
            deviations.combine(Op::Sub, error)?.combine(Op::Mul, scale)
        };
        let x = self.widened();
        Ok(self.rounded(if x.numel() == 0 { x } else { steps(x)? }))
    }

    /// The mean and the variance of small elements, whose mean is close to 0.
    fn small_moments(&self, axis: usize) -> Result<[Self; 2]> {
        let count = self.shape()[axis];
        if count > MAX_TWO_PASS_LEN {
            let both = self.reduce_to(Reduction::from(Reducer::Moments), &[axis], [true; 2])?;
            return Ok(both.map(|moment| moment.expect("it was asked for")));
        }
        let mean_of = |terms: &Self| {
            terms.reduce(Reducer::BoundedSum, &[axis])?.combine(Op::Div, self.float(count as f64))
        };
        let (mean, mean_square) = (mean_of(self)?, mean_of(&self.apply(Op::Square)?)?);
        let variance = mean_square.combine(Op::Sub, mean.apply(Op::Square)?)?.apply(Op::Relu)?;
        Ok([mean, variance])
    }

    /// The result keeps the reduced axes, with length 1.
    pub fn logsumexp(&self, axes: &[usize]) -> Result<Self> {
        if self.numel() == 0 {
            return Ok(self.filled_along(axes, self.float(f64::NEG_INFINITY)));
        }
        let steps = |x: Self| {
            let (largest, total) = x.largest_and_total(axes)?;
            let add_powers = || x.combine(Op::Sub, &largest)?.apply(Op::Exp)?.reduce(Reducer::BoundedSum, axes);
            let finite = total.map_or_else(add_powers, Ok)?.apply(Op::Log)?.combine(Op::Add, &largest)?;
            // An infinity minus itself is NaN.
            let choice = [largest.apply(Op::IsFinite)?.into(), finite.into(), largest.into()];
            Self::defer(Function::Select, x.dtype(), choice)
        };
        Ok(self.rounded(steps(self.widened())?))
    }
}
