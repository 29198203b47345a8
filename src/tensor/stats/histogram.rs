//! Counting elements into bins.

use crate::base::call::call;
use crate::base::dtype::{Element, Float, Number, Real, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;
use crate::tensor::order::sort::Side;

/// The options of [`Tensor::histogram_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct HistogramOptions {
    range: Option<(f64, f64)>,
}

impl HistogramOptions {
    /// The default options, with bins that span from the smallest element to the largest.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the first and last edge. NaN and elements outside this range are not counted.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)) }
    }
}

/// The result of [`Tensor::histogram`], or of [`Tensor::histogram_weighted`] with sums of `W`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Histogram<T: Element, D: Device, W: Element = i64> {
    /// How many elements each bin has, or the sum of their weights.
    pub counts: Tensor<W, D>,
    /// The bin edges, one more than there are bins. Each bin includes its left edge, and the last
    /// bin also includes its right edge.
    pub edges: Tensor<T, D>,
}

fn check_weights(elements: &[usize], weights: &[usize]) -> Result<()> {
    if weights != elements {
        return Err(Error::shapes(elements, weights, "each element needs one weight"));
    }
    Ok(())
}

impl<D: Device> Tensor<i64, D> {
    /// Counts how often each of 0, 1, 2 and so on occurs, up to the largest element. The result has
    /// at least `min_length` bins. On a GPU, this call waits for the device to find the largest
    /// element.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 3, 1].bincount(0)?, tensor![0, 2, 0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if an element is negative.
    pub fn bincount(&self, min_length: usize) -> Result<Self> {
        call("bincount", &[self]).run(|| self.bincount_weighted(&self.ones_like(), min_length))
    }

    /// Like [`bincount`](Self::bincount), but each element adds its weight to its bin instead of 1.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let weights = tensor![0.5, 2.0, 0.25];
    /// assert_eq!(tensor![1, 0, 1].bincount_weighted(&weights, 0)?, tensor![2.0, 0.75]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if `weights` does not have this tensor's shape.
    /// - [`Error::InvalidArgument`] if an element is negative.
    pub fn bincount_weighted<T: Number>(
        &self,
        weights: &Tensor<T, D>,
        min_length: usize,
    ) -> Result<Tensor<T, D>> {
        call("bincount_weighted", &[self, weights]).run(|| {
            check_weights(self.shape(), weights.shape())?;
            let mut bins = min_length;
            if !self.is_empty() && !self.core.is_known_below(bins) {
                // Cast to `u64`, negative values become the largest, so one reduction also finds
                // them.
                let largest = self.cast::<u64>().max(..)?.item()? as i64;
                let negative =
                    |_| Error::argument(format!("{largest} is negative, and so not a bin"));
                bins = bins.max(usize::try_from(largest).map_err(negative)? + 1);
            }
            let mut sums = Tensor::zeros([bins])?.to(self.device())?;
            // Pass constant weights, such as those of `bincount`, as a scalar to avoid storing
            // them.
            let weights = weights
                .core
                .fill_value()
                .map_or_else(|| weights.flatten(), |one| Ok(weights.filled([], one)))?;
            sums.scatter_add(&self.flatten()?.with_index_bound(bins), weights, 0)?;
            Ok(sums)
        })
    }
}

impl<T: Real, D: Device> Tensor<T, D> {
    /// Counts the elements in the bins that the ascending `edges` define. Each bin includes its
    /// left edge, and the last bin also includes its right edge.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 5, 10, 99].histogram_between(&tensor![0, 5, 10])?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `edges` is not a vector of at least two elements, or if the
    /// edges decrease or contain NaN.
    pub fn histogram_between(&self, edges: &Self) -> Result<Tensor<i64, D>> {
        call("histogram_between", &[self, edges])
            .run(|| self.histogram_between_weighted(&self.unit_weights(), edges))
    }

    /// Like [`histogram_between`](Self::histogram_between), but each element adds its weight to its
    /// bin instead of 1.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (ages, paid) = (tensor![5, 30, 40], tensor![0.5, 2.0, 3.0]);
    /// assert_eq!(ages.histogram_between_weighted(&paid, &tensor![0, 18, 99])?, tensor![0.5, 5.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`histogram_between`](Self::histogram_between), and [`Error::ShapeMismatch`] if
    /// `weights` does not have this tensor's shape.
    pub fn histogram_between_weighted<W: Number>(
        &self,
        weights: &Tensor<W, D>,
        edges: &Self,
    ) -> Result<Tensor<W::Sum, D>> {
        call("histogram_between_weighted", &[self, weights, edges]).run(|| {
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
            self.add_between(weights, edges)
        })
    }

    fn unit_weights(&self) -> Tensor<i64, D> {
        let layout = Layout::row_major(self.shape());
        self.wrap(Core::filled(self.core.backend(), layout, Scalar::new(1_i64)))
    }

