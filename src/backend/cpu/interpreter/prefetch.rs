//! Keeps main memory busy while a block is computed on.
//!
//! The processor's own prefetcher only runs ahead of loads, so it would idle through a block's
//! arithmetic. Once a block has read its inputs, it asks for those of a later one.

use crate::ir::{Opcode, Program};

pub(super) const BLOCKS_AHEAD: usize = 2;

/// The instruction before which to prefetch: the first after the last that reads an input.
pub(super) fn best_moment(program: &Program) -> usize {
    let instructions = &program.instructions;
    let is_load = |opcode: &Opcode| matches!(opcode, Opcode::Load(_));
    let reads_input = |opcode: &Opcode| {
        is_load(opcode)
            || opcode.operands().iter().any(|value| is_load(&instructions[value.index()].opcode))
    };
    let after_reads = instructions
        .iter()
        .rposition(|instruction| reads_input(&instruction.opcode))
        .map_or(0, |last| last + 1);
    after_reads.min(instructions.len() - 1)
}

/// A processor has only so many requests in flight, and stalls on more. So where data comes from main
/// memory, it is asked for in parts, with arithmetic between them.
pub(crate) fn parts(program: &Program) -> usize {
    const BEYOND_THE_CACHE: usize = 1 << 19;
    let computes = !program.instructions[program.result().index()].opcode.operands().is_empty();
    if computes && program.shape.iter().product::<usize>() >= BEYOND_THE_CACHE { 2 } else { 1 }
}
