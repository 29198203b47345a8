//! Streams, and events in them.

use std::fmt;
use std::time::Duration;

use super::driver_of;
use crate::backend::cuda as driver;

use crate::base::call::call;
use crate::base::error::Result;
use crate::device::Cuda;

/// A queue of work that may overlap with a GPU's other queues.
///
/// Any tensor may be used or dropped on any stream and thread. Work waits for exactly the earlier
/// work that wrote its inputs or still uses what it writes, so streams change the timing and never
/// a result. A program that makes no stream pays nothing for that.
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
    /// A stream that nothing else uses. Dropping it does not wait, and lets a later one take it over.
    pub fn new(gpu: &Cuda) -> Result<Self> {
        call("Stream::new", &[])
            .run(|| Ok(Self { gpu: gpu.clone(), stream: driver_of(gpu).open_stream()? }))
    }

    /// Calls `work`. Whatever this thread starts on the GPU meanwhile goes to this stream.
    ///
    /// A pending tensor has started nothing, so call `eval` on it inside.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        self.stream.run(work)
    }

    /// An event that passes when the work now in this stream is done.
    pub fn record(&self) -> Result<Event> {
        self.run(|| Event::record(&self.gpu))
    }

    /// Holds back this stream's later work until `event` has passed. Tensors never need this.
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
    pub fn wait(&self, event: &Event) -> Result<()> {
        call("wait", &[]).run(|| self.stream.wait(&event.0))
    }

    /// Waits for this stream alone. [`Device::synchronize`](crate::Device::synchronize) waits for all.
    pub fn synchronize(&self) -> Result<()> {
        call("synchronize", &[]).run(|| self.stream.synchronize())
    }
}

/// A point in a stream's work, with the time at which the GPU got there.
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
    /// One that passes when the work now in this thread's stream is done.
    pub fn record(gpu: &Cuda) -> Result<Self> {
        call("record", &[]).run(|| driver_of(gpu).record().map(Self))
    }

    /// Whether it has passed. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        call("is_done", &[]).run(|| self.0.is_done())
    }

    /// Waits until it has passed.
    pub fn synchronize(&self) -> Result<()> {
        call("synchronize", &[]).run(|| self.0.synchronize())
    }

    /// Waits for both, and gives the GPU's time from `earlier` to this, or zero if this came first.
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
