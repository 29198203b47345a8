//! Synthetic data sets, generated on the target device. Only exactly rounded operations are used,
//! so a seed gives the same bits on every device.

use super::Dataset;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::Tensor;

/// How far each cluster lies from the origin on each informative feature, in standard deviations.
const SEPARATION: f64 = 1.5;

/// Draws normal samples around `centers`, divided evenly among them and in random order. Each
/// target is the index of the sample's centre.
fn around<T: Float, D: Device>(
    centers: &Tensor<T, D>,
    samples: usize,
    std: f64,
    rng: &mut Rng,
) -> Result<Dataset<T, i64, D>> {
    let (device, [count, features]) = (centers.device(), centers.matrix_shape()?);
    let targets =
        (rng.permutation(samples)?.to(device)? % count as i64).eval()?.with_index_bound(count);
    let noise = rng.normal([samples, features], 0.0, std)?.to(device)?;
    Ok(Dataset { features: (centers.take(&targets, 0)? + noise).eval()?, targets })
}

/// Generates isotropic Gaussian clusters of equal size with standard deviation `std`.
///
/// Returns the data set and the centres, whose coordinates lie between -10 and 10.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let (blobs, centers) = make_blobs::<f32, _>(300, 8, 3, 1.0, 7, &Cpu)?;
/// assert_eq!(blobs.features.cdist(&centers)?.argmin(1)?, blobs.targets);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `centers` is 0, or if `std` is negative or not finite.
#[allow(clippy::type_complexity, reason = "an alias would only hide the two parts")]
pub fn make_blobs<T: Float, D: Device>(
    samples: usize,
    features: usize,
    centers: usize,
    std: f64,
    seed: u64,
    device: &D,
) -> Result<(Dataset<T, i64, D>, Tensor<T, D>)> {
    call("make_blobs", &[]).run(|| {
        if centers == 0 {
            return Err(Error::argument("it needs at least one centre"));
        }
        let mut rng = Rng::new(seed);
        let centers = rng.uniform([centers, features], -10.0, 10.0)?.to(device)?.eval()?;
        Ok((around(&centers, samples, std, &mut rng)?, centers))
    })
}

/// Generates classes of equal size. Each class consists of Gaussian clusters at corners of a
/// hypercube, as in scikit-learn.
///
/// The first `informative` features span the hypercube, and the others are noise. No two classes
/// have the same mean.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let data = make_classification::<f32, _>(600, 20, 3, 2, 5, 7, &Cpu)?;
/// assert_eq!((data.n_samples(), data.n_features()), (600, 20));
/// assert_eq!(data.targets.bincount(0)?, tensor![200, 200, 200]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `informative` exceeds `features`, or if
/// `classes * clusters_per_class` is 0 or exceeds the `2^informative` corners.
pub fn make_classification<T: Float, D: Device>(
    samples: usize,
    features: usize,
    classes: usize,
    clusters_per_class: usize,
    informative: usize,
    seed: u64,
    device: &D,
) -> Result<Dataset<T, i64, D>> {
    call("make_classification", &[]).run(|| {
        let clusters = classes.saturating_mul(clusters_per_class);
        let bits = (usize::BITS - clusters.wrapping_sub(1).leading_zeros()) as usize;
        if clusters == 0 || bits >= 63 || bits > informative || informative > features {
            let reason = format!(
                "{classes} classes of {clusters_per_class} clusters need as many corners of a cube, which {informative} informative features of {features} do not give"
            );
            return Err(Error::argument(reason));
        }
        let (mut rng, range) =
            (Rng::new(seed), |len: usize| Tensor::arange(0, len as i64, 1)?.to(device));
        // The clusters of a class get consecutive corner numbers, whose bits give the signs of the
        // first features. The other informative features get random signs, shared by the whole
        // class.
        let (cluster, feature) = (range(clusters)?, range(features)?);
        let class = (&cluster % classes as i64).with_index_bound(classes);
        let corner = &class * clusters_per_class as i64 + cluster / classes as i64;
        let by_number = (corner.unsqueeze(1)?.bitwise_right_shift(&feature)? & 1).cast::<bool>();
        let by_chance = rng.bernoulli([classes, features], 0.5)?.to(device)?.take(&class, 0)?;
        let sides = feature
            .less(bits as i64)?
            .select(by_number, by_chance)?
            .select(T::of(SEPARATION), T::of(-SEPARATION))?;
        let centers = feature.less(informative as i64)?.select(sides, T::zero())?.eval()?;
        let data = around(&centers, samples, 1.0, &mut rng)?;
        Ok(Dataset {
            targets: (&data.targets % classes as i64).eval()?.with_index_bound(classes),
            ..data
        })
    })
}

/// Generates a linear regression problem, and returns the data set and the true weights.
///
/// The features are standard normal. Each target is a weighted sum of the features, plus normal
/// noise with standard deviation `noise`. The first `informative` weights lie between 1 and 100,
/// and the others are 0.
///
/// ```
/// # use strida::{datasets::*, prelude::*};
/// let (data, weights) = make_regression::<f64, _>(50, 4, 2, 0.0, 7, &Cpu)?;
/// assert!(data.features.dot(&weights)?.all_close(&data.targets)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `informative` exceeds `features`, or if `noise` is negative or not
/// finite.
#[allow(clippy::type_complexity, reason = "an alias would only hide the two parts")]
pub fn make_regression<T: Float, D: Device>(
    samples: usize,
    features: usize,
    informative: usize,
    noise: f64,
    seed: u64,
    device: &D,
) -> Result<(Dataset<T, T, D>, Tensor<T, D>)> {
    call("make_regression", &[]).run(|| {
        if informative > features {
            return Err(Error::argument(format!(
                "{informative} informative features are more than all {features}"
            )));
        }
        let mut rng = Rng::new(seed);
        let x = rng.normal::<T>([samples, features], 0.0, 1.0)?.to(device)?.eval()?;
        let weights = rng
            .uniform::<T>([informative], 1.0, 100.0)?
            .to(device)?
            .pad([(0, features - informative)])?;
        let errors = rng.normal([samples], 0.0, noise)?.to(device)?;
        // A matrix product sums in a different order on each device, so the terms are added
        // pairwise here in a fixed order.
        let mut terms = (&x * &weights).narrowed(1, 0..informative);
        while let width @ 2.. = terms.shape()[1] {
            let upper =
                terms.narrowed(1, width.div_ceil(2)..width).pad([(0, 0), (0, width % 2)])?;
            terms = (terms.narrowed(1, 0..width.div_ceil(2)) + upper).eval()?;
        }
        Ok((Dataset { features: x, targets: (terms.sum(1)? + errors).eval()? }, weights))
    })
}
