//! Computing pending work into buffers.

use std::sync::Arc;

use super::core::Core;
use super::function::Function;
use super::lower::{Prerequisite, lower_whole};
use super::node::{Node, Pending};
use super::ops::draw;
use super::policy;
use super::policy::Reason;
use crate::backend::Buffer;
use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::base::{call, explain};
use crate::ir::{Generator, Program};

/// Computes a node and stores the result, for every tensor that holds the node. Nodes that must be
/// stored first wait in a list, so a deep tree cannot overflow the stack.
pub(super) fn materialize(node: &Arc<Node>, reason: Reason) -> Result<&Buffer> {
    let mut waiting: Vec<Prerequisite> = Vec::new();
    loop {
        if let Some(buffer) = node.buffer.get() {
            return buffer.readable();
        }
        let (next, reason) = waiting.last().map_or((node, reason), |first| (&first.0, first.1));
        match try_materialize(next, reason)? {
            Some(first) => waiting.push(first),
            None => waiting.pop().as_ref().map_or(node, |done| &done.0).notify_watchers(),
        }
    }
}

/// Stores a node, or returns another node that must be stored first. Other threads that need the
/// node wait on its lock.
fn try_materialize(node: &Arc<Node>, reason: Reason) -> Result<Option<Prerequisite>> {
    let mut guard = node.lock();
    let Some(pending) = guard.as_deref_mut() else {
        drop(guard);
        return materialize(node, reason).map(|_| None);
    };
    if pending.has_reduction {
        let layout = pending.layout.clone();
        if let Some(rows) = pending.choose_rows(node, &layout) {
            drop(guard);
            return rows.materialize(node, &layout, reason);
        }
    }
    let buffer = if let Function::Draw(draw) = pending.function {
        report(node, pending, &["random"], reason);
        draw::run(draw, node.backend, node.len)?
    } else if let Function::Generator(Generator::Eye(side @ 128..)) = pending.function
        && node.backend.is_host()
    {
        // Writing the diagonal over zeros is quicker than testing each position.
        report(node, pending, &[], reason);
        let layout = Layout::row_major(&[side; 2]);
        let mut matrix = Core::filled(node.backend, layout.clone(), Scalar::zero(node.dtype));
        matrix.write(Some(&layout.diagonal(0, 0, 1)), Scalar::one(node.dtype).into())?;
        matrix.into_buffer()?.0
    } else {
        let lowered = match lower_whole(node, pending) {
            Ok(lowered) => lowered,
            Err(first) => return Ok(Some(first)),
        };
        explain(node, pending, &lowered, reason);
        match lowered.map_over_input(node, pending)? {
            None => lowered.map_to_buffer(&pending.layout)?,
            Some(donor) => {
                drop((lowered, guard.take()));
                let buffer = Arc::into_inner(donor).and_then(|mut donor| donor.buffer.take());
                buffer.expect("the tree was the donor's last holder")
            }
        }
    };
    node.buffer.set(buffer);
    *guard = None;
    Ok(None)
}

#[inline]
pub(super) fn explain(node: &Node, pending: &Pending, program: &Program, reason: Reason) {
    if explain::is_on() {
        report(node, pending, &program.operation_names(), reason);
    }
}

fn report(node: &Node, pending: &Pending, operations: &[&str], reason: Reason) {
    let (dtype, shape, device) = (node.dtype, pending.layout.shape(), node.backend.name());
    let work =
        if operations.is_empty() { String::new() } else { format!(" ({})", operations.join(", ")) };
    let during =
        call::current().map(|caller| format!(" during `{}`", caller.name)).unwrap_or_default();
    explain::report(format_args!(
        "storing {dtype} {shape:?}{work} on {device}{during}, because {reason}"
    ));
}

impl Core {
    /// The buffer behind this tensor, which is computed now if it is pending.
    #[inline]
    pub fn materialize(&self) -> Result<&Buffer> {
        self.ready_buffer().map_or_else(|| materialize(&self.node, Reason::Needed), Ok)
    }

    /// The buffer, if it can be read without waiting: the node is stored, and its memory is not
    /// pinned, so no download can be in progress.
    #[inline]
    pub fn ready_buffer(&self) -> Option<&Buffer> {
        self.buffer().filter(|buffer| buffer.pinned().is_none())
    }

    /// Copies these elements into a new tensor with a dense `layout`. Pending work is fused into
    /// the copy.
    pub fn copy_as(&self, layout: Layout) -> Result<Self> {
        if self.numel() == 0 {
            return Ok(Self::from_buffer(Buffer::empty(self.backend(), self.dtype()), layout));
        }
        if let Some(copy) = self.try_copy_eagerly(&layout) {
            return Ok(copy);
        }
        Ok(Self { bound: self.bound, ..self.lower_into(&layout)?.map(layout)? })
    }

    /// Returns a tensor that is dense in `order`. It shares this tensor's storage if that is dense
    /// in `order` already, and is a copy otherwise.
    pub fn in_order(&self, order: Order) -> Result<Self> {
        if self.layout.is_dense(order) {
            Ok(self.clone())
        } else {
            self.copy_as(Layout::dense(self.shape(), order))
        }
    }

    /// Returns these elements in a stored tensor, for an operation that cannot fuse its input. The
    /// whole node is stored, unless this tensor views only a small part of it.
    pub fn in_memory(&self) -> Result<Self> {
        if let Some(source) = self.source().filter(|source| source.layout.steps_like(&self.layout))
        {
            return Ok(source);
        }
        if !policy::stores_whole_to_read(&self.node, self.numel()) {
            // The copy keeps the order of the axes in memory, because a matrix product chooses its
            // method by that order.
            return self.copy_as(Layout::dense_along(
                self.shape(),
                self.layout.axes_slowest_first().into_iter(),
            ));
        }
        self.materialize()?;
        Ok(self.clone())
    }
}
