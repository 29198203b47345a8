//! Reading and writing at positions that several tensors of indices name together.
//!
//! The leading axes are seen as one axis, and the indices are folded into one pending index along
//! it. That leaves an ordinary `take` or `put`.

use std::borrow::Borrow;

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Strides, broadcast_shapes, check_size};
use crate::device::Device;
use crate::graph::{Core, IndexCheck};
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument};
use crate::tensor::shape::join::listed;

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Checks `indices`, and returns the shape of what they select.
    fn shape_at(&self, indices: &[Tensor<i64, D>]) -> Result<Dims> {
        if !(1..=self.rank()).contains(&indices.len()) {
            return Err(Error::argument(format!(
                "{} tensors of indices do not suit shape {:?}; give one for each of its first axes",
                indices.len(),
                self.shape()
            )));
        }
        let mut shape = Dims::new();
        for own in indices {
            self.check_same_device(own)?;
            shape = broadcast_shapes(&shape, own.shape())?;
        }
        shape.extend_from_slice(&self.shape()[indices.len()..]);
        check_size(&shape)?;

        // One test covers all axes, so that a GPU is waited for only once.
        let mut is_outside: Option<Tensor<bool, D>> = None;
        for (own, &extent) in indices.iter().zip(self.shape()) {
            if !own.core.is_known_below(extent) {
                let own = own.less(-(extent as i64))? | own.greater_equal(extent as i64)?;
                is_outside = Some(is_outside.into_iter().fold(own, |a, b| a | b));
            }
        }
        if let Some(is_outside) = is_outside
            && (IndexCheck::are_deferred(self.core.backend()) || is_outside.any(..)?.item()?)
        {
            indices.iter().enumerate().try_for_each(|(axis, own)| self.check_indices(own, axis))?;
        }
        Ok(shape)
    }

    /// The position in `steps` of each combination of checked indices. It is below `bound`.
    fn flat_indices(
        &self,
        indices: &[Tensor<i64, D>],
        steps: &Layout,
        bound: usize,
    ) -> Result<Tensor<i64, D>> {
        let mut flat = indices[0].filled([], Scalar::new(steps.offset() as i64));
        for ((own, &extent), &step) in indices.iter().zip(self.shape()).zip(steps.strides()) {
            let from_start = match own.core.is_known_below(extent) {
                true => own.clone(),
                false => own.less(0)?.select(own + extent as i64, own)?,
            };
            flat = flat.try_add(from_start * step as i64)?;
        }
        Ok(flat.with_index_bound(bound))
    }

    /// Selects elements or slices by one tensor of indices for each of the first axes, as NumPy's
    /// `x[i, j]` does. The indices broadcast together, and their axes replace those first axes.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2, 3], [4, 5, 6]];
    /// assert_eq!(x.take_at([tensor![1, 0], tensor![0, -1]])?, tensor![4, 3]);
    /// // A column of rows and a row of columns select a block, as with NumPy's `ix_`.
    /// assert_eq!(x.take_at([tensor![[1], [0]], tensor![0, 2]])?, tensor![[4, 6], [1, 3]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if there are no indices, or more than this tensor has axes.
    /// - [`Error::ShapeMismatch`] if the indices do not broadcast.
    /// - [`Error::IndexOutOfRange`] if an index is outside its axis.
    #[doc(alias("ix_", "gather_nd"))]
    pub fn take_at(
        &self,
        indices: impl IntoIterator<Item: Borrow<Tensor<i64, D>>>,
    ) -> Result<Self> {
        let indices = listed(indices);
        call("take_at", &[self, &indices]).run(|| {
            let shape = self.shape_at(&indices)?;
            if shape.contains(&0) {
                return Ok(self.filled(&shape[..], Scalar::zero(T::DTYPE)));
            }
            // The new axis runs over the storage that the first axes span, gaps and all, so that no
            // layout needs a copy.
            let (count, layout) = (indices.len(), self.layout());
            let first = layout.select_axes(0..count);
            let moving = |axis| if first.shape()[axis] > 1 { first.strides()[axis] } else { 0 };
            let unit = (0..count)
                .map(|axis| moving(axis).unsigned_abs())
                .fold(0, greatest_common_divisor)
                .max(1);
            let steps: Strides = (0..count).map(|axis| moving(axis) / unit as isize).collect();
            let len = first.span().len().div_ceil(unit);
            let merged = Layout::new(
                &[&[len], &layout.shape()[count..]].concat(),
                &[&[unit as isize], &layout.strides()[count..]].concat(),
                first.span().start,
            );
            let flat =
                self.flat_indices(&indices, &Layout::from_lowest(first.shape(), &steps), len)?;
            Ok(self.wrap(self.core.view(merged).take(&flat.core, 0)?))
        })
    }

    /// Writes `values` to the positions that [`take_at`](Self::take_at) would read, as NumPy's
    /// `x[i, j] = values` does. If a position is repeated, the last value is kept.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[0, 0], [0, 0]];
    /// x.put_at([tensor![0, 1], tensor![1, 0]], tensor![7, 8])?;
    /// assert_eq!(x, tensor![[0, 7], [8, 0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`take_at`](Self::take_at), and [`Error::ShapeMismatch`] if `values` does not
    /// broadcast to the shape that it would return.
    #[doc(alias("index_put", "index_put_", "scatter_nd"))]
    pub fn put_at(
        &mut self,
        indices: impl IntoIterator<Item: Borrow<Tensor<i64, D>>>,
        values: impl Operand<T, D>,
    ) -> Result<()> {
        let (indices, values) = (listed(indices), argument(values));
        call("put_at", &[self, &indices, &values]).run(|| {
            self.core_mut()?;
            let shape = self.shape_at(&indices)?;
            let values = self.core.broadcast_value(values, &shape)?;
            if values.numel() == 0 {
                return Ok(());
            }
            // A target may not have gaps in its new axis, so the first axes are merged in the order
            // of their strides. Only if that fails is the tensor copied, once.
            let (count, rank) = (indices.len(), self.rank());
            let first = self.layout().select_axes(0..count);
            let order: Dims = first.axes_slowest_first().into_iter().chain(count..rank).collect();
            let steps = Layout::dense_along(first.shape(), order[..count].iter().copied());
            let flat = self.flat_indices(&indices, &steps, first.numel())?.flatten()?;
            drop(indices);
            let with_first = |len: usize| [&[len], &self.shape()[count..]].concat();
            let (merged, picked) = (with_first(first.numel()), with_first(flat.numel()));
            let flat = flat.along_axis(0, picked.len()).broadcast_to(&picked)?;
            let values = { values }.reshaped(&picked)?;
            with_axes_merged(self.core_mut()?, &order, &merged, |core| {
                core.scatter(&flat.core, values, 0, false)
            })
        })
    }
}

/// Lets `write` see `core` with its axes in `order`, reshaped to `merged`.
fn with_axes_merged(
    core: &mut Core,
    order: &[usize],
    merged: &[usize],
    write: impl FnOnce(&mut Core) -> Result<()>,
) -> Result<()> {
    let ordered = core.layout.select_axes(order.iter().copied());
    *core = core.view(ordered.clone()).reshaped(merged)?;
    let outcome = write(core);
    let split = core.layout.reshaped(ordered.shape()).expect("strides can always split an axis");
    let place_of = |axis| order.iter().position(|&own| own == axis).expect("every axis is listed");
    core.layout = split.select_axes((0..order.len()).map(place_of));
    outcome
}
