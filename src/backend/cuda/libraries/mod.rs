//! The toolkit's libraries: cuBLAS, cuSOLVER and NVRTC.

pub(super) mod blas;
pub(super) mod limits;
pub(super) mod nvrtc;
#[cfg(feature = "linalg")]
pub(super) mod solver;
