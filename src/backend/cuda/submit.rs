//! The one way into a stream, so that every command is ordered, timed and seen by captures.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUdeviceptr};
use smallvec::SmallVec;

use super::Cuda;
use super::driver::call::{call, driver};
use super::driver::event::Event;
use super::driver::module::Function;
use super::memory::allocation::{Allocation, device_pointer};
use super::streams::state::StreamState;
use crate::backend::gpu::Use;
use crate::backend::metrics::meter;
use crate::backend::metrics::meter::{LaunchShape, Span};
use crate::base::error::Result;

/// Puts work into a stream, given the pointers of its buffers. A graph gives it other ones.
pub(super) trait Enqueue:
    Fn(&StreamState, &[CUdeviceptr]) -> Result<()> + Send + Sync + 'static
{
}

impl<F: Fn(&StreamState, &[CUdeviceptr]) -> Result<()> + Send + Sync + 'static> Enqueue for F {}

/// `CUlaunchAttribute`, which the bindings for CUDA 11 lack, with the one value that is used.
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    value: [u64; 8],
}

/// The attribute that lets a kernel start while the one before it drains.
const STARTS_EARLY: LaunchAttribute = LaunchAttribute { id: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };

/// `CUlaunchConfig`, likewise.
#[repr(C)]
struct LaunchConfig {
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// A kernel, and the threads to run it on.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub function: Function,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// Whether the kernel itself waits for the one before it, by `begin_kernel`.
    pub starts_early: bool,
}

impl Grid {
    /// # Safety
    ///
    /// `values` must point to arguments that are right for the kernel.
    pub unsafe fn launch(
        &self,
        stream: &StreamState,
        values: impl Iterator<Item = *const u64>,
    ) -> Result<()> {
        let mut values: SmallVec<[*mut c_void; 12]> =
            values.map(|value| value.cast_mut().cast()).collect();
        let config = LaunchConfig {
            blocks: self.blocks,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
            stream: stream.handle,
            attributes: &STARTS_EARLY,
            // Drivers before 545 cannot capture that.
            attribute_count: (self.starts_early && stream.physical.driver_version >= 12_030).into(),
        };
        // SAFETY: the caller's promise, and the driver copies the arguments at once.
        stream.check(unsafe {
            call!(
                DRIVER,
                fn(*const LaunchConfig, sys::CUfunction, *mut *mut c_void, *mut *mut c_void),
                cuLaunchKernelEx(
                    &config,
                    self.function.handle(),
                    values.as_mut_ptr(),
                    ptr::null_mut()
                )
            )
        })
    }

    /// Occupancy is the share of the device's threads that the launch can keep resident.
    fn launch_shape(&self, cuda: &Cuda) -> LaunchShape {
        let count =
            |shape: [u32; 3]| shape.iter().map(|&extent| extent as usize).product::<usize>();
        let (threads, multiprocessors) = (count(self.threads), cuda.limits.multiprocessors);
        let mut fitting = 0;
        // SAFETY: the context is current, and the function is loaded.
        let status = unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut fitting,
                self.function.handle(),
                threads as i32,
                self.shared_bytes as usize,
            ))
        };
        let resident = count(self.blocks).min(fitting as usize * multiprocessors) * threads;
        let occupancy = status.is_ok().then(|| resident as f64 / cuda.resident_threads as f64);
        LaunchShape { threads_per_block: threads, occupancy }
    }
}

/// What a command that a graph can repeat runs.
#[derive(Clone, Copy)]
pub(super) enum Repeatable {
    Kernel(Grid),
    Blas,
}

impl Cuda {
    pub(super) fn submit(
        &self,
        uses: &[Use],
        what: Repeatable,
        enqueue: impl Enqueue,
    ) -> Result<()> {
        let pointers: SmallVec<[_; 8]> =
            uses.iter().map(|used| device_pointer(used.memory)).collect();
        let grid = if let Repeatable::Kernel(grid) = &what { Some(grid) } else { None };
        if !self.tapes.are_running() {
            return self.in_order(uses, grid, |stream| enqueue(stream, &pointers));
        }
        let enqueue: Arc<dyn Enqueue> = Arc::new(enqueue);
        self.tapes.observe(self, uses, Ok((&enqueue, what)))?;
        self.in_order(uses, grid, |stream| enqueue(stream, &pointers))
    }

    /// For a command that a graph cannot repeat. `what` names it in that error.
    pub(super) fn submit_once<R>(
        &self,
        uses: &[Use],
        what: &str,
        enqueue: impl FnOnce(&'static StreamState) -> Result<R>,
    ) -> Result<R> {
        if self.tapes.are_running() {
            self.tapes.observe(self, uses, Err(what))?;
        }
        self.in_order(uses, None, enqueue)
    }

    pub(super) fn in_order<R>(
        &self,
        uses: &[Use],
        grid: Option<&Grid>,
        enqueue: impl FnOnce(&'static StreamState) -> Result<R>,
    ) -> Result<R> {
        /// Notes a command even if it fails or panics halfway, since a part may be in the stream.
        struct Started<'a>(&'a Cuda, &'a StreamState, &'a [Use]);

        impl Drop for Started<'_> {
            fn drop(&mut self) {
                // An event that cannot be recorded now is tried again when it is needed.
                _ = self.0.streams.after(self.1, self.2);
            }
        }

        let (_bound, stream) = (self.context.bind()?, self.streams.current());
        self.streams.before(stream, uses)?;
        for allocation in uses
            .iter()
            .filter(|used| used.is_written)
            .filter_map(|used| Allocation::at(used.memory))
        {
            allocation.is_blank.store(false, Relaxed);
        }
        let _started = Started(self, stream, uses);
        if !meter::is_timed() {
            return enqueue(stream);
        }
        let (launch_shape, end) =
            (grid.map(|grid| grid.launch_shape(self)), Event::new(stream.context, true)?);
        let start = Event::after(stream, true)?;
        let result = enqueue(stream)?;
        // The work has started, so it must not be reported as failed for want of its time.
        if end.record(stream).is_ok() {
            meter::note(Span {
                start: Box::new(start),
                end: Box::new(end),
                stream: stream.number,
                launch_shape,
            });
        }
        Ok(result)
    }
}
