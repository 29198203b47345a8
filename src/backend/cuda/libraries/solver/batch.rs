//! What every routine's call needs: addresses within a batch, and room to work in.

use std::ffi::c_int;

use cudarc::cublas::sys::{cublasFillMode_t, cudaDataType};

use super::handles::{Handles, check};
use crate::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::factorization::Factorization;
use crate::backend::api::jobs::{Job, Map, View};
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::backend::cuda::libraries::blas::CuBlas;
use crate::backend::cuda::memory::allocation::device_pointer;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::{Address, Generator, Program};

pub(super) const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

/// One piece of a job's batch.
pub(super) struct Batch<'a> {
    pub stream: &'a RawStream,
    pub blas: &'a CuBlas,
    pub handles: &'a Handles,
    pub backend: BackendRef,
    pub job: &'a Job<Factorization>,
    /// The number of the piece's first matrix, and how many it has.
    pub first: usize,
    pub batch: usize,
    pub m: c_int,
    pub n: c_int,
}

/// Calls the `f32` or the `f64` form of a function, with the same arguments.
macro_rules! typed {
    ($call:expr, $library:ident::{$single:ident, $double:ident} $arguments:tt) => {
        if $call.job.dtype == DType::F32 { $library!($single $arguments) } else { $library!($double $arguments) }
    };
}

pub(super) use typed;

/// The room that a routine of the 64-bit family asks for.
pub(super) struct Workspace {
    pub on_device: Buffer,
    pub on_host: Vec<u8>,
}

/// Equal matrices on the device, one after another.
#[derive(Clone, Copy)]
pub(super) struct Matrices {
    memory: Address,
    dtype: DType,
    /// Where the first starts, and the elements of each.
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

    pub fn data_type(&self) -> cudaDataType {
        match self.job.dtype {
            DType::F32 => cudaDataType::CUDA_R_32F,
            _ => cudaDataType::CUDA_R_64F,
        }
    }

    /// This piece's part of one of the job's buffers, which has a `rows` by `columns` matrix for each.
    pub fn share(&self, memory: Address, rows: c_int, columns: c_int) -> Matrices {
        let (dtype, len) = (self.job.dtype, rows as usize * columns as usize);
        Matrices { memory, dtype, start: self.first * len, len }
    }

    /// Room for a `rows` by `columns` matrix for each of this piece's. It lasts as long as the buffer.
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

    /// The room that a typed routine asks for, and its size.
    pub fn work(&self, ask: impl FnOnce(&mut c_int) -> Status) -> Result<(Buffer, c_int)> {
        let mut len = 0;
        self.check(ask(&mut len))?;
        let too_large = |_| Error::argument("cuSOLVER's workspace would pass 2^31 elements");
        Ok((self.elements(len.try_into().map_err(too_large)?)?, len))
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
        let mut workspace = Workspace { on_device, on_host: vec![0; on_host] };
        let outcome = (0..self.batch).try_for_each(|index| call(index, &mut workspace));
        // Work in flight may still use the host's part, also after a failure.
        outcome.and(if on_host > 0 { self.stream.drain() } else { Ok(()) })
    }

    /// The address of each of a batch of matrices, as the batched routines want them.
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

    /// Fills each matrix of `to` with the first columns of its counterpart.
    pub fn copy_columns(&self, from: Matrices, to: Matrices) -> Result<()> {
        let [source, target] = [from, to].map(|Matrices { memory, dtype, start, len }| View {
            memory,
            dtype,
            layout: Layout::new(&[self.batch, to.len], &[len as isize, 1], start),
        });
        let map = Map { program: &source.program(), target: &target };
        // SAFETY: `Matrices` are only made over the job's buffers and over scratch, one for each of this piece's.
        self.backend.map(&unsafe { Job::new(map) })
    }
}

pub(super) fn raw<T>(memory: Address) -> *mut T {
    std::ptr::without_provenance_mut(device_pointer(memory) as usize)
}

pub(super) fn pointer<T>(buffer: &Buffer) -> *mut T {
    raw(buffer.memory())
}
