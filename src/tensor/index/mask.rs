//! Reading and writing where a mask is true.

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Layout};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument, borrowed};
use crate::tensor::shape::join::stack;

impl<D: Device> Tensor<bool, D> {
    /// The index of the first true element. If there is none, this downloads only one byte from a
    /// GPU.
    pub(crate) fn first_true(&self) -> Result<Option<Vec<usize>>> {
        if !self.any(..)?.item()? {
            return Ok(None);
        }
        let (position, dense) =
            (self.cast::<u8>().argmax(..)?.item()? as usize, Layout::row_major(self.shape()));
        let axes = dense.shape().iter().zip(dense.strides());
        Ok(Some(axes.map(|(&extent, &stride)| position / stride as usize % extent).collect()))
    }

    /// The flat positions of the true elements.
    pub(crate) fn true_positions(&self) -> Result<Tensor<i64, D>> {
        if self.is_empty() {
            return self.index_range(0, 0);
        }
        Ok(self.wrap(self.core.compact(None)?))
    }
}

impl<D: Device> Tensor<i64, D> {
    /// The index along each axis of `shape`, for these row-major positions.
    fn coordinates(&self, shape: &[usize]) -> Vec<Self> {
        let dense = Layout::row_major(shape);
        let along = |axis: usize| {
            let (extent, stride) = (shape[axis], dense.strides()[axis] as i64);
            let steps = if stride == 1 { self.clone() } else { self / stride };
            if axis == 0 { steps } else { steps % extent as i64 }.with_index_bound(extent)
        };
        (0..shape.len()).map(along).collect()
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Counts the elements that are true, or not zero. NaN counts as not zero.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[0, 5], [6, 7]].count_nonzero(1)?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn count_nonzero(&self, axes: impl Axes) -> Result<Tensor<i64, D>> {
        call("count_nonzero", &[self]).run(|| self.truths().sum(axes))
    }

    /// The indices of the elements that are true, or not zero, in logical order.
    ///
    /// The result has one row for each axis and one column for each such element, so its transpose
    /// is NumPy's `argwhere`. On a GPU, this call waits for the device to count the elements.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[0, 5, 6], [7, 0, 0]].nonzero()?, tensor![[0, 0, 1], [1, 2, 0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("argwhere", "flatnonzero"))]
    pub fn nonzero(&self) -> Result<Tensor<i64, D>> {
        call("nonzero", &[self]).run(|| {
            let positions = self.truths().true_positions()?;
            if self.rank() <= 1 {
                return positions.broadcast_to([self.rank(), positions.numel()]);
            }
            stack(positions.coordinates(self.shape()), 0)
        })
    }

    /// This tensor's shape, with the leading axes that `mask` covers merged into one.
    fn shape_under(&self, mask: &Tensor<bool, D>) -> Result<Vec<usize>> {
        self.check_same_device(mask)?;
        let mismatch =
            || Error::shapes(self.shape(), mask.shape(), "the mask must match the leading axes");
        let rest = self.shape().strip_prefix(mask.shape()).ok_or_else(mismatch)?;
        Ok([&[mask.numel()], rest].concat())
    }

    /// Selects the elements or slices where `mask` is true, as NumPy's `x[mask]` does.
    ///
    /// The mask has the shape of this tensor or of its leading axes, and the result has one first
    /// axis in place of those axes. On a GPU, this call waits for the device to count the true
    /// elements.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, -2], [-3, 4]];
    /// assert_eq!(x.filter(&x.greater(0)?)?, tensor![1, 4]);
    /// assert_eq!(x.filter(&tensor![false, true])?, tensor![[-3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if the shape of `mask` is not a prefix of this tensor's shape.
    #[doc(alias("masked_select", "compress", "extract"))]
    pub fn filter(&self, mask: &Tensor<bool, D>) -> Result<Self> {
        call("filter", &[self, mask]).run(|| {
            let shape = self.shape_under(mask)?;
            if shape.len() == 1 && self.core.is_stored_densely() && !self.is_empty() {
                return Ok(self.wrap(mask.core.compact(Some(&self.core))?));
            }
            self.reshape(shape)?.take(&mask.true_positions()?, 0)
        })
    }

    /// Writes `values` to the positions that [`filter`](Self::filter) would read, as NumPy's
    /// `x[mask] = values` does.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![1, -2, -3];
    /// x.assign_filtered(&x.less(0)?, tensor![8, 9])?;
    /// assert_eq!(x, tensor![1, 8, 9]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if the shape of `mask` is not a prefix of this tensor's shape, or
    /// if `values` does not broadcast to the shape that `filter` would return.
    #[doc(alias("masked_scatter", "masked_scatter_", "place"))]
    pub fn assign_filtered(
        &mut self,
        mask: &Tensor<bool, D>,
        values: impl Operand<T, D>,
    ) -> Result<()> {
        call("assign_filtered", &[self, mask, &borrowed(&values)]).run(|| {
            self.core_mut()?;
            let mut shape = self.shape_under(mask)?;
            let positions = mask.true_positions()?;
            shape[0] = positions.numel();
            let values: Self = self.wrap(self.core.broadcast_value(argument(values), &shape)?);
            match mask.rank() {
                _ if values.is_empty() => Ok(()),
                0 => self.core_mut()?.write(None, values.core.into()),
                _ => self.put_at(positions.coordinates(mask.shape()), values),
            }
        })
    }

    /// Writes `value` where `mask` is true, in one pass, as NumPy's `copyto` does.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![1.0, f64::NAN];
    /// x.assign_where(x.is_nan(), 0.0)?;
    /// assert_eq!(x, tensor![1.0, 0.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if `mask` or `value` does not broadcast to this tensor's shape.
    #[doc(alias("copyto", "masked_fill", "masked_fill_", "putmask"))]
    pub fn assign_where(
        &mut self,
        mask: impl Operand<bool, D>,
        value: impl Operand<T, D>,
    ) -> Result<()> {
        call("assign_where", &[self, &borrowed(&mask), &borrowed(&value)])
            .run(|| self.core_mut()?.write_where(None, argument(mask), argument(value)))
    }
}
