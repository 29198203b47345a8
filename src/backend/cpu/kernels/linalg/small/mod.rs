//! Linear algebra on small matrices, by plain loops over row-major slices of `f64`.
//!
//! This file runs a batch, `direct` has elimination and the Cholesky factor, and `orthogonal` has
//! the QR factorisation and the Jacobi methods. A function that returns `None` has met a matrix that
//! needs the general path. `kernels/linalg/small/` has the GPU versions.

pub(crate) mod direct;
mod orthogonal;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::matrix::element;
use crate::backend::api::jobs::{Job, View};
use crate::backend::api::small::{Routine, SmallMatrices, SmallShape};
use crate::backend::threads;
use crate::base::dtype::{DType, with_types};
use crate::ir::Address;

/// Beyond this many columns, faer is faster than Jacobi's method.
const MAX_JACOBI_COLUMNS: usize = 8;
/// The multiplications in one task.
const WORK_PER_TASK: usize = 1 << 16;

pub(crate) fn takes(shape: &SmallShape) -> bool {
    let [max_rows, max_columns] = match shape.routine {
        Routine::Solve | Routine::Det | Routine::Slogdet => [direct::MAX_SIDE; 2],
        Routine::Cholesky | Routine::Qr => [direct::MAX_FACTOR_SIDE; 2],
        Routine::Eigh { .. } | Routine::Svd { .. } => [direct::MAX_FACTOR_SIDE, MAX_JACOBI_COLUMNS],
    };
    shape.rows <= max_rows && shape.columns <= max_columns && shape.sides <= direct::MAX_RIGHT_SIDES
}

pub(crate) fn run(job: &Job<SmallMatrices>) {
    let SmallShape { batch, rows, columns, sides, dtype, .. } = job.shape;
    let lens = job
        .shape
        .outputs()
        .expect("the shape was accepted")
        .into_iter()
        .map(|shape| shape.iter().product());
    let lens: Vec<usize> = lens.collect();
    // A task's matrices are converted together, so that those loops are long.
    let per_task = (WORK_PER_TASK / 16 / (rows * (columns + sides))).clamp(1, batch);
    let (work, has_failed) =
        (batch * rows * columns * (columns + sides + 8), AtomicBool::new(false));
    threads::parallel_for(batch.div_ceil(per_task), work / WORK_PER_TASK, &|tasks| {
        let (mut inputs, mut scratch) =
            (vec![0.0; per_task * rows * columns], vec![0.0; rows * columns + columns]);
        let mut results: [Vec<f64>; 3] =
            std::array::from_fn(|at| vec![0.0; per_task * lens.get(at).unwrap_or(&0)]);
        for first in tasks.map(|task| task * per_task) {
            let count = per_task.min(batch - first);
            // SAFETY: these matrices are within the job's batch, and only this task writes their results.
            unsafe {
                load(&job.a, first, &mut inputs[..count * rows * columns]);
                job.b.iter().for_each(|b| load(b, first, &mut results[0][..count * lens[0]]));
                for (number, a) in inputs.chunks_mut(rows * columns).take(count).enumerate() {
                    let mut own = results.each_mut().map(|all| {
                        let len = all.len() / per_task;
                        &mut all[number * len..][..len]
                    });
                    if solve(job, a, &mut own, &mut scratch).is_none() {
                        own.iter_mut().for_each(|result| result.fill(f64::NAN));
                    }
                }
                let may_be_infinite = matches!(job.shape.routine, Routine::Det | Routine::Slogdet);
                for ((&output, len), result) in job.outputs.iter().zip(&lens).zip(&results) {
                    if !store(output, dtype, first * len, &result[..count * len], may_be_infinite) {
                        has_failed.store(true, Relaxed);
                    }
                }
            }
        }
    });
    // SAFETY: the job has the one flag that the host asks for.
    unsafe { job.failures.0.write(has_failed.into_inner().into()) };
}

/// Runs the job's routine on one matrix. The first result starts as the right-hand sides, if there
/// are any.
#[inline(always)]
fn solve(
    job: &SmallMatrices,
    a: &mut [f64],
    results: &mut [&mut [f64]; 3],
    scratch: &mut [f64],
) -> Option<()> {
    let (SmallShape { routine, columns, .. }, [first, second, third]) = (job.shape, results);
    match routine {
        Routine::Solve => {
            if job.b.is_none() {
                direct::set_identity(first, columns);
            }
            let swaps = direct::eliminate(a, columns)?;
            direct::solve(a, &swaps[..columns], first);
        }
        Routine::Det => first[0] = direct::determinant(a, columns)?,
        Routine::Slogdet => {
            [first[0], second[0]] = direct::sign_and_log(direct::determinant(a, columns)?)
        }
        Routine::Cholesky => {
            first.copy_from_slice(a);
            direct::cholesky(first, columns)?;
        }
        Routine::Qr => orthogonal::qr(a, columns, first, second)?,
        Routine::Eigh { .. } => orthogonal::eigh(a, first, second, scratch)?,
        Routine::Svd { .. } => orthogonal::svd(a, first, second, third, scratch)?,
    }
    Some(())
}

/// # Safety
///
/// The view must have enough matrices from `first` on to fill `target`.
#[allow(clippy::unnecessary_cast, reason = "one body serves both types")]
unsafe fn load(view: &View, first: usize, target: &mut [f64]) {
    let (shape, strides) = (view.layout.shape(), view.layout.strides());
    // A dense batch is one long row.
    let [rows, columns, down, across] = match view.layout.row_major_len() {
        Some(_) => [1, target.len() as isize, 0, 1],
        None => [shape[1] as isize, shape[2] as isize, strides[1], strides[2]],
    };
    with_types!(view.dtype, T => for (number, matrix) in (first..).zip(target.chunks_mut((rows * columns) as usize)) {
        let corner = element::<T>(view, [number, 0, 0]);
        for (row, slots) in (0..).zip(matrix.chunks_mut(columns as usize)) {
            // SAFETY: the caller guarantees this matrix.
            (0..).zip(slots).for_each(|(column, slot)| *slot = unsafe { *corner.offset(row * down + column * across) } as f64);
        }
    }; F32 f32, F64 f64);
}

/// Writes results, with NaN for those that overflow `dtype`. Returns whether none is NaN.
///
/// # Safety
///
/// `output` must have space for them from `start` on, which nothing else uses.
unsafe fn store(
    output: Address,
    dtype: DType,
    start: usize,
    results: &[f64],
    may_be_infinite: bool,
) -> bool {
    with_types!(dtype, T => (start..).zip(results).fold(true, |has_no_nan, (at, &result)| {
        let result = result as T;
        let is_kept = result.is_finite() | (may_be_infinite & !result.is_nan());
        // SAFETY: the caller guarantees the space.
        unsafe { output.0.cast::<T>().add(at).write(if is_kept { result } else { T::NAN }) };
        has_no_nan & is_kept
    }); F32 f32, F64 f64)
}
