//! Runs a program on the host without generating code: each instruction is a vector loop over a block.

pub(super) mod evaluator;
pub(super) mod loops;
pub(super) mod math;
pub(super) mod prefetch;
pub(super) mod simd;
