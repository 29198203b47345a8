//! A node's buffer, which is set at most once. The node's lock already keeps writers apart, so this
//! spares every tensor the atomic exchanges of a `OnceLock`.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::Buffer;

pub(super) struct Slot {
    is_set: AtomicBool,
    buffer: UnsafeCell<Option<Buffer>>,
}

// SAFETY: the buffer is read only once the flag is seen, and written only before it is raised.
unsafe impl Sync for Slot where Buffer: Send + Sync {}

impl Slot {
    #[inline(always)]
    pub fn new(buffer: Option<Buffer>) -> Self {
        Self { is_set: buffer.is_some().into(), buffer: buffer.into() }
    }

    #[inline]
    pub fn get(&self) -> Option<&Buffer> {
        // SAFETY: it is never written again.
        self.is_set.load(Ordering::Acquire).then(|| unsafe { &*self.buffer.get() }.as_ref())?
    }

    /// # Safety
    ///
    /// The caller must hold the lock of a node that was pending when it took it.
    pub unsafe fn set(&self, buffer: Buffer) {
        // SAFETY: the flag is down, so nobody reads, and the lock keeps other writers out.
        unsafe { *self.buffer.get() = Some(buffer) };
        self.is_set.store(true, Ordering::Release);
    }

    pub fn take(&mut self) -> Option<Buffer> {
        self.buffer.get_mut().take()
    }
}
