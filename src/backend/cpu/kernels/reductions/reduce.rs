//! Reducing a program's elements.
//!
//! The elements are seen as a stack of matrices, called panels. Each panel's rows are reduced, and
//! its columns are kept. An array of accumulators, called lanes, takes in many elements with one
//! vector loop: one row of a wide panel, or several rows of a narrow one. Long panels are halved
//! recursively, so sums are pairwise. The split depends only on the shape, so the number of threads
//! changes no result.
//!
//! Several reductions of one program take in each block of elements while it is in the cache.
//!
//! If a sum overflows or underflows on the way, that output is computed again from scaled elements.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::lanes::{is_short, ways_for, working_type};
use super::outputs::Outputs;
use super::range::Scale;
use super::source::{BLOCK, Reader, Source};
use super::stack::{Run, Stack, Step, halve, stack_for};
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::cpu::interpreter::evaluator::threads_for;
use crate::backend::threads;
use crate::base::dtype::{Scalar, with_types};
use crate::base::layout::{Dims, Loops};
use crate::base::lock::lock;
use crate::ir::{Grouping, Input, Op, Opcode, Program, Reducer, Value};

/// How many elements of a long, narrow panel are evaluated between two prefetches.
const READ: usize = 1024;
/// How many short rows are reduced side by side. Their lanes fit the L1 cache.
const SIDE_BY_SIDE: usize = 512;
pub(super) const PART_ELEMENTS: usize = 1 << 16;
/// A thread takes several small parts at a time, up to about this many elements.
const TASK_ELEMENTS: usize = 1 << 14;
/// Each part of a strip keeps its states until the end, and a broadcast input can be of any size.
const MAX_PARTS: usize = 1024;

pub(crate) fn run(job: &Job<Reduce>) {
    let Reduce { program, grouping, outputs } = **job;
    let extents = grouping.extents();
    let mut widened = program.clone();
    let siblings = program.reductions().map(|(first, reduction, x)| {
        let memory = [0, 1].map(|output| {
            let opcode = program.instructions.get(first.index() + output)?.opcode;
            let is_own = output == 0 || matches!(opcode, Opcode::Spread { .. });
            let wanted =
                outputs.iter().find(|wanted| wanted.value.index() == first.index() + output);
            wanted.filter(|_| is_own).map(|wanted| wanted.target.memory)
        });
        let input = program.dtype(x);
        Sibling {
            elements: widened.cast(x, working_type(reduction.reducer, input)),
            // SAFETY: the outputs of a plain job are dense.
            outputs: unsafe { Outputs::new(reduction, input, extents, memory) },
        }
    });
    let siblings = siblings.collect();
    let (grid, axes) = match across_results(program, grouping) {
        Some(across) => (Grid::across_results(across.extents()), across.axes()),
        None => (Grid::new(extents), grouping.axes()),
    };
    let mut pass = Pass { program: widened, axes, grid, siblings };
    pass.run();
    for mut sibling in std::mem::take(&mut pass.siblings) {
        let (unscaled, dtype) = (sibling.elements, pass.program.dtype(sibling.elements));
        for scale in [Scale::Down, Scale::Up] {
            sibling.outputs.scale = scale;
            if sibling.outputs.are_wanted(0..extents[0] * extents[2]) {
                let factor =
                    with_types!(dtype, T => Scalar::new(scale.factor::<T>()); F32 f32, F64 f64);
                sibling.elements = pass.program.with_scalar(Op::Mul, unscaled, factor);
                pass.siblings.push(sibling);
                pass.run();
                sibling = pass.siblings.pop().expect("it was just pushed");
            }
        }
    }
    for (number, output) in outputs.iter().enumerate() {
        if let Some(twin) = outputs[..number].iter().find(|twin| twin.value == output.value) {
            let bytes = extents[0] * extents[2] * output.target.dtype.size();
            // SAFETY: both outputs are dense, and the first with each value has been written.
            unsafe { output.target.memory.0.copy_from_nonoverlapping(twin.target.memory.0, bytes) };
        }
    }
}

/// The loops run faster across the results than along the rows, if those are short windows, or tiny and
/// scattered as in a pooling. This then returns a grouping in which the results are the inner axes.
fn across_results(program: &Program, grouping: &Grouping) -> Option<Grouping> {
    let ([results, count, inner], &last) = (grouping.extents(), grouping.outer.last()?);
    let has_positions = program.reductions().any(|own| own.1.reducer.finds_position());
    if !is_short(count, inner) || results < SIDE_BY_SIDE / 4 || has_positions {
        return None;
    }
    let steps = || program.inputs.iter().map(|input| input.layout.strides()[last]);
    let are_windows = steps().all(|step| step == 0 || step == 1) && steps().any(|step| step == 1);
    let is_scattered = |input: &Input| {
        Loops::new(&program.shape, grouping.reduced.iter().copied(), &[input.layout.strides()])
            .rank()
            > 1
    };
    let moved = match () {
        _ if are_windows && grouping.shape[last] >= SIDE_BY_SIDE / 4 => 1,
        _ if count <= 16 && program.inputs.iter().any(is_scattered) => grouping.outer.len(),
        _ => return None,
    };
    let mut across = grouping.clone();
    across.inner = across.outer.drain(grouping.outer.len() - moved..).collect();
    Some(across)
}

