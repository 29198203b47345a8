//! How much one call of cuBLAS or cuSOLVER is given.
//!
//! Both count extents, batches and workspaces in 32 bits, and some routines want kilobytes of
//! workspace for each matrix, however small. Larger jobs are cut into [`pieces`].

use std::ops::Range;

#[cfg(feature = "linalg")]
use crate::backend::api::factorization::Method;

/// The largest extent or batch of a product. It leaves room to round up to whole tiles.
pub(super) const MAX_EXTENT: usize = 1 << 30;

/// The most right sides of a batched triangular solve. Before CUDA 12.1 they must fit one axis of a grid.
#[cfg(feature = "linalg")]
pub(super) const MAX_BATCHED_SIDES: usize = 65_535;

/// Consecutive ranges that cover `0..total`, of at most `largest` each.
pub(super) fn pieces(total: usize, largest: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(largest).map(move |start| start..total.min(start + largest))
}

/// How many matrices of this shape one factorisation takes.
#[cfg(feature = "linalg")]
pub(super) fn max_batch(method: Method, [rows, columns]: [usize; 2]) -> usize {
    const ELEMENTS: usize = 1 << 28;
    let matrices = match method {
        // Jacobi's method takes about 4 KiB of workspace for each.
        Method::Svd { .. } | Method::Eigh { .. } => 1 << 13,
        _ => 1 << 20,
    };
    (ELEMENTS / (rows * columns)).clamp(1, matrices)
}

/// How many rows of this many columns one QR factorisation or SVD takes, and the other way round.
#[cfg(feature = "linalg")]
pub(crate) fn max_height(method: Method, columns: usize) -> usize {
    let rows = match method {
        Method::Svd { .. } => 1 << 16,
        // The workspace grows with the longer side, by a whole panel for each step.
        _ => (1 << 22).min((1 << 28) / columns),
    };
    // Blocks that are hardly taller than they are wide would not shrink the problem.
    rows.max(4 * columns)
}
