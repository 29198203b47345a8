//! Triangular systems, and the broadcasting that all systems share.

use super::extended::Matrix;
use super::retry::{RetrySet, is_extreme};
use super::{checks, small};
use crate::backend::Method;
use crate::base::call::call;
use crate::base::dtype::Inexact;
use crate::base::error::{Error, Result};
use crate::base::layout::broadcast_shapes;
use crate::device::Device;
use crate::tensor::Tensor;

/// Which part of its matrix [`solve_triangular_with`] reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TriangularOptions {
    is_lower: bool,
    has_unit_diagonal: bool,
}

impl TriangularOptions {
    /// The default options, which read the upper triangle and the diagonal, as in SciPy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to read the lower triangle instead of the upper one.
    pub fn lower(self, is_lower: bool) -> Self {
        Self { is_lower, ..self }
    }

    /// Whether to treat the diagonal as all ones, whatever it holds.
    pub fn unit_diagonal(self, has_unit_diagonal: bool) -> Self {
        Self { has_unit_diagonal, ..self }
    }
}

/// Solves `a * x = b`, reading only the upper triangle of `a`. `b` has the same forms as in
/// [`solve`](super::solve).
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[2.0, 1.0], [0.0, 4.0]];
/// assert_eq!(linalg::solve_triangular(&a, &tensor![4.0, 8.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Singular`] if the diagonal holds a zero, and the shape errors of
/// [`solve`](super::solve).
#[doc(alias("triangular_solve", "trsm"))]
pub fn solve_triangular<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Result<Tensor<T, D>> {
    solve_triangular_with(a, b, TriangularOptions::new())
}

/// [`solve_triangular`] with either triangle.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let (a, lower) = (tensor![[2.0, 0.0], [1.0, 1.0]], linalg::TriangularOptions::new().lower(true));
/// assert_eq!(linalg::solve_triangular_with(&a, &tensor![4.0, 5.0], lower)?, tensor![2.0, 3.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`solve_triangular`], except that a unit diagonal is never singular.
pub fn solve_triangular_with<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    options: TriangularOptions,
) -> Result<Tensor<T, D>> {
    call("solve_triangular", &[a, b]).run(|| {
        match small::solve_triangular(a, b, options.is_lower, options.has_unit_diagonal) {
            Some(solution) => Ok(solution),
            None => for_right_sides(a, b, |columns| solve_columns(a, columns, options)),
        }
    })
}

/// Like [`substitute`], but checks the pivots, and repeats a system that overflowed.
pub(super) fn solve_columns<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    columns: &Tensor<T, D>,
    options: TriangularOptions,
) -> Result<Tensor<T, D>> {
    let TriangularOptions { is_lower, has_unit_diagonal } = options;
    let (solution, mut pivots) = (substitute(a, columns, options)?, a.diagonal(0, -2, -1)?);
    if has_unit_diagonal {
        pivots = pivots.ones_like();
    }
    if is_ordinary(&pivots, &solution)? {
        return Ok(solution);
    }
    checks::pivots(&pivots)?;
    let others = if is_lower { a.tril(-1)? } else { a.triu(1)? };
    let is_finite = others.is_finite().all([-2, -1])? & pivots.is_finite().all(-1)?;
    let is_unreliable =
        (is_extreme(&pivots, 2)?.any(-1)? | overflowed(columns, &solution)?) & is_finite;
    let Some(retries) = RetrySet::of(&is_unreliable)?.filter(|_| !columns.is_empty()) else {
        return Ok(solution);
    };
    let mut solutions = retries.matrices(columns)?;
    for (triangle, b) in retries.matrices(a)?.iter().zip(&mut solutions) {
        b.substitute(triangle, is_lower, has_unit_diagonal);
    }
    retries.patch(&solution, solutions.iter().flat_map(Matrix::rounded))
}

/// Whether the solution is finite and no pivot is extreme, so that neither needs a closer look.
pub(super) fn is_ordinary<T: Inexact, D: Device>(
    pivots: &Tensor<T, D>,
    solution: &Tensor<T, D>,
) -> Result<bool> {
    let is_unusual = is_extreme(pivots, 2)?.unsqueeze(-1)? | !solution.is_finite();
    Ok(!solution.is_empty() && !is_unusual.any(..)?.item()?)
}

/// Marks the systems in which a finite right-hand column has a solution that is not finite.
pub(super) fn overflowed<T: Inexact, D: Device>(
    columns: &Tensor<T, D>,
    solution: &Tensor<T, D>,
) -> Result<Tensor<bool, D>> {
    (columns.is_finite().all(-2)? & !solution.is_finite().all(-2)?).any(-1)
}

/// Solves triangular systems without checking the pivots. The leading axes of `triangles` must
/// broadcast to those of `columns`.
pub(super) fn substitute<T: Inexact, D: Device>(
    triangles: &Tensor<T, D>,
    columns: &Tensor<T, D>,
    TriangularOptions { is_lower, has_unit_diagonal }: TriangularOptions,
) -> Result<Tensor<T, D>> {
    let mut shape = columns.shape().to_vec();
    shape[columns.rank() - 1] = shape[columns.rank() - 2];
    let method = Method::Substitute { is_lower, has_unit_diagonal };
    Ok(columns.factorize(method, Some(&triangles.broadcast_to(shape)?))?.matrices)
}

/// Broadcasts `b` against the batch of `a`, passes it to `solve` as matrices, and gives the
/// solution the form of `b`.
pub(super) fn for_right_sides<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    solve: impl FnOnce(&Tensor<T, D>) -> Result<Tensor<T, D>>,
) -> Result<Tensor<T, D>> {
    let (side, columns) = (checks::square(a)?, checks::right_side(a, b)?);
    let (batch, matrix) = columns.shape().split_at(columns.rank() - 2);
    let solution = if a.is_matrix() && !batch.is_empty() {
        // With a single matrix, put all right-hand sides side by side, so that the matrix is not
        // copied for each.
        let rows_first = columns.move_axis(-2, 0)?;
        let side_by_side = rows_first.reshape([side, rows_first.shape()[1..].iter().product()])?;
        solve(&side_by_side)?.reshape(rows_first.shape())?.move_axis(0, -2)?
    } else {
        let mismatch =
            |_| Error::shapes(a.shape(), b.shape(), "their leading axes do not broadcast");
        let batch = broadcast_shapes(&a.shape()[..a.rank() - 2], batch).map_err(mismatch)?;
        solve(&columns.broadcast_to([&batch[..], matrix].concat())?)?
    };
    if b.is_vector() { solution.squeeze(-1)? } else { solution }.contiguous()
}
