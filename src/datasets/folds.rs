//! Cross-validation.

use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::{Tensor, concat};

/// K-fold cross-validation: divides the samples into `k` folds, and uses each fold once as the test
/// set. The first `samples % k` folds have one extra sample.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let first = KFold::new(2).split(5, &Cpu)?.next().unwrap()?;
/// assert_eq!((first.train, first.test), (tensor![3, 4], tensor![0, 1, 2]));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct KFold {
    folds: usize,
    seed: Option<u64>,
}

/// The sample indices of one train/test split, for [`Dataset::take`](super::Dataset::take) or
/// [`Tensor::take`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold<D: Device> {
    /// The indices of the samples in all other folds.
    pub train: Tensor<i64, D>,
    /// The indices of the samples in this fold.
    pub test: Tensor<i64, D>,
}

impl KFold {
    /// Creates `k` folds of consecutive samples.
    #[doc(alias = "n_splits")]
    pub fn new(k: usize) -> Self {
        Self { folds: k, seed: None }
    }

    /// Shuffles the samples with this seed before dividing them into folds.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Returns an iterator over the `k` splits of `samples` samples, with their indices on
    /// `device`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `k` is less than 2 or greater than `samples`.
    pub fn split<D: Device>(
        &self,
        samples: usize,
        device: &D,
    ) -> Result<impl ExactSizeIterator<Item = Result<Fold<D>>> + use<D>> {
        call("split", &[]).run(|| {
            let folds = self.folds;
            if !(2..=samples).contains(&folds) {
                return Err(Error::argument(format!(
                    "{samples} samples do not make {folds} folds; it takes at least 2"
                )));
            }
            let order = match self.seed {
                Some(seed) => Rng::new(seed).permutation(samples),
                None => Tensor::arange(0, samples as i64, 1),
            };
            let order = order?.to(device)?;
            let start = move |fold: usize| fold * (samples / folds) + fold.min(samples % folds);
            Ok((0..folds).map(move |fold| {
                let others = [
                    order.narrowed(0, 0..start(fold)),
                    order.narrowed(0, start(fold + 1)..samples),
                ];
                let train = concat(others, 0)?.with_index_bound(samples);
                Ok(Fold { train, test: order.narrowed(0, start(fold)..start(fold + 1)) })
            }))
        })
    }
}

/// Cross-validation for samples in order of time: each split trains on the past, and tests on the
/// samples that follow. The test sets are consecutive, and the last one ends with the last sample.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let last = TimeSeriesSplit::new(2).gap(1).split(6, &Cpu)?.last().unwrap()?;
/// assert_eq!((last.train, last.test), (tensor![0, 1, 2], tensor![4, 5]));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TimeSeriesSplit {
    splits: usize,
    gap: usize,
    test_size: Option<usize>,
    max_train_size: usize,
}

impl TimeSeriesSplit {
    /// Creates `k` splits, whose test sets each have `1 / (k + 1)` of the samples, rounded down.
    #[doc(alias = "n_splits")]
    pub fn new(k: usize) -> Self {
        Self { splits: k, gap: 0, test_size: None, max_train_size: usize::MAX }
    }

    /// Leaves this many samples out between each training set and its test set.
    pub fn gap(self, gap: usize) -> Self {
        Self { gap, ..self }
    }

    /// Sets the number of samples in each test set.
    pub fn test_size(self, samples: usize) -> Self {
        Self { test_size: Some(samples), ..self }
    }

    /// Keeps only this many of the latest samples in each training set.
    pub fn max_train_size(self, samples: usize) -> Self {
        Self { max_train_size: samples, ..self }
    }

    /// Returns an iterator over the splits of `samples` samples, with their indices on `device`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `k` is less than 2, or if a training or test set would be empty.
    pub fn split<D: Device>(
        &self,
        samples: usize,
        device: &D,
    ) -> Result<impl ExactSizeIterator<Item = Result<Fold<D>>> + use<D>> {
        call("split", &[]).run(|| {
            let Self { splits, gap, max_train_size, .. } = *self;
            let tested = self.test_size.unwrap_or(samples / splits.saturating_add(1));
            let first = samples.saturating_sub(tested.saturating_mul(splits));
            if splits < 2 || tested == 0 || first <= gap || max_train_size == 0 {
                return Err(Error::argument(format!(
                    "{samples} samples do not make {splits} splits with {tested} to test, a gap of {gap} and some to train on; it takes at least 2"
                )));
            }
            let all = Tensor::arange(0, samples as i64, 1)?.to(device)?;
            Ok((0..splits).map(move |split| {
                let start = first + split * tested;
                let train = all.narrowed(0, (start - gap).saturating_sub(max_train_size)..start - gap);
                Ok(Fold { train, test: all.narrowed(0, start..start + tested) })
            }))
        })
    }
}
