//! LU factorisation with partial pivoting, and the solutions, inverses and determinants built on
//! it.

use super::batch::small_or;
use super::checks;
use super::elimination::Elimination;
use super::extended::Extended;
use super::small::{self, SmallLu};
use super::triangular::for_right_sides;
use crate::backend::Routine;
use crate::base::call::call;
use crate::base::dtype::{DType, Inexact};
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

/// The result of [`lu`]: `a = p * l * u`, as in SciPy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lu<T: Inexact, D: Device> {
    /// A permutation matrix. It is pending, so it is computed only if it is used.
    pub p: Tensor<T, D>,
    /// Lower triangular, with ones on the diagonal.
    pub l: Tensor<T, D>,
    /// Upper triangular.
    pub u: Tensor<T, D>,
}

/// The result of [`lu_factor`]: square matrices in the form that solves systems quickly.
#[derive(Clone, Debug)]
pub struct LuFactor<T: Inexact, D: Device> {
    a: Tensor<T, D>,
    factors: Factors<T, D>,
}

#[derive(Clone, Debug)]
enum Factors<T: Inexact, D: Device> {
    Small(SmallLu),
    General(General<T, D>),
}

#[derive(Clone, Debug)]
enum General<T: Inexact, D: Device> {
    Plain(Box<Elimination<T, D>>),
    /// The host's solver works in `f64`, so `f32` is converted only once, and not around each step.
    Widened(Box<Elimination<T::Double, D>>),
}

impl<T: Inexact, D: Device> General<T, D> {
    fn of(a: &Tensor<T, D>) -> Result<Self> {
        Ok(match T::DTYPE.part() == DType::F32 && a.core().backend().is_host() {
            true => Self::Widened(Box::new(Elimination::of(&a.cast())?)),
            false => Self::Plain(Box::new(Elimination::of(a)?)),
        })
    }

    fn checked(self) -> Result<Self> {
        Ok(match self {
            Self::Plain(own) => Self::Plain(Box::new(own.checked()?)),
            Self::Widened(own) => Self::Widened(Box::new(own.checked()?)),
        })
    }

    fn solve(&self, columns: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        match self {
            Self::Plain(own) => own.solve(columns),
            Self::Widened(own) => Ok(own.solve(&columns.cast())?.cast()),
        }
    }
}

impl<T: Inexact, D: Device> LuFactor<T, D> {
    /// Returns what [`solve`] would for the matrices that were factorised.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) if `b` has another number of rows than
    /// the matrices, or their leading axes do not broadcast.
    #[doc(alias("lu_solve", "getrs"))]
    pub fn solve(&self, b: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        call("solve", &[&self.a, b]).run(|| match &self.factors {
            // For so small a matrix, factorising again costs little beside the general path's checks.
            Factors::Small(small) => small.solve(b).map_or_else(|| solve(&self.a, b), Ok),
            Factors::General(general) => {
                for_right_sides(&self.a, b, |columns| general.solve(columns))
            }
        })
    }
}

/// Factorises square matrices once, for right-hand sides that arrive one after another. For `n` rows,
/// this takes time in proportion to `n³`, and each solution then takes only `n²`.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let factors = linalg::lu_factor(&tensor![[0.0, 2.0], [4.0, 1.0]])?;
/// assert_eq!(factors.solve(&tensor![4.0, 6.0])?, tensor![1.0, 2.0]);
/// assert_eq!(factors.solve(&tensor![0.0, 4.0])?, tensor![1.0, 0.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::Singular`](crate::Error::Singular) if a pivot is exactly zero.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square.
#[doc(alias = "getrf")]
pub fn lu_factor<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<LuFactor<T, D>> {
    call("lu_factor", &[a]).run(|| {
        checks::square(a)?;
        let factors = match SmallLu::of(a) {
            Some(small) => Factors::Small(small),
            None => Factors::General(General::of(a)?.checked()?),
        };
        Ok(LuFactor { a: a.clone(), factors })
    })
}

/// A determinant as `sign * exp(log_abs_det)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slogdet<T: Inexact, D: Device> {
    /// 1 or -1, or for a complex matrix any number of modulus 1. A singular matrix has 0.
    pub sign: Tensor<T, D>,
    /// The logarithm of the magnitude.
    pub log_abs_det: Tensor<T::Part, D>,
}

/// Solves `a * x = b` for `x`.
///
/// `b` is one vector, or matrices whose leading axes broadcast against those of `a`. If a matrix
/// contains NaN or an infinity, its whole solution is NaN.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[0.0, 2.0], [4.0, 1.0]];
/// assert_eq!(linalg::solve(&a, &tensor![4.0, 6.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::Singular`](crate::Error::Singular) if a pivot is exactly zero. As in NumPy, rounding
///   can hide a singularity, so use [`lstsq`](super::lstsq) for a matrix that may be nearly
///   singular.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices of `a` are not
///   square.
/// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) if `a` and `b` differ in their number of
///   rows, or their leading axes do not broadcast.
#[doc(alias = "gesv")]
pub fn solve<T: Inexact, D: Device>(a: &Tensor<T, D>, b: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("solve", &[a, b]).run(|| match small::solve(a, b) {
        Some(solution) => Ok(solution),
        None => for_right_sides(a, b, |columns| {
            let general = || Ok([General::of(a)?.solve(columns)?]);
            let shape =
                [&columns.shape()[..columns.rank() - 2], &a.shape()[a.rank() - 2..]].concat();
            small_or(Routine::Solve, &a.broadcast_to(shape)?, Some(columns), general).map(|[x]| x)
        }),
    })
}

