//! Flattens a tree of pending nodes into one program.
//!
//! The walk starts from a tensor's layout, which is a view of its node. At a pending node, the view
//! is translated into a view of each operand, and the node's operation becomes an instruction. At a
//! stored node, the view becomes an input of the program. So a slice of a pending result computes
//! only the elements in the slice.
//!
//! Some nodes cannot or should not be fused. The walk then stops, that node is stored, and the walk
//! starts again.

use std::sync::Arc;

use smallvec::SmallVec;

use super::core::Core;
use super::launch::Lowered;
use super::materialize::materialize;
use super::node::{Argument, Function, Node, Pending};
use super::policy;
use super::policy::Reason;
use crate::backend::{BackendRef, Buffer, Pinned};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Grouping, Reduction, Value, stages_before};

/// A node that has to be stored before a tree can become one program. If the node is stored
/// already, a download into its buffer has to finish.
pub(super) struct Prerequisite(pub Arc<Node>, pub Reason);

/// Why a tree cannot be one program yet.
pub(super) enum Obstacle {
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
}

impl TreePosition {
    const ROOT: Self = Self { depth: 0, is_counted_above: false, is_last_use: false };
    /// The operands of a node that is being stored.
    const UNDER_STORED: Self = Self { depth: 1, is_counted_above: true, is_last_use: true };

    fn below(self, node: &Arc<Node>) -> Self {
        Self {
            depth: self.depth + 1,
            is_counted_above: policy::is_stored_when_reused(node),
            is_last_use: self.is_last_use && Arc::strong_count(node) == 1,
        }
    }
}

#[derive(Clone)]
pub(super) struct Lowering {
    pub lowered: Lowered,
    /// How many elements of the program will be computed.
    elements: usize,
    /// The values emitted so far, so that a node is computed only once for each view of it.
    emitted: SmallVec<[(*const Node, Layout, Value); 8]>,
    has_inlined: bool,
    /// Elements to add to each node's `computed`, if the program is completed.
    costs: SmallVec<[(Arc<Node>, usize); 4]>,
    /// The rows of a row program.
    rows: Option<Box<Grouping>>,
    /// How many reductions the walk has entered.
    reductions: usize,
    /// The reductions that the program stores beside its result.
    results: Vec<(Arc<Node>, Value)>,
}

impl Core {
    /// Builds the program that computes this non-empty tensor. First stores the nodes that cannot
    /// or should not be fused into it.
    pub(super) fn lower(&self) -> Result<Lowered> {
        self.lower_for(self.numel())
    }

