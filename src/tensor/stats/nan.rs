//! Reductions that skip NaN.

use super::reduce::{Along, Wanted};
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::ir::Reducer;
use crate::tensor::Tensor;

impl<T: Float, D: Device> Tensor<T, D> {
    /// The sum of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 2.0].nan_sum(..)?.item()?, 3.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nansum")]
    pub fn nan_sum(&self, axes: impl Axes) -> Result<Self> {
        call("nan_sum", &[self]).run(|| self.without_nan(T::zero()).reduced(Reducer::Sum, axes))
    }

    /// The product of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_prod(..)?.item()?, 3.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nanprod")]
    pub fn nan_prod(&self, axes: impl Axes) -> Result<Self> {
        call("nan_prod", &[self]).run(|| self.without_nan(T::one()).prod(axes))
    }

    /// The mean of the elements that are not NaN, or NaN if there are none.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_mean(..)?.item()?, 2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nanmean")]
    pub fn nan_mean(&self, axes: impl Axes) -> Result<Self> {
        call("nan_mean", &[self]).run(|| self.reduced(Reducer::NanMoments, axes))
    }

    /// The variance of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_var(.., 1)?.item()?, 2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nanvar")]
    pub fn nan_var(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        call("nan_var", &[self])
            .run(|| Ok(self.dispersion(Reducer::NanMoments, axes, ddof, Wanted::Variance)?.1))
    }

    /// The standard deviation of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_std(.., 0)?.item()?, 1.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nanstd")]
    pub fn nan_std(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        call("nan_std", &[self])
            .run(|| Ok(self.dispersion(Reducer::NanMoments, axes, ddof, Wanted::Std)?.1))
    }

    /// [`nan_mean`](Self::nan_mean) and [`nan_std`](Self::nan_std), from one pass over the data.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (mean, std) = tensor![1.0, f64::NAN, 3.0].nan_mean_std(.., 0)?;
    /// assert_eq!((mean.item()?, std.item()?), (2.0, 1.0));
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn nan_mean_std(&self, axes: impl Axes, ddof: usize) -> Result<(Self, Self)> {
        call("nan_mean_std", &[self]).run(|| {
            let (mean, std) =
                self.dispersion(Reducer::NanMoments, axes, ddof, Wanted::MeanAndStd)?;
            Ok((mean.expect("it was asked for"), std))
        })
    }

    /// The smallest element that is not NaN, or NaN if all elements are NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_min(..)?.item()?, 1.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    #[doc(alias = "nanmin")]
    pub fn nan_min(&self, axes: impl Axes) -> Result<Self> {
        call("nan_min", &[self]).run(|| self.reduced(Reducer::NanMin, axes))
    }

    /// The largest element that is not NaN, or NaN if all elements are NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_max(..)?.item()?, 3.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty.
    #[doc(alias = "nanmax")]
    pub fn nan_max(&self, axes: impl Axes) -> Result<Self> {
        call("nan_max", &[self]).run(|| self.reduced(Reducer::NanMax, axes))
    }

    /// The position of the first smallest element that is not NaN.
    ///
    /// On a GPU, the check for slices that are all NaN waits for the device and downloads one byte.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_argmin(..)?.item()?, 0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty, or all elements of a slice are NaN.
    #[doc(alias = "nanargmin")]
    pub fn nan_argmin(&self, axes: impl Axes) -> Result<Tensor<i64, D>> {
        call("nan_argmin", &[self]).run(|| self.position_of_extreme(Reducer::NanMin, axes))
    }

    /// The position of the first largest element that is not NaN. On a GPU it waits for the device,
    /// as [`nan_argmin`](Self::nan_argmin) does.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 3.0].nan_argmax(..)?.item()?, 2);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a reduced axis is empty, or all elements of a slice are NaN.
    #[doc(alias = "nanargmax")]
    pub fn nan_argmax(&self, axes: impl Axes) -> Result<Tensor<i64, D>> {
        call("nan_argmax", &[self]).run(|| self.position_of_extreme(Reducer::NanMax, axes))
    }

    fn position_of_extreme(&self, extreme: Reducer, axes: impl Axes) -> Result<Tensor<i64, D>> {
        let along = Along::new(&axes, self.shape())?;
        let best: Self = self.reduced(extreme, Keep(&along.axes[..]))?;
        if best.is_nan().any(..).and_then(|any| any.item())? {
            return Err(Error::argument(format!(
                "a slice along axes {:?} of shape {:?} is all NaN",
                &along.axes[..],
                self.shape()
            )));
        }
        Ok(self.wrap(along.reduce(&self.equal(best)?.core, Reducer::ArgMax)?))
    }
}