/// The inverse of each matrix. To multiply by an inverse, call [`solve`] instead, which is faster
/// and more accurate.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::inv(&tensor![[0.0, 2.0], [4.0, 0.0]])?, tensor![[0.0, 0.25], [0.5, 0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::Singular`](crate::Error::Singular) if a pivot is exactly zero.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square.
#[doc(alias = "inverse")]
pub fn inv<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("inv", &[a]).run(|| match SmallLu::of(a).and_then(|small| small.inverse(a)) {
        Some(inverse) => Ok(inverse),
        None => {
            let side = checks::square(a)?;
            let general = || {
                let identity = Tensor::eye(side)?.to(a.device())?;
                Ok([for_right_sides(a, &identity, |columns| General::of(a)?.solve(columns))?])
            };
            small_or(Routine::Solve, a, None, general).map(|[inverse]| inverse)
        }
    })
}

/// The LU factorisation with partial pivoting, for matrices of any shape. To solve systems, use
/// [`lu_factor`] instead.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[1.0, 2.0], [4.0, 4.0]];
/// let lu = linalg::lu(&a)?;
/// assert_eq!(lu.u, tensor![[4.0, 4.0], [0.0, 1.0]]);
/// assert_eq!(lu.p.matmul(&lu.l)?.matmul(&lu.u)?, a);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::Singular`](crate::Error::Singular) if a pivot is exactly zero.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if an element is not finite.
pub fn lu<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Lu<T, D>> {
    call("lu", &[a]).run(|| {
        let ([rows, columns], elimination) = (checks::matrices(a)?, Elimination::of(a)?);
        checks::finite(a)?;
        let (mut packed, mut order) = (elimination.packed.clone(), elimination.order.clone());
        let mut pivots = elimination.pivots()?;
        if let Some(retries) = elimination.unreliable_matrices()? {
            let found = elimination.refactorize(&retries)?;
            packed = retries.patch(&packed, found.iter().flat_map(|found| found.0.rounded()))?;
            order = retries
                .patch(&order, found.iter().flat_map(|found| &found.1).map(|&row| row as i64))?;
            pivots = elimination.is_unreliable()?.unsqueeze(-1)?.select(T::one(), pivots)?;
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

/// The determinant. A singular matrix gives 0, not an error. A matrix that contains NaN or an
/// infinity gives NaN.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert_eq!(linalg::det(&tensor![[1.0, 2.0], [4.0, 4.0]])?.item()?, -4.0);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square.
#[doc(alias = "determinant")]
pub fn det<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    call("det", &[a]).run(|| {
        if let Some(det) = small::det(a) {
            return Ok(det);
        }
        checks::square(a)?;
        let [det] = small_or(Routine::Det, a, None, || {
            let elimination = Elimination::of(a)?;
            // Adding 0 turns -0 into 0.
            let det =
                elimination.determinant_factors()?.prod(-1)? * elimination.parity()? + T::zero();
            elimination.correct_determinants([det], |det| [det.rounded()])
        })?;
        Ok(det)
    })
}

/// The sign of the determinant and the logarithm of its magnitude. Use it where [`det`] would
/// overflow or underflow.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let found = linalg::slogdet(&tensor![[0.0, 1.0], [1.0, 0.0]])?;
/// assert_eq!((found.sign.item()?, found.log_abs_det.item()?), (-1.0, 0.0));
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square.
#[doc(alias = "logdet")]
pub fn slogdet<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Slogdet<T, D>> {
    call("slogdet", &[a]).run(|| {
        if let Some([sign, log_abs_det]) = small::sign_and_log(a) {
            return Ok(Slogdet { sign, log_abs_det: log_abs_det.re() });
        }
        checks::square(a)?;
        let [sign, log_abs_det] = small_or(Routine::Slogdet, a, None, || {
            let elimination = Elimination::of(a)?;
            let pivots = elimination.determinant_factors()?;
            // Adding 0 turns -0 into 0.
            let signs = pivots.equal(T::zero())?.select(T::zero(), pivots.direction()?)?;
            let sign = signs.prod(-1)? * elimination.parity()? + T::zero();
            let found = [sign, pivots.modulus().log().sum(-1)?.cast()];
            elimination.correct_determinants(found, Extended::sign_and_log)
        })?;
        Ok(Slogdet { sign, log_abs_det: log_abs_det.re() })
    })
}
