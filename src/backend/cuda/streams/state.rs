//! A driver's stream, with the vendor libraries' handles that are tied to it.

use std::ops::Deref;
use std::ptr;

use cudarc::driver::sys;

use crate::backend::cuda::driver::call::{Status, driver};
use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::event::Event;
use crate::backend::cuda::libraries::blas::Blas;
use crate::base::error::Result;

/// Never destroyed, since a tensor's history may name it for as long as that lives.
pub(crate) struct StreamState {
    pub context: &'static Context,
    pub handle: sys::CUstream,
    /// Its place among the device's streams. The main one is 0.
    pub number: usize,
    pub blas: Blas,
    #[cfg(feature = "linalg")]
    pub solver: crate::backend::cuda::libraries::solver::Solver,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for StreamState {}
// SAFETY: as above.
unsafe impl Sync for StreamState {}

impl StreamState {
    pub fn new(context: &'static Context, number: usize) -> Result<&'static Self> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the context is current.
        context.bind()?.check(unsafe { driver!(cuStreamCreate(&mut stream, flags as u32)) })?;
        Ok(Box::leak(Box::new(Self {
            context,
            handle: stream,
            number,
            blas: Blas::default(),
            #[cfg(feature = "linalg")]
            solver: Default::default(),
        })))
    }

    /// Waits for the work so far, within the device's time limit.
    pub fn synchronize(&self) -> Result<()> {
        let _bound = self.bind()?;
        if self.health.has_limit() {
            return Event::after(self, false)?.synchronize();
        }
        self.drain().map(|()| self.downloads.forget_finished())
    }

    /// The same without a limit, for a caller that is about to free what the work uses.
    pub fn drain(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.check(unsafe { driver!(cuStreamSynchronize(self.handle)) })
    }

    /// A library's failure. It has its own codes, so only the driver can say if the device is lost.
    pub fn library_failure(&self, library: &str, status: Status) -> crate::Error {
        // SAFETY: the stream is alive.
        _ = self.check_ready(unsafe { driver!(cuStreamQuery(self.handle)) });
        self.health
            .check_alive()
            .err()
            .unwrap_or_else(|| self.failure(format!("{library} {status}")))
    }
}

impl Deref for StreamState {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}
