//! Layouts: where each element of a tensor lies in its storage.
//!
//! The element at `index` lies at `offset + sum(index[axis] * strides[axis])`. A view changes only
//! the shape, strides and offset, so this module is pure arithmetic that every device shares.
//!
//! "Logical order" means the order of the indices with the last axis varying fastest, whatever the
//! strides are. A layout is "dense" if its elements fill a range of storage without gaps.

mod arguments;
mod compose;
mod loops;
mod overlap;
mod reshape;
mod slice;
mod views;

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

pub use self::arguments::{Axes, Indices, Keep, NewShape, Position, Shape};
pub(crate) use self::arguments::{resolve_axes, resolve_axis};
pub(crate) use self::loops::Loops;
pub use self::slice::{NewAxis, Region, SliceItem, SliceRange};
pub(crate) use self::views::{broadcast_shapes, collapsed};

use super::error::{Error, Result};

/// Extents or axis numbers, inline up to rank 4.
pub(crate) type Dims = SmallVec<[usize; 4]>;
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The order of the elements in dense storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The last axis varies fastest, as in C and NumPy.
    #[default]
    RowMajor,
    /// The first axis varies fastest, as in Fortran and BLAS.
    ColMajor,
}

/// A shape, a signed stride for each axis, and the offset of the first element.
///
/// Strides and the offset count elements, not bytes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Dims,
    strides: Strides,
    offset: usize,
}

impl Clone for Layout {
    // The derived clone of a `SmallVec` goes element by element.
    #[inline(always)]
    fn clone(&self) -> Self {
        if self.shape.spilled() || self.strides.spilled() {
            return self.clone_spilled();
        }
        // SAFETY: neither vector has spilled to the heap, so the layout is only inline integers.
        unsafe { std::ptr::read(self) }
    }
}

impl Layout {
    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance, in elements, between neighbours along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Where in the storage the element with all-zero indices lies.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> usize {
        // Inlined, the general loop would be unrolled at hundreds of call sites.
        #[inline(never)]
        fn product(shape: &[usize]) -> usize {
            shape.iter().product()
        }
        match *self.shape() {
            [len] => len,
            [rows, columns] => rows * columns,
            ref shape => product(shape),
        }
    }

    #[cold]
    fn clone_spilled(&self) -> Self {
        Self::new(&self.shape, &self.strides, self.offset)
    }

    /// The layout of rank 0.
    #[inline]
    pub(crate) fn scalar() -> Self {
        Self { shape: Dims::new(), strides: Strides::new(), offset: 0 }
    }

    #[inline]
    pub(crate) fn new(shape: &[usize], strides: &[isize], offset: usize) -> Self {
        Self { shape: Dims::from_slice(shape), strides: Strides::from_slice(strides), offset }
    }

    /// A dense layout. The shape must have passed [`check_size`].
    #[inline]
    pub(crate) fn dense(shape: &[usize], order: Order) -> Self {
        match order {
            Order::RowMajor => Self::dense_along(shape, 0..shape.len()),
            Order::ColMajor => Self::dense_along(shape, (0..shape.len()).rev()),
        }
    }

