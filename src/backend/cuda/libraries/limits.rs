//! Limits on the size of one cuBLAS or cuSOLVER call.
//!
//! Both libraries count extents, batches and workspaces in 32 bits, and some routines need
//! kilobytes of workspace for each matrix, however small. Larger jobs are cut into [`pieces`].

use std::ops::Range;

#[cfg(feature = "linalg")]
use crate::backend::api::factorization::Method;

/// The largest extent or batch of a product. It leaves room to round up to whole tiles.
pub(super) const MAX_EXTENT: usize = 1 << 30;

/// The most right-hand sides in a batched triangular solve. Before CUDA 12.1, their number must fit
/// one axis of a launch grid.
#[cfg(feature = "linalg")]
pub(super) const MAX_BATCHED_SIDES: usize = 65_535;

/// Consecutive ranges that cover `0..total`, of at most `largest` each.
pub(super) fn pieces(total: usize, largest: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(largest).map(move |start| start..total.min(start + largest))
}

/// The most matrices of this shape that one factorisation call takes.
#[cfg(feature = "linalg")]
pub(super) fn max_batch(method: Method, [rows, columns]: [usize; 2]) -> usize {
    const ELEMENTS: usize = 1 << 28;
    let matrices = match method {
        // Jacobi's method takes about 4 KiB of workspace for each matrix.
        Method::Svd { .. } | Method::Eigh { .. } => 1 << 13,
        _ => 1 << 20,
    };
    (ELEMENTS / (rows * columns)).clamp(1, matrices)
}

/// The most rows that one QR factorisation or SVD takes, given the number of columns. For a wide
/// matrix, the same limit applies with rows and columns exchanged.
#[cfg(feature = "linalg")]
pub(crate) fn max_height(method: Method, columns: usize) -> usize {
    let rows = match method {
        Method::Svd { .. } => 1 << 16,
        // The workspace grows with the longer side, by a whole panel for each step.
        _ => (1 << 22).min((1 << 28) / columns),
    };
    // A taller matrix is factorised in blocks of rows, which only shrinks the problem if the blocks
    // are much taller than they are wide.
    rows.max(4 * columns)
}
