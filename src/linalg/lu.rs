//! Gaussian elimination with partial pivoting, and what follows from it.

use super::checks;
use super::elimination::Elimination;
use super::extended::Extended;
use super::triangular::for_right_sides;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

/// `a = p * l * u`, as SciPy has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lu<T: Float, D: Device> {
    /// A permutation matrix. It is pending, and takes no room unless it is used.
    pub p: Tensor<T, D>,
    /// Lower triangular, with ones on the diagonal.
    pub l: Tensor<T, D>,
    /// Upper triangular.
    pub u: Tensor<T, D>,
}

/// A determinant as `sign * exp(log_abs_det)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slogdet<T: Float, D: Device> {
    /// 1 or -1, or 0 for a singular matrix.
    pub sign: Tensor<T, D>,
    /// The logarithm of the magnitude.
    pub log_abs_det: Tensor<T, D>,
}

/// The `x` for which `a * x = b`. `b` is one vector, or matrices whose leading axes broadcast against those of `a`.
///
/// A pivot of exactly zero is [`Error::Singular`](crate::Error::Singular). Rounding can hide that, as
/// in NumPy, so use [`lstsq`](super::lstsq) on a matrix that may be close to singular. NaN or an
/// infinity in a matrix makes all of its solution NaN.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[0.0, 2.0], [4.0, 1.0]];
/// assert_eq!(linalg::solve(&a, &tensor![4.0, 6.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn solve<T: Float, D: Device>(a: &Tensor<T, D>, b: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("solve", &[a, b])
        .run(|| for_right_sides(a, b, |columns| Elimination::of(a)?.solve(columns)))
}

/// The inverse, with the errors of [`solve`]. To multiply by it, that call is faster and more accurate.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::inv(&tensor![[0.0, 2.0], [4.0, 0.0]])?, tensor![[0.0, 0.25], [0.5, 0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn inv<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("inv", &[a]).run(|| solve(a, &Tensor::eye(checks::square(a)?)?.to(a.device())?))
}

/// The LU factors of finite matrices of any shape. A zero pivot is [`Error::Singular`](crate::Error::Singular).
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[1.0, 2.0], [4.0, 4.0]];
/// let lu = linalg::lu(&a)?;
/// assert_eq!(lu.u, tensor![[4.0, 4.0], [0.0, 1.0]]);
/// assert_eq!(lu.p.matmul(&lu.l)?.matmul(&lu.u)?, a);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn lu<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Lu<T, D>> {
    call("lu", &[a]).run(|| {
        let ([rows, columns], elimination) = (checks::matrices(a)?, Elimination::of(a)?);
        checks::finite(a)?;
        let (mut packed, mut order) = (elimination.packed.clone(), elimination.order.clone());
        let mut pivots = elimination.pivots()?;
        if let Some(redone) = elimination.doubtful()? {
            let found = elimination.redo(&redone)?;
            packed = redone.patch(&packed, found.iter().flat_map(|found| found.0.rounded()))?;
            order = redone
                .patch(&order, found.iter().flat_map(|found| &found.1).map(|&row| row as i64))?;
            pivots = elimination.is_doubtful()?.unsqueeze(-1)?.select(T::one(), pivots)?;
        }
        checks::pivots(&pivots)?;
        let (steps, last) = (rows.min(columns), a.rank() - 1);
        let row = a.index_range(0, rows)?.unsqueeze(1)?;
        let is_diagonal = row.equal(a.index_range(0, steps)?)?;
        Ok(Lu {
            p: row.equal(order.swap_axes(-1, -2)?)?.cast(),
            l: is_diagonal
                .select(T::one(), packed.narrowed(last, 0..steps).tril(0)?)?
                .contiguous()?,
            u: packed.narrowed(last - 1, 0..steps).triu(0)?.contiguous()?,
        })
    })
}

/// The determinant. That of a singular matrix is 0, not an error. That of one that is not finite is NaN.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::det(&tensor![[1.0, 2.0], [4.0, 4.0]])?.item()?, -4.0);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn det<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("det", &[a]).run(|| {
        checks::square(a)?;
        let elimination = Elimination::of(a)?;
        // Adding 0 turns -0 into 0.
        let det = elimination.determinant_factors()?.prod(-1)? * elimination.parity()? + T::zero();
        elimination.mend([det], |det| [det.rounded()]).map(|[det]| det)
    })
}

/// The sign and the logarithm of the determinant, which overflows far later than [`det`].
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let found = linalg::slogdet(&tensor![[0.0, 1.0], [1.0, 0.0]])?;
/// assert_eq!((found.sign.item()?, found.log_abs_det.item()?), (-1.0, 0.0));
/// # Ok::<(), strida::Error>(())
/// ```
pub fn slogdet<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Slogdet<T, D>> {
    call("slogdet", &[a]).run(|| {
        checks::square(a)?;
        let elimination = Elimination::of(a)?;
        let pivots = elimination.determinant_factors()?;
        // Adding 0 turns -0 into 0.
        let sign = pivots.sign().prod(-1)? * elimination.parity()? + T::zero();
        let found = [sign, pivots.abs().log().sum(-1)?];
        let [sign, log_abs_det] = elimination.mend(found, Extended::sign_and_log)?;
        Ok(Slogdet { sign, log_abs_det })
    })
}
