//! The Yeo-Johnson and Box-Cox transforms, which make a skewed column more nearly normal.
//!
//! Both are `expm1(p * l) / p` of a logarithm `l`. For Box-Cox, `l` is `log(x)` and `p` is lambda.
//! For Yeo-Johnson, `l` is `log1p(|x|)` with the sign of `x`, and `p` is lambda, or lambda minus 2
//! where `x` is negative.
//!
//! A column far from zero, such as years, gets an extreme lambda, and that formula then overflows or
//! rounds every row to one value. Subtracting the column's mean from `l` avoids both. It only
//! scales and shifts the result, which standardising undoes.

use std::marker::PhantomData;

use super::wide::{Wide, in_wide};
use crate::base::call::call;
use crate::base::dtype::{Float, epsilon};
use crate::base::error::Result;
use crate::device::Device;
use crate::preprocess::built_in::{built_in, same_names};
use crate::preprocess::matrix::{self, downloaded};
use crate::preprocess::state::State;
use crate::preprocess::summary::by_column;
use crate::tensor::Tensor;

/// The family of functions that a [`PowerTransformer`] chooses from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PowerMethod {
    /// For values of any sign.
    #[default]
    YeoJohnson,
    /// For positive values only.
    BoxCox,
}

/// Makes each column more nearly normal, by the power of greatest likelihood, and then standardises
/// it. NaN is skipped when fitting, and stays NaN.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let x = tensor![[1.0_f64], [10.0], [100.0]];
/// let fitted = PowerTransformer::new().method(PowerMethod::BoxCox).fit(&x)?;
/// assert!(fitted.lambdas()?.item()?.abs() < 1e-6); // the logarithm
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PowerTransformer {
    method: PowerMethod,
    keeps_scale: bool,
}

/// The rows of a matrix of parameters. The result is `factor * expm1(power * (l - centre)) / power +
/// offset`, with the first four rows where `l` is not negative and the next four where it is.
const PARAMETERS: usize = 8;

/// One column's function.
#[derive(Clone, Copy)]
struct Curve {
    is_box_cox: bool,
    lambda: f64,
    /// The mean of `l` if all values lie on one branch of the function, and otherwise 0.
    centre: f64,
    mean: f64,
    scale: f64,
}

impl Curve {
    fn power(&self, is_negative: bool) -> f64 {
        let power = if is_negative && !self.is_box_cox { self.lambda - 2.0 } else { self.lambda };
        // The limit at 0 is `l` itself, and a tiny power gives that to full precision.
        if power.abs() < 1e-19 { 1e-19 } else { power }
    }

    fn parameters(&self) -> [f64; PARAMETERS] {
        let own = self.power(self.centre < 0.0);
        let branch = |is_negative: bool| {
            // The other branch must meet the shifted one at zero.
            let (centre, factor, offset) =
                match self.is_box_cox || is_negative == (self.centre < 0.0) {
                    true => (self.centre, 1.0, 0.0),
                    false => (0.0, (-own * self.centre).exp(), (-own * self.centre).exp_m1() / own),
                };
            [
                self.power(is_negative),
                centre,
                factor / self.scale,
                (offset - self.mean) / self.scale,
            ]
        };
        bytemuck::cast([branch(false), branch(true)])
    }
}

fn parameters_of(curves: &[Curve]) -> Result<Tensor<f64>> {
    Tensor::from_vec(
        curves.iter().flat_map(Curve::parameters).collect(),
        [curves.len(), PARAMETERS],
    )?
    .t()
    .contiguous()
}

/// The power, centre, factor and offset of each element.
fn branches<W: Float, D: Device>(
    parameters: &Tensor<W, D>,
    is_negative: &Tensor<bool, D>,
) -> Result<[Tensor<W, D>; 4]> {
    let [power, centre, factor, offset] = [0, 1, 2, 3].map(|row| {
        is_negative
            .select(parameters.narrowed(0, row + 4..row + 5), parameters.narrowed(0, row..row + 1))
    });
    Ok([power?, centre?, factor?, offset?])
}

fn logarithms<W: Float, D: Device>(x: &Tensor<W, D>, is_box_cox: bool) -> Result<Tensor<W, D>> {
    if is_box_cox {
        matrix::reject_unsupported(
            x,
            x.less_equal(W::zero())?,
            "and Box-Cox needs positive values",
        )?;
        return Ok(x.log());
    }
    x.abs().log1p().copysign(x)
}

fn raised<W: Float, D: Device>(
    parameters: &Tensor<W, D>,
    logs: &Tensor<W, D>,
) -> Result<Tensor<W, D>> {
    let [power, centre, factor, offset] = branches(parameters, &logs.less(W::zero())?)?;
    Ok((&power * (logs - centre)).expm1() / power * factor + offset)
}

