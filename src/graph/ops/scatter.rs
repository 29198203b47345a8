//! Writing and adding at indices.

use std::sync::Arc;

use crate::backend::Tally;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout};
use crate::graph::core::Core;
use crate::ir::Op;

/// Fewer values than this are sorted in less time than the launches of a tally take.
const MIN_TALLIED_LEN: usize = 4096;
/// Wider rows are added faster whole.
const MAX_TALLIED_WIDTH: usize = 4;

impl Core {
    /// Writes or adds each value at its index along `axis`. `indices` and `values` have this
    /// tensor's shape on the other axes, and the indices must have been checked.
    pub fn scatter(&mut self, indices: &Self, values: Self, axis: usize, adds: bool) -> Result<()> {
        if values.numel() == 0 {
            return Ok(());
        }
        let dtype = self.dtype();
        if adds && dtype.is_half() {
            let mut wide = self.clone().deferred_cast(DType::F32).copy_as(self.layout.packed())?;
            wide.scatter(indices, values.deferred_cast(DType::F32), axis, adds)?;
            return self.write(None, wide.deferred_cast(dtype).into());
        } else if adds && dtype.is_complex() {
            let mut terms = values.parts().into_iter();
            let sums = self.map_parts(&mut |part| {
                let mut part = part.copy_as(self.layout.packed())?;
                part.scatter(indices, terms.next().expect("there are two"), axis, adds)
                    .map(|()| part)
            })?;
            drop(terms);
            return self.write(None, sums.into());
        }

        // The indices are constant along their broadcast axes, so one index moves a whole row of
        // values along those axes.
        let (index_axes, row_axes): (Dims, Dims) = (0..self.layout.rank())
            .partition(|&other| other == axis || indices.layout.strides()[other] != 0);
        let count = |axes: &Dims| axes.iter().map(|&axis| values.shape()[axis]).product();
        let shape = [count(&index_axes), count(&row_axes)];
        if adds && self.suits_tally(shape) {
            let (dense, all_axes) =
                (Layout::row_major(self.shape()), (0..self.layout.rank()).collect::<Dims>());
            let mut keys = indices.positions_in(&dense, &all_axes, axis, DType::U64)?;
            keys.cast_result(DType::I64);
            let sums = values.tally(&keys, self.numel(), None)?.view(dense);
            drop((keys, values));
            return self.update(Op::Add, None, sums.into());
        }
        let arranged = values.layout.select_axes(index_axes.iter().chain(&row_axes).copied());
        // If the values view this tensor, they are stored apart from it, and no reference to it is left
        // that would force a copy of the whole.
        let arranged = Self { layout: arranged, ..values }.reshaped(&shape)?;
        let mut values = { arranged }.in_memory()?;
        if Arc::ptr_eq(&values.node, &self.node) {
            values = values.copy_as(values.layout.packed())?;
        }

        let indices = indices.view(indices.layout.select_axes(index_axes.clone()));
        self.make_writable()?.scatter(&indices, &values, [&index_axes, &row_axes], axis, adds)
    }

    /// Whether `entries` rows of `width` values are better summed into bins than sorted. A tally
    /// passes over the whole target, and takes the values one by one. For floats, the answer decides
    /// the result's bits, and so must not depend on the device.
    fn suits_tally(&self, [entries, width]: [usize; 2]) -> bool {
        let (bins, len) = (self.numel(), entries * width);
        let is_few = width <= MAX_TALLIED_WIDTH && bins <= Tally::max_bins(DType::F32);
        // The host's threads each need bins of their own.
        let max_bins = if self.backend().is_host() { len / 32 } else { 4 * len };
        len >= MIN_TALLIED_LEN
            && (is_few || width == 1 && bins <= Tally::max_bins(self.dtype()).min(max_bins))
    }
}
