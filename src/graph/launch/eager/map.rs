//! Element-wise operations, copies and writes.

use std::sync::Arc;

use super::{is_allowed, unwritten};
use crate::backend::OperationKind;
use crate::backend::cpu::{self, Elements};
use crate::base::dtype::DType;
use crate::base::layout::{Layout, Order, broadcast_shapes};
use crate::graph::core::Core;
use crate::graph::function::Borrowed;
use crate::graph::node::Node;
use crate::graph::policy::{MAX_EAGER_LEN, MAX_EAGER_WRITE_LEN};
use crate::ir::Op;

fn count_operation() {
    cpu::backend().counters().operations.count_success(OperationKind::Elementwise);
}

impl Borrowed<'_> {
    /// The elements in logical order, broadcast to `shape`.
    #[inline]
    fn elements(self, shape: &[usize]) -> Option<Elements> {
        match self {
            Self::Scalar(scalar) => Some(Elements::Repeated(scalar.bits)),
            Self::Tensor(core) if core.layout.has_shape(shape) => core.elements_at(&core.layout),
            Self::Tensor(core) if core.layout.rank() == 0 => {
                // SAFETY: a tensor of rank 0 has one element, which is stored.
                Some(unsafe { Elements::repeating(core.first_element()?, core.dtype()) })
            }
            Self::Tensor(core) => core.elements_at(&core.layout.broadcast_to(shape).ok()?),
        }
    }
}

impl Core {
    /// `layout` must be derived from this tensor's layout.
    #[inline]
    pub(super) fn elements_at(&self, layout: &Layout) -> Option<Elements> {
        Some(Elements::of(self.host_memory()?, self.dtype(), layout))
    }

    /// Computes what [`Core::elementwise`] would return. A unary operation passes its operand twice.
    #[inline(always)]
    pub fn try_eager(op: Op, operands: [Borrowed; 2]) -> Option<Self> {
        let ([Borrowed::Tensor(first), _] | [_, Borrowed::Tensor(first)]) = operands else {
            return None;
        };
        match first.compute_dense(op, operands) {
            Some(node) => Some(Self::from_node(node, first.layout.at_start())),
            None => first.compute_strided(op, operands),
        }
    }

    /// The commonest case, in which all tensors are row-major and of one shape.
    fn compute_dense(&self, op: Op, operands: [Borrowed; 2]) -> Option<Arc<Node>> {
        self.buffer()?;
        let (dtype, len) = (self.dtype(), self.layout.row_major_len()?);
        // Only the general path widens 16-bit floats.
        if !(1..=MAX_EAGER_LEN).contains(&len) || dtype.is_half() || !is_allowed() {
            return None;
        }
        let is_alike = |core: &Self| {
            std::ptr::eq(core, self) || (core.dtype() == dtype && core.layout.matches(&self.layout))
        };
        let elements = |operand| match operand {
            Borrowed::Scalar(scalar) => Some(Elements::Repeated(scalar.bits)),
            Borrowed::Tensor(core) => {
                core.first_element().filter(|_| is_alike(core)).map(Elements::Dense)
            }
        };
        let [x, y] = [elements(operands[0])?, elements(operands[1])?];
        // SAFETY: each tensor operand is row-major with `len` elements of `dtype`, and `apply`
        // writes all `len` results.
        unsafe {
            let (node, target) = unwritten(op.result_type(dtype), len)?;
            cpu::apply(op, dtype, len, [&x, &y], target.0);
            Some(node)
        }
    }

