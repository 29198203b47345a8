//! Multiplies a float vector by a matrix that has dense rows, or a matrix that has dense columns by a
//! vector. Either way, the result is a sum of dense *columns*, each times one element of the vector.

use std::ops::Range;
use std::slice;

use super::matrix::element;
use crate::backend::api::jobs::{Job, Product, View};
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::dtype::{DType, Float};
use crate::base::error::Result;
use crate::base::layout::Layout;

/// Columns that are added in one loop. Memory delivers several faster than one after another.
const COLUMNS: usize = 8;
/// This many columns are added into a partial sum, and at most 128 partial sums into a part. The two
/// levels keep the rounding error small.
const RUN: usize = 64;
/// The most results that are summed at once, so that their sums stay in the L1 cache.
const STRIP: usize = 2048;
/// Shorter columns would leave most of a SIMD vector idle.
const MIN_LEN: usize = 16;
const WORK_PER_TASK: usize = 1 << 17;

/// Whether [`run`] handles this product.
pub(crate) fn takes(dtype: DType, a: &Layout, b: &Layout) -> bool {
    let axis = |layout: &Layout, back: usize| {
        let axis = layout.rank() - back;
        (layout.shape()[axis], layout.strides()[axis])
    };
    let has_dense_columns = match (axis(a, 2), axis(b, 1)) {
        ((1, _), (len, stride)) | ((len, stride), (1, _)) => len >= MIN_LEN && stride == 1,
        _ => false,
    };
    has_dense_columns && matches!(dtype, DType::F32 | DType::F64) && axis(a, 1).0 >= COLUMNS
}

/// The depth is cut into parts that depend only on the shape, so that threads can share even a
/// narrow matrix and the result does not depend on their number.
pub(crate) fn run<T: Float>(product: &Job<Product>) -> Result<()> {
    assert!(product.c.dtype == T::DTYPE && takes(T::DTYPE, &product.a.layout, &product.b.layout));
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = &**product;
    // `axis` is the axis that numbers the results, both in the matrix and in `c`.
    let (matrix, vector, axis, len) = if n == 1 { (a, b, 1, m) } else { (b, a, 2, n) };
    let at = |view: &View, index: usize, result: usize, depth: usize| {
        element::<T>(view, if axis == 1 { [index, result, depth] } else { [index, depth, result] })
    };
    let steps = [matrix.layout.strides()[3 - axis], vector.layout.strides()[axis]];
    let (width, strips) = (len.min(STRIP), len.div_ceil(STRIP));
    let part_depth = (8 * WORK_PER_TASK / width).clamp(4 * RUN, 128 * RUN).next_multiple_of(RUN);
    let parts = k.div_ceil(part_depth);

    let mut totals = try_zeros::<T>(batch * parts * len)?;
    let tasks =
        totals.chunks_mut(len).flat_map(|part| part.chunks_mut(STRIP)).enumerate().collect();
    let add_up = |(task, totals): (usize, &mut [T])| {
        let (index, part, left) =
            (task / strips / parts, task / strips % parts, task % strips * STRIP);
        let depths = part * part_depth..k.min((part + 1) * part_depth);
        let [columns, factors] = [at(matrix, index, left, 0), at(vector, index, 0, 0)];
        let term = |depth: usize| {
            // SAFETY: the strip of each column, and each factor, is within its buffer.
            unsafe {
                let column = columns.offset(depth as isize * steps[0]);
                (
                    slice::from_raw_parts(column, width.min(len - left)),
                    *factors.offset(depth as isize * steps[1]),
                )
            }
        };
        add_terms(totals, depths, term);
    };
    if (batch * len).saturating_mul(k) >= 2 * WORK_PER_TASK {
        threads::map(tasks, add_up);
    } else {
        tasks.into_iter().for_each(add_up);
    }

    let (alpha, beta) = (T::of(product.alpha.to_f64()), T::of(product.beta.to_f64()));
    for (index, totals) in totals.chunks_mut(parts * len).enumerate() {
        add_pairwise(totals, len);
        let (first, step) = (at(c, index, 0, 0), c.layout.strides()[axis]);
        for (result, &sum) in (0..).zip(&totals[..len]) {
            // SAFETY: the result is within `c`, and is read only if `beta` is not zero.
            unsafe {
                let place = first.offset(result * step);
                place.write(if beta.is_zero() { alpha * sum } else { alpha * sum + beta * *place });
            }
        }
    }
    Ok(())
}

/// Adds each column times its factor to `totals`.
#[inline(always)]
fn add_terms<'a, T: Float>(
    totals: &mut [T],
    depths: Range<usize>,
    term: impl Fn(usize) -> (&'a [T], T),
) {
    let mut sums = vec![T::zero(); totals.len()];
    with_simd(
        #[inline(always)]
        || {
            let sums = &mut sums[..];
            for start in depths.clone().step_by(RUN) {
                let (mut depth, end) = (start, depths.end.min(start + RUN));
                while depth + COLUMNS <= end {
                    let terms: [_; COLUMNS] = std::array::from_fn(|at| term(depth + at));
                    let terms = terms.map(|(column, factor)| (&column[..sums.len()], factor));
                    for (at, sum) in sums.iter_mut().enumerate() {
                        *sum = terms
                            .iter()
                            .fold(*sum, |sum, (column, factor)| sum + column[at] * *factor);
                    }
                    depth += COLUMNS;
                }
                for (column, factor) in (depth..end).map(&term) {
                    sums.iter_mut().zip(column).for_each(|(sum, &x)| *sum += x * factor);
                }
                for (total, sum) in totals.iter_mut().zip(&mut *sums) {
                    *total += std::mem::replace(sum, T::zero());
                }
            }
        },
    );
}

/// Adds all parts, each of `len` totals, into the first.
fn add_pairwise<T: Float>(parts: &mut [T], len: usize) {
    if parts.len() > len {
        let (first, second) = parts.split_at_mut(parts.len() / len / 2 * len);
        add_pairwise(first, len);
        add_pairwise(second, len);
        first.iter_mut().zip(&second[..len]).for_each(|(total, &other)| *total += other);
    }
}
