//! Operations that reduce a tensor and then read it again: softmax, layer norm and logsumexp.
//!
//! A back end normalises short rows in one kernel. Long rows take several passes: the input is
//! lowered once, and each pass extends that program with the results so far.

use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout};
use crate::graph::core::Core;
use crate::graph::launch::Lowered;
use crate::ir::{Normalization, Op, Reducer, Reduction, Value};

fn min_normal(wide: DType) -> f64 {
    if wide == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

impl Core {
    pub fn normalize(&self, kind: Normalization, axis: usize) -> Result<Self> {
        let layout = Layout::dense(self.shape(), self.result_order());
        if self.numel() == 0 {
            return self.copy_as(layout);
        }
        let extent = self.shape()[axis];
        let is_dense = layout.strides()[axis] == 1 || extent == 1;
        if extent > self.backend().max_row_len(self.dtype(), is_dense) {
            let mut program = match kind {
                Normalization::LayerNorm { eps } => self.layer_norm_in_passes(axis, eps)?,
                _ => self.softmax_in_passes(axis, kind == Normalization::LogSoftmax)?,
            };
            program.cast_result(self.dtype());
            return program.map(layout);
        }
        let others = layout.axes_slowest_first().into_iter().filter(|&other| other != axis);
        let axes: Dims = others.chain([axis]).collect();
        let as_rows = |layout: &Layout| layout.select_axes(axes.iter().copied());
        let mut result =
            self.view(as_rows(&self.layout)).lower()?.normalize(kind, as_rows(&layout))?;
        result.layout = layout;
        Ok(result)
    }

    /// Lowers this tensor, and widens the result to `f32` if it is a 16-bit float.
    fn lower_widened(&self) -> Result<Lowered> {
        let mut program = self.lower()?;
        program.cast_result(self.dtype().computed_as());
        Ok(program)
    }

    /// Reduces a program that has this tensor's shape, and returns the first output.
    fn reduce_pass(&self, program: &Lowered, reducer: Reducer, axes: &[usize]) -> Result<Self> {
        let reduction = Reduction::new(reducer, &self.layout, axes);
        let [result, _] = program.reduce(&reduction, [true, false], self.result_order())?;
        Ok(result.expect("it was asked for"))
    }

    /// Runs the two reductions, and returns the program of the last pass.
    fn softmax_in_passes(&self, axis: usize, takes_log: bool) -> Result<Lowered> {
        let mut shifted = self.lower_widened()?;
        let largest = self.reduce_pass(&shifted, Reducer::Max, &[axis])?;
        let x = shifted.combine(Op::Sub, &largest)?;
        let mut powers = shifted.clone();
        let power = powers.unary(Op::Exp, x);
        let total = self.reduce_pass(&powers, Reducer::Sum, &[axis])?;

        let (mut program, term) = if takes_log { (shifted, x) } else { (powers, power) };
        let total = program.load(&total)?;
        let (of_total, op) = if takes_log { (Op::Log, Op::Sub) } else { (Op::Reciprocal, Op::Mul) };
        let correction = program.unary(of_total, total);
        program.binary(op, term, correction);
        Ok(program)
    }

    /// Runs the reductions, and returns the program of the last pass.
    fn layer_norm_in_passes(&self, axis: usize, eps: f64) -> Result<Lowered> {
        let reduction = Reduction {
            takes_root: true,
            ..Reduction::new(Reducer::Moments, &self.layout, &[axis])
        };
        let mean_and_std = |program: &Lowered| {
            let both = program.reduce(&reduction, [true; 2], self.result_order());
            both.map(|both| both.map(|moment| moment.expect("it was asked for")))
        };
        let mut program = self.lower_widened()?;
        let [mean, std] = mean_and_std(&program)?;
        let factor = row_scale_factors(&mean, &std, eps)?;
        let x = program.combine(Op::Mul, &factor)?;
        program.load(&mean)?;
        let centre = program.combine(Op::Mul, &factor)?;
        program.binary(Op::Sub, x, centre);
        // Rounding leaves a residue when a large mean is subtracted, and the second mean removes
        // it.
        let [residue, std] = mean_and_std(&program)?;
        program.combine(Op::Sub, &residue)?;
        program.combine(Op::Div, &row_divisors(&std, &factor, eps)?)?;
        Ok(program)
    }

    /// The result keeps the reduced axes, with length 1.
    pub fn logsumexp(&self, axes: &[usize]) -> Result<Self> {
        if self.numel() == 0 {
            return Ok(self.filled_along(axes, Scalar::float(self.dtype(), f64::NEG_INFINITY)));
        }
        let mut powers = self.lower_widened()?;
        let largest = self.reduce_pass(&powers, Reducer::Max, axes)?;
        let (x, shift) = (powers.result(), powers.load_finite(&largest)?);
        let shifted = powers.binary(Op::Sub, x, shift);
        powers.unary(Op::Exp, shifted);
        let total = self.reduce_pass(&powers, Reducer::Sum, axes)?;

        let mut result = total.lower()?;
        let sum = result.result();
        let (log_total, shift) = (result.unary(Op::Log, sum), result.load_finite(&largest)?);
        result.binary(Op::Add, log_total, shift);
        result.cast_result(self.dtype());
        result.map(total.layout.clone())
    }
}

/// The power of two that scales each row to near 1, so that its deviations from the mean neither
/// overflow nor underflow.
fn row_scale_factors(mean: &Core, std: &Core, eps: f64) -> Result<Core> {
    let (mut program, smallest) = (mean.lower()?, min_normal(mean.dtype()));
    let centre = program.result();
    program.unary(Op::Abs, centre);
    let size = program.combine(Op::Maximum, std)?;
    let size = program.with_scalar(
        Op::Maximum,
        size,
        Scalar::float(mean.dtype(), eps.sqrt().max(smallest)),
    );
    let size = program.with_float(Op::Minimum, size, 1.0 / smallest);
    let unit = program.unary(Op::PowerOfTwo, size);
    program.unary(Op::Reciprocal, unit);
    program.map(mean.layout.clone())
}

/// `sqrt(std² + eps)`, for rows that were multiplied by `factor` before their `std` was taken.
fn row_divisors(std: &Core, factor: &Core, eps: f64) -> Result<Core> {
    let mut program = std.lower()?;
    let deviation = program.result();
    program.scalar(Scalar::float(std.dtype(), eps.sqrt()));
    let floor = program.combine(Op::Mul, factor)?;
    // If the scaled `eps` underflowed to zero, a constant row would give NaN.
    let smallest = if eps > 0.0 { min_normal(std.dtype()) } else { 0.0 };
    let floor = program.with_float(Op::Maximum, floor, smallest);
    program.binary(Op::Hypot, deviation, floor);
    program.map(std.layout.clone())
}

impl Lowered {
    /// Applies `op` to the result so far and a tensor.
    fn combine(&mut self, op: Op, tensor: &Core) -> Result<Value> {
        let (result, operand) = (self.result(), self.load(tensor)?);
        Ok(self.binary(op, result, operand))
    }

    /// Loads a tensor with 0 in place of each non-finite value, since an infinity minus itself is
    /// NaN.
    fn load_finite(&mut self, tensor: &Core) -> Result<Value> {
        let value = self.load(tensor)?;
        let (is_finite, zero) =
            (self.unary(Op::IsFinite, value), self.constant(Scalar::zero(tensor.dtype())));
        Ok(self.select(is_finite, value, zero))
    }
}
