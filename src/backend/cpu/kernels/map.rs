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
use crate::backend::threads;
use crate::backend::walk::Walk;
use crate::base::layout::Loops;
use crate::ir::{Instruction, Opcode};

/// A block is small enough that memory traffic overlaps the arithmetic, and large enough to hide
/// the cost of interpreting each instruction.
const BLOCK: usize = 256;
/// A copy or a fill has no arithmetic to overlap, and moves long runs faster.
const COPY_BLOCK: usize = 4096;
/// The side of the squares in which a transposed operand is read.
const TILE: usize = 32;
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
        let is_copy = program.instructions.len() == 1;
        // Long rows are taken one at a time, which needs no copy through a register.
        let columns = whole.loops.extents[whole.loops.rank() - 1];
        let copy_block = if columns < BLOCK { COPY_BLOCK } else { columns.min(COPY_BLOCK) };
        // Finding where a shifted block lies takes as long as computing a short one.
        let block = if program.shifts.is_empty() { BLOCK } else { 4 * BLOCK };
        return store(job, &whole, if is_copy { copy_block } else { block });
    };
    whole.loops.move_next_to_innermost(axis);
    let columns = whole.loops.rank() - 1;
    let (left, right_edge) = whole.split_off_remainder(columns);
    let (tiles, bottom_edge) = left.split_off_remainder(columns - 1);
    store(job, &tiles.tiled(), TILE * TILE);
    store(job, &bottom_edge, BLOCK);
    store(job, &right_edge, BLOCK);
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

/// Computes one of the disjoint sections that [`run`] cuts the job into.
fn store(job: &Job<Map>, section: &Section, block: usize) {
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
    // A copy needs no register either, unless the input repeats and a register can keep it.
    let copied = match program.instructions[..] {
        [Instruction { opcode: Opcode::Load(number), .. }] => Some(usize::from(number)),
        _ => None,
    }
    .filter(|&number| program.inputs[number].memory.is_some() && walks[number].period() == len);

    let task_len = (len / 32).clamp(8 * block, MAX_TASK_LEN).next_multiple_of(block);
    threads::parallel_for(len.div_ceil(task_len), threads_for(program, len), &|tasks| {
        let mut evaluator = Evaluator::new(program, &walks, block.min(len));
        for task in tasks {
            let end = len.min((task + 1) * task_len);
            for start in (task * task_len..end).step_by(block) {
                let count = block.min(end - start);
                let place = output.dense_run(start, count).filter(|_| !is_in_place);
                // SAFETY: each element of the target is written by one task, and no other task
                // reads it. `place` is `None` if the target overlaps an input.
                unsafe {
                    if let Some((number, place)) = copied.zip(place) {
                        walks[number].gather(start, count, place);
                        continue;
                    }
                    let elements = evaluator.evaluate(start, count, place);
                    if place != Some(elements.cast_mut()) {
                        output.scatter(start, count, elements);
                    }
                }
            }
        }
    });
}
