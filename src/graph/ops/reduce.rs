//! Reductions. Their results are pending, and wait in the thread's list.

use std::sync::Arc;

use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Order, collapsed};
use crate::graph::core::Core;
use crate::graph::function::Function;
use crate::graph::materialize::materialize;
use crate::graph::node::Pending;
use crate::graph::policy::{self, Reason};
use crate::ir::{Grouping, Reducer, Reduction};

impl Core {
    /// The result keeps the reduced axes, with length 1.
    pub fn reduce(&self, reducer: Reducer, axes: &[usize]) -> Result<Self> {
        let [result, _] = self.reduce_to(reducer.into(), axes, [true, false])?;
        let result = result.expect("it was asked for");
        Ok(match reducer.finds_position() {
            true => result.with_index_bound(axes.iter().map(|&axis| self.shape()[axis]).product()),
            false => result,
        })
    }

    /// Returns whichever of a reduction's two outputs are `wanted`.
    pub fn reduce_to(
        &self,
        reduction: Reduction,
        axes: &[usize],
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        if self.dtype().is_complex() && (self.numel() > 0 || reduction.reducer != Reducer::Prod) {
            return self.reduce_complex(reduction, axes, wanted);
        } else if self.numel() == 0 {
            let result = self.reduce_empty(reduction, axes)?;
            return Ok(wanted.map(|is_wanted| is_wanted.then(|| result.clone())));
        }
        let grouping = Grouping::new(reduction.reducer, self.dtype(), &self.layout, axes);
        let order = self.result_order();
        if let Some(results) = self.try_reduce_eagerly(&reduction, &grouping, wanted, order) {
            return Ok(results);
        }
        let (written, dtype) = (grouping.results(), reduction.reducer.result_type(self.dtype()));
        let grouping = Arc::new(grouping);
        if wanted == [true, false] && policy::reduces_at_once(self, written.numel()) {
            let mut program = self.lower()?;
            let x = program.result();
            let [total, _] = program.reduce(reduction, x);
            let layout = Layout::row_major(written.shape());
            return Ok([Some(program.with_rows(grouping, total, Vec::new()).map(layout)?), None]);
        }
        self.backend().check_type(self.dtype())?;
        self.backend().check_type(dtype)?;
        self.store_other_reductions(&grouping);
        let dense = Layout::dense(written.shape(), order);
        Ok([0, 1].map(|output| {
            wanted[output].then(|| {
                let function = Function::Reduce(reduction, output);
                let pending = Pending::new(written.clone(), function, [self.into()])
                    .over_rows(Arc::clone(&grouping));
                let mut result = Self::deferred(self.backend(), dtype, pending).wait();
                if !written.same_positions(&dense) {
                    let copy = Pending::new(dense.clone(), Function::Cast, [result.into()]);
                    result = Self::deferred(self.backend(), dtype, copy).wait();
                }
                result.layout = dense.clone();
                result
            })
        }))
    }

    /// Runs the reductions below this tensor that take passes of their own, if a reduction of it with
    /// these `rows` does too. They would have to run first anyway, and a long chain of them is slow to
    /// lower. If one fails, it stays pending, and the call that needs it reports the error.
    fn store_other_reductions(&self, rows: &Grouping) {
        let backend = self.backend();
        let below = |pending: &mut Pending| {
            (pending.has_reduction && !backend.fuses_rows(rows)).then(|| pending.descendants())
        };
        for node in self.node.inspect(below).flatten().unwrap_or_default().iter().rev() {
            let is_pass = |pending: &mut Pending| {
                pending.rows.as_ref().is_some_and(|own| !backend.fuses_rows(own))
            };
            if node.inspect(is_pass) == Some(true) {
                _ = materialize(node, Reason::OtherRows);
            }
        }
    }

    fn reduce_empty(&self, reduction: Reduction, axes: &[usize]) -> Result<Self> {
        let dtype = reduction.reducer.result_type(self.dtype());
        let empty_axis = axes.iter().find(|&&axis| self.shape()[axis] == 0);
        let value = match (reduction.reducer, empty_axis) {
            (Reducer::Sum | Reducer::Norm, _) | (_, None) => Scalar::zero(dtype),
            (Reducer::Prod, _) => Scalar::one(dtype),
            (Reducer::Mean | Reducer::Moments | Reducer::NanMoments, _) => {
                Scalar::float(dtype, f64::NAN)
            }
            // These are `any` and `all`.
            (Reducer::Max, _) if dtype == DType::Bool => Scalar::new(false),
            (Reducer::Min, _) if dtype == DType::Bool => Scalar::new(true),
            (_, Some(axis)) => {
                return Err(Error::argument(format!(
                    "axis {axis} of shape {:?} is empty",
                    self.shape()
                )));
            }
        };
        Ok(self.filled_along(axes, value))
    }

    /// A tensor filled with `value`, in the shape that reducing `axes` gives.
    pub(super) fn filled_along(&self, axes: &[usize], value: Scalar) -> Self {
        Self::filled(self.backend(), Layout::row_major(&collapsed(self.shape(), axes)), value)
    }

    /// Results are row-major unless this tensor is column-major.
    pub(super) fn result_order(&self) -> Order {
        self.layout.preferred_order().unwrap_or_default()
    }
}
