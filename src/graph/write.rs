//! Writing into a tensor, with copy-on-write: the write is in place unless another tensor could
//! observe it.
//!
//! A write names its part of the tensor by a *region*: a layout over a dense, row-major tensor of the
//! same shape, or `None` for all of it. Unlike a layout over the real storage, a region stays right
//! when the write has to copy the tensor.

use std::sync::Arc;

use super::core::Core;
use super::function::{Argument, Function};
use super::launch::Writable;
use super::materialize::materialize;
use super::ownership::reach;
use super::policy;
use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Op;

impl Core {
    /// Where the elements of `region` are in this tensor's storage.
    pub(super) fn place(&self, region: Option<&Layout>) -> Layout {
        region.map_or_else(|| self.layout.clone(), |region| region.within(&self.layout))
    }

    /// Prepares `value` for a write to a part of this tensor, by broadcasting it to that part's
    /// `shape`.
    pub fn broadcast_value(&self, value: Argument, shape: &[usize]) -> Result<Self> {
        let mut value = self.argument_as_tensor(value);
        self.check_same_device(&value)?;
        if value.shape() == shape {
            return Ok(value);
        }
        // As in NumPy, the value may have extra leading axes of length 1.
        let extra = value.layout.rank().saturating_sub(shape.len());
        if value.shape()[..extra].iter().all(|&extent| extent == 1) {
            value.layout = value.layout.select_axes(extra..value.layout.rank());
        }
        value.layout = value.layout.broadcast_to(shape)?;
        Ok(value)
    }

    /// Writes `value`, broadcast, to `region`.
    pub fn write(&mut self, region: Option<&Layout>, value: Argument) -> Result<()> {
        if self.try_write_eagerly(None, region, value.borrowed()) {
            return Ok(());
        }
        let place = self.place(region);
        let mut value = self.broadcast_value(value, place.shape())?;
        if place.numel() == 0 {
            return Ok(());
        }

        let covers_all = region.is_none_or(|region| {
            region.numel() == self.numel()
                && region.same_positions(&Layout::row_major(self.shape()))
        });
        if !covers_all {
            self.materialize_readers_in(&value)?;
        }
        // A pending tensor that is overwritten whole never has to be computed.
        let is_replaceable = covers_all && self.layout.is_contiguous();
        if (self.node.is_stored() || !is_replaceable)
            && let Some(target) = self.try_writable_at(&place, Some(&mut value))?
        {
            return write_in_place(target, place, &value, is_replaceable);
        }
        if covers_all {
            *self = value.copy_as(self.layout.packed())?;
            return Ok(());
        }
        *self = self.private_copy()?;
        let place = self.place(region);
        write_in_place(self.make_writable()?, place, &value, false)
    }

    /// Sets `region` to `op` of its elements and `operand`, as `+=` does.
    pub fn update(&mut self, op: Op, region: Option<&Layout>, operand: Argument) -> Result<()> {
        let old = self.view(self.place(region));
        // Check the operand first, or a shape error would name the broadcast result instead.
        if let Some(operand) = operand.tensor() {
            operand.layout.broadcast_to(old.shape())?;
        }
        let value = Self::defer_op(op, self.dtype(), [old.into(), operand])?;
        self.write(region, value.into())
    }

    /// Writes `value` to the elements of `region` where `mask` is true. Both are broadcast.
    pub fn write_where(
        &mut self,
        region: Option<&Layout>,
        mask: Argument,
        value: Argument,
    ) -> Result<()> {
        let old = self.view(self.place(region));
        let mask = self.broadcast_value(mask, old.shape())?;
        let value = self.broadcast_value(value, old.shape())?;
        let blend = [mask.into(), value.into(), old.into()];
        self.write(region, Self::defer(Function::Select, self.dtype(), blend)?.into())
    }

    /// Stores the shared pending nodes in `value` that read this tensor. Their references would
    /// otherwise force the write to copy this tensor.
    fn materialize_readers_in(&self, value: &Self) -> Result<()> {
        if Arc::strong_count(&self.node) == 1 {
            return Ok(());
        }
        for shared in reach([&*value.node]).iter().filter(|reached| !reached.is_exclusive) {
            if let Some(reason) = policy::before_write(&shared.node, &self.node) {
                materialize(&shared.node, reason)?;
            }
        }
        Ok(())
    }

    /// Copies this tensor so that it can be written, and counts the copy in the metrics.
    pub(super) fn private_copy(&self) -> Result<Self> {
        let was_stored = self.node.is_stored();
        let copy = self.copy_as(self.layout.packed())?;
        if was_stored {
            self.backend().counters().bytes_copied.add(copy.node.bytes());
        }
        Ok(copy)
    }

    /// Returns the buffer and the layout. The elements are copied only if they cannot be written in
    /// place.
    pub fn into_buffer(mut self) -> Result<(Buffer, Layout)> {
        self.make_writable()?;
        let buffer = Arc::into_inner(self.node.into_arc()).and_then(|mut node| node.buffer.take());
        Ok((buffer.expect("it is stored, and has one holder"), self.layout))
    }
}

/// Writes `value` to the elements at `place`. If `value` reads other elements of `place`, as a
/// reversed view of the target does, it is first computed into a scratch tensor. If the target
/// `is_replaceable`, the scratch tensor then replaces it, which saves copying back.
fn write_in_place(
    target: Writable,
    place: Layout,
    value: &Core,
    is_replaceable: bool,
) -> Result<()> {
    let mut lowered = value.lower_into(&place)?;
    if target.conflicts_with(&lowered, &place) {
        let scratch = lowered.map(place.packed())?;
        if is_replaceable {
            target.replace(scratch);
            return Ok(());
        }
        lowered = scratch.lower()?;
    }
    target.map(&lowered, place)
}
