//! What every routine's call needs: addresses within a batch, and room to work in.

use std::ffi::c_int;

use cudarc::cusolver::sys::{self, cusolverStatus_t as Status};

use super::{Handles, Lane, check};
use crate::backend::cuda::allocation::device_pointer;
use crate::backend::{BackendRef, Buffer, Factorization, View};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::expr::{Address, Program, Recipe};
use crate::layout::Layout;

/// One job. Its `unsafe` methods have the conditions of `Driver::factorize`.
pub(super) struct Call<'a> {
    pub lane: &'a Lane,
    pub handles: &'a Handles,
    pub backend: BackendRef,
    pub job: &'a Factorization,
    pub batch: c_int,
    pub m: c_int,
    pub n: c_int,
}

/// Calls the `f32` or the `f64` form of a function, with the same arguments.
macro_rules! typed {
    ($call:expr, $library:ident::{$single:ident, $double:ident} $arguments:tt) => {
        if $call.job.dtype == DType::F32 { $library::$single $arguments } else { $library::$double $arguments }
    };
}

pub(super) use typed;

/// The room that a routine of the 64-bit family asks for.
pub(super) struct Workspace {
    pub on_device: Buffer,
    pub on_host: Vec<u8>,
}

impl Call<'_> {
    pub fn check(&self, status: Status) -> Result<()> {
        check(self.lane, status)
    }

    pub fn data_type(&self) -> sys::cudaDataType {
        match self.job.dtype {
            DType::F32 => sys::cudaDataType::CUDA_R_32F,
            _ => sys::cudaDataType::CUDA_R_64F,
        }
    }

    /// Number `index` of a batch of `rows` by `columns` matrices.
    pub fn part<T>(&self, memory: Address, index: usize, rows: c_int, columns: c_int) -> *mut T {
        raw::<u8>(memory)
            .wrapping_add(index * rows as usize * columns as usize * self.job.dtype.size())
            .cast()
    }

    pub fn matrix<T>(&self, index: usize) -> *mut T {
        self.part(self.job.matrices, index, self.m, self.n)
    }

    pub fn status(&self, index: usize) -> *mut c_int {
        raw::<c_int>(self.job.status).wrapping_add(index)
    }

    pub fn each(&self, mut call: impl FnMut(usize) -> Status) -> Result<()> {
        (0..self.job.batch).try_for_each(|index| self.check(call(index)))
    }

    pub fn elements(&self, len: usize) -> Result<Buffer> {
        Buffer::allocate(self.backend, self.job.dtype, len.max(1))
    }

    /// The room that a typed routine asks for, and its size.
    pub fn work(&self, ask: impl FnOnce(&mut c_int) -> Status) -> Result<(Buffer, c_int)> {
        let mut len = 0;
        self.check(ask(&mut len))?;
        Ok((self.elements(len.unsigned_abs() as usize)?, len))
    }

    /// Makes room as `ask` says, and runs `call` with it on each matrix.
    pub fn each_with_workspace(
        &self,
        ask: impl FnOnce(&mut usize, &mut usize) -> Status,
        mut call: impl FnMut(usize, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (mut on_device, mut on_host) = (0, 0);
        self.check(ask(&mut on_device, &mut on_host))?;
        let on_device = Buffer::allocate(self.backend, DType::U8, on_device.max(1))?;
        let mut room = Workspace { on_device, on_host: vec![0; on_host] };
        let outcome = (0..self.job.batch).try_for_each(|index| call(index, &mut room));
        // Work in flight may still use the host's part, also after a failure.
        outcome.and(if on_host > 0 { self.lane.drain() } else { Ok(()) })
    }

    /// The address of each of a batch of matrices, as the batched routines want them.
    pub fn pointers(&self, memory: Address, columns: c_int) -> Result<Buffer> {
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

    /// Copies the first `kept` of the `columns` of each matrix.
    pub unsafe fn copy_columns(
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
}

pub(super) fn raw<T>(memory: Address) -> *mut T {
    std::ptr::without_provenance_mut(device_pointer(memory) as usize)
}

pub(super) fn pointer<T>(buffer: &Buffer) -> *mut T {
    raw(buffer.memory())
}
