//! What NVRTC and cuBLAS say about themselves, in CUDA 12 or 13.
#![allow(non_snake_case)]

const MAJOR: i32 = if cfg!(old) { 12 } else { 13 };

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: &mut i32, minor: &mut i32) -> i32 {
    (*major, *minor) = (MAJOR, 0);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetProperty(_property: i32, major: &mut i32) -> i32 {
    *major = MAJOR;
    0
}

/// This is what cuBLAS answers on a GPU whose memory is full.
#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2() -> i32 {
    3
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetNumSupportedArchs(count: &mut i32) -> i32 {
    *count = 2;
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetSupportedArchs(list: &mut [i32; 2]) -> i32 {
    *list = [if cfg!(old) { 50 } else { 75 }, 90];
    0
}
