//! Reducing a program's elements.
//!
//! The elements are seen as a stack of matrices, called panels. Each panel's rows are reduced, and
//! its columns are kept. An array of accumulators, called lanes, takes in many elements with one
//! vector loop: one row of a wide panel, or several rows of a narrow one. Long panels are halved
//! recursively, so sums are pairwise. The split depends only on the shape, so the number of threads
//! changes no result.
//!
//! If a sum overflows or underflows on the way, that output is computed again from scaled elements.

use std::ops::Range;
use std::slice;
use std::sync::{Mutex, PoisonError};

use super::folds::{Fold, with_fold};
use super::lanes::{
    fold_short, is_short, merge_lanes, merge_ways, push_rows, ways_for, working_type,
};
use super::outputs::Outputs;
use super::range::Scale;
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_inputs};
use crate::backend::threads;
use crate::base::dtype::{DType, Scalar, with_types};
use crate::base::layout::Dims;
use crate::ir::{Op, Program, Reduction};

/// The most elements evaluated at once, and so the widest strip of columns.
const BLOCK: usize = 2048;
/// How many elements of a long, narrow panel are evaluated between two prefetches.
const READ: usize = 1024;
/// How many elements a lane takes in one after another.
const SERIAL_STEPS: usize = 32;
const TASK_ELEMENTS: usize = 1 << 16;
/// Each part of a strip keeps its states until the end, and a broadcast input can be of any size.
const MAX_PARTS: usize = 1024;

pub(crate) fn run(job: &Job<Reduce>) {
    let Reduce { program, reduction, outputs } = **job;
    let input = program.result_type();
    let dtype = working_type(reduction.reducer, input);
    let extents = reduction.extents(&program.shape);
    // SAFETY: the job has these outputs.
    let outputs = unsafe { Outputs::new(reduction, input, extents, outputs) };
    let mut pass =
        Pass { program: program.clone().cast_to(dtype), grid: Grid::new(extents), outputs };
    run_pass(&pass);
    for scale in [Scale::Down, Scale::Up] {
        pass.outputs.scale = scale;
        if pass.outputs.are_wanted(0..extents[0] * extents[2]) {
            pass.program = program.clone().cast_to(dtype);
            let factor =
                with_types!(dtype, T => Scalar::new(scale.factor::<T>()); F32 f32, F64 f64);
            pass.program.with_scalar(Op::Mul, pass.program.result(), factor);
            run_pass(&pass);
        }
    }
}

fn run_pass(pass: &Pass) {
    with_fold!(pass.outputs.reduction.reducer, pass.program.result_type(), F => pass.run::<F>());
}

/// How the panels are cut into strips of columns, and those into parts of rows.
struct Grid {
    panels: usize,
    rows: usize,
    columns: usize,
    /// How many rows the lanes take in at once.
    ways: usize,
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
        let part_rows = (TASK_ELEMENTS / columns.min(BLOCK)).max(min_rows).next_power_of_two();
        let parts_per_strip = rows.div_ceil(part_rows);
        Self { panels, rows, columns, ways, strips_per_panel, part_rows, parts_per_strip }
    }

    fn strip(&self, number: usize) -> Strip {
        let (panel, column) =
            (number / self.strips_per_panel, number % self.strips_per_panel * BLOCK);
        Strip {
            origin: panel * self.rows * self.columns + column,
            output: panel * self.columns + column,
            width: BLOCK.min(self.columns - column),
        }
    }
}

/// Hands out the program's elements. It evaluates a whole block at once, even if the panels are tiny.
struct Reader<'a> {
    evaluator: Evaluator<'a>,
    read_ahead: usize,
    total: usize,
    held: Range<usize>,
    elements: *const u8,
}

