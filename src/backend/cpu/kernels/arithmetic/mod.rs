//! Stores a program of plain float arithmetic, such as a stencil, without leaving the processor's
//! registers.
//!
//! The interpreter makes one pass over a block for each instruction. That is right for functions,
//! but `+` is so quick that the passes' loads and stores take all of the time. Here the program runs
//! on a few SIMD vectors at once, and an *accumulator* holds the latest value. Each step combines the
//! accumulator with one operand, which it reads straight from the input's row.

mod row;
mod steps;

use std::mem::MaybeUninit;
use std::ops::{Range, RangeInclusive};

use pulp::{Arch, Simd, WithSimd};
use smallvec::SmallVec;

use self::row::{Bound, Lanes, MAX_VECTORS, run_row};
use self::steps::{MAX_SPILLS, Operand, Steps, translate};
use crate::backend::api::jobs::{Job, Map};
use crate::backend::cpu::interpreter::evaluator::threads_for;
use crate::backend::cpu::interpreter::prefetch;
use crate::backend::threads;
use crate::base::dtype::{DType, with_types};
use crate::base::layout::{Loops, Strides};

/// The widest SIMD vector. A row must fill at least one.
const VECTOR_BYTES: usize = 64;
/// A row this long hides the cost of choosing each step.
const LONG_ROW: usize = 64;
/// A row this long is several times the distance of a prefetch.
const STREAM_LEN: usize = 4096;
const TASK_LEN: RangeInclusive<usize> = 1 << 14..=1 << 20;

/// Runs the job and returns true, if it is arithmetic over rows that are dense or constant. `loops`
/// and `offsets` describe the inputs, and last the target.
pub(super) fn try_run(job: &Job<Map>, loops: &Loops, offsets: &[usize]) -> bool {
    let (program, dtype, inner) = (job.program, job.target.dtype, loops.rank() - 1);
    let (columns, len) = (loops.extents[inner], loops.len());
    let (target, inputs) = loops.strides.split_last().expect("there is a target");
    let suits = matches!(dtype, DType::F32 | DType::F64)
        && columns * dtype.size() >= VECTOR_BYTES
        && target[inner] == 1
        && inputs.iter().all(|strides| matches!(strides[inner], 0 | 1));
    // The interpreter has to copy rows that have gaps between them. Without such gaps it is the quicker
    // on short rows.
    let has_gaps = |strides: &&Strides| {
        inner > 0 && strides[inner] == 1 && ![0, columns as isize].contains(&strides[inner - 1])
    };
    // It also has to copy broadcast inputs.
    let are_broadcast = inner > 0 && inputs.iter().all(|strides| strides.contains(&0));
    let pays = match loops.strides.iter().filter(has_gaps).count() {
        _ if are_broadcast => true,
        0 | 1 => columns >= LONG_ROW,
        _ => true,
    };
    let arch = Arch::new();
    let Some(steps) =
        (suits && pays && !matches!(arch, Arch::Scalar)).then(|| translate(program)).flatten()
    else {
        return false;
    };

    // A task is some whole rows, or one of the nearly equal pieces of a long row.
    let task_len = (len / 128).clamp(*TASK_LEN.start(), *TASK_LEN.end());
    let (pieces, rows_per_task) = ((columns / task_len).max(1), (task_len / columns).max(1));
    let (rows, piece_len) = (len / columns, columns / pieces);
    threads::parallel_for(
        rows.div_ceil(rows_per_task) * pieces,
        threads_for(program, len),
        &|tasks| {
            for task in tasks {
                let (first_row, piece) = (task / pieces * rows_per_task, task % pieces);
                let column = piece * piece_len;
                let width = if piece + 1 == pieces { columns - column } else { piece_len };
                let rows = first_row..rows.min(first_row + rows_per_task);
                let part = Part { job, steps: &steps, loops, offsets, rows, column, width };
                arch.dispatch(part);
            }
        },
    );
    true
}

