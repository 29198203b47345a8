//! Getting elements out of a tensor on any device.

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    /// Computes this tensor's pending work now, and returns the tensor. Clones and views that share
    /// the work also get the stored result.
    ///
    /// On a GPU this only starts the work; [`Device::synchronize`] waits for it.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = (Tensor::<f32>::ones([100_000])? * 3.0).eval()?; // computed once, here
    /// assert_eq!((x.min(..)?.item()?, x.max(..)?.item()?), (3.0, 3.0));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("materialize", "realize"))]
    #[inline(always)]
    pub fn eval(&self) -> Result<Self> {
        call("eval", &[self]).run(|| {
            // A small view has nothing to compute, even while it is a pending copy.
            if self.core.ready_buffer().is_none() && self.core.source().is_none() {
                self.core.materialize()?;
            }
            Ok(self.clone())
        })
    }

    /// A dense copy with its own storage. The copy is column-major if this tensor is contiguous in
    /// that order only, and otherwise row-major.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let column = tensor![[1, 2], [3, 4]].slice(s![.., 0])?;
    /// assert_eq!((column.strides(), column.copy()?.strides()), (&[2][..], &[1][..]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "to_owned")]
    pub fn copy(&self) -> Result<Self> {
        call("copy", &[self]).run(|| Ok(self.wrap(self.core.copy_as(self.core.layout.packed())?)))
    }

    /// A dense row-major copy, whatever the layout.
    pub(crate) fn copy_row_major(&self) -> Result<Self> {
        Ok(self.wrap(self.core.copy_as(Layout::row_major(self.shape()))?))
    }

    /// The elements in logical order, with the last axis fastest.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "tolist")]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        call("to_vec", &[self]).run(|| self.core.to_vec())
    }

    /// Like [`to_vec`](Self::to_vec), but takes over the storage if it can. That needs a host tensor
    /// whose elements are in logical order in storage that no other tensor shares.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let elements = vec![1, 2, 3, 4];
    /// let address = elements.as_ptr();
    /// let elements = Tensor::from_vec(elements, [2, 2])?.into_vec()?;
    /// assert_eq!((elements.as_ptr(), elements), (address, vec![1, 2, 3, 4]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("into_raw_vec", "into_raw_vec_and_offset"))]
    pub fn into_vec(self) -> Result<Vec<T>> {
        call("into_vec", &[&self]).run(|| self.core.into_vec())
    }

    /// The only element of a tensor of any rank.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[7]].item()?, 7);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor does not have exactly one element.
    #[doc(alias = "into_scalar")]
    #[inline]
    pub fn item(&self) -> Result<T> {
        call("item", &[self]).run(|| {
            if self.numel() != 1 {
                return Err(Error::argument(format!(
                    "shape {:?} does not have exactly one element",
                    self.shape()
                )));
            }
            self.core.element_at(self.core.layout.offset())
        })
    }
}