/// Finds the minimum of a function of each column within its bounds, by golden-section search.
fn minimize(
    mut bounds: Vec<[f64; 2]>,
    tolerance: f64,
    mut costs: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    const STEP: f64 = 0.381_966_011_250_105;
    let mut best: Vec<f64> = bounds.iter().map(|[low, high]| low + STEP * (high - low)).collect();
    let mut least = costs(&best)?;
    let is_open =
        |bounds: &[f64; 2], best: f64| bounds[1] - bounds[0] > tolerance * best.abs().max(1.0);
    while bounds.iter().zip(&best).any(|(bounds, &best)| is_open(bounds, best)) {
        let probe = |(&[low, high], &best): (&[f64; 2], &f64)| {
            best + STEP * (if high - best > best - low { high } else { low } - best)
        };
        let probes: Vec<f64> = bounds.iter().zip(&best).map(probe).collect();
        for (column, cost) in costs(&probes)?.into_iter().enumerate() {
            // A column that has converged stays put, so its result does not depend on the others.
            if is_open(&bounds[column], best[column]) {
                let mut worse = probes[column];
                if cost < least[column] {
                    (worse, best[column], least[column]) = (best[column], worse, cost);
                }
                bounds[column][usize::from(worse > best[column])] = worse;
            }
        }
    }
    Ok(best)
}

impl PowerTransformer {
    /// Creates a Yeo-Johnson transformer that standardises its output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the family of functions.
    pub fn method(self, method: PowerMethod) -> Self {
        Self { method, ..self }
    }

    /// Sets whether the output is scaled to mean 0 and standard deviation 1.
    pub fn standardize(self, standardizes: bool) -> Self {
        Self { keeps_scale: !standardizes, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        matrix::to_fit(x)?;
        matrix::reject_unsupported(x, x.is_inf(), "which cannot be fitted")?;
        let curves = if x.has_f64() {
            self.curves::<T, _, _>(&x.cast::<f64>())?
        } else {
            self.curves::<T, _, _>(&x.cast::<f32>())?
        };
        let list = |field: fn(&Curve) -> f64| curves.iter().map(field);
        State::of_width(Self::KIND, curves.len())?
            .with_setting("box_cox", self.method == PowerMethod::BoxCox)?
            .with_list("lambdas", list(|curve| curve.lambda))?
            .with_list("centres", list(|curve| curve.centre))?
            .with_list("mean", list(|curve| curve.mean))?
            .with_list("scale", list(|curve| curve.scale))
    }

    fn curves<T: Float, W: Float, D: Device>(&self, x: &Tensor<W, D>) -> Result<Vec<Curve>> {
        let is_box_cox = self.method == PowerMethod::BoxCox;
        let logs = logarithms(x, is_box_cox)?.eval()?;
        let (lows, highs, means) = (
            downloaded(logs.nan_min(0))?,
            downloaded(logs.nan_max(0))?,
            downloaded(logs.nan_mean(0))?,
        );
        let (mut curves, mut bounds) = (Vec::new(), Vec::new());
        for ((&low, &high), &mean) in lows.iter().zip(&highs).zip(&means) {
            // A column whose elements differ only in their last few bits counts as constant.
            let size = high.max(-low).max(f64::from(is_box_cox));
            let varies = high - low > 8.0 * epsilon::<W>() * size;
            let is_on_one_branch = low >= 0.0 || high <= 0.0 || (is_box_cox && !low.is_nan());
            let centre = if low == high {
                low
            } else if is_on_one_branch {
                mean
            } else {
                0.0
            };
            curves.push(Curve { is_box_cox, lambda: 1.0, centre, mean: 0.0, scale: 1.0 });
            bounds.push(match (varies, self.keeps_scale) {
                (false, _) => [1.0; 2],
                // Without standardising, the table's own type must hold the powers.
                (_, true) => lambda_bounds::<T>(low, high, is_box_cox.then_some(size)),
                _ => lambda_bounds::<W>(low, high, is_box_cox.then_some(high - low)),
            });
        }
        let moments = |curves: &[Curve]| {
            let (mean, std) = raised(&parameters_of(curves)?.cast().to(x.device())?, &logs)?
                .nan_mean_std(0, 0)?;
            Ok::<_, crate::Error>((downloaded(Ok(mean))?, downloaded(Ok(std))?))
        };
        let with = |lambdas: &[f64]| {
            Vec::from_iter(
                curves.iter().zip(lambdas).map(|(curve, &lambda)| Curve { lambda, ..*curve }),
            )
        };
        // The negative log-likelihood for each row, but for a constant.
        let lambdas = minimize(bounds.clone(), epsilon::<W>().sqrt(), |lambdas| {
            let cost = |((curve, std), mean): ((Curve, f64), &f64)| {
                std.ln() + if curve.centre == 0.0 { (1.0 - curve.lambda) * mean } else { 0.0 }
            };
            let curves = with(lambdas);
            let deviations = moments(&curves)?.1;
            Ok(curves.into_iter().zip(deviations).zip(&means).map(cost).collect())
        })?;
        let curves = with(&lambdas);
        if self.keeps_scale {
            return Ok(curves.into_iter().map(|curve| Curve { centre: 0.0, ..curve }).collect());
        }
        let (means, deviations) = moments(&curves)?;
        let standardized = |(column, curve): (usize, Curve)| match bounds[column][0]
            < bounds[column][1]
        {
            true => Curve { mean: means[column], scale: deviations[column], ..curve },
            // A constant column is only centred.
            false => {
                Curve { scale: (-curve.power(curve.centre < 0.0) * curve.centre).exp(), ..curve }
            }
        };
        Ok(curves.into_iter().enumerate().map(standardized).collect())
    }
}

/// The lambdas for which no square overflows, given the range of a column's logarithms. For
/// Yeo-Johnson these are SciPy's bounds, which allow for values 20 times the largest. For Box-Cox,
/// the caller says how far from 0 the shifted logarithms reach.
fn lambda_bounds<W: Float>(low: f64, high: f64, box_cox_reach: Option<f64>) -> [f64; 2] {
    let log = |limit: W| limit.to_f64().unwrap_or(f64::NAN).ln();
    let least = (log(W::min_positive_value()) - log(W::epsilon())) / 2.0;
    let largest = (log(<W as num_traits::Float>::max_value()) + log(W::epsilon())) / 2.0;
    let size = high.max(-low);
    let reach = box_cox_reach.unwrap_or(size + (-19.0 * (-size).exp_m1()).ln_1p());
    let [lower, upper] = [least, largest].map(|limit| limit / reach.max(epsilon::<W>()));
    match (low < 0.0 && box_cox_reach.is_none(), high < 0.0) {
        (false, _) => [lower, upper],
        (true, true) => [2.0 - upper, 2.0 - lower],
        (true, false) => [lower.max(2.0 - upper).min(1.0), upper.min(2.0 - lower).max(1.0)],
    }
}

/// A [`PowerTransformer`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedPowerTransformer<T: Float, D: Device> {
    state: State,
    is_box_cox: bool,
    parameters: Wide<D>,
    element: PhantomData<T>,
}

