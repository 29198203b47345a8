//! Mutable views, which write through to the tensor that they borrow.

use std::fmt;

use crate::base::call::{Shaped, call};
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::base::layout::{Layout, Position, Region};
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument, borrowed};

/// A part of a tensor that can be written to. Each write changes the tensor itself.
///
/// [`Tensor::slice_mut`] and [`Tensor::diagonal_mut`] make one. It has the assigning operators such
/// as `+=`, and can be the output of [`gemm`](crate::gemm) and [`gemv`](crate::gemv). To compute
/// with its elements, take a [`view`](Self::view).
///
/// It borrows the tensor, so take any other view that you need first. That view keeps the values
/// that it had.
///
/// ```
/// # use strida::prelude::*;
/// let mut x = tensor![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
/// let first = x.slice(s![0])?;
/// let mut rest = x.slice_mut(s![1.., ..])?;
/// rest -= first; // NumPy's x[1:] -= x[0]
/// rest *= 0.5;
/// assert_eq!(x, tensor![[1.0, 2.0], [1.0, 1.0], [2.0, 2.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "ArrayViewMut")]
#[must_use = "a mutable view changes nothing until it is written to"]
pub struct TensorMut<'a, T: Element, D: Device = Cpu> {
    pub(super) tensor: &'a mut Tensor<T, D>,
    /// Where the elements would be if the tensor were row-major and dense. Its real strides cannot
    /// be kept, because they change if a write has to copy it.
    pub(super) region: Layout,
}

impl<T: Element, D: Device> Tensor<T, D> {
    fn part_mut(
        &mut self,
        pick: impl FnOnce(&Layout) -> Result<Layout>,
    ) -> Result<TensorMut<'_, T, D>> {
        self.core_mut()?;
        Ok(TensorMut { region: pick(&Layout::row_major(self.shape()))?, tensor: self })
    }

    /// A mutable view of the region that [`s!`](crate::s) describes. Writing to it changes this
    /// tensor.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// let mut column = x.slice_mut(s![.., 1])?;
    /// column *= 10;
    /// assert_eq!(x, tensor![[1, 20], [3, 40]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`slice`](Self::slice).
    #[doc(alias("row_mut", "column_mut", "index_axis_mut", "slice_axis_mut"))]
    pub fn slice_mut(&mut self, region: impl Region) -> Result<TensorMut<'_, T, D>> {
        call("slice_mut", &[self]).run(|| self.part_mut(|all| all.slice(region.items())))
    }

    /// A mutable view of the elements that [`diagonal`](Self::diagonal) would return.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// let mut diagonal = x.diagonal_mut(0, 0, 1)?;
    /// diagonal += 10;
    /// assert_eq!(x, tensor![[11, 2], [3, 14]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`diagonal`](Self::diagonal).
    #[doc(alias("diag_mut", "fill_diagonal", "fill_diagonal_"))]
    pub fn diagonal_mut(
        &mut self,
        offset: impl Position,
        axis1: impl Position,
        axis2: impl Position,
    ) -> Result<TensorMut<'_, T, D>> {
        let axes = [axis1.widen(), axis2.widen()];
        call("diagonal_mut", &[self])
            .run(|| self.part_mut(|all| all.checked_diagonal(offset.widen(), axes)))
    }
}

impl<T: Element, D: Device> TensorMut<'_, T, D> {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.region.shape()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.region.rank()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.region.numel()
    }

    /// The device that holds the tensor.
    pub fn device(&self) -> &D {
        self.tensor.device()
    }

    /// The elements as they are now, as an ordinary view.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[3.0, 4.0], [1.0, 1.0]];
    /// let mut row = x.slice_mut(s![0])?;
    /// row /= row.view()?.norm(..)?;
    /// assert_eq!(x, tensor![[0.6, 0.8], [1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn view(&self) -> Result<Tensor<T, D>> {
        call("view", &[self]).run(|| Ok(self.tensor.part(self.region.within(self.tensor.layout()))))
    }

    /// A mutable view of a part of this one, as [`Tensor::slice_mut`] gives.
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::slice`].
    pub fn slice_mut(&mut self, region: impl Region) -> Result<TensorMut<'_, T, D>> {
        call("slice_mut", &[self]).run(|| {
            Ok(TensorMut { region: self.region.slice(region.items())?, tensor: self.tensor })
        })
    }

    /// A mutable view of a diagonal of this one, as [`Tensor::diagonal_mut`] gives.
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::diagonal`].
    pub fn diagonal_mut(
        &mut self,
        offset: impl Position,
        axis1: impl Position,
        axis2: impl Position,
    ) -> Result<TensorMut<'_, T, D>> {
        call("diagonal_mut", &[self]).run(|| {
            let region =
                self.region.checked_diagonal(offset.widen(), [axis1.widen(), axis2.widen()])?;
            Ok(TensorMut { region, tensor: self.tensor })
        })
    }

    /// Writes a scalar or a tensor to a `region` of this view, as [`Tensor::assign`] does.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// x.diagonal_mut(0, 0, 1)?.assign(.., 0)?;
    /// assert_eq!(x, tensor![[0, 2], [3, 0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::assign`].
    #[doc(alias = "fill")]
    pub fn assign(&mut self, region: impl Region, value: impl Operand<T, D>) -> Result<()> {
        call("assign", &[self, &borrowed(&value)]).run(|| {
            let region = self.region.slice(region.items())?;
            self.tensor.core.write(Some(&region), argument(value))
        })
    }

    /// Writes `value` where `mask` is true, as [`Tensor::assign_where`] does.
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::assign_where`].
    pub fn assign_where(
        &mut self,
        mask: impl Operand<bool, D>,
        value: impl Operand<T, D>,
    ) -> Result<()> {
        call("assign_where", &[self, &borrowed(&mask), &borrowed(&value)]).run(|| {
            self.tensor.core.write_where(Some(&self.region), argument(mask), argument(value))
        })
    }
}

impl<T: Element, D: Device> fmt::Debug for TensorMut<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.tensor.viewed(self.region.within(self.tensor.layout())), f)
    }
}

impl<T: Element, D: Device> fmt::Display for TensorMut<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.tensor.viewed(self.region.within(self.tensor.layout())), f)
    }
}

impl<T: Element, D: Device> Shaped for TensorMut<'_, T, D> {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        shapes.push(self.shape().to_vec());
    }
}
