//! Flattens a tree of pending nodes into one program.
//!
//! The walk starts from a tensor's layout, which is a view of its node. At a pending node, the view
//! is translated into a view of each operand, and the node's operation becomes an instruction. At a
//! stored node, the view becomes an input of the program. So a slice of a pending result computes
//! only the elements in the slice.
//!
//! Some nodes cannot or should not be fused. The walk then stops, that node is stored, and the walk
//! starts again.
//!
//! `reductions` and `shifts` emit the nodes that are not element-wise.

mod reductions;
mod shifts;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{BackendRef, Buffer, Pinned};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::function::{Argument, Function};
use crate::graph::launch::Lowered;
use crate::graph::materialize::materialize;
use crate::graph::node::{Node, Pending};
use crate::graph::policy;
use crate::graph::policy::Reason;
use crate::ir::{Grouping, Op, Value};

/// A node that has to be stored before a tree can become one program. If the node is stored
/// already, a download into its buffer has to finish.
pub(in crate::graph) struct Prerequisite(pub Arc<Node>, pub Reason);

/// Why a tree cannot be one program yet.
pub(in crate::graph) enum Obstacle {
    Node(Prerequisite),
    TooLarge,
}

impl Obstacle {
    fn store(node: &Arc<Node>, reason: Reason) -> Self {
        Self::Node(Prerequisite(Arc::clone(node), reason))
    }
}

/// Where in the tree the walk meets a node.
#[derive(Clone, Copy)]
struct TreePosition {
    depth: usize,
    /// Whether the parent is sure to be stored once it has been computed too often. If only the
    /// parent refers to this node, the node then needs no `computed` count of its own.
    is_counted_above: bool,
    /// Whether the parent will be gone after this program, so that its operands' earlier uses no
    /// longer matter.
    is_last_use: bool,
    /// Whether the parent is the node that is being stored.
    is_under_stored: bool,
}

impl TreePosition {
    const ROOT: Self =
        Self { depth: 0, is_counted_above: false, is_last_use: false, is_under_stored: false };
    /// The operands of a node that is being stored.
    const UNDER_STORED: Self =
        Self { depth: 1, is_counted_above: true, is_last_use: true, is_under_stored: true };

    fn below(self, node: &Arc<Node>) -> Self {
        Self {
            depth: self.depth + 1,
            is_counted_above: policy::is_stored_when_reused(node),
            is_last_use: self.is_last_use && Arc::strong_count(node) == 1,
            is_under_stored: false,
        }
    }
}

#[derive(Clone)]
pub(in crate::graph) struct Lowering {
    pub lowered: Lowered,
    /// How many elements of the program will be computed.
    elements: usize,
    /// The values emitted so far, so that a node is computed only once for each view of it.
    emitted: SmallVec<[(*const Node, Layout, Value); 8]>,
    has_inlined: bool,
    /// Whether a gather or a fold adds to the inputs' positions, so that nothing else can.
    is_indexed: bool,
    /// Elements to add to each node's `computed`, if the program is completed.
    costs: SmallVec<[(Arc<Node>, usize); 4]>,
    /// The costly nodes that are fused, and a list of the references by which the walk came to them.
    costly: Vec<Arc<Node>>,
    edges: Vec<*const Node>,
    /// The node and the axis behind each of the program's shifts.
    shifted: Vec<(*const Node, usize)>,
    /// The rows of a row program.
    rows: Option<Arc<Grouping>>,
    /// How many reductions the walk has entered.
    reductions: usize,
    has_siblings: bool,
    /// The reductions that the program stores beside its result.
    results: Vec<(Arc<Node>, Value)>,
}

impl Core {
    /// Builds the program that computes this non-empty tensor. First stores the nodes that cannot
    /// or should not be fused into it.
    pub(in crate::graph) fn lower(&self) -> Result<Lowered> {
        self.lower_for(self.numel(), false)
    }

    /// Like [`Self::lower`], for a gather that will compute `elements` elements of the program. With
    /// 0, the work does not count as recomputing any node.
    pub(in crate::graph) fn lower_to_gather(&self, elements: usize) -> Result<Lowered> {
        self.lower_for(elements, true)
    }

