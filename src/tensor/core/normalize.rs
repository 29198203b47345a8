//! Operations that reduce a tensor and then read it again: softmax, layer norm and logsumexp.
//!
//! The input is lowered once, and each pass extends that program with the results so far.

use super::Core;
use crate::backend::Buffer;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::expr::{Normalization, Op, Program, Reducer, Reduction, Value};
use crate::layout::{Dims, Layout};

impl Core {
    pub fn normalize(&self, kind: Normalization, axis: usize) -> Result<Self> {
        let order = self.layout.favoured_order().unwrap_or_default();
        let layout = Layout::dense(self.shape(), order);
        if self.numel() == 0 {
            return self.copy_as(layout);
        }
        // One kernel does it all if the rows are short enough to keep at hand.
        let extent = self.shape()[axis];
        let is_dense = layout.strides()[axis] == 1 || extent == 1;
        if extent > self.backend().longest_row(self.dtype(), is_dense) {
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
            let is_layer_norm = matches!(kind, Normalization::LayerNorm { .. });
            let centre = self.reduce_pass(
                &program,
                if is_layer_norm { Reducer::Mean } else { Reducer::Max },
                &axes,
            )?;
            centre.apply(Op::Sub, &mut program)?;
            let centred = program.result();
            let (first, second);
            if let Normalization::LayerNorm { eps } = kind {
                // The second mean is what rounding left of a large first one.
                let moments = Reduction::new(Reducer::Moments, &self.layout, &axes);
                [first, second] = self
                    .reduce_program(&program, &moments, [true; 2])?
                    .map(|moment| moment.expect("it was asked for"));
                let centred = first.apply(Op::Sub, &mut program)?;
                let variance = second.load_into(&mut program)?;
                let padded = program.with_scalar(Op::Add, variance, Scalar::float(wide, eps));
                let scale = program.unary(Op::Rsqrt, padded);
                program.binary(Op::Mul, centred, scale);
            } else {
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
        Ok(program.load(self.store()?.memory(), self.dtype(), layout))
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
