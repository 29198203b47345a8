//! What follows from the singular values that are not negligible.

use super::{Svd, checks, svd, svdvals};
use crate::device::Device;
use crate::dtype::{Float, Scalar};
use crate::error::{Error, Result, named};
use crate::layout::Keep;
use crate::tensor::Tensor;

/// In `f32`, the usual tolerance would drop real directions of a table with a million rows.
const LOOSEST_SOLVING_RTOL: f64 = 1e-4;

/// Which singular values count as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct RankOptions {
    rtol: Option<f64>,
}

impl RankOptions {
    /// The type's epsilon times the larger extent, as for NumPy's `matrix_rank`. [`lstsq`] and [`pinv`] hold that to at most `1e-4`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Those up to this fraction of the largest.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol) }
    }

    /// Which of the singular values `s` of `a` count.
    fn keeps<T: Float, D: Device>(
        self,
        a: &Tensor<T, D>,
        s: &Tensor<T, D>,
        loosest: f64,
    ) -> Result<Tensor<bool, D>> {
        let [rows, columns] = checks::matrices(a)?;
        let usual = Scalar::new(T::epsilon()).to_f64() * rows.max(columns) as f64;
        let rtol = self.rtol.unwrap_or(usual.min(loosest));
        if rtol.is_nan() || rtol < 0.0 {
            return Err(Error::invalid(
                "linalg",
                format!("rtol {rtol} must not be negative or NaN"),
            ));
        }
        let last = s.rank() - 1;
        s.greater(s.narrowed(last, 0..s.shape()[last].min(1)) * T::of(rtol))
    }
}

/// What [`lstsq`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lstsq<T: Float, D: Device> {
    /// The shortest `x` that brings `a * x` closest to `b`.
    pub solution: Tensor<T, D>,
    /// The sum of the squared errors that remain, for each column of `b`.
    pub residuals: Tensor<T, D>,
    /// The rank of `a`.
    pub rank: Tensor<i64, D>,
    /// The singular values of `a`.
    pub singular_values: Tensor<T, D>,
}

/// The least-squares solution of `a * x = b`, for `a` of any shape and rank. `b` is as for [`solve`](super::solve).
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
/// let line = linalg::lstsq(&a, &tensor![1.0, 3.0, 5.0])?;
/// assert!(line.solution.all_close(tensor![1.0, 2.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn lstsq<T: Float, D: Device>(a: &Tensor<T, D>, b: &Tensor<T, D>) -> Result<Lstsq<T, D>> {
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
pub fn lstsq_with<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Lstsq<T, D>> {
    named("lstsq", || {
        let (columns, Svd { u, s, vt }) = (checks::right_side(a, b)?, svd(a)?);
        let keeps = options.keeps(a, &s, LOOSEST_SOLVING_RTOL)?;
        let along_u = u.swap_axes(-1, -2)?.matmul(&columns)?;
        let along_v = keeps.unsqueeze(-1)?.select(along_u / s.unsqueeze(-1)?, T::zero())?;
        let solution = vt.swap_axes(-1, -2)?.matmul(&along_v)?;
        let residuals = (a.matmul(&solution)? - columns).square().sum(Keep(-2))?.squeeze(-2)?;
        let like_b =
            |found: Tensor<T, D>| if b.is_vector() { found.squeeze(-1) } else { Ok(found) };
        Ok(Lstsq {
            solution: like_b(solution)?,
            residuals: like_b(residuals)?,
            rank: keeps.sum(-1)?,
            singular_values: s,
        })
    })
}

/// The Moore-Penrose inverse.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert!(linalg::pinv(&tensor![[3.0, 4.0]])?.all_close(tensor![[0.12], [0.16]])?);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn pinv<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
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
pub fn pinv_with<T: Float, D: Device>(
    a: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Tensor<T, D>> {
    named("pinv", || {
        let Svd { u, s, vt } = svd(a)?;
        let keeps = options.keeps(a, &s, LOOSEST_SOLVING_RTOL)?.unsqueeze(-1)?;
        let scaled = keeps.select(vt / s.unsqueeze(-1)?, T::zero())?;
        scaled.swap_axes(-1, -2)?.matmul(&u.swap_axes(-1, -2)?)
    })
}

/// How many singular values are not negligible.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_rank(&tensor![[1.0, 2.0], [2.0, 4.0]])?.item()?, 1);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn matrix_rank<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<i64, D>> {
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
pub fn matrix_rank_with<T: Float, D: Device>(
    a: &Tensor<T, D>,
    options: RankOptions,
) -> Result<Tensor<i64, D>> {
    named("matrix_rank", || options.keeps(a, &svdvals(a)?, f64::INFINITY)?.sum(-1))
}
