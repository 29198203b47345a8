//! Writing into a tensor: in place whenever no other tensor could tell.

use std::sync::Arc;

use super::Core;
use super::materialize::materialize;
use super::node::{Argument, Node};
use super::ownership::ownership;
use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::Layout;

impl Core {
    /// What is to be written to a part of this tensor, broadcast to that part's `shape`.
    pub fn as_value(&self, op: &'static str, value: Argument, shape: &[usize]) -> Result<Self> {
        let mut value = self.argument_as_tensor(value);
        self.check_same_device(op, &value)?;
        // As in NumPy, the value may have extra leading axes of length 1.
        let extra = value.layout.rank().saturating_sub(shape.len());
        if value.shape()[..extra].iter().all(|&extent| extent == 1) {
            value.layout = value.layout.select_axes(extra..value.layout.rank());
        }
        value.layout = value.layout.broadcast_to(op, shape)?;
        Ok(value)
    }

    /// Writes `value`, broadcast, to the part of this tensor that `region` picks from its layout.
    pub fn write(
        &mut self,
        op: &'static str,
        region: &dyn Fn(&Layout) -> Result<Layout>,
        value: Argument,
    ) -> Result<()> {
        let place = region(&self.layout)?;
        let value = self.as_value(op, value, place.shape())?;
        if place.numel() == 0 {
            return Ok(());
        }
        self.bound = None;

        let packed = self.layout.packed();
        let covers_all = region(&packed)?.same_positions(&packed);
        if !covers_all {
            self.release_from(&value)?;
        }
        // Replacing everything needs no copy of the old elements.
        let replace =
            |target: &mut Self| value.copy_as(packed.clone()).map(|fresh| *target = fresh);
        let is_writable = self.is_writable_apart_from(Some(&value));
        if covers_all && !(is_writable && (self.node.is_stored() || !self.layout.is_contiguous())) {
            return replace(self);
        }
        if !is_writable {
            *self = self.private_copy()?;
        }

        let buffer = self.materialize()?.writable()?;
        let target = buffer.view(region(&self.layout)?);
        let mut lowered = value.lower()?;
        let (written, is_in_step) =
            (target.layout.span(), |read: &Layout| read.same_positions(&target.layout));
        let is_apart =
            |read: &Layout| read.span().end <= written.start || written.end <= read.span().start;
        if !lowered.reads(&self.node).all(|read| is_in_step(read) || is_apart(read)) {
            // SAFETY: `lowered` keeps the inputs alive.
            let scratch = unsafe { self.evaluate(&lowered.program, target.layout.packed())? };
            if covers_all && self.layout.is_contiguous() {
                *self = scratch;
                return Ok(());
            }
            lowered = scratch.lower()?;
        }
        // SAFETY: only this tensor and the value can reach the buffer, and the program reads no
        // written element but the one it computes.
        unsafe { self.backend().map(&lowered.program, &target) }
    }

    /// Whether a write through this tensor would show in no other, except through `value`, which
    /// the caller owns and will drop.
    fn is_writable_apart_from(&self, value: Option<&Self>) -> bool {
        let is_alone = Arc::strong_count(&self.node) == 1;
        let roots =
            [&*self.node].into_iter().chain(value.filter(|_| !is_alone).map(|value| &*value.node));
        // Storing a pending node for the sake of a small part of it would waste memory.
        let is_compact = self.node.is_stored() || self.numel() >= self.node.len / 4;
        is_compact
            && !self.layout.may_repeat_elements()
            && ownership(roots)[0].is_exclusive
            && !self.node.is_shared()
    }

    /// Stores the parts of `value` that read this tensor and that others hold too. That lets go of
    /// this tensor, and is cheaper than the copy that it would otherwise need.
    fn release_from(&self, value: &Self) -> Result<()> {
        if Arc::strong_count(&self.node) == 1 {
            return Ok(());
        }
        let is_target = |node: &Arc<Node>| Arc::ptr_eq(node, &self.node);
        let reached = ownership([&*value.node]);
        let mut shared = reached
            .iter()
            .filter(|reached| !reached.is_exclusive && reached.node.bytes() <= self.node.bytes());
        shared.try_for_each(|reached| {
            match reached.node.inspect(|pending| pending.descendants().iter().any(is_target)) {
                Some(true) => materialize(&reached.node).map(drop),
                _ => Ok(()),
            }
        })
    }

    /// The copy that a write to shared storage needs.
    pub(super) fn private_copy(&self) -> Result<Self> {
        let was_stored = self.node.is_stored();
        let copy = self.copy_as(self.layout.packed())?;
        if was_stored {
            self.backend().counters().bytes_copied.add(copy.node.bytes());
        }
        Ok(copy)
    }

    /// Whether this is stored, and its elements can be overwritten as they lie.
    pub(super) fn is_writable(&self) -> bool {
        self.node.is_stored() && self.is_writable_apart_from(None)
    }

    /// Gives this tensor storage that it alone can reach, with no element named twice.
    pub fn make_writable(&mut self) -> Result<&Buffer> {
        self.bound = None;
        if !self.is_writable_apart_from(None) {
            *self = self.private_copy()?;
        }
        self.materialize()?.writable()
    }

    /// The buffer and layout, with no copy if this is its only holder.
    pub fn into_buffer(mut self) -> Result<(Buffer, Layout)> {
        self.make_writable()?;
        let buffer = Arc::into_inner(self.node.into_arc()).and_then(|mut node| node.buffer.take());
        Ok((buffer.expect("it is stored, and has one holder"), self.layout))
    }
}
