//! Singular values, always in `f64`, and eigenvalues.

use std::ffi::c_int;

use cudarc::cusolver::sys::{self, cusolverEigMode_t as Mode};

use super::call::{Call, Workspace, pointer, raw, typed};
use super::{Handles, LOWER};
use crate::backend::Buffer;
use crate::dtype::DType;
use crate::error::Result;
use crate::expr::Address;

/// With this many columns, the polar decomposition is the faster way to singular values.
const FEWEST_POLAR_COLUMNS: c_int = 128;

impl Call<'_> {
    /// Where `U` and `V` go. The routines want room for them even if they are not asked for.
    fn singular_vectors(&self) -> Result<([Address; 2], Option<[Buffer; 2]>)> {
        if let [_, u, v] = self.job.outputs[..] {
            return Ok(([u, v], None));
        }
        let (m, n) = (self.job.rows, self.job.columns);
        let spare =
            [self.elements(self.job.batch * m * n)?, self.elements(self.job.batch * n * n)?];
        Ok((spare.each_ref().map(Buffer::memory), Some(spare)))
    }

    pub unsafe fn svd(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_svd, .. }, m, n) = (*self.handles, self.m, self.n);
        let (([u, v], _spare), s) = (self.singular_vectors()?, self.job.outputs[0]);
        // SAFETY: the caller's promise.
        unsafe {
            let left = if n >= FEWEST_POLAR_COLUMNS {
                self.polar_svd(mode, [u, v])?
            } else {
                (0..self.job.batch).collect()
            };
            if left.is_empty() {
                return Ok(());
            }
            let (work, len) = self.work(|len| {
                sys::cusolverDnDgesvdj_bufferSize(
                    solver,
                    mode,
                    1,
                    m,
                    n,
                    self.matrix(0),
                    m,
                    raw(s),
                    raw(u),
                    m,
                    raw(v),
                    n,
                    len,
                    jacobi_svd,
                )
            })?;
            left.into_iter().try_for_each(|index| {
                self.check(sys::cusolverDnDgesvdj(
                    solver,
                    mode,
                    1,
                    m,
                    n,
                    self.matrix(index),
                    m,
                    self.part(s, index, n, 1),
                    self.part(u, index, m, n),
                    m,
                    self.part(v, index, n, n),
                    n,
                    pointer(&work),
                    len,
                    self.status(index),
                    jacobi_svd,
                ))
            })
        }
    }

    /// Works on copies, and returns the matrices still to do: it perturbs those that are close to singular.
    unsafe fn polar_svd(&self, mode: Mode, [u, v]: [Address; 2]) -> Result<Vec<usize>> {
        let (Handles { solver, params, .. }, data) = (*self.handles, self.data_type());
        let (s, m, n) = (self.job.outputs[0], self.m, self.n);
        let (rows, columns) = (m.into(), n.into());
        let copies = self.elements(self.job.batch * self.job.rows * self.job.columns)?;
        let mut perturbed = Vec::new();
        // SAFETY: the caller's promise.
        unsafe {
            self.copy_columns(self.job.matrices, n, copies.memory(), n)?;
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
                        pointer(&copies),
                        rows,
                        data,
                        raw(s),
                        data,
                        raw(u),
                        rows,
                        data,
                        raw(v),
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
                        self.part(copies.memory(), index, m, n),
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
                    perturbed.extend((perturbation != 0.0).then_some(index));
                    self.check(status)
                },
            )?;
        }
        Ok(perturbed)
    }

    pub unsafe fn svd_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_svd, .. }, m, n) = (*self.handles, self.m, self.n);
        let (([u, v], _spare), s) = (self.singular_vectors()?, self.job.outputs[0]);
        // This routine has no thin form.
        let square = self.elements(self.job.batch * self.job.rows * self.job.rows)?;
        // SAFETY: the caller's promise.
        unsafe {
            let (work, len) = self.work(|len| {
                sys::cusolverDnDgesvdjBatched_bufferSize(
                    solver,
                    mode,
                    m,
                    n,
                    self.matrix(0),
                    m,
                    raw(s),
                    pointer(&square),
                    m,
                    raw(v),
                    n,
                    len,
                    jacobi_svd,
                    self.batch,
                )
            })?;
            self.check(sys::cusolverDnDgesvdjBatched(
                solver,
                mode,
                m,
                n,
                self.matrix(0),
                m,
                raw(s),
                pointer(&square),
                m,
                raw(v),
                n,
                pointer(&work),
                len,
                self.status(0),
                jacobi_svd,
                self.batch,
            ))?;
            match mode {
                Mode::CUSOLVER_EIG_MODE_VECTOR => self.copy_columns(square.memory(), m, u, n),
                Mode::CUSOLVER_EIG_MODE_NOVECTOR => Ok(()),
            }
        }
    }

    pub unsafe fn eigh(&self, mode: Mode) -> Result<()> {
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
                        raw(values),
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

    pub unsafe fn eigh_batched(&self, mode: Mode) -> Result<()> {
        let (Handles { solver, jacobi_eigh, .. }, n) = (*self.handles, self.n);
        let values = self.job.outputs[0];
        // SAFETY: the caller's promise.
        unsafe {
            let (work, len) = self.work(|len| {
                typed!(self, sys::{cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize}(
                    solver, mode, LOWER, n, self.matrix(0), n, raw(values), len, jacobi_eigh, self.batch
                ))
            })?;
            self.check(typed!(self, sys::{cusolverDnSsyevjBatched, cusolverDnDsyevjBatched}(
                solver, mode, LOWER, n, self.matrix(0), n, raw(values), pointer(&work), len,
                self.status(0), jacobi_eigh, self.batch
            )))
        }
    }
}
