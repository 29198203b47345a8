//! Running totals and differences along an axis.

use crate::base::call::call;
use crate::base::dtype::{Element, Number, Real};
use crate::base::error::Result;
use crate::base::layout::Position;
use crate::device::Device;
use crate::ir::Reducer;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    pub(super) fn scanned<U: Element>(
        &self,
        reducer: Reducer,
        axis: impl Position,
    ) -> Result<Tensor<U, D>> {
        Ok(self.wrap(self.core.scan(reducer, self.axis(axis)?)?))
    }

    /// The running sum, with the result type of [`sum`](Self::sum). Elements are added in blocks,
    /// so the result stays accurate along a long axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1_u8, 2], [200, 100]].cumsum(1)?, tensor![[1, 3], [200, 300]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("cumulative_sum", "accumulate_axis_inplace"))]
    pub fn cumsum(&self, axis: impl Position) -> Result<Tensor<T::Sum, D>> {
        call("cumsum", &[self]).run(|| self.scanned(Reducer::Sum, axis))
    }

    /// The running product, with the result type of [`sum`](Self::sum).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1_i32, 2, 3, 4].cumprod(0)?, tensor![1, 2, 6, 24]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "cumulative_prod")]
    pub fn cumprod(&self, axis: impl Position) -> Result<Tensor<T::Sum, D>> {
        call("cumprod", &[self]).run(|| self.scanned(Reducer::Prod, axis))
    }
}

impl<T: Real, D: Device> Tensor<T, D> {
    /// The running minimum. After a NaN, every result is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![3, 1, 2].cummin(0)?, tensor![3, 1, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "minimum.accumulate")]
    pub fn cummin(&self, axis: impl Position) -> Result<Self> {
        call("cummin", &[self]).run(|| self.scanned(Reducer::Min, axis))
    }

    /// The running maximum. After a NaN, every result is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 3, 2].cummax(0)?, tensor![1, 3, 3]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "maximum.accumulate")]
    pub fn cummax(&self, axis: impl Position) -> Result<Self> {
        call("cummax", &[self]).run(|| self.scanned(Reducer::Max, axis))
    }
}

impl<T: Number, D: Device> Tensor<T, D> {
    /// The differences `x[i + 1] - x[i]` along `axis`, which becomes shorter by one. The result is
    /// pending.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let squares = tensor![1, 4, 9, 16];
    /// assert_eq!(squares.diff(0)?, tensor![3, 5, 7]);
    /// assert_eq!(squares.diff(0)?.diff(0)?, tensor![2, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn diff(&self, axis: impl Position) -> Result<Self> {
        call("diff", &[self]).run(|| {
            let [earlier, later] = self.neighbours(self.axis(axis)?);
            Ok(later - earlier)
        })
    }

    /// Two views along `axis`: one without the last position, and one without the first.
    pub(crate) fn neighbours(&self, axis: usize) -> [Self; 2] {
        let extent = self.shape()[axis];
        [
            self.narrowed(axis, 0..extent.saturating_sub(1)),
            self.narrowed(axis, extent.min(1)..extent),
        ]
    }
}
