//! Scaling by each column's extremes.

use super::or_one;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::built_in::{built_in, getters, same_names};
use crate::preprocess::centre::Centring;
use crate::preprocess::matrix;
use crate::preprocess::partial::incremental;
use crate::preprocess::partial::sealed::Sealed;
use crate::preprocess::state::State;
use crate::preprocess::summary::{Ranges, by_column};
use crate::tensor::Tensor;

/// Maps each column linearly onto a target range, by default 0 to 1. A constant column maps to the
/// lower end.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let scaler = MinMaxScaler::new().feature_range(-1.0, 1.0);
/// let z = scaler.fit_transform(&tensor![[2.0], [4.0], [10.0]])?;
/// assert_eq!(z, tensor![[-1.0], [-0.5], [1.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct MinMaxScaler {
    range: [f64; 2],
    clips: bool,
}

impl Default for MinMaxScaler {
    fn default() -> Self {
        Self { range: [0.0, 1.0], clips: false }
    }
}

impl MinMaxScaler {
    /// Creates a scaler with the target range 0 to 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the target range. Fitting fails unless `low < high` and both are finite.
    pub fn feature_range(self, low: f64, high: f64) -> Self {
        Self { range: [low, high], ..self }
    }

    /// Sets whether `transform` clips its results to the target range. Off by default.
    pub fn clip(self, clips: bool) -> Self {
        Self { clips, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.learn_from_summary(x)
    }
}

impl Sealed for MinMaxScaler {
    type Summary = Ranges;

    fn fitted_state<T: Float>(&self, Ranges { lows, highs }: &Ranges) -> Result<State> {
        let [start, end] = self.range;
        if !(start < end && (end - start).is_finite()) {
            return Err(Error::argument(format!(
                "the feature range from {start} to {end} must be finite and rise"
            )));
        }
        let scale = |(low, high): (&f64, &f64)| match high - low {
            f64::INFINITY => (end - start) / 2.0 / (high / 2.0 - low / 2.0),
            range => (end - start) / or_one::<T>(range, high.max(-low)),
        };
        let scales: Vec<f64> = lows.iter().zip(highs).map(scale).collect();
        matrix::refuse_infinite(&scales, "is too narrow for f64 to hold its scale")?;
        State::of_width(Self::KIND, lows.len())?
            .with_setting("low", start)?
            .with_setting("high", end)?
            .with_setting("clip", self.clips)?
            .with_list("data_min", lows.clone())?
            .with_list("data_max", highs.clone())?
            .with_list("scale", scales)
    }
}

/// A [`MinMaxScaler`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedMinMaxScaler<T: Float, D: Device> {
    state: State,
    range: [T; 2],
    clips: bool,
    data_min: Tensor<T, D>,
    data_max: Tensor<T, D>,
    centring: Centring<T, D>,
    scale: Tensor<T, D>,
}

impl<T: Float, D: Device> FittedMinMaxScaler<T, D> {
    getters! {
        /// Each column's minimum.
        data_min,
        /// Each column's maximum.
        data_max,
        /// The factor that each column is multiplied by.
        scale,
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        Ok(Self {
            range: [state.setting("low")?, state.setting("high")?].map(T::of),
            clips: state.setting("clip")?,
            centring: Centring::new(
                Some(&by_column(&state, "data_min")?),
                &by_column(&state, "scale")?,
                false,
                device,
            )?,
            data_min: state.by_column("data_min", device)?,
            data_max: state.by_column("data_max", device)?,
            scale: state.by_column("scale", device)?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.scale.numel(), self.scale.device())?;
        // Subtracting before scaling keeps the precision of a column that lies far from zero.
        let z = self.centring.apply(x) + self.range[0];
        if self.clips { z.clip(self.range[0], self.range[1]) } else { Ok(z) }
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.scale.numel(), self.scale.device())?;
        Ok(self.centring.undo(&(z - self.range[0])))
    }
}

built_in!(MinMaxScaler => FittedMinMaxScaler: Float, "strida.MinMaxScaler", inverse);
incremental!(MinMaxScaler => FittedMinMaxScaler);

/// Divides each column by its largest magnitude, so zeros stay zeros.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// assert_eq!(MaxAbsScaler::new().fit_transform(&tensor![[-4.0], [1.0]])?, tensor![[-1.0], [0.25]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct MaxAbsScaler;

impl MaxAbsScaler {
    /// Creates the scaler, which has no settings.
    pub fn new() -> Self {
        Self
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.learn_from_summary(x)
    }
}

impl Sealed for MaxAbsScaler {
    type Summary = Ranges;

    fn fitted_state<T: Float>(&self, Ranges { lows, highs }: &Ranges) -> Result<State> {
        let scales = lows.iter().zip(highs).map(|(low, high)| or_one::<T>(high.max(-low), 0.0));
        State::of_width(Self::KIND, lows.len())?.with_list("scale", scales)
    }
}

/// A [`MaxAbsScaler`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedMaxAbsScaler<T: Float, D: Device> {
    state: State,
    scale: Tensor<T, D>,
}

impl<T: Float, D: Device> FittedMaxAbsScaler<T, D> {
    getters! {
        /// The divisor of each column.
        scale,
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        Ok(Self { scale: state.by_column("scale", device)?, state })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.scale.numel(), self.scale.device()).map(|()| x / &self.scale)
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.scale.numel(), self.scale.device()).map(|()| z * &self.scale)
    }
}

built_in!(MaxAbsScaler => FittedMaxAbsScaler: Float, "strida.MaxAbsScaler", inverse);
incremental!(MaxAbsScaler => FittedMaxAbsScaler);
same_names!(FittedMinMaxScaler: Float);
same_names!(FittedMaxAbsScaler: Float);
