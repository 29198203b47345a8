//! Bounds checks on indices inside a captured CUDA graph.
//!
//! Normally the host reads the result of a check before it uses the indices. A capture cannot wait
//! for the device, so the checks are collected, and their results are read after each replay.

use std::cell::RefCell;

use super::core::Core;
use crate::backend::{BackendRef, same_backend};
use crate::base::call;
use crate::base::error::{Error, UNNAMED};

#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has graphs"))]
pub(crate) struct IndexCheck {
    /// A single `i64`: an index that is out of range, or 0 if all the indices are valid.
    pub bad_index: Core,
    pub error: Box<dyn Fn(i64) -> Error + Send + Sync>,
    /// The call that used the indices, which has long returned when the check fails.
    pub call: &'static str,
}

thread_local! {
    static DEFERRED: RefCell<Option<(BackendRef, Vec<IndexCheck>)>> = const { RefCell::new(None) };
}

impl IndexCheck {
    /// Whether this thread is inside `collect` for this device.
    pub fn are_deferred(backend: BackendRef) -> bool {
        let is_for = |state: &RefCell<Option<(BackendRef, _)>>| {
            state.borrow().as_ref().is_some_and(|state| same_backend(state.0, backend))
        };
        DEFERRED.try_with(is_for).unwrap_or(false)
    }

    pub fn defer(bad_index: Core, error: Box<dyn Fn(i64) -> Error + Send + Sync>) {
        let call = call::current().map_or(UNNAMED, |caller| caller.name);
        DEFERRED.with_borrow_mut(|state| {
            state.as_mut().expect("checks are being collected").1.push(Self {
                bad_index,
                error,
                call,
            })
        });
    }

    /// Runs `work`, and returns the checks that it deferred on this thread.
    #[cfg(feature = "cuda")]
    pub fn collect<R>(backend: BackendRef, work: impl FnOnce() -> R) -> (R, Vec<Self>) {
        /// Restores the state of an enclosing capture, even after a panic.
        struct RestoreGuard(Option<(BackendRef, Vec<IndexCheck>)>);

        impl Drop for RestoreGuard {
            fn drop(&mut self) {
                DEFERRED.set(self.0.take());
            }
        }

        let _tracking = call::track();
        let _guard = RestoreGuard(DEFERRED.replace(Some((backend, Vec::new()))));
        let result = work();
        (result, DEFERRED.take().map(|state| state.1).unwrap_or_default())
    }
}
