//! Jobs that overwrite an existing buffer, and the checks that no other tensor can observe the
//! write.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use super::program::Lowered;
use super::reduce::Computed;
use crate::backend::{Buffer, Job, Map, View, cpu, same_backend};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::materialize::materialize;
use crate::graph::node::{Node, Pending};
use crate::graph::ownership::reach;
use crate::graph::policy::{self, Reason};
use crate::graph::waiting;
use crate::ir::{Instruction, Opcode};

/// A stored tensor whose elements may be overwritten in place.
///
/// Its layout repeats no element, and no transfer is using its buffer. No other tensor can reach
/// the elements to be written, except the `value` that was passed to [`Core::try_writable_at`].
pub(crate) struct Writable<'a>(&'a mut Core);

impl Core {
    /// Whether the only references to this tensor's node are its own, those in `value`, and one in
    /// each of `views`.
    fn is_exclusive_with(&self, value: Option<&Self>, views: &[Arc<Node>]) -> bool {
        let value = value.filter(|_| Arc::strong_count(&self.node) > 1);
        let own = std::iter::repeat_n(&*self.node, 1 + views.len());
        // A view that is pending after the count was read had its reference when it was read.
        reach(own.chain(value.map(|value| &*value.node)))[0].is_exclusive
            && views.iter().all(|view| view.inspect(|_| ()).is_some())
    }

    /// Whether `place` can be written without a copy, so that no tensor but `value` could observe
    /// the write. Small views and results that stand in the way are stored.
    fn clear_for_write(&self, place: &Layout, value: Option<&Self>) -> Result<bool> {
        if self.is_writable_now() {
            return Ok(true);
        } else if !policy::stores_whole_to_write(&self.node, self.numel())
            || self.layout.may_repeat_elements()
            || self.node.is_shared()
        {
            return Ok(false);
        }
        let mut views = self.node.small_views();
        match self.is_exclusive_with(value, &views) {
            true if views.is_empty() => return Ok(true),
            true => {}
            false if waiting::flush_for_write(self.backend())? | self.detach_results()? => {
                views = self.node.small_views()
            }
            false => return Ok(false),
        }
        Ok(policy::detaches_views(&self.node, &views)
            && self.is_exclusive_with(value, &self.detach(views, place)?))
    }

    /// A quick test that this is a stored host tensor that can be written in place as it is.
    #[inline(always)]
    pub(super) fn is_writable_now(&self) -> bool {
        // A stored node has no weak reference, once the thread that stored it has let go of it.
        let is_own = |buffer: &Buffer| cpu::is_host_memory(buffer) && buffer.is_own();
        let is_sole = self.buffer().is_some_and(is_own) && Arc::strong_count(&self.node) == 1;
        // The fence makes visible what other threads did before they dropped their references.
        fence(Acquire);
        is_sole && !self.layout.may_repeat_elements()
    }

    /// Returns this tensor as a [`Writable`] for the elements at `place`, if they can be written
    /// without a copy. `value` is what will be written. It may read this tensor, so the caller must
    /// drop it after the write.
    pub(in crate::graph) fn try_writable_at(
        &mut self,
        place: &Layout,
        value: Option<&mut Self>,
    ) -> Result<Option<Writable<'_>>> {
        self.clear_for_write(place, value.as_deref())?.then(|| Writable::new(self)).transpose()
    }

    /// Like [`Self::try_writable_at`], for all elements and with no `value`.
    pub(in crate::graph) fn try_writable(&mut self) -> Result<Option<Writable<'_>>> {
        self.try_writable_at(&self.layout.clone(), None)
    }

    /// Returns this tensor as a [`Writable`]. It is copied first if its storage is shared or its
    /// layout repeats an element.
    pub fn make_writable(&mut self) -> Result<Writable<'_>> {
        let whole_buffer = Layout::row_major(&[self.node.len]);
        if !self.clear_for_write(&whole_buffer, None)? {
            *self = self.private_copy()?;
        }
        Writable::new(self)
    }

    /// Computes these elements into the buffer of `target`, even if that buffer is shared.
    ///
    /// # Safety
    ///
    /// `target` must be dense, and `self` must not read it. Nothing else may use its buffer during
    /// the write.
    #[cfg(feature = "cuda")]
    pub unsafe fn store_into(&self, target: &Self) -> Result<()> {
        assert!(self.shape() == target.shape() && self.dtype() == target.dtype());
        if self.numel() == 0 {
            return Ok(());
        }
        let (lowered, backend) = (self.lower()?, target.backend());
        let map = Map { program: lowered.checked(backend), target: &target.stored_view()? };
        // SAFETY: `lowered` keeps the checked inputs alive, and `stored_view` has checked the
        // target's bounds. The caller guarantees that nothing else uses the target.
        backend.map(&unsafe { Job::new(map) })
    }
}

