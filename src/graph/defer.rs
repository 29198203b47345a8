//! Making pending nodes.

use super::core::Core;
use super::function::{Argument, Function};
use super::materialize::materialize;
use super::node::Pending;
use super::policy;
use crate::backend::BackendRef;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order, broadcast_shapes};
use crate::ir::Op;

impl Core {
    /// Makes an element-wise result, which stays pending unless `policy` says to store it now. At
    /// least one argument must be a tensor.
    pub fn elementwise<const N: usize>(
        function: Function,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        let (backend, pending) = Self::plan(function, arguments)?;
        Ok(Self::deferred(backend, dtype, pending))
    }

    /// Makes a node for pending work, and stores it if `policy` says so.
    #[inline]
    pub(super) fn deferred(backend: BackendRef, dtype: DType, pending: Box<Pending>) -> Self {
        let may_store = policy::may_store_on_creation(backend, dtype, &pending);
        let result = Self::from_pending(backend, dtype, pending);
        if may_store {
            result.materialize_if_due();
        }
        result
    }

    /// Like [`Core::elementwise`], but never stores the result. This is for a result that the
    /// caller consumes immediately.
    pub fn defer<const N: usize>(
        function: Function,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        Self::plan(function, arguments)
            .map(|(backend, pending)| Self::from_pending(backend, dtype, pending))
    }

    /// Checks and broadcasts the arguments.
    fn plan<const N: usize>(
        function: Function,
        mut arguments: [Argument; N],
    ) -> Result<(BackendRef, Box<Pending>)> {
        let mut tensors = arguments.iter().filter_map(Argument::tensor);
        let first = tensors.next().expect("an operation has a tensor operand");
        let backend = first.backend();
        tensors.clone().try_for_each(|other| first.check_same_device(other))?;
        let is_row_major = first.layout.row_major_len().is_some()
            && tensors.clone().all(|other| other.layout.matches(&first.layout));
        if is_row_major {
            return Ok((backend, Pending::new(first.layout.at_start(), function, arguments)));
        }
        let shape = tensors.try_fold(Dims::from_slice(first.shape()), |shape, other| {
            if other.layout.has_shape(&shape) {
                Ok(shape)
            } else {
                broadcast_shapes(&shape, other.shape())
            }
        })?;
        let order = Self::elementwise_order(arguments.iter().filter_map(Argument::tensor), &shape);
        let layout = Layout::dense(&shape, order);
        for argument in &mut arguments {
            if let Argument::Tensor(core) = argument
                && !core.layout.has_shape(&shape)
            {
                core.layout = core.layout.broadcast_to(&shape)?;
            }
        }
        Ok((backend, Pending::new(layout, function, arguments)))
    }

    /// Calls [`Core::defer`] for an operation from the table, on operands of type `dtype`.
    pub fn defer_op<const N: usize>(
        op: Op,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        Self::defer(Function::Table(op), op.result_type(dtype), arguments)
    }

    /// A pending conversion to `dtype`, for a caller that consumes it immediately.
    pub fn deferred_cast(self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            return self;
        }
        Self::defer(Function::Cast, dtype, [self.into()]).expect("one operand fits itself")
    }

    /// Stores a new node if `policy` says so. Most element-wise calls cannot return an error, so
    /// after a failure the node stays pending.
    pub(super) fn materialize_if_due(&self) {
        let node = &self.node;
        let reason = node.inspect(|pending| policy::on_creation(node, pending)).flatten();
        if reason.is_some_and(|reason| materialize(node, reason).is_err()) {
            node.inspect(|pending| pending.has_failed = true);
        }
    }

    /// The result is column-major if all of its full-size operands are, and row-major otherwise.
    pub(super) fn elementwise_order<'a>(
        operands: impl IntoIterator<Item = &'a Self>,
        shape: &[usize],
    ) -> Order {
        if shape.len() < 2 {
            return Order::RowMajor;
        }
        let numel: usize = shape.iter().product();
        let full_size = operands.into_iter().filter(|core| core.numel() == numel);
        let orders = full_size.filter_map(|core| core.layout.preferred_order());
        orders.reduce(|a, b| if a == b { a } else { Order::RowMajor }).unwrap_or_default()
    }
}
