//! Decides where the evaluator keeps each value of a program.

use smallvec::SmallVec;

use crate::base::dtype::DType;
use crate::ir::{Instruction, Opcode, Program, Value};

/// Assigns a register to each instruction, and also returns the number of registers.
///
/// A computed value's register is reused after the value's last reader. Loads and scalars keep
/// their registers, because their contents carry over between blocks. A value that is computed
/// before the `tail` and read in it keeps its register too, because the tail runs once for each
/// part. So do the values in `kept`.
pub(super) fn assign_registers(
    program: &Program,
    tail: usize,
    kept: &[Value],
) -> (SmallVec<[usize; 16]>, usize) {
    let instructions = &program.instructions;
    let mut last_reader: SmallVec<[usize; 16]> = SmallVec::from_elem(0, instructions.len());
    for (reader, instruction) in instructions.iter().enumerate() {
        instruction.opcode.operands().iter().for_each(|value| last_reader[value.index()] = reader);
    }
    kept.iter().for_each(|value| last_reader[value.index()] = usize::MAX);
    let (mut registers, mut free, mut count) = (SmallVec::new(), SmallVec::<[usize; 16]>::new(), 0);
    let is_computed = |index: usize| !instructions[index].opcode.operands().is_empty();
    for (index, instruction) in instructions.iter().enumerate() {
        let reused = if is_computed(index) { free.pop() } else { None };
        registers.push(reused.unwrap_or(count));
        count += usize::from(reused.is_none());
        for operand in instruction.opcode.operands().iter().map(|value| value.index()) {
            if is_computed(operand)
                && last_reader[operand] == index
                && (operand < tail) == (index < tail)
                && !free.contains(&registers[operand])
            {
                free.push(registers[operand]);
            }
        }
    }
    (registers, count)
}

/// Whether an instruction before the `tail` only gives another type to the bits of a load.
pub(super) fn is_alias(program: &Program, index: usize, tail: usize) -> bool {
    let Instruction { opcode, dtype } = program.instructions[index];
    let operand = &program.instructions[opcode.operands()[0].index()];
    let are_integers = dtype.is_exact() && dtype != DType::Bool && operand.dtype.is_exact();
    let keeps_bits = matches!(opcode, Opcode::Bitcast(_))
        || are_integers && dtype.size() == operand.dtype.size();
    keeps_bits && index < tail && matches!(operand.opcode, Opcode::Load(_))
}
