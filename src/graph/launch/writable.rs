//! Writing over a buffer that nobody else can reach.

use std::sync::Arc;

use super::program::Lowered;
use crate::backend::{Buffer, Job, Map, View};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::materialize::materialize;
use crate::graph::node::{Node, Pending};
use crate::graph::ownership::reach;
use crate::graph::policy::{self, Reason};
use crate::ir::{Instruction, Opcode};

/// A stored tensor whose elements may be overwritten as they lie. No other tensor shares them, none
/// is named twice, and no transfer is using them.
pub(crate) struct Writable<'a>(&'a mut Core);

impl Core {
    /// Whether a write through this tensor would show in no other, except through `value`.
    fn is_exclusive_with(&self, value: Option<&Self>) -> bool {
        let value = value.filter(|_| Arc::strong_count(&self.node) > 1);
        policy::stores_whole_to_write(&self.node, self.numel())
            && !self.layout.may_repeat_elements()
            && reach([&*self.node].into_iter().chain(value.map(|value| &*value.node)))[0]
                .is_exclusive
            && !self.node.is_shared()
    }

    /// This tensor, if it can be written without a copy. `value` is what will be written: it may read
    /// this tensor, and the caller must drop it afterwards.
    pub(in crate::graph) fn try_writable(
        &mut self,
        value: Option<&mut Self>,
    ) -> Result<Option<Writable<'_>>> {
        self.is_exclusive_with(value.as_deref()).then(|| Writable::new(self)).transpose()
    }

    /// This tensor, after a copy if it shares its storage or names an element twice.
    pub fn make_writable(&mut self) -> Result<Writable<'_>> {
        if !self.is_exclusive_with(None) {
            *self = self.private_copy()?;
        }
        Writable::new(self)
    }

    /// Computes these elements into the buffer of `target`, whoever else holds that.
    ///
    /// # Safety
    ///
    /// `target` must be dense, and nobody else may use it meanwhile.
    #[cfg(feature = "cuda")]
    pub unsafe fn store_into(&self, target: &Self) -> Result<()> {
        assert!(self.shape() == target.shape() && self.dtype() == target.dtype());
        if self.numel() == 0 {
            return Ok(());
        }
        let (lowered, backend) = (self.lower()?, target.backend());
        let map = Map { program: lowered.checked(backend), target: &target.stored_view()? };
        // SAFETY: the inputs are owned, and nothing else uses the target.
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

    /// Gives the tensor other storage in place of a write.
    pub(in crate::graph) fn replace(self, tensor: Core) {
        *self.0 = tensor;
    }

    /// Some of the buffer's elements, as the target of a job.
    pub(super) fn view(&self, place: Layout) -> View {
        assert!(place.lies_within(self.0.node.len) && !place.may_repeat_elements());
        self.0.buffer().expect("it is stored").view(place)
    }

    /// Whether a program reads an element of `place` to compute another. Writing in place would then
    /// give it some elements from before the write and some from after.
    pub(in crate::graph) fn conflicts_with(&self, lowered: &Lowered, place: &Layout) -> bool {
        lowered.reads(&self.0.node).any(|read| {
            !read.same_positions(place) && {
                let (read, written) = (read.span(), place.span());
                read.start < written.end && written.start < read.end
            }
        })
    }

    /// Stores a program's elements at `place`, with which it must not conflict.
    pub(in crate::graph) fn map(self, lowered: &Lowered, place: Layout) -> Result<()> {
        let (backend, program) = (self.0.backend(), lowered.checked(self.0.backend()));
        assert!(place.shape() == &program.shape[..] && program.result_type() == self.0.dtype());
        assert!(!self.conflicts_with(lowered, &place));
        let map = Map { program, target: &self.view(place) };
        // SAFETY: the inputs are owned, and read no written element but the one that they compute.
        backend.map(&unsafe { Job::new(map) })
    }
}

impl Lowered {
    /// Computes a pending node into the buffer of one of its inputs, and returns that input. This is
    /// possible if only the node holds the input, and reads each element only to compute the same
    /// position. This must be the program of the whole node, which the caller has locked.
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
        // A user's function may panic halfway, and the input must then still be whole.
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
        // SAFETY: nobody else can reach the donor, and each element is read only to compute itself.
        node.backend
            .map(&unsafe { Job::new(Map { program: self.checked(node.backend), target }) })?;
        Ok(Some(Arc::clone(donor)))
    }
}
