//! The CUDA toolkit's libraries. `blas` multiplies matrices with cuBLAS, `solver` factorises them
//! with cuSOLVER, `fft` transforms with cuFFT, and `nvrtc` compiles kernels.
//! `limits` bounds the size of one library call,
//! and `signatures` declares cuBLAS's functions.

pub(super) mod blas;
#[cfg(feature = "fft")]
pub(super) mod fft;
pub(super) mod limits;
pub(super) mod nvrtc;
mod signatures;
#[cfg(feature = "linalg")]
pub(super) mod solver;
