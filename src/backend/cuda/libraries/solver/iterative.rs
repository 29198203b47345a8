//! The iterative methods: the SVD, which always runs in double precision, and the Hermitian
//! eigendecomposition.

use std::ffi::c_int;

use super::batch::{Batch, LOWER, Matrices, Workspace, pointer, typed};
use super::handles::Handles;
use super::signatures::{Mode, cusolver};
use crate::backend::api::buffer::Buffer;
use crate::base::dtype::DType;
use crate::base::error::Result;

/// From this many columns on, the SVD by polar decomposition is faster than Jacobi's method.
const MIN_POLAR_COLUMNS: c_int = 128;

impl Batch<'_> {
    /// Returns where `U` and `V` go. The routines need space for them even if the job does not ask
    /// for them, and then the scratch buffers are returned too.
    fn singular_vectors(&self) -> Result<([Matrices; 2], Option<[Buffer; 2]>)> {
        let (m, n) = (self.m, self.n);
        if let [_, u, v] = self.job.outputs[..] {
            return Ok(([self.share(u, m, n), self.share(v, n, n)], None));
        }
        let ((for_u, u), (for_v, v)) = (self.scratch(m, n)?, self.scratch(n, n)?);
        Ok(([u, v], Some([for_u, for_v])))
    }

    pub fn svd(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_svd, .. }, m, n) = (*self.handles, self.m, self.n);
        let (([u, v], _spare), s) = (self.singular_vectors()?, self.values());
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            let remaining = if n >= MIN_POLAR_COLUMNS {
                self.polar_svd(mode, [u, v])?
            } else {
                (0..self.batch).collect()
            };
            if remaining.is_empty() {
                return Ok(());
            }
            let (work, len) = self.work(|len| {
                typed!(self, cusolver::{cusolverDnDgesvdj_bufferSize, cusolverDnZgesvdj_bufferSize}(
                    solver,
                    mode,
                    1,
                    m,
                    n,
                    self.matrix(0),
                    m,
                    s.at(0),
                    u.at(0),
                    m,
                    v.at(0),
                    n,
                    len,
                    jacobi_svd,
                ))
            })?;
            remaining.into_iter().try_for_each(|index| {
                self.check(typed!(self, cusolver::{cusolverDnDgesvdj, cusolverDnZgesvdj}(
                    solver,
                    mode,
                    1,
                    m,
                    n,
                    self.matrix(index),
                    m,
                    s.at(index),
                    u.at(index),
                    m,
                    v.at(index),
                    n,
                    pointer(&work),
                    len,
                    self.status(index),
                    jacobi_svd,
                )))
            })
        }
    }

    /// Computes the SVD by polar decomposition, on copies of the matrices. The routine perturbs a
    /// nearly singular matrix, so this returns the indices of those, for Jacobi's method to redo.
    fn polar_svd(&self, mode: Mode, [u, v]: [Matrices; 2]) -> Result<Vec<usize>> {
        let (Handles { solver, params, .. }, data) = (*self.handles, self.data_type());
        let (s, m, n) = (self.values(), self.m, self.n);
        let (rows, columns) = (m.into(), n.into());
        let (_scratch, copies) = self.scratch(m, n)?;
        let mut perturbed = Vec::new();
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            self.copy_columns(self.matrices(), copies)?;
            self.each_with_workspace(
                |on_device, on_host| {
                    cusolver!(cusolverDnXgesvdp_bufferSize(
                        solver,
                        params,
                        mode,
                        1,
                        rows,
                        columns,
                        data,
                        copies.at(0),
                        rows,
                        self.value_type(),
                        s.at(0),
                        data,
                        u.at(0),
                        rows,
                        data,
                        v.at(0),
                        columns,
                        data,
                        on_device,
                        on_host,
                    ))
                },
                |index, Workspace { on_device, on_host }| {
                    let mut perturbation = 0.0;
                    let status = cusolver!(cusolverDnXgesvdp(
                        solver,
                        params,
                        mode,
                        1,
                        rows,
                        columns,
                        data,
                        copies.at(index),
                        rows,
                        self.value_type(),
                        s.at(index),
                        data,
                        u.at(index),
                        rows,
                        data,
                        v.at(index),
                        columns,
                        data,
                        pointer(on_device),
                        on_device.len(),
                        on_host.as_mut_ptr().cast(),
                        on_host.len(),
                        self.status(index),
                        &mut perturbation,
                    ));
                    perturbed.extend((perturbation != 0.0).then_some(index));
                    self.check(status)
                },
            )?;
        }
        Ok(perturbed)
    }

    pub fn svd_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_svd, .. }, m, n) = (*self.handles, self.m, self.n);
        let (([u, v], _spare), s) = (self.singular_vectors()?, self.values());
        // This routine always computes the full square `U`, whose first columns are copied out
        // below.
        let (_scratch, square) = self.scratch(m, m)?;
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, cusolver::{cusolverDnDgesvdjBatched_bufferSize, cusolverDnZgesvdjBatched_bufferSize}(
                    solver,
                    mode,
                    m,
                    n,
                    self.matrix(0),
                    m,
                    s.at(0),
                    square.at(0),
                    m,
                    v.at(0),
                    n,
                    len,
                    jacobi_svd,
                    self.count(),
                ))
            })?;
            self.check(
                typed!(self, cusolver::{cusolverDnDgesvdjBatched, cusolverDnZgesvdjBatched}(
                    solver,
                    mode,
                    m,
                    n,
                    self.matrix(0),
                    m,
                    s.at(0),
                    square.at(0),
                    m,
                    v.at(0),
                    n,
                    pointer(&work),
                    len,
                    self.status(0),
                    jacobi_svd,
                    self.count(),
                )),
            )?;
            match mode {
                Mode::WithVectors => self.copy_columns(square, u),
                Mode::ValuesOnly => Ok(()),
            }
        }
    }

    pub fn eigh(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, params, .. }, n, data) =
            (*self.handles, self.n.into(), self.data_type());
        let values = self.values();
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            self.each_with_workspace(
                |on_device, on_host| {
                    cusolver!(cusolverDnXsyevd_bufferSize(
                        solver,
                        params,
                        mode,
                        LOWER,
                        n,
                        data,
                        self.matrix(0),
                        n,
                        self.value_type(),
                        values.at(0),
                        data,
                        on_device,
                        on_host,
                    ))
                },
                |index, Workspace { on_device, on_host }| {
                    self.check(cusolver!(cusolverDnXsyevd(
                        solver,
                        params,
                        mode,
                        LOWER,
                        n,
                        data,
                        self.matrix(index),
                        n,
                        self.value_type(),
                        values.at(index),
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

    pub fn eigh_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_eigh, .. }, n) = (*self.handles, self.n);
        let values = self.values();
        // SAFETY: the job has these matrices, and the workspace has the size that the routine asked for.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, cusolver::{cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize, cusolverDnCheevjBatched_bufferSize, cusolverDnZheevjBatched_bufferSize}(
                    solver, mode, LOWER, n, self.matrix(0), n, values.at(0), len, jacobi_eigh, self.count()
                ))
            })?;
            self.check(typed!(self, cusolver::{cusolverDnSsyevjBatched, cusolverDnDsyevjBatched, cusolverDnCheevjBatched, cusolverDnZheevjBatched}(
                solver, mode, LOWER, n, self.matrix(0), n, values.at(0), pointer(&work), len,
                self.status(0), jacobi_eigh, self.count()
            )))
        }
    }
}
