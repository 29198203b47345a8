//! Writing into a tensor.

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::base::layout::{Layout, Region};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument, borrowed};

impl<T: Element, D: Device> Tensor<T, D> {
    /// Writes a scalar or a tensor to `region`, which is `..` or an [`s!`](crate::s) slice.
    ///
    /// `value` may be computed from this tensor, and then sees the elements as they were before the
    /// write. Other tensors and views keep their values.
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
    #[doc(alias("fill", "fill_"))]
    pub fn assign(&mut self, region: impl Region, value: impl Operand<T, D>) -> Result<()> {
        call("assign", &[self, &borrowed(&value)]).run(|| {
            let region = Layout::row_major(self.shape()).slice(region.items())?;
            self.core_mut()?.write(Some(&region), argument(value))
        })
    }
}
