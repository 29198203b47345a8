//! Factorisations through cuSOLVER, and triangular systems through cuBLAS.
//!
//! A batch of small matrices takes one call if the libraries have a batched routine. Other matrices
//! are factorised one by one.
//!
//! `direct` and `iterative` call the routines, and `batch` gives them addresses and workspace.
//! `handles` creates cuSOLVER's handles, and `signatures` declares its functions.

mod batch;
mod direct;
mod handles;
mod iterative;
mod signatures;

use std::ffi::c_int;
use std::sync::Mutex;

use self::batch::Batch;
use self::handles::{Handles, create};
use self::signatures::Mode;
use super::blas::CuBlas;
use super::limits;
use crate::backend::BackendRef;
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::api::jobs::Job;
use crate::backend::cuda::driver::stream::RawStream;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;

/// The largest extent that the batched Jacobi solvers take.
const MAX_JACOBI_EXTENT: c_int = 32;
/// Above this extent, the other batched routines are slower than a loop over the matrices.
const MAX_BATCHED_EXTENT: c_int = 256;

/// One stream's cuSOLVER handles. They are created on first use, so other work needs no cuSOLVER.
#[derive(Default)]
pub(crate) struct CuSolver(Mutex<Option<Handles>>);

/// The type that a factorisation runs in. An SVD always uses `f64`: in `f32`, Jacobi's method keeps
/// only three digits on a large matrix, and the polar method perturbs most matrices.
pub(crate) fn working_type(method: Method, dtype: DType) -> DType {
    if matches!(method, Method::Svd { .. }) { dtype.doubled() } else { dtype }
}

impl CuSolver {
    pub fn factorize(
        &self,
        stream: &RawStream,
        blas: &CuBlas,
        job: &Job<Factorization>,
        backend: BackendRef,
    ) -> Result<()> {
        let mut handles = lock(&self.0);
        let handles = match &mut *handles {
            Some(handles) => handles,
            none => none.insert(create(stream)?),
        };
        let narrow = |size: usize| {
            let too_large = |_| Error::argument(format!("cuSOLVER counts to 2^31, not {size}"));
            c_int::try_from(size).map_err(too_large)
        };
        let (m, n) = (narrow(job.rows)?, narrow(job.columns)?);
        let largest = limits::max_batch(job.method, [job.rows, job.columns]);
        limits::pieces(job.batch, largest).try_for_each(|piece| {
            let (first, batch) = (piece.start, piece.len());
            Batch { stream, blas, handles, backend, job, first, batch, m, n }.run()
        })
    }
}

impl Batch<'_> {
    fn run(&self) -> Result<()> {
        let (job, m, n) = (self.job, self.m, self.n);
        // Decide by the whole job's size, so that a last piece of one matrix uses the same routine.
        let is_batched = |largest: c_int| job.batch > 1 && m.max(n) <= largest;
        let mode = |with_vectors: bool| match with_vectors {
            true => Mode::WithVectors,
            false => Mode::ValuesOnly,
        };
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
            Method::Eig { .. } => unreachable!("only the host has this method"),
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
