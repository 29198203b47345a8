//! Other arrangements of the same elements. Views are O(1), also of pending tensors.

use std::ops::Range;

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::{
    Axes, Indices, Layout, NewShape, Order, Position, Region, Shape, resolve_axes, resolve_axis,
};
use crate::device::Device;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    pub(super) fn viewed(&self, layout: Layout) -> Self {
        self.wrap(self.core.view(layout))
    }

    /// Only these positions along `axis`, which has them.
    pub(crate) fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.viewed(self.core.layout.narrowed(axis, range))
    }

    /// This vector as axis `axis` of `rank`, with length 1 on the others.
    pub(crate) fn along_axis(&self, axis: usize, rank: usize) -> Self {
        let others = (0..rank).filter(|&other| other != axis);
        self.viewed(others.fold(self.core.layout.clone(), |layout, other| layout.unsqueezed(other)))
    }

    pub(crate) fn axis(&self, axis: impl Position) -> Result<usize> {
        resolve_axis(axis.widen(), self.shape())
    }

    /// The part that [`s!`](crate::s) describes.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3], [4, 5, 6]].slice(s![1, ..;-2])?, tensor![6, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn slice(&self, region: impl Region) -> Result<Self> {
        call("slice", &[self]).run(|| Ok(self.viewed(self.core.layout.slice(region.items())?)))
    }

    /// The transpose: all axes in reverse order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3]].t(), tensor![[1], [2], [3]]);
    /// ```
    #[must_use]
    pub fn t(&self) -> Self {
        self.viewed(self.core.layout.transposed())
    }

    /// The view whose axis `i` is this tensor's axis `axes[i]`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let images = Tensor::<u8>::zeros([8, 32, 32, 3])?;
    /// assert_eq!(images.permute([0, 3, 1, 2])?.shape(), [8, 3, 32, 32]);
    /// # Ok::<(), strida::Error>(())
    /// ```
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
            Ok(self.viewed(self.core.layout.select_axes(axes)))
        })
    }

    /// The view with two axes exchanged.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::<u8>::zeros([2, 3, 4])?.swap_axes(0, -1)?.shape(), [4, 3, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn swap_axes(&self, a: impl Position, b: impl Position) -> Result<Self> {
        call("swap_axes", &[self])
            .run(|| Ok(self.viewed(self.core.layout.swapped(self.axis(a)?, self.axis(b)?))))
    }

    /// The view with the axis `from` at position `to`, and the others in their order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let images = Tensor::<u8>::zeros([8, 32, 32, 3])?;
    /// assert_eq!(images.move_axis(-1, 1)?.shape(), [8, 3, 32, 32]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn move_axis(&self, from: impl Position, to: impl Position) -> Result<Self> {
        call("move_axis", &[self])
            .run(|| Ok(self.viewed(self.core.layout.moved(self.axis(from)?, self.axis(to)?))))
    }

    /// A view of this contiguous tensor's storage with any shape and strides, from its element number
    /// `offset`. Strides count elements. A view that would reach outside the tensor is an error.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let toeplitz = tensor![1, 2, 3].as_strided([2, 2], [-1, 1], 1)?;
    /// assert_eq!(toeplitz, tensor![[2, 3], [1, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn as_strided(
        &self,
        shape: impl Shape,
        strides: impl Indices,
        offset: usize,
    ) -> Result<Self> {
        call("as_strided", &[self]).run(|| {
            Ok(self.viewed(self.core.layout.restrided(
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
    pub fn flip(&self, axes: impl Axes) -> Result<Self> {
        call("flip", &[self]).run(|| {
            refuse_keep(&axes)?;
            let axes = resolve_axes(axes.listed().as_deref(), self.shape())?;
            Ok(self.viewed(self.core.layout.flipped(&axes)))
        })
    }

    /// Drops these axes, which must have length 1. With `..`, drops all axes that have.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1], [2]].squeeze(1)?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn squeeze(&self, axes: impl Axes) -> Result<Self> {
        call("squeeze", &[self]).run(|| {
            refuse_keep(&axes)?;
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
            Ok(self.viewed(self.core.layout.without_axes(&axes)))
        })
    }

    /// Inserts an axis of length 1, which becomes the result's axis `axis`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].unsqueeze(-1)?, tensor![[1], [2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn unsqueeze(&self, axis: impl Position) -> Result<Self> {
        call("unsqueeze", &[self]).run(|| {
            let (axis, grown) = (axis.widen(), self.core.layout.unsqueezed(0));
            let out_of_range =
                |_| Error::AxisOutOfRange { op: UNNAMED, axis, shape: self.shape().to_vec() };
            let axis = resolve_axis(axis, grown.shape()).map_err(out_of_range)?;
            Ok(self.viewed(self.core.layout.unsqueezed(axis)))
        })
    }

    /// Repeats axes of length 1, and adds leading ones, without copying.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].broadcast_to([2, 2])?, tensor![[1, 2], [1, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn broadcast_to(&self, shape: impl Shape) -> Result<Self> {
        call("broadcast_to", &[self])
            .run(|| Ok(self.viewed(self.core.layout.broadcast_to(shape.extents())?)))
    }

    /// The elements whose index along `axis2` is that along `axis1` plus `offset`. Those two axes
    /// are dropped and the diagonal comes last, as in NumPy.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2, 3], [4, 5, 6]];
    /// assert_eq!(x.diagonal(0, 0, 1)?, tensor![1, 5]);
    /// assert_eq!(x.diagonal(1, 0, 1)?, tensor![2, 6]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn diagonal(
        &self,
        offset: impl Position,
        axis1: impl Position,
        axis2: impl Position,
    ) -> Result<Self> {
        call("diagonal", &[self]).run(|| {
            let axes = resolve_axes(Some(&[axis1.widen(), axis2.widen()]), self.shape())?;
            Ok(self.viewed(self.core.layout.diagonal(offset.widen(), axes[0], axes[1])))
        })
    }

    /// Every run of `size` neighbours along `axis`, with the run as a new last axis, as NumPy's
    /// `sliding_window_view`. Slice the result for a step between windows.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].windows(3, 0)?, tensor![[1, 2, 3], [2, 3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn windows(&self, size: usize, axis: impl Position) -> Result<Self> {
        call("windows", &[self])
            .run(|| Ok(self.viewed(self.core.layout.windows(size, self.axis(axis)?)?)))
    }

    /// The same elements, in logical order, with another shape. Copies only if strides cannot describe it.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::arange(0, 6, 1)?;
    /// assert_eq!(x.reshape([2, 3])?, x.reshape((2, -1))?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn reshape(&self, shape: impl NewShape) -> Result<Self> {
        call("reshape", &[self]).run(|| {
            let shape = self.core.layout.resolve_shape(&shape.requested())?;
            Ok(self.wrap(self.core.reshaped(&shape)?))
        })
    }

    /// The elements in logical order along one axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().flatten()?, tensor![1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn flatten(&self) -> Result<Self> {
        call("flatten", &[self]).run(|| self.reshape([self.numel()]))
    }

    /// This tensor if it is row-major contiguous, else a copy that is.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().contiguous()?.as_slice()?, [1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn contiguous(&self) -> Result<Self> {
        call("contiguous", &[self]).run(|| self.to_order(Order::RowMajor))
    }

    /// This tensor if it is contiguous in `order`, else a copy that is.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].to_order(Order::ColMajor)?.strides(), [1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn to_order(&self, order: Order) -> Result<Self> {
        call("to_order", &[self]).run(|| Ok(self.wrap(self.core.in_order(order)?)))
    }
}

fn refuse_keep(axes: &impl Axes) -> Result<()> {
    if axes.keeps_axes() { Err(Error::argument("`Keep` is only for reductions")) } else { Ok(()) }
}
