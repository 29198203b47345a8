//! Multiplies a float matrix that has dense rows by a vector.
//!
//! Several rows are processed together. Memory delivers them faster in parallel than one after
//! another, and each load of the vector serves all of them.

use std::slice;

use super::matrix::element;
use crate::backend::api::jobs::{Job, View};
use crate::backend::api::product::Product;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::backend::walk::prefetch;
use crate::base::dtype::{DType, Float};
use crate::base::layout::Layout;

const ROWS: usize = 4;
const LANES: usize = 16;
/// Each SIMD lane adds 32 products into a partial sum, and then adds at most 128 partial sums. The
/// two levels keep the rounding error small.
const BLOCK: usize = 32 * LANES;
const DEPTHS: std::ops::RangeInclusive<usize> = 4 * LANES..=128 * BLOCK;
const AHEAD_BYTES: usize = 1024;
const WORK_PER_TASK: usize = 1 << 17;

/// Whether [`run`] handles this product: a matrix times a column, or a row times a matrix, of a
/// suitable size and layout.
pub(crate) fn takes(dtype: DType, a: &Layout, b: &Layout) -> bool {
    let last_two = |layout: &Layout| {
        let [first, second] = [layout.rank() - 2, layout.rank() - 1];
        (
            layout.shape()[first],
            layout.shape()[second],
            [layout.strides()[first], layout.strides()[second]],
        )
    };
    let ((m, k, [_, across]), (_, n, [down, _])) = (last_two(a), last_two(b));
    let is_tall = m.min(n) == 1 && m.max(n) >= 4 * ROWS;
    matches!(dtype, DType::F32 | DType::F64)
        && is_tall
        && DEPTHS.contains(&k)
        && (across, down) == (1, 1)
}

pub(crate) fn run<T: Float>(product: &Job<Product>) {
    assert!(product.c.dtype == T::DTYPE && takes(T::DTYPE, &product.a.layout, &product.b.layout));
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = &**product;
    // `axis` is the axis that numbers the dot products, both in the matrix and in the result.
    let (matrix, vector, axis, rows) = if n == 1 { (a, b, 1, m) } else { (b, a, 2, n) };
    let (alpha, beta) = (T::of(product.alpha.to_f64()), T::of(product.beta.to_f64()));
    let rows_per_task = WORK_PER_TASK.div_ceil(k).next_multiple_of(ROWS);
    let tasks_per_matrix = rows.div_ceil(rows_per_task);
    threads::parallel_for(
        batch * tasks_per_matrix,
        (batch * rows).saturating_mul(k) / WORK_PER_TASK,
        &|tasks| {
            for task in tasks {
                let (index, first) =
                    (task / tasks_per_matrix, task % tasks_per_matrix * rows_per_task);
                let at = |view: &View, row: usize| {
                    element::<T>(view, if axis == 1 { [index, row, 0] } else { [index, 0, row] })
                };
                for top in (first..rows.min(first + rows_per_task)).step_by(ROWS) {
                    // SAFETY: these rows are within their buffers, and only this task writes their
                    // results.
                    unsafe {
                        let line = |view, row| slice::from_raw_parts(at(view, row), k);
                        let lines =
                            std::array::from_fn(|row| line(matrix, (top + row).min(rows - 1)));
                        for (row, sum) in (top..rows).zip(dot_each(lines, line(vector, 0))) {
                            let (place, scaled) = (at(c, row), alpha * sum);
                            place.write(if beta.is_zero() {
                                scaled
                            } else {
                                scaled + beta * place.read()
                            });
                        }
                    }
                }
            }
        },
    );
}

fn dot_each<T: Float>(rows: [&[T]; ROWS], vector: &[T]) -> [T; ROWS] {
    with_simd(
        #[inline(always)]
        || {
            let (runs, rest) = vector.as_chunks::<LANES>();
            let row_runs = rows.map(|row| &row.as_chunks::<LANES>().0[..runs.len()]);
            let mut totals = [[T::zero(); LANES]; ROWS];
            for start in (0..runs.len()).step_by(BLOCK / LANES) {
                let mut sums = [[T::zero(); LANES]; ROWS];
                for run in start..runs.len().min(start + BLOCK / LANES) {
                    for (sums, row) in sums.iter_mut().zip(row_runs) {
                        prefetch(
                            row[run].as_ptr().cast::<u8>().wrapping_add(AHEAD_BYTES),
                            size_of::<[T; LANES]>(),
                        );
                        *sums = std::array::from_fn(|lane| {
                            sums[lane] + row[run][lane] * runs[run][lane]
                        });
                    }
                }
                for (totals, sums) in totals.iter_mut().zip(sums) {
                    *totals = std::array::from_fn(|lane| totals[lane] + sums[lane]);
                }
            }
            std::array::from_fn(|row| {
                let last =
                    rows[row][vector.len() - rest.len()..].iter().zip(rest).map(|(&x, &y)| x * y);
                totals[row].into_iter().chain(last).fold(T::zero(), |sum, term| sum + term)
            })
        },
    )
}
