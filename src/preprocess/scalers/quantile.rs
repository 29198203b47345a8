//! Mapping each column onto a uniform or a normal distribution, by its quantiles.

use std::f64::consts::{SQRT_2, TAU};
use std::marker::PhantomData;

use super::wide::{Wide, in_wide};
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::built_in::{built_in, same_names};
use crate::preprocess::impute::Gaps;
use crate::preprocess::matrix;
use crate::preprocess::state::State;
use crate::tensor::{Side, Tensor};

/// A normal output stops at the quantiles this far from 0 and 1, which is at about ±5.2.
const TAIL: f64 = 1e-7;

/// The distribution that a [`QuantileTransformer`] gives its columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputDistribution {
    /// Uniform from 0 to 1.
    #[default]
    Uniform,
    /// Normal, with mean 0 and standard deviation 1.
    Normal,
}

/// Replaces each value with its rank among the fitted values, as a share from 0 to 1. That spreads
/// out a skewed column, and pulls in its outliers. NaN is skipped when fitting, and stays NaN.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let z = QuantileTransformer::new().fit_transform(&tensor![[1.0], [1000.0], [2.0]])?;
/// assert_eq!(z, tensor![[0.0], [1.0], [0.5]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct QuantileTransformer {
    quantiles: usize,
    distribution: OutputDistribution,
}

impl Default for QuantileTransformer {
    fn default() -> Self {
        Self { quantiles: 1000, distribution: OutputDistribution::default() }
    }
}

impl QuantileTransformer {
    /// Creates a transformer with 1,000 quantiles and a uniform output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many quantiles describe a column. There are never more than rows.
    pub fn n_quantiles(self, quantiles: usize) -> Self {
        Self { quantiles, ..self }
    }

    /// Sets the distribution of the output.
    pub fn output_distribution(self, distribution: OutputDistribution) -> Self {
        Self { distribution, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let Gaps { rows, counts } = Gaps::of(x)?;
        if self.quantiles == 0 {
            return Err(Error::argument("it needs at least one quantile"));
        }
        matrix::reject_unsupported(x, x.is_inf(), "which cannot be fitted")?;
        // A last bit decides whether a quantile ties with its neighbour, and so the rank of a repeated
        // value. This arithmetic therefore follows NumPy's order of operations.
        let len = self.quantiles.min(rows);
        let share = |at: usize| {
            if at > 0 && at == len - 1 {
                1.0
            } else {
                at as f64 * (1.0 / (len - 1).max(1) as f64) * 100.0 / 100.0
            }
        };
        let positions: Vec<f64> = counts
            .iter()
            .flat_map(|count| (0..len).map(move |at| (count - 1.0).max(0.0) * share(at)))
            .collect();
        let ranks = positions
            .iter()
            .flat_map(|position| [position.floor() as usize, position.ceil() as usize]);
        let ranks = matrix::indices(ranks, x.device())?.reshape([counts.len(), 2 * len])?;
        let neighbours = matrix::downloaded(x.t().sort(1)?.take_along_axis(&ranks, 1))?;
        let quantiles = neighbours.chunks(2).zip(&positions).map(|(pair, position)| {
            let (half_gap, part) = (pair[1] / 2.0 - pair[0] / 2.0, position.fract());
            if part < 0.5 {
                pair[0] + half_gap * (2.0 * part)
            } else {
                pair[1] - half_gap * (2.0 - 2.0 * part)
            }
        });
        State::of_width(Self::KIND, counts.len())?
            .with("quantiles", &Tensor::from_vec(quantiles.collect(), [counts.len(), len])?)?
            .with_setting("normal", self.distribution == OutputDistribution::Normal)
    }
}

/// A [`QuantileTransformer`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedQuantileTransformer<T: Float, D: Device> {
    state: State,
    /// A row for each column.
    quantiles: Wide<D>,
    is_normal: bool,
    element: PhantomData<T>,
}

impl<T: Float, D: Device> FittedQuantileTransformer<T, D> {
    /// Returns the quantiles on the host, with a column for each column of the table.
    pub fn quantiles(&self) -> Result<Tensor<f64>> {
        Ok(self.state.get("quantiles")?.t())
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let len = state.get::<f64>("quantiles")?.shape().last().map_or(1, |&len| len.max(1));
        let quantiles = Wide::new(
            &state.statistics("quantiles", &[state.width()?, len], &crate::Cpu)?,
            device,
        )?;
        Ok(Self { quantiles, is_normal: state.setting("normal")?, state, element: PhantomData })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, self.quantiles.device())?;
        in_wide!(&self.quantiles, quantiles => Ok(ranks(quantiles, &x.t().cast(), self.is_normal)?.t().cast()))
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.state.width()?, self.quantiles.device())?;
        in_wide!(&self.quantiles, quantiles => Ok(values(quantiles, &z.t().cast(), self.is_normal)?.t().cast()))
    }
}