impl<T: Float, D: Device> FittedPowerTransformer<T, D> {
    /// Returns each column's lambda, on the host.
    pub fn lambdas(&self) -> Result<Tensor<f64>> {
        self.state.get("lambdas")
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let is_box_cox = state.setting("box_cox")?;
        let [lambdas, centres, means, scales] =
            ["lambdas", "centres", "mean", "scale"].map(|name| by_column(&state, name));
        let (lambdas, centres, means, scales) = (lambdas?, centres?, means?, scales?);
        let curve = |at: usize| Curve {
            is_box_cox,
            lambda: lambdas[at],
            centre: centres[at],
            mean: means[at],
            scale: scales[at],
        };
        let parameters =
            Wide::new(&parameters_of(&Vec::from_iter((0..lambdas.len()).map(curve)))?, device)?;
        Ok(Self { state, is_box_cox, parameters, element: PhantomData })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, self.parameters.device())?;
        in_wide!(&self.parameters, parameters => Ok(raised(parameters, &logarithms(&x.cast(), self.is_box_cox)?)?.cast()))
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        fn lowered<W: Float, D: Device>(
            parameters: &Tensor<W, D>,
            z: &Tensor<W, D>,
            is_box_cox: bool,
        ) -> Result<Tensor<W, D>> {
            let at_zero = raised(parameters, &parameters.narrowed(0, 0..1).zeros_like())?.eval()?;
            let [power, centre, factor, offset] = branches(parameters, &z.less(at_zero)?)?;
            let logs = (&power * ((z - offset) / factor)).log1p() / power + centre;
            if is_box_cox { Ok(logs.exp()) } else { logs.abs().expm1().copysign(&logs) }
        }
        matrix::check(z, self.state.width()?, self.parameters.device())?;
        in_wide!(&self.parameters, parameters => Ok(lowered(parameters, &z.cast(), self.is_box_cox)?.cast()))
    }
}

built_in!(PowerTransformer => FittedPowerTransformer: Float, "strida.PowerTransformer", inverse);
same_names!(FittedPowerTransformer: Float);
