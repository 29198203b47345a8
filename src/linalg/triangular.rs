//! Triangular systems, and the broadcasting that all systems share.

use super::checks;
use super::extended::{Matrix, Redone, is_extreme};
use crate::backend::Method;
use crate::base::call::call;
use crate::base::dtype::Float;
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
    /// The upper triangle and the diagonal, as in SciPy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it is the lower triangle.
    pub fn lower(self, is_lower: bool) -> Self {
        Self { is_lower, ..self }
    }

    /// Whether the diagonal counts as ones.
    pub fn unit_diagonal(self, has_unit_diagonal: bool) -> Self {
        Self { has_unit_diagonal, ..self }
    }
}

/// [`solve`](super::solve) with the upper triangle of `a` alone. A zero on the diagonal is [`Error::Singular`].
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[2.0, 1.0], [0.0, 4.0]];
/// assert_eq!(linalg::solve_triangular(&a, &tensor![4.0, 8.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn solve_triangular<T: Float, D: Device>(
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
pub fn solve_triangular_with<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    options: TriangularOptions,
) -> Result<Tensor<T, D>> {
    call("solve_triangular", &[a, b]).run(|| {
        for_right_sides(a, b, |columns| {
            let TriangularOptions { is_lower, has_unit_diagonal } = options;
            let (solution, mut pivots) = (substitute(a, columns, options)?, a.diagonal(0, -2, -1)?);
            if has_unit_diagonal {
                pivots = pivots.ones_like();
            }
            let is_odd = is_extreme(&pivots, 2)?.any(-1)?;
            if !(is_odd.any(..)? | (!solution.is_finite()).any(..)?).item()? {
                return Ok(solution);
            }
            checks::pivots(&pivots)?;
            let others = if is_lower { a.tril(-1)? } else { a.triu(1)? };
            let is_finite = others.is_finite().all([-2, -1])? & pivots.is_finite().all(-1)?;
            let is_doubtful = (is_odd | overflowed(columns, &solution)?) & is_finite;
            let Some(redone) = Redone::of(&is_doubtful)?.filter(|_| !columns.is_empty()) else {
                return Ok(solution);
            };
            let mut solutions = redone.matrices(columns)?;
            for (triangle, b) in redone.matrices(a)?.iter().zip(&mut solutions) {
                b.substitute(triangle, is_lower, has_unit_diagonal);
            }
            redone.patch(&solution, solutions.iter().flat_map(Matrix::rounded))
        })
    })
}

/// Which systems have a finite column on the right whose solution is not finite.
pub(super) fn overflowed<T: Float, D: Device>(
    columns: &Tensor<T, D>,
    solution: &Tensor<T, D>,
) -> Result<Tensor<bool, D>> {
    (columns.is_finite().all(-2)? & !solution.is_finite().all(-2)?).any(-1)
}

/// `columns` has the leading axes that `triangles` broadcast to.
pub(super) fn substitute<T: Float, D: Device>(
    triangles: &Tensor<T, D>,
    columns: &Tensor<T, D>,
    TriangularOptions { is_lower, has_unit_diagonal }: TriangularOptions,
) -> Result<Tensor<T, D>> {
    let mut shape = columns.shape().to_vec();
    shape[columns.rank() - 1] = shape[columns.rank() - 2];
    let method = Method::Substitute { is_lower, has_unit_diagonal };
    Ok(columns.factorize(method, Some(&triangles.broadcast_to(shape)?))?.matrices)
}

/// Calls `solve` with `b` as matrices whose leading axes `a` broadcasts to, and shapes the solution like `b`.
pub(super) fn for_right_sides<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    solve: impl FnOnce(&Tensor<T, D>) -> Result<Tensor<T, D>>,
) -> Result<Tensor<T, D>> {
    let (side, columns) = (checks::square(a)?, checks::right_side(a, b)?);
    let (batch, matrix) = columns.shape().split_at(columns.rank() - 2);
    let solution = if a.is_matrix() && !batch.is_empty() {
        // One matrix solves for the whole batch side by side, and is not copied for each.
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
