//! Writing and adding at indices, with the same result on every run.
//!
//! The indices are first converted to storage positions. A stable sort of those positions puts the
//! entries with the same destination next to each other, in their original order, so a back end
//! needs no atomics. The host takes entries in order on one thread, so it sorts only to add floats,
//! which must be grouped as on a GPU to give the same bits.

use super::program::Lowered;
use super::writable::Writable;
use crate::backend::{Job, Scatter, same_backend};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::{Direction, Input, Op, Reducer};

impl Writable<'_> {
    /// Writes or adds each row of the matrix `values` at its entry of `indices`, along `axis`.
    ///
    /// `index_axes` are the axes of this tensor that `indices` covers, including `axis`. `row_axes`
    /// must be all the other axes, and a row of `values` spans them. The caller has checked the
    /// indices, but they are also clamped, so that a wrong index cannot write outside the buffer.
    pub(in crate::graph) fn scatter(
        self,
        indices: &Core,
        values: &Core,
        [index_axes, row_axes]: [&[usize]; 2],
        axis: usize,
        adds: bool,
    ) -> Result<()> {
        let (tensor, backend, dtype) =
            (self.tensor(), self.tensor().backend(), self.tensor().dtype());
        let width: usize = row_axes.iter().map(|&axis| tensor.shape()[axis]).product();
        let fits = |(&extent, &own): (&usize, &usize)| own == axis || extent == tensor.shape()[own];
        assert!(tensor.numel() > 0 && indices.shape().iter().zip(index_axes).all(fits));
        assert!(indices.dtype() == DType::I64 && same_backend(indices.backend(), backend));
        assert!(
            index_axes.contains(&axis) && row_axes.iter().all(|axis| !index_axes.contains(axis))
        );
        assert!(
            values.shape() == [indices.numel(), width]
                && values.dtype() == dtype
                && same_backend(values.backend(), backend)
        );

        let (mut destinations, mut order) =
            (tensor.storage_positions(indices, index_axes, axis)?, None);
        if !backend.is_host() || (adds && dtype.is_float()) {
            let values_differ = values.layout.strides()[0] != 0;
            let [sorted, origins] = destinations.sort_rows(
                Direction::Ascending,
                destinations.numel(),
                [true, values_differ],
            )?;
            (destinations, order) = (sorted.expect("it was asked for"), origins);
        }
        let columns = (width > 1).then(|| tensor.column_offsets(row_axes)).transpose()?;
        let address = |list: &Core| list.stored_view().map(|view| view.memory);
        let scatter = Scatter {
            target: self.view(tensor.layout.clone()).memory,
            destinations: address(&destinations)?,
            columns: columns.as_ref().map(address).transpose()?,
            values: Input { memory: Some(address(values)?), dtype, layout: values.layout.clone() },
            order: order.as_ref().map(address).transpose()?,
            adds,
        };
        // SAFETY: `self` has exclusive use of the target, and the other buffers outlive the call.
        // The indices were clamped, and `index_axes` and `row_axes` are disjoint, so each position
        // plus each column's offset is an element of the target.
        backend.scatter(&unsafe { Job::new(scatter) })
    }
}

impl Core {
    /// Converts `indices` to a vector of storage positions. The axes of `indices` correspond to
    /// this tensor's `index_axes`.
    fn storage_positions(&self, indices: &Self, index_axes: &[usize], axis: usize) -> Result<Self> {
        let (strides, extent) = (self.layout.strides(), self.shape()[axis] as i64);
        let mut program = indices.lower()?;
        let index = program.result();
        let is_negative = program.with_bits(Op::Less, index, 0);
        let from_end = program.with_scalar(Op::Add, index, Scalar::new(extent));
        let index = program.select(is_negative, from_end, index);
        let index = program.with_bits(Op::Maximum, index, 0);
        let index = program.with_scalar(Op::Minimum, index, Scalar::new(extent - 1));
        let along = program.with_scalar(Op::Mul, index, Scalar::new(strides[axis] as i64));

        let others: Vec<isize> = index_axes
            .iter()
            .map(|&other| if other == axis { 0 } else { strides[other] })
            .collect();
        let first = program.positions(Layout::new(indices.shape(), &others, self.layout.offset()));
        let first = program.cast(first, DType::I64);
        program.binary(Op::Add, first, along);
        let destinations = program.map(Layout::row_major(indices.shape()))?;
        Ok(destinations
            .view(Layout::row_major(&[destinations.numel()]))
            .with_index_bound(self.node.len))
    }

    /// The offset in storage of each position on these axes, relative to the first position.
    fn column_offsets(&self, axes: &[usize]) -> Result<Self> {
        let layout = self.layout.select_axes(axes.iter().copied());
        let mut program = Lowered::new(self.backend(), layout.shape());
        let offset = program.positions(Layout::new(layout.shape(), layout.strides(), 0));
        program.cast(offset, DType::I64);
        program.map(Layout::row_major(layout.shape()))
    }

    /// The positions at which this non-empty vector of `bool` is true. On a GPU, this waits for the
    /// device, because the number of positions decides the result's size.
    pub fn true_positions(&self) -> Result<Self> {
        assert!(self.dtype() == DType::Bool && self.layout.rank() == 1);
        let running = self.lower()?.scan(Reducer::Sum, 0)?;
        let count = running.element_at::<i64>(self.numel() - 1)? as usize;
        // Element `i` writes `i + 1` to the slot given by its running count, and the last write to
        // a slot wins. The last element with a count of `k` comes just before true element number
        // `k`, counted from 0, so slot `k` ends up with that element's position.
        let positions =
            Self::filled(self.backend(), Layout::row_major(&[count + 1]), Scalar::new(0_i64));
        let next = Layout::new(&[self.numel(), 1], &[1, 0], 1);
        let scatter = Scatter {
            target: positions.stored_view()?.memory,
            destinations: running.stored_view()?.memory,
            columns: None,
            values: Input { memory: None, dtype: DType::I64, layout: next },
            order: None,
            adds: false,
        };
        // SAFETY: the target is new and has `count + 1` elements. The running counts never fall and
        // end at `count`, so they are in bounds and equal counts are adjacent.
        self.backend().scatter(&unsafe { Job::new(scatter) })?;
        Ok(positions.view(Layout::row_major(&[count])).with_index_bound(self.numel()))
    }
}
