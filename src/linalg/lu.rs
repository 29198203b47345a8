//! Gaussian elimination with partial pivoting, and what follows from it.

use super::checks;
use super::triangular::{TriangularOptions, for_right_sides, substitute};
use crate::backend::Method;
use crate::device::Device;
use crate::dtype::Float;
use crate::error::{Result, named};
use crate::layout::Keep;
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

struct Elimination<T: Float, D: Device> {
    /// `L` below the diagonal, and `U` from there on.
    packed: Tensor<T, D>,
    /// The row of the input that each row came from, as a column.
    order: Tensor<i64, D>,
    swaps: Tensor<i64, D>,
    /// For each matrix, with two axes of length 1. A pivot search can lose NaN, so this puts it back.
    is_finite: Tensor<bool, D>,
}

impl<T: Float, D: Device> Elimination<T, D> {
    fn of(a: &Tensor<T, D>) -> Result<Self> {
        let ([rows, _], factors) = (checks::matrices(a)?, a.factorize(Method::Lu, None)?);
        let mut order = factors.integers[0].clone().known_below(rows);
        if a.is_empty() {
            order = a.counting(0, rows)?.unsqueeze(1)?.broadcast_to(order.shape())?;
        }
        Ok(Self {
            packed: factors.matrices,
            order,
            swaps: factors.integers[1].squeeze([-2, -1])?,
            is_finite: a.is_finite().all(Keep([-2, -1]))?,
        })
    }

    fn pivots(&self) -> Result<Tensor<T, D>> {
        self.is_finite.squeeze(-1)?.select(self.packed.diagonal(0, -2, -1)?, T::nan())
    }

    fn solve(&self, columns: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let order =
            self.order.broadcast_to([&columns.shape()[..columns.rank() - 1], &[1]].concat())?;
        let lower = TriangularOptions::new().lower(true).unit_diagonal(true);
        let halfway = substitute(&self.packed, &columns.take_along_axis(&order, -2)?, lower)?;
        let solution = substitute(&self.packed, &halfway, TriangularOptions::new())?;
        // Last, so that a GPU has all its work before this waits for it.
        checks::pivots(&self.pivots()?)?;
        self.is_finite.select(solution, T::nan())
    }

    /// The pivots with all that follow a zero as ones, and the sign of the row order.
    fn determinant_factors(&self) -> Result<(Tensor<T, D>, Tensor<T, D>)> {
        let pivots = self.pivots()?;
        let is_zero = pivots.equal(T::zero())?;
        let follows_zero = is_zero.cumsum(-1)?.greater(is_zero.cast())?;
        let parity = (&self.swaps & 1).equal(0)?.select(T::one(), -T::one())?;
        Ok((follows_zero.select(T::one(), pivots)?, parity))
    }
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
    named("solve", || for_right_sides(a, b, |columns| Elimination::of(a)?.solve(columns)))
}

/// The inverse, with the errors of [`solve`]. To multiply by it, that call is faster and more accurate.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::inv(&tensor![[0.0, 2.0], [4.0, 0.0]])?, tensor![[0.0, 0.25], [0.5, 0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn inv<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    named("inv", || solve(a, &Tensor::eye(checks::square(a)?)?.to(a.device())?))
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
    named("lu", || {
        let ([rows, columns], Elimination { packed, order, .. }) =
            (checks::matrices(a)?, Elimination::of(a)?);
        checks::finite(a)?;
        checks::pivots(&packed.diagonal(0, -2, -1)?)?;
        let (steps, last) = (rows.min(columns), a.rank() - 1);
        let row = a.counting(0, rows)?.unsqueeze(1)?;
        let is_diagonal = row.equal(a.counting(0, steps)?)?;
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
    named("det", || {
        checks::square(a)?;
        let (pivots, parity) = Elimination::of(a)?.determinant_factors()?;
        let plain = pivots.prod(-1)? * &parity;
        // A partial product can leave the type's range where the whole does not.
        let Slogdet { sign, log_abs_det } = by_logarithms(&pivots, &parity)?;
        (plain.is_finite() & plain.not_equal(T::zero())?).select(plain, sign * log_abs_det.exp())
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
    named("slogdet", || {
        checks::square(a)?;
        let (pivots, parity) = Elimination::of(a)?.determinant_factors()?;
        by_logarithms(&pivots, &parity)
    })
}

fn by_logarithms<T: Float, D: Device>(
    pivots: &Tensor<T, D>,
    parity: &Tensor<T, D>,
) -> Result<Slogdet<T, D>> {
    // Adding 0 turns -0 into 0.
    Ok(Slogdet {
        sign: pivots.sign().prod(-1)? * parity + T::zero(),
        log_abs_det: pivots.abs().log().sum(-1)?,
    })
}
