//! Matrix products and factorisations.
//!
//! `gemm` multiplies matrices. Its fast paths are `gemv` and `gevm` for a matrix and a vector, and
//! `tiny` for a few elements. `matrix` finds the address of an element for all of them. `distance`
//! computes the distances between rows and columns, and `banded` multiplies by a banded matrix.
//!
//! `factorize` runs the factorisations, which build on faer in the two types that `field` names. `panels`
//! shares `lu`, `cholesky` and `qr` among threads. `svd` adds a check to faer's singular value
//! decomposition, and `eig` finds the eigenvalues of general matrices. `substitution` solves triangular
//! systems. `small` has plain loops for small matrices.

pub(crate) mod banded;
#[cfg(feature = "linalg")]
mod cholesky;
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
#[cfg(feature = "linalg")]
mod lu;
pub(crate) mod matrix;
#[cfg(feature = "linalg")]
mod panels;
#[cfg(feature = "linalg")]
mod qr;
#[cfg(feature = "linalg")]
pub(crate) mod small;
#[cfg(feature = "linalg")]
mod substitution;
#[cfg(feature = "linalg")]
mod svd;
pub(crate) mod tiny;
