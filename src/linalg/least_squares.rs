//! Least squares, the pseudo-inverse and the rank. All three ignore negligible singular values.

use super::checks;
use super::pseudo_inverse::{Cutoff, PseudoInverse, is_kept};
use super::spectral::svdvals;
use super::tall::Tall;
use crate::base::call::call;
use crate::base::dtype::{Float, Inexact, epsilon};
use crate::base::error::{Error, Result};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::{Tensor, concat};

/// An upper limit on the default tolerance. On a device without `f64`, the default for a million
/// rows would otherwise discard singular values that matter.
const MAX_DEFAULT_RTOL: f64 = 1e-4;

/// The tolerance below which a singular value counts as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct RankOptions {
    rtol: Option<f64>,
}

impl RankOptions {
    /// The default tolerance.
    ///
    /// For [`matrix_rank`] it is NumPy's: `largest singular value * epsilon * max(rows, columns)`.
    ///
    /// [`lstsq`] and [`pinv`] first scale the columns to about equal lengths, so that the units of
    /// the columns do not matter. They then discard only singular values that rounding error could
    /// explain.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts a singular value as zero if it is at most `rtol` times the largest one. The columns
    /// are not rescaled first.
    #[doc(alias = "rcond")]
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol) }
    }

    fn checked(self) -> Result<Option<f64>> {
        match self.rtol {
            Some(rtol) if rtol.is_nan() || rtol < 0.0 => {
                Err(Error::argument(format!("rtol {rtol} must not be negative or NaN")))
            }
            rtol => Ok(rtol),
        }
    }

    /// The pseudo-inverse of `a`, computed in the type `W`.
    fn invert<W: Float, T: Float, D: Device>(
        self,
        a: &Tensor<T, D>,
    ) -> Result<PseudoInverse<W, D>> {
        let [rows, columns] = checks::matrices(a)?;
        // The rounding error of the input does not grow with the longer side of the matrix, but
        // that of the factorisation does.
        let input_error = epsilon::<T>() * rows.min(columns).max(8) as f64;
        let factorization_error = epsilon::<W>() * rows.max(columns) as f64;
        let default = Cutoff::Scaled(input_error.max(factorization_error).min(MAX_DEFAULT_RTOL));
        PseudoInverse::of(&a.cast(), self.checked()?.map_or(default, Cutoff::Plain))
    }
}

/// The result of [`lstsq`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lstsq<T: Inexact, D: Device> {
    /// The `x` that minimises the norm of `a * x - b`. If several do, this is the one of least
    /// norm.
    pub solution: Tensor<T, D>,
    /// The sum of the squared errors that remain, for each column of `b`.
    pub residuals: Tensor<T::Part, D>,
    /// The numerical rank of `a` that the solution used.
    pub rank: Tensor<i64, D>,
    /// The singular values of `a`.
    pub singular_values: Tensor<T::Part, D>,
}

/// The least-squares solution of `a * x = b`, for `a` of any shape and rank. `b` has the same forms
/// as in [`solve`](super::solve).
///
/// If `a` has full rank, the units of its columns do not affect the result. `f32` input is computed
/// in `f64` if the device supports that type.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
/// let line = linalg::lstsq(&a, &tensor![1.0, 3.0, 5.0])?;
/// assert!(line.solution.all_close(tensor![1.0, 2.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::ShapeMismatch`] if `a` and `b` differ in their number of rows, or their leading axes
///   do not broadcast.
/// - [`Error::InvalidArgument`] if `a` is not finite.
/// - [`Error::NotConverged`] if the singular value decomposition does not converge.
#[doc(alias = "least_squares")]
pub fn lstsq<T: Inexact, D: Device>(a: &Tensor<T, D>, b: &Tensor<T, D>) -> Result<Lstsq<T, D>> {
    lstsq_with(a, b, RankOptions::new())
}

/// [`lstsq`] with a chosen tolerance.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let (a, coarse) = (tensor![[2.0, 0.0], [0.0, 1e-6]], linalg::RankOptions::new().rtol(1e-3));
/// assert!(linalg::lstsq_with(&a, &tensor![4.0, 1.0], coarse)?.solution.all_close(tensor![2.0, 0.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`lstsq`], and [`Error::InvalidArgument`] if `rtol` is negative or NaN.
pub fn lstsq_with<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Lstsq<T, D>> {
    call("lstsq", &[a, b]).run(|| {
        if !T::DTYPE.is_complex() {
            let Lstsq { solution, residuals, rank, singular_values } =
                real_lstsq(&a.re(), &b.re(), options)?;
            return Ok(Lstsq { solution: solution.cast(), residuals, rank, singular_values });
        }
        checks::right_side(a, b)?;
        let axis = if b.is_vector() { -1 } else { -2 };
        let found = real_lstsq(&embedded(a)?, &concat([b.re(), b.im()], axis)?, options)?;
        let (values, last) = (&found.singular_values, found.singular_values.rank() - 1);
        let each_once = (a.index_range(0, values.shape()[last] / 2)? * 2)
            .with_index_bound(values.shape()[last]);
        Ok(Lstsq {
            solution: from_halves(&found.solution, axis)?,
            residuals: found.residuals,
            rank: (found.rank + 1) / 2,
            singular_values: values.take(&each_once, last)?,
        })
    })
}

