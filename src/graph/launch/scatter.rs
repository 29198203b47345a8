//! Writing and adding at indices, with the same result on every run.
//!
//! The indices are first converted to storage positions. To add, a stable sort of those positions
//! then puts the entries with the same destination next to each other, in their original order, so
//! a GPU needs no atomics. The host takes each destination's entries in order on one thread, so it
//! sorts only to add wide rows of floats, or a few to a large target.

use std::num::NonZeroUsize;

use super::program::Lowered;
use super::writable::Writable;
use crate::backend::{Job, Scatter, same_backend};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::{Direction, Op};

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

        let place_type = Scatter::place_type(tensor.node.len);
        let mut layout = tensor.layout.clone();
        let is_made_of_rows = layout.same_positions(&Layout::row_major(tensor.shape()))
            && tensor.numel() == tensor.node.len
            && index_axes
                .iter()
                .all(|&own| tensor.shape()[own] == 1 || layout.strides()[own] >= width as isize);
        let is_counted = adds
            && dtype.is_float()
            && backend.is_host()
            && is_made_of_rows
            && (width == 1 || values.layout.strides()[1] == 1)
            && Scatter::adds_unsorted([indices.numel(), width], tensor.numel());
        if is_counted {
            let strides =
                Vec::from_iter(layout.strides().iter().map(|stride| stride / width as isize));
            layout = Layout::new(tensor.shape(), &strides, 0);
        }
        let places = indices.positions_in(&layout, index_axes, axis, place_type)?;
        let places = places.map_to_buffer(&Layout::row_major(indices.shape()))?;
        // Entries that differ on an axis before `axis` go to different places, so each group of them is
        // sorted alone.
        let earlier = index_axes.iter().position(|&own| own == axis).unwrap_or(0);
        let group_len: usize = indices.shape()[earlier..].iter().product();
        let groups = [indices.numel() / group_len, group_len];
        let places = Core::from_buffer(places, Layout::row_major(&groups));
        // The bound spares a radix sort its passes over the top bits.
        let (mut destinations, mut order) =
            (Core { bound: NonZeroUsize::new(tensor.node.len), ..places }, None);
        let is_sorted = adds && (!backend.is_host() || dtype.is_float() && !is_counted);
        let mut values = values.clone();
        if is_counted && width == 1 && values.layout.strides()[0] != 1 {
            values = values.copy_as(Layout::row_major(values.shape()))?;
        } else if is_sorted {
            let values_differ = values.layout.strides()[0] != 0;
            let [sorted, origins] =
                destinations.sort_rows(Direction::Ascending, group_len, [true, values_differ])?;
            (destinations, order) = (sorted.expect("it was asked for"), origins);
            if let Some(order) = order.as_mut().filter(|_| groups[0] > 1) {
                let mut program = order.lower()?;
                let (own, first) = (
                    program.result(),
                    program.positions(Layout::new(&groups, &[group_len as isize, 0], 0)),
                );
                let first = program.cast(first, DType::I64);
                program.binary(Op::Add, own, first);
                *order = program.map(Layout::row_major(&groups))?;
            }
        }
        let columns = (width > 1).then(|| tensor.column_offsets(row_axes)).transpose()?;
        let address = |list: &Core| list.stored_view().map(|view| view.memory);
        let scatter = Scatter {
            target: self.view(tensor.layout.clone()).memory,
            target_len: tensor.node.len,
            destinations: address(&destinations)?,
            columns: columns.as_ref().map(address).transpose()?,
            values: values.stored_view()?,
            order: order.as_ref().map(address).transpose()?,
            group_len,
            adds,
            is_sorted,
        };
        // SAFETY: `self` has exclusive use of the target, and the other buffers outlive the call.
        // The indices were clamped, and `index_axes` and `row_axes` are disjoint, so each position
        // plus each column's offset is an element of the target.
        backend.scatter(&unsafe { Job::new(scatter) })
    }
}

impl Core {
    /// Builds the program that turns these indices along `axis` into positions in `layout`, as `u32` or
    /// `u64`. The axes of the indices correspond to its `index_axes`.
    pub(in crate::graph) fn positions_in(
        &self,
        layout: &Layout,
        index_axes: &[usize],
        axis: usize,
        dtype: DType,
    ) -> Result<Lowered> {
        let (strides, extent) = (layout.strides(), layout.shape()[axis] as u64);
        // Unsigned arithmetic wraps, so a negative number needs only its low bits.
        let number =
            |bits: u64| Scalar::from_bits(dtype, bits & u64::MAX >> (64 - 8 * dtype.size()));
        let mut program = self.lower()?;
        let own = program.result();
        let mut index = program.cast(own, dtype);
        if !self.is_known_below(extent as usize) {
            // A negative index has become huge, and adding the extent wraps it round to its place.
            let from_end = program.with_scalar(Op::Add, index, number(extent));
            index = program.binary(Op::Minimum, index, from_end);
        }
        let mut place = program.with_scalar(Op::Minimum, index, number(extent - 1));
        if strides[axis] != 1 {
            place = program.with_scalar(Op::Mul, place, number(strides[axis] as u64));
        }
        if layout.rank() > 1 || layout.offset() > 0 {
            let others: Vec<isize> = index_axes
                .iter()
                .map(|&other| if other == axis { 0 } else { strides[other] })
                .collect();
            let first = program.positions(Layout::new(self.shape(), &others, layout.offset()));
            let first = program.cast(first, dtype);
            program.binary(Op::Add, first, place);
        }
        Ok(program)
    }

    /// The offset in storage of each position on these axes, relative to the first position.
    fn column_offsets(&self, axes: &[usize]) -> Result<Self> {
        let layout = self.layout.select_axes(axes.iter().copied());
        let mut program = Lowered::new(self.backend(), layout.shape());
        let offset = program.positions(Layout::new(layout.shape(), layout.strides(), 0));
        program.cast(offset, DType::I64);
        program.map(Layout::row_major(layout.shape()))
    }
}
