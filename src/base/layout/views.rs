//! Views that reorder, reverse, repeat, add or drop axes.

use std::ops::Range;

use super::{Dims, Layout, Strides, check_size, resolve_axes};
use crate::base::error::{Error, Result};

/// The shape that two shapes broadcast to, by NumPy's rule.
pub(crate) fn broadcast_shapes(left: &[usize], right: &[usize]) -> Result<Dims> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = Dims::from_slice(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return Err(Error::shapes(left, right, "they do not broadcast"));
        }
    }
    check_size(&shape)?;
    Ok(shape)
}

/// The shape with each of `axes` shrunk to 1.
pub(crate) fn collapsed(shape: &[usize], axes: &[usize]) -> Dims {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &extent)| if axes.contains(&axis) { 1 } else { extent })
        .collect()
}

impl Layout {
    #[inline]
    pub(crate) fn push_axis(&mut self, extent: usize, stride: isize) {
        self.shape.push(extent);
        self.strides.push(stride);
    }

    pub(crate) fn advance(&mut self, steps: usize, stride: isize) {
        self.offset = self.offset.wrapping_add_signed(steps as isize * stride);
    }

    /// Takes `times` the positions of `other`, which has this shape, from each position.
    pub(crate) fn subtract(&mut self, other: &Self, times: isize) {
        self.advance(other.offset, -times);
        self.strides.iter_mut().zip(&other.strides).for_each(|(own, other)| *own -= other * times);
    }

    /// Resets the offset of an empty view to 0, so that it cannot point past the storage.
    #[inline]
    pub(super) fn anchored(mut self) -> Self {
        if self.numel() == 0 {
            self.offset = 0;
        }
        self
    }

    /// Keeps the listed axes, in that order, and fixes every other axis at index 0.
    pub(crate) fn select_axes(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut view = Self { shape: Dims::new(), strides: Strides::new(), offset: self.offset };
        for axis in axes {
            view.push_axis(self.shape[axis], self.strides[axis]);
        }
        view
    }

    pub(crate) fn without_axes(&self, axes: &[usize]) -> Self {
        self.select_axes((0..self.rank()).filter(|axis| !axes.contains(axis)))
    }

    pub(crate) fn transposed(&self) -> Self {
        self.select_axes((0..self.rank()).rev())
    }

    pub(crate) fn swapped(&self, a: usize, b: usize) -> Self {
        let mut view = self.clone();
        view.shape.swap(a, b);
        view.strides.swap(a, b);
        view
    }

    /// Moves the axis `from` to position `to`. The other axes keep their order.
    pub(crate) fn moved(&self, from: usize, to: usize) -> Self {
        let mut axes: Dims = (0..self.rank()).filter(|&axis| axis != from).collect();
        axes.insert(to, from);
        self.select_axes(axes)
    }