    #[inline(never)]
    fn compute_strided(&self, op: Op, operands: [Borrowed; 2]) -> Option<Self> {
        self.host_memory().filter(|_| self.numel() <= MAX_EAGER_LEN)?;
        let (dtype, other) = (self.dtype(), operands[1].tensor().unwrap_or(self));
        let shape = broadcast_shapes(self.shape(), other.shape()).ok()?;
        let (layout, len) = (Layout::row_major(&shape), shape.iter().product());
        if !(1..=MAX_EAGER_LEN).contains(&len)
            || dtype.is_half()
            || other.dtype() != dtype
            || !is_allowed()
            || Self::elementwise_order([self, other], &shape) != Order::RowMajor
        {
            return None;
        }
        let [x, y] = [operands[0].elements(&shape)?, operands[1].elements(&shape)?];
        // SAFETY: both operands were broadcast to `len` elements of `dtype`, and `apply` writes all
        // `len` results.
        unsafe {
            let (node, target) = unwritten(op.result_type(dtype), len)?;
            cpu::apply(op, dtype, len, [&x, &y], target.0);
            Some(Self::from_node(node, layout))
        }
    }

    /// Converts a few row-major elements to `dtype`.
    pub fn try_cast_eagerly(&self, dtype: DType) -> Option<Self> {
        let first = self.first_element()?;
        let len = self.layout.row_major_len().filter(|len| (1..=MAX_EAGER_LEN).contains(len))?;
        if dtype.is_half() || dtype.is_complex() || self.dtype().is_half() || !is_allowed() {
            return None;
        }
        // SAFETY: there are `len` dense elements, and `cast` writes as many results.
        unsafe {
            let (node, target) = unwritten(dtype, len)?;
            cpu::cast([self.dtype(), dtype], len, first, target.0);
            Some(Self::from_node(node, self.layout.at_start()))
        }
    }

    /// Does what [`Core::copy_as`] would.
    pub(in crate::graph) fn try_copy_eagerly(&self, dense: &Layout) -> Option<Self> {
        let is_small = self.numel() <= MAX_EAGER_LEN && is_allowed();
        is_small.then(|| self.try_copy_part(&self.layout, dense))?.inspect(|_| count_operation())
    }

    /// Copies the elements at `place`, which is derived from this tensor's layout, into a new tensor
    /// with the layout `dense`.
    pub(in crate::graph) fn try_copy_part(&self, place: &Layout, dense: &Layout) -> Option<Self> {
        let (source, len) = (self.elements_at(place)?, place.numel());
        if len == 0 {
            return None;
        }
        assert!(dense.has_shape(place.shape()) && dense.fills(len));
        // SAFETY: the source has `len` elements, and `dense` names each of the new ones once.
        let node = unsafe {
            let (node, target) = unwritten(self.dtype(), len)?;
            cpu::write(
                None,
                self.dtype(),
                len,
                &source,
                &Elements::of(target, self.dtype(), dense),
            );
            node
        };
        Some(Self { bound: self.bound, ..Self::from_node(node, dense.clone()) })
    }

    /// Does what [`Core::update`] would, or without an `op` what [`Core::write`] would.
    pub fn try_write_eagerly(
        &mut self,
        op: Option<Op>,
        region: Option<&Layout>,
        value: Borrowed,
    ) -> bool {
        let is_stored = value.tensor().is_none_or(|value| value.node.is_stored());
        if !is_stored
            || !self.is_writable_now()
            || !is_allowed()
            || (op.is_some() && self.dtype().is_half())
        {
            return false;
        }
        let part = region.map(|region| region.within(&self.layout));
        let place = part.as_ref().unwrap_or(&self.layout);
        let len = place.numel();
        if !(1..=MAX_EAGER_WRITE_LEN).contains(&len) {
            return false;
        }
        let (Some(source), Some(target)) = (value.elements(place.shape()), self.elements_at(place))
        else {
            return false;
        };
        assert!(place.lies_within(self.node.len));
        assert!(value.tensor().is_none_or(|value| value.dtype() == self.dtype()));
        // SAFETY: both sides have `len` elements of this type. No other tensor holds the target's
        // buffer, so `value` does not overlap it, and a region repeats no element.
        unsafe { cpu::write(op, self.dtype(), len, &source, &target) };
        count_operation();
        self.bound = None;
        true
    }
}
