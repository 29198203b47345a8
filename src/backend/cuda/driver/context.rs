//! A device's CUDA context, and the guard that makes it current on a thread.

use std::ops::Deref;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::call::driver;
use super::physical_device::{PhysicalDevice, check};
use super::status::Status;
use super::sys;
use crate::backend::gpu::Health;
use crate::backend::metrics::meter::Timestamp;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;

/// The errors after which a context takes no more work: faults in a kernel or in the hardware.
const FATAL: [i32; 15] =
    [214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// Returns the device's free memory. If the device had no context, none is left behind.
pub(crate) fn free_bytes(ordinal: usize) -> Result<usize> {
    let context = Context::retain(ordinal)?;

    // SAFETY: the context is current between the push and the pop, and is released once.
    unsafe {
        let outcome = context.check(driver!(cuCtxPushCurrent_v2(context.handle))).and_then(|()| {
            let free = context.free_bytes();
            context.check(driver!(cuCtxPopCurrent_v2(&mut ptr::null_mut()))).and(free)
        });
        context.check(driver!(cuDevicePrimaryCtxRelease_v2(context.physical.device)))?;
        outcome
    }
}

/// A device's primary context, which other libraries in the process share.
pub(crate) struct Context {
    pub physical: PhysicalDevice,
    pub health: Health,
    pub downloads: Downloads,
    pub handle: sys::CUcontext,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        Ok(Box::leak(Box::new(Self::retain(ordinal)?)))
    }

    fn retain(ordinal: usize) -> Result<Self> {
        let (physical, mut handle) = (PhysicalDevice::new(ordinal)?, ptr::null_mut());
        // SAFETY: the device exists.
        check(&physical.name, unsafe {
            driver!(cuDevicePrimaryCtxRetain(&mut handle, physical.device))
        })?;
        Ok(Self {
            health: Health::new(&physical.name),
            downloads: Downloads::default(),
            physical,
            handle,
        })
    }

    /// Makes this context current on the calling thread while the guard lives. Every entry point
    /// starts here, so any thread may use or drop any tensor.
    pub fn bind(&self) -> Result<Bound<'_>> {
        self.health.check_alive()?;
        let mut previous = ptr::null_mut();
        // SAFETY: the driver is initialised, and the context is retained.
        unsafe {
            self.check(driver!(cuCtxGetCurrent(&mut previous)))?;
            if previous != self.handle {
                self.check(driver!(cuCtxSetCurrent(self.handle)))?;
            }
        }
        Ok(Bound { context: self, previous })
    }

    pub fn check(&self, status: Status) -> Result<()> {
        check(&self.physical.name, status).map_err(|error| match &error {
            Error::Device { message, .. } if FATAL.contains(&status.0) => self.health.lose(message),
            _ => error,
        })
    }

    /// Interprets the status of a query: true if the work is done, and false if it is still
    /// running.
    pub fn check_ready(&self, status: Status) -> Result<bool> {
        if status == Status::NOT_READY { Ok(false) } else { self.check(status).map(|()| true) }
    }

    pub fn failure(&self, message: String) -> Error {
        Error::failure(&self.physical.name, message)
    }

    /// The context must be current.
    pub fn free_bytes(&self) -> Result<usize> {
        let mut free = 0;
        // SAFETY: the driver is initialised.
        self.check(unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut 0)) }).map(|()| free)
    }
}

/// A guard for a current context. Dropping it restores the thread's previous context. A thread that
/// had no context keeps this one, as it would after a call to the CUDA runtime.
#[must_use]
pub(crate) struct Bound<'a> {
    context: &'a Context,
    previous: sys::CUcontext,
}

impl Deref for Bound<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        if !self.previous.is_null() && self.previous != self.context.handle {
            // SAFETY: the driver checks the handle, which was current a moment ago.
            unsafe { driver!(cuCtxSetCurrent(self.previous)) };
        }
    }
}

/// The downloads to pinned memory that are not yet known to be done. Every wait for the device
/// polls their events, so that finished downloads stay readable if the device is lost later.
#[derive(Default)]
pub(crate) struct Downloads(Mutex<Vec<Arc<dyn Timestamp>>>);

impl Downloads {
    pub fn add(&self, end: Arc<dyn Timestamp>) {
        self.forget_finished();
        lock(&self.0).push(end);
    }

    pub fn forget_finished(&self) {
        lock(&self.0).retain(|end| !end.has_passed());
    }
}
