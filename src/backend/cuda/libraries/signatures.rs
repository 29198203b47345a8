//! The types of the cuBLAS functions that we call.
#![allow(non_camel_case_types, reason = "each type has the name of its function")]
#![cfg_attr(not(feature = "linalg"), allow(dead_code, reason = "only factorisations use some"))]

use std::ffi::{c_int, c_void};

use crate::backend::cuda::driver::call::signatures;
use crate::backend::cuda::driver::sys::CUstream;
use crate::base::dtype::DType;

pub(crate) type Handle = *mut c_void;
pub(super) type Data = *mut c_void;

/// A scalar argument. The libraries expect a complex one to be aligned to its whole size.
#[repr(C, align(16))]
pub(super) struct Aligned(pub [u64; 2]);

/// `cublasOperation_t`.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(super) enum Operation {
    Plain = 0,
    Transposed = 1,
}

/// `cublasFillMode_t`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Fill {
    Lower = 0,
    Upper = 1,
}

/// `cublasDiagType_t`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Diagonal {
    Stored = 0,
    Unit = 1,
}

/// `cudaDataType`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Type {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    ComplexF32 = 4,
    ComplexF64 = 5,
    BF16 = 14,
}

impl From<DType> for Type {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::F16,
            DType::BF16 => Self::BF16,
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            DType::ComplexF32 => Self::ComplexF32,
            DType::ComplexF64 => Self::ComplexF64,
            _ => unreachable!("the libraries get no {dtype}"),
        }
    }
}

/// `cublasComputeType_t`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Compute {
    F32 = 68,
    F64 = 70,
    Tf32 = 77,
}

pub(super) const SIDE_LEFT: c_int = 0;
pub(super) const GEMM_DEFAULT: c_int = -1;
pub(super) const MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;

signatures! {
    cublasCreate_v2 (made: *mut Handle);
    cublasSetStream_v2 (blas: Handle, stream: CUstream);
    cublasSetMathMode (blas: Handle, mode: c_int);
    cublasSetWorkspace_v2 (blas: Handle, workspace: Data, bytes: usize);

    cublasGemmEx (
        blas: Handle, a_op: Operation, b_op: Operation, m: c_int, n: c_int, k: c_int,
        alpha: *const c_void, a: Data, a_type: Type, lda: c_int, b: Data, b_type: Type, ldb: c_int,
        beta: *const c_void, c: Data, c_type: Type, ldc: c_int, compute: Compute, algorithm: c_int
    );
    cublasGemmBatchedEx (
        blas: Handle, a_op: Operation, b_op: Operation, m: c_int, n: c_int, k: c_int,
        alpha: *const c_void, a: Data, a_type: Type, lda: c_int, b: Data, b_type: Type, ldb: c_int,
        beta: *const c_void, c: Data, c_type: Type, ldc: c_int, count: c_int, compute: Compute, algorithm: c_int
    );
    cublasGemmStridedBatchedEx (
        blas: Handle, a_op: Operation, b_op: Operation, m: c_int, n: c_int, k: c_int,
        alpha: *const c_void, a: Data, a_type: Type, lda: c_int, a_stride: i64,
        b: Data, b_type: Type, ldb: c_int, b_stride: i64,
        beta: *const c_void, c: Data, c_type: Type, ldc: c_int, c_stride: i64,
        count: c_int, compute: Compute, algorithm: c_int
    );

    cublasSgetrfBatched | cublasDgetrfBatched | cublasCgetrfBatched | cublasZgetrfBatched (
        blas: Handle, n: c_int, matrices: Data, lda: c_int, swaps: *mut c_int, info: *mut c_int,
        count: c_int
    );
    cublasStrsmBatched | cublasDtrsmBatched | cublasCtrsmBatched | cublasZtrsmBatched (
        blas: Handle, side: c_int, fill: Fill, op: Operation, diagonal: Diagonal, m: c_int, n: c_int,
        alpha: *const c_void, a: Data, lda: c_int, b: Data, ldb: c_int, count: c_int
    );
    cublasStrsm_v2 | cublasDtrsm_v2 | cublasCtrsm_v2 | cublasZtrsm_v2 (
        blas: Handle, side: c_int, fill: Fill, op: Operation, diagonal: Diagonal, m: c_int, n: c_int,
        alpha: *const c_void, a: Data, lda: c_int, b: Data, ldb: c_int
    );
}

macro_rules! cublas {
    ($name:ident $arguments:tt) => {
        $crate::backend::cuda::driver::call::call!(
            CUBLAS, as $crate::backend::cuda::libraries::signatures::$name, $name $arguments
        )
    };
}

pub(super) use cublas;
