//! Softmax, layer norm and logsumexp, as row programs.
//!
//! Each counts as one step: it is computed in `f32` or wider, never uses fast math, and is rounded once
//! at the end.

use super::op::Op;
use super::program::{Program, Value};
use super::reduction::Reducer;
use crate::base::dtype::{DType, Scalar};

/// Beyond this length, subtracting the square of the mean's error could cancel a tiny variance.
const MAX_TWO_PASS_LEN: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Normalization {
    /// `exp(x - max) * (1 / sum)`, where `sum` is that of the row's `exp(x - max)`.
    Softmax,
    /// `(x - max) - log(sum)`, with the same `sum`.
    LogSoftmax,
    /// `log(sum) + max`, which is one value for each row.
    LogSumExp,
    /// `(x - mean) / sqrt(variance + eps)`.
    LayerNorm { eps: f64 },
}

impl Program {
    /// Normalises rows of `count` elements. With `in_one_stage`, a softmax finds its maximum and its
    /// sum together, which saves a pass over memory but takes a second `exp` for each element.
    pub fn normalize(
        &mut self,
        kind: Normalization,
        x: Value,
        count: usize,
        in_one_stage: bool,
    ) -> Value {
        let (dtype, x) = (self.dtype(x), self.cast(x, self.dtype(x).computed_as()));
        let result = match kind {
            Normalization::LayerNorm { eps } => self.layer_norm(x, count, eps),
            _ => self.softmax(kind, x, in_one_stage),
        };
        self.cast(result, dtype)
    }

    fn first(&mut self, reducer: Reducer, x: Value) -> Value {
        self.reduce(reducer.into(), x)[0]
    }

    fn softmax(&mut self, kind: Normalization, x: Value, in_one_stage: bool) -> Value {
        let reducer = if in_one_stage { Reducer::SumOfPowers } else { Reducer::Max };
        let [largest, total] = self.reduce(reducer.into(), x);
        let shifted = self.binary(Op::Sub, x, largest);
        let powers = self.unary(Op::Exp, shifted);
        let total = if in_one_stage { total } else { self.first(Reducer::BoundedSum, powers) };
        if kind == Normalization::Softmax {
            let scale = self.unary(Op::Reciprocal, total);
            return self.binary(Op::Mul, powers, scale);
        }
        let log_total = self.unary(Op::Log, total);
        if kind == Normalization::LogSoftmax {
            return self.binary(Op::Sub, shifted, log_total);
        }
        // An infinity minus itself has made the total NaN.
        let (is_finite, sum) =
            (self.unary(Op::IsFinite, largest), self.binary(Op::Add, log_total, largest));
        self.select(is_finite, sum, largest)
    }

    /// The corrected two-pass algorithm.
    fn layer_norm(&mut self, x: Value, count: usize, eps: f64) -> Value {
        let dtype = self.dtype(x);
        let float = |value: f64| Scalar::float(dtype, value);
        // Scaling a row to near 1 by a power of two is exact, and keeps its squares in range.
        let size = self.unary(Op::Abs, x);
        let (largest, mean) = (self.first(Reducer::Max, size), self.first(Reducer::Mean, x));
        let largest = self.with_scalar(Op::Maximum, largest, float(eps.sqrt()));
        let unit = self.unary(Op::PowerOfTwo, largest);
        let factor = self.unary(Op::Reciprocal, unit);
        let [x, centre] = [x, mean].map(|value| self.binary(Op::Mul, value, factor));
        let deviations = self.binary(Op::Sub, x, centre);

        // Rounding leaves an error in a large mean, which the deviations' own mean reveals.
        let [error, variance] = if count > MAX_TWO_PASS_LEN {
            self.reduce(Reducer::Moments.into(), deviations)
        } else {
            let terms = [deviations, self.unary(Op::Square, deviations)];
            let sums = terms.map(|terms| self.first(Reducer::BoundedSum, terms));
            let [error, mean_square] =
                sums.map(|sum| self.with_scalar(Op::Div, sum, float(count as f64)));
            let excess = self.unary(Op::Square, error);
            let variance = self.binary(Op::Sub, mean_square, excess);
            [error, self.unary(Op::Relu, variance)]
        };
        // If the scaled `eps` underflowed to zero, a constant row would give NaN.
        let smallest =
            if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let floor = self.with_scalar(Op::Mul, factor, float(eps));
        let floor = self.binary(Op::Mul, floor, factor);
        let floor =
            self.with_scalar(Op::Maximum, floor, float(if eps > 0.0 { smallest } else { 0.0 }));
        let spread = self.binary(Op::Add, variance, floor);
        let (centred, scale) =
            (self.binary(Op::Sub, deviations, error), self.unary(Op::Rsqrt, spread));
        self.binary(Op::Mul, centred, scale)
    }
}
