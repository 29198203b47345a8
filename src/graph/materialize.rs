//! Computing pending work into buffers.

use std::sync::Arc;

use super::Core;
use super::lower::lower_whole;
use super::node::{Function, Node};
use super::ownership::ownership;
use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::ir::{Opcode, Program};

/// Stores a node for all its holders. Nodes that must come first wait in a list, not on the stack.
pub(super) fn materialize(node: &Arc<Node>) -> Result<&Buffer> {
    let mut firsts: Vec<Arc<Node>> = Vec::new();
    loop {
        if let Some(buffer) = node.buffer.get() {
            return buffer.readable();
        }
        match try_materialize(firsts.last().unwrap_or(node))? {
            Some(first) => firsts.push(first),
            None => firsts.pop().as_ref().unwrap_or(node).notify_watchers(),
        }
    }
}

/// Stores a node, or returns one that must be stored before it. Other readers wait at its lock.
fn try_materialize(node: &Arc<Node>) -> Result<Option<Arc<Node>>> {
    let mut guard = node.lock();
    let Some(pending) = guard.as_deref() else {
        drop(guard);
        return materialize(node).map(|_| None);
    };
    if let Function::Draw(draw) = pending.function {
        let buffer = super::ops::draw::run(draw, node.backend, node.len)?;
        // SAFETY: the node is pending, and locked.
        unsafe { node.buffer.set(buffer) };
        *guard = None;
        return Ok(None);
    }
    let lowered = match lower_whole(node, pending) {
        Ok(lowered) => lowered,
        Err(first) => return Ok(Some(first)),
    };

    // An operand that only this node holds, and reads in step with its result, gives up its buffer.
    let is_alone = |leaf: &Arc<Node>| {
        let reached = ownership(pending.operands().chain(lowered.leaves()));
        reached.iter().any(|reached| reached.is_exclusive && Arc::ptr_eq(&reached.node, leaf))
    };
    let is_donor = |leaf: &&Arc<Node>| {
        (leaf.dtype, leaf.len) == (node.dtype, node.len)
            && lowered.may_hold_alone(leaf)
            && is_alone(leaf)
            && !leaf.is_shared()
            && lowered.reads(leaf).all(|read| read.same_positions(&pending.layout))
    };
    // A user's function may panic halfway, and the operand must then still be whole.
    let may_panic = || {
        node.backend.is_host()
            && lowered
                .program
                .instructions
                .iter()
                .any(|instruction| matches!(instruction.opcode, Opcode::Custom(..)))
    };
    let donor = lowered.leaves().find(is_donor).filter(|_| !may_panic()).cloned();
    let buffer = if let Some(donor) = donor {
        let target = materialize(&donor)?.writable()?.view(pending.layout.clone());
        // SAFETY: nobody else can reach the donor, and each element is read only to compute itself.
        unsafe { node.backend.map(&lowered.program, &target)? };
        drop(lowered);
        *guard = None;
        Arc::into_inner(donor)
            .and_then(|mut donor| donor.buffer.take())
            .expect("the tree was its last holder")
    } else {
        let buffer = Buffer::allocate(node.backend, node.dtype, node.len)?;
        // SAFETY: the buffer is new, and `lowered` keeps the inputs alive.
        unsafe { node.backend.map(&lowered.program, &buffer.view(pending.layout.clone()))? };
        buffer
    };
    // SAFETY: the node was pending when it was locked, and it still is locked.
    unsafe { node.buffer.set(buffer) };
    *guard = None;
    Ok(None)
}

impl Core {
    /// The buffer behind this tensor, which is computed now if it is pending.
    #[inline]
    pub fn materialize(&self) -> Result<&Buffer> {
        self.ready_buffer().map_or_else(|| materialize(&self.node), Ok)
    }

    /// The buffer, if nothing is pending and no copy can be on its way to it.
    #[inline]
    pub fn ready_buffer(&self) -> Option<&Buffer> {
        self.buffer().filter(|buffer| buffer.pinned().is_none())
    }

    /// A new tensor with these elements in a dense `layout`. Pending work is inlined.
    pub fn copy_as(&self, layout: Layout) -> Result<Self> {
        if self.numel() == 0 {
            return Ok(Self::from_buffer(Buffer::empty(self.backend(), self.dtype()), layout));
        }
        let lowered = self.lower()?;
        // SAFETY: `lowered` keeps the inputs alive.
        let copy = unsafe { self.evaluate(&lowered.program, layout)? };
        Ok(Self { bound: self.bound, ..copy })
    }

    /// A new tensor on this one's device, with a program's elements in a dense `layout`.
    ///
    /// # Safety
    ///
    /// The program's inputs must be alive.
    pub(super) unsafe fn evaluate(&self, program: &Program, layout: Layout) -> Result<Self> {
        let buffer = Buffer::allocate(self.backend(), program.result_type(), layout.numel())?;
        // SAFETY: the caller's promise, and the buffer is new.
        unsafe { self.backend().map(program, &buffer.view(layout.clone()))? };
        Ok(Self::from_buffer(buffer, layout))
    }

    /// Computes these elements into the buffer of `target`, whoever else holds that.
    ///
    /// # Safety
    ///
    /// `target` must be dense, with this shape, type and device, and nobody else may use it meanwhile.
    #[cfg(feature = "cuda")]
    pub unsafe fn store_into(&self, target: &Self) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise, and the lowered program keeps its inputs alive.
        unsafe { self.backend().map(&self.lower()?.program, &target.stored_view()?) }
    }

    /// These elements, dense in this order: the same storage if they already are, else a copy.
    pub fn in_order(&self, order: Order) -> Result<Self> {
        if self.layout.is_dense(order) {
            Ok(self.clone())
        } else {
            self.copy_as(Layout::dense(self.shape(), order))
        }
    }

    /// These elements in memory, for work that cannot inline them. That stores the node, unless
    /// they are a small part of it.
    pub fn in_memory(&self) -> Result<Self> {
        if !self.node.is_stored() && self.numel() < self.node.len / 2 {
            // In their own order, since that decides how they are multiplied.
            return self.copy_as(Layout::dense_along(
                self.shape(),
                self.layout.axes_slowest_first().into_iter(),
            ));
        }
        self.materialize()?;
        Ok(self.clone())
    }
}
