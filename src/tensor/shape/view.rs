//! Views and reshapes. Taking a view computes nothing, even of a pending tensor.
//!
//! Only the public calls mark their result as a view. Any other call that returns one of theirs must
//! clone it, or the user could not write to it.

use std::ops::Range;

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::{
    Axes, Indices, Layout, NewShape, Order, Position, Region, Shape, resolve_axes, resolve_axis,
};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    pub(crate) fn viewed(&self, layout: Layout) -> Self {
        self.wrap(self.core.view(layout))
    }

    /// Wraps `core` as the result of a public view call.
    #[inline]
    pub(super) fn wrap_view(&self, core: Core) -> Self {
        Self { lineage: self.lineage.of_view(), ..self.wrap(core) }
    }

    /// The result of a public view call.
    #[inline]
    fn view_at(&self, layout: Layout) -> Self {
        self.wrap_view(self.core.view(layout))
    }

    /// The result of a public view call that picks some of the elements.
    #[inline]
    pub(in crate::tensor) fn part(&self, layout: Layout) -> Self {
        self.wrap_view(self.core.part(layout))
    }

    /// A view of the positions in `range` along `axis`. The range must lie within the axis.
    pub(crate) fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.viewed(self.core.layout.narrowed(axis, range))
    }

    /// Views this vector as a tensor of `rank` axes, with its elements along `axis` and length 1 on
    /// the other axes.
    pub(crate) fn along_axis(&self, axis: usize, rank: usize) -> Self {
        let others = (0..rank).filter(|&other| other != axis);
        self.viewed(others.fold(self.core.layout.clone(), |layout, other| layout.unsqueezed(other)))
    }

    pub(crate) fn axis(&self, axis: impl Position) -> Result<usize> {
        resolve_axis(axis.widen(), self.shape())
    }

    /// A view of the region that [`s!`](crate::s) describes. The ends of a range are clamped to its
    /// axis. To write to the region, use [`slice_mut`](Self::slice_mut).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3], [4, 5, 6]].slice(s![1, ..;-2])?, tensor![6, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::IndexOutOfRange`] if a single index is outside its axis.
    /// - [`Error::InvalidArgument`] if the slice names more axes than the tensor has, has a step of
    ///   0, has a negative step over an ascending range, or has `...` twice.
    #[doc(alias("narrow", "slice_axis", "index_axis"))]
    pub fn slice(&self, region: impl Region) -> Result<Self> {
        call("slice", &[self]).run(|| Ok(self.part(self.core.layout.slice(region.items())?)))
    }

    /// The transpose: all axes in reverse order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3]].t(), tensor![[1], [2], [3]]);
    /// ```
    #[doc(alias("transpose", "reversed_axes"))]
    #[must_use]
    pub fn t(&self) -> Self {
        self.view_at(self.core.layout.transposed())
    }

    /// The view whose axis `i` is this tensor's axis `axes[i]`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let images = Tensor::<u8>::zeros([8, 32, 32, 3])?;
    /// assert_eq!(images.permute([0, 3, 1, 2])?.shape(), [8, 3, 32, 32]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] unless `axes` lists every axis exactly once.
    #[doc(alias("transpose", "permute_dims", "permuted_axes"))]
    pub fn permute(&self, axes: impl Indices) -> Result<Self> {
        call("permute", &[self]).run(|| {
            let axes = resolve_axes(Some(&axes.positions()), self.shape())?;
            if axes.len() != self.rank() {
                return Err(Error::argument(format!(
                    "axes {:?} leave out an axis of shape {:?}",
                    &axes[..],
                    self.shape()
                )));
            }
            Ok(self.view_at(self.core.layout.select_axes(axes)))
        })
    }

    /// The view with two axes exchanged.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::<u8>::zeros([2, 3, 4])?.swap_axes(0, -1)?.shape(), [4, 3, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("swapaxes", "swapdims", "transpose", "matrix_transpose"))]
    pub fn swap_axes(&self, a: impl Position, b: impl Position) -> Result<Self> {
        call("swap_axes", &[self])
            .run(|| Ok(self.view_at(self.core.layout.swapped(self.axis(a)?, self.axis(b)?))))
    }

    /// The view with the axis `from` at position `to`, and the others in their order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let images = Tensor::<u8>::zeros([8, 32, 32, 3])?;
    /// assert_eq!(images.move_axis(-1, 1)?.shape(), [8, 3, 32, 32]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("moveaxis", "movedim"))]
    pub fn move_axis(&self, from: impl Position, to: impl Position) -> Result<Self> {
        call("move_axis", &[self])
            .run(|| Ok(self.view_at(self.core.layout.moved(self.axis(from)?, self.axis(to)?))))
    }

    /// A view of this contiguous tensor's storage with any shape and strides. The view starts
    /// `offset` elements into the tensor. Strides count elements, not bytes.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let toeplitz = tensor![1, 2, 3].as_strided([2, 2], [-1, 1], 1)?;
    /// assert_eq!(toeplitz, tensor![[2, 3], [1, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if this tensor is not contiguous, if `shape` and `strides` differ
    /// in length, or if the view would reach outside the tensor.
    pub fn as_strided(
        &self,
        shape: impl Shape,
        strides: impl Indices,
        offset: usize,
    ) -> Result<Self> {
        call("as_strided", &[self]).run(|| {
            Ok(self.part(self.core.layout.restrided(
                shape.extents(),
                &strides.positions(),
                offset,
            )?))
        })
    }

    /// The view with these axes reversed.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].flip(1)?, tensor![[2, 1], [4, 3]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `axes` is wrapped in [`Keep`](crate::Keep).
    #[doc(alias("flipud", "fliplr", "invert_axis"))]
    pub fn flip(&self, axes: impl Axes) -> Result<Self> {
        call("flip", &[self]).run(|| {
            reject_keep(&axes)?;
            let axes = resolve_axes(axes.listed().as_deref(), self.shape())?;
            Ok(self.view_at(self.core.layout.flipped(&axes)))
        })
    }

    /// Removes the given axes, which must have length 1. With `..`, removes every axis of length 1.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1], [2]].squeeze(1)?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a listed axis does not have length 1, or `axes` is wrapped in
    /// [`Keep`](crate::Keep).
    #[doc(alias = "remove_axis")]
    pub fn squeeze(&self, axes: impl Axes) -> Result<Self> {
        call("squeeze", &[self]).run(|| {
            reject_keep(&axes)?;
            let (listed, shape) = (axes.listed(), self.shape());
            let mut axes = resolve_axes(listed.as_deref(), shape)?;
            if let Some(long) =
                axes.iter().find(|&&axis| shape[axis] != 1).filter(|_| listed.is_some())
            {
                return Err(Error::argument(format!(
                    "axis {long} of shape {shape:?} does not have length 1"
                )));
            }
            axes.retain(|&mut axis| shape[axis] == 1);
            Ok(self.view_at(self.core.layout.without_axes(&axes)))
        })
    }

    /// Inserts an axis of length 1, which becomes the result's axis `axis`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].unsqueeze(-1)?, tensor![[1], [2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("expand_dims", "insert_axis"))]
    pub fn unsqueeze(&self, axis: impl Position) -> Result<Self> {
        call("unsqueeze", &[self]).run(|| {
            let (axis, grown) = (axis.widen(), self.core.layout.unsqueezed(0));
            let out_of_range =
                |_| Error::AxisOutOfRange { op: UNNAMED, axis, shape: self.shape().to_vec() };
            let axis = resolve_axis(axis, grown.shape()).map_err(out_of_range)?;
            Ok(self.view_at(self.core.layout.unsqueezed(axis)))
        })
    }

    /// A view with a larger shape, which repeats axes of length 1 and adds leading axes as needed.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].broadcast_to([2, 2])?, tensor![[1, 2], [1, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if `shape` has fewer axes than this tensor, or changes an extent
    /// other than 1.
    #[doc(alias("expand", "broadcast"))]
    pub fn broadcast_to(&self, shape: impl Shape) -> Result<Self> {
        call("broadcast_to", &[self])
            .run(|| Ok(self.view_at(self.core.layout.broadcast_to(shape.extents())?)))
    }

    /// A view of the elements whose index along `axis2` equals their index along `axis1` plus
    /// `offset`. Those two axes are removed and the diagonal becomes the last axis, as in NumPy.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2, 3], [4, 5, 6]];
    /// assert_eq!(x.diagonal(0, 0, 1)?, tensor![1, 5]);
    /// assert_eq!(x.diagonal(1, 0, 1)?, tensor![2, 6]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `axis1` and `axis2` are the same axis.
    pub fn diagonal(
        &self,
        offset: impl Position,
        axis1: impl Position,
        axis2: impl Position,
    ) -> Result<Self> {
        call("diagonal", &[self]).run(|| {
            let axes = [axis1.widen(), axis2.widen()];
            Ok(self.part(self.core.layout.checked_diagonal(offset.widen(), axes)?))
        })
    }

    /// A view of all sliding windows of `size` elements along `axis`. A new last axis runs within
    /// each window. For a step between windows, slice the result.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].windows(3, 0)?, tensor![[1, 2, 3], [2, 3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `size` is 0, or larger than the extent of `axis`.
    #[doc(alias("sliding_window_view", "unfold", "axis_windows"))]
    pub fn windows(&self, size: usize, axis: impl Position) -> Result<Self> {
        call("windows", &[self])
            .run(|| Ok(self.view_at(self.core.layout.windows(size, self.axis(axis)?)?)))
    }

    /// The same elements, in logical order, with another shape. They are copied only if strides
    /// cannot describe that shape, and the result counts as a view either way.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::arange(0, 6, 1)?;
    /// assert_eq!(x.reshape([2, 3])?, x.reshape((2, -1))?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the number of elements would change, if an extent is negative
    /// other than a single `-1`, or if `-1` is ambiguous because another extent is 0.
    #[doc(alias("view", "to_shape", "into_shape_with_order"))]
    pub fn reshape(&self, shape: impl NewShape) -> Result<Self> {
        call("reshape", &[self]).run(|| {
            let shape = self.core.layout.resolve_shape(&shape.requested())?;
            Ok(self.wrap_view(self.core.reshaped(&shape)?))
        })
    }

    /// The elements in logical order along one axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().flatten()?, tensor![1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "ravel")]
    pub fn flatten(&self) -> Result<Self> {
        call("flatten", &[self]).run(|| self.reshape([self.numel()]))
    }

    /// Returns this tensor if it is row-major contiguous, and otherwise a row-major copy.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().contiguous()?.as_slice()?, [1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("ascontiguousarray", "as_standard_layout"))]
    pub fn contiguous(&self) -> Result<Self> {
        call("contiguous", &[self]).run(|| self.to_order(Order::RowMajor))
    }

    /// Returns this tensor if it is contiguous in `order`, and otherwise a copy in that order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].to_order(Order::ColMajor)?.strides(), [1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "asfortranarray")]
    pub fn to_order(&self, order: Order) -> Result<Self> {
        call("to_order", &[self]).run(|| Ok(self.wrap(self.core.in_order(order)?)))
    }
}

fn reject_keep(axes: &impl Axes) -> Result<()> {
    if axes.keeps_axes() { Err(Error::argument("`Keep` is only for reductions")) } else { Ok(()) }
}
