//! Distinct values, and how often they occur.

use crate::base::call::call;
use crate::base::dtype::{Element, Real};
use crate::base::error::{Error, Result};
use crate::base::layout::{Keep, Position};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::shape::join::{concat, stack};

/// Fewer integers than this are sorted in less time than finding their range takes.
const MIN_COUNTED_LEN: usize = 1 << 13;

/// The result of [`Tensor::mode`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mode<T: Element, D: Device> {
    /// The most frequent elements.
    pub values: Tensor<T, D>,
    /// How often each occurs.
    pub counts: Tensor<i64, D>,
}

/// In these methods all NaNs count as one value, and `-0.0` equals `0.0`.
impl<T: Real, D: Device> Tensor<T, D> {
    /// Marks the first element of each run of equal values along a sorted, non-empty axis.
    fn run_starts(&self, axis: usize) -> Result<Tensor<bool, D>> {
        let [earlier, later] = self.neighbours(axis);
        let first = self.narrowed(axis, 0..1).is_nan().ones_like();
        concat([first, earlier.not_equal(&later)? & !earlier.is_nan()], axis)
    }

    /// The distinct elements, and how often each occurs.
    fn runs(&self) -> Result<(Self, Tensor<i64, D>)> {
        if let Some((lowest, offsets, width)) = self.offsets_in_narrow_range()? {
            let counts = offsets.bincount(width)?;
            let present = counts.greater(0)?.true_positions()?;
            return Ok(((present.cast::<T>() + lowest).eval()?, counts.take(&present, 0)?));
        }
        let sorted = self.flatten()?.sort(0)?;
        let starts = if self.is_empty() {
            self.index_range(0, 0)?
        } else {
            sorted.run_starts(0)?.true_positions()?
        };
        let ends = concat([&starts, &self.index_range(self.numel() as i64, 1)?], 0)?;
        Ok((sorted.take(&starts, 0)?, ends.diff(0)?))
    }

    /// If these are many integers in a range that is narrow enough to count them by, returns the
    /// lowest, and each element's distance from it with the width of the range.
    #[allow(clippy::type_complexity, reason = "the callers take the parts apart at once")]
    fn offsets_in_narrow_range(&self) -> Result<Option<(T, Tensor<i64, D>, usize)>> {
        if T::DTYPE.is_float() || self.numel() < MIN_COUNTED_LEN {
            return Ok(None);
        }
        let ends = stack([self.min(..)?, self.max(..)?], 0)?.to_vec()?;
        let [lowest, highest] = [0, 1].map(|end| ends[end].to_i128().expect("it is an integer"));
        let width =
            usize::try_from(highest - lowest + 1).ok().filter(|&width| width <= self.numel() / 2);
        // A `u64` past the range of `i64` wraps round, and so does the lowest one.
        Ok(width.map(|width| {
            (ends[0], (self.cast::<i64>() - lowest as i64).with_index_bound(width), width)
        }))
    }

    /// The distinct elements, in ascending order. On a GPU, this call waits for the device to count
    /// them.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[7, 3], [7, 5]].unique()?, tensor![3, 5, 7]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "unique_values")]
    pub fn unique(&self) -> Result<Self> {
        call("unique", &[self]).run(|| Ok(self.runs()?.0))
    }

    /// The [`unique`](Self::unique) elements, and how often each occurs.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![7, 3, 7].unique_counts()?, (tensor![3, 7], tensor![1, 2]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("return_counts", "value_counts"))]
    pub fn unique_counts(&self) -> Result<(Self, Tensor<i64, D>)> {
        call("unique_counts", &[self]).run(|| self.runs())
    }

    /// The [`unique`](Self::unique) elements, and for each element of this tensor, its index among
    /// them.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (values, inverse) = tensor![7, 3, 7].unique_inverse()?;
    /// assert_eq!(inverse, tensor![1, 0, 1]);
    /// assert_eq!(values.take(&inverse, 0)?, tensor![7, 3, 7]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "return_inverse")]
    pub fn unique_inverse(&self) -> Result<(Self, Tensor<i64, D>)> {
        call("unique_inverse", &[self]).run(|| {
            let values = self.runs()?.0;
            let inverse = values.searchsorted(self)?.with_index_bound(values.numel());
            Ok((values, inverse))
        })
    }

    /// The most frequent element along `axis`, with its count. A tie goes to the smallest element,
    /// as in SciPy's `mode`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mode = tensor![[4, 1, 4], [3, 2, 1]].mode(1)?;
    /// assert_eq!((mode.values, mode.counts), (tensor![4, 1], tensor![2, 1]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `axis` is empty.
    pub fn mode(&self, axis: impl Position) -> Result<Mode<T, D>> {
        call("mode", &[self]).run(|| {
            let axis = self.axis(axis)?;
            if self.shape()[axis] == 0 {
                return Err(Error::argument(format!(
                    "axis {axis} of shape {:?} is empty",
                    self.shape()
                )));
            }
            let sorted = self.sort(axis)?;
            let position = self.index_range(0, self.shape()[axis])?.along_axis(axis, self.rank());
            let run_start = sorted.run_starts(axis)?.select(&position, 0)?.cummax(axis)?;
            let so_far = position - run_start + 1;
            let best = so_far.argmax(Keep(axis))?;
            Ok(Mode {
                values: sorted.take_along_axis(&best, axis)?.squeeze(axis)?,
                counts: so_far.take_along_axis(&best, axis)?.squeeze(axis)?,
            })
        })
    }
}

impl<T: Real, D: Device> Tensor<T, D> {
    /// Tests whether each element equals one of `candidates`. NaN equals nothing.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].isin(&tensor![3, 1])?, tensor![true, false, true]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "in1d")]
    pub fn isin(&self, candidates: &Self) -> Result<Tensor<bool, D>> {
        call("isin", &[self, candidates]).run(|| {
            self.check_same_device(candidates)?;
            Ok(self.wrap(candidates.flatten()?.sort(0)?.core.contains(&self.core)?))
        })
    }
}
