//! Products of matrices so small that packing them into panels would take longer than multiplying.

use super::matrix::{Matrix, element};
use crate::backend::api::jobs::Job;
use crate::backend::api::product::Product;
use crate::backend::cpu::memory::COUNTERS;
use crate::backend::metrics::kind::OperationKind;
use crate::backend::threads;
use crate::base::dtype::{DType, Float, with_types};

const MAX_MULTIPLICATIONS: usize = 512;
/// With a vector there is nothing to gain from packing, so the limit is higher.
const MAX_WITH_VECTOR: usize = 2048;
/// The terms of a sum are added one after another, which is accurate only for a few.
const MAX_DEPTH: usize = 48;
const ROWS_PER_TASK: usize = 8192;
/// A right factor with sides up to this fits the registers.
const THIN: usize = 4;

/// Whether this file handles a product of `m` by `k` and `k` by `n` matrices. A single dot product
/// is left to the reductions.
#[inline]
pub(crate) fn is_tiny(dtype: DType, [m, n, k]: [usize; 3]) -> bool {
    matches!(dtype, DType::F32 | DType::F64)
        && (1..=MAX_DEPTH).contains(&k)
        && m.max(n) <= MAX_WITH_VECTOR
        && m * n > 1
        && m * n * k <= if m.min(n) == 1 { MAX_WITH_VECTOR } else { MAX_MULTIPLICATIONS }
}

/// Whether the right factor has so few `[n, k]` that this file is the fastest for any number of rows.
pub(super) fn is_thin([n, k]: [usize; 2]) -> bool {
    n <= THIN && k <= THIN
}

/// `c = alpha * a * b + beta * c`.
///
/// # Safety
///
/// The matrices must have these extents and elements of `T`. Nothing else may use `c`, which must be
/// initialised unless `beta` is zero.
#[inline(always)]
unsafe fn multiply<T: Float>(extents: [usize; 3], [a, b, c]: [Matrix; 3], [alpha, beta]: [T; 2]) {
    let ([m, n, k], scalars) = (extents, [alpha, beta]);
    let in_fours = if b.strides[1] == 1 { n / 4 * 4 } else { 0 };
    // SAFETY: every index is within its matrix, and only dense columns are taken in fours.
    unsafe {
        for row in 0..m {
            for column in (0..in_fours).step_by(4) {
                multiply_columns::<T, 4>([row, column], k, [a, b, c], scalars);
            }
            for column in in_fours..n {
                // A constant depth unrolls the loop.
                match k {
                    2 => multiply_columns::<T, 1>([row, column], 2, [a, b, c], scalars),
                    3 => multiply_columns::<T, 1>([row, column], 3, [a, b, c], scalars),
                    k => multiply_columns::<T, 1>([row, column], k, [a, b, c], scalars),
                }
            }
        }
    }
}

/// Computes `N` neighbouring elements of a row of `c`.
///
/// # Safety
///
/// As for [`multiply`]. The elements must lie within `c`, and be adjacent in the rows of `b`.
#[inline(always)]
unsafe fn multiply_columns<T: Float, const N: usize>(
    [row, column]: [usize; 2],
    k: usize,
    [a, b, c]: [Matrix; 3],
    [alpha, beta]: [T; 2],
) {
    let mut sums = [T::zero(); N];
    // SAFETY: the caller guarantees the indices.
    unsafe {
        for depth in 0..k {
            let (factor, terms) =
                (*a.at::<T>(row, depth), *b.at::<T>(depth, column).cast::<[T; N]>());
            sums = std::array::from_fn(|at| sums[at] + factor * terms[at]);
        }
        for (column, sum) in (column..).zip(sums) {
            let place = c.at::<T>(row, column);
            place.write(if beta.is_zero() { alpha * sum } else { alpha * sum + beta * *place });
        }
    }
}

/// Like [`multiply`] for a [thin](is_thin) right factor, which is read once for all rows.
///
/// # Safety
///
/// As for [`multiply`].
#[inline(never)]
unsafe fn multiply_thin<T: Float>(
    [m, n, k]: [usize; 3],
    [a, b, c]: [Matrix; 3],
    [alpha, beta]: [T; 2],
) {
    // SAFETY: only the indices that are within their matrices are used.
    unsafe {
        let mut terms = [[T::zero(); THIN]; THIN];
        for (depth, terms) in terms.iter_mut().enumerate().take(k) {
            (0..n).for_each(|column| terms[column] = *b.at::<T>(depth, column));
        }
        for row in 0..m {
            let mut sums = [T::zero(); THIN];
            // Loops of a constant length unroll, and the tests within them are always predicted.
            for (depth, terms) in terms.iter().enumerate() {
                if depth < k {
                    let factor = *a.at::<T>(row, depth);
                    sums = std::array::from_fn(|at| sums[at] + factor * terms[at]);
                }
            }
            for (column, sum) in sums.map(|sum| alpha * sum).into_iter().enumerate() {
                if column < n {
                    let place = c.at::<T>(row, column);
                    place.write(if beta.is_zero() { sum } else { sum + beta * *place });
                }
            }
        }
    }
}

/// Sets `c` to `a` times `b`, as one operation.
///
/// # Safety
///
/// The product must be [tiny](is_tiny), with matrices of these extents and of `dtype`. Nothing else
/// may use `c`.
pub(crate) unsafe fn multiply_tiny(dtype: DType, extents: [usize; 3], matrices: [Matrix; 3]) {
    // SAFETY: the caller guarantees the matrices, and a zero `beta` does not read `c`.
    with_types!(dtype, T => unsafe { multiply::<T>(extents, matrices, [1.0, 0.0]) }; F32 f32, F64 f64);
    COUNTERS.operations.count_success(OperationKind::Product);
}

pub(super) fn run<T: Float>(product: &Job<Product>) {
    assert_eq!(product.c.dtype, T::DTYPE);
    let [batch, m, n, k] = product.extents();
    let scalars = [product.alpha, product.beta].map(|scalar| T::of(scalar.to_f64()));
    // A task is several whole matrices, or some rows of a tall one.
    let (per_task, bands) = (ROWS_PER_TASK.div_ceil(m), m.div_ceil(ROWS_PER_TASK));
    threads::parallel_for(batch.div_ceil(per_task) * bands, usize::MAX, &|tasks| {
        for (first, top) in
            tasks.map(|task| (task / bands * per_task, task % bands * ROWS_PER_TASK))
        {
            let mut matrices =
                [(&product.a, top), (&product.b, 0), (&product.c, top)].map(|(view, top)| {
                    let strides = view.layout.strides();
                    let first = element::<T>(view, [first, top, 0]).cast();
                    (Matrix { first, strides: [strides[1], strides[2]] }, strides[0])
                });
            for _ in first..batch.min(first + per_task) {
                let (extents, own) =
                    ([ROWS_PER_TASK.min(m - top), n, k], matrices.map(|own| own.0));
                // SAFETY: the matrices are the job's, and each row of `c` is written by one task.
                unsafe {
                    match m > THIN && is_thin([n, k]) {
                        true => multiply_thin(extents, own, scalars),
                        false => multiply(extents, own, scalars),
                    }
                }
                for (matrix, step) in &mut matrices {
                    matrix.first = matrix.first.cast::<T>().wrapping_offset(*step).cast();
                }
            }
        }
    });
}
