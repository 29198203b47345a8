//! Operations that reduce a tensor and then read it again: softmax, layer norm and logsumexp.
//!
//! The input is lowered once, and each pass extends that program with the results so far.

use crate::backend::Buffer;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout};
use crate::graph::Core;
use crate::ir::{Normalization, Op, Program, Reducer, Reduction, Value};

fn least_normal(wide: DType) -> f64 {
    if wide == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

impl Core {
    pub fn normalize(&self, kind: Normalization, axis: usize) -> Result<Self> {
        let order = self.layout.preferred_order().unwrap_or_default();
        let layout = Layout::dense(self.shape(), order);
        if self.numel() == 0 {
            return self.copy_as(layout);
        }
        // One kernel does it all if the rows are short enough to keep at hand.
        let extent = self.shape()[axis];
        let is_dense = layout.strides()[axis] == 1 || extent == 1;
        if extent > self.backend().max_row_len(self.dtype(), is_dense) {
            return self.normalize_in_passes(kind, axis, layout);
        }
        let others = layout.axes_slowest_first().into_iter().filter(|&other| other != axis);
        let axes: Dims = others.chain([axis]).collect();
        let as_rows = |layout: &Layout| layout.select_axes(axes.iter().copied());
        let lowered = self.view(as_rows(&self.layout)).lower()?;
        let buffer = Buffer::allocate(self.backend(), self.dtype(), self.numel())?;
        // SAFETY: the buffer is new, and `lowered` keeps the inputs alive.
        unsafe {
            self.backend().normalize(&lowered.program, kind, &buffer.view(as_rows(&layout)))?
        };
        Ok(Self::from_buffer(buffer, layout))
    }

    fn normalize_in_passes(
        &self,
        kind: Normalization,
        axis: usize,
        layout: Layout,
    ) -> Result<Self> {
        let lowered = self.lower()?;
        let (axes, wide) = ([axis], self.dtype().computed_as());
        let mut program = lowered.program.clone().cast_to(wide);
        // SAFETY: `lowered`, and each pass's result, live until the last pass has been started.
        unsafe {
            let (rough, rest, factor, largest, first);
            if let Normalization::LayerNorm { eps } = kind {
                let moments = |program: &Program| {
                    let reduction = Reduction {
                        takes_root: true,
                        ..Reduction::new(Reducer::Moments, &self.layout, &axes)
                    };
                    let found = self.reduce_program(program, &reduction, [true; 2]);
                    found.map(|both| both.map(|moment| moment.expect("it was asked for")))
                };
                rough = moments(&program)?;
                factor = Self::factor_of_rows(&rough, eps)?;
                let x = factor.apply(Op::Mul, &mut program)?;
                rough[0].load_into(&mut program)?;
                let centre = factor.apply(Op::Mul, &mut program)?;
                program.binary(Op::Sub, x, centre);
                // The second mean is what rounding left of a large first one.
                rest = moments(&program)?;
                rest[0].apply(Op::Sub, &mut program)?;
                first = rest[1].spread_of_rows(&factor, eps)?;
                first.apply(Op::Div, &mut program)?;
            } else {
                largest = self.reduce_pass(&program, Reducer::Max, &axes)?;
                let centred = largest.apply(Op::Sub, &mut program)?;
                let mut exponentials = program.clone();
                exponentials.unary(Op::Exp, centred);
                first = self.reduce_pass(&exponentials, Reducer::Sum, &axes)?;
                if kind == Normalization::Softmax {
                    program = exponentials;
                    first.apply(Op::Div, &mut program)?;
                } else {
                    let total = first.load_into(&mut program)?;
                    let log_total = program.unary(Op::Log, total);
                    program.binary(Op::Sub, centred, log_total);
                }
            }
            self.evaluate(&program.cast_to(self.dtype()), layout)
        }
    }

    /// The result keeps the reduced axes, with length 1.
    pub fn logsumexp(&self, axes: &[usize]) -> Result<Self> {
        if self.numel() == 0 {
            return Ok(self.filled_along(axes, Scalar::float(self.dtype(), f64::NEG_INFINITY)));
        }
        let lowered = self.lower()?;
        let mut program = lowered.program.clone().cast_to(self.dtype().computed_as());
        // SAFETY: `lowered`, and each pass's result, live until the last pass has been started.
        unsafe {
            let largest = self.reduce_pass(&program, Reducer::Max, axes)?;
            let x = program.result();
            let shift = largest.load_finite_into(&mut program)?;
            let centred = program.binary(Op::Sub, x, shift);
            program.unary(Op::Exp, centred);
            let total = self.reduce_pass(&program, Reducer::Sum, axes)?;

            let mut result = total.stored_view()?.program();
            let log_total = result.unary(Op::Log, result.result());
            let shift = largest.load_finite_into(&mut result)?;
            result.binary(Op::Add, log_total, shift);
            self.evaluate(&result.cast_to(self.dtype()), total.layout.clone())
        }
    }

    /// Makes this tensor, broadcast, an input of a program. It must outlive the program's launch.
    pub(super) fn load_into(&self, program: &mut Program) -> Result<Value> {
        let layout = self.layout.broadcast_to("broadcast", &program.shape)?;
        Ok(program.load(self.materialize()?.memory(), self.dtype(), layout))
    }

    /// The power of two that brings each row near 1, so that its distances neither overflow nor vanish.
    fn factor_of_rows([mean, std]: &[Self; 2], eps: f64) -> Result<Self> {
        let (mut program, least) = (mean.stored_view()?.program(), least_normal(mean.dtype()));
        program.unary(Op::Abs, program.result());
        let size = std.apply(Op::Maximum, &mut program)?;
        let floor = program.scalar(Scalar::float(mean.dtype(), eps.sqrt().max(least)));
        let size = program.binary(Op::Maximum, size, floor);
        let size = program.with_float(Op::Minimum, size, 1.0 / least);
        let unit = program.unary(Op::PowerOfTwo, size);
        program.unary(Op::Reciprocal, unit);
        // SAFETY: the inputs are borrowed until it has been started.
        unsafe { mean.evaluate(&program, mean.layout.clone()) }
    }

    /// `sqrt(std² + eps)`, from this `std` of rows that were multiplied by `factor`.
    fn spread_of_rows(&self, factor: &Self, eps: f64) -> Result<Self> {
        let mut program = self.stored_view()?.program();
        let std = program.result();
        program.scalar(Scalar::float(self.dtype(), eps.sqrt()));
        let floor = factor.apply(Op::Mul, &mut program)?;
        // If it underflowed to zero, a constant row would give NaN.
        let least = if eps > 0.0 { least_normal(self.dtype()) } else { 0.0 };
        let floor = program.with_float(Op::Maximum, floor, least);
        program.binary(Op::Hypot, std, floor);
        // SAFETY: the inputs are borrowed until it has been started.
        unsafe { self.evaluate(&program, self.layout.clone()) }
    }

    /// With 0 for an infinity, which subtracted from itself would give NaN.
    fn load_finite_into(&self, program: &mut Program) -> Result<Value> {
        let value = self.load_into(program)?;
        let is_finite = program.unary(Op::IsFinite, value);
        let zero = program.constant(Scalar::zero(self.dtype()));
        Ok(program.select(is_finite, value, zero))
    }

    /// Extends a program with `op` of its result and this tensor.
    fn apply(&self, op: Op, program: &mut Program) -> Result<Value> {
        let result = program.result();
        let operand = self.load_into(program)?;
        Ok(program.binary(op, result, operand))
    }
}