impl Reader<'_> {
    /// # Safety
    ///
    /// `T` must be the program's result type, and its inputs readable.
    unsafe fn read<T>(&mut self, start: usize, len: usize) -> &[T] {
        // SAFETY: `T` and the inputs are as the caller says, and the slice lies within the block
        // that was evaluated last.
        unsafe {
            if start < self.held.start || start + len > self.held.end {
                self.evaluate(start, len);
            }
            slice::from_raw_parts(self.elements.cast::<T>().add(start - self.held.start), len)
        }
    }

    /// Not inlined, so that it is compiled once and not for each fold.
    ///
    /// # Safety
    ///
    /// The program's inputs must be readable.
    #[inline(never)]
    unsafe fn evaluate(&mut self, start: usize, len: usize) {
        self.held = start..self.total.min(start + len.max(self.read_ahead));
        // SAFETY: the inputs are readable, and `held` is no longer than a block.
        self.elements = unsafe { self.evaluator.evaluate(start, self.held.len(), None) };
        self.evaluator.prefetch_inputs(self.held.len());
    }
}

/// The inner loops of one [`Fold`]. The code around them calls them through these pointers, so that
/// it is compiled once for each type of state, which many folds share.
struct Loops<S> {
    empty: S,
    read_rows: fn(&mut [S], &mut Reader, Range<usize>, usize, usize),
    read_short: fn(&mut [S], &mut Reader, usize, usize),
    merge_lanes: fn(&mut [S], &[S]),
    merge_ways: fn(&mut [S], usize),
    finish: fn(&Outputs, usize, &[S]),
}

/// One pass over a job's elements. Only [`run`] makes one.
struct Pass<'a> {
    program: Program,
    grid: Grid,
    outputs: Outputs<'a>,
}

