//! One of the driver's streams.

use std::ops::Deref;
use std::ptr;

use super::call::driver;
use super::context::Context;
use super::event::Event;
use super::status::Status;
use super::sys;
use crate::base::error::Result;

/// A CUDA stream. It is never destroyed, since a buffer's history may refer to it for as long as
/// that buffer lives.
pub(crate) struct RawStream {
    pub context: &'static Context,
    pub handle: sys::CUstream,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for RawStream {}
// SAFETY: as above.
unsafe impl Sync for RawStream {}

impl RawStream {
    pub fn new(context: &'static Context) -> Result<Self> {
        let (mut handle, flags) = (ptr::null_mut(), sys::CU_STREAM_NON_BLOCKING);
        // SAFETY: the context is current.
        context.bind()?.check(unsafe { driver!(cuStreamCreate(&mut handle, flags)) })?;
        Ok(Self { context, handle })
    }

    /// Makes `event` complete when the work now in this stream is done.
    pub fn record(&self, event: &Event) -> Result<()> {
        event.record_in(self.handle)
    }

    /// Creates an event and records it in this stream.
    pub fn record_new(&self, is_timed: bool) -> Result<Event> {
        let _bound = self.bind()?;
        let event = Event::new(self.context, is_timed)?;
        self.record(&event).map(|()| event)
    }

    /// Makes this stream's later work wait until `event` is complete.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.check(unsafe { driver!(cuStreamWaitEvent(self.handle, event.handle, 0)) })
    }

    /// Waits for the work so far, within the device's time limit.
    pub fn synchronize(&self) -> Result<()> {
        let _bound = self.bind()?;
        if self.health.has_limit() {
            return self.record_new(false)?.synchronize();
        }
        self.drain().map(|()| self.downloads.forget_finished())
    }

    /// Waits with no time limit, for a caller that is about to free memory that the work uses.
    pub fn drain(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.check(unsafe { driver!(cuStreamSynchronize(self.handle)) })
    }

    /// Checks the status of a library call. A library's own codes do not say whether the
    /// device is lost, so this asks the driver first. `no_memory` is its code for a failed allocation.
    pub fn check_library(&self, library: &str, status: Status, no_memory: Status) -> Result<()> {
        if status.is_ok() {
            return Ok(());
        }
        let message = match status == no_memory {
            true => format!(
                "{library} is out of memory; drop some tensors and call `trim()`, or close other programs on this GPU"
            ),
            false => format!("{library} {status}"),
        };
        // SAFETY: the stream is alive.
        _ = self.check_ready(unsafe { driver!(cuStreamQuery(self.handle)) });
        self.health.check_alive().and_then(|_| Err(self.failure(message)))
    }
}

impl Deref for RawStream {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}
