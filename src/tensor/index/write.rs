//! Writing into a tensor.

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Indices, Layout, Region};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument, borrowed};

impl<T: Element, D: Device> Tensor<T, D> {
    /// Writes a scalar or a tensor to `region`, which is `..` or an [`s!`](crate::s) slice.
    ///
    /// `value` may be computed from this tensor, and then sees the elements as they were before the
    /// write. If another tensor or view still shares the storage, this whole tensor is copied
    /// first.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut u = tensor![2.0, 4.0, 8.0];
    /// u.assign(s![1..], u.slice(s![..-1])? * 0.5)?;
    /// assert_eq!(u, tensor![2.0, 1.0, 2.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) if `value` does not broadcast to the
    /// region, and the errors of [`slice`](Self::slice) if the region is invalid.
    #[doc(alias("fill", "fill_", "slice_mut"))]
    pub fn assign(&mut self, region: impl Region, value: impl Operand<T, D>) -> Result<()> {
        call("assign", &[self, &borrowed(&value)]).run(|| {
            let items = region.items();
            self.core.write(&|layout| layout.slice(items), argument(value))
        })
    }

    /// Writes one element.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// x.set([-1, 0], 9)?;
    /// assert_eq!(x, tensor![[1, 2], [9, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`get`](Self::get).
    pub fn set(&mut self, index: impl Indices, value: T) -> Result<()> {
        call("set", &[self]).run(|| {
            if self.core.backend().is_host() {
                return self.host_element_mut(&index).map(|element| *element = value);
            }
            let element = |layout: &Layout| Ok(Layout::new(&[], &[], layout.locate(&index)?));
            self.core.write(&element, Scalar::new(value).into())
        })
    }

    pub(crate) fn host_element_mut(&mut self, index: &impl Indices) -> Result<&mut T> {
        self.core.layout.locate(index)?;
        let target = self.core.make_writable()?;
        // `make_writable` may have made a copy with other strides, so locate the element again.
        let position = target.tensor().layout.locate(index)?;
        Ok(&mut target.into_host_storage()[position])
    }
}
