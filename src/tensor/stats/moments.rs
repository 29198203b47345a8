//! Weighted means, higher moments and correlations. 16-bit floats are worked on in `f32`.

use super::reduce::Along;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::tensor::Tensor;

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
        call("average", &[self, weights]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().average(&weights.cast(), axes)?.cast());
            }
            let along = Along::new(&axes, self.shape())?;
            let weights = match along.axes[..] {
                [axis] if weights.is_vector() => weights.along_axis(axis, self.rank()),
                _ => weights.clone(),
            };
            let (weights, axes) = (weights.broadcast_to(self.shape())?, &along.axes[..]);
            // Each term is divided by the square of `root`, which brings the largest near 1. Where
            // that scales up, only a term's smaller factor is sure to have room.
            let root = self.abs().sqrt().try_mul(weights.abs().sqrt())?.unit(axes)?;
            let is_smaller = self.abs().less(weights.abs())?;
            let (small, large) =
                (is_smaller.select(self, &weights)?, is_smaller.select(&weights, self)?);
            let terms =
                (small / &root / root.minimum(T::one())?) * (large / root.maximum(T::one())?);
            let unit = weights.unit(axes)?;
            let mean = terms.sum(Keep(axes))? / (weights / &unit).sum(Keep(axes))?;
            Ok(along.finish(mean.times_units(&(&root / unit), &root)?))
        })
    }

    /// The elements less their mean. A second mean removes what rounding left of the first.
    fn centred(&self, axes: &[usize]) -> Result<Self> {
        let rough = self - self.mean(Keep(axes))?;
        Ok(&rough - rough.mean(Keep(axes))?)
    }

    /// The mean of `power` of the standard scores.
    fn standard_moment(&self, axes: impl Axes, power: impl Fn(Self) -> Self) -> Result<Self> {
        let along = Along::new(&axes, self.shape())?;
        let (scaled, axes) = (self / self.unit(&along.axes[..])?, Keep(&along.axes[..]));
        Ok(along.finish(power(scaled.centred(&along.axes)? / scaled.std(axes, 0)?).mean(axes)?))
    }

    /// The skewness, without correction for bias, as SciPy's default. That of equal elements is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!((tensor![0.0_f64, 0.0, 0.0, 0.0, 5.0].skew(..)?.item()? - 1.5).abs() < 1e-12);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn skew(&self, axes: impl Axes) -> Result<Self> {
        call("skew", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().skew(axes)?.cast());
            }
            self.standard_moment(axes, |score| score.square() * score)
        })
    }

    /// The kurtosis less the normal distribution's 3, without correction for bias, as SciPy's default.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-1.0, 1.0].kurtosis(..)?.item()?, -2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn kurtosis(&self, axes: impl Axes) -> Result<Self> {
        call("kurtosis", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().kurtosis(axes)?.cast());
            }
            Ok(self.standard_moment(axes, |score| score.square().square())? - T::of(3.0))
        })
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
        call("cov", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().cov(ddof)?.cast());
            }
            let (scaled, units) = self.scaled_cov(ddof)?;
            if self.is_vector() {
                let unit = units.squeeze(0)?;
                return scaled.times_units(&unit, &unit);
            }
            scaled.times_units(&units, &units.swap_axes(-1, -2)?)
        })
    }

    /// The covariances of the rows, each divided by a unit of its own, and those units.
    fn scaled_cov(&self, ddof: usize) -> Result<(Self, Self)> {
        let Some(last) = self.rank().checked_sub(1) else {
            return Err(Error::argument("a scalar has no observations"));
        };
        let units = self.unit(last)?;
        let centred = (self / &units).centred(&[last])?.eval()?;
        let products = centred.matmul(&centred.swap_axes(last.saturating_sub(1), last)?)?;
        Ok((products / T::of(self.shape()[last].saturating_sub(ddof) as f64), units))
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
        call("corrcoef", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().corrcoef()?.cast());
            }
            let cov = self.scaled_cov(1)?.0.eval()?;
            if cov.rank() == 0 {
                return (cov.is_finite() & cov.greater(T::zero())?).select(T::one(), T::nan());
            }
            let spread = cov.diagonal(0, -2, -1)?.sqrt();
            (cov / spread.unsqueeze(-1)? / spread.unsqueeze(-2)?).clip(-T::one(), T::one())
        })
    }
}
