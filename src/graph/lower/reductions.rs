//! Emits pending reductions, as a stage of a row program or as a fold.

use std::sync::Arc;

use super::{Lowering, Obstacle, TreePosition};
use crate::backend::BackendRef;
use crate::base::layout::Layout;
use crate::graph::function::Function;
use crate::graph::launch::Lowered;
use crate::graph::node::{Node, Pending};
use crate::graph::policy::{self, Reason};
use crate::ir::{Grouping, Normalization, Opcode, Value, stages_before};

impl Lowering {
    pub fn over_rows(backend: BackendRef, grouping: Arc<Grouping>) -> Self {
        let plain = Self::new(backend, &grouping.shape, grouping.shape.iter().product());
        Self { rows: Some(grouping), ..plain }
    }

    /// Whether a reduction with this grouping adds in the same order as the program's.
    pub fn has_rows(&self, grouping: &Grouping) -> bool {
        self.rows.as_ref().is_some_and(|own| {
            std::ptr::eq(&**own, grouping)
                || policy::share_rows(self.lowered.backend(), own, grouping)
        })
    }

    pub fn has_met(&self, node: &Arc<Node>) -> bool {
        self.emitted.iter().any(|known| known.0 == Arc::as_ptr(node))
    }

    /// Emits the result of a row program. With `is_stored`, that will become the node's buffer.
    pub fn emit_root(
        &mut self,
        node: &Arc<Node>,
        view: &Layout,
        is_stored: bool,
    ) -> Result<Value, Obstacle> {
        if !is_stored {
            return self.emit(node, view, TreePosition::ROOT);
        }
        let emit = |pending: &mut Pending| {
            if pending.is_inner && self.emitted.is_empty() {
                self.elements = 0;
            }
            self.emit_pending(node, pending, view, TreePosition::UNDER_STORED)
        };
        let value = node.inspect(emit).unwrap_or(Err(Obstacle::store(node, Reason::Needed)))?;
        self.emitted.push((Arc::as_ptr(node), view.clone(), value));
        Ok(value)
    }

    /// Adds a reduction over the program's rows as another result. Returns false if it shares no work
    /// with the program or does not fit it, and the program is then of no further use.
    pub fn emit_sibling(&mut self, node: &Arc<Node>) -> bool {
        let (rows, revisits) = (self.rows.as_ref().expect("it has rows"), self.lowered.revisits);
        let (backend, view) = (node.backend, rows.results_along_rows());
        let may_chain = backend.fuses_rows(rows);
        self.has_siblings = true;
        let Ok(value) = self.emit_root(node, &view, true) else { return false };
        self.results.push((Arc::clone(node), value));
        self.lowered.revisits > revisits
            && (may_chain || stages_before(&self.lowered.instructions)[value.index()] == 1)
            && backend.fits(&self.lowered)
    }

    pub fn into_rows(mut self, root: &Arc<Node>, value: Value, is_stored: bool) -> Lowered {
        self.results.retain(|result| !is_stored || !Arc::ptr_eq(&result.0, root));
        self.lowered.with_rows(self.rows.expect("it has rows"), value, self.results)
    }

    fn count_reductions(&mut self, node: &Arc<Node>, more: usize) -> Result<(), Obstacle> {
        self.reductions += more;
        match self.reductions > policy::MAX_REDUCTIONS {
            true => Err(Obstacle::store(node, Reason::TooLargeForKernel)),
            false => Ok(()),
        }
    }

    /// Whether this work has the program's rows, and the program reads each of its results in that
    /// result's own row. No other view is pushed through a stage.
    fn is_in_step(&self, pending: &Pending, view: &Layout) -> bool {
        let rows = pending.rows.as_deref().expect("it has rows");
        self.has_rows(rows)
            && rows.spread(&pending.layout).is_some_and(|own| own.same_positions(view))
    }

    pub(super) fn emit_normalization(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        kind: Normalization,
        below: TreePosition,
    ) -> Result<Value, Obstacle> {
        if !self.is_in_step(pending, view) {
            return Err(Obstacle::store(node, Reason::OtherRows));
        }
        self.count_reductions(
            node,
            if matches!(kind, Normalization::LayerNorm { .. }) { 4 } else { 2 },
        )?;
        let operand = pending.arguments[0].tensor().expect("it normalises a tensor");
        let x = self.emit(&operand.node, &operand.layout, below)?;
        let count = pending.rows.as_ref().expect("it has rows").extents()[1];
        Ok(self.lowered.normalize(kind, x, count, false))
    }

    /// Emits a reduction in the way that suits the program, or asks for it to be stored first.
    pub(super) fn emit_reduction(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        below: TreePosition,
    ) -> Result<Value, Obstacle> {
        let Function::Reduce(reduction, output) = pending.function else { unreachable!() };
        let grouping = pending.rows.as_deref().expect("it is a reduction");
        let operand = pending.arguments[0].tensor().expect("it reduces a tensor");
        self.count_reductions(node, 1)?;
        if self.is_in_step(pending, view)
            && (below.is_under_stored || node.backend.fuses_rows(grouping))
        {
            let x = self.emit(&operand.node, &operand.layout, below)?;
            let value = self.lowered.reduce(reduction, x)[output];
            if !below.is_under_stored && policy::stores_fused_reduction(node, pending) {
                self.results.push((Arc::clone(node), value));
            }
            return Ok(value);
        }

        let is_fold = below.is_under_stored
            || policy::folds_into_reader(
                node,
                pending,
                grouping,
                view.numel(),
                self.rows.is_some(),
            );
        let ways = node.backend.ways_of_fold(grouping).filter(|_| is_fold && !self.is_indexed);
        let ways = ways.ok_or_else(|| Obstacle::store(node, Reason::OtherRows))?;
        let (axis, depth) = (grouping.reduced[0], grouping.extents()[1]);
        let deep = view.pushed_down(&pending.layout, &operand.layout.narrowed(axis, 0..1));
        let mut deep = deep.ok_or_else(|| Obstacle::store(node, Reason::ViewCannotFuse))?;
        deep.push_axis(depth, operand.layout.strides()[axis]);
        let outside = self.elements;
        (self.is_indexed, self.elements) = (true, view.numel().min(node.len).saturating_mul(depth));
        // Each fold computes its own terms.
        let known = std::mem::take(&mut self.emitted);
        let of = self.emit(&operand.node, &deep, below)?;
        self.emitted = known;
        (self.is_indexed, self.elements) = (false, outside);
        let fold =
            Opcode::Fold { reducer: reduction.reducer, of, depth: depth as u16, ways: ways as u16 };
        Ok(self.lowered.push(fold, node.dtype))
    }
}
