//! Shortcuts for small, stored host tensors. Building a program for them would take many times as
//! long as computing them, so they call the host's loops directly.
//!
//! A shortcut gives the same bits as the general path. It reports no error: it returns `None` or
//! `false` and changes nothing, and the general path then finds the cause.

mod map;
mod product;
mod reduce;

use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::backend::{Buffer, cpu};
use crate::base::dtype::DType;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::handle::Handle;
use crate::graph::node::Node;
use crate::ir::Address;

/// Only the general path times operations.
#[inline(always)]
fn is_allowed() -> bool {
    !cpu::backend().counters().operations.is_timing()
}

/// Allocates a node of `len` elements, which must not be 0. If that fails, the general path tries
/// again and reports the error.
///
/// # Safety
///
/// The caller must write every element before the node is read.
#[inline(always)]
unsafe fn unwritten(dtype: DType, len: usize) -> Option<(Arc<Node>, Address)> {
    let node = Arc::<Node>::new_uninit();
    let buffer = Buffer::try_on_host(dtype, len)?;
    let memory = buffer.memory();
    // SAFETY: this is the only reference to `node`, which is written before `assume_init`.
    unsafe {
        Arc::as_ptr(&node).cast_mut().write(MaybeUninit::new(Node::stored(buffer)));
        Some((node.assume_init(), memory))
    }
}

impl Core {
    /// Moving a `Core` just after its fields were written stalls the processor. So a shortcut
    /// returns only a node, and this is inlined to build the result where the caller wants it.
    #[inline(always)]
    fn from_node(node: Arc<Node>, layout: Layout) -> Self {
        Self { layout, node: Handle::new(node), bound: None }
    }

    /// The start of the buffer, if it is host memory that can be read without waiting. Complex
    /// numbers have no loops of their own, and so no shortcuts.
    #[inline(always)]
    fn host_memory(&self) -> Option<Address> {
        let suits = |buffer: &&Buffer| cpu::is_ready(buffer) && !buffer.dtype().is_complex();
        self.buffer().filter(suits).map(Buffer::memory)
    }

    /// Like [`Self::host_memory`], for the first element.
    #[inline(always)]
    fn first_element(&self) -> Option<*mut u8> {
        Some(self.host_memory()?.0.wrapping_add(self.layout.offset() * self.dtype().size()))
    }
}
