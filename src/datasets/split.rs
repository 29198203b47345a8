//! Train/test splits.

use super::Dataset;
use crate::base::call::call;
use crate::base::dtype::{Element, Real};
use crate::base::error::{Error, Result};
use crate::base::sort::sorted_by;
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::Tensor;

/// A training set and a test set.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub struct Split<X: Element, Y: Element, D: Device> {
    pub train: Dataset<X, Y, D>,
    pub test: Dataset<X, Y, D>,
}

/// How [`train_test_split_with`] picks the test samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct SplitOptions {
    keeps_order: bool,
    stratifies: bool,
}

impl SplitOptions {
    /// Creates the default options: shuffled, and not stratified.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the test samples are picked at random. If not, the last samples are the test
    /// set.
    pub fn shuffle(self, shuffles: bool) -> Self {
        Self { keeps_order: !shuffles, ..self }
    }

    /// Sets whether each class keeps its proportion in both parts. The targets must be a vector,
    /// and each distinct value is a class.
    pub fn stratify(self, stratifies: bool) -> Self {
        Self { stratifies, ..self }
    }
}

/// Shuffles the samples, and puts the fraction `test_size` of them in the test set. The count is
/// rounded up, as in scikit-learn.
///
/// A seed gives the same split on every device.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let (x, y) = (Tensor::<f32>::zeros([10, 3])?, Tensor::<i64>::zeros([10])?);
/// let split = train_test_split(&x, &y, 0.25, 7)?;
/// assert_eq!((split.train.n_samples(), split.test.n_samples()), (7, 3));
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if either part would be empty. [`Error::ShapeMismatch`] if `features`
/// and `targets` have different numbers of samples.
#[doc(alias = "random_split")]
pub fn train_test_split<X: Element, Y: Real, D: Device>(
    features: &Tensor<X, D>,
    targets: &Tensor<Y, D>,
    test_size: f64,
    seed: u64,
) -> Result<Split<X, Y, D>> {
    train_test_split_with(features, targets, test_size, seed, SplitOptions::new())
}

/// Like [`train_test_split`], with options to keep the order or to stratify by class.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let labels = tensor![0, 0, 0, 0, 0, 0, 1, 1, 1];
/// let options = SplitOptions::new().stratify(true);
/// let split = train_test_split_with(&labels, &labels, 0.33, 7, options)?;
/// assert_eq!(split.test.targets.sort(0)?, tensor![0, 0, 1]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The errors of [`train_test_split`]. A stratified split also returns [`Error::InvalidArgument`]
/// if the targets are not a vector, a class has only one sample, or a part has fewer samples than
/// there are classes.
pub fn train_test_split_with<X: Element, Y: Real, D: Device>(
    features: &Tensor<X, D>,
    targets: &Tensor<Y, D>,
    test_size: f64,
    seed: u64,
    options: SplitOptions,
) -> Result<Split<X, Y, D>> {
    call("train_test_split", &[features, targets]).run(|| {
        let data = Dataset::new(features, targets)?;
        let (all, tested) =
            (data.n_samples(), (test_size * data.n_samples() as f64).ceil() as usize);
        if !(1..all).contains(&tested) {
            return Err(Error::argument(format!(
                "a test size of {test_size} leaves one part of {all} samples empty"
            )));
        }
        let mut rng = Rng::new(seed);
        let order = match options.keeps_order {
            true => features.index_range(0, all)?,
            false => rng.permutation(all)?.to(features.device())?,
        };
        let [train, test] = if options.stratifies {
            let is_trained = by_class(&targets.take(&order, 0)?, all - tested, &mut rng)?;
            [order.filter(&is_trained)?, order.filter(&!is_trained)?]
        } else {
            [order.narrowed(0, 0..all - tested), order.narrowed(0, all - tested..all)]
        };
        Ok(Split { train: data.take(&train)?, test: data.take(&test)? })
    })
}

/// Returns a mask that selects `wanted` samples: the first ones of each class, in proportion to the
/// class's size.
fn by_class<Y: Real, D: Device>(
    labels: &Tensor<Y, D>,
    wanted: usize,
    rng: &mut Rng,
) -> Result<Tensor<bool, D>> {
    let reject_unsupported = |reason: String| Err(Error::argument(reason));
    if !labels.is_vector() {
        return reject_unsupported(format!(
            "to stratify, the targets must be a vector, not of shape {:?}",
            labels.shape()
        ));
    }
    let (classes, counts) = labels.unique_counts()?;
    let sizes: Vec<u128> = counts.to_vec()?.into_iter().map(|size| size as u128).collect();
    if let Some(singleton) = sizes.iter().position(|&size| size < 2) {
        return reject_unsupported(format!(
            "the class {} has one sample, which cannot be in both parts",
            classes.get(singleton)?
        ));
    }
    let smaller = wanted.min(labels.numel() - wanted);
    if smaller < sizes.len() {
        return reject_unsupported(format!(
            "a part of {smaller} samples cannot hold all {} classes",
            sizes.len()
        ));
    }
    // Largest remainder method: each class gets its share rounded down, and the classes with the
    // largest remainders get one more. The seed breaks ties.
    let (all, wanted) = (labels.numel() as u128, wanted as u128);
    let mut quotas: Vec<u128> = sizes.iter().map(|size| size * wanted / all).collect();
    let classes: Vec<usize> =
        rng.permutation(sizes.len())?.iter()?.map(|&class| class as usize).collect();
    let remainder = |class: usize| sizes[class] * wanted % all;
    let missing = wanted - quotas.iter().sum::<u128>();
    sorted_by(&classes, |&a, &b| remainder(b).cmp(&remainder(a)))
        .take(missing as usize)
        .for_each(|&class| quotas[class] += 1);

    let quotas =
        Tensor::from_vec(quotas.iter().map(|&quota| quota as i64).collect(), [sizes.len()])?
            .to(labels.device())?;
    let limits = (counts.cumsum(0)? - &counts + quotas).repeat_each(&counts, 0)?;
    let mut mask = limits.cast::<bool>().zeros_like();
    mask.put(&labels.argsort(0)?, labels.index_range(0, labels.numel())?.less(limits)?, 0)?;
    Ok(mask)
}
