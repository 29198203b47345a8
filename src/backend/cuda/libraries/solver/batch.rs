//! What every solver routine needs: the addresses of the matrices in a batch, and workspace.

use std::ffi::c_int;

use super::handles::{Handles, check};
use crate::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::factorization::Factorization;
use crate::backend::api::jobs::{Job, Map, View};
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::backend::cuda::libraries::blas::CuBlas;
use crate::backend::cuda::libraries::signatures::{Fill, Type};
use crate::backend::cuda::memory::allocation::device_pointer;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::{Address, Generator, Program};

pub(super) const LOWER: Fill = Fill::Lower;

/// One piece of a job's batch.
pub(super) struct Batch<'a> {
    pub stream: &'a RawStream,
    pub blas: &'a CuBlas,
    pub handles: &'a Handles,
    pub backend: BackendRef,
    pub job: &'a Job<Factorization>,
    /// The index of the piece's first matrix in the job. `batch` is the piece's number of matrices.
    pub first: usize,
    pub batch: usize,
    pub m: c_int,
    pub n: c_int,
}

/// Calls the form of a function for the job's type, with the same arguments. The forms are listed for
/// `f32`, `f64` and their complex types, or only for the two in double precision.
macro_rules! typed {
    ($call:expr, $library:ident::{$double:ident, $complex:ident} $arguments:tt) => {
        if $call.job.dtype == DType::F64 { $library!($double $arguments) } else { $library!($complex $arguments) }
    };
    ($call:expr, $library:ident::{$single:ident, $double:ident, $complex_single:ident, $complex_double:ident} $arguments:tt) => {
        match $call.job.dtype {
            DType::F32 => $library!($single $arguments),
            DType::F64 => $library!($double $arguments),
            DType::ComplexF32 => $library!($complex_single $arguments),
            _ => $library!($complex_double $arguments),
        }
    };
}

pub(super) use typed;

/// The workspace of a routine in cuSOLVER's 64-bit interface.
pub(super) struct Workspace {
    pub on_device: Buffer,
    pub on_host: Vec<u8>,
}

/// Matrices of the same size, stored one after another on the device.
#[derive(Clone, Copy)]
pub(super) struct Matrices {
    memory: Address,
    dtype: DType,
    /// The offset of the first matrix, in elements. `len` is the number of elements in each matrix.
    start: usize,
    len: usize,
}

impl Matrices {
    pub fn at<T>(self, index: usize) -> *mut T {
        raw::<u8>(self.memory)
            .wrapping_add((self.start + index * self.len) * self.dtype.size())
            .cast()
    }
}

