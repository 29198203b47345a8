//! Reductions. `axes` is `..`, one axis, several, or [`Keep`](crate::Keep) of one of those.

use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float, Inexact, Real};
#[cfg(doc)]
use crate::base::error::Error;
use crate::base::error::Result;
use crate::base::layout::{Axes, Dims, collapsed, resolve_axes};
use crate::device::Device;
use crate::graph::Core;
use crate::ir::{Normalization, Reducer, Reduction};
use crate::tensor::Tensor;

/// The validated axes of a reduction, and whether the result keeps them.
pub(crate) struct Along {
    pub axes: Dims,
    keeps_axes: bool,
}

impl Along {
    pub fn new(axes: &impl Axes, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            axes: resolve_axes(axes.listed().as_deref(), shape)?,
            keeps_axes: axes.keeps_axes(),
        })
    }

    /// Drops the reduced axes, which `Core` always keeps, unless the caller passed `Keep`.
    fn shaped(&self, result: Core) -> Core {
        if self.keeps_axes { result } else { result.view(result.layout.without_axes(&self.axes)) }
    }

    /// Drops the reduced axes from a result that still has them, unless the caller passed `Keep`.
    pub fn finish<T: Element, D: Device>(&self, result: Tensor<T, D>) -> Tensor<T, D> {
        Tensor { core: self.shaped(result.core), ..result }
    }

    pub fn result_shape(&self, shape: &[usize]) -> Dims {
        let kept = collapsed(shape, &self.axes).into_iter().enumerate();
        kept.filter(|(axis, _)| self.keeps_axes || !self.axes.contains(axis))
            .map(|(_, extent)| extent)
            .collect()
    }

    pub(super) fn reduce(&self, input: &Core, reducer: Reducer) -> Result<Core> {
        Ok(self.shaped(input.reduce(reducer, &self.axes)?))
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    #[inline(always)]
    pub(crate) fn reduced<U: Element>(
        &self,
        reducer: Reducer,
        axes: impl Axes,
    ) -> Result<Tensor<U, D>> {
        if axes.leaves_nothing(self.rank())
            && let Some(total) = self.core.try_total_eagerly(reducer)
        {
            return Ok(self.wrap(total));
        }
        Ok(self.wrap(Along::new(&axes, self.shape())?.reduce(&self.core, reducer)?))
    }

    pub(crate) fn truths(&self) -> Tensor<bool, D> {
        self.wrap(self.core.clone().deferred_cast(DType::Bool))
    }

    /// The sum. Integers are added in 64 bits, and 16-bit floats in `f32`.
    ///
    /// The summation order is close to pairwise, and is the same on every run.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1_u8, 2], [200, 100]];
    /// assert_eq!(x.sum(..)?.item()?, 303_u64);
    /// assert_eq!(x.sum(0)?, tensor![201, 102]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "sum_axis")]
    pub fn sum(&self, axes: impl Axes) -> Result<Tensor<T::Sum, D>> {
        call("sum", &[self]).run(|| self.reduced(Reducer::Sum, axes))
    }

    /// The product, with the result type of [`sum`](Self::sum). A product of floats overflows only
    /// if the final result does.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1_i64, 5], [4, 2]].prod(1)?, tensor![5, 8]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("product", "product_axis"))]
    pub fn prod(&self, axes: impl Axes) -> Result<Tensor<T::Sum, D>> {
        call("prod", &[self]).run(|| self.reduced(Reducer::Prod, axes))
    }

    /// Whether any element is true, or not zero.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[true, false], [false, false]].any(1)?, tensor![true, false]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn any(&self, axes: impl Axes) -> Result<Tensor<bool, D>> {
        call("any", &[self]).run(|| self.truths().reduced(Reducer::Max, axes))
    }

    /// Whether every element is true, or not zero.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[true, false], [true, true]].all(1)?, tensor![false, true]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn all(&self, axes: impl Axes) -> Result<Tensor<bool, D>> {
        call("all", &[self]).run(|| self.truths().reduced(Reducer::Min, axes))
    }
}

/// Extremes and their positions. These four methods have no result for an empty axis.
impl<T: Real, D: Device> Tensor<T, D> {
    /// The smallest element, or NaN if any element is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 5], [4, 2]].min(0)?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    #[doc(alias = "amin")]
    pub fn min(&self, axes: impl Axes) -> Result<Self> {
        call("min", &[self]).run(|| self.reduced(Reducer::Min, axes))
    }

    /// The largest element, or NaN if any element is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 5], [4, 2]].max(Keep(1))?, tensor![[5], [4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    #[doc(alias = "amax")]
    pub fn max(&self, axes: impl Axes) -> Result<Self> {
        call("max", &[self]).run(|| self.reduced(Reducer::Max, axes))
    }

