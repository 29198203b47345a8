//! Eigenvalues of general matrices, which are always computed on the host.

use num_complex::Complex;

use super::checks;
use super::spectral::phases;
use crate::backend::Method;
use crate::base::call::call;
use crate::base::dtype::{ComplexPart, Inexact};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;

/// The result of [`eig`]: `a * vectors = vectors * diag(values)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eig<T: ComplexPart, D: Device> {
    /// The eigenvalues, in no particular order. Those of a real matrix either have no imaginary part,
    /// or come in conjugate pairs.
    pub values: Tensor<Complex<T>, D>,
    /// The eigenvectors, as columns of length 1. The largest component of each is real and positive.
    pub vectors: Tensor<Complex<T>, D>,
}

/// The eigenvalues, followed by the eigenvectors if they are wanted.
fn decompose<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    with_vectors: bool,
) -> Result<Vec<Tensor<Complex<f64>>>> {
    checks::square(a)?;
    let a = a.to(&Cpu)?.cast::<T::Double>();
    let unit = checks::finite(&a)?.power_of_two();
    let factors = a.over_real(&unit)?.core().factorize(Method::Eig { with_vectors }, None)?;
    checks::converged(&a.wrap(factors.status))?;
    let mut found: Vec<Tensor<_>> = factors.outputs.into_iter().map(|core| a.wrap(core)).collect();
    found[0] = found[0].times_real(&unit)?.squeeze(-1)?;
    Ok(found)
}

/// The eigenvalues and the right eigenvectors of any square matrices. For symmetric or Hermitian ones,
/// [`eigh`](super::eigh) is faster and more accurate.
///
/// **This runs on the host for every device**, so a GPU's matrices are copied there and back.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let rotation = tensor![[0.0, -1.0], [1.0, 0.0]];
/// let eig = linalg::eig(&rotation)?;
/// assert!(eig.values.im().abs().all_close(1.0)?);
/// assert!(rotation.cast().matmul(&eig.vectors)?.all_close(eig.vectors * eig.values)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the matrices are not square, or an
///   element is not finite.
/// - [`Error::NotConverged`](crate::Error::NotConverged) if the iteration does not converge.
#[doc(alias = "geev")]
pub fn eig<T: Inexact<Part: ComplexPart>, D: Device>(a: &Tensor<T, D>) -> Result<Eig<T::Part, D>> {
    call("eig", &[a]).run(|| {
        let found = decompose(a, true)?;
        let vectors = found[1].over_real(&found[1].norm(Keep(-2))?)?.eval()?;
        let vectors = phases(&vectors)?.conj() * vectors;
        Ok(Eig {
            values: found[0].cast().copy_row_major()?.to(a.device())?,
            vectors: vectors.cast().copy_row_major()?.to(a.device())?,
        })
    })
}

/// The eigenvalues of any square matrices, without the vectors. Like [`eig`], it runs on the host.
///
/// ```
/// # use strida::{linalg, prelude::*};
/// let values = linalg::eigvals(&tensor![[2.0, 5.0], [0.0, 3.0]])?;
/// assert!(values.re().sort(0)?.all_close(tensor![2.0, 3.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`eig`].
pub fn eigvals<T: Inexact<Part: ComplexPart>, D: Device>(
    a: &Tensor<T, D>,
) -> Result<Tensor<Complex<T::Part>, D>> {
    call("eigvals", &[a]).run(|| decompose(a, false)?[0].cast().copy_row_major()?.to(a.device()))
}
