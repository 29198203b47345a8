//! Matrix products and factorisations.
//!
//! `gemm` multiplies matrices, and `gemv` is its fast path for a matrix times a vector. `matrix`
//! finds the address of an element for both. `factorize` calls faer, and `svd` adds a check to
//! faer's singular value decomposition.

#[cfg(feature = "linalg")]
pub(crate) mod factorize;
pub(crate) mod gemm;
pub(crate) mod gemv;
mod matrix;
#[cfg(feature = "linalg")]
mod svd;
