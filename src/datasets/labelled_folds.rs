//! Cross-validation that follows a label of each sample: its class, or its group.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dealer::{Dealer, class_sizes};
use super::folds::Fold;
use crate::base::call::call;
use crate::base::dtype::Real;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::Tensor;

/// Each sample's position among the sorted distinct labels, and the number of those.
fn codes<Y: Real, D: Device>(labels: &Tensor<Y, D>) -> Result<(Vec<i64>, usize)> {
    if !labels.is_vector() {
        return Err(Error::argument(format!(
            "the labels must be a vector, not of shape {:?}",
            labels.shape()
        )));
    } else if let Some(at) = labels.is_nan().first_true()? {
        return Err(Error::argument(format!("the label of sample {} is NaN", at[0])));
    }
    let (distinct, codes) = labels.unique_inverse()?;
    Ok((codes.to_vec()?, distinct.numel()))
}

/// The splits for which sample `i` is tested in fold `assigned[i]`.
fn splits<D: Device>(
    assigned: Vec<usize>,
    folds: usize,
    device: D,
) -> impl ExactSizeIterator<Item = Result<Fold<D>>> {
    (0..folds).map(move |fold| {
        let (test, train): (Vec<i64>, Vec<i64>) =
            (0..assigned.len() as i64).partition(|&at| assigned[at as usize] == fold);
        let upload = |indices: Vec<i64>| {
            Tensor::from_slice(&indices, [indices.len()])?
                .with_index_bound(assigned.len())
                .to(&device)
        };
        Ok(Fold { train: upload(train)?, test: upload(test)? })
    })
}

/// Like [`KFold`](super::KFold), but each fold has the same share of each class, to within a sample.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let first = StratifiedKFold::new(2).split(&tensor![0, 0, 0, 0, 1, 1])?.next().unwrap()?;
/// assert_eq!((first.train, first.test), (tensor![2, 3, 5], tensor![0, 1, 4]));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct StratifiedKFold {
    folds: usize,
    seed: Option<u64>,
}

impl StratifiedKFold {
    /// Creates `k` folds, which take the samples of each class in order.
    #[doc(alias = "n_splits")]
    pub fn new(k: usize) -> Self {
        Self { folds: k, seed: None }
    }

    /// Shuffles the samples of each class with this seed.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Returns an iterator over the `k` splits, with their indices on the device of `classes`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `classes` is not a vector or has NaN, if `k` is less than 2, or if
    /// no class has `k` samples.
    pub fn split<Y: Real, D: Device>(
        &self,
        classes: &Tensor<Y, D>,
    ) -> Result<impl ExactSizeIterator<Item = Result<Fold<D>>> + use<Y, D>> {
        call("split", &[classes]).run(|| {
            let (codes, count) = codes(classes)?;
            let sizes = class_sizes(&codes, count);
            let largest = sizes.iter().map(|class| class.1).max().unwrap_or(0);
            if !(2..=largest).contains(&self.folds) {
                let folds = self.folds;
                return Err(Error::argument(format!("classes of at most {largest} samples do not make {folds} folds; it takes at least 2")));
            }
            let order = match self.seed {
                Some(seed) => Rng::new(seed).permutation(codes.len())?.to_vec()?,
                None => (0..codes.len() as i64).collect(),
            };
            let (mut dealer, mut assigned) = (Dealer::new(&sizes, self.folds, None), vec![0; codes.len()]);
            order.iter().for_each(|&at| assigned[at as usize] = dealer.deal(codes[at as usize] as usize));
            Ok(splits(assigned, self.folds, classes.device().clone()))
        })
    }
}

/// Cross-validation in which all samples of a group, such as one patient's, are in the same fold.
/// The largest group goes first, and each goes to the fold that has the fewest samples so far.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let first = GroupKFold::new(2).split(&tensor![7, 8, 7, 9])?.next().unwrap()?;
/// assert_eq!((first.train, first.test), (tensor![1, 3], tensor![0, 2]));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct GroupKFold {
    folds: usize,
}

impl GroupKFold {
    /// Creates `k` folds.
    #[doc(alias = "n_splits")]
    pub fn new(k: usize) -> Self {
        Self { folds: k }
    }

    /// Returns an iterator over the `k` splits, with their indices on the device of `groups`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `groups` is not a vector or has NaN, or if `k` is less than 2 or
    /// greater than the number of groups.
    pub fn split<Y: Real, D: Device>(
        &self,
        groups: &Tensor<Y, D>,
    ) -> Result<impl ExactSizeIterator<Item = Result<Fold<D>>> + use<Y, D>> {
        call("split", &[groups]).run(|| {
            let ((codes, count), folds) = (codes(groups)?, self.folds);
            if !(2..=count).contains(&folds) {
                return Err(Error::argument(format!(
                    "{count} groups do not make {folds} folds; it takes at least 2"
                )));
            }
            let mut by_size = BinaryHeap::from_iter(
                class_sizes(&codes, count).into_iter().map(|(group, size)| (size, group)),
            );
            let (mut loads, mut fold_of) =
                (BinaryHeap::from_iter((0..folds).map(|fold| Reverse((0, fold)))), vec![0; count]);
            while let (Some((size, group)), Some(mut lightest)) = (by_size.pop(), loads.peek_mut())
            {
                (fold_of[group], lightest.0.0) = (lightest.0.1, lightest.0.0 + size);
            }
            Ok(splits(
                codes.iter().map(|&code| fold_of[code as usize]).collect(),
                folds,
                groups.device().clone(),
            ))
        })
    }
}
