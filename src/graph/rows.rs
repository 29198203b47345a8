//! Fusion across reductions: lowers a tree that has pending reductions into one row program.
//!
//! The program takes the shape and the rows of one reduction in the tree. Every reduction over the same
//! rows becomes an instruction, and the others are stored first. Waiting siblings join the program too.

use std::sync::Arc;

use super::core::Core;
use super::function::Function;
use super::launch::Lowered;
use super::lower::{Lowering, Obstacle, Prerequisite, largest_operand};
use super::materialize::{explain, materialize};
use super::node::{Node, Pending};
use super::policy::{self, Reason};
use super::waiting;
use crate::base::call;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Grouping;

/// The rows of a program, and the reduction that they come from.
pub(super) struct Rows {
    grouping: Arc<Grouping>,
    reduction: Arc<Node>,
}

impl Pending {
    /// Chooses the rows over which to compute this work into `target`: its own if it is a reduction,
    /// or else those of the nearest reduction below it that can be fused.
    pub fn choose_rows(&mut self, node: &Arc<Node>, target: &Layout) -> Option<Rows> {
        if let Some(grouping) = self.rows.clone() {
            let is_folded = policy::folds_alone(node, self, &grouping);
            return (!is_folded).then(|| Rows { grouping, reduction: Arc::clone(node) });
        }
        // A reduction that has been stored since is no reason to look again.
        self.has_reduction = false;
        self.descendants().into_iter().find_map(|reduction| {
            let grouping = reduction.inspect(|below| {
                let grouping = below.rows.clone()?;
                self.has_reduction = true;
                (!policy::folds_alone(&reduction, below, &grouping)).then_some(grouping)
            })??;
            policy::fuses_rows_into(node.backend, &grouping, &grouping.spread(target)?)
                .then_some(Rows { grouping, reduction })
        })
    }
}

impl Rows {
    /// Builds the program for a view of a node, or returns a node to store first. With `is_stored`,
    /// the program's result will become the node's buffer.
    fn lower(
        self,
        node: &Arc<Node>,
        view: &Layout,
        is_stored: bool,
    ) -> Result<Lowered, Prerequisite> {
        let separately = |reason| Prerequisite(Arc::clone(&self.reduction), reason);
        let view = self.grouping.spread(view).ok_or_else(|| separately(Reason::OtherRows))?;
        let mut lowering = Lowering::over_rows(node.backend, self.grouping.clone());
        let outcome = lowering.emit_root(node, &view, is_stored).and_then(|value| {
            add_siblings(&mut lowering, node);
            lowering.finish(node).map(|()| value)
        });
        match outcome {
            // Another thread has stored the reduction meanwhile.
            Ok(_) if lowering.lowered.reductions().next().is_none() => {
                Err(separately(Reason::Needed))
            }
            Ok(value) => Ok(lowering.into_rows(node, value, is_stored)),
            Err(Obstacle::Node(first)) if Arc::ptr_eq(&first.0, node) && is_stored => {
                Err(separately(first.1))
            }
            Err(Obstacle::Node(first)) => Err(first),
            Err(Obstacle::TooLarge) => {
                let operand = node.inspect(|pending| largest_operand(pending)).flatten();
                Err(operand.unwrap_or_else(|| separately(Reason::TooLargeForKernel)))
            }
        }
    }

    /// Stores a node, or returns another node that must be stored first.
    ///
    /// A sibling can be above the node, so no lock may be held while the program is built.
    pub fn materialize(
        self,
        node: &Arc<Node>,
        layout: &Layout,
        reason: Reason,
    ) -> Result<Option<Prerequisite>> {
        let lowered = match self.lower(node, layout, true) {
            Ok(lowered) => lowered,
            Err(first) => return Ok(Some(first).filter(|first| !Arc::ptr_eq(&first.0, node))),
        };
        let mut guard = node.lock();
        let Some(pending) = guard.as_deref() else { return Ok(None) };
        let caller = pending.waiting.as_ref().and_then(|waiting| waiting.1.clone());
        explain(node, pending, &lowered, reason);
        let (buffer, others) = call::resume(caller, || lowered.run_rows(layout))?;
        node.buffer.set(buffer);
        *guard = None;
        drop((guard, lowered));
        others.store();
        Ok(None)
    }
}

/// Adds the waiting reductions that have the program's rows and read something that it reads.
fn add_siblings(lowering: &mut Lowering, root: &Arc<Node>) {
    for node in waiting::nodes() {
        let is_candidate = |pending: &mut Pending| {
            matches!(pending.function, Function::Reduce(..))
                && pending.rows.as_ref().is_some_and(|rows| lowering.has_rows(rows))
                && pending.descendants().iter().any(|below| lowering.has_met(below))
        };
        if !Arc::ptr_eq(&node, root)
            && !lowering.has_met(&node)
            && node.inspect(is_candidate) == Some(true)
        {
            let mut trial = lowering.clone();
            if trial.emit_sibling(&node) {
                *lowering = trial;
            }
        }
    }
}

impl Core {
    /// Like [`Core::lower`], for a caller that only stores the elements, with this layout. The
    /// program may then be a row program.
    pub(super) fn lower_into(&self, target: &Layout) -> Result<Lowered> {
        let choose = |pending: &mut Pending| {
            pending.has_reduction.then(|| pending.choose_rows(&self.node, target))?
        };
        while let Some(rows) = self.node.inspect(choose).flatten() {
            let spread = rows.grouping.spread(target);
            let is_fusable = spread.is_some_and(|target| {
                policy::fuses_rows_into(self.backend(), &rows.grouping, &target)
            });
            if !is_fusable {
                break;
            }
            match rows.lower(&self.node, &self.layout, false) {
                Ok(lowered) => return Ok(lowered),
                Err(Prerequisite(first, reason)) => _ = materialize(&first, reason)?,
            }
        }
        self.lower()
    }
}
