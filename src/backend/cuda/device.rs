//! The CUDA-only operations of a device: streams, pinned memory, and memory shared with other code.

use std::any::Any;
use std::ffi::c_void;

use super::driver::call::driver;
use super::driver::event::Event;
use super::memory::allocation::{Allocation, Origin, device_pointer};
use super::streams::ordering::Stream;
use crate::backend::api::buffer::{Buffer, Owner};
use crate::backend::api::pinned::Pinned;
use crate::backend::cuda::gpu::Cuda;
use crate::backend::gpu::{Gpu, reads, writes};
use crate::backend::metrics::kind::OperationKind;
use crate::backend::{BackendRef, cpu};
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Device(pub(super) &'static Gpu<Cuda>);

impl Device {
    pub fn of(backend: BackendRef) -> Option<Self> {
        (backend as &dyn Any).downcast_ref().map(Self)
    }

    pub fn backend(self) -> BackendRef {
        self.0
    }

    pub(super) fn driver(self) -> &'static Cuda {
        &self.0.driver
    }

    /// Runs `work`, and counts it as one operation with one launch.
    pub(super) fn launch(
        self,
        kind: OperationKind,
        work: impl FnOnce(&Cuda) -> Result<()>,
    ) -> Result<()> {
        self.0
            .operation(kind, None, || work(self.driver()))
            .map(|()| self.0.counters.launches.add(1))
    }

    pub fn raw_context(self) -> Result<*mut c_void> {
        let bound = self.driver().context.bind()?;
        let handle = bound.handle;
        // Skip the guard's drop, so that the context stays current for the caller.
        std::mem::forget(bound);
        Ok(handle.cast())
    }

    pub fn raw_stream(self) -> Result<*mut c_void> {
        self.driver().context.bind().map(|_| self.driver().streams.current().handle.cast())
    }

    pub fn ordinal(self) -> usize {
        self.driver().context.physical.ordinal
    }

    /// Waits for all work on this GPU, that of other libraries included.
    pub fn synchronize_context(self) -> Result<()> {
        // Waiting for the context would spoil another thread's capture.
        let _no_capture = self.driver().capture_stream.lock();
        // SAFETY: the context is current.
        self.driver().context.bind()?.check(unsafe { driver!(cuCtxSynchronize()) })
    }

    /// Returns a buffer's pointer, for another library that will read and write the memory. With a
    /// `stream`, that stream waits for our work on the buffer, and otherwise this call does.
    ///
    /// # Safety
    ///
    /// `stream` must be a stream of this GPU.
    pub unsafe fn hand_over(self, buffer: &Buffer, stream: Option<*mut c_void>) -> Result<u64> {
        let (pointer, ready) = (self.lend(buffer, true, |pointer| pointer)?, self.record()?);
        match stream {
            // SAFETY: the caller guarantees the stream.
            Some(stream) => unsafe { ready.hold_up(stream.cast()) },
            None => ready.synchronize(),
        }
        .map(|()| pointer)
    }

    pub fn open_stream(self) -> Result<Stream> {
        self.driver().streams.open()
    }

    /// Records an event that completes after the work now in the calling thread's stream.
    pub fn record(self) -> Result<Event> {
        self.driver().streams.current().record_new(true)
    }

    /// Allocates uninitialised pinned (page-locked) host memory, which the GPU can copy directly.
    pub fn allocate_pinned(self, dtype: DType, len: usize) -> Result<Buffer> {
        let (driver, host) = (self.driver(), cpu::backend());
        driver.context.health.check_alive()?;
        if len == 0 {
            return Ok(Buffer::empty(host, dtype));
        }
        let out_of_memory = || Error::out_of_memory("cpu", len as u128 * dtype.size() as u128);
        let bytes = len.checked_mul(dtype.size()).ok_or_else(out_of_memory)?;
        let lease = driver.pinned.lease(driver.context, bytes)?;
        let (memory, pinned) =
            (lease.memory, Box::new(Owner::Pinned(Pinned::new(Box::new(lease)))));
        if !host.counters().try_add_in_use(bytes) {
            return Err(out_of_memory());
        }
        host.counters().allocations.add(1);
        // SAFETY: the allocation has `bytes` bytes, which have just been counted as in use.
        Ok(unsafe { Buffer::from_parts(host, memory, (dtype, len), bytes, Some(pinned)) })
    }

    /// Wraps memory that other code allocated in a buffer. `owner` keeps the memory alive.
    /// Memory that `is_shared` is never written.
    ///
    /// # Safety
    ///
    /// `pointer` must point to `len` elements on this device, and be aligned to 16 bytes.
    pub unsafe fn adopt(
        self,
        pointer: u64,
        dtype: DType,
        len: usize,
        owner: Box<dyn Send>,
        is_shared: bool,
    ) -> Result<Buffer> {
        self.driver().context.health.check_alive()?;
        let (stream, bytes) = (self.driver().streams.current(), len * dtype.size());
        if len == 0 {
            return Ok(Buffer::empty(self.0, dtype));
        }
        let memory = Allocation::create(pointer, bytes, Origin::Foreign { owner, is_shared });
        self.driver().streams.allocated(stream, writes(memory));
        self.0.counters.add_in_use(bytes);
        // SAFETY: the caller guarantees that the memory is on this device and has `bytes` bytes.
        // They have just been counted as in use.
        Ok(unsafe { Buffer::from_parts(self.0, memory, (dtype, len), bytes, None) })
    }

    /// Calls `work` with a buffer's pointer, as a command of the calling thread's stream.
    pub fn lend<R>(
        self,
        buffer: &Buffer,
        is_written: bool,
        work: impl FnOnce(u64) -> R,
    ) -> Result<R> {
        let memory = buffer.memory();
        let used = if is_written { writes(memory) } else { reads(memory) };
        self.driver()
            .submit_once(&[used], "a use of the raw pointer", |_| Ok(work(device_pointer(memory))))
    }
}