impl Pass<'_> {
    fn run<F: Fold>(&self) {
        self.run_with(&Loops {
            empty: F::empty(),
            read_rows: read_rows::<F>,
            // SAFETY: `run_pass` picked `F` by the program's result type.
            read_short: |states, reader, start, len| unsafe {
                fold_short::<F>(states, reader.read(start, states.len() * len), len)
            },
            merge_lanes: merge_lanes::<F>,
            merge_ways: merge_ways::<F>,
            finish: |outputs, first, states| outputs.finish::<F>(first, states),
        });
    }

    fn run_with<S: Copy + Send + Sync>(&self, loops: &Loops<S>) {
        let grid = &self.grid;
        if is_short(grid.rows, grid.columns) {
            return self.run_short(loops);
        }
        let strips = grid.panels * grid.strips_per_panel;
        let parts = strips * grid.parts_per_strip;
        // If a strip has several parts, each leaves its states here, in a slot as wide as a strip.
        let (is_split, slot) = (grid.parts_per_strip > 1, grid.columns.min(BLOCK));
        let partials = Mutex::new(vec![loops.empty; if is_split { parts * slot } else { 0 }]);

        self.for_parts(parts, &|reader, numbers| {
            let mut states = Vec::new();
            for number in numbers {
                let strip = grid.strip(number / grid.parts_per_strip);
                let first_row = number % grid.parts_per_strip * grid.part_rows;
                states.clear();
                let is_wanted = self.outputs.are_wanted(strip.output..strip.output + strip.width);
                let rows = if is_wanted { grid.part_rows.min(grid.rows - first_row) } else { 0 };
                self.fold_rows(loops, reader, strip, first_row..first_row + rows, &mut states);
                (loops.merge_ways)(&mut states, strip.width);
                states.truncate(strip.width);
                if is_split {
                    let mut partials = partials.lock().unwrap_or_else(PoisonError::into_inner);
                    partials[number * slot..][..strip.width].copy_from_slice(&states);
                } else {
                    (loops.finish)(&self.outputs, strip.output, &states);
                }
            }
        });

        let mut partials = partials.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (number, parts) in partials.chunks_mut(grid.parts_per_strip * slot).enumerate() {
            let strip = grid.strip(number);
            merge_parts(loops, parts, slot);
            (loops.finish)(&self.outputs, strip.output, &parts[..strip.width]);
        }
    }

    /// Reduces panels that are short single columns, a block of them at a time.
    fn run_short<S: Copy + Sync>(&self, loops: &Loops<S>) {
        let Grid { panels, rows, .. } = self.grid;
        let per_block = (BLOCK / rows).min(panels);
        self.for_parts(panels.div_ceil(per_block), &|reader, numbers| {
            let mut states = vec![loops.empty; per_block];
            for output in numbers.map(|number| number * per_block) {
                let strip =
                    Strip { origin: output * rows, output, width: per_block.min(panels - output) };
                if self.outputs.are_wanted(output..output + strip.width) {
                    (loops.read_short)(&mut states[..strip.width], reader, strip.origin, rows);
                    (loops.finish)(&self.outputs, strip.output, &states[..strip.width]);
                }
            }
        });
    }

    /// Shares out runs of parts among the threads, each of which has its own reader.
    fn for_parts(&self, parts: usize, work: &(dyn Fn(&mut Reader, Range<usize>) + Sync)) {
        let Reduction { outer, reduced, inner, .. } = self.outputs.reduction;
        let axes: Dims = outer.iter().chain(reduced).chain(inner).copied().collect();
        let walks = walk_inputs(&self.program, &axes);
        let panel_len = self.grid.rows * self.grid.columns;
        let total = self.grid.panels * panel_len;
        let parts_per_task = (TASK_ELEMENTS / total.div_ceil(parts)).max(1);
        threads::parallel_for(
            parts.div_ceil(parts_per_task),
            threads_for(&self.program, total),
            &|tasks| {
                let mut reader = Reader {
                    evaluator: Evaluator::new(&self.program, &walks, BLOCK.min(total)),
                    read_ahead: if panel_len <= BLOCK { BLOCK / panel_len * panel_len } else { 0 },
                    total,
                    held: 0..0,
                    elements: std::ptr::null(),
                };
                for task in tasks {
                    work(
                        &mut reader,
                        task * parts_per_task..parts.min((task + 1) * parts_per_task),
                    );
                }
            },
        );
    }

    /// Pushes the lanes of these rows onto `stack`.
    fn fold_rows<S: Copy>(
        &self,
        loops: &Loops<S>,
        reader: &mut Reader,
        strip: Strip,
        rows: Range<usize>,
        stack: &mut Vec<S>,
    ) {
        let Grid { ways, columns, .. } = self.grid;
        let (base, lanes) = (stack.len(), ways * strip.width);
        if rows.len() > SERIAL_STEPS * ways {
            let middle = rows.start + rows.len().next_power_of_two() / 2;
            self.fold_rows(loops, reader, strip, rows.start..middle, stack);
            self.fold_rows(loops, reader, strip, middle..rows.end, stack);
            let (first, second) = stack[base..].split_at_mut(lanes);
            (loops.merge_lanes)(first, second);
            return stack.truncate(base + lanes);
        }
        stack.resize(base + lanes, loops.empty);
        let rows_per_read = if strip.width == columns { (READ / lanes).max(1) * ways } else { 1 };
        for row in rows.clone().step_by(rows_per_read) {
            let start = strip.origin + row * columns;
            let elements = start..start + rows_per_read.min(rows.end - row) * strip.width;
            (loops.read_rows)(&mut stack[base..], reader, elements, row, ways);
        }
    }
}

fn read_rows<F: Fold>(
    lanes: &mut [F::State],
    reader: &mut Reader,
    elements: Range<usize>,
    first_row: usize,
    ways: usize,
) {
    // SAFETY: `run_pass` picked `F` by the program's result type.
    push_rows::<F>(lanes, unsafe { reader.read(elements.start, elements.len()) }, first_row, ways);
}

/// Merges all parts into the first, pairwise. Each part has `width` states.
fn merge_parts<S>(loops: &Loops<S>, parts: &mut [S], width: usize) {
    if parts.len() > width {
        let (first, second) = parts.split_at_mut(parts.len() / width / 2 * width);
        merge_parts(loops, first, width);
        merge_parts(loops, second, width);
        (loops.merge_lanes)(&mut first[..width], second);
    }
}
