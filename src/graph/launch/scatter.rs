//! Writing and adding at indices, with the same result on every run.
//!
//! Indices become storage positions. Sorting those, stably, brings the entries that meet together
//! and keeps them in order, so a back end needs no atomics.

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
    /// The indices' axes are this tensor's `listed`, and a row spans the others, `across`. Indices have
    /// been checked, but they are clamped too, so that no mistake there can write to another buffer.
    pub(in crate::graph) fn scatter(
        self,
        indices: &Core,
        values: &Core,
        [listed, across]: [&[usize]; 2],
        axis: usize,
        adds: bool,
    ) -> Result<()> {
        let (tensor, backend, dtype) =
            (self.tensor(), self.tensor().backend(), self.tensor().dtype());
        let width: usize = across.iter().map(|&axis| tensor.shape()[axis]).product();
        let fits = |(&extent, &own): (&usize, &usize)| own == axis || extent == tensor.shape()[own];
        assert!(tensor.numel() > 0 && indices.shape().iter().zip(listed).all(fits));
        assert!(
            values.shape() == [indices.numel(), width]
                && values.dtype() == dtype
                && same_backend(values.backend(), backend)
        );

        let (mut places, mut order) = (tensor.places(indices, listed, axis)?, None);
        if !backend.is_host() || (adds && dtype.is_float()) {
            let values_differ = values.layout.strides()[0] != 0;
            let [sorted, origins] =
                places.sort_rows(Direction::Ascending, places.numel(), [true, values_differ])?;
            (places, order) = (sorted.expect("it was asked for"), origins);
        }
        let columns = (width > 1).then(|| tensor.distances(across)).transpose()?;
        let address = |list: &Core| list.stored_view().map(|view| view.memory);
        let scatter = Scatter {
            target: self.view(tensor.layout.clone()).memory,
            places: address(&places)?,
            columns: columns.as_ref().map(address).transpose()?,
            values: Input { memory: Some(address(values)?), dtype, layout: values.layout.clone() },
            order: order.as_ref().map(address).transpose()?,
            adds,
        };
        // SAFETY: nobody else can reach the target, and every place and column is within it.
        backend.scatter(&unsafe { Job::new(scatter) })
    }
}

impl Core {
    /// The storage positions that `indices` name, as a vector. Their axes are this tensor's `listed`.
    fn places(&self, indices: &Self, listed: &[usize], axis: usize) -> Result<Self> {
        let (strides, extent) = (self.layout.strides(), self.shape()[axis] as i64);
        let mut program = indices.lower()?;
        let index = program.result();
        let is_negative = program.with_bits(Op::Less, index, 0);
        let from_end = program.with_scalar(Op::Add, index, Scalar::new(extent));
        let index = program.select(is_negative, from_end, index);
        let index = program.with_bits(Op::Maximum, index, 0);
        let index = program.with_scalar(Op::Minimum, index, Scalar::new(extent - 1));
        let along = program.with_scalar(Op::Mul, index, Scalar::new(strides[axis] as i64));

        let others: Vec<isize> =
            listed.iter().map(|&other| if other == axis { 0 } else { strides[other] }).collect();
        let first = program.positions(Layout::new(indices.shape(), &others, self.layout.offset()));
        let first = program.cast(first, DType::I64);
        program.binary(Op::Add, first, along);
        let places = program.map(Layout::row_major(indices.shape()))?;
        Ok(places.view(Layout::row_major(&[places.numel()])).known_below(self.node.len))
    }

    /// How far each position on these axes lies from the first, in storage.
    fn distances(&self, axes: &[usize]) -> Result<Self> {
        let layout = self.layout.select_axes(axes.iter().copied());
        let mut program = Lowered::new(self.backend(), layout.shape());
        let distance = program.positions(Layout::new(layout.shape(), layout.strides(), 0));
        program.cast(distance, DType::I64);
        program.map(Layout::row_major(layout.shape()))
    }

    /// Where this non-empty vector of `bool` is true. On a GPU this waits for the count.
    pub fn true_positions(&self) -> Result<Self> {
        assert!(self.dtype() == DType::Bool && self.layout.rank() == 1);
        let running = self.lower()?.scan(Reducer::Sum, 0)?;
        let count = running.element_at::<i64>(self.numel() - 1)? as usize;
        // Each element writes the next position to the slot of its running count, and the last to do so
        // wins. The last element whose count is `k` is the one before true element number `k`.
        let positions =
            Self::filled(self.backend(), Layout::row_major(&[count + 1]), Scalar::new(0_i64));
        let next = Layout::new(&[self.numel(), 1], &[1, 0], 1);
        let scatter = Scatter {
            target: positions.stored_view()?.memory,
            places: running.stored_view()?.memory,
            columns: None,
            values: Input { memory: None, dtype: DType::I64, layout: next },
            order: None,
            adds: false,
        };
        // SAFETY: the target is new, and the running counts rise from 0 to `count`.
        self.backend().scatter(&unsafe { Job::new(scatter) })?;
        Ok(positions.view(Layout::row_major(&[count])).known_below(self.numel()))
    }
}
