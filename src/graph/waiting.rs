//! The reductions that this thread has asked for, and that have not run yet.
//!
//! A reduction waits so that it can share a pass with the work around it. The list finds *siblings*:
//! reductions of the same elements, which do not refer to each other. It also bounds the wait, because
//! its entries run when the thread synchronises, changes its stream or writes to their inputs.

use std::cell::RefCell;
use std::sync::Arc;

use super::core::Core;
use super::detach::Readers;
use super::handle::{Watch, upgraded};
use super::materialize::materialize;
use super::node::Node;
use super::policy::{MAX_WAITING, Reason};
use crate::backend::{BackendRef, same_backend};
use crate::base::call;
use crate::base::error::Result;

thread_local! {
    /// From the oldest to the newest. An entry keeps nothing alive, so an unused result never runs.
    static WAITING: RefCell<Vec<Arc<Watch>>> = const { RefCell::new(Vec::new()) };
}

/// The nodes in this thread's list, from the oldest to the newest.
pub(super) fn nodes() -> Readers {
    WAITING.try_with(|list| upgraded(&mut list.borrow_mut())).unwrap_or_default()
}

/// Runs this thread's waiting work on a device, if a tensor holds its result.
pub(crate) fn flush(backend: BackendRef) -> Result<()> {
    // The newest go first, so that they take in the reductions that they read.
    for node in nodes().into_iter().rev() {
        if same_backend(node.backend, backend) && node.holders.has_tensor() {
            materialize(&node, Reason::Awaited)?;
        }
    }
    Ok(())
}

/// Runs this thread's waiting work that reads `target`. Returns whether there was any.
pub(super) fn flush_readers(target: &Arc<Node>) -> Result<bool> {
    let mut was_read = false;
    for node in nodes().into_iter().rev() {
        let below = node.inspect(|pending| pending.descendants()).unwrap_or_default();
        if below.into_iter().any(|input| Arc::ptr_eq(&input, target)) {
            materialize(&node, Reason::ReadsWriteTarget)?;
            was_read = true;
        }
    }
    Ok(was_read)
}

impl Core {
    /// Adds this tensor to the thread's list, if it is pending.
    pub(super) fn wait(self) -> Self {
        let watch = Watch::new(&self.node);
        let entry = (Arc::clone(&watch), call::current());
        if self.node.inspect(|pending| pending.waiting = Some(entry)).is_some() {
            let oldest = WAITING.try_with(|list| {
                let list = &mut *list.borrow_mut();
                list.retain(|watch| !watch.is_cancelled());
                list.push(watch);
                (list.len() > MAX_WAITING).then(|| list.remove(0).upgrade())?
            });
            // If that fails, the node stays pending, and the call that needs it reports the error.
            _ = oldest.ok().flatten().map(|node| materialize(&node, Reason::Awaited).map(drop));
        }
        self
    }
}
