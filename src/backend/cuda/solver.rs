//! Factorisations through cuSOLVER, and triangular systems through cuBLAS.
//!
//! A batch of small matrices takes one call where the libraries have one. Others go one by one.

use std::ffi::c_int;

use std::sync::{Mutex, PoisonError};

use cudarc::cublas::sys as blas;
use cudarc::cusolver::sys::{self, cusolverEigMode_t as Mode, cusolverStatus_t as Status};

use super::blas::Blas;
use super::context::Context;
use super::libraries;
use crate::backend::{BackendRef, Buffer, Factorization, Method, View};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::expr::{Address, Program, Recipe};
use crate::layout::Layout;

/// The largest extent that the batched Jacobi solvers take.
const LARGEST_JACOBI: c_int = 32;
/// Above this extent the other batched routines lose to a loop.
const LARGEST_BATCHED: c_int = 256;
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
pub(super) struct Solver(Mutex<Option<Handles>>);

fn check(context: &Context, status: Status) -> Result<()> {
    status.result().map_err(|_| context.failure(format!("{status:?}")))
}

fn create(context: &Context) -> Result<Handles> {
    libraries::CUSOLVER.require(&context.card.name)?;
    // SAFETY: the library is there, the context is current, and null pointers are valid handles to overwrite.
    unsafe {
        let (mut major, mut handles) = (0, std::mem::zeroed::<Handles>());
        sys::cusolverGetProperty(sys::libraryPropertyType::MAJOR_VERSION, &mut major);
        // cuSOLVER's own version is one behind CUDA's.
        context.card.check_supports("cuSOLVER", major + 1)?;
        check(context, sys::cusolverDnCreate(&mut handles.solver))?;
        check(context, sys::cusolverDnSetStream(handles.solver, context.stream.cast()))?;
        check(context, sys::cusolverDnCreateParams(&mut handles.params))?;
        check(context, sys::cusolverDnCreateGesvdjInfo(&mut handles.jacobi_svd))?;
        check(context, sys::cusolverDnCreateSyevjInfo(&mut handles.jacobi_eigh))?;
        Ok(handles)
    }
}

impl Solver {
    /// # Safety
    ///
    /// As for `Driver::factorize`.
    pub unsafe fn factorize(
        &self,
        context: &Context,
        blas: &Blas,
        job: &Factorization,
        backend: BackendRef,
    ) -> Result<()> {
        let mut handles = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let handles = match &mut *handles {
            Some(handles) => handles,
            none => none.insert(create(context)?),
        };
        let narrow = |size: usize| {
            let too_large =
                |_| Error::invalid("factorize", format!("cuSOLVER counts to 2^31, not {size}"));
            c_int::try_from(size).map_err(too_large)
        };
        let (batch, m, n) = (narrow(job.batch)?, narrow(job.rows)?, narrow(job.columns)?);
        let call = Call { context, blas, handles, backend, job, batch, m, n };
        let is_batched = |largest: c_int| batch > 1 && m.max(n) <= largest;
        let mode = |with_vectors: bool| match with_vectors {
            true => Mode::CUSOLVER_EIG_MODE_VECTOR,
            false => Mode::CUSOLVER_EIG_MODE_NOVECTOR,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match job.method {
                Method::Lu if m == n && is_batched(LARGEST_BATCHED) => call.lu_batched(),
                Method::Lu => call.lu(),
                Method::Cholesky if is_batched(LARGEST_BATCHED) => call.cholesky_batched(),
                Method::Cholesky => call.cholesky(),
                Method::Qr => call.qr(),
                Method::Svd { with_vectors } if is_batched(LARGEST_JACOBI) => {
                    call.svd_batched(mode(with_vectors))
                }
                Method::Svd { with_vectors } => call.svd(mode(with_vectors)),
                Method::Eigh { with_vectors } if is_batched(LARGEST_JACOBI) => {
                    call.eigh_batched(mode(with_vectors))
                }
                Method::Eigh { with_vectors } => call.eigh(mode(with_vectors)),
                Method::Substitute { is_lower, has_unit_diagonal } => {
                    call.substitute(is_lower, has_unit_diagonal, batch > 1 && m <= LARGEST_BATCHED)
                }
            }
        }
    }
}

