//! CUDA streams and events.

use std::fmt;
use std::time::Duration;

use super::driver_of;
use crate::backend::cuda as driver;

use crate::base::call::call;
use crate::base::error::Result;
use crate::device::{Cuda, backend_of};
use crate::graph::flush;

/// A CUDA stream: a queue of work that may overlap with the GPU's other streams.
///
/// Any tensor may be used or dropped on any stream and thread. Each operation automatically waits
/// for the earlier work that wrote its inputs or still uses its outputs, so streams affect timing
/// but never results. This tracking costs nothing in a program that creates no stream.
///
/// ```no_run
/// use strida::cuda::Stream;
/// use strida::prelude::*;
///
/// let gpu = Cuda::new(0)?;
/// let (copier, host) = (Stream::new(&gpu)?, Tensor::<f32>::ones([4096, 4096])?.pinned(&gpu)?);
/// let a = host.to(&gpu)?;
/// let square = a.matmul(&a)?;
/// let b = copier.run(|| host.to(&gpu))?; // arrives during the product
/// println!("{}", (square + b).sum(..)?);
/// # Ok::<(), strida::Error>(())
/// ```
pub struct Stream {
    gpu: Cuda,
    stream: driver::Stream,
}

impl Stream {
    /// Creates a stream that nothing else uses. Dropping it does not wait for its work, and lets a
    /// later `Stream` reuse the underlying CUDA stream.
    pub fn new(gpu: &Cuda) -> Result<Self> {
        call("Stream::new", &[])
            .run(|| Ok(Self { gpu: gpu.clone(), stream: driver_of(gpu).open_stream()? }))
    }

    /// Calls `work` with this stream as the calling thread's current stream on the GPU.
    ///
    /// A pending tensor runs on the stream that is current when it is computed, so call `eval` on
    /// it inside `work`. That is not needed for a reduction that `work` asks for.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        // A reduction that fails here stays pending, and the call that needs it reports the error.
        let backend = backend_of(&self.gpu);
        _ = flush(backend);
        self.stream.run(|| (work(), flush(backend)).0)
    }

    /// Records an event that completes when the work now in this stream is done.
    #[doc(alias = "record_event")]
    pub fn record(&self) -> Result<Event> {
        self.run(|| Event::record(&self.gpu))
    }

    /// Makes this stream's later work wait until `event` completes. Dependencies between tensors
    /// are tracked automatically, and never need this.
    ///
    /// ```no_run
    /// # use strida::{cuda::*, prelude::*};
    /// let gpu = Cuda::new(0)?;
    /// let (first, second) = (Stream::new(&gpu)?, Stream::new(&gpu)?);
    /// let event = first.record()?;
    /// second.wait(&event)?;
    /// second.synchronize()?;
    /// assert!(event.is_done()?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "wait_event")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        call("wait", &[]).run(|| self.stream.wait(&event.0))
    }

    /// Waits for this stream only. [`Device::synchronize`](crate::Device::synchronize) waits for
    /// all streams.
    pub fn synchronize(&self) -> Result<()> {
        call("synchronize", &[])
            .run(|| flush(backend_of(&self.gpu)).and_then(|()| self.stream.synchronize()))
    }
}

/// A marker in a stream, which records the time at which the GPU reaches it.
///
/// ```no_run
/// use strida::cuda::Event;
/// use strida::prelude::*;
///
/// let x = Tensor::<f32>::ones([4096, 4096])?.cuda()?.eval()?;
/// let start = Event::record(x.device())?;
/// x.matmul(&x)?;
/// println!("{:?}", Event::record(x.device())?.elapsed_since(&start)?);
/// # Ok::<(), strida::Error>(())
/// ```
pub struct Event(driver::Event);

impl Event {
    /// Records an event that completes when the work now in this thread's current stream is done.
    pub fn record(gpu: &Cuda) -> Result<Self> {
        call("record", &[])
            .run(|| flush(backend_of(gpu)).and_then(|()| driver_of(gpu).record()).map(Self))
    }

    /// Returns whether the event has completed, without waiting.
    #[doc(alias = "query")]
    pub fn is_done(&self) -> Result<bool> {
        call("is_done", &[]).run(|| self.0.is_done())
    }

    /// Waits until the event has completed.
    pub fn synchronize(&self) -> Result<()> {
        call("synchronize", &[]).run(|| self.0.synchronize())
    }

    /// Waits for both events, and returns the GPU time from `earlier` to this event. The result is
    /// zero if this event came first.
    #[doc(alias = "elapsed_time")]
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        call("elapsed_since", &[]).run(|| {
            earlier.0.synchronize().and_then(|()| self.0.synchronize())?;
            Ok(Duration::from_secs_f64(self.0.seconds_after(&earlier.0)?.max(0.0)))
        })
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