    /// Restricts `axis` to the positions in `range`.
    pub(crate) fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.shape[axis]);
        let mut view = self.clone();
        view.advance(range.start, self.strides[axis]);
        view.shape[axis] = range.len();
        view.anchored()
    }

    /// Fixes `axis` at position `at`, and drops it.
    pub(crate) fn indexed(&self, axis: usize, at: usize) -> Self {
        let mut view = self.without_axes(&[axis]);
        view.advance(at, self.strides[axis]);
        view.anchored()
    }

    /// A view of this dense layout's storage with arbitrary shape and strides. Fails if the view
    /// would reach outside this layout's elements.
    pub(crate) fn restrided(
        &self,
        shape: &[usize],
        strides: &[i128],
        offset: usize,
    ) -> Result<Self> {
        let reject_unsupported = |why: &str| {
            let view = format!("shape {shape:?} with strides {strides:?} from offset {offset}");
            Err(Error::argument(format!("{view} does not fit {} elements: {why}", self.numel())))
        };
        if !self.is_contiguous() {
            return reject_unsupported("they have gaps, so call `contiguous` first");
        } else if shape.len() != strides.len() {
            return reject_unsupported("each axis needs one stride");
        }
        check_size(shape)?;
        if shape.contains(&0) {
            return Ok(Self::row_major(shape));
        }
        let travels =
            shape.iter().zip(strides).map(|(&extent, stride)| (extent as i128 - 1) * stride);
        let reach = |limit: fn(i128, i128) -> i128| {
            travels
                .clone()
                .map(|travel| limit(travel, 0))
                .fold(offset as i128, i128::saturating_add)
        };
        if reach(i128::min) < 0 || reach(i128::max) >= self.numel() as i128 {
            return reject_unsupported("it reaches outside them");
        }
        let moving =
            |(&extent, &stride): (&usize, &i128)| if extent > 1 { stride as isize } else { 0 };
        let strides: Strides = shape.iter().zip(strides).map(moving).collect();
        Ok(Self::new(shape, &strides, self.offset + offset))
    }

    pub(crate) fn flipped(&self, axes: &[usize]) -> Self {
        let mut view = self.clone();
        for &axis in axes {
            view.advance(self.shape[axis].saturating_sub(1), self.strides[axis]);
            view.strides[axis] = -self.strides[axis];
        }
        view.anchored()
    }

    /// Inserts an axis of length 1 at position `axis`.
    pub(crate) fn unsqueezed(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, 0);
        view
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        if self.has_shape(shape) {
            return Ok(self.clone());
        }
        let mismatch =
            || Error::shapes(self.shape(), shape, "the first does not broadcast to the second");
        let added = shape.len().checked_sub(self.rank()).ok_or_else(mismatch)?;
        check_size(shape)?;
        let mut strides = Strides::from_elem(0, shape.len());
        for axis in 0..self.rank() {
            if self.shape[axis] == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if self.shape[axis] != 1 {
                return Err(mismatch());
            }
        }
        Ok(Self { shape: Dims::from_slice(shape), strides, offset: self.offset }.anchored())
    }

    /// Replaces the axes `rows` and `columns` with their diagonal, as a new last axis. A positive
    /// `shift` selects a diagonal above the main one.
    pub(crate) fn diagonal(&self, shift: i128, rows: usize, columns: usize) -> Self {
        let skipped = |axis: usize, by: i128| by.clamp(0, self.shape[axis] as i128) as usize;
        let (first_row, first_column) = (skipped(rows, -shift), skipped(columns, shift));
        let len = (self.shape[rows] - first_row).min(self.shape[columns] - first_column);
        let mut view = self.without_axes(&[rows, columns]);
        view.advance(first_row, self.strides[rows]);
        view.advance(first_column, self.strides[columns]);
        view.push_axis(len, self.strides[rows] + self.strides[columns]);
        view.anchored()
    }

    /// Like [`Self::diagonal`], for axes as the caller gave them.
    pub(crate) fn checked_diagonal(&self, shift: i128, axes: [i128; 2]) -> Result<Self> {
        let axes = resolve_axes(Some(&axes), self.shape())?;
        Ok(self.diagonal(shift, axes[0], axes[1]))
    }

    /// Sliding windows of `size` elements along `axis`. A new last axis runs within each window.
    pub(crate) fn windows(&self, size: usize, axis: usize) -> Result<Self> {
        if size == 0 || size > self.shape[axis] {
            let reason =
                format!("a window of {size} does not fit axis {axis} of shape {:?}", self.shape());
            return Err(Error::argument(reason));
        }
        let mut view = self.clone();
        view.shape[axis] -= size - 1;
        view.push_axis(size, self.strides[axis]);
        check_size(&view.shape)?;
        Ok(view)
    }

    /// Expresses this layout as a slice of a larger one that starts at storage position 0, as
    /// ndarray's owned arrays must.
    ///
    /// Returns the larger layout and the index on each axis at which the slice starts. The larger
    /// layout has positive strides, and an extra last axis that absorbs the rest of the offset.
    /// Returns `None` if it might address an element twice.
    pub(crate) fn extended_to_start(&self) -> Option<(Self, Dims)> {
        let mut parent = Self { offset: 0, ..self.clone() };
        parent.strides.iter_mut().for_each(|stride| *stride = stride.abs());
        let mut order = parent.axes_slowest_first();
        order.push(self.rank());
        parent.push_axis(1, 1);
        let (mut starts, mut left) = (Dims::from_elem(0, parent.rank()), self.span().start);
        for axis in order {
            if parent.shape[axis] > 1 || axis == self.rank() {
                let stride = parent.strides[axis].unsigned_abs();
                (starts[axis], left) = (left / stride, left % stride);
                parent.shape[axis] += starts[axis];
            }
        }
        (!parent.may_repeat_elements()).then_some((parent, starts))
    }

    /// Keeps only the first and last `edge` positions of each axis, for printing. An axis longer
    /// than `2 * edge` becomes two axes, of lengths 2 and `edge`.
    pub(crate) fn edges(&self, edge: usize) -> Self {
        let mut view = self.select_axes([]);
        for (&extent, &stride) in self.shape.iter().zip(&self.strides) {
            if extent > 2 * edge {
                view.push_axis(2, (extent - edge) as isize * stride);
                view.push_axis(edge, stride);
            } else {
                view.push_axis(extent, stride);
            }
        }
        view
    }
}
