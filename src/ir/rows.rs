//! Programs that contain reductions.
//!
//! A reduction gives one value for each row, and later instructions see that value at every element
//! of the row. So `x / x.sum(Keep(1))` is the *row program*:
//!
//! ```text
//! 0: Load(0)
//! 1: Reduce(Sum, 0)
//! 2: Apply(Div, [0, 1])
//! ```
//!
//! All reductions of a program have the same [`Grouping`], which the job states.

use smallvec::SmallVec;

use super::program::{Instruction, Opcode, Program, Value};
use super::reduction::{Grouping, Reduction};
use crate::base::dtype::Scalar;

impl Program {
    /// Appends a reduction of `x`, unless the program has it already, and returns its two outputs.
    /// For most reducers, those are the same.
    pub fn reduce(&mut self, reduction: Reduction, x: Value) -> [Value; 2] {
        let Reduction { reducer, ddof, takes_root } = reduction;
        let has_spread = reducer.has_second_output();
        let known = self.reductions().find(|known| (known.1, known.2) == (reduction, x));
        let first = known.map(|known| known.0).unwrap_or_else(|| {
            let dtype = reducer.result_type(self.dtype(x));
            let ddof = has_spread.then(|| self.scalar(Scalar::new(ddof as u64)));
            let first = self.push(Opcode::Reduce(reducer, x), dtype);
            ddof.map(|ddof| self.push(Opcode::Spread { takes_root, of: [first, x, ddof] }, dtype));
            first
        });
        [first, Value::new(first.index() + usize::from(has_spread))]
    }

    /// The first output of each reduction, what it computes, and its operand.
    pub fn reductions(&self) -> impl Iterator<Item = (Value, Reduction, Value)> {
        self.instructions.iter().enumerate().filter_map(|(index, instruction)| {
            let Opcode::Reduce(reducer, x) = instruction.opcode else { return None };
            let reduction = match self.instructions.get(index + 1).map(|next| next.opcode) {
                Some(Opcode::Spread { takes_root, of: [.., ddof] }) => {
                    Reduction { reducer, ddof: self.uniform_bits(ddof)? as usize, takes_root }
                }
                _ => reducer.into(),
            };
            Some((Value::new(index), reduction, x))
        })
    }

    /// For each value, the number of the fold among whose terms it is. No other instruction reads it.
    pub fn fold_of_each(&self) -> SmallVec<[Option<u16>; 32]> {
        let mut folds = SmallVec::from_elem(None, self.instructions.len());
        // A fold's terms are the instructions just before it, back to the first that it needs.
        let (mut fold, mut first) = (None, usize::MAX);
        for (index, Instruction { opcode, .. }) in self.instructions.iter().enumerate().rev() {
            if index >= first {
                folds[index] = fold;
                first = opcode.operands().iter().fold(first, |first, own| first.min(own.index()));
            } else if let Opcode::Fold { of, .. } = opcode {
                (fold, first) = (Some(index as u16), of.index());
            }
        }
        folds
    }

    /// How many terms the deepest fold takes for each element, or 1.
    pub fn depth(&self) -> usize {
        self.depths.iter().fold(1, |most, depth| most.max(depth.extent))
    }

    /// Whether an input has the same element all along a row.
    pub fn reads_per_row(&self, input: usize, grouping: &Grouping) -> bool {
        let mut read = self.shifts_of(input).map(|shift| shift.coordinate).chain([input]);
        self.depth_of(input).is_none()
            && read.all(|input| grouping.is_per_row(&self.inputs[input].layout))
    }

    /// For each value, whether it is the same all along a row.
    pub fn per_row_values(&self, grouping: &Grouping) -> SmallVec<[bool; 32]> {
        let mut flags = SmallVec::<[bool; 32]>::new();
        for Instruction { opcode, .. } in &self.instructions {
            flags.push(match *opcode {
                Opcode::Load(input) => self.reads_per_row(input.into(), grouping),
                Opcode::Reduce(..) | Opcode::Spread { .. } => true,
                Opcode::Fold { .. } => false,
                _ => opcode.operands().iter().all(|value| flags[value.index()]),
            });
        }
        flags
    }
}

/// For each value, how many *stages* must end before it can be computed. A stage is one pass over a
/// row, with all the reductions whose operands are known by then.
pub(crate) fn stages_before(instructions: &[Instruction]) -> SmallVec<[u8; 32]> {
    let mut stages = SmallVec::<[u8; 32]>::new();
    for Instruction { opcode, .. } in instructions {
        let operands = opcode.operands().iter().map(|value| stages[value.index()]).max();
        stages.push(operands.unwrap_or(0) + u8::from(matches!(opcode, Opcode::Reduce(..))));
    }
    stages
}
