//! The factorisations that give orthonormal columns, checked where a vendor's library does them.
//!
//! cuSOLVER finds the length of a column from plain squares. Where those are subnormal, as for the tails of
//! a Gaussian kernel, a reflection is no longer orthogonal, and vectors and values go wrong with no error.
//! Such matrices are done again: in `f64` if they were `f32`, and otherwise on the host.

use super::checks;
use super::extended::Redone;
use crate::backend::Method;
use crate::base::dtype::{DType, Float, epsilon};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::{Cpu, Device};
use crate::random::Rng;
use crate::tensor::{Factors, Tensor};

/// How many vectors a factor is tried on. One alone could happen to miss the direction of an error.
const PROBES: usize = 4;

/// What a [`Method`] other than elimination finds.
pub(super) struct Orthogonal<T: Float, D: Device> {
    /// The singular values or eigenvalues as a column, or `R` with anything below its diagonal.
    pub core: Tensor<T, D>,
    /// `Q`, or `U` and `V`, or the eigenvectors.
    pub bases: Vec<Tensor<T, D>>,
    pub status: Tensor<i32, D>,
}

impl<T: Float, D: Device> Orthogonal<T, D> {
    /// Of finite matrices whose largest elements are near 1.
    pub fn of(a: &Tensor<T, D>, method: Method) -> Result<Self> {
        if a.is_empty() || !a.is_factorized_by_vendor() {
            return Self::unchecked(a, method);
        }
        // The values can only be judged by their vectors.
        let mut found = Self::unchecked(a, method.with_vectors())?;
        let mut is_wrong = found.status.not_equal(0)?;
        for basis in &found.bases {
            is_wrong |= !is_orthonormal(basis)?;
        }
        if is_wrong.any(..)?.item()?
            && let Some(redone) = Redone::of(&is_wrong)?
        {
            let (a, method) = (redone.take(a)?, method.with_vectors());
            tracing::debug!(matrices = a.shape()[0], ?method, "factorising again");
            match T::DTYPE {
                DType::F32 => found.put(&redone, Orthogonal::of(&a.cast::<f64>(), method)?)?,
                _ => found.put(&redone, Orthogonal::unchecked(&a.to(&Cpu)?, method)?)?,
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

    fn put<W: Float, E: Device>(
        &mut self,
        redone: &Redone<D>,
        again: Orthogonal<W, E>,
    ) -> Result<()> {
        self.status = redone.put(&self.status, &again.status)?;
        let parts = self.bases.iter_mut().zip(&again.bases).chain([(&mut self.core, &again.core)]);
        for (all, part) in parts {
            *all = redone.put(all, &part.cast())?;
        }
        Ok(())
    }
}

/// Whether `qᵀ * q` leaves a few random vectors as they are, up to rounding. Sums stand in for
/// products, which may be set to round their factors.
fn is_orthonormal<T: Float, D: Device>(q: &Tensor<T, D>) -> Result<Tensor<bool, D>> {
    let [rows, columns] = checks::matrices(q)?;
    let probes =
        Rng::new(0).uniform::<T>([PROBES, 1, columns], -1.0, 1.0)?.to(q.device())?.eval()?;
    let q = q.unsqueeze(-3)?;
    let back = (&q * (&q * &probes).sum(Keep(-1))?).sum(Keep(-2))?;
    let allowed = 16.0 * (columns as f64 + (rows as f64).log2()) * epsilon::<T>();
    (back - probes).square().sum([-3, -2, -1])?.less_equal(T::of(allowed * allowed))
}
