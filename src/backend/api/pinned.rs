//! Host memory that a GPU copies to and from while the host goes on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::backend::metrics::meter::Moment;
use crate::base::error::{Error, Result};
use crate::ir::Address;

/// The end of a copy that has been started.
pub(crate) trait Arrival: Moment {
    fn wait(&self) -> Result<()>;
}

/// A copy of dense bytes between pinned memory and a device's.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA pins memory"))]
pub(crate) struct DirectCopy {
    /// The first byte on the host.
    pub host: Address,
    pub device: Address,
    pub device_offset: usize,
    pub bytes: usize,
    pub is_download: bool,
}

#[derive(Clone)]
struct Flight {
    end: Arc<dyn Arrival>,
    is_download: bool,
}

/// Owns pinned memory, and knows the copies that may still use it.
pub(crate) struct Pinned {
    flights: Mutex<Vec<Flight>>,
    memory: Option<Box<dyn Send + Sync>>,
}

impl Pinned {
    /// Dropping `memory` frees it.
    #[cfg(feature = "cuda")]
    pub fn new(memory: Box<dyn Send + Sync>) -> Self {
        Self { flights: Mutex::default(), memory: Some(memory) }
    }

    fn flights(&self) -> MutexGuard<'_, Vec<Flight>> {
        self.flights.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn expect(&self, end: Arc<dyn Arrival>, is_download: bool) {
        let mut flights = self.flights();
        flights.retain(|flight| !flight.end.has_passed());
        flights.push(Flight { end, is_download });
    }

    /// Whether the elements may not be there yet.
    pub fn is_arriving(&self) -> bool {
        self.flights().iter().any(|flight| flight.is_download)
    }

    /// Waits for the copies that have been started: the downloads to read, and all of them to write.
    pub fn settle(&self, to_write: bool) -> Result<()> {
        let flights = self.flights().clone();
        for flight in flights.into_iter().filter(|flight| to_write || flight.is_download) {
            match flight.end.wait() {
                // An upload leaves the host's elements whole, whatever became of the device.
                Err(Error::DeviceLost { .. }) if !flight.is_download => {}
                outcome => outcome?,
            }
            self.flights().retain(|other| !Arc::ptr_eq(&other.end, &flight.end));
        }
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // The bus may yet use it, so a device that is late costs this memory.
        if matches!(self.settle(true), Err(Error::TimedOut { .. })) {
            std::mem::forget(self.memory.take());
        }
    }
}
