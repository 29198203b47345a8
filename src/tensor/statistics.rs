//! Weighted means, higher moments and correlations. 16-bit floats are worked on in `f32`.

use super::Tensor;
use super::reduce::Along;
use crate::device::Device;
use crate::dtype::Float;
use crate::error::{Error, Result, named};
use crate::layout::{Axes, Keep};

impl<T: Float, D: Device> Tensor<T, D> {
    /// The mean in which each element counts as its weight. Weights that add up to zero give NaN or an infinity.
    ///
    /// `weights` is a vector along the one reduced axis, or else broadcasts to this shape.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 4.0], [4.0, 8.0]];
    /// assert_eq!(x.average(&tensor![3.0, 1.0], 0)?, tensor![1.0, 5.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn average(&self, weights: &Self, axes: impl Axes) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().average(&weights.cast(), axes)?.cast());
        }
        named("average", || {
            let along = Along::new("average", &axes, self.shape())?;
            let weights = match along.axes[..] {
                [axis] if weights.is_vector() => weights.lying_along(axis, self.rank()),
                _ => weights.clone(),
            };
            let (weights, axes) = (weights.broadcast_to(self.shape())?, Keep(&along.axes[..]));
            Ok(along.finish(self.try_mul(&weights)?.sum(axes)? / weights.sum(axes)?))
        })
    }

    /// The elements less their mean. A second mean removes what rounding left of the first.
    fn centred(&self, axes: &[usize]) -> Result<Self> {
        let rough = self - self.mean(Keep(axes))?;
        Ok(&rough - rough.mean(Keep(axes))?)
    }

    /// The mean of `power` of the standard scores.
    fn standard_moment(
        &self,
        op: &'static str,
        axes: impl Axes,
        power: impl Fn(Self) -> Self,
    ) -> Result<Self> {
        named(op, || {
            let along = Along::new(op, &axes, self.shape())?;
            let (centred, axes) = (self.centred(&along.axes)?, Keep(&along.axes[..]));
            Ok(along.finish(power(centred / self.std(axes, 0)?).mean(axes)?))
        })
    }

    /// The skewness, without correction for bias, as SciPy's default. That of equal elements is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!((tensor![0.0_f64, 0.0, 0.0, 0.0, 5.0].skew(..)?.item()? - 1.5).abs() < 1e-12);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn skew(&self, axes: impl Axes) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().skew(axes)?.cast());
        }
        self.standard_moment("skew", axes, |score| score.square() * score)
    }

    /// The kurtosis less the normal distribution's 3, without correction for bias, as SciPy's default.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-1.0, 1.0].kurtosis(..)?.item()?, -2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn kurtosis(&self, axes: impl Axes) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().kurtosis(axes)?.cast());
        }
        Ok(self.standard_moment("kurtosis", axes, |score| score.square().square())? - T::of(3.0))
    }

    /// The covariances of the rows, as in NumPy, whose `ddof` is 1. For columns, take [`t`](Self::t) first.
    ///
    /// A vector gives its variance, with rank 0. Leading axes are a batch.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]];
    /// assert_eq!(x.cov(1)?, tensor![[1.0, -2.0], [-2.0, 4.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn cov(&self, ddof: usize) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().cov(ddof)?.cast());
        }
        let Some(last) = self.rank().checked_sub(1) else {
            return Err(Error::invalid("cov", "a scalar has no observations"));
        };
        named("cov", || {
            let centred = self.centred(&[last])?.eval()?;
            let products = centred.matmul(&centred.swap_axes(last.saturating_sub(1), last)?)?;
            Ok(products / T::of(self.shape()[last].saturating_sub(ddof) as f64))
        })
    }

    /// Pearson's correlations of the rows, laid out as by [`cov`](Self::cov). A constant row gives NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]];
    /// assert_eq!(x.corrcoef()?, tensor![[1.0, -1.0], [-1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn corrcoef(&self) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().corrcoef()?.cast());
        }
        named("corrcoef", || {
            let unit = self.vector_norm(f64::INFINITY, Keep(-1))?.safe_unit()?;
            let cov = (self / unit).cov(1)?.eval()?;
            if cov.rank() == 0 {
                return (cov.is_finite() & cov.greater(T::zero())?).select(T::one(), T::nan());
            }
            let spread = cov.diagonal(0, -2, -1)?.sqrt();
            (cov / spread.unsqueeze(-1)? / spread.unsqueeze(-2)?).clip(-T::one(), T::one())
        })
    }
}
