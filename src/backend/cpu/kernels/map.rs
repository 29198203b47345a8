//! Stores a program's elements.
//!
//! The elements are visited in the order of the target's storage, in blocks that threads divide
//! among themselves. If an input is transposed relative to the target, the elements are visited in
//! square tiles instead, so that both sides use whole cache lines. Plain arithmetic on rows of floats
//! is left to `arithmetic`.

use smallvec::SmallVec;

use super::arithmetic;
use crate::backend::api::jobs::{Job, Map};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_of};
use crate::backend::cpu::interpreter::prefetch;
use crate::backend::threads;
use crate::backend::walk::Walk;
use crate::base::layout::Loops;
use crate::ir::Program;

/// A block is small enough that memory traffic overlaps the arithmetic, and large enough to hide
/// the cost of interpreting each instruction.
const BLOCK: usize = 256;
/// A copy or a fill has no arithmetic to overlap, and moves long runs faster.
const COPY_BLOCK: usize = 4096;
/// The side of the squares in which a transposed operand is read.
const TILE: usize = 32;
/// An element of a tile takes about as long as this many dense ones.
const TILE_COST: usize = 4;
/// Threads that first touch the same huge page wait for each other, so a large task spans several
/// pages.
const MAX_TASK_LEN: usize = 1 << 20;

/// A rectangular part of the job: its loops, and each operand's first position. The target is the
/// last operand.
#[derive(Clone)]
struct Section {
    loops: Loops,
    offsets: SmallVec<[usize; 4]>,
}

pub(crate) fn run(job: &Job<Map>) {
    let Map { program, target } = **job;
    let mut strides = program.input_strides();
    strides.push(target.layout.strides());
    let layouts = program.inputs.iter().map(|input| &input.layout).chain([&target.layout]);
    let mut whole = Section {
        loops: Loops::new(&program.shape, target.layout.axes_slowest_first(), &strides),
        offsets: layouts.map(|layout| layout.offset()).collect(),
    };
    if program.reads_in_order() && arithmetic::try_run(job, &whole.loops, &whole.offsets) {
        return;
    }
    let transposed =
        (0..program.inputs.len()).find_map(|input| whole.loops.transposed_loop(input, TILE));
    let Some(axis) = transposed else {
        return store(job, &whole, block_for(program, &whole.loops), 1);
    };
    whole.loops.move_next_to_innermost(axis);
    let columns = whole.loops.rank() - 1;
    let (left, right_edge) = whole.split_off_remainder(columns);
    let (tiles, bottom_edge) = left.split_off_remainder(columns - 1);
    store(job, &tiles.tiled(), TILE * TILE, TILE_COST);
    store(job, &bottom_edge, BLOCK, 1);
    store(job, &right_edge, BLOCK, 1);
}

/// How many elements to compute at a time.
fn block_for(program: &Program, loops: &Loops) -> usize {
    let (steps, columns) = (program.instructions.len(), loops.extents[loops.rank() - 1]);
    match steps {
        1 if columns < BLOCK => COPY_BLOCK,
        // Long rows are taken one at a time, which needs no copy through a register.
        1 => columns.min(COPY_BLOCK),
        // Finding where a shifted block lies takes as long as computing a short one.
        _ if !program.shifts.is_empty() => 4 * BLOCK,
        // In the cache there is no traffic to overlap, so only the registers limit a block.
        _ if !prefetch::is_cached(program) || !program.depths.is_empty() => BLOCK,
        ..=3 => 4 * BLOCK,
        4..=12 => 2 * BLOCK,
        _ => BLOCK,
    }
}

impl Section {
    /// Cuts a loop into its whole tiles and what is left.
    fn split_off_remainder(mut self, axis: usize) -> (Self, Self) {
        let mut rest = self.clone();
        rest.loops.extents[axis] %= TILE;
        self.loops.extents[axis] -= rest.loops.extents[axis];
        for (offset, strides) in rest.offsets.iter_mut().zip(&rest.loops.strides) {
            *offset = offset.wrapping_add_signed(self.loops.extents[axis] as isize * strides[axis]);
        }
        (self, rest)
    }

    /// Turns the two innermost loops into two over tiles and two within a tile.
    fn tiled(mut self) -> Self {
        let rank = self.loops.rank();
        for axis in [rank - 2, rank - 1] {
            self.loops.extents[axis] /= TILE;
            self.loops.extents.push(TILE);
            for strides in &mut self.loops.strides {
                strides.push(strides[axis]);
                strides[axis] *= TILE as isize;
            }
        }
        self
    }

    fn merged(&self, strides: &[&[isize]]) -> Loops {
        Loops::new(&self.loops.extents, 0..self.loops.rank(), strides)
    }
}

/// How much shorter to make the first block of one dense run, so that later blocks start on a cache line.
/// Memory has only the alignment of a `Vec`, and a vector that spans two lines is loaded and stored slowly.
///
/// This looks at the widest operand. Large allocations usually start at the same place in a line.
fn skew(program: &Program, section: &Section, inputs: &[Walk], output: &Walk) -> usize {
    if section.loops.rank() > 1 || !program.reads_in_order() {
        return 0;
    }
    let operands = inputs.iter().chain([output]);
    let dense =
        operands.filter_map(|walk| Some((walk.element_size(), walk.dense_run(0, 1)?.addr())));
    dense.max_by_key(|&(size, _)| size).map_or(0, |(size, address)| address % 64 / size)
}

/// Computes one of the disjoint sections that [`run`] cuts the job into.
fn store(job: &Job<Map>, section: &Section, block: usize, cost: usize) {
    let Map { program, target } = **job;
    let len = section.loops.len();
    if len == 0 {
        return;
    }
    let place = |operand: usize| (section.offsets[operand], &section.loops.strides[operand][..]);
    let walks: SmallVec<[Walk; 4]> = (0..program.inputs.len())
        .map(|number| walk_of(program, number, &place, &|strides| section.merged(strides)))
        .collect();
    let last = walks.len();
    let output = Walk::new(
        target.memory,
        target.dtype.size(),
        section.offsets[last],
        section.merged(&[place(last).1]),
    );
    // A loop's result may not overlap its operands, so a write in place goes through a register.
    let is_in_place = program.inputs.iter().any(|input| input.memory == Some(target.memory));

    let skew = if len >= 16 * block { skew(program, section, &walks, &output) } else { 0 };
    // With many tasks, the threads finish together even if some cores are slower.
    let task_len = (len / 128).clamp(8 * block, MAX_TASK_LEN).next_multiple_of(block);
    threads::parallel_for(
        (skew + len).div_ceil(task_len),
        threads_for(program, len.saturating_mul(cost)),
        &|tasks| {
            let mut evaluator = Evaluator::new(program, &walks, block.min(len));
            for task in tasks {
                let end = (skew + len).min((task + 1) * task_len);
                for from in (task * task_len..end).step_by(block) {
                    let start = from.saturating_sub(skew);
                    let count = end.min(from + block) - skew - start;
                    let place = output.dense_run(start, count).filter(|_| !is_in_place);
                    // SAFETY: each element of the target is written by one task, and no other task
                    // reads it. `place` is `None` if the target overlaps an input.
                    unsafe {
                        let elements = evaluator.evaluate(start, count, place);
                        if place != Some(elements.cast_mut()) {
                            output.scatter(start, count, elements);
                        }
                    }
                }
            }
        },
    );
}
