//! The QR factorisation.

use super::batch::small_or;
use super::checks;
use super::orthogonal::Orthogonal;
use super::tall::Tall;
use crate::backend::{Method, Routine};
use crate::base::call::call;
use crate::base::dtype::Inexact;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

/// The result of [`qr`]: `a = q * r`, in the thin (reduced) form.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Qr<T: Inexact, D: Device> {
    /// Orthonormal columns, as many as the smaller extent of `a`.
    pub q: Tensor<T, D>,
    /// Upper triangular, with no negative element on the diagonal.
    pub r: Tensor<T, D>,
}

/// The thin QR factorisation, by Householder reflections.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let qr = linalg::qr(&tensor![[3.0], [4.0]])?;
/// assert!(qr.q.all_close(tensor![[0.6], [0.8]])? && qr.r.all_close(5.0)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if an element is not finite.
#[doc(alias = "geqrf")]
pub fn qr<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Qr<T, D>> {
    call("qr", &[a]).run(|| {
        checks::matrices(a)?;
        if let Some(tall) = Tall::of(a)? {
            return tall.qr();
        }
        let [q, r] = small_or(Routine::Qr, a, None, || {
            checks::finite(a)?;
            // Scaling a column changes only that column of `r`.
            let unit = a.unit(-2)?;
            let Orthogonal { core: r, bases, .. } =
                Orthogonal::of(&a.over_real(&unit)?, Method::Qr)?;
            let signs = r.diagonal(0, -2, -1)?.direction()?.eval()?;
            Ok([
                (&bases[0] * signs.unsqueeze(-2)?).contiguous()?,
                with_real_diagonal(&(r * signs.conj().unsqueeze(-1)?).times_real(&unit)?)?
                    .contiguous()?,
            ])
        })?;
        Ok(Qr { q, r })
    })
}

/// The upper triangle, without the rounding errors in the imaginary parts of its diagonal.
fn with_real_diagonal<T: Inexact, D: Device>(r: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    checks::lower_triangle(&r.swap_axes(-1, -2)?)?.swap_axes(-1, -2)
}
