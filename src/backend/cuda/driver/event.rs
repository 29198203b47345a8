//! CUDA events, which mark a point in a stream so that it can be waited for or timed.

use std::any::Any;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::call::driver;
use super::context::Context;
use super::sys;
use crate::backend::api::pinned::CopyEvent;
use crate::backend::metrics::meter::Timestamp;
use crate::base::error::{Error, Result};

pub(crate) struct Event {
    context: &'static Context,
    pub(super) handle: sys::CUevent,
    /// Caches a positive answer from `is_done`, since a lost device can no longer be queried.
    was_seen_done: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// Creates an event, which counts as complete until it is first recorded. An event without
    /// timing is cheaper to record.
    pub(crate) fn new(context: &'static Context, is_timed: bool) -> Result<Self> {
        let flags = if is_timed { sys::CU_EVENT_DEFAULT } else { sys::CU_EVENT_DISABLE_TIMING };
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current.
        context.bind()?.check(unsafe { driver!(cuEventCreate(&mut handle, flags)) })?;
        Ok(Self { context, handle, was_seen_done: AtomicBool::new(false) })
    }

    /// Makes the event complete when the work now in `stream` is done. The stream must belong to
    /// the event's context.
    pub(super) fn record_in(&self, stream: sys::CUstream) -> Result<()> {
        self.was_seen_done.store(false, Ordering::Relaxed);
        // SAFETY: the event is alive, and streams are never destroyed.
        self.context.check(unsafe { driver!(cuEventRecord(self.handle, stream)) })
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let is_done =
            self.context.bind()?.check_ready(unsafe { driver!(cuEventQuery(self.handle)) })?;
        self.was_seen_done.fetch_or(is_done, Ordering::Release);
        Ok(is_done)
    }

    /// Waits for the event to complete, within the device's time limit.
    pub fn synchronize(&self) -> Result<()> {
        let context = self.context.bind()?;
        // SAFETY: the event is alive.
        let block = || context.check(unsafe { driver!(cuEventSynchronize(self.handle)) });
        context.health.wait(|| self.is_done(), block).map(|()| context.downloads.forget_finished())
    }

    /// The time from `other` to this event. Both must be complete, and created with timing.
    pub fn seconds_after(&self, other: &Self) -> Result<f64> {
        let (context, mut milliseconds) = (self.context.bind()?, 0.0);
        if !ptr::eq(self.context, other.context) {
            return Err(Error::device_mismatch(
                &context.physical.name,
                &other.context.physical.name,
            ));
        }
        // SAFETY: both events are alive.
        context.check(unsafe {
            driver!(cuEventElapsedTime(&mut milliseconds, other.handle, self.handle))
        })?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    /// Makes the later work of another library's stream wait for this event.
    ///
    /// # Safety
    ///
    /// The stream must be alive.
    pub unsafe fn hold_up(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.bind()?.check(unsafe { driver!(cuStreamWaitEvent(stream, self.handle, 0)) })
    }
}

impl Timestamp for Event {
    fn has_passed(&self) -> bool {
        self.is_done().unwrap_or(true)
    }

    fn seconds_since(&self, other: &dyn Timestamp) -> Option<f64> {
        self.seconds_after((other as &dyn Any).downcast_ref()?).ok()
    }
}

impl CopyEvent for Event {
    fn wait(&self) -> Result<()> {
        if self.was_seen_done.load(Ordering::Acquire) { Ok(()) } else { self.synchronize() }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the handle is not used again, and the driver defers destroying an event that
            // is still pending.
            unsafe { driver!(cuEventDestroy_v2(self.handle)) };
        }
    }
}
