//! Scaling that is robust to outliers.

use super::or_one;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::built_in::{built_in, getters, same_names};
use crate::preprocess::centre::Centring;
use crate::preprocess::matrix;
use crate::preprocess::state::State;
use crate::preprocess::summary::by_column;
use crate::tensor::Tensor;

/// Subtracts each column's median, and divides by its interquartile range.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let scaler = RobustScaler::new().fit(&tensor![[1.0], [2.0], [3.0], [4.0], [1000.0]])?;
/// assert_eq!((scaler.center(), scaler.scale()), (&tensor![3.0], &tensor![2.0]));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RobustScaler {
    centres: bool,
    scales: bool,
    percentiles: [f64; 2],
}

impl Default for RobustScaler {
    fn default() -> Self {
        Self { centres: true, scales: true, percentiles: [25.0, 75.0] }
    }
}

impl RobustScaler {
    /// Creates a scaler that both centres and scales.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the median is subtracted.
    pub fn with_centering(self, centres: bool) -> Self {
        Self { centres, ..self }
    }

    /// Sets whether each column is divided by its quantile range.
    pub fn with_scaling(self, scales: bool) -> Self {
        Self { scales, ..self }
    }

    /// Sets the ends of the quantile range in percent, as in scikit-learn. The defaults are 25 and
    /// 75. Fitting fails unless `0 <= low <= high <= 100`.
    pub fn quantile_range(self, low: f64, high: f64) -> Self {
        Self { percentiles: [low, high], ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let ([_, width], [low, high]) = (matrix::to_fit(x)?, self.percentiles);
        if ![0.0, low, high, 100.0].is_sorted() {
            return Err(Error::argument(format!(
                "the quantile range from {low} to {high} must rise within 0 to 100"
            )));
        }
        matrix::reject_unsupported(x, x.is_inf(), "which cannot be fitted")?;
        let found = matrix::downloaded(x.nan_quantiles(&[0.5, low / 100.0, high / 100.0], 0))?;
        let center = |column: usize| if self.centres { found[column] } else { 0.0 };
        let scale = |column: usize| {
            if self.scales {
                let (low, high) = (found[width + column], found[2 * width + column]);
                or_one::<T>(high - low, high.max(-low))
            } else {
                1.0
            }
        };
        let scales: Vec<f64> = (0..width).map(scale).collect();
        matrix::refuse_infinite(&scales, "is too wide for f64 to hold its scale")?;
        State::of_width(Self::KIND, width)?
            .with_list("center", (0..width).map(center))?
            .with_list("scale", scales)
    }
}

/// A [`RobustScaler`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedRobustScaler<T: Float, D: Device> {
    state: State,
    center: Tensor<T, D>,
    scale: Tensor<T, D>,
    centring: Centring<T, D>,
}

impl<T: Float, D: Device> FittedRobustScaler<T, D> {
    getters! {
        /// The value subtracted from each column.
        center,
        /// The divisor of each centred column.
        scale,
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        Ok(Self {
            center: state.by_column("center", device)?,
            scale: state.by_column("scale", device)?,
            centring: Centring::new(
                Some(&by_column(&state, "center")?),
                &by_column(&state, "scale")?,
                true,
                device,
            )?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.scale.numel(), self.scale.device()).map(|()| self.centring.apply(x))
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.scale.numel(), self.scale.device()).map(|()| self.centring.undo(z))
    }
}

built_in!(RobustScaler => FittedRobustScaler: Float, "strida.RobustScaler", inverse);
same_names!(FittedRobustScaler: Float);
