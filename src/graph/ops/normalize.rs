//! Softmax, layer norm and logsumexp. `ir/normalize.rs` has their arithmetic.
//!
//! Over short rows, each is one pending node, which lowering turns into stages of a row program. Over
//! other rows, each of its instructions becomes a pending node, and so its stages become passes.

use std::sync::Arc;

use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::{Layout, collapsed};
use crate::graph::core::Core;
use crate::graph::function::{Argument, Function};
use crate::graph::node::Pending;
use crate::graph::policy;
use crate::ir::{
    Grouping, Instruction, Normalization, Op, Opcode, Program, Reducer, Value, stages_before,
};

impl Core {
    /// The result of a logsumexp keeps the reduced axes, with length 1.
    pub fn normalize(&self, kind: Normalization, axes: &[usize]) -> Result<Self> {
        let (backend, dtype, order) = (self.backend(), self.dtype(), self.result_order());
        let (dense, is_per_row) =
            (Layout::dense(self.shape(), order), kind == Normalization::LogSumExp);
        if self.numel() == 0 {
            let least = Scalar::float(dtype, f64::NEG_INFINITY);
            return if is_per_row {
                Ok(self.filled_along(axes, least))
            } else {
                self.copy_as(dense)
            };
        }
        // The rows follow the result's layout, which all steps then have.
        let rows = Grouping::new(Reducer::Sum, dtype.computed_as(), &dense, axes);
        if !backend.fuses_rows(&rows) {
            if self.node.inspect(|pending| policy::is_stored_for_passes(pending)) == Some(true) {
                self.materialize()?;
            }
            let copy = Pending::new(dense, Function::Cast, [self.into()]);
            let is_alike = copy.layout.steps_like(&self.layout);
            let x = if is_alike { self.clone() } else { Self::from_pending(backend, dtype, copy) };
            let result = x.normalize_in_passes(kind, axes, rows.extents()[1])?;
            result.materialize_if_due();
            return Ok(result.wait());
        }
        let layout =
            if is_per_row { Layout::dense(&collapsed(self.shape(), axes), order) } else { dense };
        let pending = Pending::new(layout, Function::Normalize(kind), [self.into()]);
        Ok(Self::deferred(backend, dtype, pending.over_rows(Arc::new(rows))).wait())
    }

    fn normalize_in_passes(
        &self,
        kind: Normalization,
        axes: &[usize],
        count: usize,
    ) -> Result<Self> {
        let mut program = Program::new(&[]);
        let x = program.constant(Scalar::zero(self.dtype()));
        program.normalize(kind, x, count, !self.backend().is_host());
        let (stages, mut reductions) = (stages_before(&program.instructions), program.reductions());
        let mut steps: Vec<Argument> = vec![self.into()];
        while let Some(&Instruction { opcode, dtype }) = program.instructions.get(steps.len()) {
            let (number, step) = (steps.len(), |value: Value| steps[value.index()].clone());
            let results = match opcode {
                Opcode::Apply(op, operands) => {
                    let at_once =
                        Self::try_eager(op, operands.map(|value| steps[value.index()].borrowed()));
                    let pending = || Self::defer(Function::Table(op), dtype, operands.map(step));
                    [Some(at_once.map_or_else(pending, Ok)?), None]
                }
                Opcode::Select(operands) => {
                    [Some(Self::defer(Function::Select, dtype, operands.map(step))?), None]
                }
                Opcode::Cast(operand) => {
                    [Some(Self::defer(Function::Cast, dtype, [step(operand)])?), None]
                }
                Opcode::Reduce(reducer, operand) => {
                    let (reduction, wanted) = (
                        reductions.next().expect("it is one").1,
                        [true, reducer.has_second_output()],
                    );
                    self.argument_as_tensor(step(operand)).reduce_to(reduction, axes, wanted)?
                }
                _ => {
                    let bits =
                        program.uniform_bits(Value::new(number)).expect("the rest are scalars");
                    steps.push(Scalar::from_bits(dtype, bits).into());
                    continue;
                }
            };
            // Neither the first pass nor the second `exp` is worth storing anything for.
            let is_inner = matches!(
                (opcode, stages[number]),
                (Opcode::Reduce(..), 1) | (Opcode::Apply(Op::Exp, _), _)
            );
            for result in results.into_iter().flatten() {
                result.node.inspect(|pending| {
                    pending.is_inner = is_inner && kind != Normalization::LogSumExp
                });
                steps.push(result.into());
            }
        }
        Ok(self.argument_as_tensor(steps.pop().expect("there is a result")))
    }
}