impl<'a> Writable<'a> {
    fn new(tensor: &'a mut Core) -> Result<Self> {
        materialize(&tensor.node, Reason::Written)?.writable()?;
        tensor.bound = None;
        Ok(Self(tensor))
    }

    pub fn tensor(&self) -> &Core {
        self.0
    }

    pub fn into_buffer(self) -> &'a Buffer {
        self.0.buffer().expect("it is stored")
    }

    /// Replaces the whole tensor instead of writing to its buffer.
    pub(in crate::graph) fn replace(self, tensor: Core) {
        *self.0 = tensor;
    }

    /// The elements at `place`, as the target of a job. Asserts that they are distinct and in
    /// bounds.
    pub(super) fn view(&self, place: Layout) -> View {
        assert!(place.lies_within(self.0.node.len) && !place.may_repeat_elements());
        self.0.buffer().expect("it is stored").view(place)
    }

    /// Whether a program may read one element of `place` to compute a different one. Writing in
    /// place would then give the program a mix of old and new elements.
    pub(in crate::graph) fn conflicts_with(&self, lowered: &Lowered, place: &Layout) -> bool {
        let place = &lowered.spread(place);
        lowered
            .reads(&self.0.node)
            .any(|read| !read.same_positions(place) && read.may_overlap(place))
    }

    /// Runs a program into the elements at `place`. Panics if the program
    /// [conflicts](Self::conflicts_with) with `place`.
    pub(in crate::graph) fn map(self, lowered: &Lowered, place: Layout) -> Result<()> {
        let backend = self.0.backend();
        assert!(!self.conflicts_with(lowered, &place) && same_backend(backend, lowered.backend()));
        if lowered.rows.is_some() {
            // SAFETY: `self` has exclusive use of the target, and there is no conflict.
            return unsafe { lowered.run_rows_into(self.view(place)) }.map(Computed::store);
        }
        let program = lowered.checked(backend);
        assert!(place.shape() == &program.shape[..] && program.result_type() == self.0.dtype());
        let map = Map { program, target: &self.view(place) };
        // SAFETY: `lowered` keeps the checked inputs alive, and `self` has exclusive use of the
        // target. There is no conflict, so an element of the target is read only to compute that
        // element.
        backend.map(&unsafe { Job::new(map) })
    }
}

impl Lowered {
    /// Computes a pending node into the buffer of one of its inputs, which saves an allocation.
    /// Returns that input, the *donor*, or `None` if no input qualifies.
    ///
    /// An input qualifies if only this node's tree holds it, and the program reads each of its
    /// elements only to compute the same position. `self` must be the program of the whole node,
    /// and the caller must hold the node's lock.
    pub fn map_over_input(&self, node: &Node, pending: &Pending) -> Result<Option<Arc<Node>>> {
        let is_exclusive = |leaf: &Arc<Node>| {
            // Most leaves fail this test, which is quicker than the walk.
            Arc::strong_count(leaf) <= 2 * self.reads(leaf).count() + self.revisits
                && reach(pending.operands().chain(self.leaves()))
                    .iter()
                    .any(|reached| reached.is_exclusive && Arc::ptr_eq(&reached.node, leaf))
        };
        let is_donor = |leaf: &&Arc<Node>| {
            (leaf.dtype, leaf.len) == (node.dtype, node.len)
                && is_exclusive(leaf)
                && !leaf.is_shared()
                && self.reads(leaf).all(|read| read.same_positions(&pending.layout))
        };
        // A user's function may panic halfway. The node then stays pending, and needs its input
        // intact.
        let may_panic = || {
            let is_custom =
                |instruction: &Instruction| matches!(instruction.opcode, Opcode::Custom(..));
            node.backend.is_host() && self.instructions.iter().any(is_custom)
        };
        let Some(donor) = self.leaves().iter().find(is_donor).filter(|_| !may_panic()) else {
            return Ok(None);
        };
        let target =
            &donor.buffer.get().expect("a leaf is stored").writable()?.view(pending.layout.clone());
        let map = Map { program: self.checked(node.backend), target };
        // SAFETY: `self` keeps the checked inputs alive. Only the locked node's tree can reach the
        // donor, which has the node's type and length, and each of its elements is read only to
        // compute the same position.
        node.backend.map(&unsafe { Job::new(map) })?;
        Ok(Some(Arc::clone(donor)))
    }
}
