//! Flattening a tree of pending nodes, seen through a view, into one program.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Core;
use super::defer::MAX_OPERATIONS;
use super::materialize::materialize;
use super::node::{Argument, Function, Node, Pending};
use super::ownership::LARGE_BYTES;
use crate::backend::Pinned;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Program, Value};

/// Views can repeat a node many times over, so the cut at creation does not bound a program.
const MAX_INSTRUCTIONS: usize = 512;
const MAX_DEPTH: usize = MAX_OPERATIONS + 16;
/// A launch costs about as much as computing this many elements, however few it reads.
const LAUNCH_COST: usize = 1024;

/// A program, and the stored nodes that keep its inputs alive.
pub(super) struct Lowered {
    pub program: Program,
    /// Each with the number of the input that reads it.
    leaves: SmallVec<[(Arc<Node>, usize); 4]>,
    /// How often the tree came to a node, at a place that it had been to before.
    revisits: usize,
}

impl Lowered {
    /// The layouts through which the program reads a node.
    pub fn reads<'a>(&'a self, node: &'a Arc<Node>) -> impl Iterator<Item = &'a Layout> {
        let of_node = self.leaves.iter().filter(|leaf| Arc::ptr_eq(&leaf.0, node));
        of_node.map(|leaf| &self.program.inputs[leaf.1].layout)
    }

    /// A quick test that most leaves fail: whether the tree and this could be all that holds one.
    pub fn may_hold_alone(&self, leaf: &Arc<Node>) -> bool {
        Arc::strong_count(leaf) <= 2 * self.reads(leaf).count() + self.revisits
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.leaves.iter().map(|leaf| &leaf.0)
    }
}

/// Why a tree cannot be one program yet.
pub(super) enum Obstacle {
    /// This node has to be stored first, or its copy to arrive.
    Materialize(Arc<Node>),
    TooLarge,
}

/// Where in the tree a node is met.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// Whether the node above is sure to be stored once it is computed too often. If that is the only
    /// holder, this one needs no count of its own.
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
            let mut lowering = Lowering::new(self.shape(), elements);
            let outcome = lowering.emit(&self.node, &self.layout, Place::ROOT);
            let first = match outcome.and_then(|_| lowering.finish(&self.node)) {
                Ok(lowered) => return Ok(lowered),
                Err(Obstacle::Materialize(node)) => node,
                Err(Obstacle::TooLarge) => {
                    let operand = self.node.inspect(|pending| largest_operand(pending)).flatten();
                    operand.unwrap_or_else(|| Arc::clone(&self.node))
                }
            };
            materialize(&first)?;
        }
    }
}

/// The program of all of a node whose lock the caller holds, or a node to store first.
pub(super) fn lower_whole(node: &Arc<Node>, pending: &Pending) -> Result<Lowered, Arc<Node>> {
    loop {
        let mut lowering = Lowering::new(pending.layout.shape(), node.len);
        let outcome =
            lowering.emit_pending(node, pending, &pending.layout, Place::ROOT.below(true));
        match outcome.and_then(|_| lowering.finish(node)) {
            Ok(lowered) => return Ok(lowered),
            Err(Obstacle::Materialize(first)) => return Err(first),
            // With no pending operand left, another thread has just stored it: try again.
            Err(Obstacle::TooLarge) => largest_operand(pending).map_or(Ok(()), Err)?,
        }
    }
}

fn largest_operand(pending: &Pending) -> Option<Arc<Node>> {
    let sized = pending
        .operands()
        .filter_map(|operand| Some((operand.inspect(|below| below.operations)?, operand)));
    sized.max_by_key(|operand| operand.0).map(|operand| Arc::clone(operand.1))
}

impl Lowering {
    fn new(shape: &[usize], elements: usize) -> Self {
        let lowered =
            Lowered { program: Program::new(shape), leaves: SmallVec::new(), revisits: 0 };
        Self {
            lowered,
            elements,
            emitted: SmallVec::new(),
            has_inlined: false,
            charges: SmallVec::new(),
        }
    }

    fn finish(self, root: &Node) -> Result<Lowered, Obstacle> {
        // With nothing pending inlined, storing more cannot make the program smaller.
        if self.has_inlined && !root.backend.fits(&self.lowered.program) {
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
            self.emit_pending(node, pending, view, place.below(node.bytes() < LARGE_BYTES))
        });
        self.has_inlined |= inlined.is_some();
        // Only its one holder can come to it, and that is remembered in its place.
        if let Some(value) = inlined.take_if(|_| Arc::strong_count(node) == 1) {
            return value;
        }
        let value = inlined.unwrap_or_else(|| {
            let Lowered { program, leaves, .. } = &mut self.lowered;
            let buffer = node.buffer.get().expect("a node that is not pending is stored");
            if buffer.pinned().is_some_and(Pinned::is_downloading) {
                return Err(Obstacle::Materialize(Arc::clone(node)));
            }
            leaves.push((Arc::clone(node), program.inputs.len()));
            Ok(program.load(buffer.memory(), node.dtype, view.clone()))
        })?;
        self.emitted.push((address, view.clone(), value));
        Ok(value)
    }

    /// Decides whether to compute a node's elements once more, and notes that cost.
    fn admit(&mut self, node: &Arc<Node>, pending: &Pending, place: Place) -> Result<(), Obstacle> {
        if place.depth > MAX_DEPTH {
            return Err(Obstacle::Materialize(Arc::clone(node)));
        }
        if self.lowered.program.instructions.len() > MAX_INSTRUCTIONS {
            return Err(Obstacle::TooLarge);
        }
        if self.elements == 0 {
            return Ok(());
        }
        let cost = self.elements.max(node.len.min(LAUNCH_COST));
        let mut total = cost;
        if !place.is_counted_above || Arc::strong_count(node) > 1 {
            let earlier = self.charges.iter().filter(|charge| Arc::ptr_eq(&charge.0, node));
            total = earlier
                .map(|charge| charge.1)
                .chain([pending.computed])
                .fold(cost, usize::saturating_add);
            self.charges.push((Arc::clone(node), cost));
        }
        if total > node.len.saturating_mul(2) && pending.is_worth_storing(node.bytes()) {
            return Err(Obstacle::Materialize(Arc::clone(node)));
        }
        Ok(())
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
                Argument::Scalar(scalar) => self.lowered.program.scalar(*scalar),
                Argument::Tensor(operand) if is_whole => {
                    self.emit(&operand.node, &operand.layout, below)?
                }
                Argument::Tensor(operand) => {
                    let pushed = view.pushed_down(&pending.layout, &operand.layout);
                    let pushed = pushed.ok_or_else(|| Obstacle::Materialize(Arc::clone(node)))?;
                    self.emit(&operand.node, &pushed, below)?
                }
            });
        }
        let program = &mut self.lowered.program;
        Ok(match pending.function {
            Function::Table(op) => program.binary(op, values[0], values[values.len() - 1]),
            Function::Approximate(op) => program.approximate(op, values[0]),
            Function::Custom(custom) => program.custom(custom, &values, node.dtype),
            Function::Cast => program.cast(values[0], node.dtype),
            Function::Select => program.select(values[0], values[1], values[2]),
            Function::NextAfter => program.next_after(values[0], values[1]),
            Function::Generator(generator) => generator.emit(program, node.dtype, view),
            Function::Draw(_) => return Err(Obstacle::Materialize(Arc::clone(node))),
        })
    }
}
