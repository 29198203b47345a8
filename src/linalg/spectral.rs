//! Singular values and eigenvalues. NaN or an infinity in a matrix is an error.

use super::batch::small_or;
use super::checks;
use super::orthogonal::Orthogonal;
use super::tall::Tall;
use crate::backend::{Method, Routine};
use crate::base::call::call;
use crate::base::dtype::{Float, Inexact};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// The result of [`svd`]: `a = u * diag(s) * vt`, in the thin form.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd<T: Inexact, D: Device> {
    /// The left singular vectors, as columns.
    pub u: Tensor<T, D>,
    /// The singular values, the largest first.
    pub s: Tensor<T::Part, D>,
    /// The right singular vectors, as rows. The largest component of each is positive.
    pub vt: Tensor<T, D>,
}

/// The result of [`eigh`]: `a = vectors * diag(values) * vectorsᵀ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigh<T: Inexact, D: Device> {
    /// The eigenvalues, the lowest first.
    pub values: Tensor<T::Part, D>,
    /// The eigenvectors, as columns. The largest component of each is positive.
    pub vectors: Tensor<T, D>,
}

/// The singular vectors or eigenvectors, and the corresponding values.
type Spectrum<T, D> = (Vec<Tensor<T, D>>, Tensor<T, D>);

fn iterate<T: Inexact, D: Device>(a: &Tensor<T, D>, method: Method) -> Result<Spectrum<T, D>> {
    let unit = checks::finite(a)?.power_of_two();
    let Orthogonal { core, bases, status } = Orthogonal::of(&a.over_real(&unit)?, method)?;
    checks::converged(&status)?;
    Ok((bases, core.times_real(&unit)?.squeeze(-1)?.copy_row_major()?))
}

/// The sign, or the complex direction, of each column's largest component. Among nearly equal magnitudes the first one
/// decides, so that rounding cannot flip the sign of a symmetric vector.
pub(super) fn phases<T: Inexact, D: Device>(columns: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    if columns.is_empty() {
        return columns.sum(Keep(-2));
    }
    let threshold = columns.modulus().max(Keep(-2))? * T::Part::of(0.999);
    let largest_at = columns.modulus().greater_equal(threshold)?.cast::<u8>().argmax(Keep(-2))?;
    columns.take_along_axis(&largest_at, -2)?.direction()
}

/// Transposes wide matrices, so that they have at least as many rows as columns. Also returns
/// whether it did.
fn as_tall<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<(Tensor<T, D>, bool)> {
    let [rows, columns] = checks::matrices(a)?;
    Ok(if rows < columns { (a.adjoint()?, true) } else { (a.clone(), false) })
}

fn svd_of_tall<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Svd<T, D>> {
    if let Some(tall) = Tall::of(a)? {
        return tall.svd();
    }
    let [s, u, vt] = small_or(Routine::Svd { with_vectors: true }, a, None, || {
        let (bases, s) = iterate(a, Method::Svd { with_vectors: true })?;
        let signs = phases(&bases[1])?.conj();
        Ok([s, (&bases[0] * &signs).contiguous()?, (&bases[1] * signs).adjoint()?.contiguous()?])
    })?;
    Ok(Svd { u, s: s.re().eval()?, vt })
}

/// The thin singular value decomposition, as NumPy's `svd` with `full_matrices=False`.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[0.0, 2.0], [-3.0, 0.0], [0.0, 0.0]];
/// let svd = linalg::svd(&a)?;
/// assert!(svd.s.all_close(tensor![3.0, 2.0])?);
/// assert!((svd.u * svd.s).matmul(&svd.vt)?.all_close(&a)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if an element is not finite.
/// - [`Error::NotConverged`](crate::Error::NotConverged) if the iteration does not converge.
pub fn svd<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Svd<T, D>> {
    call("svd", &[a]).run(|| {
        let (tall, is_transposed) = as_tall(a)?;
        let found = svd_of_tall(&tall)?;
        if !is_transposed {
            return Ok(found);
        }
        let signs = phases(&found.u)?.conj();
        Ok(Svd {
            u: (found.vt.adjoint()? * &signs).contiguous()?,
            s: found.s,
            vt: (found.u * signs).adjoint()?.contiguous()?,
        })
    })
}

/// The singular values in descending order, without the vectors.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert!(linalg::svdvals(&tensor![[3.0, 4.0]])?.all_close(5.0)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`svd`].
#[doc(alias = "singular_values")]
pub fn svdvals<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T::Part, D>> {
    call("svdvals", &[a]).run(|| {
        let a = &as_tall(a)?.0;
        if let Some(tall) = Tall::of(a)? {
            return tall.svdvals();
        }
        let general = || Ok([iterate(a, Method::Svd { with_vectors: false })?.1]);
        small_or(Routine::Svd { with_vectors: false }, a, None, general)
            .and_then(|[values]| values.re().eval())
    })
}

/// The eigenvalues and eigenvectors of symmetric matrices. Only the lower triangle is read.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let a = tensor![[2.0, 1.0], [1.0, 2.0]];
/// let eigh = linalg::eigh(&a)?;
/// assert!(eigh.values.all_close(tensor![1.0, 3.0])?);
/// assert!(a.matmul(&eigh.vectors)?.all_close(eigh.vectors * eigh.values)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square, or a
///   lower triangle is not finite.
/// - [`Error::NotConverged`](crate::Error::NotConverged) if the iteration does not converge.
#[doc(alias = "symeig")]
pub fn eigh<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Eigh<T, D>> {
    call("eigh", &[a]).run(|| {
        checks::square(a)?;
        let [values, vectors] = small_or(Routine::Eigh { with_vectors: true }, a, None, || {
            let (bases, values) =
                iterate(&checks::lower_triangle(a)?, Method::Eigh { with_vectors: true })?;
            Ok([values, (phases(&bases[0])?.conj() * &bases[0]).contiguous()?])
        })?;
        Ok(Eigh { values: values.re().eval()?, vectors })
    })
}

/// The eigenvalues of symmetric matrices in ascending order, without the vectors. Only the lower
/// triangle is read.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// assert!(linalg::eigvalsh(&tensor![[0.0, 2.0], [2.0, 0.0]])?.all_close(tensor![-2.0, 2.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`eigh`].
pub fn eigvalsh<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T::Part, D>> {
    call("eigvalsh", &[a]).run(|| {
        checks::square(a)?;
        let general =
            || Ok([iterate(&checks::lower_triangle(a)?, Method::Eigh { with_vectors: false })?.1]);
        small_or(Routine::Eigh { with_vectors: false }, a, None, general)
            .and_then(|[values]| values.re().eval())
    })
}
