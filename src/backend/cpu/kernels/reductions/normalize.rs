//! Softmax, log-softmax and layer norm, on rows that fit in the cache.

use std::slice;

use crate::backend::api::jobs::{Job, Normalize};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_inputs};
use crate::backend::cpu::interpreter::loops::cast_loop;
use crate::backend::cpu::interpreter::math::FloatMath;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::base::dtype::with_types;
use crate::base::layout::Dims;
use crate::ir::{LoopArgs, Normalization};

pub(crate) const MAX_ROW_LEN: usize = 1 << 16;
/// Short rows are evaluated and exponentiated together, about this many elements at a time.
const BLOCK: usize = 1024;
const BLOCKS_PER_TASK: usize = 64;
const LANES: usize = 32;

pub(crate) fn run(job: &Job<Normalize>) {
    let dtype = job.program.result_type().computed_as();
    with_types!(dtype, T => run_as::<T>(job); F32 f32, F64 f64);
}

fn run_as<T: FloatMath>(job: &Job<Normalize>) {
    let Normalize { program, kind, target } = **job;
    let dtype = program.result_type();
    assert_eq!(dtype.computed_as(), T::DTYPE);
    let program = &program.clone().cast_to(T::DTYPE);
    let walks = walk_inputs(program, &(0..program.shape.len()).collect::<Dims>());
    let total: usize = program.shape.iter().product();
    let columns = program.shape[program.shape.len() - 1];
    let group = ((BLOCK / columns).max(1) * columns).min(total);
    let task_len = group * BLOCKS_PER_TASK.min((total / group).div_ceil(32));

    threads::parallel_for(
        total.div_ceil(task_len),
        threads_for(program, total.saturating_mul(8)),
        &|tasks| {
            let mut evaluator = Evaluator::new(program, &walks, BLOCK.min(group));
            let mut wide = vec![T::zero(); if dtype.is_half() { group } else { 0 }];
            let starts = tasks.flat_map(|task| {
                (task * task_len..total.min((task + 1) * task_len)).step_by(group)
            });
            for start in starts {
                let len = group.min(total - start);
                // SAFETY: only this task uses these rows of the target, and `wide` has space for
                // them whenever it is used.
                unsafe {
                    let result = target.memory.0.add(start * dtype.size());
                    let rows = if dtype.is_half() { wide.as_mut_ptr() } else { result.cast() };
                    evaluator.evaluate_into(start, len, T::DTYPE, rows.cast());
                    normalize(slice::from_raw_parts_mut(rows, len), columns, kind);
                    if dtype.is_half() {
                        cast_loop(T::DTYPE, dtype)(&LoopArgs {
                            len,
                            operands: [rows.cast_const().cast(); 3],
                            result,
                        });
                    }
                }
            }
        },
    );
}

fn normalize<T: FloatMath>(rows: &mut [T], columns: usize, kind: Normalization) {
    with_simd(
        #[inline(always)]
        || match kind {
            Normalization::Softmax => softmax(rows, columns),
            Normalization::LogSoftmax => log_softmax(rows, columns),
            Normalization::LayerNorm { eps } => layer_norm(rows, columns, T::of(eps)),
        },
    );
}

#[inline(always)]
fn softmax<T: FloatMath>(rows: &mut [T], columns: usize) {
    subtract_maxima(rows, columns);
    for x in rows.iter_mut() {
        *x = x.exp_neg_abs();
    }
    for row in rows.chunks_mut(columns) {
        let scale = sum(row, |x| x).recip();
        update(row, |x| x * scale);
    }
}

#[inline(always)]
fn log_softmax<T: FloatMath>(rows: &mut [T], columns: usize) {
    subtract_maxima(rows, columns);
    for row in rows.chunks_mut(columns) {
        let log_total = sum(row, T::exp_neg_abs).vector_log();
        update(row, |x| x - log_total);
    }
}

#[inline(always)]
fn layer_norm<T: FloatMath>(rows: &mut [T], columns: usize, eps: T) {
    let count = T::of(columns as f64);
    for row in rows.chunks_mut(columns) {
        // Scaling the row to near 1 by a power of two is exact, and keeps its sum and its squares
        // in range.
        let largest = fold(row, eps.sqrt(), T::abs, |a, b| if b > a { b } else { a });
        let factor = largest.power_of_two().recip();
        update(row, |x| x * factor);
        let eps =
            if eps.is_zero() { eps } else { (eps * factor * factor).max(T::min_positive_value()) };
        // Rounding leaves a residue when a large mean is subtracted, and the second round removes
        // it.
        for _ in 0..2 {
            let mean = sum(row, |x| x) / count;
            update(row, |x| x - mean);
        }
        let scale = (sum(row, |x| x * x) / count + eps).sqrt().recip();
        update(row, |x| x * scale);
    }
}

/// Subtracts each row's maximum. The maximum may ignore a NaN, because the sum that follows
/// propagates it to the whole row.
#[inline(always)]
fn subtract_maxima<T: FloatMath>(rows: &mut [T], columns: usize) {
    for row in rows.chunks_mut(columns) {
        let largest = fold(row, T::neg_infinity(), |x| x, |a, b| if b > a { b } else { a });
        update(row, |x| x - largest);
    }
}

#[inline(always)]
fn update<T: Copy>(row: &mut [T], f: impl Fn(T) -> T) {
    for x in row {
        *x = f(*x);
    }
}

#[inline(always)]
fn sum<T: FloatMath>(row: &[T], term: impl Fn(T) -> T + Copy) -> T {
    let mut total = T::zero();
    for block in row.chunks(BLOCK) {
        total += fold(block, T::zero(), term, |a, b| a + b);
    }
    total
}

#[inline(always)]
fn fold<T: Copy>(row: &[T], empty: T, term: impl Fn(T) -> T, merge: impl Fn(T, T) -> T) -> T {
    let (runs, tail) = row.as_chunks::<LANES>();
    let mut lanes = [empty; LANES];
    for run in runs {
        for lane in 0..LANES {
            lanes[lane] = merge(lanes[lane], term(run[lane]));
        }
    }
    let mut total = empty;
    for &x in tail {
        total = merge(total, term(x));
    }
    if !runs.is_empty() {
        for half in [16, 8, 4, 2, 1] {
            for lane in 0..half {
                lanes[lane] = merge(lanes[lane], lanes[lane + half]);
            }
        }
    }
    merge(total, lanes[0])
}
