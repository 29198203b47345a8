//! References to nodes, and storing a pending result once the large inputs that it holds are dropped.
//!
//! A result that is much smaller than its inputs, such as a row or a mask, stays pending while a
//! tensor holds those inputs too, since it then costs no memory and can still fuse. It *watches* the
//! nodes that tensors hold, and those still pending. When the last tensor of such a node goes, or one
//! without a tensor is stored, its watchers look again.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use smallvec::SmallVec;

use super::materialize::materialize;
use super::node::{Node, Pending};
use super::policy;
use super::policy::MAX_OPERATIONS;
use crate::base::call::call;

/// Stored nodes up to this size are never watched, which spares small operations the counting.
const UNCOUNTED_BYTES: usize = 2 << 10;

/// A tensor's reference to its node. As the operand of a pending node it no longer counts as one.
pub(super) struct Handle {
    node: Arc<Node>,
    is_counted: bool,
}

/// How many tensors hold a node, and the pending results to tell when none does.
pub(super) struct Holders {
    /// Zero for ever if the node is too small to count for.
    tensors: AtomicUsize,
    is_counted: bool,
    watchers: Mutex<Vec<Arc<Watch>>>,
}

/// The way from an input back to a pending result.
///
/// It is the only weak reference to a node. Whoever concludes from the strong count that nobody else
/// can reach a node must [`cancel`](Self::cancel) this, and then read the count again.
pub(super) struct Watch(Mutex<Weak<Node>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    pub fn cancel(&self) {
        *lock(&self.0) = Weak::new();
    }
}

impl Holders {
    /// Of a new node, which one tensor is about to hold.
    #[inline(always)]
    pub fn new(stored_bytes: Option<usize>) -> Self {
        let is_counted = stored_bytes.is_none_or(|bytes| bytes > UNCOUNTED_BYTES);
        Self {
            tensors: AtomicUsize::new(is_counted.into()),
            is_counted,
            watchers: Mutex::default(),
        }
    }

    fn has_tensor(&self) -> bool {
        !self.is_counted || self.tensors.load(Ordering::SeqCst) > 0
    }
}

impl Node {
    /// Adds a watcher if there can still be news for it, and returns whether a tensor holds the node.
    fn add_watcher(&self, watch: &Arc<Watch>) -> bool {
        let mut watchers = lock(&self.holders.watchers);
        let has_tensor = self.holders.has_tensor();
        if self.holders.is_counted && (has_tensor || !self.is_stored()) {
            if watchers.len() == watchers.capacity() {
                watchers.retain(|watch| lock(&watch.0).strong_count() > 0);
                let live = watchers.len();
                watchers.reserve(live);
            }
            watchers.push(Arc::clone(watch));
        }
        has_tensor
    }

    /// Has the watchers look again if no tensor holds the node. They may be stored, so no node may be locked.
    pub fn notify_watchers(&self) {
        if self.holders.has_tensor() {
            return;
        }
        let watchers = std::mem::take(&mut *lock(&self.holders.watchers));
        for watch in watchers.into_iter().filter(|_| !std::thread::panicking()) {
            let Some(node) = lock(&watch.0).upgrade() else { continue };
            // One that only other pending nodes hold is theirs to store. After a failure it stays
            // pending, for a call that can report that.
            if node.holders.has_tensor()
                && let Some(reason) =
                    node.inspect(|pending| policy::on_dropped_input(&node, pending)).flatten()
            {
                _ = call("drop", &[]).run(|| materialize(&node, reason));
            }
        }
    }
}

impl Handle {
    /// The first reference to a new node.
    #[inline(always)]
    pub fn new(node: Arc<Node>) -> Self {
        Self { is_counted: node.holders.is_counted, node }
    }

    /// Stops counting as a tensor's. This may store other nodes, so no node may be locked.
    #[inline]
    pub fn release(&mut self) {
        if !std::mem::take(&mut self.is_counted) {
            return;
        }
        let tensors = &self.node.holders.tensors;
        // A temporary has no other holder to race with or to tell.
        if Arc::strong_count(&self.node) == 1 {
            tensors.store(0, Ordering::Relaxed);
        } else if tensors.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.node.notify_watchers();
        }
    }

    pub fn into_arc(mut self) -> Arc<Node> {
        self.release();
        // SAFETY: the handle is forgotten, so its reference is moved and not doubled.
        unsafe { std::ptr::read(&std::mem::ManuallyDrop::new(self).node) }
    }
}

impl Deref for Handle {
    type Target = Arc<Node>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Node> {
        &self.node
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        if self.node.holders.is_counted {
            self.node.holders.tensors.fetch_add(1, Ordering::Relaxed);
        }
        Self::new(Arc::clone(&self.node))
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        self.release();
    }
}

impl Pending {
    /// Has `node`, whose work this is, told when one of its inputs is dropped. Returns the stored
    /// bytes that it keeps alive and that no tensor holds.
    pub fn watch_inputs(&mut self, node: &Arc<Node>) -> usize {
        let watch = Arc::new(Watch(Mutex::new(Arc::downgrade(node))));
        self.watch.replace(Arc::clone(&watch)).inspect(|earlier| earlier.cancel());
        self.dropped_bytes(&watch, &mut SmallVec::new())
    }

    /// The stored bytes that are reached through no node that a tensor holds.
    fn dropped_bytes(&self, watch: &Arc<Watch>, seen: &mut SmallVec<[*const Node; 16]>) -> usize {
        let mut bytes = 0_usize;
        for operand in self.operands() {
            if seen.len() < 4 * MAX_OPERATIONS && !seen.contains(&Arc::as_ptr(operand)) {
                seen.push(Arc::as_ptr(operand));
                if !operand.add_watcher(watch) {
                    let below = operand.inspect(|below| below.dropped_bytes(watch, seen));
                    bytes = bytes.saturating_add(below.unwrap_or(operand.bytes()));
                }
            }
        }
        bytes
    }
}
