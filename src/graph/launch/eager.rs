//! A shortcut for element-wise operations on small, dense host tensors. Building a program for them
//! would take many times as long as computing them, so they call the host's loop directly.

use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::backend::{Buffer, cpu};
use crate::base::call::Shaped;
use crate::base::dtype::Scalar;
use crate::graph::core::Core;
use crate::graph::handle::Handle;
use crate::graph::node::Node;
use crate::graph::policy::MAX_EAGER_LEN;
use crate::ir::Op;

/// An argument that is borrowed, which saves cloning its tensor.
#[derive(Clone, Copy)]
pub(crate) enum Borrowed<'a> {
    Tensor(&'a Core),
    Scalar(Scalar),
}

impl Shaped for Borrowed<'_> {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        if let Self::Tensor(tensor) = self {
            tensor.push_shapes(shapes);
        }
    }
}

impl Core {
    /// Computes what [`Core::elementwise`] would return, or returns `None` if the shortcut does not
    /// apply. A unary operation passes its operand twice.
    ///
    /// Moving a `Core` just after its fields were written stalls the processor. This function is
    /// inlined so that the result is built directly where the caller wants it.
    #[inline(always)]
    pub fn try_eager(op: Op, operands: [Borrowed; 2]) -> Option<Self> {
        let ([Borrowed::Tensor(first), _] | [_, Borrowed::Tensor(first)]) = operands else {
            return None;
        };
        let node = first.compute_small(op, operands)?;
        Some(Self { layout: first.layout.at_start(), node: Handle::new(node), bound: None })
    }

    fn compute_small(&self, op: Op, operands: [Borrowed; 2]) -> Option<Arc<Node>> {
        self.buffer().filter(|_| self.node.len <= MAX_EAGER_LEN)?;
        let (dtype, len) = (self.dtype(), self.layout.row_major_len()?);
        let is_alike = |core: &Self| {
            std::ptr::eq(core, self) || (core.dtype() == dtype && core.layout.matches(&self.layout))
        };
        let source = |operand| match operand {
            Borrowed::Scalar(scalar) => Some(cpu::Source::Repeated(scalar.bits)),
            Borrowed::Tensor(core) => {
                let buffer = core.buffer().filter(|buffer| cpu::owns(buffer) && is_alike(core))?;
                Some(cpu::Source::Dense(
                    buffer.memory().0.wrapping_add(core.layout.offset() * dtype.size()),
                ))
            }
        };
        let sources = [source(operands[0])?, source(operands[1])?];
        // Only the general path widens 16-bit floats, times operations and records the user's call.
        if dtype.is_half() || len == 0 || cpu::backend().counters().operations.is_timing() {
            return None;
        }
        let node = Arc::<Node>::new_uninit();
        // If this allocation fails, the general path tries again and reports the error.
        let buffer = Buffer::try_on_host(op.result_type(dtype), len)?;
        let target = buffer.memory();
        // SAFETY: this is the only reference to `node`, which is written before `assume_init`. Each
        // tensor operand is row-major with `len` elements of `dtype`, at most one operand is a
        // scalar, and the new buffer has space for `len` results.
        unsafe {
            Arc::as_ptr(&node).cast_mut().write(MaybeUninit::new(Node::stored(buffer)));
            cpu::apply::<MAX_EAGER_LEN>(op, dtype, len, sources, target);
            Some(node.assume_init())
        }
    }
}
