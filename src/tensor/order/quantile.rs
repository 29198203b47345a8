//! Medians and quantiles, by selection.

use crate::base::call::call;
use crate::base::dtype::{Float, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Dims, Keep, check_size};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::stats::reduce::Along;

/// Quantiles interpolate linearly between the two nearest elements, as in NumPy's default method. A
/// quantile of no elements is NaN.
impl<T: Float, D: Device> Tensor<T, D> {
    /// The middle element, or the mean of the middle two. The result is NaN if any element is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1.0, 9.0, 2.0], [4.0, 6.0, 3.0]].median(1)?, tensor![2.0, 4.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn median(&self, axes: impl Axes) -> Result<Self> {
        call("median", &[self]).run(|| self.compute_quantiles(&[0.5], axes, false)?.squeeze(0))
    }

    /// The `q`-th quantile, for `q` from 0 to 1. Among `n` sorted elements, it lies at position
    /// `q * (n - 1)`. The result is NaN if any element is NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![0.0, 20.0, 10.0].quantile(0.25, ..)?.item()?, 5.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `q` is not in `0.0..=1.0`.
    #[doc(alias = "percentile")]
    pub fn quantile(&self, q: f64, axes: impl Axes) -> Result<Self> {
        call("quantile", &[self]).run(|| self.compute_quantiles(&[q], axes, false)?.squeeze(0))
    }

    /// Several quantiles at once, along a new first axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![0.0, 20.0, 10.0].quantiles(&[0.25, 1.0], ..)?, tensor![5.0, 20.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a value of `qs` is not in `0.0..=1.0`.
    pub fn quantiles(&self, qs: &[f64], axes: impl Axes) -> Result<Self> {
        call("quantiles", &[self]).run(|| self.compute_quantiles(qs, axes, false))
    }

    /// The median of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0, f64::NAN, 2.0].nan_median(..)?.item()?, 1.5);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "nanmedian")]
    pub fn nan_median(&self, axes: impl Axes) -> Result<Self> {
        call("nan_median", &[self]).run(|| self.compute_quantiles(&[0.5], axes, true)?.squeeze(0))
    }

    /// A quantile of the elements that are not NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![0.0, f64::NAN, 8.0].nan_quantile(0.25, ..)?.item()?, 2.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `q` is not in `0.0..=1.0`.
    #[doc(alias("nanquantile", "nanpercentile"))]
    pub fn nan_quantile(&self, q: f64, axes: impl Axes) -> Result<Self> {
        call("nan_quantile", &[self]).run(|| self.compute_quantiles(&[q], axes, true)?.squeeze(0))
    }

    /// Several quantiles of the elements that are not NaN, along a new first axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![0.0, f64::NAN, 8.0].nan_quantiles(&[0.5, 1.0], ..)?, tensor![4.0, 8.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a value of `qs` is not in `0.0..=1.0`.
    pub fn nan_quantiles(&self, qs: &[f64], axes: impl Axes) -> Result<Self> {
        call("nan_quantiles", &[self]).run(|| self.compute_quantiles(qs, axes, true))
    }

    fn compute_quantiles(&self, qs: &[f64], axes: impl Axes, skips_nan: bool) -> Result<Self> {
        let along = Along::new(&axes, self.shape())?;
        if let Some(q) = qs.iter().find(|q| !(0.0..=1.0).contains(*q)) {
            return Err(Error::argument(format!("q must be from 0 to 1, not {q}")));
        }
        let shape = [&[qs.len()], &along.result_shape(self.shape())[..]].concat();
        check_size(&shape)?;
        if self.is_empty() || qs.is_empty() {
            return Ok(self.filled(shape, Scalar::new(T::nan())));
        }
        // The order within a row does not matter, so order the reduced axes as they are stored.
        let is_reduced = |axis: &usize| along.axes.contains(axis);
        let reduced = self.layout().axes_slowest_first().into_iter().filter(is_reduced);
        let order: Dims =
            (0..self.rank()).filter(|axis| !is_reduced(axis)).chain(reduced).collect();
        let count: usize = shape[1..].iter().product();
        let rows = self.permute(&order[..])?.contiguous()?.reshape((count, -1))?;
        let found = if self.has_f64() {
            rows.row_quantiles::<f64>(qs, skips_nan)?
        } else {
            rows.row_quantiles::<f32>(qs, skips_nan)?
        };
        found.t().copy_row_major()?.reshape(shape)
    }

    /// The quantiles of each row of this matrix, with one column for each of `qs`. Positions and
    /// interpolation are computed in the type `W`.
    fn row_quantiles<W: Float>(&self, qs: &[f64], skips_nan: bool) -> Result<Self> {
        // NaN sorts last, so the other elements have the first ranks.
        let nans = self.is_nan().sum(Keep(1))?;
        let last = (self.shape()[1] as i64 - 1 - &nans).relu();
        let qs = match *qs {
            [q] => self.filled([1], Scalar::new(W::of(q))),
            _ => Tensor::from_vec(qs.iter().map(|&q| W::of(q)).collect(), [qs.len()])?
                .to(self.device())?,
        };
        let position = last.cast::<W>() * qs;
        let below = position.floor();
        let ranks = (below.cast::<i64>().unsqueeze(2)? + self.index_range(0, 2)?)
            .minimum(last.unsqueeze(2)?)?;
        let pairs: Self = self.wrap(self.core.kth_elements(&ranks.core)?);
        let [low, high] = [0, 1].map(|side| pairs.narrowed(2, side..side + 1).squeeze(2));
        let found = lerp(&low?.cast::<W>(), &high?.cast(), &(position - below))?.cast();
        if skips_nan { Ok(found) } else { nans.greater(0)?.select(T::nan(), found) }
    }
}

/// Interpolates linearly from `low` to `high`. Weight 0 gives exactly `low`, and no intermediate
/// overflow reaches the result.
fn lerp<W: Float, D: Device>(
    low: &Tensor<W, D>,
    high: &Tensor<W, D>,
    weight: &Tensor<W, D>,
) -> Result<Tensor<W, D>> {
    let gap = high - low;
    let weighted_sum = low * (-weight + W::one()) + high * weight;
    let by_gap = (gap.is_finite() & weight.not_equal(W::of(0.5))?)
        .select(low + gap * weight, weighted_sum)?;
    (weight.equal(W::zero())? | low.equal(high)?).select(low, by_gap)
}
