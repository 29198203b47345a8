//! Pinned (page-locked) host memory, which a GPU copies to and from while the host keeps running.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::backend::metrics::meter::Timestamp;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;

/// An event that passes when an asynchronous copy has finished.
pub(crate) trait CopyEvent: Timestamp {
    fn wait(&self) -> Result<()>;
}

#[derive(Clone)]
struct PendingCopy {
    end: Arc<dyn CopyEvent>,
    is_download: bool,
}

/// Owns pinned memory, and knows the copies that may still use it.
pub(crate) struct Pinned {
    pending_copies: Mutex<Vec<PendingCopy>>,
    memory: Option<Box<dyn Send + Sync>>,
}

impl Pinned {
    /// `memory` is the owner of the allocation, and frees it when it is dropped.
    #[cfg(feature = "cuda")]
    pub fn new(memory: Box<dyn Send + Sync>) -> Self {
        Self { pending_copies: Mutex::default(), memory: Some(memory) }
    }

    fn pending_copies(&self) -> MutexGuard<'_, Vec<PendingCopy>> {
        lock(&self.pending_copies)
    }

    pub fn add_copy(&self, end: Arc<dyn CopyEvent>, is_download: bool) {
        let mut pending_copies = self.pending_copies();
        pending_copies.retain(|copy| !copy.end.has_passed());
        pending_copies.push(PendingCopy { end, is_download });
    }

    /// Whether a download into this memory may still be in progress.
    pub fn is_downloading(&self) -> bool {
        self.pending_copies().iter().any(|copy| copy.is_download)
    }

    /// Waits until the memory can be used. A reader waits only for downloads, and a writer waits
    /// for uploads too.
    pub fn wait_for_copies(&self, to_write: bool) -> Result<()> {
        let pending_copies = self.pending_copies().clone();
        for copy in pending_copies.into_iter().filter(|copy| to_write || copy.is_download) {
            match copy.end.wait() {
                // An upload does not change the host's elements, so they are valid even if the
                // device is lost.
                Err(Error::DeviceLost { .. }) if !copy.is_download => {}
                outcome => outcome?,
            }
            self.pending_copies().retain(|other| !Arc::ptr_eq(&other.end, &copy.end));
        }
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // After a timeout the device may still access the memory, so it is leaked rather than
        // freed.
        if matches!(self.wait_for_copies(true), Err(Error::TimedOut { .. })) {
            std::mem::forget(self.memory.take());
        }
    }
}
