//! Submits commands to streams. Every command passes through here, so that it is ordered against
//! other streams and can be timed.

use std::sync::atomic::Ordering::Relaxed;

use super::ordering::Streams;
use super::state::StreamState;
use crate::backend::cuda::driver::event::Event;
use crate::backend::cuda::driver::grid::Grid;
use crate::backend::cuda::driver::sys::CUdeviceptr;
use crate::backend::cuda::memory::allocation::Allocation;
use crate::backend::gpu::Use;
use crate::backend::metrics::meter::{self, Span};
use crate::base::error::Result;

/// A closure that enqueues a command, given the device pointers of its buffers. A graph calls it
/// again with the pointers of the graph's own buffers.
pub(crate) trait Enqueue:
    Fn(&StreamState, &[CUdeviceptr]) -> Result<()> + Send + Sync + 'static
{
}

impl<F: Fn(&StreamState, &[CUdeviceptr]) -> Result<()> + Send + Sync + 'static> Enqueue for F {}

/// The kinds of command that a graph can replay.
#[derive(Clone, Copy)]
pub(crate) enum Repeatable {
    Kernel(Grid),
    Blas,
    #[cfg(feature = "fft")]
    Fft,
}

impl Streams {
    /// Calls `enqueue` with the calling thread's stream, after making that stream wait for the
    /// commands that conflict with `uses`. `grid` is only used for profiling.
    pub fn in_order<R>(
        &self,
        uses: &[Use],
        grid: Option<&Grid>,
        enqueue: impl FnOnce(&'static StreamState) -> Result<R>,
    ) -> Result<R> {
        /// Adds the command to its buffers' histories on drop. That must happen even if `enqueue`
        /// fails or panics, since part of the command may already be in the stream.
        struct Started<'a>(&'a Streams, &'a StreamState, &'a [Use]);

        impl Drop for Started<'_> {
            fn drop(&mut self) {
                // An event that cannot be recorded now is tried again when it is needed.
                _ = self.0.after(self.1, self.2);
            }
        }

        let stream = self.current();
        let _bound = stream.bind()?;
        self.before(stream, uses)?;
        for allocation in uses
            .iter()
            .filter(|used| used.is_written)
            .filter_map(|used| Allocation::at(used.memory))
        {
            allocation.is_unwritten.store(false, Relaxed);
        }
        let _started = Started(self, stream, uses);
        if !meter::is_timed() {
            return enqueue(stream);
        }
        let (launch_shape, end) =
            (grid.map(|grid| grid.launch_shape(stream)), Event::new(stream.context, true)?);
        let start = stream.record_new(true)?;
        let result = enqueue(stream)?;
        // The work has started, so a failure to time it must not be reported as its failure.
        if stream.record(&end).is_ok() {
            meter::record_span(Span {
                start: Box::new(start),
                end: Box::new(end),
                stream: stream.number,
                launch_shape,
            });
        }
        Ok(result)
    }
}