/// The quantiles at `places`, which are clamped to each row.
fn pick<W: Float, D: Device>(
    quantiles: &Tensor<W, D>,
    places: Tensor<i64, D>,
) -> Result<Tensor<W, D>> {
    let len = quantiles.shape()[1];
    quantiles.take_along_axis(&places.clip(0, len as i64 - 1)?.with_index_bound(len), 1)
}

/// Transforms `x`, which has a row for each column of the table.
fn ranks<W: Float, D: Device>(
    quantiles: &Tensor<W, D>,
    x: &Tensor<W, D>,
    is_normal: bool,
) -> Result<Tensor<W, D>> {
    let (x, len, half) = (x.contiguous()?, quantiles.shape()[1], W::of(0.5));
    let (below, up_to) =
        (quantiles.searchsorted(&x)?, quantiles.searchsorted_with(&x, Side::Right)?);
    let (low, high) = (pick(quantiles, &below - 1)? * half, pick(quantiles, below.clone())? * half);
    // A value that equals several quantiles gets the middle of their ranks.
    let tied = (&below + &up_to - 1).cast::<W>() * half;
    let between = (&below - 1).cast::<W>() + (&x * half - &low) / (high - &low);
    let share = up_to.greater(&below)?.select(tied, between)? / W::of((len - 1).max(1) as f64);

    let (least, largest) = (quantiles.narrowed(1, 0..1), quantiles.narrowed(1, len - 1..len));
    let margin = (&largest - &least).minimum(W::one())? * W::of(if is_normal { TAIL } else { 0.0 });
    let share = x.greater_equal(largest - &margin)?.select(W::one(), share)?;
    let share = x.less_equal(&least + margin)?.select(W::zero(), share)?;
    let share = (x.is_nan() | least.is_nan()).select(W::nan(), share)?.eval()?;
    if is_normal { normal_quantile(&share) } else { Ok(share) }
}

/// Inverts the normal distribution function. The first guess is formula 26.2.22 of Abramowitz and
/// Stegun, which is good to 0.003, and each of Halley's steps cubes its error.
fn normal_quantile<W: Float, D: Device>(share: &Tensor<W, D>) -> Result<Tensor<W, D>> {
    let c = W::of;
    let share = share.clip(c(TAIL - f64::EPSILON), c(1.0 - (TAIL - f64::EPSILON)))?;
    let tail = share.minimum(-&share + c(1.0))?;
    let t = (tail.log() * c(-2.0)).sqrt();
    let mut z =
        &t - (&t * c(0.27061) + c(2.30753)) / ((&t * c(0.04481) + c(0.99229)) * &t + c(1.0));
    for _ in 0..2 {
        let step = ((&z / c(SQRT_2)).erfc() * c(0.5) - &tail)
            * (z.square() * c(0.5)).exp()
            * c(TAU.sqrt());
        z = &z + &step / (&z * &step * c(-0.5) + c(1.0));
    }
    Ok(z * (share - c(0.5)).sign())
}

fn values<W: Float, D: Device>(
    quantiles: &Tensor<W, D>,
    z: &Tensor<W, D>,
    is_normal: bool,
) -> Result<Tensor<W, D>> {
    let (c, mut share) = (W::of, z.clone());
    if is_normal {
        share = (z / c(-SQRT_2)).erfc() * c(0.5);
        share = share
            .less(c(TAIL))?
            .select(c(0.0), share.greater(c(1.0 - TAIL))?.select(c(1.0), &share)?)?;
    }
    let position =
        (share.clip(c(0.0), c(1.0))? * c((quantiles.shape()[1] - 1) as f64)).contiguous()?;
    let (low, high) =
        (pick(quantiles, position.floor().cast())?, pick(quantiles, position.ceil().cast())?);
    let half_step = (high * c(0.5) - &low * c(0.5)) * (&position - position.floor());
    Ok(low + &half_step + &half_step)
}

built_in!(QuantileTransformer => FittedQuantileTransformer: Float, "strida.QuantileTransformer", inverse);
same_names!(FittedQuantileTransformer: Float);
