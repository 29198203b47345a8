//! Counting elements into bins.

use crate::base::call::call;
use crate::base::dtype::{Element, Float, Number, Real, Scalar};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::order::sort::Side;

/// What [`Tensor::histogram_with`] counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct HistogramOptions {
    range: Option<(f64, f64)>,
}

impl HistogramOptions {
    /// From the smallest element to the largest.
    pub fn new() -> Self {
        Self::default()
    }

    /// The first and last edge. Elements outside them are left out, and so is NaN.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)) }
    }
}

/// What [`Tensor::histogram`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Histogram<T: Element, D: Device> {
    /// How many elements each bin has.
    pub counts: Tensor<i64, D>,
    /// One more than there are bins. A bin has its left edge, and the last has both.
    pub edges: Tensor<T, D>,
}

impl<D: Device> Tensor<i64, D> {
    /// How often each of 0, 1, 2 and so on occurs, up to the largest element and for at least
    /// `min_length` bins. On a GPU this waits for that element.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 3, 1].bincount(0)?, tensor![0, 2, 0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn bincount(&self, min_length: usize) -> Result<Self> {
        call("bincount", &[self]).run(|| self.bincount_weighted(&self.ones_like(), min_length))
    }

    /// [`bincount`](Self::bincount) in which each element counts as its weight.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 0, 1].bincount_weighted(&tensor![0.5, 2.0, 0.25], 0)?, tensor![2.0, 0.75]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn bincount_weighted<T: Number>(
        &self,
        weights: &Tensor<T, D>,
        min_length: usize,
    ) -> Result<Tensor<T, D>> {
        call("bincount_weighted", &[self, weights]).run(|| {
            if weights.shape() != self.shape() {
                return Err(Error::shapes(
                    self.shape(),
                    weights.shape(),
                    "each element needs one weight",
                ));
            }
            let mut bins = min_length;
            if !self.is_empty() && !self.core.is_known_below(bins) {
                // As unsigned numbers, negative ones are the largest.
                let largest = self.cast::<u64>().max(..)?.item()? as i64;
                let negative =
                    |_| Error::argument(format!("{largest} is negative, and so not a bin"));
                bins = bins.max(usize::try_from(largest).map_err(negative)? + 1);
            }
            let mut sums = Tensor::zeros([bins])?.to(self.device())?;
            // The weights of `bincount` are one value, which is then never stored for each element.
            let weights = weights
                .core
                .fill_value()
                .map_or_else(|| weights.flatten(), |one| Ok(weights.filled([], one)))?;
            sums.scatter_add(&self.flatten()?.known_below(bins), weights, 0)?;
            Ok(sums)
        })
    }
}

impl<T: Real, D: Device> Tensor<T, D> {
    /// How many elements lie between each two neighbours of the rising `edges`. See [`Histogram::edges`].
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 5, 10, 99].histogram_between(&tensor![0, 5, 10])?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn histogram_between(&self, edges: &Self) -> Result<Tensor<i64, D>> {
        call("histogram_between", &[self, edges]).run(|| {
            if !edges.is_vector() || edges.numel() < 2 {
                return Err(Error::argument(format!(
                    "edges of shape {:?} make no bins",
                    edges.shape()
                )));
            }
            let [earlier, later] = edges.neighbours(0);
            if let Some(at) = (!earlier.less_equal(later)?).first_true()? {
                return Err(Error::argument(format!(
                    "the edges do not rise after number {}",
                    at[0]
                )));
            }
            self.count_between(edges)
        })
    }

    fn count_between(&self, edges: &Self) -> Result<Tensor<i64, D>> {
        // Slot 0 takes what is below the first edge, and the last slot what is above the last.
        let (bins, slots) = (edges.numel() - 1, edges.searchsorted_with(self, Side::Right)?);
        let last_edge = edges.narrowed(0, bins..bins + 1);
        let slots = self.equal(last_edge)?.select(bins as i64, slots)?;
        Ok(slots.known_below(bins + 2).bincount(bins + 2)?.narrowed(0, 1..bins + 1))
    }
}

impl<T: Float, D: Device> Tensor<T, D> {
    /// Counts all elements into `bins` equal bins from the smallest to the largest, which must be
    /// finite. On a GPU this waits for those two. Bins too narrow for `T` to tell apart are an error.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let histogram = tensor![0.0, 1.0, 3.0, 4.0, 4.0].histogram(2)?;
    /// assert_eq!((histogram.counts, histogram.edges), (tensor![2, 3], tensor![0.0, 2.0, 4.0]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn histogram(&self, bins: usize) -> Result<Histogram<T, D>> {
        self.histogram_with(bins, HistogramOptions::new())
    }

    /// [`histogram`](Self::histogram) over a chosen range.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = HistogramOptions::new().range(0.0, 4.0);
    /// assert_eq!(tensor![1.0, 1.5, 3.0, 9.0].histogram_with(2, options)?.counts, tensor![2, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn histogram_with(
        &self,
        bins: usize,
        options: HistogramOptions,
    ) -> Result<Histogram<T, D>> {
        call("histogram", &[self]).run(|| {
            let value = |extreme: Self| extreme.item().map(|x| Scalar::new(x).to_f64());
            let (low, high) = match options.range {
                Some(range) => range,
                None if self.is_empty() => (0.0, 1.0),
                None => (value(self.min(..)?)?, value(self.max(..)?)?),
            };
            let margin = if low == high { 0.5 } else { 0.0 };
            let (first, last) = (T::of(low - margin), T::of(high + margin));
            let refuse = |why: &str| {
                let reason =
                    format!("the range from {low} to {high} cannot be cut into {bins} bins{why}");
                Err(Error::argument(reason))
            };
            if bins == 0 || !(first < last && first.is_finite() && last.is_finite()) {
                return refuse("");
            }
            // The device's copy comes first, so that a count too large for memory is refused at once.
            let on_host = Tensor::linspace(first, last, bins.saturating_add(1))?;
            let (edges, [earlier, later]) =
                (on_host.to(self.device())?.eval()?, on_host.neighbours(0));
            if !earlier.less(later)?.all(..)?.item()? {
                return refuse(&format!(", because {} cannot tell their edges apart", T::DTYPE));
            }
            Ok(Histogram { counts: self.count_between(&edges)?, edges })
        })
    }
}
