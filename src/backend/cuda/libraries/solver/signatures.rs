//! The types of the cuSOLVER functions that we call.
//!
//! Pointers to elements are untyped here, so that the forms of a function for all types share a
//! signature.
#![allow(non_camel_case_types, reason = "each type has the name of its function")]

use std::ffi::{c_int, c_void};

use crate::backend::cuda::driver::call::signatures;
use crate::backend::cuda::driver::sys::CUstream;
use crate::backend::cuda::libraries::signatures::{Data, Fill, Type};

/// One of the library's opaque objects.
pub(super) type Handle = *mut c_void;

/// `cusolverEigMode_t`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Mode {
    ValuesOnly = 0,
    WithVectors = 1,
}

signatures! {
    cusolverDnCreate | cusolverDnCreateParams (made: *mut Handle);
    cusolverDnCreateGesvdjInfo | cusolverDnCreateSyevjInfo (made: *mut Handle);
    cusolverDnSetStream (solver: Handle, stream: CUstream);

    cusolverDnXgetrf_bufferSize (
        solver: Handle, params: Handle, m: i64, n: i64, a_type: Type, a: Data, lda: i64, compute: Type,
        device_bytes: *mut usize, host_bytes: *mut usize
    );
    cusolverDnXgetrf (
        solver: Handle, params: Handle, m: i64, n: i64, a_type: Type, a: Data, lda: i64, swaps: *mut i64,
        compute: Type, on_device: Data, device_bytes: usize, on_host: Data, host_bytes: usize, info: *mut c_int
    );

    cusolverDnXpotrf_bufferSize (
        solver: Handle, params: Handle, fill: Fill, n: i64, a_type: Type, a: Data, lda: i64, compute: Type,
        device_bytes: *mut usize, host_bytes: *mut usize
    );
    cusolverDnXpotrf (
        solver: Handle, params: Handle, fill: Fill, n: i64, a_type: Type, a: Data, lda: i64, compute: Type,
        on_device: Data, device_bytes: usize, on_host: Data, host_bytes: usize, info: *mut c_int
    );
    cusolverDnSpotrfBatched | cusolverDnDpotrfBatched | cusolverDnCpotrfBatched | cusolverDnZpotrfBatched (
        solver: Handle, fill: Fill, n: c_int, matrices: *mut Data, lda: c_int, info: *mut c_int, batch: c_int
    );

    cusolverDnSgeqrf_bufferSize | cusolverDnDgeqrf_bufferSize | cusolverDnCgeqrf_bufferSize | cusolverDnZgeqrf_bufferSize (
        solver: Handle, m: c_int, n: c_int, a: Data, lda: c_int, len: *mut c_int
    );
    cusolverDnSgeqrf | cusolverDnDgeqrf | cusolverDnCgeqrf | cusolverDnZgeqrf (
        solver: Handle, m: c_int, n: c_int, a: Data, lda: c_int, tau: Data, work: Data, len: c_int,
        info: *mut c_int
    );
    cusolverDnSorgqr_bufferSize | cusolverDnDorgqr_bufferSize | cusolverDnCungqr_bufferSize | cusolverDnZungqr_bufferSize (
        solver: Handle, m: c_int, n: c_int, k: c_int, a: Data, lda: c_int, tau: Data, len: *mut c_int
    );
    cusolverDnSorgqr | cusolverDnDorgqr | cusolverDnCungqr | cusolverDnZungqr (
        solver: Handle, m: c_int, n: c_int, k: c_int, a: Data, lda: c_int, tau: Data, work: Data, len: c_int,
        info: *mut c_int
    );

    cusolverDnDgesvdj_bufferSize | cusolverDnZgesvdj_bufferSize (
        solver: Handle, mode: Mode, is_thin: c_int, m: c_int, n: c_int, a: Data, lda: c_int, s: Data,
        u: Data, ldu: c_int, v: Data, ldv: c_int, len: *mut c_int, jacobi: Handle
    );
    cusolverDnDgesvdj | cusolverDnZgesvdj (
        solver: Handle, mode: Mode, is_thin: c_int, m: c_int, n: c_int, a: Data, lda: c_int, s: Data,
        u: Data, ldu: c_int, v: Data, ldv: c_int, work: Data, len: c_int, info: *mut c_int, jacobi: Handle
    );
    cusolverDnDgesvdjBatched_bufferSize | cusolverDnZgesvdjBatched_bufferSize (
        solver: Handle, mode: Mode, m: c_int, n: c_int, a: Data, lda: c_int, s: Data, u: Data, ldu: c_int,
        v: Data, ldv: c_int, len: *mut c_int, jacobi: Handle, batch: c_int
    );
    cusolverDnDgesvdjBatched | cusolverDnZgesvdjBatched (
        solver: Handle, mode: Mode, m: c_int, n: c_int, a: Data, lda: c_int, s: Data, u: Data, ldu: c_int,
        v: Data, ldv: c_int, work: Data, len: c_int, info: *mut c_int, jacobi: Handle, batch: c_int
    );
    cusolverDnXgesvdp_bufferSize (
        solver: Handle, params: Handle, mode: Mode, is_thin: c_int, m: i64, n: i64, a_type: Type, a: Data,
        lda: i64, s_type: Type, s: Data, u_type: Type, u: Data, ldu: i64, v_type: Type, v: Data, ldv: i64,
        compute: Type, device_bytes: *mut usize, host_bytes: *mut usize
    );
    cusolverDnXgesvdp (
        solver: Handle, params: Handle, mode: Mode, is_thin: c_int, m: i64, n: i64, a_type: Type, a: Data,
        lda: i64, s_type: Type, s: Data, u_type: Type, u: Data, ldu: i64, v_type: Type, v: Data, ldv: i64,
        compute: Type, on_device: Data, device_bytes: usize, on_host: Data, host_bytes: usize,
        info: *mut c_int, perturbation: *mut f64
    );

    cusolverDnXsyevd_bufferSize (
        solver: Handle, params: Handle, mode: Mode, fill: Fill, n: i64, a_type: Type, a: Data, lda: i64,
        w_type: Type, w: Data, compute: Type, device_bytes: *mut usize, host_bytes: *mut usize
    );
    cusolverDnXsyevd (
        solver: Handle, params: Handle, mode: Mode, fill: Fill, n: i64, a_type: Type, a: Data, lda: i64,
        w_type: Type, w: Data, compute: Type, on_device: Data, device_bytes: usize, on_host: Data,
        host_bytes: usize, info: *mut c_int
    );
    cusolverDnSsyevjBatched_bufferSize | cusolverDnDsyevjBatched_bufferSize | cusolverDnCheevjBatched_bufferSize | cusolverDnZheevjBatched_bufferSize (
        solver: Handle, mode: Mode, fill: Fill, n: c_int, a: Data, lda: c_int, w: Data, len: *mut c_int,
        jacobi: Handle, batch: c_int
    );
    cusolverDnSsyevjBatched | cusolverDnDsyevjBatched | cusolverDnCheevjBatched | cusolverDnZheevjBatched (
        solver: Handle, mode: Mode, fill: Fill, n: c_int, a: Data, lda: c_int, w: Data, work: Data, len: c_int,
        info: *mut c_int, jacobi: Handle, batch: c_int
    );
}

/// Calls one of these functions, and returns its status. It needs an `unsafe` block.
macro_rules! cusolver {
    ($name:ident($($value:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::call::call!(CUSOLVER, as super::signatures::$name, $name($($value),*))
    };
}

pub(super) use cusolver;
