//! The operations that run at once and do not stay pending.
#![forbid(unsafe_code)]

pub(super) mod draw;
#[cfg(feature = "linalg")]
mod factorize;
mod gather;
mod matmul;
mod normalize;
mod reduce;
mod scan;
mod scatter;
mod sort;