/// One job. Its `unsafe` methods have the conditions of `Driver::factorize`.
struct Call<'a> {
    context: &'a Context,
    blas: &'a Blas,
    handles: &'a Handles,
    backend: BackendRef,
    job: &'a Factorization,
    batch: c_int,
    m: c_int,
    n: c_int,
}

/// Calls the `f32` or the `f64` form of a function, with the same arguments.
macro_rules! typed {
    ($call:expr, $library:ident::{$single:ident, $double:ident} $arguments:tt) => {
        if $call.job.dtype == DType::F32 { $library::$single $arguments } else { $library::$double $arguments }
    };
}

/// The room that a routine of the 64-bit family asks for.
struct Workspace {
    on_device: Buffer,
    on_host: Vec<u8>,
}

impl Call<'_> {
    fn check(&self, status: Status) -> Result<()> {
        check(self.context, status)
    }

    fn data_type(&self) -> sys::cudaDataType {
        match self.job.dtype {
            DType::F32 => sys::cudaDataType::CUDA_R_32F,
            _ => sys::cudaDataType::CUDA_R_64F,
        }
    }

    /// Number `index` of a batch of `rows` by `columns` matrices.
    fn part<T>(&self, memory: Address, index: usize, rows: c_int, columns: c_int) -> *mut T {
        memory
            .0
            .wrapping_add(index * rows as usize * columns as usize * self.job.dtype.size())
            .cast()
    }

    fn matrix<T>(&self, index: usize) -> *mut T {
        self.part(self.job.matrices, index, self.m, self.n)
    }

    fn status(&self, index: usize) -> *mut c_int {
        self.job.status.0.cast::<c_int>().wrapping_add(index)
    }

    fn each(&self, mut call: impl FnMut(usize) -> Status) -> Result<()> {
        (0..self.job.batch).try_for_each(|index| self.check(call(index)))
    }

    fn elements(&self, len: usize) -> Result<Buffer> {
        Buffer::allocate(self.backend, self.job.dtype, len.max(1))
    }

    /// The room that a typed routine asks for, and its size.
    fn work(&self, ask: impl FnOnce(&mut c_int) -> Status) -> Result<(Buffer, c_int)> {
        let mut len = 0;
        self.check(ask(&mut len))?;
        Ok((self.elements(len.unsigned_abs() as usize)?, len))
    }

    /// Makes room as `ask` says, and runs `call` with it on each matrix.
    fn each_with_workspace(
        &self,
        ask: impl FnOnce(&mut usize, &mut usize) -> Status,
        mut call: impl FnMut(usize, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (mut on_device, mut on_host) = (0, 0);
        self.check(ask(&mut on_device, &mut on_host))?;
        let on_device = Buffer::allocate(self.backend, DType::U8, on_device.max(1))?;
        let mut room = Workspace { on_device, on_host: vec![0; on_host] };
        (0..self.job.batch).try_for_each(|index| call(index, &mut room))?;
        // Work in flight may still use the host's part.
        if on_host > 0 { self.context.synchronize() } else { Ok(()) }
    }

    /// The address of each of a batch of matrices, as the batched routines want them.
    fn pointers(&self, memory: Address, columns: c_int) -> Result<Buffer> {
        let address = |index| self.part::<u8>(memory, index, self.m, columns).addr() as u64;
        let (start, step) = (Scalar::new(address(0)), Scalar::new(address(1) - address(0)));
        let layout = Layout::row_major(&[self.job.batch]);
        let mut program = Program::new(layout.shape());
        Recipe::IntegerRange { start, step }.emit(&mut program, DType::U64, &layout);
        let pointers = Buffer::allocate(self.backend, DType::U64, self.job.batch)?;
        // SAFETY: the buffer is new, and the program reads nothing.
        unsafe { self.backend.map(&program, &pointers.view(layout))? };
        Ok(pointers)
    }

    unsafe fn lu(&self) -> Result<()> {
        let (solver, m, n) = (self.handles.solver, self.m, self.n);
        let swaps =
            |index| self.job.outputs[0].0.cast::<c_int>().wrapping_add(index * m.min(n) as usize);
        // SAFETY: the caller's promise.
        unsafe {
            let (work, _) = self.work(|len| {
                typed!(self, sys::{cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize}(solver, m, n, self.matrix(0), m, len))
            })?;
            self.each(|index| {
                typed!(self, sys::{cusolverDnSgetrf, cusolverDnDgetrf}(
                    solver, m, n, self.matrix(index), m, pointer(&work), swaps(index), self.status(index)
                ))
            })
        }
    }

    unsafe fn lu_batched(&self) -> Result<()> {
        let (matrices, n) = (self.pointers(self.job.matrices, self.n)?, self.n);
        let swaps = self.job.outputs[0].0.cast();
        // SAFETY: the caller's promise.
        self.blas.call(self.context, |handle| unsafe {
            typed!(self, blas::{cublasSgetrfBatched, cublasDgetrfBatched}(
                handle, n, pointer(&matrices), n, swaps, self.status(0), self.batch
            ))
        })
    }

    unsafe fn cholesky(&self) -> Result<()> {
        let (Handles { solver, params, .. }, n, data) =
            (*self.handles, self.n.into(), self.data_type());
        // SAFETY: the caller's promise.
        unsafe {
            self.each_with_workspace(
                |on_device, on_host| {
                    sys::cusolverDnXpotrf_bufferSize(
                        solver,
                        params,
                        LOWER,
                        n,
                        data,
                        self.matrix(0),
                        n,
                        data,
                        on_device,
                        on_host,
                    )
                },
                |index, Workspace { on_device, on_host }| {
                    self.check(sys::cusolverDnXpotrf(
                        solver,
                        params,
                        LOWER,
                        n,
                        data,
                        self.matrix(index),
                        n,
                        data,
                        pointer(on_device),
                        on_device.len(),
                        on_host.as_mut_ptr().cast(),
                        on_host.len(),
                        self.status(index),
                    ))
                },
            )
        }
    }

    unsafe fn cholesky_batched(&self) -> Result<()> {
        let (matrices, n) = (self.pointers(self.job.matrices, self.n)?, self.n);
        // SAFETY: the caller's promise.
        self.check(unsafe {
            typed!(self, sys::{cusolverDnSpotrfBatched, cusolverDnDpotrfBatched}(
                self.handles.solver, LOWER, n, pointer(&matrices), n, self.status(0), self.batch
            ))
        })
    }

    unsafe fn qr(&self) -> Result<()> {
        let (solver, m, n, k) = (self.handles.solver, self.m, self.n, self.m.min(self.n));
        let scales = self.elements(self.job.batch * k as usize)?;
        let q = self.job.outputs[0];
        // SAFETY: the caller's promise.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, sys::{cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize}(solver, m, n, self.matrix(0), m, len))
            })?;
            self.each(|index| {
                typed!(self, sys::{cusolverDnSgeqrf, cusolverDnDgeqrf}(
                    solver, m, n, self.matrix(index), m, self.part(scales.memory(), index, k, 1),
                    pointer(&work), len, self.status(index)
                ))
            })?;
            // The reflectors, copied out from below `R`, become `Q` where they lie.
            self.copy_columns(self.job.matrices, n, q, k)?;
            let (work, len) = self.work(|len| {
                typed!(self, sys::{cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize}(
                    solver, m, k, k, q.0.cast(), m, pointer(&scales), len
                ))
            })?;
            self.each(|index| {
                typed!(self, sys::{cusolverDnSorgqr, cusolverDnDorgqr}(
                    solver, m, k, k, self.part(q, index, m, k), m, self.part(scales.memory(), index, k, 1),
                    pointer(&work), len, self.status(index)
                ))
            })
        }
    }

    /// Copies the first `kept` of the `columns` of each matrix.
    unsafe fn copy_columns(
        &self,
        from: Address,
        columns: c_int,
        to: Address,
        kept: c_int,
    ) -> Result<()> {
        let (dtype, shape) = (self.job.dtype, [self.job.batch, self.job.rows * kept as usize]);
        let source = Layout::new(&shape, &[self.m as isize * columns as isize, 1], 0);
        let target = View { memory: to, dtype, layout: Layout::row_major(&shape) };
        // SAFETY: the caller's promise.
        unsafe { self.backend.map(&Program::reading(from, dtype, &source), &target) }
    }

    /// Where `U` and `V` go. The routines want room for them even if they are not asked for.
    fn singular_vectors(&self) -> Result<([Address; 2], Option<Buffer>)> {
        if let [_, u, v] = self.job.outputs[..] {
            return Ok(([u, v], None));
        }
        let (m, n) = (self.job.rows, self.job.columns);
        let spare = self.elements(self.job.batch * (m + n) * n)?;
        let v = Address(self.part(spare.memory(), self.job.batch, self.m, self.n));
        Ok(([spare.memory(), v], Some(spare)))
    }

    unsafe fn svd(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, params, jacobi_svd, .. }, data) = (*self.handles, self.data_type());
        let ([u, v], _spare) = self.singular_vectors()?;
        let (s, m, n) = (self.job.outputs[0], self.m, self.n);
        let (rows, columns) = (m.into(), n.into());
        // SAFETY: the caller's promise.
        unsafe {
            if std::env::var("STRIDA_JACOBI").is_ok() {
                let (work, len) = self.work(|len| {
                    typed!(self, sys::{cusolverDnSgesvdj_bufferSize, cusolverDnDgesvdj_bufferSize}(
                        solver, mode, 1, m, n, self.matrix(0), m, s.0.cast(), u.0.cast(), m, v.0.cast(), n, len, jacobi_svd
                    ))
                })?;
                return self.each(|index| {
                    typed!(self, sys::{cusolverDnSgesvdj, cusolverDnDgesvdj}(
                        solver, mode, 1, m, n, self.matrix(index), m, self.part(s, index, n, 1), self.part(u, index, m, n), m, self.part(v, index, n, n), n, pointer(&work), len, self.status(index), jacobi_svd
                    ))
                });
            }
            self.each_with_workspace(
                |on_device, on_host| {
                    sys::cusolverDnXgesvdp_bufferSize(
                        solver,
                        params,
                        mode,
                        1,
                        rows,
                        columns,
                        data,
                        self.matrix(0),
                        rows,
                        data,
                        s.0.cast(),
                        data,
                        u.0.cast(),
                        rows,
                        data,
                        v.0.cast(),
                        columns,
                        data,
                        on_device,
                        on_host,
                    )
                },
                |index, Workspace { on_device, on_host }| {
                    let mut perturbation = 0.0;
                    let status = sys::cusolverDnXgesvdp(
                        solver,
                        params,
                        mode,
                        1,
                        rows,
                        columns,
                        data,
                        self.matrix(index),
                        rows,
                        data,
                        self.part(s, index, n, 1),
                        data,
                        self.part(u, index, m, n),
                        rows,
                        data,
                        self.part(v, index, n, n),
                        columns,
                        data,
                        pointer(on_device),
                        on_device.len(),
                        on_host.as_mut_ptr().cast(),
                        on_host.len(),
                        self.status(index),
                        &mut perturbation,
                    );
                    if perturbation != 0.0 {
                        eprintln!("perturbation {perturbation:e} {m}x{n}");
                    }
                    self.check(status)
                },
            )
        }
    }

    unsafe fn svd_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_svd, .. }, m, n) = (*self.handles, self.m, self.n);
        let (([u, v], _spare), s) = (self.singular_vectors()?, self.job.outputs[0]);
        // This routine has no thin form.
        let square = self.elements(self.job.batch * self.job.rows * self.job.rows)?;
        // SAFETY: the caller's promise.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, sys::{cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize}(
                    solver, mode, m, n, self.matrix(0), m, s.0.cast(), pointer(&square), m, v.0.cast(), n,
                    len, jacobi_svd, self.batch
                ))
            })?;
            self.check(typed!(self, sys::{cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched}(
                solver, mode, m, n, self.matrix(0), m, s.0.cast(), pointer(&square), m, v.0.cast(), n,
                pointer(&work), len, self.status(0), jacobi_svd, self.batch
            )))?;
            match mode {
                Mode::CUSOLVER_EIG_MODE_VECTOR => self.copy_columns(square.memory(), m, u, n),
                Mode::CUSOLVER_EIG_MODE_NOVECTOR => Ok(()),
            }
        }
    }

    unsafe fn eigh(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, params, .. }, n, data) =
            (*self.handles, self.n.into(), self.data_type());
        let values = self.job.outputs[0];
        // SAFETY: the caller's promise.
        unsafe {
            self.each_with_workspace(
                |on_device, on_host| {
                    sys::cusolverDnXsyevd_bufferSize(
                        solver,
                        params,
                        mode,
                        LOWER,
                        n,
                        data,
                        self.matrix(0),
                        n,
                        data,
                        values.0.cast(),
                        data,
                        on_device,
                        on_host,
                    )
                },
                |index, Workspace { on_device, on_host }| {
                    self.check(sys::cusolverDnXsyevd(
                        solver,
                        params,
                        mode,
                        LOWER,
                        n,
                        data,
                        self.matrix(index),
                        n,
                        data,
                        self.part(values, index, self.n, 1),
                        data,
                        pointer(on_device),
                        on_device.len(),
                        on_host.as_mut_ptr().cast(),
                        on_host.len(),
                        self.status(index),
                    ))
                },
            )
        }
    }

    unsafe fn eigh_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_eigh, .. }, n) = (*self.handles, self.n);
        let values = self.job.outputs[0];
        // SAFETY: the caller's promise.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, sys::{cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize}(
                    solver, mode, LOWER, n, self.matrix(0), n, values.0.cast(), len, jacobi_eigh, self.batch
                ))
            })?;
            self.check(typed!(self, sys::{cusolverDnSsyevjBatched, cusolverDnDsyevjBatched}(
                solver, mode, LOWER, n, self.matrix(0), n, values.0.cast(), pointer(&work), len,
                self.status(0), jacobi_eigh, self.batch
            )))
        }
    }

    unsafe fn substitute(
        &self,
        is_lower: bool,
        has_unit_diagonal: bool,
        is_batched: bool,
    ) -> Result<()> {
        use blas::cublasDiagType_t::{CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT};
        use blas::cublasFillMode_t::{CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER};
        let (left, plain) =
            (blas::cublasSideMode_t::CUBLAS_SIDE_LEFT, blas::cublasOperation_t::CUBLAS_OP_N);
        let half = if is_lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER };
        let diagonal = if has_unit_diagonal { CUBLAS_DIAG_UNIT } else { CUBLAS_DIAG_NON_UNIT };
        let (triangles, m, n) =
            (self.job.triangles.expect("a substitution has them"), self.m, self.n);
        if is_batched {
            let (a, b) = (self.pointers(triangles, m)?, self.pointers(self.job.matrices, n)?);
            // SAFETY: the caller's promise.
            return self.blas.call(self.context, |handle| unsafe {
                typed!(self, blas::{cublasStrsmBatched, cublasDtrsmBatched}(
                    handle, left, half, plain, diagonal, m, n, &1.0, pointer(&a), m, pointer(&b), m, self.batch
                ))
            });
        }
        (0..self.job.batch).try_for_each(|index| {
            // SAFETY: the caller's promise.
            self.blas.call(self.context, |handle| unsafe {
                typed!(self, blas::{cublasStrsm_v2, cublasDtrsm_v2}(
                    handle, left, half, plain, diagonal, m, n, &1.0, self.part(triangles, index, m, m), m,
                    self.matrix(index), m
                ))
            })
        })
    }
}

fn pointer<T>(buffer: &Buffer) -> *mut T {
    buffer.memory().0.cast()
}
