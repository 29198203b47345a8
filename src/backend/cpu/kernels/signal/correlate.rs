//! Direct correlation. The GPU version is `kernels/signal/correlate.c`.
//!
//! A run of adjacent results stays in registers while all the weights of a kernel's row pass over it.

use std::num::Wrapping;
use std::ops::{Add, Mul, Range};

use super::transform::{cleared, read};
use crate::backend::api::jobs::Job;
use crate::backend::api::signal::Correlation;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::base::dtype::DType;

/// The results in a run.
const LANES: usize = 64;
/// The results of one row that are computed together.
const SPAN: usize = 1024;
/// This many terms are summed before they join the rest, which keeps long sums accurate.
const TAPS: usize = 256;
const WORK_PER_THREAD: usize = 1 << 19;

trait Term: Copy + Default + PartialEq + Add<Output = Self> + Mul<Output = Self> + Sync {}

impl<T: Copy + Default + PartialEq + Add<Output = T> + Mul<Output = T> + Sync> Term for T {}

pub(crate) fn run(job: &Job<Correlation>) {
    match job.source.dtype {
        DType::F32 => run_as::<f32>(job),
        DType::F64 => run_as::<f64>(job),
        _ => run_as::<Wrapping<u64>>(job),
    }
}

/// The weights along an axis that meet the input for any of these results.
fn taps(job: &Correlation, axis: usize, results: Range<usize>) -> Range<usize> {
    let before = job.before[axis];
    before.saturating_sub(results.end - 1)
        ..job.kernel[axis].min((job.input[axis] + before).saturating_sub(results.start))
}

fn run_as<T: Term>(job: &Job<Correlation>) {
    let Correlation {
        source,
        weights,
        batch,
        input,
        kernel,
        output: [rows, columns],
        before,
        target,
    } = **job;
    // SAFETY: the job guarantees both rows, whose elements are the bits of `T`.
    let [source, weights] =
        [source, weights].map(|row| unsafe { read::<T>(row.memory, row.offset, row.length) });
    // Zeros beyond the edges would turn a weight that is not finite into NaN.
    let may_pad = weights.iter().all(|&weight| weight * T::default() == T::default());
    let (spans, span_work) =
        (columns.div_ceil(SPAN), columns.clamp(LANES, SPAN).saturating_mul(weights.len() + 8));
    let (count, per_task) = (batch * rows * spans, (WORK_PER_THREAD / 4).div_ceil(span_work));
    threads::parallel_for(
        count.div_ceil(per_task),
        count.saturating_mul(span_work) / WORK_PER_THREAD,
        &|tasks| {
            let (mut sums, mut padded) = ([T::default(); SPAN], [T::default(); SPAN + TAPS]);
            for span in tasks.flat_map(|task| task * per_task..count.min((task + 1) * per_task)) {
                let (line, left) = (span / spans, span % spans * SPAN);
                let (matrix, row, width) = (line / rows, line % rows, SPAN.min(columns - left));
                let sums = &mut sums[..width.next_multiple_of(LANES)];
                sums.fill(T::default());
                for down in taps(job, 0, row..row + 1) {
                    let line = &source[(matrix * input[0] + row + down - before[0]) * input[1]..]
                        [..input[1]];
                    let weights = &weights[down * kernel[1]..][..kernel[1]];
                    if !may_pad {
                        for (column, sum) in (left..).zip(&mut sums[..width]) {
                            let terms = taps(job, 1, column..column + 1)
                                .map(|tap| line[column + tap - before[1]] * weights[tap]);
                            *sum = terms.fold(*sum, T::add);
                        }
                        continue;
                    }
                    let across = taps(job, 1, left..left + width);
                    for first in across.clone().step_by(TAPS) {
                        let weights = &weights[first..across.end.min(first + TAPS)];
                        let (start, len) = (
                            (left + first) as isize - before[1] as isize,
                            sums.len() + weights.len() - 1,
                        );
                        add_products(sums, part_of(line, start, &mut padded[..len]), weights);
                    }
                }
                // SAFETY: only this task writes this span of the target.
                unsafe { cleared(target, line * columns + left, width) }
                    .copy_from_slice(&sums[..width]);
            }
        },
    );
}

/// As many elements of `line` from `start` on as `padded` has. They are copied there if zeros must stand in
/// for some.
fn part_of<'a, T: Term>(line: &'a [T], start: isize, padded: &'a mut [T]) -> &'a [T] {
    let (skipped, rest) =
        ((-start).max(0) as usize, &line[line.len().min(start.max(0) as usize)..]);
    if skipped == 0 && rest.len() >= padded.len() {
        return &rest[..padded.len()];
    }
    padded.fill(T::default());
    let len = rest.len().min(padded.len() - skipped);
    padded[skipped..][..len].copy_from_slice(&rest[..len]);
    padded
}

fn add_products<T: Term>(sums: &mut [T], elements: &[T], weights: &[T]) {
    with_simd(
        #[inline(always)]
        || {
            for (run, sums) in sums.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let mut held = [T::default(); LANES];
                for (window, &weight) in elements[run * LANES..].windows(LANES).zip(weights) {
                    for at in 0..LANES {
                        held[at] = held[at] + window[at] * weight;
                    }
                }
                for at in 0..LANES {
                    sums[at] = sums[at] + held[at];
                }
            }
        },
    );
}
