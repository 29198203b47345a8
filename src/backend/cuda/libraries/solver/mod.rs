//! Factorisations through cuSOLVER, and triangular systems through cuBLAS.
//!
//! A batch of small matrices takes one call where the libraries have one. Others go one by one.

mod call;
mod direct;
mod iterative;

use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use cudarc::cusolver::sys::{self, cusolverEigMode_t as Mode};

use self::call::Batch;
use super::limits;
use crate::backend::BackendRef;
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::cuda::driver::call::{Status, cusolver};
use crate::backend::cuda::driver::loader as libraries;
use crate::backend::cuda::streams::state::StreamState;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};

/// The largest extent that the batched Jacobi solvers take.
const MAX_JACOBI_EXTENT: c_int = 32;
/// Above this extent the other batched routines lose to a loop.
const MAX_BATCHED_EXTENT: c_int = 256;
const LOWER: sys::cublasFillMode_t = sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

#[derive(Clone, Copy)]
struct Handles {
    solver: sys::cusolverDnHandle_t,
    params: sys::cusolverDnParams_t,
    jacobi_svd: sys::gesvdjInfo_t,
    jacobi_eigh: sys::syevjInfo_t,
}

// SAFETY: the handles may be used from any thread, and the mutex makes that one at a time.
unsafe impl Send for Handles {}

/// Made on the first factorisation, so that other work needs no cuSOLVER.
#[derive(Default)]
pub(crate) struct Solver(Mutex<Option<Handles>>);

/// In `f32`, Jacobi's method keeps three digits of a large matrix, and the polar one perturbs most.
pub(crate) fn working_type(method: Method, dtype: DType) -> DType {
    if matches!(method, Method::Svd { .. }) { DType::F64 } else { dtype }
}

fn check(stream: &StreamState, status: Status) -> Result<()> {
    if status.is_ok() { Ok(()) } else { Err(stream.library_failure("cuSOLVER", status)) }
}

fn create(stream: &StreamState) -> Result<Handles> {
    stream.physical.require(&libraries::CUSOLVER)?;
    // SAFETY: the library is there, the context is current, and null pointers are valid handles to overwrite.
    unsafe {
        let mut handles = std::mem::zeroed::<Handles>();
        check(stream, cusolver!(cusolverDnCreate(&mut handles.solver)))?;
        check(stream, cusolver!(cusolverDnSetStream(handles.solver, stream.handle.cast())))?;
        check(stream, cusolver!(cusolverDnCreateParams(&mut handles.params)))?;
        check(stream, cusolver!(cusolverDnCreateGesvdjInfo(&mut handles.jacobi_svd)))?;
        check(stream, cusolver!(cusolverDnCreateSyevjInfo(&mut handles.jacobi_eigh)))?;
        Ok(handles)
    }
}

impl Solver {
    /// # Safety
    ///
    /// As for `Driver::factorize`.
    pub unsafe fn factorize(
        &self,
        stream: &StreamState,
        job: &Factorization,
        backend: BackendRef,
    ) -> Result<()> {
        let mut handles = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let handles = match &mut *handles {
            Some(handles) => handles,
            none => none.insert(create(stream)?),
        };
        let narrow = |size: usize| {
            let too_large =
                |_| Error::invalid("factorize", format!("cuSOLVER counts to 2^31, not {size}"));
            c_int::try_from(size).map_err(too_large)
        };
        let (m, n) = (narrow(job.rows)?, narrow(job.columns)?);
        let largest = limits::max_batch(job.method, [job.rows, job.columns]);
        limits::pieces(job.batch, largest).try_for_each(|piece| {
            let (first, batch) = (piece.start, piece.len());
            // SAFETY: the caller's promise.
            unsafe { Batch { stream, handles, backend, job, first, batch, m, n }.run() }
        })
    }
}

impl Batch<'_> {
    unsafe fn run(&self) -> Result<()> {
        let (job, m, n) = (self.job, self.m, self.n);
        // The whole job decides, so that a last piece of one matrix is treated like the others.
        let is_batched = |largest: c_int| job.batch > 1 && m.max(n) <= largest;
        let mode = |with_vectors: bool| match with_vectors {
            true => Mode::CUSOLVER_EIG_MODE_VECTOR,
            false => Mode::CUSOLVER_EIG_MODE_NOVECTOR,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match job.method {
                Method::Lu if m == n && is_batched(MAX_BATCHED_EXTENT) => self.lu_batched(),
                Method::Lu => self.lu(),
                Method::Cholesky if is_batched(MAX_BATCHED_EXTENT) => self.cholesky_batched(),
                Method::Cholesky => self.cholesky(),
                Method::Qr => self.qr(),
                Method::Svd { with_vectors } if is_batched(MAX_JACOBI_EXTENT) => {
                    self.svd_batched(mode(with_vectors))
                }
                Method::Svd { with_vectors } => self.svd(mode(with_vectors)),
                Method::Eigh { with_vectors } if is_batched(MAX_JACOBI_EXTENT) => {
                    self.eigh_batched(mode(with_vectors))
                }
                Method::Eigh { with_vectors } => self.eigh(mode(with_vectors)),
                Method::Substitute { is_lower, has_unit_diagonal } => self.substitute(
                    is_lower,
                    has_unit_diagonal,
                    job.batch > 1
                        && m <= MAX_BATCHED_EXTENT
                        && job.columns <= limits::MAX_BATCHED_SIDES,
                ),
            }
        }
    }
}
