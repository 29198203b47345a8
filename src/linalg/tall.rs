//! Matrices with far more rows than columns, factorised through their Gram matrix `aᵀ * a`.
//!
//! The Cholesky factor of the Gram matrix is the `R` of a QR factorisation, and `Q` is `a * R⁻¹`.
//! That takes two matrix products, where Householder reflections pass over the matrix once for each
//! column. But the Gram matrix squares the condition number, so it is computed in `f64`, a second
//! round repairs the first where that is needed, and an ill-conditioned matrix is left to the general
//! path. The small factors are worked out on the host.

use super::{Lstsq, Qr, Svd};
use super::{TriangularOptions, cholesky, solve_triangular_with, svd, svdvals};
use crate::backend::ordinary_range;
use crate::base::dtype::{DType, Inexact};
use crate::base::error::{Error, Result};
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;

const MIN_ROWS: usize = 1024;
const MIN_ASPECT: usize = 8;
const MAX_COLUMNS: usize = 256;
/// The condition numbers up to which the results keep nearly all digits of `f64`, and of `f32`
/// without a second round. Each is that of the matrix with its columns scaled to length 1.
const MAX_CONDITION: f64 = 256.0;
const MAX_SINGLE_CONDITION: f64 = 1000.0;

/// The factors of a tall matrix. `Q` is `basis * inverse`, which is left to whoever needs it.
pub(super) struct Tall<D: Device> {
    basis: Tensor<f64, D>,
    inverse: Tensor<f64>,
    r: Tensor<f64>,
    is_single: bool,
}

impl<D: Device> Tall<D> {
    /// Returns `None` unless `a` is one real, tall, finite and well-conditioned matrix.
    pub fn of<T: Inexact>(a: &Tensor<T, D>) -> Result<Option<Self>> {
        match *a.shape() {
            [rows, columns @ 1..=MAX_COLUMNS]
                if rows >= MIN_ROWS.max(MIN_ASPECT * columns)
                    && a.has_f64()
                    && !T::DTYPE.is_complex() =>
            {
                Self::of_wide(a.cast().eval()?, T::DTYPE == DType::F32)
            }
            _ => Ok(None),
        }
    }

    fn of_wide(basis: Tensor<f64, D>, is_single: bool) -> Result<Option<Self>> {
        let gram = basis.t().matmul(&basis)?.to(&Cpu)?;
        let squares = gram.diagonal(0, 0, 1)?;
        if !squares.iter()?.all(|square| ordinary_range(DType::F64, 2).contains(square)) {
            return Ok(None);
        }
        let lower = match cholesky(&gram) {
            Err(Error::NotPositiveDefinite { .. }) => return Ok(None),
            lower => lower?,
        };
        let identity = Tensor::eye(squares.numel())?;
        let inverse =
            solve_triangular_with(&lower, &identity, TriangularOptions::new().lower(true))?;
        let condition = (&inverse * squares.sqrt()).norm(..)?.item()?;
        let limit = if is_single { MAX_SINGLE_CONDITION } else { MAX_CONDITION };
        Ok((condition <= limit).then(|| Self {
            basis,
            inverse: inverse.t(),
            r: lower.t(),
            is_single,
        }))
    }

    /// `basis * inverse * factor`.
    fn q_times(&self, factor: Option<&Tensor<f64>>) -> Result<Tensor<f64, D>> {
        let right =
            factor.map_or(Ok(self.inverse.clone()), |factor| self.inverse.matmul(factor))?;
        self.basis.matmul(&self.uploaded(right)?)
    }

    fn uploaded<T: Inexact>(&self, small: Tensor<f64>) -> Result<Tensor<T, D>> {
        small.cast::<T>().copy_row_major()?.to(self.basis.device())?.eval()
    }

    /// Factorises `Q` once more if it is not yet orthonormal to the precision of the result.
    fn repaired(self) -> Result<Self> {
        if self.is_single {
            return Ok(self);
        }
        let again =
            Self::of_wide(self.q_times(None)?, false)?.expect("the columns are nearly orthonormal");
        Ok(Self { r: again.r.matmul(&self.r)?, ..again })
    }

    pub fn qr<T: Inexact>(self) -> Result<Qr<T, D>> {
        let tall = self.repaired()?;
        Ok(Qr { q: tall.q_times(None)?.cast().eval()?, r: tall.uploaded(tall.r.triu(0)?)? })
    }

    pub fn svd<T: Inexact>(self) -> Result<Svd<T, D>> {
        let tall = self.repaired()?;
        let Svd { u, s, vt } = svd(&tall.r)?;
        Ok(Svd {
            u: tall.q_times(Some(&u))?.cast().eval()?,
            s: tall.uploaded(s)?,
            vt: tall.uploaded(vt)?,
        })
    }

    /// Whether every singular value is sure to be above `rtol` times the largest. The Frobenius
    /// norms bound their ratio without an SVD.
    pub fn keeps_all(&self, rtol: Option<f64>) -> Result<bool> {
        let condition = (self.r.norm(..)? * self.inverse.norm(..)?).item()?;
        Ok(rtol.is_none_or(|rtol| condition * rtol < 0.5))
    }

    /// `R⁻¹ * Qᵀ`.
    pub fn pinv<T: Inexact>(self) -> Result<Tensor<T, D>> {
        let first = (!self.is_single).then(|| self.inverse.clone());
        let tall = self.repaired()?;
        let r_inverse =
            first.map_or(Ok(tall.inverse.clone()), |first| first.matmul(&tall.inverse))?;
        let left = tall.uploaded::<f64>(r_inverse.matmul(&tall.inverse.t())?)?;
        left.matmul(&tall.basis.t())?.cast().eval()
    }

    pub fn svdvals<T: Inexact>(self) -> Result<Tensor<T, D>> {
        let tall = self.repaired()?;
        tall.uploaded(svdvals(&tall.r)?)
    }

    /// Solves the normal equations for the matrix `b`. Returns `None` if `rtol` would discard a
    /// singular value.
    pub fn lstsq<T: Inexact>(
        self,
        b: &Tensor<T, D>,
        rtol: Option<f64>,
    ) -> Result<Option<Lstsq<T, D>>> {
        let (a, b) = (self.basis.clone(), b.cast::<f64>());
        let (unit, inverse) =
            (b.unit(-2)?, self.uploaded::<f64>(self.inverse.matmul(&self.inverse.t())?)?);
        let b = (b / &unit).eval()?;
        let step = |error: &Tensor<f64, D>| inverse.matmul(&a.t().matmul(error)?);
        let mut solution = step(&b)?;
        if !self.is_single {
            // One step of iterative refinement recovers what squaring the condition number has lost.
            solution = (step(&(&b - a.matmul(&solution)?))? + solution).eval()?;
        }
        let residuals = ((b - a.matmul(&solution)?) * &unit).square().sum(0)?;

        let tall = self.repaired()?;
        let values = svdvals(&tall.r)?;
        if rtol.is_some_and(|rtol| values[[values.numel() - 1]] <= rtol * values[[0]]) {
            return Ok(None);
        }
        Ok(Some(Lstsq {
            solution: (solution * unit).cast().eval()?,
            residuals: residuals.cast().eval()?,
            rank: Tensor::scalar(values.numel() as i64).to(a.device())?,
            singular_values: tall.uploaded(values)?,
        }))
    }
}
