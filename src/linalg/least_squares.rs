//! What follows from the singular values that are not negligible.

use super::checks;
use super::pseudo_inverse::{Cutoff, PseudoInverse, is_kept};
use super::spectral::svdvals;
use crate::base::call::call;
use crate::base::dtype::{Float, epsilon};
use crate::base::error::{Error, Result};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// On a device without `f64`, the usual tolerance would drop real directions of a table with a million rows.
const LOOSEST_SOLVING_RTOL: f64 = 1e-4;

/// Which singular values count as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct RankOptions {
    rtol: Option<f64>,
}

impl RankOptions {
    /// For [`matrix_rank`], those up to the largest times the type's epsilon times the larger extent, as in NumPy.
    ///
    /// [`lstsq`] and [`pinv`] first bring the columns to equal lengths, so that their units do not matter,
    /// and then drop only what rounding can explain.
    pub fn new() -> Self {
        Self::default()
    }

    /// Those up to this fraction of the largest, of the matrix as it is.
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

    /// The pseudo-inverse of `a`, worked out in `W`.
    fn invert<W: Float, T: Float, D: Device>(
        self,
        a: &Tensor<T, D>,
    ) -> Result<PseudoInverse<W, D>> {
        let [rows, columns] = checks::matrices(a)?;
        // The elements' own rounding does not add up along a column, but the factorisation's does.
        let of_elements = epsilon::<T>() * rows.min(columns).max(8) as f64;
        let of_work = epsilon::<W>() * rows.max(columns) as f64;
        let usual = Cutoff::Scaled(of_elements.max(of_work).min(LOOSEST_SOLVING_RTOL));
        PseudoInverse::of(&a.cast(), self.checked()?.map_or(usual, Cutoff::Plain))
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
    /// The rank that `a` was taken to have.
    pub rank: Tensor<i64, D>,
    /// The singular values of `a`.
    pub singular_values: Tensor<T, D>,
}

/// The least-squares solution of `a * x = b`, for `a` of any shape and rank. `b` is as for [`solve`](super::solve).
///
/// If `a` has full rank, the units of its columns do not affect the result. `f32` is worked on in `f64`
/// where the device has it.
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
    call("lstsq", &[a, b]).run(|| {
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
        if a.has_f64() { fit::<f64, T, D>(a, b, options) } else { fit::<f32, T, D>(a, b, options) }
    })
}

/// The Moore-Penrose inverse. Its rank is found as for [`lstsq`].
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
    call("pinv", &[a]).run(|| match a.has_f64() {
        true => options.invert::<f64, T, D>(a)?.matrix()?.cast().eval(),
        false => options.invert::<f32, T, D>(a)?.matrix()?.cast().eval(),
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
    call("matrix_rank", &[a]).run(|| {
        let [rows, columns] = checks::matrices(a)?;
        let rtol = options.checked()?.unwrap_or(epsilon::<T>() * rows.max(columns) as f64);
        // The singular values themselves could overflow.
        is_kept(&svdvals(&(a / checks::finite(a)?.power_of_two()))?, rtol)?.sum(-1)
    })
}
