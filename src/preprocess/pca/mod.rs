//! Principal components.

mod scatter;

use self::scatter::{Scatter, blocks};
use super::centre::{Centring, centres};
use super::partial::incremental;
use super::partial::sealed::Sealed;
use super::state::State;
use super::step::{built_in, getters};
use super::summary::by_column;
use super::table;
use crate::base::call::call;
use crate::base::dtype::{Float, epsilon};
use crate::base::error::{Error, Result};
use crate::base::layout::Keep;
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;
use crate::{concat, linalg, tensor};

/// Projects rows onto the directions of their greatest variance. NaN is an error when fitting.
///
/// The largest element of each component is positive, as in scikit-learn. Fitting works in `f64`, and is
/// as accurate as a singular value decomposition of the centred table, also in pieces.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let pca = Pca::new(1).fit(&tensor![[-3.0, -4.0], [0.0, 0.0], [3.0, 4.0]])?;
/// assert!(pca.components().all_close(tensor![[0.6, 0.8]])?);
/// assert!(pca.transform(&tensor![[6.0, 8.0]])?.all_close(10.0)?);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Pca {
    components: usize,
    whitens: bool,
}

impl Pca {
    /// Keeps this many components.
    pub fn new(components: usize) -> Self {
        Self { components, whitens: false }
    }

    /// Whether each component is scaled to the variance 1.
    pub fn whiten(self, whitens: bool) -> Self {
        Self { whitens, ..self }
    }

    fn check_extents(&self, rows: usize, width: usize) -> Result<()> {
        if rows >= 2 && (1..=rows.min(width)).contains(&self.components) {
            return Ok(());
        }
        Err(Error::argument(format!(
            "{rows} rows of {width} columns do not have {} components",
            self.components
        )))
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let [rows, width] = table::to_fit(x)?;
        self.check_extents(rows, width)?;
        if rows / 10 >= width {
            return self.learn_from_summary(x);
        }
        table::refuse(x, !x.is_finite(), "which cannot be fitted; impute it first")?;
        if x.has_f64() {
            self.learn_by_svd::<T, _, _>(&x.cast::<f64>())
        } else {
            self.learn_by_svd::<T, _, _>(&x.cast::<f32>())
        }
    }

    fn learn_by_svd<T: Float, W: Float, D: Device>(&self, x: &Tensor<W, D>) -> Result<State> {
        // This mean is exact for a constant column.
        let mean = x.mean_std(0, 0)?.0;
        self.state::<T, W, D>(x.shape()[0] as f64, mean.cpu()?.cast(), &(x - &mean))
    }

    /// From a matrix with the singular values and right vectors of the centred table.
    fn state<T: Float, W: Float, D: Device>(
        &self,
        count: f64,
        mean: Tensor<f64>,
        factor: &Tensor<W, D>,
    ) -> Result<State> {
        let svd = linalg::svd(factor)?;
        let (values, directions) = (
            svd.s.cpu()?.cast::<f64>(),
            svd.vt.narrowed(0, 0..self.components).cpu()?.cast::<f64>(),
        );
        if values.get(0)?.is_infinite() {
            return Err(Error::argument("the table's spread is too wide to be held"));
        }
        let signs = directions.take_along_axis(&directions.abs().argmax(Keep(1))?, 1)?.sign();
        let (kept, root) = (values.narrowed(0, 0..self.components), (count - 1.0).sqrt());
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
        // Along a direction in which the table does not vary, whitening would blow up rounding: that
        // of the projection in `T`, of the mean, and of the direction itself.
        let [of_table, of_work] = [epsilon::<T>(), epsilon::<W>()];
        let blurs = factor.norm(0)?.cpu()?.cast::<f64>() * (of_table / root) + mean.abs() * of_work;
        let floors = directions.abs().matmul(&blurs)? + values.get(0)? / root * of_work;
        let spreads = (kept / root).maximum(floors)?;
        state.with("spreads", &spreads.equal(0.0)?.select(1.0, &spreads)?)
    }
}

impl Sealed for Pca {
    type Summary = Scatter;

    fn conclude<T: Float>(&self, Scatter { count, means, factor }: &Scatter) -> Result<State> {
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
    /// What the projections of the centred rows are divided by, unless all are 1.
    divisors: Option<Tensor<T, D>>,
}

impl<T: Float, D: Device> FittedPca<T, D> {
    getters! {
        /// Each column's mean.
        mean,
        /// The directions, as rows of length 1.
        components,
        /// The variance along each.
        explained_variance,
        /// Each one's share of all the variance.
        explained_variance_ratio,
        /// The singular values of the centred table that belong to them.
        singular_values,
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        let variances = state.get::<f64>("explained_variance")?.flatten()?;
        let by_component = |name| state.statistics(name, variances.shape(), device);
        let (means, wide) = (by_column(&state, "mean")?, |name| {
            state.statistics::<f64, _>(name, variances.shape(), &Cpu)
        });
        // Near the top of the range, centred rows are scaled down so that their projections cannot overflow.
        let reach = means
            .iter()
            .fold(wide("singular_values")?.max(..)?.item()?, |reach, mean| reach.max(mean.abs()));
        let unit = if T::of(16.0 * reach).is_finite() {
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
        let least_spread = variances.min(..)?.item()?.sqrt();
        let centres = centres::<T>(&means, std::iter::repeat(least_spread));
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
        table::check(x, self.mean.numel(), self.mean.device())?;
        let parts = blocks(x)?
            .into_iter()
            .map(|block| self.centring.apply(&block).matmul(&self.components.t()));
        let z = concat(parts.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(self.divisors.iter().fold(z, |z, divisors| z / divisors))
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        table::check(z, self.singular_values.numel(), self.mean.device())?;
        let z = self.divisors.iter().fold(z.clone(), |z, divisors| z * divisors);
        Ok(self.centring.undo(&z.matmul(&self.components)?))
    }
}

built_in!(Pca => FittedPca: Float, "strida.Pca", inverse);
incremental!(Pca => FittedPca);