    fn lower_for(&self, elements: usize, is_indexed: bool) -> Result<Lowered> {
        loop {
            let mut lowering = Lowering::new(self.backend(), self.shape(), elements);
            lowering.is_indexed = is_indexed;
            let outcome = lowering.emit(&self.node, &self.layout, TreePosition::ROOT);
            let Prerequisite(first, reason) = match outcome
                .and_then(|_| lowering.finish(&self.node))
            {
                Ok(()) => return Ok(lowering.lowered),
                Err(Obstacle::Node(prerequisite)) => prerequisite,
                Err(Obstacle::TooLarge) => {
                    let operand = self.node.inspect(|pending| largest_operand(pending)).flatten();
                    operand.unwrap_or_else(|| {
                        Prerequisite(Arc::clone(&self.node), Reason::TooLargeForKernel)
                    })
                }
            };
            materialize(&first, reason)?;
        }
    }
}

/// Builds the program for every element of a node, or returns another node to store first. The
/// caller must hold the lock of `node`.
pub(in crate::graph) fn lower_whole(
    node: &Arc<Node>,
    pending: &Pending,
) -> Result<Lowered, Prerequisite> {
    loop {
        let mut lowering = Lowering::new(node.backend, pending.layout.shape(), node.len);
        let outcome =
            lowering.emit_pending(node, pending, &pending.layout, TreePosition::UNDER_STORED);
        match outcome.and_then(|_| lowering.finish(node)) {
            Ok(()) => return Ok(lowering.lowered),
            Err(Obstacle::Node(first)) => return Err(first),
            // If no pending operand is left, another thread has just stored it, so try again.
            Err(Obstacle::TooLarge) => largest_operand(pending).map_or(Ok(()), Err)?,
        }
    }
}

pub(in crate::graph) fn largest_operand(pending: &Pending) -> Option<Prerequisite> {
    // The operand of a reduction can be far too large to store.
    if pending.rows.is_some()
        && let Some(first) = pending.operands().next()?.inspect(|own| largest_operand(own))?
    {
        return Some(first);
    }
    let sized = pending
        .operands()
        .filter_map(|operand| Some((operand.inspect(|below| below.operations)?, operand)));
    sized
        .max_by_key(|operand| operand.0)
        .map(|operand| Prerequisite(Arc::clone(operand.1), Reason::TooLargeForKernel))
}

impl Lowering {
    fn new(backend: BackendRef, shape: &[usize], elements: usize) -> Self {
        Self {
            lowered: Lowered::new(backend, shape),
            elements,
            emitted: SmallVec::new(),
            has_inlined: false,
            is_indexed: false,
            costs: SmallVec::new(),
            costly: Vec::new(),
            edges: Vec::new(),
            shifted: Vec::new(),
            rows: None,
            reductions: 0,
            has_siblings: false,
            results: Vec::new(),
        }
    }

    pub fn finish(&self, root: &Node) -> Result<(), Obstacle> {
        // If no pending node was fused, storing more nodes cannot make the program smaller.
        if self.has_inlined && !root.backend.fits(&self.lowered) {
            return Err(Obstacle::TooLarge);
        }
        if let Some(node) =
            self.costly.iter().find(|&node| policy::shares_costly_work(self.other_readers(node)))
        {
            return Err(Obstacle::store(node, Reason::Costly));
        }
        for (node, elements) in &self.costs {
            node.inspect(|pending| pending.computed = pending.computed.saturating_add(*elements));
        }
        Ok(())
    }

    /// How many pending results outside this program refer to a node. Other threads can only change
    /// which way is faster.
    fn other_readers(&self, node: &Arc<Node>) -> usize {
        let is_node = |other: &&Arc<Node>| Arc::ptr_eq(other, node);
        let clones =
            self.costs.iter().map(|cost| &cost.0).chain(&self.costly).filter(is_node).count();
        let edges = self.edges.iter().filter(|&&edge| edge == Arc::as_ptr(node)).count();
        Arc::strong_count(node).saturating_sub(clones + edges.max(1) + node.holders.tensors())
    }

    fn emit(
        &mut self,
        node: &Arc<Node>,
        view: &Layout,
        position: TreePosition,
    ) -> Result<Value, Obstacle> {
        let address = Arc::as_ptr(node);
        if let Some(known) =
            self.emitted.iter().find(|known| known.0 == address && known.1.same_positions(view))
        {
            self.edges.extend((!self.costly.is_empty()).then_some(address));
            self.lowered.revisits += 1;
            return Ok(known.2);
        }
        let mut inlined = node.inspect(|pending| {
            self.check_fusion(node, pending, view, position)?;
            self.emit_pending(node, pending, view, position.below(node))
        });
        self.has_inlined |= inlined.is_some();
        // Only one parent refers to this node, so the parent's entry in `emitted` covers it.
        if let Some(value) = inlined.take_if(|_| Arc::strong_count(node) == 1) {
            return value;
        }
        let value = inlined.unwrap_or_else(|| self.load(node, view))?;
        self.emitted.push((address, view.clone(), value));
        Ok(value)
    }

