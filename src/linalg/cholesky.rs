//! The Cholesky factorisation.

use super::checks;
use crate::backend::Method;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result, UNNAMED};
use crate::device::Device;
use crate::tensor::Tensor;

/// The Cholesky factor: the lower triangular `l` with `l * lᵀ = a`. Only the lower triangle of `a`
/// is read.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::cholesky(&tensor![[4.0, 2.0], [2.0, 10.0]])?, tensor![[2.0, 0.0], [1.0, 3.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::NotPositiveDefinite`] if a matrix is not positive definite.
/// - [`Error::InvalidArgument`] if the matrices are not square, or a lower triangle is not finite.
#[doc(alias("cho_factor", "potrf"))]
pub fn cholesky<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("cholesky", &[a]).run(|| {
        checks::square(a)?;
        let lower = a.tril(0)?;
        checks::finite(&lower)?;
        let factors = lower.factorize(Method::Cholesky, None)?;
        if let Some(matrix) = factors.status.not_equal(0)?.first_true()? {
            let pivot = factors.status.get(&matrix)?.unsigned_abs() as usize - 1;
            return Err(Error::NotPositiveDefinite { op: UNNAMED, matrix, pivot });
        }
        factors.matrices.tril(0)?.contiguous()
    })
}
