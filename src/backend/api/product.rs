//! The jobs of matrix products. The dense one also computes distances between rows and columns.

use super::jobs::{Job, Rows, View};
use crate::base::dtype::{DType, Scalar};
use crate::ir::Address;

/// What a [`Product`] makes of a row `x` of `a` and a column `y` of `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// `sum(x * y)`.
    Product,
    /// `sqrt(sum((x - y)^2))`, with no overflow or underflow on the way.
    Euclidean,
    /// `sum((x - y)^2)`.
    SquaredEuclidean,
    /// `sum(|x - y|)`.
    Manhattan,
    /// `max(|x - y|)`.
    Chebyshev,
}

/// Computes `c = alpha * a * b + beta * c` for each matrix of a batch. If `beta` is zero, `c` is
/// not read.
///
/// The shapes must be `[batch, m, k]`, `[batch, k, n]` and `[batch, m, n]`, and the back end's
/// `gemm_accepts` must accept all three layouts. A distance takes any layouts, but only `f32` or
/// `f64`, with an `alpha` of 1 and a `beta` of 0. A complex product has those two scalars too.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub term: Term,
    pub alpha: Scalar,
    pub a: View,
    pub b: View,
    pub beta: Scalar,
    pub c: View,
    /// A second batch axis: the whole batch is repeated this many times, and each of the three views
    /// moves on by its stride in between.
    pub outer: usize,
    pub outer_strides: [isize; 3],
    /// Whether `f32` factors may be rounded to TF32.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only cuBLAS has TF32"))]
    pub allows_tf32: bool,
}

impl Product {
    /// `[batch, m, n, k]`.
    pub fn extents(&self) -> [usize; 4] {
        let c = self.c.layout.shape();
        [c[0], c[1], c[2], self.a.layout.shape()[2]]
    }
}

impl Job<Product> {
    /// The job at one position of the outer axis.
    pub fn part(&self, number: usize) -> Self {
        assert!(number < self.outer);
        let mut part = Product { outer: 1, ..Product::clone(self) };
        for (view, stride) in
            [&mut part.a, &mut part.b, &mut part.c].into_iter().zip(self.outer_strides)
        {
            view.layout.advance(number, stride);
        }
        // SAFETY: the part reads and writes some of the elements that this job does.
        unsafe { Job::new(part) }
    }
}

/// Multiplies each matrix of `source` from the left by one banded matrix, into a row-major target.
///
/// Each row of the banded matrix has `width` adjacent weights. Their terms are added in order, which
/// is accurate for a few dozen. A weight of zero adds nothing, even to an infinity or NaN.
#[derive(Clone, Copy)]
pub(crate) struct BandedProduct {
    /// One row that holds `[batch, depth, columns]` elements of `dtype`, or of `u8` beside `f32`.
    pub source: Rows,
    /// The `u32` column of each row's first weight. It is clamped so that the last one fits.
    pub starts: Address,
    pub weights: Address,
    /// The type of the weights and the target: `f32` or `f64`.
    pub dtype: DType,
    pub width: usize,
    /// `[batch, rows, columns, depth]`, as for a [`Product`].
    pub extents: [usize; 4],
    pub target: Address,
}
