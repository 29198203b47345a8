//! Whole calls of linear algebra on batches of small matrices, each as one job.
//!
//! The general path composes a factorisation with dozens of other operations that scale the input
//! and check the result. For a small matrix, those cost far more than the arithmetic. These routines
//! handle only the ordinary case. For anything else, such as a singular matrix, a NaN or a pivot near
//! either end of the range, they give NaN, and the general path finds the answer or the error.

use std::ops::RangeInclusive;

use super::jobs::View;
use crate::base::dtype::DType;
use crate::base::layout::Dims;
use crate::ir::Address;

/// Each routine gives what the public function of that name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Routine {
    /// Without right-hand sides, this gives the inverse.
    Solve,
    Det,
    Slogdet,
    Cholesky,
    Qr,
    Eigh {
        with_vectors: bool,
    },
    /// Gives the singular values first, and needs at least as many rows as columns.
    Svd {
        with_vectors: bool,
    },
}

/// The sizes of a [`SmallMatrices`] job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SmallShape {
    pub routine: Routine,
    /// `f32` or `f64`.
    pub dtype: DType,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    /// The number of right-hand sides.
    pub sides: usize,
}

impl SmallShape {
    /// The shape of each output for one matrix, or `None` if the routine takes no such matrices.
    pub fn outputs(&self) -> Option<Vec<Dims>> {
        let Self { rows: m, columns: n, .. } = *self;
        let (mut shapes, k) = (Vec::new(), m.min(n));
        let mut push = |all: &[&[usize]]| shapes.extend(all.iter().copied().map(Dims::from_slice));
        match self.routine {
            Routine::Qr => push(&[&[m, k], &[k, n]]),
            Routine::Svd { with_vectors: true } if m >= n => push(&[&[n], &[m, n], &[n, n]]),
            Routine::Svd { with_vectors: false } if m >= n => push(&[&[n]]),
            _ if m != n => return None,
            Routine::Solve => push(&[&[n, self.sides]]),
            Routine::Det => push(&[&[]]),
            Routine::Slogdet => push(&[&[], &[]]),
            Routine::Cholesky => push(&[&[n, n]]),
            Routine::Eigh { with_vectors: true } => push(&[&[n], &[n, n]]),
            Routine::Eigh { .. } | Routine::Svd { .. } => push(&[&[n]]),
        }
        Some(shapes)
    }
}

/// Runs a routine on each matrix of a batch.
#[derive(Clone, Debug)]
pub(crate) struct SmallMatrices {
    pub shape: SmallShape,
    /// The matrices, as `[batch, rows, columns]`.
    pub a: View,
    /// The right-hand sides, as `[batch, rows, sides]`.
    pub b: Option<View>,
    /// Dense and row-major, with the shapes of [`SmallShape::outputs`].
    pub outputs: Vec<Address>,
    /// As many `bool` as the back end asked for. Each says whether some part of the batch gave NaN.
    pub failures: Address,
}

/// The magnitudes of which a product of `factors` numbers stays well within the range of `dtype`.
#[inline]
pub(crate) fn ordinary_range(dtype: DType, factors: i32) -> RangeInclusive<f64> {
    let bits = if dtype == DType::F64 { 1000 } else { 120 } / factors;
    2_f64.powi(-bits)..=2_f64.powi(bits)
}