    /// A dense layout whose `axes` are listed from the slowest to the fastest. Any axis that is not
    /// listed gets stride 0.
    #[inline]
    pub(crate) fn dense_along(
        shape: &[usize],
        axes: impl DoubleEndedIterator<Item = usize>,
    ) -> Self {
        let mut strides: Strides = smallvec![0; shape.len()];
        let mut stride = 1;
        for axis in axes.rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    /// The layout with these strides, offset so that the lowest storage position it uses is 0.
    pub(crate) fn from_lowest(shape: &[usize], strides: &[isize]) -> Self {
        let backwards = shape.iter().zip(strides).filter(|axis| *axis.1 < 0);
        let offset = backwards
            .map(|(&extent, stride)| extent.saturating_sub(1) * stride.unsigned_abs())
            .sum();
        if shape.contains(&0) { Self::row_major(shape) } else { Self::new(shape, strides, offset) }
    }

    #[inline]
    pub(crate) fn row_major(shape: &[usize]) -> Self {
        Self::dense(shape, Order::RowMajor)
    }

    /// The extent and stride of each axis that is longer than 1.
    #[inline]
    pub(crate) fn moving_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|axis| axis.0 > 1)
    }

    /// Whether the strides grow in this order. Gaps, reversed and broadcast axes are allowed.
    pub(crate) fn is_ordered(&self, order: Order) -> bool {
        let strides = self.moving_axes().map(|axis| axis.1.unsigned_abs());
        let strides = strides.filter(|&stride| stride != 0);
        let grows = match order {
            Order::RowMajor => strides.rev().is_sorted(),
            Order::ColMajor => strides.is_sorted(),
        };
        grows || self.numel() == 0
    }

    /// Whether the elements fill a gapless run of storage in this order.
    #[inline]
    pub(crate) fn is_dense(&self, order: Order) -> bool {
        let mut expected = 1;
        let follows = |(extent, stride): (usize, isize)| {
            let fits = stride == expected;
            expected *= extent as isize;
            fits
        };
        let gapless = match order {
            Order::RowMajor => self.moving_axes().rev().all(follows),
            Order::ColMajor => self.moving_axes().all(follows),
        };
        gapless || self.numel() == 0
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        self.is_dense(Order::RowMajor) || self.is_dense(Order::ColMajor)
    }

    /// The number of elements, if the strides are exactly those of [`Self::row_major`].
    #[inline]
    pub(crate) fn row_major_len(&self) -> Option<usize> {
        let mut axes = self.shape.iter().zip(&self.strides).rev();
        axes.try_fold(1, |len, (&extent, &stride)| {
            (stride as usize == len).then(|| len * extent.max(1))
        })
        .map(|_| self.numel())
    }

    #[inline]
    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        // For so few axes, a loop is faster than the `memcmp` call that `==` on slices makes.
        self.rank() == shape.len() && self.shape.iter().zip(shape).all(|(own, other)| own == other)
    }

    /// Whether the shapes and the strides are equal.
    #[inline]
    pub(crate) fn matches(&self, other: &Self) -> bool {
        let (mine, theirs) =
            (self.shape.iter().zip(&self.strides), other.shape.iter().zip(&other.strides));
        self.rank() == other.rank() && mine.zip(theirs).all(|(mine, theirs)| mine == theirs)
    }

    #[inline(always)]
    pub(crate) fn at_start(&self) -> Self {
        Self { offset: 0, ..self.clone() }
    }

    /// The order for a copy: column-major if this layout is dense in that order only, and otherwise
    /// row-major.
    pub(crate) fn copy_order(&self) -> Order {
        if !self.is_dense(Order::RowMajor) && self.is_dense(Order::ColMajor) {
            Order::ColMajor
        } else {
            Order::RowMajor
        }
    }

    /// The layout for a copy: the same strides if this layout is dense, and otherwise row-major.
    pub(crate) fn packed(&self) -> Self {
        if self.is_contiguous() { self.at_start() } else { Self::row_major(&self.shape) }
    }

    /// The order for a result that is computed from this layout alone. Returns `None` if both
    /// orders suit it equally, as for a vector.
    pub(crate) fn preferred_order(&self) -> Option<Order> {
        match (self.is_ordered(Order::RowMajor), self.is_ordered(Order::ColMajor)) {
            (true, true) => None,
            (false, true) => Some(Order::ColMajor),
            _ => Some(Order::RowMajor),
        }
    }

    /// All axes, from the largest stride to the smallest. Broadcast axes count as the slowest.
    pub(crate) fn axes_slowest_first(&self) -> Dims {
        let pace = |axis: usize| match self.strides[axis].unsigned_abs() {
            stride if stride == 0 || self.shape[axis] == 1 => usize::MAX,
            stride => stride,
        };
        let mut axes = Dims::new();
        for axis in 0..self.rank() {
            axes.insert(axes.partition_point(|&slower| pace(slower) >= pace(axis)), axis);
        }
        axes
    }

    /// Whether two indices might name one element, as in broadcasts and windows.
    #[inline]
    pub(crate) fn may_repeat_elements(&self) -> bool {
        match (self.shape(), self.strides()) {
            (&[extent], &[stride]) => stride == 0 && extent > 1,
            (&[_, columns], &[down, 1]) if down >= columns as isize => false,
            (&[rows, _], &[1, across]) if across >= rows as isize => false,
            _ => self.row_major_len().is_none() && self.has_crossing_axes(),
        }
    }

    /// Whether a step along some axis can land among the elements of the faster axes.
    fn has_crossing_axes(&self) -> bool {
        let mut reach = 0;
        let distinct = self.axes_slowest_first().iter().rev().all(|&axis| {
            let (extent, stride) = (self.shape[axis], self.strides[axis].unsigned_abs());
            let clears = extent == 1 || stride > reach;
            reach += extent.saturating_sub(1) * stride;
            clears
        });
        !distinct && self.numel() > 0
    }

    /// The part of the storage from the lowest to the highest element of a non-empty layout.
    pub(crate) fn span(&self) -> Range<usize> {
        let (mut low, mut high) = (self.offset, self.offset);
        for (extent, stride) in self.moving_axes() {
            let reach = (extent - 1) * stride.unsigned_abs();
            if stride < 0 { low -= reach } else { high += reach }
        }
        low..high + 1
    }

    /// Whether this layout gives each of `len` storage positions exactly one index.
    pub(crate) fn fills(&self, len: usize) -> bool {
        self.numel() == len && self.lies_within(len) && !self.may_repeat_elements()
    }

    /// Whether every element lies within a storage of `len` elements. Unlike [`Self::span`], this
    /// cannot overflow, so it can check a layout that is not trusted yet.
    #[inline]
    pub(crate) fn lies_within(&self, len: usize) -> bool {
        let (mut below, mut highest) = (0_usize, self.offset);
        for (&extent, &stride) in self.shape.iter().zip(&self.strides) {
            let Some(steps) = extent.checked_sub(1) else { return true };
            let end = if stride < 0 { &mut below } else { &mut highest };
            *end = end.saturating_add(steps.saturating_mul(stride.unsigned_abs()));
        }
        below <= self.offset && highest < len
    }

    /// Whether the layouts differ only in their offsets, and in the strides of axes of length 1.
    #[inline]
    pub(crate) fn steps_like(&self, other: &Self) -> bool {
        self.matches(other)
            || (self.has_shape(other.shape()) && self.moving_axes().eq(other.moving_axes()))
    }

    /// Whether every index names the same storage position in both layouts.
    #[inline]
    pub(crate) fn same_positions(&self, other: &Self) -> bool {
        self.offset == other.offset && self.steps_like(other)
    }
}

/// Rejects a shape whose strides would overflow `isize`. An empty axis counts as length 1, because
/// the other axes still need strides.
pub(crate) fn check_size(shape: &[usize]) -> Result<()> {
    let multiply = |size: isize, &extent: &usize| size.checked_mul(extent.max(1).try_into().ok()?);
    match shape.iter().try_fold(1, multiply) {
        Some(_) => Ok(()),
        None => Err(Error::argument(format!("shape {shape:?} has too many elements"))),
    }
}

/// The most axes of a tensor in a file or from another library. This is the limit that NumPy uses.
pub(crate) const MAX_AXES: usize = 64;