/// The real matrix `[[re, -im], [im, re]]`, which acts on real parts stacked above imaginary ones as `a`
/// does on complex vectors. It has each singular value of `a` twice.
fn embedded<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T::Part, D>> {
    checks::finite(a)?;
    concat([concat([a.re(), -a.im()], -1)?, concat([a.im(), a.re()], -1)?], -2)
}

/// Complex numbers from the first and the second half of an axis.
fn from_halves<T: Inexact, D: Device>(
    parts: &Tensor<T::Part, D>,
    axis: isize,
) -> Result<Tensor<T, D>> {
    let axis = parts.rank().wrapping_add_signed(axis);
    let len = parts.shape()[axis] / 2;
    let [re, im] = [0, len].map(|start| parts.narrowed(axis, start..start + len).into_core());
    parts.wrap(Core::pair(re, im)?).copy_row_major()
}

fn real_lstsq<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Lstsq<T, D>> {
    fn fit<W: Float, T: Float, D: Device>(
        a: &Tensor<T, D>,
        b: &Tensor<T, D>,
        options: RankOptions,
    ) -> Result<Lstsq<T, D>> {
        let (columns, inverse) =
            (checks::right_side(a, b)?.cast::<W>(), options.invert::<W, T, D>(a)?);
        let solution = inverse.solve(&columns)?;
        let error = columns - a.cast::<W>().matmul(&solution)?;
        let residuals = error.square().sum(Keep(-2))?.squeeze(-2)?;
        let like_b = |found: Tensor<W, D>| {
            if b.is_vector() { found.squeeze(-1)? } else { found }.cast().eval()
        };
        Ok(Lstsq {
            solution: like_b(solution)?,
            residuals: like_b(residuals)?,
            singular_values: inverse.singular_values()?.cast().eval()?,
            rank: inverse.rank,
        })
    }
    let (columns, rtol) = (checks::right_side(a, b)?, options.checked()?);
    if columns.is_matrix()
        && !columns.is_empty()
        && let Some(tall) = Tall::of(a)?
        && let Some(mut found) = tall.lstsq(&columns, rtol)?
    {
        if b.is_vector() {
            found.solution = found.solution.squeeze(-1)?.eval()?;
            found.residuals = found.residuals.squeeze(-1)?.eval()?;
        }
        return Ok(found);
    }
    if a.has_f64() { fit::<f64, T, D>(a, b, options) } else { fit::<f32, T, D>(a, b, options) }
}

/// The Moore-Penrose pseudo-inverse. The rank is determined as in [`lstsq`].
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert!(linalg::pinv(&tensor![[3.0, 4.0]])?.all_close(tensor![[0.12], [0.16]])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`svd`](super::svd).
#[doc(alias = "pinverse")]
pub fn pinv<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    pinv_with(a, RankOptions::new())
}

/// [`pinv`] with a chosen tolerance.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let (a, coarse) = (tensor![[2.0, 0.0], [0.0, 1e-6]], linalg::RankOptions::new().rtol(1e-3));
/// assert!(linalg::pinv_with(&a, coarse)?.all_close(tensor![[0.5, 0.0], [0.0, 0.0]])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`pinv`], and [`Error::InvalidArgument`] if `rtol` is negative or NaN.
pub fn pinv_with<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Tensor<T, D>> {
    call("pinv", &[a]).run(|| {
        let [rows, _] = checks::matrices(a)?;
        match T::DTYPE.is_complex() {
            true => {
                from_halves(&real_pinv(&embedded(a)?, options)?.narrowed(a.rank() - 1, 0..rows), -2)
            }
            false => Ok(real_pinv(&a.re(), options)?.cast()),
        }
    })
}

fn real_pinv<T: Float, D: Device>(a: &Tensor<T, D>, options: RankOptions) -> Result<Tensor<T, D>> {
    if let Some(tall) = Tall::of(a)?
        && tall.keeps_all(options.checked()?)?
    {
        return tall.pinv();
    }
    match a.has_f64() {
        true => options.invert::<f64, T, D>(a)?.matrix()?.cast().eval(),
        false => options.invert::<f32, T, D>(a)?.matrix()?.cast().eval(),
    }
}

/// The numerical rank: the number of singular values above the tolerance of [`RankOptions::new`].
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_rank(&tensor![[1.0, 2.0], [2.0, 4.0]])?.item()?, 1);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`svd`](super::svd).
pub fn matrix_rank<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<i64, D>> {
    matrix_rank_with(a, RankOptions::new())
}

/// [`matrix_rank`] with a chosen tolerance.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let (a, coarse) = (tensor![[2.0, 0.0], [0.0, 1e-6]], linalg::RankOptions::new().rtol(1e-3));
/// assert_eq!(linalg::matrix_rank_with(&a, coarse)?.item()?, 1);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`matrix_rank`], and [`Error::InvalidArgument`] if `rtol` is negative or NaN.
pub fn matrix_rank_with<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Tensor<i64, D>> {
    call("matrix_rank", &[a]).run(|| {
        let [rows, columns] = checks::matrices(a)?;
        let rtol = options.checked()?.unwrap_or(epsilon::<T::Part>() * rows.max(columns) as f64);
        // Scale the matrix first, because its singular values could overflow.
        is_kept(&svdvals(&a.over_real(&checks::finite(a)?.power_of_two())?)?, rtol)?.sum(-1)
    })
}