    /// Like [`Self::lower`], for a caller that will compute `elements` elements of the program.
    /// With 0, the work does not count as recomputing any node.
    pub(super) fn lower_for(&self, elements: usize) -> Result<Lowered> {
        loop {
            let mut lowering = Lowering::new(self.backend(), self.shape(), elements);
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
pub(super) fn lower_whole(node: &Arc<Node>, pending: &Pending) -> Result<Lowered, Prerequisite> {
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

pub(super) fn largest_operand(pending: &Pending) -> Option<Prerequisite> {
    // The operand of a reduction can be far too large to store.
    if let Function::Reduce(..) = pending.function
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
            costs: SmallVec::new(),
            rows: None,
            reductions: 0,
            results: Vec::new(),
        }
    }

    pub fn over_rows(backend: BackendRef, grouping: Grouping) -> Self {
        let plain = Self::new(backend, &grouping.shape, grouping.shape.iter().product());
        Self { rows: Some(Box::new(grouping)), ..plain }
    }

    /// Whether a reduction with this grouping adds in the same order as the program's.
    pub fn has_rows(&self, grouping: &Grouping) -> bool {
        self.rows.as_ref().is_some_and(|own| policy::share_rows(self.lowered.backend(), own, grouping))
    }

    pub fn has_met(&self, node: &Arc<Node>) -> bool {
        self.emitted.iter().any(|known| known.0 == Arc::as_ptr(node))
    }

    /// Emits the result of a row program. With `is_stored`, that will become the node's buffer.
    pub fn emit_root(&mut self, node: &Arc<Node>, view: &Layout, is_stored: bool) -> Result<Value, Obstacle> {
        if !is_stored {
            return self.emit(node, view, TreePosition::ROOT);
        }
        let emit = |pending: &mut Pending| self.emit_pending(node, pending, view, TreePosition::UNDER_STORED);
        let value = node.inspect(emit).unwrap_or(Err(Obstacle::store(node, Reason::Needed)))?;
        self.emitted.push((Arc::as_ptr(node), view.clone(), value));
        Ok(value)
    }

    /// Adds a reduction over the program's rows as another result. Returns false if it shares no work
    /// with the program or does not fit it, and the program is then of no further use.
    pub fn emit_sibling(&mut self, node: &Arc<Node>) -> bool {
        let (rows, revisits) = (self.rows.as_ref().expect("it has rows"), self.lowered.revisits);
        let (backend, view) = (node.backend, rows.spread(&rows.results()).expect("those fit"));
        let may_chain = policy::fuses_rows(backend, rows);
        let Ok(value) = self.emit_root(node, &view, true) else { return false };
        self.results.push((Arc::clone(node), value));
        self.lowered.revisits > revisits
            && (may_chain || stages_before(&self.lowered.instructions)[value.index()] == 1)
            && backend.fits(&self.lowered)
    }

    pub fn into_rows(mut self, root: &Arc<Node>, value: Value, is_stored: bool) -> Lowered {
        self.results.retain(|result| !is_stored || !Arc::ptr_eq(&result.0, root));
        self.lowered.with_rows(*self.rows.expect("it has rows"), value, self.results)
    }

    pub fn finish(&self, root: &Node) -> Result<(), Obstacle> {
        // If no pending node was fused, storing more nodes cannot make the program smaller.
        if self.has_inlined && !root.backend.fits(&self.lowered) {
            return Err(Obstacle::TooLarge);
        }
        for (node, elements) in &self.costs {
            node.inspect(|pending| pending.computed = pending.computed.saturating_add(*elements));
        }
        Ok(())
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
            self.lowered.revisits += 1;
            return Ok(known.2);
        }
        let mut inlined = node.inspect(|pending| {
            self.check_fusion(node, pending, view, position)?;
            let value = self.emit_pending(node, pending, view, position.below(node))?;
            if policy::stores_fused_reduction(node, pending) {
                self.results.push((Arc::clone(node), value));
            }
            Ok(value)
        });
        self.has_inlined |= inlined.is_some();
        // Only one parent refers to this node, so the parent's entry in `emitted` covers it.
        if let Some(value) = inlined.take_if(|_| Arc::strong_count(node) == 1) {
            return value;
        }
        let value = inlined.unwrap_or_else(|| {
            if node.buffer.get().and_then(Buffer::pinned).is_some_and(Pinned::is_downloading) {
                return Err(Obstacle::store(node, Reason::Needed));
            }
            Ok(self.lowered.load_node(node, view.clone()))
        })?;
        self.emitted.push((address, view.clone(), value));
        Ok(value)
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
            let fuses = self.rows.as_ref().is_some_and(|rows| policy::fuses_rows(node.backend, rows));
            self.costs.push((Arc::clone(node), 1));
            return if fuses { Ok(()) } else { Err(Obstacle::store(node, Reason::OtherRows)) };
        } else if self.elements == 0 {
            return Ok(());
        }
        let cost = match &self.rows {
            // A row program computes such a value only once for each row.
            Some(rows) if pending.has_reduction && rows.is_per_row(view) => self.elements / rows.extents()[1],
            _ => self.elements,
        };
        let cost = policy::cost_of_use(node, cost);
        let mut total = cost;
        if !(position.is_counted_above || position.is_last_use && node.len >= cost) || Arc::strong_count(node) > 1 {
            let earlier = self.costs.iter().filter(|entry| Arc::ptr_eq(&entry.0, node));
            total = earlier
                .map(|entry| entry.1)
                .chain([pending.computed])
                .fold(cost, usize::saturating_add);
            self.costs.push((Arc::clone(node), cost));
        }
        policy::on_reuse(node, pending, total)
            .map_or(Ok(()), |reason| Err(Obstacle::store(node, reason)))
    }

    fn emit_pending(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        below: TreePosition,
    ) -> Result<Value, Obstacle> {
        if let Function::Reduce(reduction, output) = pending.function {
            return Ok(self.emit_reduction(node, pending, view, reduction, below)?[output]);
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
        Ok(match pending.function {
            Function::Table(op) => program.binary(op, values[0], values[values.len() - 1]),
            Function::Approximate(op) => program.approximate(op, values[0]),
            Function::Custom(custom) => program.custom(custom, &values, node.dtype),
            Function::Cast => program.cast(values[0], node.dtype),
            Function::Select => program.select(values[0], values[1], values[2]),
            Function::NextAfter => program.next_after(values[0], values[1]),
            Function::Generator(generator) => generator.emit(program, node.dtype, view),
            Function::Draw(_) => return Err(Obstacle::store(node, Reason::NotElementwise)),
            Function::Reduce(..) => unreachable!("it was emitted above"),
        })
    }

    /// No view is pushed through a reduction, so the program must see each of its results once, all
    /// along that result's own row.
    fn emit_reduction(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        reduction: Reduction,
        below: TreePosition,
    ) -> Result<[Value; 2], Obstacle> {
        let grouping = pending.grouping().expect("it is a reduction");
        let is_own_row = |own: Layout| own.same_positions(view);
        if !self.has_rows(&grouping) || !grouping.spread(&pending.layout).is_some_and(is_own_row) {
            return Err(Obstacle::store(node, Reason::OtherRows));
        }
        self.reductions += 1;
        if self.reductions > policy::MAX_REDUCTIONS {
            return Err(Obstacle::store(node, Reason::TooLargeForKernel));
        }
        let operand = pending.arguments[0].tensor().expect("it reduces a tensor");
        let x = self.emit(&operand.node, &operand.layout, below)?;
        Ok(self.lowered.reduce(reduction, x))
    }
}
