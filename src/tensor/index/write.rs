//! Writing into a tensor.

use crate::base::dtype::{Element, Scalar};
use crate::base::error::{During, Result};
use crate::base::layout::{Indices, Layout, Region};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument};

impl<T: Element, D: Device> Tensor<T, D> {
    /// Writes a scalar or a tensor, broadcast, to `region`: `..` or [`s!`](crate::s).
    ///
    /// The value may read this tensor, and sees it as it was before the write. If another tensor
    /// still shares the storage, a view included, all of it is copied first.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut u = tensor![2.0, 4.0, 8.0];
    /// u.assign(s![1..], u.slice(s![..-1])? * 0.5)?;
    /// assert_eq!(u, tensor![2.0, 1.0, 2.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn assign(&mut self, region: impl Region, value: impl Operand<T, D>) -> Result<()> {
        let items = region.items();
        self.core
            .write("assign", &|layout| layout.slice("assign", items), argument(value))
            .during("assign")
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
    pub fn set(&mut self, index: impl Indices, value: T) -> Result<()> {
        if self.core.backend().is_host() {
            return self.host_element_mut(&index).map(|element| *element = value);
        }
        let element = |layout: &Layout| Ok(Layout::new(&[], &[], layout.locate("set", &index)?));
        self.core.write("set", &element, Scalar::new(value).into()).during("set")
    }

    pub(crate) fn host_element_mut(&mut self, index: &impl Indices) -> Result<&mut T> {
        self.core.layout.locate("set", index)?;
        let target = self.core.make_writable().during("set")?;
        // A copy has its own strides.
        let position = target.tensor().layout.locate("set", index)?;
        Ok(&mut target.into_host_storage()[position])
    }
}
