//! The reductions that this thread has asked for, and that have not run yet.
//!
//! A reduction waits so that it can share a pass with the work around it. The list finds *siblings*:
//! reductions of the same elements, which do not refer to each other. It also bounds the wait, because
//! its entries run when the thread synchronises, changes its stream or writes to a shared tensor.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use super::core::Core;
use super::detach::Readers;
use super::handle::Watch;
use super::materialize::materialize;
use super::policy::{MAX_WAITING, Reason};
use crate::backend::{BackendRef, same_backend};
use crate::base::call;
use crate::base::error::Result;

thread_local! {
    /// From the oldest to the newest. An entry keeps nothing alive, so an unused result never runs.
    static WAITING: RefCell<VecDeque<Entry>> = const { RefCell::new(VecDeque::new()) };
    /// How many entries the thread has made.
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

struct Entry {
    number: usize,
    watch: Arc<Watch>,
}

/// The nodes in this thread's list, from the oldest to the newest.
pub(super) fn nodes() -> Readers {
    let mut nodes = Readers::new();
    _ = WAITING.try_with(|list| {
        list.borrow_mut()
            .retain(|entry| entry.watch.upgrade().map(|node| nodes.push(node)).is_some())
    });
    nodes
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

/// Runs all of this thread's waiting work on a device, since it may be what shares a tensor that is
/// about to be written. Returns whether there was any.
pub(super) fn flush_for_write(backend: BackendRef) -> Result<bool> {
    let mut all = nodes();
    all.retain(|node| same_backend(node.backend, backend));
    let was_waiting = !all.is_empty();
    // A result that is stored drops the reductions inside it, and those need not run by themselves.
    while let Some(node) = all.pop() {
        if Arc::strong_count(&node) > 1 {
            materialize(&node, Reason::Awaited)?;
        }
    }
    Ok(was_waiting)
}

impl Core {
    /// Adds this tensor to the thread's list, if it is pending.
    pub(super) fn wait(self) -> Self {
        let watch = Watch::new(&self.node);
        let entry = (Arc::clone(&watch), call::current());
        if self.node.inspect(|pending| pending.waiting = Some(entry)).is_some() {
            let oldest = WAITING.try_with(|list| {
                let list = &mut *list.borrow_mut();
                let number = COUNT.replace(COUNT.get() + 1);
                list.push_back(Entry { number, watch });
                let is_due = list[0].number + MAX_WAITING <= number;
                is_due.then(|| list.pop_front()?.watch.upgrade())?
            });
            // If that fails, the node stays pending, and the call that needs it reports the error.
            _ = oldest.ok().flatten().map(|node| materialize(&node, Reason::Awaited).map(drop));
        }
        self
    }
}
