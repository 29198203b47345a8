//! The Cholesky factorisation, and the solutions built on it.

use super::batch::small_or;
use super::triangular::{TriangularOptions, for_right_sides, solve_columns};
use super::{checks, small};
use crate::backend::{Method, Routine};
use crate::base::call::call;
use crate::base::dtype::Inexact;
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
pub fn cholesky<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("cholesky", &[a]).run(|| {
        if let Some(factor) = small::cholesky(a) {
            return Ok(factor);
        }
        checks::square(a)?;
        let [factor] = small_or(Routine::Cholesky, a, None, || {
            let lower = checks::lower_triangle(a)?;
            checks::finite(&lower)?;
            let factors = lower.factorize(Method::Cholesky, None)?;
            if let Some(matrix) = factors.status.not_equal(0)?.first_true()? {
                let pivot = factors.status.get(&matrix)?.unsigned_abs() as usize - 1;
                return Err(Error::NotPositiveDefinite { op: UNNAMED, matrix, pivot });
            }
            Ok([factors.matrices.tril(0)?.contiguous()?])
        })?;
        Ok(factor)
    })
}

/// Solves `a * x = b`, given the factor `l` that [`cholesky`] returned for `a`. Only the lower
/// triangle of `l` is read, and `b` has the same forms as in [`solve`](super::solve).
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let l = linalg::cholesky(&tensor![[4.0, 2.0], [2.0, 10.0]])?;
/// assert_eq!(linalg::cholesky_solve(&l, &tensor![8.0, 22.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Singular`] if the diagonal of `l` holds a zero, and the shape errors of
/// [`solve`](super::solve).
#[doc(alias("cho_solve", "potrs"))]
pub fn cholesky_solve<T: Inexact, D: Device>(
    l: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Result<Tensor<T, D>> {
    call("cholesky_solve", &[l, b]).run(|| match small::cholesky_solve(l, b) {
        Some(solution) => Ok(solution),
        None => for_right_sides(l, b, |columns| {
            let halfway = solve_columns(l, columns, TriangularOptions::new().lower(true))?;
            solve_columns(&l.adjoint()?, &halfway, TriangularOptions::new())
        }),
    })
}
