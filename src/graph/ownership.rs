//! Questions about what lies below a pending node, answered by bounded walks.

use std::sync::Arc;

use smallvec::SmallVec;

use super::node::{Function, Node, Pending};

/// Walks stop here. Only a tree whose cuts failed is this large.
const MAX_NODES: usize = 512;
/// From this size on, a node that is bigger than its leaves is computed again rather than stored.
pub(super) const LARGE_BYTES: usize = 1 << 20;

/// A node that was reached from the roots of a walk.
pub(super) struct Reached {
    pub node: Arc<Node>,
    /// Whether every reference to it comes from the roots or from other exclusive nodes.
    pub is_exclusive: bool,
    references: usize,
}

/// What the owner of some references alone keeps alive, and the shared nodes at the edge of that.
///
/// Writes in place rely on this, so it must hold with other threads running. It does because the
/// walk only enters a node once every reference to it is accounted for, and from then on no other
/// thread has a way to reach it. The result holds references too: drop it before asking again.
pub(super) fn ownership<'a>(
    roots: impl IntoIterator<Item = &'a Arc<Node>>,
) -> SmallVec<[Reached; 8]> {
    let mut reached: SmallVec<[Reached; 8]> = SmallVec::new();
    let mut to_enter: SmallVec<[usize; 8]> = SmallVec::new();
    let count = |node: &Arc<Node>,
                 reached: &mut SmallVec<[Reached; 8]>,
                 to_enter: &mut SmallVec<[usize; 8]>| {
        let index =
            reached.iter().position(|entry| Arc::ptr_eq(&entry.node, node)).unwrap_or_else(|| {
                reached.push(Reached {
                    node: Arc::clone(node),
                    is_exclusive: false,
                    references: 1,
                });
                reached.len() - 1
            });
        reached[index].references += 1;
        let is_accounted_for = || reached[index].references == Arc::strong_count(node);
        // A thread that drops one of the node's inputs could still come to it by its watch.
        let is_still_so = || {
            node.lock()
                .as_mut()
                .and_then(|pending| pending.watch.take())
                .inspect(|watch| watch.cancel());
            is_accounted_for()
        };
        if is_accounted_for() && is_still_so() {
            // Sees everything that threads did before they dropped their references.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            reached[index].is_exclusive = true;
            to_enter.push(index);
        }
    };
    roots.into_iter().for_each(|root| count(root, &mut reached, &mut to_enter));
    while let Some(index) = to_enter.pop().filter(|_| reached.len() < MAX_NODES) {
        let node = Arc::clone(&reached[index].node);
        node.inspect(|pending| {
            pending.operands().for_each(|operand| count(operand, &mut reached, &mut to_enter))
        });
    }
    reached
}

impl Pending {
    /// The distinct nodes below this one, stored or pending.
    pub fn descendants(&self) -> Vec<Arc<Node>> {
        let mut found: Vec<Arc<Node>> = Vec::new();
        let add_operands = |pending: &Self, found: &mut Vec<Arc<Node>>| {
            for operand in pending.operands() {
                if !found.iter().any(|node| Arc::ptr_eq(node, operand)) {
                    found.push(Arc::clone(operand));
                }
            }
        };
        add_operands(self, &mut found);
        for index in 0..MAX_NODES {
            let Some(node) = found.get(index).cloned() else { break };
            node.inspect(|pending| add_operands(pending, &mut found));
        }
        found
    }

    /// Whether a result of `bytes` bytes should be stored, unasked, rather than computed again.
    pub fn is_worth_storing(&self, bytes: usize) -> bool {
        if let Function::Generator(generator) = &self.function {
            return !generator.is_cheap();
        }
        bytes < LARGE_BYTES || {
            // A random tensor is as good as stored: it will be, once it is used again.
            let is_leaf = |node: &&Arc<Node>| {
                node.inspect(|below| below.function.is_costly_source()).unwrap_or(true)
            };
            let leaves = self.descendants();
            bytes
                <= leaves
                    .iter()
                    .filter(is_leaf)
                    .map(|leaf| leaf.bytes())
                    .fold(0, usize::saturating_add)
        }
    }
}
