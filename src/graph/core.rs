//! The untyped tensor.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::function::{Argument, Function};
use super::handle::Handle;
use super::node::{Node, Pending};
use crate::backend::{BackendRef, Buffer, same_backend};
use crate::base::call::Shaped;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Order};
use crate::ir::{Draw, Generator};

/// A layout over a node. `Tensor<T, D>` wraps a `Core`, and adds the element type and the device as
/// type parameters.
#[derive(Clone)]
pub(crate) struct Core {
    /// Where the elements are in the node's buffer, or in the dense buffer that a pending node
    /// would get.
    pub layout: Layout,
    pub(super) node: Handle,
    /// Set only for `i64` indices that are all known to be in `0..bound`. Every write clears it.
    pub(super) bound: Option<NonZeroUsize>,
}

impl Core {
    #[inline(always)]
    pub fn from_buffer(buffer: Buffer, layout: Layout) -> Self {
        Self { layout, node: Handle::new(Arc::new(Node::stored(buffer))), bound: None }
    }

    /// `layout` must be dense, and row-major unless the generator is a fill.
    pub fn from_generator(
        backend: BackendRef,
        dtype: DType,
        layout: Layout,
        generator: Generator,
    ) -> Self {
        Self::from_pending(backend, dtype, Pending::new(layout, Function::Generator(generator), []))
    }

    pub fn from_draw(backend: BackendRef, layout: Layout, draw: Draw) -> Self {
        Self::from_pending(backend, DType::I64, Pending::new(layout, Function::Draw(draw), []))
    }

    pub fn filled(backend: BackendRef, layout: Layout, value: Scalar) -> Self {
        Self::from_generator(backend, value.dtype, layout, Generator::Fill(value))
    }

    /// An empty result is stored immediately as an empty buffer, so no back end ever sees an empty
    /// job.
    #[inline]
    pub(super) fn from_pending(backend: BackendRef, dtype: DType, pending: Box<Pending>) -> Self {
        let layout = pending.layout.clone();
        if layout.numel() == 0 {
            return Self::from_buffer(Buffer::empty(backend, dtype), layout);
        }
        Self {
            layout,
            node: Handle::new(Arc::new(Node::pending(backend, dtype, pending))),
            bound: None,
        }
    }

    /// Another view of the same node. `layout` must be derived from this tensor's layout.
    #[inline]
    pub fn view(&self, layout: Layout) -> Self {
        Self { layout, node: self.node.clone(), bound: self.bound }
    }

    /// The same elements in another shape of that size. Copies only if strides cannot describe it.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(match self.layout.reshaped(shape) {
            Some(layout) => self.view(layout),
            None => self.in_order(Order::RowMajor)?.view(Layout::row_major(shape)),
        })
    }

    /// Records that all of these indices are in `0..bound`, so that indexing can skip its bounds
    /// check.
    pub fn with_index_bound(self, bound: usize) -> Self {
        debug_assert_eq!(self.dtype(), DType::I64);
        Self { bound: NonZeroUsize::new(bound), ..self }
    }

    #[cfg(feature = "cuda")]
    pub fn with_unknown_bound(self) -> Self {
        Self { bound: None, ..self }
    }

    /// The same view of another buffer, which must have the same type and length as the current
    /// one.
    #[cfg(feature = "cuda")]
    pub fn moved_into(&self, buffer: Buffer) -> Self {
        Self { bound: self.bound, ..Self::from_buffer(buffer, self.layout.clone()) }
    }

    pub fn is_known_below(&self, limit: usize) -> bool {
        self.bound.is_some_and(|bound| bound.get() <= limit)
    }

    /// The value of a fill that is still pending.
    pub fn fill_value(&self) -> Option<Scalar> {
        match self.node.inspect(|pending| pending.function)? {
            Function::Generator(Generator::Fill(value)) => Some(value),
            _ => None,
        }
    }

    /// Converts an argument to a tensor. A scalar becomes a tensor of rank 0 on this tensor's
    /// device.
    pub fn argument_as_tensor(&self, argument: Argument) -> Self {
        match argument {
            Argument::Scalar(scalar) => Self::filled(self.backend(), Layout::scalar(), scalar),
            Argument::Tensor(core) => core,
        }
    }

    #[inline]
    pub fn backend(&self) -> BackendRef {
        self.node.backend
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.node.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    #[inline]
    pub fn numel(&self) -> usize {
        self.layout.numel()
    }

    /// The buffer, if the node is stored.
    #[inline]
    pub fn buffer(&self) -> Option<&Buffer> {
        self.node.buffer.get()
    }

    /// Whether both tensors are the same elements of one node.
    pub fn is_same_view(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.node, &other.node)
            && self.shape() == other.shape()
            && self.layout.same_positions(&other.layout)
    }

    /// Whether the elements lie in memory in row-major order, with no gaps.
    pub fn is_stored_densely(&self) -> bool {
        self.buffer().is_some() && self.layout.row_major_len().is_some()
    }

    pub fn check_same_device(&self, other: &Self) -> Result<()> {
        let (left, right) = (self.backend(), other.backend());
        if same_backend(left, right) {
            return Ok(());
        }
        Err(Error::device_mismatch(left.name(), right.name()))
    }
}

impl Shaped for Core {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        shapes.push(self.shape().to_vec());
    }
}
