//! Checks of indices that a graph repeats, since it cannot wait for the host to make them.

use std::cell::RefCell;

use super::core::Core;
use crate::backend::{BackendRef, same_backend};
use crate::base::error::Error;

#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has graphs"))]
pub(crate) struct IndexCheck {
    /// One `i64`: an index that is out of range, or 0, which never is.
    pub offender: Core,
    pub error: Box<dyn Fn(i64) -> Error + Send + Sync>,
}

thread_local! {
    static DEFERRED: RefCell<Option<(BackendRef, Vec<IndexCheck>)>> = const { RefCell::new(None) };
}

impl IndexCheck {
    /// Whether this thread is in [`Self::collect`] for the device.
    pub fn are_deferred(backend: BackendRef) -> bool {
        let is_for = |state: &RefCell<Option<(BackendRef, _)>>| {
            state.borrow().as_ref().is_some_and(|state| same_backend(state.0, backend))
        };
        DEFERRED.try_with(is_for).unwrap_or(false)
    }

    pub fn defer(self) {
        DEFERRED.with_borrow_mut(|state| {
            state.as_mut().expect("checks are being collected").1.push(self)
        });
    }

    /// The checks that `work` puts off on this thread.
    #[cfg(feature = "cuda")]
    pub fn collect<R>(backend: BackendRef, work: impl FnOnce() -> R) -> (R, Vec<Self>) {
        /// Puts back the state of an enclosing capture, also in a panic.
        struct Outer(Option<(BackendRef, Vec<IndexCheck>)>);

        impl Drop for Outer {
            fn drop(&mut self) {
                DEFERRED.set(self.0.take());
            }
        }

        let _outer = Outer(DEFERRED.replace(Some((backend, Vec::new()))));
        let result = work();
        (result, DEFERRED.take().map(|state| state.1).unwrap_or_default())
    }
}
