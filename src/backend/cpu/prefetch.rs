//! Keeps main memory busy while a block is computed on.
//!
//! The processor's own prefetcher only runs ahead of loads, so it would idle through a block's
//! arithmetic. Once a block has read its inputs, it asks for those of the next.

use crate::backend::walk::prefetch;
use crate::expr::{Program, Step};

/// The instruction before which to prefetch: the first after the last that reads an input.
pub(super) fn best_moment(program: &Program) -> usize {
    let instructions = &program.instructions;
    let reads_input = |step: &Step| {
        step.operands()
            .iter()
            .any(|value| matches!(instructions[value.index()].step, Step::Load(_)))
    };
    let after_reads = instructions
        .iter()
        .rposition(|instruction| reads_input(&instruction.step))
        .map_or(0, |last| last + 1);
    after_reads.min(instructions.len() - 1)
}

/// Starts loading what follows a run of `bytes` bytes, for as many again.
pub(super) fn after(start: *const u8, bytes: usize) {
    prefetch(start.wrapping_add(bytes), bytes);
}
