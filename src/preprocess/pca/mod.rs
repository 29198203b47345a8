//! Principal component analysis.
//!
//! The components are the right singular vectors of the centred table. A table with at least ten
//! times as many rows as columns, or one that arrives in chunks, is first reduced to a small matrix
//! with the same singular values and right vectors (see `scatter`). Any other table is decomposed
//! directly.

mod scatter;

use self::scatter::{Scatter, blocks};
use super::built_in::{built_in, getters};
use super::centre::{Centring, centres};
use super::matrix;
use super::partial::incremental;
use super::partial::sealed::Sealed;
use super::state::State;
use super::summary::by_column;
use crate::base::call::call;
use crate::base::dtype::{Float, epsilon};
use crate::base::error::{Error, Result};
use crate::base::layout::Keep;
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;
use crate::{concat, linalg, tensor};

/// Principal component analysis: projects rows onto the directions of greatest variance.
///
/// The element of largest magnitude in each component is positive, as in scikit-learn. If several
/// tie, the first of them is. Fitting uses `f64` where the device supports it. It is as accurate as a
/// singular value decomposition of the centred table, even when the table arrives in chunks.
///
/// Fitting needs at least two rows and only finite values. The number of components must be at
/// least 1, and at most the smaller of the numbers of rows and columns.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let pca = Pca::new(1).fit(&tensor![[-3.0, -4.0], [0.0, 0.0], [3.0, 4.0]])?;
/// assert!(pca.components().all_close(tensor![[0.6, 0.8]])?);
/// assert!(pca.transform(&tensor![[6.0, 8.0]])?.all_close(10.0)?);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("PCA", "IncrementalPCA"))]
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Pca {
    components: usize,
    /// If this is set, `components` is only the least that can be kept.
    share: Option<f64>,
    whitens: bool,
}

impl Pca {
    /// Creates a PCA that keeps this many components.
    #[doc(alias = "n_components")]
    pub fn new(components: usize) -> Self {
        Self { components, share: None, whitens: false }
    }

    /// Creates a PCA that keeps the fewest components that together explain more than this share of
    /// the variance, such as 0.95. Fitting fails unless the share lies between 0 and 1.
    pub fn by_variance(share: f64) -> Self {
        Self { share: Some(share), ..Self::new(1) }
    }

    /// Sets whether each output column is scaled to unit variance. Off by default.
    pub fn whiten(self, whitens: bool) -> Self {
        Self { whitens, ..self }
    }

    fn check_extents(&self, rows: usize, width: usize) -> Result<()> {
        if let Some(share) = self.share.filter(|&share| !(share > 0.0 && share < 1.0)) {
            return Err(Error::argument(format!(
                "the share of the variance must lie between 0 and 1, not {share}"
            )));
        } else if rows >= 2 && (1..=rows.min(width)).contains(&self.components) {
            return Ok(());
        }
        Err(Error::argument(format!(
            "{rows} rows of {width} columns do not have {} components",
            self.components
        )))
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let [rows, width] = matrix::to_fit(x)?;
        self.check_extents(rows, width)?;
        if rows / 10 >= width {
            return self.learn_from_summary(x);
        }
        matrix::reject_unsupported(x, !x.is_finite(), "which cannot be fitted; impute it first")?;
        if x.has_f64() {
            self.learn_by_svd::<T, _, _>(&x.cast::<f64>())
        } else {
            self.learn_by_svd::<T, _, _>(&x.cast::<f32>())
        }
    }

    fn learn_by_svd<T: Float, W: Float, D: Device>(&self, x: &Tensor<W, D>) -> Result<State> {
        // The mean from `mean_std` is exact for a constant column.
        let mean = x.mean_std(0, 0)?.0;
        self.state::<T, W, D>(x.shape()[0] as f64, mean.cpu()?.cast(), &(x - &mean))
    }

