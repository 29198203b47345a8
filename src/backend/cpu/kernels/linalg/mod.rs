//! Matrix products and factorisations.

#[cfg(feature = "linalg")]
pub(crate) mod factorize;
pub(crate) mod gemm;
pub(crate) mod gemv;
mod matrix;
#[cfg(feature = "linalg")]
mod svd;