/// Some rows of a job, each from `column` on for `width` elements.
struct Part<'a> {
    job: &'a Job<Map<'a>>,
    steps: &'a Steps,
    loops: &'a Loops,
    offsets: &'a [usize],
    rows: Range<usize>,
    column: usize,
    width: usize,
}

impl WithSimd for Part<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // `try_run` turns away a processor without SIMD, so no code is compiled for one.
        if const { size_of::<S::f32s>() == size_of::<f32>() } {
            unreachable!("there are vectors");
        } else {
            with_types!(self.job.target.dtype, T => self.run::<S, T>(simd); F32 f32, F64 f64);
        }
    }
}

impl Part<'_> {
    /// The first element and the row stride of an input, or of the target.
    fn locate<T>(&self, operand: usize, row: usize) -> (*mut T, isize) {
        let (loops, inputs) = (self.loops, &self.job.program.inputs);
        let memory =
            inputs.get(operand).and_then(|input| input.memory).unwrap_or(self.job.target.memory);
        let inner = loops.rank() - 1;
        let start = row * loops.extents[inner] + self.column;
        let displacement = if start == 0 { 0 } else { loops.displacement(operand, start) };
        let first =
            memory.0.cast::<T>().wrapping_add(self.offsets[operand]).wrapping_offset(displacement);
        (first, loops.strides[operand][inner.saturating_sub(1)])
    }

    fn bind<T>(&self, row: usize, spills: *mut T, scalars: &mut [T]) -> SmallVec<[Bound<T>; 16]> {
        let scalars = scalars.as_mut_ptr();
        let (is_cached, width) = (prefetch::is_cached(self.job.program), self.width as isize);
        let bind = |&(action, operand)| {
            let ((first, row_stride), is_constant, column_mask) = match operand {
                Operand::Input(number) => {
                    let is_constant = self.loops.strides[number].last() == Some(&0);
                    (self.locate(number, row), is_constant, if is_constant { 0 } else { !0 })
                }
                Operand::Scalar(number) => ((scalars.wrapping_add(number), 0), true, 0),
                Operand::Spilled(number) => {
                    ((spills.wrapping_byte_add(number * MAX_VECTORS * VECTOR_BYTES), 0), false, 0)
                }
            };
            // What lies ahead must mostly be wanted: the rest of a long row, or rows that follow closely.
            let is_stream = self.width >= STREAM_LEN || (width..2 * width).contains(&row_stride);
            let prefetches = !is_cached && column_mask != 0 && is_stream;
            Bound { action, first, row_stride, is_constant, column_mask, prefetches }
        };
        self.steps.iter().map(bind).collect()
    }

    #[inline(always)]
    fn run<S: Simd, T: Lanes<S>>(&self, simd: S) {
        const { assert!(size_of::<T::Vector>() <= VECTOR_BYTES) };
        let program = self.job.program;
        let mut spills =
            MaybeUninit::<[u64; MAX_SPILLS * MAX_VECTORS * VECTOR_BYTES / 8]>::uninit();
        let mut scalars: SmallVec<[T; 8]> =
            program.scalars.iter().map(|&bits| T::with_bits(bits)).collect();
        // The rows of one matrix are evenly spaced.
        let per_matrix = self.loops.extents.iter().rev().nth(1).copied().unwrap_or(1);
        let mut row = self.rows.start;
        while row < self.rows.end {
            let count = (self.rows.end - row).min(per_matrix - row % per_matrix);
            let steps = self.bind(row, spills.as_mut_ptr().cast(), &mut scalars);
            let (steps, (target, stride)) =
                (&steps[..], self.locate::<T>(program.inputs.len(), row));
            for down in 0..count as isize {
                // SAFETY: the steps and the target address one of the job's rows, which fills a
                // vector, and only this task writes this part of it.
                unsafe {
                    run_row(simd, steps, down, target.wrapping_offset(down * stride), self.width)
                };
            }
            row += count;
        }
    }
}