    /// Builds the fitted state from `factor`, a matrix with the same singular values and right
    /// singular vectors as the centred table.
    fn state<T: Float, W: Float, D: Device>(
        &self,
        count: f64,
        mean: Tensor<f64>,
        factor: &Tensor<W, D>,
    ) -> Result<State> {
        let svd = linalg::svd(factor)?;
        let values = svd.s.cpu()?.cast::<f64>();
        let explained = (&values / values.norm(..)?).square().cumsum(0)?.to_vec()?;
        let enough = |share: f64| {
            explained.partition_point(|&sum| sum <= share).min(explained.len() - 1) + 1
        };
        let components = self.share.map_or(self.components, enough);
        let directions = svd.vt.narrowed(0, 0..components).cpu()?.cast::<f64>();
        if values.get(0)?.is_infinite() {
            return Err(Error::argument("the table's spread is too wide to be held"));
        }
        // The two indicators of a binary category have equal and opposite loadings. Among elements
        // that tie but for rounding the first decides, so that every device finds the same sign.
        let is_largest =
            directions.abs().greater_equal(directions.abs().max(Keep(1))? * (1.0 - 1e-5))?;
        let signs =
            directions.take_along_axis(&is_largest.cast::<u8>().argmax(Keep(1))?, 1)?.sign();
        let (kept, root) = (values.narrowed(0, 0..components), (count - 1.0).sqrt());
        let state = State::of_width(Self::KIND, mean.numel())?
            .with_setting("whiten", self.whitens)?
            .with("mean", &mean)?
            .with("components", &(&directions * signs).contiguous()?)?
            .with("explained_variance", &(&kept / root).square())?
            .with("explained_variance_ratio", &(&kept / values.norm(..)?).square())?
            .with("singular_values", &kept)?;
        if !self.whitens {
            return Ok(state);
        }
        // Along a direction with no variance, whitening would amplify rounding errors. So each
        // divisor is at least the combined error of the projection in `T`, the mean and the
        // direction itself.
        let [table_epsilon, work_epsilon] = [epsilon::<T>(), epsilon::<W>()];
        let rounding_errors = factor.norm(0)?.cpu()?.cast::<f64>() * (table_epsilon / root)
            + mean.abs() * work_epsilon;
        let floors =
            directions.abs().matmul(&rounding_errors)? + values.get(0)? / root * work_epsilon;
        let spreads = (kept / root).maximum(floors)?;
        state.with("spreads", &spreads.equal(0.0)?.select(1.0, &spreads)?)
    }
}

impl Sealed for Pca {
    type Summary = Scatter;

    fn fitted_state<T: Float>(&self, Scatter { count, means, factor }: &Scatter) -> Result<State> {
        self.check_extents(*count as usize, means.len())?;
        self.state::<T, f64, _>(*count, Tensor::from_slice(means, [means.len()])?, factor)
    }
}

/// A [`Pca`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedPca<T: Float, D: Device> {
    state: State,
    mean: Tensor<T, D>,
    components: Tensor<T, D>,
    explained_variance: Tensor<T, D>,
    explained_variance_ratio: Tensor<T, D>,
    singular_values: Tensor<T, D>,
    centring: Centring<T, D>,
    /// The divisors of the projected columns, or `None` if all are 1.
    divisors: Option<Tensor<T, D>>,
}

impl<T: Float, D: Device> FittedPca<T, D> {
    getters! {
        /// Each column's mean.
        mean,
        /// The principal directions, as rows of unit length.
        components,
        /// The variance along each component.
        explained_variance,
        /// The fraction of the total variance that each component explains.
        explained_variance_ratio,
        /// The singular value of the centred table for each component.
        singular_values,
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        let variances = state.get::<f64>("explained_variance")?.flatten()?;
        let by_component = |name| state.statistics(name, variances.shape(), device);
        let (means, wide) = (by_column(&state, "mean")?, |name| {
            state.statistics::<f64, _>(name, variances.shape(), &Cpu)
        });
        // If values are near the maximum of `T`, centred rows are scaled down so that their
        // projections cannot overflow.
        let max_magnitude =
            means.iter().fold(wide("singular_values")?.max(..)?.item()?, |max_magnitude, mean| {
                max_magnitude.max(mean.abs())
            });
        let unit = if T::of(16.0 * max_magnitude).is_finite() {
            1
        } else {
            (2 * means.len().isqrt() + 2).next_power_of_two()
        } as f64;
        let divisors = match (state.setting::<bool>("whiten")?, state.has("spreads")) {
            (true, true) => Some(
                (wide("spreads")? / unit).cast().maximum(T::min_positive_value() * T::epsilon())?,
            ),
            (true, false) => Some((variances.sqrt() / unit).cast().maximum(T::epsilon())?),
            (false, _) => (unit > 1.0).then(|| tensor![T::of(unit.recip())]),
        };
        let min_spread = variances.min(..)?.item()?.sqrt();
        let centres = centres::<T>(&means, std::iter::repeat(min_spread));
        Ok(Self {
            mean: state.by_column("mean", device)?,
            components: state.statistics(
                "components",
                &[variances.numel(), state.width()?],
                device,
            )?,
            explained_variance: by_component("explained_variance")?,
            explained_variance_ratio: by_component("explained_variance_ratio")?,
            singular_values: by_component("singular_values")?,
            centring: Centring::new(Some(&centres), &vec![unit; means.len()], true, device)?,
            divisors: divisors.map(|divisors| divisors.to(device)?.eval()).transpose()?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.mean.numel(), self.mean.device())?;
        let parts = blocks(x)?
            .into_iter()
            .map(|block| self.centring.apply(&block).matmul(&self.components.t()));
        let z = concat(parts.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(self.divisors.iter().fold(z, |z, divisors| z / divisors))
    }

    fn names(&self, _inputs: &[String]) -> Result<Vec<String>> {
        Ok((0..self.singular_values.numel()).map(|number| format!("pca{number}")).collect())
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.singular_values.numel(), self.mean.device())?;
        let z = self.divisors.iter().fold(z.clone(), |z, divisors| z * divisors);
        Ok(self.centring.undo(&z.matmul(&self.components)?))
    }
}

built_in!(Pca => FittedPca: Float, "strida.Pca", inverse);
incremental!(Pca => FittedPca);
