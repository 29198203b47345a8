//! Locking a mutex whose data stays valid through a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A user's function can panic under a lock, and that must not make a tensor or a device unusable.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
