//! For each job, which kernels run, on how many blocks, and with what arguments.

#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(super) mod factorize;
pub(super) mod gemm;
pub(super) mod map;
pub(super) mod normalize;
pub(super) mod operands;
pub(super) mod reduce;
#[cfg(all(test, feature = "cuda"))]
pub(crate) mod samples;
pub(super) mod scan;
pub(super) mod scatter;
pub(super) mod sort;
pub(super) mod teams;
