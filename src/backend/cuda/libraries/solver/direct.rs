//! The methods that take a fixed number of steps: LU, Cholesky, QR and substitution.

use std::ffi::c_int;

use super::batch::{Batch, LOWER, Workspace, pointer, raw, typed};
use super::handles::Handles;
use super::signatures::cusolver;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Map, View};
use crate::backend::cuda::libraries::signatures::{
    Aligned, Diagonal, Fill, Operation, SIDE_LEFT, cublas,
};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Layout;

impl Batch<'_> {
    /// This piece's part of the row swaps.
    fn swaps(&self) -> View {
        let steps = self.m.min(self.n) as usize;
        let layout = Layout::new(&[self.batch * steps], &[1], self.first * steps);
        View { memory: self.job.outputs[0], dtype: DType::I32, layout }
    }

    pub fn lu(&self) -> Result<()> {
        let (Handles { solver, params, .. }, data) = (*self.handles, self.data_type());
        let (m, n, swaps) = (i64::from(self.m), i64::from(self.n), self.swaps());
        // The 64-bit routine writes its swaps as `i64`, so they are narrowed afterwards.
        let wide = Buffer::allocate(self.backend, DType::I64, swaps.layout.numel())?;
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            self.each_with_workspace(
                |on_device, on_host| {
                    cusolver!(cusolverDnXgetrf_bufferSize(
                        solver,
                        params,
                        m,
                        n,
                        data,
                        self.matrix(0),
                        m,
                        data,
                        on_device,
                        on_host,
                    ))
                },
                |index, Workspace { on_device, on_host }| {
                    self.check(cusolver!(cusolverDnXgetrf(
                        solver,
                        params,
                        m,
                        n,
                        data,
                        self.matrix(index),
                        m,
                        pointer::<i64>(&wide).wrapping_add(index * m.min(n) as usize),
                        data,
                        pointer(on_device),
                        on_device.len(),
                        on_host.as_mut_ptr().cast(),
                        on_host.len(),
                        self.status(index),
                    )))
                },
            )?;
            let found = wide.view(Layout::row_major(swaps.layout.shape()));
            self.backend.map(&Job::new(Map {
                program: &found.program().cast_to(DType::I32),
                target: &swaps,
            }))
        }
    }

    pub fn lu_batched(&self) -> Result<()> {
        let (matrices, n, swaps) = (self.pointers(self.matrices())?, self.n, self.swaps());
        let swaps = raw::<c_int>(swaps.memory).wrapping_add(swaps.layout.offset());
        // SAFETY: the job has this piece's matrices, whose addresses the table holds.
        self.blas.call(self.stream, |handle| unsafe {
            typed!(self, cublas::{cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched}(
                handle, n, pointer(&matrices), n, swaps, self.status(0), self.count()
            ))
        })
    }

    pub fn cholesky(&self) -> Result<()> {
        let (Handles { solver, params, .. }, n, data) =
            (*self.handles, self.n.into(), self.data_type());
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            self.each_with_workspace(
                |on_device, on_host| {
                    cusolver!(cusolverDnXpotrf_bufferSize(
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
                    ))
                },
                |index, Workspace { on_device, on_host }| {
                    self.check(cusolver!(cusolverDnXpotrf(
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
                    )))
                },
            )
        }
    }

    pub fn cholesky_batched(&self) -> Result<()> {
        let (matrices, n) = (self.pointers(self.matrices())?, self.n);
        // SAFETY: the job has this piece's matrices, whose addresses the table holds.
        self.check(unsafe {
            typed!(self, cusolver::{cusolverDnSpotrfBatched, cusolverDnDpotrfBatched, cusolverDnCpotrfBatched, cusolverDnZpotrfBatched}(
                self.handles.solver, LOWER, n, pointer(&matrices), n, self.status(0), self.count()
            ))
        })
    }

    pub fn qr(&self) -> Result<()> {
        let (solver, m, n, k) = (self.handles.solver, self.m, self.n, self.m.min(self.n));
        let ((_scratch, scales), q) = (self.scratch(k, 1)?, self.share(self.job.outputs[0], m, k));
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, cusolver::{cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize, cusolverDnCgeqrf_bufferSize, cusolverDnZgeqrf_bufferSize}(solver, m, n, self.matrix(0), m, len))
            })?;
            self.each(|index| {
                typed!(self, cusolver::{cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf}(
                    solver, m, n, self.matrix(index), m, scales.at(index),
                    pointer(&work), len, self.status(index)
                ))
            })?;
            // `geqrf` leaves the reflectors below `R`. Copy them out, and `orgqr` turns them into
            // `Q` in place.
            self.copy_columns(self.matrices(), q)?;
            let (work, len) = self.work(|len| {
                typed!(self, cusolver::{cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize, cusolverDnCungqr_bufferSize, cusolverDnZungqr_bufferSize}(
                    solver, m, k, k, q.at(0), m, scales.at(0), len
                ))
            })?;
            self.each(|index| {
                typed!(self, cusolver::{cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr}(
                    solver, m, k, k, q.at(index), m, scales.at(index),
                    pointer(&work), len, self.status(index)
                ))
            })
        }
    }

    pub fn substitute(
        &self,
        is_lower: bool,
        has_unit_diagonal: bool,
        is_batched: bool,
    ) -> Result<()> {
        let (left, plain) = (SIDE_LEFT, Operation::Plain);
        let half = if is_lower { Fill::Lower } else { Fill::Upper };
        let diagonal = if has_unit_diagonal { Diagonal::Unit } else { Diagonal::Stored };
        let one = Aligned(Scalar::one(self.job.dtype).words());
        let one = std::ptr::from_ref(&one).cast();
        let (m, n) = (self.m, self.n);
        let triangles = self.share(self.job.triangles.expect("a substitution has them"), m, m);
        if is_batched {
            let (a, b) = (self.pointers(triangles)?, self.pointers(self.matrices())?);
            // SAFETY: both tables hold the addresses of matrices that the job has.
            return self.blas.call(self.stream, |handle| unsafe {
                typed!(self, cublas::{cublasStrsmBatched, cublasDtrsmBatched, cublasCtrsmBatched, cublasZtrsmBatched}(
                    handle, left, half, plain, diagonal, m, n, one, pointer(&a), m, pointer(&b), m, self.count()
                ))
            });
        }
        (0..self.batch).try_for_each(|index| {
            // SAFETY: the job has a triangle and a right side with this index.
            self.blas.call(self.stream, |handle| unsafe {
                typed!(self, cublas::{cublasStrsm_v2, cublasDtrsm_v2, cublasCtrsm_v2, cublasZtrsm_v2}(
                    handle, left, half, plain, diagonal, m, n, one, triangles.at(index), m,
                    self.matrix(index), m
                ))
            })
        })
    }
}
