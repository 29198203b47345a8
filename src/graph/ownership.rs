//! Finds the nodes that only the caller can reach, so that their buffers may be overwritten.
//!
//! A strong count of 1 is too strict a test: in `x += f(x)`, the pending `f(x)` holds a second
//! reference to `x`. So a walk starts from the caller's own references and counts the references
//! that it meets to each node. If that count equals the node's strong count, no other thread has a
//! reference, and the node is *exclusive*. The walk enters only exclusive nodes, so no other thread
//! can change their operands meanwhile.

use smallvec::SmallVec;

/// Walks stop after this many nodes. Only a tree that could not be stored grows this large.
pub(super) const MAX_NODES: usize = 512;

/// A counted reference to a node. It is a trait so that the tests can run the walk under loom.
pub(super) trait Reference: Clone {
    fn is_same(&self, other: &Self) -> bool;

    /// A relaxed read, as `Arc::strong_count` is.
    fn strong_count(&self) -> usize;

    /// Makes every weak reference to the node fail from now on.
    fn revoke_weak(&self);

    /// An acquire fence.
    fn acquire();

    fn for_each_operand(&self, visit: impl FnMut(&Self));
}

/// A node that a walk has visited.
pub(super) struct Reached<R> {
    pub node: R,
    /// Whether every reference to it comes from the roots or from other exclusive nodes.
    pub is_exclusive: bool,
    /// The number of references that the walk has met, plus one for the clone in `node`.
    references: usize,
}

/// Returns the nodes that only the owner of `roots` keeps alive, and the shared nodes at the edge
/// of that set. The first entry is the first root.
///
/// The result holds references too, so drop it before calling this function again.
pub(super) fn reach<'a, R: Reference + 'a>(
    roots: impl IntoIterator<Item = &'a R>,
) -> SmallVec<[Reached<R>; 8]> {
    let mut walk = Walk { reached: SmallVec::new(), to_enter: SmallVec::new() };
    roots.into_iter().for_each(|root| walk.count(root));
    while let Some(index) = walk.to_enter.pop().filter(|_| walk.reached.len() < MAX_NODES) {
        walk.reached[index].node.clone().for_each_operand(|operand| walk.count(operand));
    }
    walk.reached
}

struct Walk<R> {
    reached: SmallVec<[Reached<R>; 8]>,
    to_enter: SmallVec<[usize; 8]>,
}

impl<R: Reference> Walk<R> {
    /// Counts one more reference to a node, and marks the node exclusive if that was the last.
    fn count(&mut self, node: &R) {
        let known = self.reached.iter().position(|entry| entry.node.is_same(node));
        let index = known.unwrap_or_else(|| {
            self.reached.push(Reached { node: node.clone(), is_exclusive: false, references: 1 });
            self.reached.len() - 1
        });
        let entry = &mut self.reached[index];
        entry.references += 1;
        if entry.references != node.strong_count() {
            return;
        }
        // Another thread may have upgraded a weak reference just before it was revoked.
        node.revoke_weak();
        if entry.references == node.strong_count() {
            // The fence makes visible everything that other threads did before they dropped their
            // references.
            R::acquire();
            entry.is_exclusive = true;
            self.to_enter.push(index);
        }
    }
}

/// loom runs each test in every order that the memory model allows, and fails it on a data race. Its
/// stacks cannot be unwound with MinGW.
#[cfg(all(test, not(windows)))]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    use loom::cell::UnsafeCell;
    use loom::sync::Mutex;
    use loom::sync::atomic::{AtomicUsize, fence};

    use super::{Reference, reach};

    /// loom's `Arc` has no `Weak`, so this node keeps its own count, with the memory orderings of
    /// the standard `Arc`.
    struct Node {
        count: AtomicUsize,
        allows_weak: Mutex<bool>,
        operand: Mutex<Option<Strong>>,
        element: UnsafeCell<u8>,
    }

    struct Strong(Arc<Node>);

    impl Strong {
        #[allow(
            clippy::arc_with_non_send_sync,
            reason = "loom's threads take turns on one real thread"
        )]
        fn new(operand: Option<Self>) -> Self {
            let (allows_weak, operand) = (Mutex::new(true), Mutex::new(operand));
            Self(Arc::new(Node {
                count: AtomicUsize::new(1),
                allows_weak,
                operand,
                element: UnsafeCell::new(0),
            }))
        }

        fn upgrade(weak: &Arc<Node>) -> Option<Self> {
            let allows_weak = weak.allows_weak.lock().unwrap();
            let add = |count| (*allows_weak && count > 0).then_some(count + 1);
            weak.count.fetch_update(Acquire, Relaxed, add).ok().map(|_| Self(weak.clone()))
        }

        /// Reads as a kernel does: it holds the input, and may drop the pending node before it
        /// reads.
        fn read_operand(self) {
            let operand = self.0.operand.lock().unwrap().clone().unwrap();
            drop(self);
            operand.0.element.with(|_| ());
        }
    }

    impl Clone for Strong {
        fn clone(&self) -> Self {
            self.0.count.fetch_add(1, Relaxed);
            Self(self.0.clone())
        }
    }

    impl Drop for Strong {
        fn drop(&mut self) {
            if self.0.count.fetch_sub(1, Release) == 1 {
                fence(Acquire);
                self.0.operand.lock().unwrap().take();
            }
        }
    }

    impl Reference for Strong {
        fn is_same(&self, other: &Self) -> bool {
            Arc::ptr_eq(&self.0, &other.0)
        }

        fn strong_count(&self) -> usize {
            self.0.count.load(Relaxed)
        }

        fn revoke_weak(&self) {
            *self.0.allows_weak.lock().unwrap() = false;
        }

        fn acquire() {
            fence(Acquire);
        }

        fn for_each_operand(&self, visit: impl FnMut(&Self)) {
            self.0.operand.lock().unwrap().iter().for_each(visit);
        }
    }

    /// Writes to a leaf if the walk allows it, as in `x += f(x)`, while another thread runs
    /// `reader`.
    fn write_concurrently_with<F: FnOnce() + 'static>(
        reader: fn(leaf: &Strong, parent: &Strong) -> F,
    ) {
        let outcomes = Arc::new(std::sync::Mutex::new([false; 2]));
        let seen = outcomes.clone();
        loom::model(move || {
            let leaf = Strong::new(None);
            let parent = Strong::new(Some(leaf.clone()));
            let other = loom::thread::spawn(reader(&leaf, &parent));
            let is_exclusive = reach([&leaf, &parent])[0].is_exclusive;
            if is_exclusive {
                leaf.0.element.with_mut(|_| ());
            }
            seen.lock().unwrap()[usize::from(is_exclusive)] = true;
            other.join().unwrap();
        });
        assert_eq!(*outcomes.lock().unwrap(), [true; 2], "some orders should write, and some copy");
    }

    #[test]
    fn a_write_waits_for_a_clone() {
        write_concurrently_with(|leaf, _| {
            let leaf = leaf.clone();
            move || leaf.0.element.with(|_| ())
        });
    }

    #[test]
    fn a_write_waits_for_a_reader_of_a_shared_result() {
        write_concurrently_with(|_, parent| {
            let parent = parent.clone();
            move || parent.read_operand()
        });
    }

    #[test]
    fn a_write_waits_for_a_reader_that_came_by_a_weak_reference() {
        write_concurrently_with(|_, parent| {
            let weak = parent.0.clone();
            move || Strong::upgrade(&weak).into_iter().for_each(Strong::read_operand)
        });
    }
}
