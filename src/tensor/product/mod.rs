//! Products of vectors, matrices and tensors.

pub(super) mod einsum;
#[cfg(feature = "linalg")]
pub(super) mod factorize;
pub(super) mod matmul;
pub(super) mod multilinear;