    /// The position of the first NaN, or else of the first smallest element.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 5], [4, 2]].argmin(1)?, tensor![0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    pub fn argmin(&self, axes: impl Axes) -> Result<Tensor<i64, D>> {
        call("argmin", &[self]).run(|| self.reduced(Reducer::ArgMin, axes))
    }

    /// The position of the first NaN, or else of the first largest element. Over several axes, the
    /// position is a flat index into those axes, in logical order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 9], [9, 3]];
    /// assert_eq!(x.argmax(1)?, tensor![1, 0]);
    /// assert_eq!(x.argmax(..)?.item()?, 1);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    pub fn argmax(&self, axes: impl Axes) -> Result<Tensor<i64, D>> {
        call("argmax", &[self]).run(|| self.reduced(Reducer::ArgMax, axes))
    }
}

/// Which moments a call wants.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Variance,
    Std,
    MeanAndStd,
}

/// A variance or a standard deviation, which is real for complex elements too.
type Spread<T, D> = Tensor<<T as Inexact>::Part, D>;

impl<T: Inexact, D: Device> Tensor<T, D> {
    /// Computes the variance or the standard deviation in one pass, with the mean if it is wanted.
    pub(super) fn dispersion(
        &self,
        reducer: Reducer,
        axes: impl Axes,
        ddof: usize,
        wanted: Wanted,
    ) -> Result<(Option<Self>, Spread<T, D>)> {
        let along = Along::new(&axes, self.shape())?;
        let takes_root = wanted != Wanted::Variance;
        let reduction = Reduction { reducer, ddof, takes_root };
        let moments =
            self.core.reduce_to(reduction, &along.axes, [wanted == Wanted::MeanAndStd, true])?;
        let [mean, dispersion] = moments.map(|moment| moment.map(|moment| along.shaped(moment)));
        Ok((mean.map(|mean| self.wrap(mean)), self.wrap(dispersion.expect("it was asked for"))))
    }

    /// The arithmetic mean. The mean of no elements is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 6.0]].mean(0)?, tensor![2.0, 4.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "mean_axis")]
    pub fn mean(&self, axes: impl Axes) -> Result<Self> {
        call("mean", &[self]).run(|| self.reduced(Reducer::Mean, axes))
    }

    /// The variance of the `n` elements along `axes`:
    ///
    /// ```text
    /// sum(|x - mean(x)|^2) / (n - ddof)
    /// ```
    ///
    /// `ddof = 0` gives the population variance, which is NumPy's default. `ddof = 1` gives the
    /// sample variance, which is PyTorch's default. If `ddof >= n`, the result is NaN or infinity.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, 3.0].var(.., 1)?.item()?, 2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("variance", "var_axis"))]
    pub fn var(&self, axes: impl Axes, ddof: usize) -> Result<Tensor<T::Part, D>> {
        call("var", &[self])
            .run(|| Ok(self.dispersion(Reducer::Moments, axes, ddof, Wanted::Variance)?.1))
    }

    /// The standard deviation, which is the square root of [`var`](Self::var):
    ///
    /// ```text
    /// sqrt(sum(|x - mean(x)|^2) / (n - ddof))
    /// ```
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, 5.0].std(.., 0)?.item()?, 2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "std_axis")]
    pub fn std(&self, axes: impl Axes, ddof: usize) -> Result<Tensor<T::Part, D>> {
        call("std", &[self])
            .run(|| Ok(self.dispersion(Reducer::Moments, axes, ddof, Wanted::Std)?.1))
    }

    /// The mean and the standard deviation, from one pass over the data.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1.0, 10.0], [3.0, 30.0]];
    /// let (mean, std) = x.mean_std(0, 0)?;
    /// assert_eq!((x - mean) / std, tensor![[-1.0, -1.0], [1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "std_mean")]
    pub fn mean_std(&self, axes: impl Axes, ddof: usize) -> Result<(Self, Tensor<T::Part, D>)> {
        call("mean_std", &[self]).run(|| {
            let (mean, std) = self.dispersion(Reducer::Moments, axes, ddof, Wanted::MeanAndStd)?;
            Ok((mean.expect("it was asked for"), std))
        })
    }
}

impl<T: Float, D: Device> Tensor<T, D> {
    /// `log(sum(exp(x)))`, computed without intermediate overflow.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![1000.0, 1000.0].logsumexp(..)?.all_close(1000.693)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn logsumexp(&self, axes: impl Axes) -> Result<Self> {
        call("logsumexp", &[self]).run(|| {
            let along = Along::new(&axes, self.shape())?;
            Ok(self.wrap(along.shaped(self.core.normalize(Normalization::LogSumExp, &along.axes)?)))
        })
    }
}
