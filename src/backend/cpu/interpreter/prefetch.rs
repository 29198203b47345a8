//! Overlaps reads from main memory with a block's arithmetic.
//!
//! The hardware prefetcher runs only just ahead of loads, so it would be idle during the
//! arithmetic. Once a block has read its inputs, the evaluator therefore prefetches the inputs of a
//! later block.

use crate::ir::{Opcode, Program};

pub(super) const BLOCKS_AHEAD: usize = 2;

/// The instruction before which to prefetch: the one after the last instruction that reads an
/// input.
pub(super) fn tail_start(program: &Program) -> usize {
    let instructions = &program.instructions;
    // A fold computes whole blocks, so it must not be in the tail, which is then empty.
    if !program.depths.is_empty() {
        return instructions.len();
    }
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

/// The number of parts in which to prefetch a block. A processor stalls if too many memory requests
/// are in flight, so data that is too large for the cache is prefetched in parts, with arithmetic
/// between them.
pub(crate) fn parts(program: &Program) -> usize {
    const MIN_UNCACHED_LEN: usize = 1 << 19;
    let computes = !program.instructions[program.result().index()].opcode.operands().is_empty();
    if computes && program.shape.iter().product::<usize>() >= MIN_UNCACHED_LEN { 2 } else { 1 }
}