impl Batch<'_> {
    pub fn check(&self, status: Status) -> Result<()> {
        check(self.stream, status)
    }

    pub fn data_type(&self) -> Type {
        self.job.dtype.into()
    }

    /// The type of singular values and eigenvalues.
    pub fn value_type(&self) -> Type {
        self.job.dtype.part().into()
    }

    /// Where the singular values or the eigenvalues go.
    pub fn values(&self) -> Matrices {
        Matrices { dtype: self.job.dtype.part(), ..self.share(self.job.outputs[0], self.n, 1) }
    }

    /// This piece's part of a job buffer that holds one `rows` by `columns` matrix per batch entry.
    pub fn share(&self, memory: Address, rows: c_int, columns: c_int) -> Matrices {
        let (dtype, len) = (self.job.dtype, rows as usize * columns as usize);
        Matrices { memory, dtype, start: self.first * len, len }
    }

    /// Allocates one `rows` by `columns` matrix per entry of this piece. The `Matrices` are valid
    /// while the returned buffer lives.
    pub fn scratch(&self, rows: c_int, columns: c_int) -> Result<(Buffer, Matrices)> {
        let (dtype, len) = (self.job.dtype, rows as usize * columns as usize);
        let buffer = self.elements(self.batch * len)?;
        let memory = buffer.memory();
        Ok((buffer, Matrices { memory, dtype, start: 0, len }))
    }

    pub fn matrices(&self) -> Matrices {
        self.share(self.job.matrices, self.m, self.n)
    }

    pub fn count(&self) -> c_int {
        self.batch as c_int
    }

    pub fn matrix<T>(&self, index: usize) -> *mut T {
        self.matrices().at(index)
    }

    pub fn status(&self, index: usize) -> *mut c_int {
        raw::<c_int>(self.job.status).wrapping_add(self.first + index)
    }

    pub fn each(&self, mut call: impl FnMut(usize) -> Status) -> Result<()> {
        (0..self.batch).try_for_each(|index| self.check(call(index)))
    }

    pub fn elements(&self, len: usize) -> Result<Buffer> {
        Buffer::allocate(self.backend, self.job.dtype, len.max(1))
    }

    /// Allocates the workspace that `ask` reports for a routine of the job's type. Also returns its
    /// length.
    pub fn work(&self, ask: impl FnOnce(&mut c_int) -> Status) -> Result<(Buffer, c_int)> {
        let mut len = 0;
        self.check(ask(&mut len))?;
        let too_large = |_| Error::argument("cuSOLVER's workspace would pass 2^31 elements");
        Ok((self.elements(len.try_into().map_err(too_large)?)?, len))
    }

    /// Allocates the workspace that `ask` reports, and runs `call` with it on each matrix.
    pub fn each_with_workspace(
        &self,
        ask: impl FnOnce(&mut usize, &mut usize) -> Status,
        mut call: impl FnMut(usize, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (mut on_device, mut on_host) = (0, 0);
        self.check(ask(&mut on_device, &mut on_host))?;
        let on_device = Buffer::allocate(self.backend, DType::U8, on_device.max(1))?;
        let mut workspace = Workspace { on_device, on_host: vec![0; on_host] };
        let outcome = (0..self.batch).try_for_each(|index| call(index, &mut workspace));
        // Work in flight may still use the host workspace, even after a failure, so wait for it.
        outcome.and(if on_host > 0 { self.stream.drain() } else { Ok(()) })
    }

    /// Builds a device array with the address of each matrix, which the batched routines take.
    pub fn pointers(&self, matrices: Matrices) -> Result<Buffer> {
        let address = |index| matrices.at::<u8>(index).addr() as u64;
        let (start, step) = (Scalar::new(address(0)), Scalar::new(address(1) - address(0)));
        let layout = Layout::row_major(&[self.batch]);
        let mut program = Program::new(layout.shape());
        Generator::IntegerRange { start, step }.emit(&mut program, DType::U64, &layout);
        let pointers = Buffer::allocate(self.backend, DType::U64, self.batch)?;
        let map = Map { program: &program, target: &pointers.view(layout) };
        // SAFETY: the buffer is new, and the program reads nothing.
        self.backend.map(&unsafe { Job::new(map) })?;
        Ok(pointers)
    }

    /// Fills each matrix of `to` with the first columns of the matching matrix of `from`.
    pub fn copy_columns(&self, from: Matrices, to: Matrices) -> Result<()> {
        let [source, target] = [from, to].map(|Matrices { memory, dtype, start, len }| View {
            memory,
            dtype,
            layout: Layout::new(&[self.batch, to.len], &[len as isize, 1], start),
        });
        let map = Map { program: &source.program(), target: &target };
        // SAFETY: `Matrices` only describe the job's buffers or scratch, which hold a matrix for
        // each entry of this piece. Every caller passes a separate `to` with matrices no larger
        // than `from`'s.
        self.backend.map(&unsafe { Job::new(map) })
    }
}

pub(super) fn raw<T>(memory: Address) -> *mut T {
    std::ptr::without_provenance_mut(device_pointer(memory) as usize)
}

pub(super) fn pointer<T>(buffer: &Buffer) -> *mut T {
    raw(buffer.memory())
}