/// How the panels are cut into strips of columns, and those into parts of rows.
struct Grid {
    panels: usize,
    rows: usize,
    columns: usize,
    /// How many rows the lanes take in at once.
    ways: usize,
    strip_width: usize,
    strips_per_panel: usize,
    part_rows: usize,
    parts_per_strip: usize,
}

/// Some columns of one panel.
#[derive(Clone, Copy)]
struct Strip {
    /// The number of its first element, and of its first output.
    origin: usize,
    output: usize,
    width: usize,
}

impl Grid {
    fn new([panels, rows, columns]: [usize; 3]) -> Self {
        let ways = ways_for(rows, columns);
        let strips_per_panel = columns.div_ceil(BLOCK);
        let min_rows = rows.div_ceil(MAX_PARTS.div_ceil(panels * strips_per_panel)).max(256);
        let part_rows = (PART_ELEMENTS / columns.min(BLOCK)).max(min_rows).next_power_of_two();
        let parts_per_strip = rows.div_ceil(part_rows);
        Self {
            panels,
            rows,
            columns,
            ways,
            strip_width: BLOCK,
            strips_per_panel,
            part_rows,
            parts_per_strip,
        }
    }

    /// Each column is one short row of the job, and is added in the order of such a row.
    fn across_results(extents @ [_, rows, columns]: [usize; 3]) -> Self {
        let (ways, strips_per_panel) = (ways_for(rows, 1), columns.div_ceil(SIDE_BY_SIDE));
        Self { ways, strip_width: SIDE_BY_SIDE, strips_per_panel, ..Self::new(extents) }
    }

    fn strip(&self, number: usize) -> Strip {
        let (panel, column) =
            (number / self.strips_per_panel, number % self.strips_per_panel * self.strip_width);
        Strip {
            origin: panel * self.rows * self.columns + column,
            output: panel * self.columns + column,
            width: self.strip_width.min(self.columns - column),
        }
    }
}

/// One of a job's reductions.
struct Sibling {
    /// Its operand, in the type that it works in.
    elements: Value,
    outputs: Outputs,
}

type Stacks = SmallVec<[Box<dyn Stack>; 2]>;

/// One pass over a job's elements. Only [`run`] makes one.
struct Pass {
    program: Program,
    axes: Dims,
    grid: Grid,
    siblings: Vec<Sibling>,
}

/// One thread's share of a pass.
struct Worker<'a> {
    pass: &'a Pass,
    source: &'a Source<'a>,
    reader: Reader<'a>,
    /// One for each sibling.
    stacks: Stacks,
}

impl Pass {
    fn stacks(&self) -> Stacks {
        let stack = |sibling: &Sibling| {
            stack_for(sibling.outputs.reduction.reducer, self.program.dtype(sibling.elements))
        };
        self.siblings.iter().map(stack).collect()
    }

    fn are_wanted(&self, outputs: Range<usize>) -> bool {
        self.siblings.iter().any(|sibling| sibling.outputs.are_wanted(outputs.clone()))
    }

