//! Element-wise operations on a few dense host elements. Planning those would take many times as
//! long as computing them, so they go straight to the host's loop.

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

/// An argument that is only looked at.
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
    /// What [`Core::elementwise`] would give, if that is so simple. A unary operation names its operand twice.
    ///
    /// Copying a tensor that was just written stalls the processor, so this builds it where the caller wants it.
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
        let is_alike = |core: &Self| std::ptr::eq(core, self) || core.layout.matches(&self.layout);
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
        // The general way also times the operation and names the call.
        if dtype.is_half() || len == 0 || cpu::backend().counters().operations.is_timing() {
            return None;
        }
        let node = Arc::<Node>::new_uninit();
        // The usual way reports a failure, when there is a `Result` to put it in.
        let buffer = Buffer::try_on_host(op.result_type(dtype), len)?;
        let target = buffer.memory();
        // SAFETY: nobody else has the node yet. The sources have `len` elements, and so has its buffer.
        unsafe {
            Arc::as_ptr(&node).cast_mut().write(MaybeUninit::new(Node::stored(buffer)));
            cpu::apply::<MAX_EAGER_LEN>(op, dtype, len, sources, target);
            Some(node.assume_init())
        }
    }
}
