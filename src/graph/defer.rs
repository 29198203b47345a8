//! Making pending nodes, and cutting their trees before they grow too large.

use super::Core;
use super::handle::NEGLIGIBLE_BYTES;
use super::node::{Argument, Function, Pending};
use crate::backend::BackendRef;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order, broadcast_shapes};
use crate::ir::Op;

/// A tree is stored when it has more operations than this.
pub(super) const MAX_OPERATIONS: usize = 64;
/// Host results of up to this many elements are computed at once: fusing them would gain nothing.
pub(super) const SMALL: usize = 256;

impl Core {
    /// An element-wise result. At least one argument is a tensor.
    pub fn elementwise<const N: usize>(
        op: &'static str,
        function: Function,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        let (backend, pending) = Self::plan(op, function, arguments)?;
        let is_small = pending.layout.numel() <= SMALL && backend.is_host();
        let is_light =
            pending.operations <= MAX_OPERATIONS && pending.leaf_bytes <= NEGLIGIBLE_BYTES;
        let result = Self::from_pending(backend, dtype, pending);
        if is_small || !is_light {
            result.cut_if_due(is_small);
        }
        Ok(result)
    }

    /// Like [`Core::elementwise`], for a result that the caller consumes right away.
    pub fn defer<const N: usize>(
        op: &'static str,
        function: Function,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        Self::plan(op, function, arguments)
            .map(|(backend, pending)| Self::from_pending(backend, dtype, pending))
    }

    /// Checks and broadcasts the arguments.
    fn plan<const N: usize>(
        op: &'static str,
        function: Function,
        mut arguments: [Argument; N],
    ) -> Result<(BackendRef, Box<Pending>)> {
        let mut tensors = arguments.iter().filter_map(Argument::tensor);
        let first = tensors.next().expect("an operation has a tensor operand");
        let backend = first.backend();
        tensors.clone().try_for_each(|other| first.check_same_device(op, other))?;
        let is_plain = first.layout.row_major_len().is_some()
            && tensors.clone().all(|other| other.layout.matches(&first.layout));
        if is_plain {
            return Ok((backend, Pending::new(first.layout.at_start(), function, arguments)));
        }
        let shape = tensors.try_fold(Dims::from_slice(first.shape()), |shape, other| {
            broadcast_shapes(op, &shape, other.shape())
        })?;
        let layout = Layout::dense(&shape, result_order(&arguments, &shape));
        for argument in &mut arguments {
            if let Argument::Tensor(core) = argument
                && core.shape() != &shape[..]
            {
                core.layout = core.layout.broadcast_to(op, &shape)?;
            }
        }
        Ok((backend, Pending::new(layout, function, arguments)))
    }

    /// A row of the table, consumed right away.
    pub fn deferred<const N: usize>(
        name: &'static str,
        op: Op,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Result<Self> {
        Self::defer(name, Function::Table(op), op.result_type(dtype), arguments)
    }

    /// The elements converted, to be consumed right away.
    pub fn deferred_cast(self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            return self;
        }
        Self::defer("cast", Function::Cast, dtype, [self.into()]).expect("one operand fits itself")
    }

    /// Stores a new node if leaving it pending would cost too much.
    fn cut_if_due(&self, is_small: bool) {
        let node = &self.node;
        let is_due = node.inspect(|pending| {
            if pending.has_failed {
                return false;
            }
            if pending.operations > MAX_OPERATIONS {
                pending.operations =
                    1 + pending.descendants().iter().filter(|node| !node.is_stored()).count();
            }
            is_small || pending.operations > MAX_OPERATIONS || pending.retains_dropped_inputs(node)
        });
        if is_due == Some(true) && super::materialize::materialize(node).is_err() {
            node.inspect(|pending| pending.has_failed = true);
        }
    }
}

/// Column-major if all full-size operands are.
fn result_order(arguments: &[Argument], shape: &[usize]) -> Order {
    if shape.len() < 2 {
        return Order::RowMajor;
    }
    let numel: usize = shape.iter().product();
    let full_size =
        arguments.iter().filter_map(Argument::tensor).filter(|core| core.numel() == numel);
    let orders = full_size.filter_map(|core| core.layout.preferred_order());
    orders.reduce(|a, b| if a == b { a } else { Order::RowMajor }).unwrap_or_default()
}
