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
