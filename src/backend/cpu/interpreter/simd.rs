//! Choosing the instruction set at run time, so that one binary is fast on every processor.

use std::mem::MaybeUninit;

use crate::base::dtype::Element;
use crate::ir::{Loop, LoopArgs};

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

/// Whether `mul_add` is one instruction within [`with_simd`], and not a slow call.
pub(crate) fn has_fma() -> bool {
    !matches!(pulp::Arch::new(), pulp::Arch::Scalar)
}

/// The body of a loop. It gets the result as a slice, which tells the compiler that no operand overlaps it.
pub(super) trait Body<U>: Fn(&LoopArgs, &mut [MaybeUninit<U>]) + Copy {}

impl<U, F: Fn(&LoopArgs, &mut [MaybeUninit<U>]) + Copy> Body<U> for F {}

/// Defines a function that runs the body of a loop. `F` must have no bytes.
macro_rules! loop_copy {
    ($(#[$features:meta])* $name:ident) => {
        $(#[$features])*
        fn $name<U, F: Body<U>>(call: &LoopArgs) {
            const { assert!(size_of::<F>() == 0, "the function must not capture anything") };
            // SAFETY: the result has `len` elements of `U`, and overlaps no operand. `F` has no bytes,
            // so any aligned address holds a copy of the value that the caller had.
            unsafe {
                let result = std::slice::from_raw_parts_mut(call.result.cast(), call.len);
                (*std::ptr::dangling::<F>())(call, result);
            }
        }
    };
}

/// Turns `body` into a loop. With `SIMD`, it is compiled for several instruction sets, as by
/// [`to_vector_loop`].
#[inline(always)]
pub(super) fn to_loop<const SIMD: bool, T: Element, U, F: Body<U>>(body: F) -> Loop {
    loop_copy!(plain);
    if SIMD && let Some(best) = to_vector_loop::<T, U, F>(body) { best } else { plain::<U, F> }
}

/// Compiles `body` for each set of vector instructions that suits elements of type `T`, and returns
/// the best copy for this processor. There is none for an x86 processor without AVX2 and FMA.
///
/// `body` must capture nothing, and should be `#[inline(always)]`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn to_vector_loop<T: Element, U, F: Body<U>>(_body: F) -> Option<Loop> {
    use crate::base::dtype::DType;
    loop_copy! {
        #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
        avx2
    }
    loop_copy! {
        #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
        avx512
    }
    #[inline(never)]
    fn best_of(avx2: Loop, avx512: Loop) -> Option<Loop> {
        match pulp::Arch::new() {
            pulp::Arch::V4(_) => Some(avx512),
            pulp::Arch::V3(_) => Some(avx2),
            _ => None,
        }
    }
    // AVX2 already has every instruction for integers of up to 32 bits, and their loops wait for memory.
    if const { matches!(T::DTYPE, DType::F32 | DType::F64 | DType::I64 | DType::U64) } {
        best_of(avx2::<U, F>, avx512::<U, F>)
    } else {
        best_of(avx2::<U, F>, avx2::<U, F>)
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn to_vector_loop<T: Element, U, F: Body<U>>(_body: F) -> Option<Loop> {
    loop_copy!(plain);
    Some(plain::<U, F>)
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
