//! Overlaps reads from main memory with a block's arithmetic.
//!
//! The hardware prefetcher runs only just ahead of loads, so it would be idle during the
//! arithmetic. Once a block has read its inputs, the evaluator therefore prefetches the inputs of a
//! later block.

use crate::backend::threads;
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

/// Whether each thread's share of the elements fits its own cache. Prefetching then only costs time.
pub(crate) fn is_cached(program: &Program) -> bool {
    const CACHED_LEN: usize = 1 << 19;
    let len = program.shape.iter().product::<usize>();
    len < CACHED_LEN || len / CACHED_LEN < threads::available()
}

/// Whether a pass that only reads, such as a reduction, gains from prefetching. AMD's hardware prefetcher keeps up with
/// such a pass by itself, and bursts of requests only disturb it.
pub(crate) fn helps_reading(program: &Program) -> bool {
    !is_cached(program) && !is_amd()
}

/// Whether a loop that only reads gains from a prefetch with each of its loads. That helps from the L2 cache
/// too, where a load that spans two lines would wait for both.
pub(crate) fn helps_each_step(program: &Program) -> bool {
    const L1_LEN: usize = 1 << 13;
    program.shape.iter().product::<usize>() > L1_LEN && !is_amd()
}

#[cfg(target_arch = "x86_64")]
fn is_amd() -> bool {
    // In a virtual machine, asking the processor takes microseconds.
    static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        raw_cpuid::CpuId::new().get_vendor_info().is_some_and(|id| id.as_str() == "AuthenticAMD")
    });
    *IS_AMD
}

#[cfg(not(target_arch = "x86_64"))]
fn is_amd() -> bool {
    false
}

/// The number of parts in which to prefetch a block. A processor stalls if too many memory requests
/// are in flight, so there are two if arithmetic can come between them.
pub(super) fn parts(program: &Program) -> usize {
    let computes = !program.instructions[program.result().index()].opcode.operands().is_empty();
    if is_cached(program) { 0 } else { 1 + usize::from(computes) }
}
