//! The operations that run at once and do not stay pending.

pub(super) mod draw;
#[cfg(feature = "linalg")]
pub(super) mod factorize;
pub(super) mod gather;
pub(super) mod matmul;
pub(super) mod normalize;
pub(super) mod reduce;
pub(super) mod scan;
pub(super) mod scatter;
pub(super) mod sort;
