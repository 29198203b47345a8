//! Marks in a stream's work, to wait for and to time by.

use std::any::Any;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUevent_flags as Flags};

use super::call::{call, driver};
use super::context::Context;
use super::status::Status;
use crate::backend::api::pinned::CopyEvent;
use crate::backend::metrics::meter::Timestamp;
use crate::base::error::{Error, Result};

pub(crate) struct Event {
    context: &'static Context,
    pub(super) handle: sys::CUevent,
    /// Remembered, since a device that is lost cannot be asked.
    was_seen_done: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// One that has passed until it is recorded. Without timing, recording costs less.
    pub(crate) fn new(context: &'static Context, is_timed: bool) -> Result<Self> {
        let flags = if is_timed { Flags::CU_EVENT_DEFAULT } else { Flags::CU_EVENT_DISABLE_TIMING };
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current.
        context.bind()?.check(unsafe { driver!(cuEventCreate(&mut handle, flags as u32)) })?;
        Ok(Self { context, handle, was_seen_done: AtomicBool::new(false) })
    }

    /// Makes it pass when the work now in a stream of its context is done.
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

    /// Waits until it has passed, within the device's time limit.
    pub fn synchronize(&self) -> Result<()> {
        let context = self.context.bind()?;
        // SAFETY: the event is alive.
        let block = || context.check(unsafe { driver!(cuEventSynchronize(self.handle)) });
        context.health.wait(|| self.is_done(), block).map(|()| context.downloads.forget_finished())
    }

    /// Both must have passed, and have been made with timing.
    pub fn seconds_after(&self, other: &Self) -> Result<f64> {
        let (context, mut milliseconds) = (self.context.bind()?, 0.0);
        if !ptr::eq(self.context, other.context) {
            return Err(Error::device_mismatch(
                &context.physical.name,
                &other.context.physical.name,
            ));
        }
        // SAFETY: that is its signature. The bindings name a form that drivers before 570 lack.
        context.check(unsafe {
            call!(
                DRIVER,
                as unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> Status,
                cuEventElapsedTime(&mut milliseconds, other.handle, self.handle)
            )
        })?;
        Ok(f64::from(milliseconds) / 1e3)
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
            // SAFETY: the driver keeps an event until its waits are over.
            unsafe { driver!(cuEventDestroy_v2(self.handle)) };
        }
    }
}