    fn load(&mut self, node: &Arc<Node>, view: &Layout) -> Result<Value, Obstacle> {
        if node.buffer.get().and_then(Buffer::pinned).is_some_and(Pinned::is_downloading) {
            return Err(Obstacle::store(node, Reason::Needed));
        }
        Ok(self.lowered.load_node(node, view.clone()))
    }

    /// Decides whether to fuse a node, which computes its elements once more, and records that
    /// cost.
    fn check_fusion(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        position: TreePosition,
    ) -> Result<(), Obstacle> {
        if policy::is_too_deep(position.depth) {
            return Err(Obstacle::store(node, Reason::TooManyOperations));
        } else if policy::is_too_long(self.lowered.instructions.len()) {
            return Err(Obstacle::TooLarge);
        } else if let Function::Reduce(..) = pending.function {
            self.costs.push((Arc::clone(node), 1));
            return Ok(());
        } else if self.elements == 0 {
            return Ok(());
        }
        let cost = match &self.rows {
            // A row program computes such a value only once for each row.
            Some(rows) if pending.has_reduction && rows.is_per_row(view) => {
                self.elements / rows.extents()[1]
            }
            _ => self.elements,
        };
        let cost = policy::cost_of_use(node, cost);
        let is_shared = !position.is_last_use || Arc::strong_count(node) > 1;
        if is_shared && policy::is_costly(node, pending, cost) {
            if pending.computed >= node.len {
                return Err(Obstacle::store(node, Reason::Costly));
            }
            // A sibling can be above the result, so the result must never wait for its nodes.
            if !self.has_siblings {
                self.edges.push(Arc::as_ptr(node));
                self.costly.push(Arc::clone(node));
            }
        }
        let mut total = cost;
        if !(position.is_counted_above || position.is_last_use && node.len >= cost)
            || Arc::strong_count(node) > 1
        {
            let earlier = self.costs.iter().filter(|entry| Arc::ptr_eq(&entry.0, node));
            total = earlier
                .map(|entry| entry.1)
                .chain([pending.computed])
                .fold(cost, usize::saturating_add);
            self.costs.push((Arc::clone(node), cost));
        }
        policy::on_reuse(node, pending, cost, total)
            .map_or(Ok(()), |reason| Err(Obstacle::store(node, reason)))
    }

    fn emit_pending(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        below: TreePosition,
    ) -> Result<Value, Obstacle> {
        match pending.function {
            Function::Reduce(..) => return self.emit_reduction(node, pending, view, below),
            Function::Normalize(kind) => {
                return self.emit_normalization(node, pending, view, kind, below);
            }
            Function::Shift(border) => return self.emit_shift(node, pending, view, border),
            _ => {}
        }
        let mut values: SmallVec<[Value; 3]> = SmallVec::new();
        let is_whole = view.same_positions(&pending.layout);
        for argument in &pending.arguments {
            values.push(match argument {
                Argument::Scalar(scalar) => self.lowered.scalar(*scalar),
                Argument::Tensor(operand) if is_whole => {
                    self.emit(&operand.node, &operand.layout, below)?
                }
                Argument::Tensor(operand) => {
                    let pushed = view.pushed_down(&pending.layout, &operand.layout);
                    let pushed =
                        pushed.ok_or_else(|| Obstacle::store(node, Reason::ViewCannotFuse))?;
                    self.emit(&operand.node, &pushed, below)?
                }
            });
        }
        let program = &mut *self.lowered;
        if let (Function::Table(Op::Pow), &[_, Argument::Scalar(exponent)], true) =
            (pending.function, &pending.arguments[..], node.dtype.is_complex())
            && let Some(power) = program.whole_power(values[0], exponent)
        {
            return Ok(power);
        }
        Ok(match pending.function {
            Function::Complex(op) => program.complex(op, values[0], values[values.len() - 1]),
            Function::Table(op) => program.binary(op, values[0], values[values.len() - 1]),
            Function::Approximate(op) => program.approximate(op, values[0]),
            Function::Custom(custom) => program.custom(custom, &values, node.dtype),
            Function::Cast => program.cast(values[0], node.dtype),
            Function::Select => program.select(values[0], values[1], values[2]),
            Function::NextAfter => program.next_after(values[0], values[1]),
            Function::Generator(generator) => generator.emit(program, node.dtype, view),
            Function::Draw(_) => return Err(Obstacle::store(node, Reason::NotElementwise)),
            _ => unreachable!("it was emitted above"),
        })
    }
}
