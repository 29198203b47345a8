//! Element-wise operations on a few dense host elements. Planning those would take many times as
//! long as computing them, so they go straight to the host's loop.

use super::Core;
use super::defer::SMALL;
use crate::backend::{Buffer, cpu};
use crate::dtype::Scalar;
use crate::expr::Op;

/// An argument that is only looked at.
#[derive(Clone, Copy)]
pub(crate) enum Borrowed<'a> {
    Tensor(&'a Core),
    Scalar(Scalar),
}

impl Core {
    /// What [`Core::elementwise`] would give, if that is so simple. A unary operation names its operand twice.
    pub fn at_once(op: Op, operands: [Borrowed; 2]) -> Option<Self> {
        let ([Borrowed::Tensor(first), _] | [_, Borrowed::Tensor(first)]) = operands else {
            return None;
        };
        first.buffer().filter(|_| first.node.len <= SMALL)?;
        first.compute_small(op, operands)
    }

    #[inline(always)]
    fn compute_small(&self, op: Op, operands: [Borrowed; 2]) -> Option<Self> {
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
        if dtype.is_half() || len == 0 {
            return None;
        }
        // The usual way reports a failure, when there is a `Result` to put it in.
        let buffer = Buffer::allocate_on_host(op.result_type(dtype), len).ok()?;
        // SAFETY: the sources have `len` elements, and so has the buffer, which is new.
        unsafe { cpu::apply::<SMALL>(op, dtype, len, sources, buffer.memory()) };
        Some(Self::from_buffer(buffer, self.layout.at_start()))
    }
}