    fn add_between<W: Number>(
        &self,
        weights: &Tensor<W, D>,
        edges: &Self,
    ) -> Result<Tensor<W::Sum, D>> {
        check_weights(self.shape(), weights.shape())?;
        self.check_same_device(weights)?;
        self.check_same_device(edges)?;
        let weights: Tensor<W::Sum, D> = weights.cast();
        if !self.is_empty()
            && let Some(sums) = self.core.tally_between(&edges.core, &weights.core)?
        {
            // Adding 0 turns the -0 of an empty bin into 0.
            return (self.wrap::<W::Sum>(sums) + <W::Sum as num_traits::Zero>::zero()).eval();
        }
        // Slot 0 counts elements below the first edge, and the last slot those above the last edge.
        let (bins, slots) = (edges.numel() - 1, edges.searchsorted_with(self, Side::Right)?);
        let last_edge = edges.viewed(edges.layout().indexed(0, bins));
        let slots = self.equal(last_edge)?.select(bins as i64, slots)?;
        Ok(slots
            .with_index_bound(bins + 2)
            .bincount_weighted(&weights, bins + 2)?
            .narrowed(0, 1..bins + 1))
    }
}

impl<T: Float, D: Device> Tensor<T, D> {
    /// Counts all elements into `bins` bins of equal width, from the smallest element to the
    /// largest. On a GPU, this call waits for the device to find those two elements.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let histogram = tensor![0.0, 1.0, 3.0, 4.0, 4.0].histogram(2)?;
    /// assert_eq!((histogram.counts, histogram.edges), (tensor![2, 3], tensor![0.0, 2.0, 4.0]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `bins` is 0, if an element is not finite, or if the bins are
    /// so narrow that two edges are equal in `T`.
    #[doc(alias = "histc")]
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
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `bins` is 0, if the range is reversed or not finite, or if the
    /// bins are so narrow that two edges are equal in `T`.
    pub fn histogram_with(
        &self,
        bins: usize,
        options: HistogramOptions,
    ) -> Result<Histogram<T, D>> {
        call("histogram", &[self])
            .run(|| self.histogram_weighted_with(&self.unit_weights(), bins, options))
    }

    /// Like [`histogram`](Self::histogram), but each element adds its weight to its bin instead of 1.
    /// Integers are added in 64 bits, as by [`sum`](Self::sum). The sums have the same bits on every run
    /// and device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let histogram = tensor![0.0, 1.0, 4.0].histogram_weighted(&tensor![0.5, 2.0, 3.0], 2)?;
    /// assert_eq!(histogram.counts, tensor![2.5, 3.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`histogram`](Self::histogram), and [`Error::ShapeMismatch`] if `weights` does not
    /// have this tensor's shape.
    pub fn histogram_weighted<W: Number>(
        &self,
        weights: &Tensor<W, D>,
        bins: usize,
    ) -> Result<Histogram<T, D, W::Sum>> {
        self.histogram_weighted_with(weights, bins, HistogramOptions::new())
    }

    /// [`histogram_weighted`](Self::histogram_weighted) over a chosen range.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (x, options) = (tensor![1.0, 3.0, 9.0], HistogramOptions::new().range(0.0, 4.0));
    /// assert_eq!(x.histogram_weighted_with(&x, 2, options)?.counts, tensor![1.0, 3.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`histogram_with`](Self::histogram_with), and [`Error::ShapeMismatch`] if `weights`
    /// does not have this tensor's shape.
    pub fn histogram_weighted_with<W: Number>(
        &self,
        weights: &Tensor<W, D>,
        bins: usize,
        options: HistogramOptions,
    ) -> Result<Histogram<T, D, W::Sum>> {
        call("histogram_weighted", &[self, weights]).run(|| {
            let (low, high) = match options.range {
                Some(range) => range,
                None if self.is_empty() => (0.0, 1.0),
                None => {
                    // The largest of both `-x` and `x`, so that one pass finds both ends.
                    let signs = self.index_range(0, 2)?.equal(0)?.select(-T::one(), T::one())?;
                    let in_order = self.permute(&self.layout().axes_slowest_first()[..])?;
                    let both = in_order.try_mul(signs.along_axis(0, self.rank() + 1))?;
                    let ends = both.max((1..=self.rank()).collect::<Vec<_>>())?.to_vec()?;
                    (-Scalar::new(ends[0]).to_f64(), Scalar::new(ends[1]).to_f64())
                }
            };
            let margin = if low == high { 0.5 } else { 0.0 };
            let (first, last) = (T::of(low - margin), T::of(high + margin));
            let reject_unsupported = |why: &str| {
                let reason =
                    format!("the range from {low} to {high} cannot be cut into {bins} bins{why}");
                Err(Error::argument(reason))
            };
            if bins == 0 || !(first < last && first.is_finite() && last.is_finite()) {
                return reject_unsupported("");
            }
            // Allocate the edges on the device first, so that a huge `bins` fails before the slow
            // check.
            let on_host = Tensor::linspace(first, last, bins.saturating_add(1))?;
            let (edges, [earlier, later]) =
                (on_host.to(self.device())?.eval()?, on_host.neighbours(0));
            if !earlier.less(later)?.all(..)?.item()? {
                return reject_unsupported(&format!(
                    ", because {} cannot tell their edges apart",
                    T::DTYPE
                ));
            }
            Ok(Histogram { counts: self.add_between(weights, &edges)?, edges })
        })
    }
}
