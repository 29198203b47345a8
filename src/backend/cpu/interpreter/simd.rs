//! Choosing the instruction set at run time, so that one binary is fast on every processor.

use crate::base::dtype::{DType, Element};

/// Compiles `work` for each instruction set and runs the best that this processor has.
/// Only what is inlined into `work` benefits.
///
/// pulp's own `dispatch` does the same through a dozen generic functions. With hundreds of loops,
/// those are a noticeable part of the build time.
#[inline(always)]
pub(crate) fn with_simd<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    match arch() {
        // SAFETY: pulp reports this level only if the processor has all of these features.
        pulp::Arch::V4(_) => return unsafe { with_avx512(work) },
        // SAFETY: as above.
        pulp::Arch::V3(_) => return unsafe { with_avx2(work) },
        _ => {}
    }
    work()
}

/// Like [`with_simd`], but without a copy for AVX-512. That is enough for a loop that does little
/// with each element, because loads and stores then set its pace.
#[inline(always)]
pub(crate) fn with_narrow_simd<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let pulp::Arch::V4(_) | pulp::Arch::V3(_) = arch() {
        // SAFETY: both levels include all of these features.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Uses [`with_simd`] or [`with_narrow_simd`], whichever suits a loop over elements of type `T`.
/// AVX2 already has every instruction for integers of up to 32 bits, and their loops wait for memory.
#[inline(always)]
pub(crate) fn with_simd_for<T: Element>(work: impl FnOnce()) {
    if const { matches!(T::DTYPE, DType::F32 | DType::F64 | DType::I64 | DType::U64) } {
        with_simd(work);
    } else {
        with_narrow_simd(work);
    }
}

/// Not inlined, so that hundreds of loops do not each hold a copy.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn arch() -> pulp::Arch {
    pulp::Arch::new()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}
