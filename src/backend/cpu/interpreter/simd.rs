//! Choosing the instruction set at run time, so that one binary is fast on every processor.

/// Compiles `work` for each instruction set and runs the best that this processor has.
/// Only what is inlined into `work` benefits.
#[inline(always)]
pub(crate) fn with_simd<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
