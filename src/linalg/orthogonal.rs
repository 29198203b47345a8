//! QR, SVD and symmetric eigendecomposition, with a check on the results of a vendor's library.
//!
//! cuSOLVER computes a column's length from unscaled squares. If those squares are subnormal, as in
//! the tails of a Gaussian kernel, its Householder reflections are no longer orthogonal, and it
//! returns wrong results without an error. So each basis is tested for orthonormality. A matrix
//! that fails is factorised again: in `f64` if it was `f32`, and otherwise on the host.

use super::checks;
use super::retry::RetrySet;
use crate::backend::Method;
use crate::base::dtype::{DType, Float, Inexact, epsilon};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::{Cpu, Device};
use crate::random::Rng;
use crate::tensor::{Factors, Tensor};

/// The number of random vectors that test a basis. A single vector could miss the direction of an
/// error.
const PROBES: usize = 4;

/// The result of a QR, SVD or symmetric eigendecomposition.
pub(super) struct Orthogonal<T: Inexact, D: Device> {
    /// The singular values or eigenvalues as a column, or `R` with arbitrary values below its
    /// diagonal.
    pub core: Tensor<T, D>,
    /// `Q`, or `U` and `V`, or the eigenvectors.
    pub bases: Vec<Tensor<T, D>>,
    pub status: Tensor<i32, D>,
}

impl<T: Inexact, D: Device> Orthogonal<T, D> {
    /// Factorises `a`. The matrices must be finite, and scaled so that their largest elements are
    /// near 1.
    pub fn of(a: &Tensor<T, D>, method: Method) -> Result<Self> {
        if a.is_empty() || !a.is_factorized_by_vendor() {
            return Self::unchecked(a, method);
        }
        // Always compute the vectors, because the check needs them even if the caller wants only
        // values.
        let mut found = Self::unchecked(a, method.with_vectors())?;
        let mut is_wrong = found.status.not_equal(0)?;
        for basis in &found.bases {
            is_wrong |= !is_orthonormal(basis)?;
        }
        if is_wrong.any(..)?.item()?
            && let Some(retries) = RetrySet::of(&is_wrong)?
        {
            let (a, method) = (retries.take(a)?, method.with_vectors());
            tracing::debug!(matrices = a.shape()[0], ?method, "factorising again");
            match T::DTYPE.part() {
                DType::F32 => {
                    found.put(&retries, Orthogonal::of(&a.cast::<T::Double>(), method)?)?
                }
                _ => found.put(&retries, Orthogonal::unchecked(&a.to(&Cpu)?, method)?)?,
            }
        }
        Ok(found)
    }

    fn unchecked(a: &Tensor<T, D>, method: Method) -> Result<Self> {
        let [rows, columns] = checks::matrices(a)?;
        let Factors { matrices, mut floats, status, .. } = a.factorize(method, None)?;
        let core = match method {
            Method::Qr => matrices.narrowed(a.rank() - 2, 0..rows.min(columns)),
            _ => floats.remove(0),
        };
        let bases = if let Method::Eigh { .. } = method { vec![matrices] } else { floats };
        Ok(Self { core, bases, status })
    }

    fn put<W: Inexact, E: Device>(
        &mut self,
        retries: &RetrySet<D>,
        recomputed: Orthogonal<W, E>,
    ) -> Result<()> {
        self.status = retries.put(&self.status, &recomputed.status)?;
        let parts = self
            .bases
            .iter_mut()
            .zip(&recomputed.bases)
            .chain([(&mut self.core, &recomputed.core)]);
        for (all, part) in parts {
            *all = retries.put(all, &part.cast())?;
        }
        Ok(())
    }
}

/// Tests whether `qᵀ * q` leaves a few random vectors unchanged, up to rounding. It uses
/// element-wise products and sums, because `matmul` may be set to round its operands to TF32.
fn is_orthonormal<T: Inexact, D: Device>(q: &Tensor<T, D>) -> Result<Tensor<bool, D>> {
    let [rows, columns] = checks::matrices(q)?;
    let probes = Rng::new(0)
        .uniform::<T::Part>([PROBES, 1, columns], -1.0, 1.0)?
        .to(q.device())?
        .cast::<T>()
        .eval()?;
    let q = q.unsqueeze(-3)?;
    let back = (q.conj() * (&q * &probes).sum(Keep(-1))?).sum(Keep(-2))?;
    let allowed = 16.0 * (columns as f64 + (rows as f64).log2()) * epsilon::<T::Part>();
    (back - probes).modulus().square().sum([-3, -2, -1])?.less_equal(T::Part::of(allowed * allowed))
}
