//! Norms of matrices.

use super::checks;
use super::spectral::svdvals;
use crate::base::call::call;
use crate::base::dtype::Inexact;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

/// Which norm [`matrix_norm`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// `sqrt(sum(a[i, j]^2))`, over all elements.
    Frobenius,
    /// The sum of the singular values.
    Nuclear,
    /// The largest sum of magnitudes down a column.
    One,
    /// The largest singular value.
    Two,
    /// The largest sum of magnitudes along a row.
    Infinity,
}

/// A norm of each matrix.
///
/// ```
/// # use strida::{linalg::{self, MatrixNorm}, prelude::*};
/// let a = tensor![[1.0, -2.0], [3.0, 4.0]];
/// assert_eq!(linalg::matrix_norm(&a, MatrixNorm::One)?.item()?, 6.0);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// For [`MatrixNorm::Nuclear`] and [`MatrixNorm::Two`], the same as for [`svdvals`].
pub fn matrix_norm<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    norm: MatrixNorm,
) -> Result<Tensor<T::Part, D>> {
    call("matrix_norm", &[a]).run(|| {
        checks::matrices(a)?;
        match norm {
            MatrixNorm::Frobenius => a.norm([-2, -1]),
            MatrixNorm::Nuclear => svdvals(a)?.sum(-1),
            MatrixNorm::One => a.modulus().sum(-2)?.vector_norm(f64::INFINITY, -1),
            MatrixNorm::Two => svdvals(a)?.vector_norm(f64::INFINITY, -1),
            MatrixNorm::Infinity => a.modulus().sum(-1)?.vector_norm(f64::INFINITY, -1),
        }
    })
}
