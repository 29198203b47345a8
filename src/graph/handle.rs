//! Counts the tensors that hold a node, so that a pending result does not keep dropped inputs
//! alive.
//!
//! A pending result can be much smaller than its inputs, as a row or a mask is. While other tensors
//! hold those inputs, leaving the result pending costs no memory and lets it fuse. Once those
//! tensors are dropped, storing the result frees the inputs.
//!
//! To notice that moment, the result *watches* the nodes below it that a tensor holds or that are
//! still pending. A node notifies its watchers when its last tensor is dropped, or when it is
//! stored while no tensor holds it. Each watcher then asks `policy` whether it should be stored.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use super::detach::Readers;
use super::materialize::materialize;
use super::node::{Node, Pending};
use super::policy;
use super::policy::MAX_OPERATIONS;
use crate::base::call::call;
use crate::base::lock::lock;

/// Stored nodes up to this size are never watched, so small operations skip the counting.
pub(super) const UNCOUNTED_BYTES: usize = 2 << 10;

/// A tensor's reference to its node. A handle that becomes the operand of a pending node is
/// released: it keeps the node alive, but no longer counts as a tensor.
pub(super) struct Handle {
    node: Arc<Node>,
    is_counted: bool,
}

/// How many tensors hold a node, and the pending results to notify when that count reaches zero.
pub(super) struct Holders {
    /// Stays zero if the node is too small to be counted.
    tensors: AtomicUsize,
    is_counted: bool,
    watchers: Mutex<Watchers>,
}

#[derive(Default)]
struct Watchers {
    results: Vec<Arc<Watch>>,
    /// The small views that `detach` made of this node.
    views: Vec<Arc<Watch>>,
}

/// Adds a watch to a list, and clears out the cancelled ones before the list has to grow.
fn push(list: &mut Vec<Arc<Watch>>, watch: &Arc<Watch>) {
    if list.len() == list.capacity() {
        list.retain(|watch| lock(&watch.0).strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::clone(watch));
}

/// The nodes behind a list of watches. Clears out the cancelled ones.
fn upgraded(list: &mut Vec<Arc<Watch>>) -> Readers {
    let mut nodes = Readers::new();
    list.retain(|watch| watch.upgrade().map(|node| nodes.push(node)).is_some());
    nodes
}

/// A link to a pending result, from an input that it reads or from a waiting list.
///
/// This is the only weak reference to a node. Code that concludes from the strong count that no
/// other thread can reach a node must [`cancel`](Self::cancel) the watch, and then read the count
/// again.
pub(super) struct Watch(Mutex<Weak<Node>>);

impl Watch {
    pub fn new(node: &Arc<Node>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Arc::downgrade(node))))
    }

    pub fn upgrade(&self) -> Option<Arc<Node>> {
        lock(&self.0).upgrade()
    }

    pub fn cancel(&self) {
        *lock(&self.0) = Weak::new();
    }
}

impl Holders {
    /// The state of a new node, which one tensor is about to hold. `stored_bytes` is `None` for a
    /// pending node.
    #[inline(always)]
    pub fn new(stored_bytes: Option<usize>) -> Self {
        let is_counted = stored_bytes.is_none_or(|bytes| bytes > UNCOUNTED_BYTES);
        Self {
            tensors: AtomicUsize::new(is_counted.into()),
            is_counted,
            watchers: Mutex::default(),
        }
    }

    /// How many tensors hold a node that was pending at first.
    pub fn tensors(&self) -> usize {
        self.tensors.load(Ordering::SeqCst)
    }

    pub fn has_tensor(&self) -> bool {
        !self.is_counted || self.tensors.load(Ordering::SeqCst) > 0
    }
}

impl Node {
    /// Adds a watcher, unless the node will never notify again. Returns whether a tensor holds the
    /// node.
    fn add_watcher(&self, watch: &Arc<Watch>) -> bool {
        let mut watchers = lock(&self.holders.watchers);
        let has_tensor = self.holders.has_tensor();
        if self.holders.is_counted && (has_tensor || !self.is_stored()) {
            push(&mut watchers.results, watch);
        }
        has_tensor
    }

    /// The small views of this node that are still pending, or were until a moment ago. Each holds
    /// one reference to this node.
    pub fn small_views(&self) -> Readers {
        upgraded(&mut lock(&self.holders.watchers).views)
    }

    /// The watchers of this node that a tensor holds.
    pub fn small_results(&self) -> Readers {
        let mut results = upgraded(&mut lock(&self.holders.watchers).results);
        results.retain(|result| result.holders.has_tensor());
        results
    }

    /// If no tensor holds this node, stores those of its watchers that now keep too much memory
    /// alive. Storing takes locks, so the caller must not hold the lock of any node.
    pub fn notify_watchers(&self) {
        if self.holders.has_tensor() {
            return;
        }
        let watchers = std::mem::take(&mut lock(&self.holders.watchers).results);
        for watch in watchers.into_iter().filter(|_| !std::thread::panicking()) {
            let Some(node) = watch.upgrade() else { continue };
            // A watcher that no tensor holds is left to the pending nodes that read it. If storing
            // fails, the watcher stays pending, and a later call reports the error.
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

    /// Stops counting this handle as a tensor. That may store other nodes, so the caller must not
    /// hold the lock of any node.
    #[inline]
    pub fn release(&mut self) {
        if !std::mem::take(&mut self.is_counted) {
            return;
        }
        let tensors = &self.node.holders.tensors;
        // The only reference to a node has no other holder to race with, and no watcher to notify.
        if Arc::strong_count(&self.node) == 1 {
            tensors.store(0, Ordering::Relaxed);
        } else if tensors.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.node.notify_watchers();
        }
    }

    pub fn into_arc(mut self) -> Arc<Node> {
        self.release();
        // SAFETY: `ManuallyDrop` keeps the handle from dropping its `Arc`, so the copy that is read
        // here is the only owner of that reference.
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
    /// Makes `node`, which owns this pending work, a watcher of its inputs. Returns the stored
    /// bytes that `node` keeps alive and that no tensor holds.
    pub fn watch_inputs(&mut self, node: &Arc<Node>) -> usize {
        let watch = self.new_watch(node);
        self.dropped_bytes(&watch, &mut SmallVec::new())
    }

    /// Lists `node`, which is a copy, among the small views of its source.
    pub fn watch_as_view(&mut self, node: &Arc<Node>, frees_source: bool) {
        let watch = self.new_watch(node);
        if frees_source {
            self.dropped_bytes(&watch, &mut SmallVec::new());
        }
        if let Some(source) = self.copied(node) {
            push(&mut lock(&source.node.holders.watchers).views, &watch);
        }
    }

    fn new_watch(&mut self, node: &Arc<Node>) -> Arc<Watch> {
        let watch = Watch::new(node);
        self.watch.replace(Arc::clone(&watch)).inspect(|earlier| earlier.cancel());
        watch
    }

    /// Adds up the stored bytes below this node, without entering the nodes that a tensor holds.
    /// Adds `watch` to the nodes on the way.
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
