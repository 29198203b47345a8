//! Flattening a tree of pending nodes, seen through a view, into one program.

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
use crate::ir::Value;

/// A node that has to be stored before a tree can be one program. If it is stored already, a
/// download into it has to finish.
pub(super) struct Prerequisite(pub Arc<Node>, pub Reason);

/// Why a tree cannot be one program yet.
enum Obstacle {
    Node(Prerequisite),
    TooLarge,
}

impl Obstacle {
    fn store(node: &Arc<Node>, reason: Reason) -> Self {
        Self::Node(Prerequisite(Arc::clone(node), reason))
    }
}

/// Where in the tree a node is met.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// Whether the parent is sure to be stored once it is computed too often. If nothing else refers
    /// to this node, it then needs no count of its own.
    is_counted_above: bool,
}

impl Place {
    const ROOT: Self = Self { depth: 0, is_counted_above: false };

    fn below(self, is_counted_above: bool) -> Self {
        Self { depth: self.depth + 1, is_counted_above }
    }
}

struct Lowering {
    lowered: Lowered,
    /// How many elements of the program will be computed.
    elements: usize,
    /// What has been emitted, so that a node is computed once for each view of it.
    emitted: SmallVec<[(*const Node, Layout, Value); 8]>,
    has_inlined: bool,
    /// Elements to add to each node's `computed`, if the program is completed.
    charges: SmallVec<[(Arc<Node>, usize); 4]>,
}

impl Core {
    /// The program of a non-empty tensor. Stores whatever cannot or should not be part of it.
    pub(super) fn lower(&self) -> Result<Lowered> {
        self.lower_for(self.numel())
    }

    /// The same for a caller that will compute this many elements of it. With 0, nothing is counted.
    pub(super) fn lower_for(&self, elements: usize) -> Result<Lowered> {
        loop {
            let mut lowering = Lowering::new(self.backend(), self.shape(), elements);
            let outcome = lowering.emit(&self.node, &self.layout, Place::ROOT);
            let Prerequisite(first, reason) = match outcome
                .and_then(|_| lowering.finish(&self.node))
            {
                Ok(lowered) => return Ok(lowered),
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

/// The program of all of a node whose lock the caller holds, or a node to store first.
pub(super) fn lower_whole(node: &Arc<Node>, pending: &Pending) -> Result<Lowered, Prerequisite> {
    loop {
        let mut lowering = Lowering::new(node.backend, pending.layout.shape(), node.len);
        let outcome =
            lowering.emit_pending(node, pending, &pending.layout, Place::ROOT.below(true));
        match outcome.and_then(|_| lowering.finish(node)) {
            Ok(lowered) => return Ok(lowered),
            Err(Obstacle::Node(first)) => return Err(first),
            // With no pending operand left, another thread has just stored it: try again.
            Err(Obstacle::TooLarge) => largest_operand(pending).map_or(Ok(()), Err)?,
        }
    }
}

fn largest_operand(pending: &Pending) -> Option<Prerequisite> {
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
            charges: SmallVec::new(),
        }
    }

    fn finish(self, root: &Node) -> Result<Lowered, Obstacle> {
        // With nothing pending inlined, storing more cannot make the program smaller.
        if self.has_inlined && !root.backend.fits(&self.lowered) {
            return Err(Obstacle::TooLarge);
        }
        for (node, elements) in self.charges {
            node.inspect(|pending| pending.computed = pending.computed.saturating_add(elements));
        }
        Ok(self.lowered)
    }

    fn emit(&mut self, node: &Arc<Node>, view: &Layout, place: Place) -> Result<Value, Obstacle> {
        let address = Arc::as_ptr(node);
        if let Some(known) =
            self.emitted.iter().find(|known| known.0 == address && known.1.same_positions(view))
        {
            self.lowered.revisits += 1;
            return Ok(known.2);
        }
        let mut inlined = node.inspect(|pending| {
            self.admit(node, pending, place)?;
            self.emit_pending(node, pending, view, place.below(policy::is_stored_when_reused(node)))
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

    /// Decides whether to compute a node's elements once more, and notes that cost.
    fn admit(&mut self, node: &Arc<Node>, pending: &Pending, place: Place) -> Result<(), Obstacle> {
        if policy::is_too_deep(place.depth) {
            return Err(Obstacle::store(node, Reason::TooManyOperations));
        } else if policy::is_too_long(self.lowered.instructions.len()) {
            return Err(Obstacle::TooLarge);
        } else if self.elements == 0 {
            return Ok(());
        }
        let cost = policy::cost_of_use(node, self.elements);
        let mut total = cost;
        if !place.is_counted_above || Arc::strong_count(node) > 1 {
            let earlier = self.charges.iter().filter(|charge| Arc::ptr_eq(&charge.0, node));
            total = earlier
                .map(|charge| charge.1)
                .chain([pending.computed])
                .fold(cost, usize::saturating_add);
            self.charges.push((Arc::clone(node), cost));
        }
        policy::on_reuse(node, pending, total)
            .map_or(Ok(()), |reason| Err(Obstacle::store(node, reason)))
    }

    fn emit_pending(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        below: Place,
    ) -> Result<Value, Obstacle> {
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
        })
    }
}
