//! Reductions.

use std::sync::Arc;

use super::{is_allowed, unwritten};
use crate::backend::cpu::{self, Elements, MAX_SHORT_LEN};
use crate::base::layout::{Layout, Order, collapsed};
use crate::graph::core::Core;
use crate::graph::node::Node;
use crate::ir::{Grouping, Reducer, Reduction};

impl Core {
    /// The number of elements, if they are few, dense and row-major.
    #[inline(always)]
    fn short_len(&self) -> Option<usize> {
        self.layout.row_major_len().filter(|len| (1..=MAX_SHORT_LEN).contains(len))
    }

    /// Reduces all elements, to a tensor of rank 0.
    #[inline(always)]
    pub fn try_total_eagerly(&self, reducer: Reducer) -> Option<Self> {
        let mut total = Self::from_node(self.total(reducer, None)?, Layout::scalar());
        if matches!(reducer, Reducer::ArgMin | Reducer::ArgMax) {
            total = total.with_index_bound(self.numel());
        }
        Some(total)
    }

    /// Computes what [`Core::matmul`] would return for two vectors of floats.
    #[inline(always)]
    pub fn try_dot_eagerly(&self, other: &Self) -> Option<Self> {
        Some(Self::from_node(self.total(Reducer::Sum, Some(other))?, Layout::scalar()))
    }

    /// Reduces all elements, each times its element of `factor` if there is one.
    fn total(&self, reducer: Reducer, factor: Option<&Self>) -> Option<Arc<Node>> {
        let (first, len, dtype) = (self.first_element()?, self.short_len()?, self.dtype());
        let factor = match factor {
            Some(other) if other.dtype() == dtype && other.short_len() == Some(len) => {
                Some(other.first_element()?.cast_const())
            }
            Some(_) => return None,
            None => None,
        };
        // SAFETY: both tensors have `len` dense elements of `dtype`. The node is returned only if
        // its one element was written.
        unsafe {
            let (node, output) =
                unwritten(reducer.result_type(dtype), 1).filter(|_| is_allowed())?;
            cpu::total(reducer, dtype, len, first, factor, output).then_some(node)
        }
    }

    /// Computes what [`Core::reduce_to`] would return, for results that are dense in `order`.
    pub(in crate::graph) fn try_reduce_eagerly(
        &self,
        reduction: &Reduction,
        grouping: &Grouping,
        wanted: [bool; 2],
        order: Order,
    ) -> Option<[Option<Self>; 2]> {
        let memory =
            self.host_memory().filter(|_| self.numel() <= MAX_SHORT_LEN && is_allowed())?;
        let layout = Layout::dense(&collapsed(self.shape(), &grouping.reduced), order);
        if !grouping.results().same_positions(&layout) {
            return None;
        }
        let axes = grouping.axes();
        let elements = Elements::of(memory, self.dtype(), &self.layout.select_axes(axes));
        let dtype = reduction.reducer.result_type(self.dtype());
        let (mut results, mut outputs) = ([None, None], [None, None]);
        for at in (0..2).filter(|&at| wanted[at]) {
            // SAFETY: the results are returned only if they were written.
            let (node, output) = unsafe { unwritten(dtype, layout.numel())? };
            (results[at], outputs[at]) =
                (Some(Self::from_node(node, layout.clone())), Some(output));
        }
        let extents = grouping.extents();
        // SAFETY: the elements are in the reduction's order of axes, and each output has one element
        // for each position on the kept axes.
        unsafe { cpu::reduce_short(reduction, self.dtype(), extents, &elements, outputs) }
            .then_some(results)
    }
}
