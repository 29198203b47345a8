//! Writing and adding at indices, with the same result on every run.
//!
//! Indices become storage positions. Sorting those, stably, brings the entries that meet together
//! and keeps them in order, so a back end needs no atomics.

use crate::backend::Scatter;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order};
use crate::graph::Core;
use crate::ir::{Address, Direction, Input, Op, Program};

impl Core {
    /// Writes or adds each value at its index along `axis`. `indices` and `values` have this
    /// tensor's shape on the other axes, and the indices must have been checked.
    pub fn scatter(
        &mut self,
        indices: &Self,
        values: &Self,
        axis: usize,
        adds: bool,
    ) -> Result<()> {
        if values.numel() == 0 {
            return Ok(());
        }
        let (backend, dtype) = (self.backend(), self.dtype());
        if adds && dtype.is_half() {
            let mut wide = self.clone().deferred_cast(DType::F32).copy_as(self.layout.packed())?;
            wide.scatter(indices, &values.clone().deferred_cast(DType::F32), axis, adds)?;
            return self.write("scatter", &|all| Ok(all.clone()), wide.deferred_cast(dtype).into());
        }

        // Along the axes that the indices are broadcast on, one index moves a whole row of values.
        let (listed, across): (Dims, Dims) = (0..self.layout.rank())
            .partition(|&other| other == axis || indices.layout.strides()[other] != 0);
        let count = |axes: &Dims| axes.iter().map(|&axis| values.shape()[axis]).product();
        let shape = [count(&listed), count(&across)];
        let arranged =
            values.view(values.layout.select_axes(listed.iter().chain(&across).copied()));
        let values = arranged.reshaped(&shape)?.in_memory()?;

        let target = self.make_writable()?.memory();
        let mut places =
            self.places(&indices.view(indices.layout.select_axes(listed.clone())), &listed, axis)?;
        let mut order = None;
        if !backend.is_host() || (adds && dtype.is_float()) {
            let values_differ = values.layout.strides()[0] != 0;
            let [sorted, origins] =
                places.sort(0, Direction::Ascending, shape[0], [true, values_differ])?;
            (places, order) = (sorted.expect("it was asked for"), origins);
        }
        let columns = (shape[1] > 1).then(|| self.distances(&across)).transpose()?;
        let address = |core: &Self| core.materialize().map(|buffer| buffer.memory());
        let scatter = Scatter {
            target,
            places: address(&places)?,
            columns: columns.as_ref().map(address).transpose()?,
            values: Input { memory: Some(address(&values)?), dtype, layout: values.layout.clone() },
            order: order.as_ref().map(address).transpose()?,
            adds,
        };
        // SAFETY: nobody else can reach the target, and every place and column is within it.
        unsafe { backend.scatter(&scatter) }
    }

    /// The storage positions that `indices` name, as a vector. Their axes are this tensor's `listed`.
    fn places(&self, indices: &Self, listed: &[usize], axis: usize) -> Result<Self> {
        let (strides, extent) = (self.layout.strides(), self.shape()[axis] as i64);
        let lowered = indices.lower()?;
        let mut program = lowered.program.clone();
        // Indices have been checked, but no mistake in that should ever write to another buffer.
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
        // SAFETY: `lowered` keeps the inputs alive.
        let places = unsafe { self.evaluate(&program, Layout::row_major(indices.shape()))? };
        Ok(places.view(Layout::row_major(&[places.numel()])).known_below(self.node.len))
    }

    /// How far each position on these axes lies from the first, in storage.
    fn distances(&self, axes: &[usize]) -> Result<Self> {
        let layout = self.layout.select_axes(axes.iter().copied());
        let mut program = Program::new(layout.shape());
        program.positions(Layout::new(layout.shape(), layout.strides(), 0));
        // SAFETY: the program reads nothing.
        unsafe { self.evaluate(&program.cast_to(DType::I64), Layout::row_major(layout.shape())) }
    }

    /// Where a mask has its `count` true elements. This is the mask's running count, just made.
    pub fn positions_counted(&self, count: usize) -> Result<Self> {
        debug_assert!(self.layout.offset() == 0 && self.layout.is_dense(Order::RowMajor));
        // The last element whose count is `k` is the one before true element number `k`.
        let positions =
            Self::filled(self.backend(), Layout::row_major(&[count + 1]), Scalar::new(0_i64));
        let target: Address = positions.materialize()?.memory();
        let values = Input {
            memory: None,
            dtype: DType::I64,
            layout: Layout::new(&[self.numel(), 1], &[1, 0], 1),
        };
        let scatter = Scatter {
            target,
            places: self.materialize()?.memory(),
            columns: None,
            values,
            order: None,
            adds: false,
        };
        // SAFETY: the target is new, and the counts rise from 0 to `count`.
        unsafe { self.backend().scatter(&scatter)? };
        Ok(positions.view(Layout::row_major(&[count])).known_below(self.numel()))
    }
}
