//! Matrix products and factorisations.
//!
//! `gemm` multiplies matrices. Its fast paths are `gemv` and `gevm` for a matrix and a vector, and
//! `tiny` for a few elements. `matrix` finds the address of an element for all of them. `factorize`
//! calls faer, and `svd` adds a check to faer's singular value decomposition. `small` has plain
//! loops for small matrices, and `distance` computes the distances between rows and columns.
//! `banded` multiplies by a banded matrix. `eig` finds the eigenvalues of general matrices, and `field` names the
//! two types that faer works in.

pub(crate) mod banded;
mod distance;
#[cfg(feature = "linalg")]
mod eig;
#[cfg(feature = "linalg")]
pub(crate) mod factorize;
#[cfg(feature = "linalg")]
mod field;
pub(crate) mod gemm;
pub(crate) mod gemv;
pub(crate) mod gevm;
pub(crate) mod matrix;
#[cfg(feature = "linalg")]
pub(crate) mod small;
#[cfg(feature = "linalg")]
mod svd;
pub(crate) mod tiny;