    fn source(&self) -> Source<'_> {
        let takes_factors = matches!(&self.siblings[..], [only]
            if matches!(only.outputs.reduction.reducer, Reducer::Sum | Reducer::Mean)
                && self.program.dtype(only.elements).is_float()
                && !is_short(self.grid.rows, self.grid.columns));
        let values = self.siblings.iter().map(|sibling| sibling.elements).collect();
        Source::new(&self.program, &self.axes, values, takes_factors, || {
            self.grid.columns == 1
                && !is_short(self.grid.rows, 1)
                && self.stacks().iter().all(|stack| stack.can_prefetch())
        })
    }

    fn run(&self) {
        let (grid, source) = (&self.grid, &self.source());
        // The states of short panels must fit the L1 cache, so those are read in blocks in any case.
        let block =
            if source.is_stored() && !is_short(grid.rows, 1) { TASK_ELEMENTS } else { BLOCK };
        if grid.columns == 1 && grid.rows <= block {
            return self.run_whole(source, block);
        }
        let strips = grid.panels * grid.strips_per_panel;
        let parts = strips * grid.parts_per_strip;
        // If a strip has several parts, each leaves its states here, in a slot as wide as a strip.
        let (is_split, slot) = (grid.parts_per_strip > 1, grid.columns.min(BLOCK));
        let mut partials = if is_split { self.stacks() } else { Stacks::new() };
        partials.iter_mut().for_each(|stack| stack.open(parts * slot));
        let partials = Mutex::new(partials);

        self.for_parts(source, parts, &|worker, number| {
            let strip = grid.strip(number / grid.parts_per_strip);
            if !self.are_wanted(strip.output..strip.output + strip.width) {
                return;
            }
            let first_row = number % grid.parts_per_strip * grid.part_rows;
            worker.fold_rows(strip, first_row..grid.rows.min(first_row + grid.part_rows));
            if !is_split {
                return worker.finish(strip.output);
            }
            let mut partials = lock(&partials);
            for (stack, all) in worker.stacks.iter_mut().zip(&mut *partials) {
                stack.move_to(&mut **all, number * slot);
            }
        });

        let partials = partials.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (mut stack, sibling) in partials.into_iter().zip(&self.siblings) {
            for number in 0..strips {
                let Strip { output, width, .. } = grid.strip(number);
                let parts = number * grid.parts_per_strip..(number + 1) * grid.parts_per_strip;
                stack.finish_parts(parts, slot, &sibling.outputs, output..output + width);
            }
        }
    }

    /// Reduces panels that are single columns, as many at a time as `block` elements hold.
    fn run_whole(&self, source: &Source, block: usize) {
        let Grid { panels, rows, .. } = self.grid;
        let per_block = (block / rows).min(panels);
        self.for_parts(source, panels.div_ceil(per_block), &|worker, number| {
            let outputs = number * per_block..panels.min((number + 1) * per_block);
            if self.are_wanted(outputs.clone()) {
                let elements = outputs.start * rows..outputs.end * rows;
                worker.read(elements, |stack, run| stack.push_whole(run, rows));
                worker.finish(outputs.start);
            }
        });
    }

    /// Shares out runs of parts among the threads.
    fn for_parts(&self, source: &Source, parts: usize, work: &(dyn Fn(&mut Worker, usize) + Sync)) {
        let Grid { panels, rows, columns, strip_width, .. } = self.grid;
        let total = panels * rows * columns;
        let parts_per_task = (TASK_ELEMENTS / self.program.depth() / total.div_ceil(parts)).max(1);
        threads::parallel_for(
            parts.div_ceil(parts_per_task),
            threads_for(&self.program, total),
            &|tasks| {
                // Windows read the same elements again and again, and so need no prefetching.
                let reader =
                    Reader::new(source, [panels, rows * columns], strip_width != SIDE_BY_SIDE);
                let mut worker = Worker { pass: self, source, reader, stacks: self.stacks() };
                for task in tasks {
                    for part in task * parts_per_task..parts.min((task + 1) * parts_per_task) {
                        work(&mut worker, part);
                    }
                }
            },
        );
    }
}

impl Worker<'_> {
    /// Hands each stack its sibling's values of some elements, which have the type that it was made for.
    fn read(&mut self, elements: Range<usize>, take: impl Fn(&mut dyn Stack, Run)) {
        self.reader.read(elements, |number, run| take(&mut *self.stacks[number], run));
    }

    /// Leaves one state for each column of the strip on each stack.
    fn fold_rows(&mut self, strip: Strip, rows: Range<usize>) {
        let Grid { ways, columns, .. } = self.pass.grid;
        if columns == 1 && self.source.is_stored() {
            let elements = strip.origin + rows.start..strip.origin + rows.end;
            return self.read(elements, |stack, run| stack.push_long(run, rows.len(), rows.start));
        }
        let lanes = ways * strip.width;
        let rows_per_read = if strip.width == columns && lanes <= BLOCK {
            (if self.source.prefetches { READ } else { BLOCK } / lanes).max(1) * ways
        } else {
            1
        };
        halve(rows, ways, &mut |step| match step {
            Step::Merge => self.stacks.iter_mut().for_each(|stack| stack.merge(lanes)),
            Step::Read(rows) => {
                self.stacks.iter_mut().for_each(|stack| stack.open(lanes));
                for row in rows.clone().step_by(rows_per_read) {
                    let start = strip.origin + row * columns;
                    let elements = start..start + rows_per_read.min(rows.end - row) * strip.width;
                    let skipped = row % ways * strip.width;
                    self.read(elements, |stack, run| stack.push(lanes - skipped, run, row, ways));
                }
            }
        });
        self.stacks.iter_mut().for_each(|stack| stack.merge_ways(lanes, strip.width));
    }

    fn finish(&mut self, first: usize) {
        for (stack, sibling) in self.stacks.iter_mut().zip(&self.pass.siblings) {
            stack.finish(&sibling.outputs, first);
        }
    }
}
