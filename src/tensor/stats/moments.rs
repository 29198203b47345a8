//! Weighted means, higher moments and correlations.
//!
//! Inputs are first scaled by powers of two (see `math/scale.rs`), so that their products do not
//! overflow. 16-bit floats are computed in `f32`.

use super::reduce::Along;
use crate::base::call::call;
use crate::base::dtype::{DType, Float};
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::tensor::Tensor;

impl<T: Float, D: Device> Tensor<T, D> {
    /// The weighted mean:
    ///
    /// ```text
    /// sum(x * weights) / sum(weights)
    /// ```
    ///
    /// If one axis is reduced and `weights` is a vector, the weights run along that axis. Otherwise
    /// they broadcast to this tensor's shape. Weights that add up to zero give NaN or an infinity.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 4.0], [4.0, 8.0]];
    /// assert_eq!(x.average(&tensor![3.0, 1.0], 0)?, tensor![1.0, 5.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if `weights` does not fit in either way.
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
            if T::DTYPE == DType::F32 && self.has_f64() {
                // No product or sum of `f32` leaves the range of `f64`, so nothing needs scaling.
                let weights = weights.cast::<f64>();
                let total = self.cast::<f64>().try_mul(&weights)?.sum(Keep(axes))?;
                return Ok(along.finish((total / weights.sum(Keep(axes))?).cast()));
            }
            // Each product is divided by `root` squared, which brings the largest product near 1.
            // If `root` is below 1, both divisions go to the smaller factor, since the larger could
            // overflow.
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

    /// The mean of `power(z)`, where `z` is the standard score `(x - mean) / std`.
    fn standard_moment(&self, axes: impl Axes, power: impl Fn(Self) -> Self) -> Result<Self> {
        let along = Along::new(&axes, self.shape())?;
        let (scaled, axes) = (self / self.unit(&along.axes[..])?, Keep(&along.axes[..]));
        let (mean, std) = scaled.mean_std(axes, 0)?;
        // A second subtraction removes the rounding error of the mean.
        let shifted = scaled - mean;
        Ok(along.finish(power((&shifted - shifted.mean(axes)?) / std).mean(axes)?))
    }

    /// The skewness, without bias correction, as in SciPy's default:
    ///
    /// ```text
    /// mean(((x - mean(x)) / std(x))^3)
    /// ```
    ///
    /// The standard deviation has `ddof = 0`. If all elements are equal, the result is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!((tensor![0.0_f64, 0.0, 0.0, 0.0, 5.0].skew(..)?.item()? - 1.5).abs() < 1e-12);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "skewness")]
    pub fn skew(&self, axes: impl Axes) -> Result<Self> {
        call("skew", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().skew(axes)?.cast());
            }
            self.standard_moment(axes, |score| score.square() * score)
        })
    }

    /// The excess kurtosis, which is 0 for a normal distribution. It has no bias correction, as in
    /// SciPy's default:
    ///
    /// ```text
    /// mean(((x - mean(x)) / std(x))^4) - 3
    /// ```
    ///
    /// The standard deviation has `ddof = 0`.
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

    /// The covariance matrix. Each row is a variable, and each of the `n` columns an observation:
    ///
    /// ```text
    /// cov[i, j] = sum((x[i] - mean(x[i])) * (x[j] - mean(x[j]))) / (n - ddof)
    /// ```
    ///
    /// NumPy's default is `ddof = 1`. If the variables are the columns, call [`t`](Self::t) first.
    /// A vector gives its variance, with rank 0. Leading axes are a batch.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]];
    /// assert_eq!(x.cov(1)?, tensor![[1.0, -2.0], [-2.0, 4.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor has rank 0.
    #[doc(alias = "covariance")]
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

    /// Divides each row by a power of two. Returns the covariances of the scaled rows, and the
    /// divisors.
    fn scaled_cov(&self, ddof: usize) -> Result<(Self, Self)> {
        let Some(last) = self.rank().checked_sub(1) else {
            return Err(Error::argument("a scalar has no observations"));
        };
        let (mean, std) = self.mean_std(Keep(last), 0)?;
        // Both can round to 0 for subnormal elements.
        let units =
            std.maximum(mean.abs())?.maximum(T::min_positive_value())?.power_of_two().eval()?;
        let centred = (self / &units - mean / &units).eval()?;
        let transposed = |x: &Self| x.swap_axes(last.saturating_sub(1), last);
        // The mean was rounded, so the centred rows do not quite add up to 0.
        let rest = centred.sum(Keep(last))?;
        let products = centred.matmul(&transposed(&centred)?)?;
        let excess = rest.try_mul(transposed(&rest)?)? / T::of(self.shape()[last].max(1) as f64);
        let products = &products - if last == 0 { excess.squeeze(0)? } else { excess };
        Ok((products / T::of(self.shape()[last].saturating_sub(ddof) as f64), units))
    }

    /// Pearson's correlation coefficients of the rows, in the same arrangement as
    /// [`cov`](Self::cov):
    ///
    /// ```text
    /// corrcoef[i, j] = cov[i, j] / sqrt(cov[i, i] * cov[j, j])
    /// ```
    ///
    /// A constant row gives NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]];
    /// assert_eq!(x.corrcoef()?, tensor![[1.0, -1.0], [-1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor has rank 0.
    #[doc(alias("pearsonr", "pearson_correlation"))]
    pub fn corrcoef(&self) -> Result<Self> {
        call("corrcoef", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().corrcoef()?.cast());
            }
            let cov = self.scaled_cov(1)?.0.eval()?;
            if cov.rank() == 0 {
                return (cov.is_finite() & cov.greater(T::zero())?).select(T::one(), T::nan());
            }
            let deviation = cov.diagonal(0, -2, -1)?.sqrt();
            (cov / deviation.unsqueeze(-1)? / deviation.unsqueeze(-2)?).clip(-T::one(), T::one())
        })
    }
}
