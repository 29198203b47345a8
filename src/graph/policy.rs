//! When a pending tensor is stored.
//!
//! Leaving work pending lets it fuse into whatever reads it, which saves a pass over memory. But a
//! pending node is computed again for each reader, keeps its inputs alive, and makes kernels longer.
//! Every rule that weighs those costs is in this file, and each gives a [`Reason`], which
//! `STRIDA_EXPLAIN` shows.

use std::fmt;
use std::sync::Arc;

use super::node::{Function, Node, Pending};
use crate::backend::BackendRef;

/// A tree is stored when it has more operations than this.
pub(super) const MAX_OPERATIONS: usize = 64;
/// A tree whose earlier attempts to store failed can be deeper than that, and lowering recurses.
const MAX_DEPTH: usize = MAX_OPERATIONS + 16;
/// Views can repeat a node many times over, so the limit on operations does not bound a program.
const MAX_INSTRUCTIONS: usize = 512;
/// Host results of up to this many elements are computed at once, because fusing them would gain nothing.
pub(super) const MAX_EAGER_LEN: usize = 256;
/// A tree that keeps no more than this alive is not worth a walk, or a launch to free it.
const NEGLIGIBLE_BYTES: usize = 32 << 10;
/// From this size on, a node that is bigger than its inputs is computed again rather than stored.
const LARGE_BYTES: usize = 1 << 20;
/// A launch costs about as much as computing this many elements, however few it reads.
const LAUNCH_COST: usize = 1024;

/// Why a pending tensor was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// By `eval`, or by a product, a sort or another call that cannot fuse its input.
    Needed,
    Small,
    TooManyOperations,
    TooLargeForKernel,
    Recomputed,
    RetainsDroppedInputs,
    ViewCannotFuse,
    NotElementwise,
    Written,
    ReadsWriteTarget,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Needed => "the call needs its elements in memory",
            Self::Small => "it is too small to gain from fusion",
            Self::TooManyOperations => "its chain of operations has grown too long",
            Self::TooLargeForKernel => "the expression that reads it does not fit one kernel",
            Self::Recomputed => "it would otherwise be computed more than twice",
            Self::RetainsDroppedInputs => "it kept larger inputs alive after they were dropped",
            Self::ViewCannotFuse => {
                "it is read through a view that its inputs' strides cannot express"
            }
            Self::NotElementwise => "its elements cannot be computed one at a time",
            Self::Written => "it is about to be written to",
            Self::ReadsWriteTarget => "it reads a tensor that is about to be written to",
        })
    }
}

fn is_small(backend: BackendRef, pending: &Pending) -> bool {
    pending.layout.numel() <= MAX_EAGER_LEN && backend.is_host()
}

/// Whether [`on_creation`] could store a new node. Most fail this test, which takes no lock.
#[inline]
pub(super) fn may_store_on_creation(backend: BackendRef, pending: &Pending) -> bool {
    pending.operations > MAX_OPERATIONS
        || pending.leaf_bytes > NEGLIGIBLE_BYTES
        || is_small(backend, pending)
}

/// Whether to store an element-wise result as soon as it is made.
pub(super) fn on_creation(node: &Arc<Node>, pending: &mut Pending) -> Option<Reason> {
    if pending.has_failed {
        return None;
    }
    if pending.operations > MAX_OPERATIONS {
        // That count is only an upper bound, so take the real one.
        pending.operations =
            1 + pending.descendants().iter().filter(|node| !node.is_stored()).count();
    }
    if is_small(node.backend, pending) {
        Some(Reason::Small)
    } else if pending.operations > MAX_OPERATIONS {
        Some(Reason::TooManyOperations)
    } else {
        on_dropped_input(node, pending)
    }
}

/// Whether to store a result because it keeps more than twice its own size alive that no tensor holds.
/// If that could happen later, the result is asked again when one of its inputs is dropped.
pub(super) fn on_dropped_input(node: &Arc<Node>, pending: &mut Pending) -> Option<Reason> {
    let allowed = node.bytes().saturating_mul(2).max(NEGLIGIBLE_BYTES);
    let could_retain = pending.leaf_bytes > allowed && !pending.has_failed;
    (could_retain && pending.watch_inputs(node) > allowed).then_some(Reason::RetainsDroppedInputs)
}

/// Whether a node this far down a tree is too deep to be fused.
pub(super) fn is_too_deep(depth: usize) -> bool {
    depth > MAX_DEPTH
}

/// Whether a program that is still being built has to be cut in two.
pub(super) fn is_too_long(instructions: usize) -> bool {
    instructions > MAX_INSTRUCTIONS
}

/// What it counts as, in elements, to compute `node` inside a kernel of so many `elements`.
pub(super) fn cost_of_use(node: &Node, elements: usize) -> usize {
    elements.max(node.len.min(LAUNCH_COST))
}

/// The same for a gather of `picked` elements. A batch costs no more to compute than to fetch, so no
/// number of batches stores the whole.
pub(super) fn elements_of_gather(node: &Node, picked: usize) -> usize {
    if picked <= node.len / 2 { 0 } else { picked }
}

/// Whether [`on_reuse`] is sure to store this node in the end. Its private operands then need no count.
pub(super) fn is_stored_when_reused(node: &Node) -> bool {
    node.bytes() < LARGE_BYTES
}

/// Whether to store a node from which `computed` elements would have been computed in all.
pub(super) fn on_reuse(node: &Node, pending: &Pending, computed: usize) -> Option<Reason> {
    let is_worth_storing = || match &pending.function {
        Function::Generator(generator) => !generator.is_cheap(),
        _ => is_stored_when_reused(node) || node.bytes() <= input_bytes(pending),
    };
    (computed > node.len.saturating_mul(2) && is_worth_storing()).then_some(Reason::Recomputed)
}

/// A random tensor counts as an input, since it will be stored once it is used again.
fn input_bytes(pending: &Pending) -> usize {
    let is_input =
        |node: &&Arc<Node>| node.inspect(|below| below.function.is_random()).unwrap_or(true);
    pending
        .descendants()
        .iter()
        .filter(is_input)
        .map(|input| input.bytes())
        .fold(0, usize::saturating_add)
}

/// Whether a call that needs `len` of a node's elements in memory stores all of it. If not, it copies that part.
pub(super) fn stores_whole_to_read(node: &Node, len: usize) -> bool {
    node.is_stored() || len >= node.len / 2
}

/// The same for a tensor of `len` elements that is about to be written to.
pub(super) fn stores_whole_to_write(node: &Node, len: usize) -> bool {
    node.is_stored() || len >= node.len / 4
}

/// Whether to store a node that other tensors hold, before a write to a part of `target`. If the node
/// reads the target, storing it makes it let go, which is cheaper than the copy that the write would need.
pub(super) fn before_write(node: &Node, target: &Arc<Node>) -> Option<Reason> {
    let reads_target = |pending: &mut Pending| {
        pending.descendants().iter().any(|below| Arc::ptr_eq(below, target))
    };
    (node.bytes() <= target.bytes() && node.inspect(reads_target)?)
        .then_some(Reason::ReadsWriteTarget)
}
