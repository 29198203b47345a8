//! Scaling to zero mean and unit variance.

use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
use crate::preprocess::built_in::{built_in, getters, same_names};
use crate::preprocess::centre::{Centring, centres};
use crate::preprocess::matrix;
use crate::preprocess::partial::incremental;
use crate::preprocess::partial::sealed::Sealed;
use crate::preprocess::state::State;
use crate::preprocess::summary::{Moments, by_column};
use crate::tensor::Tensor;

/// Scales each column to mean 0 and standard deviation 1. A constant column is only centred.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let scaler = StandardScaler::new().fit(&tensor![[1.0], [f64::NAN], [5.0]])?;
/// assert_eq!((scaler.mean(), scaler.scale()), (&tensor![3.0], &tensor![2.0]));
/// assert_eq!(scaler.transform(&tensor![[7.0]])?, tensor![[2.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct StandardScaler {
    keeps_mean: bool,
    keeps_std: bool,
}

impl StandardScaler {
    /// Creates a scaler that both centres and scales.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the mean is subtracted.
    pub fn with_mean(self, centres: bool) -> Self {
        Self { keeps_mean: !centres, ..self }
    }

    /// Sets whether each column is divided by its standard deviation.
    pub fn with_std(self, scales: bool) -> Self {
        Self { keeps_std: !scales, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.learn_from_summary(x)
    }
}

impl Sealed for StandardScaler {
    type Summary = Moments;

    fn fitted_state<T: Float>(
        &self,
        Moments { counts, means, deviations }: &Moments,
    ) -> Result<State> {
        let variance = |column: usize| deviations[column].powi(2);
        let scale = |column: usize| {
            // A column whose elements differ only in their last few bits counts as constant.
            let rounding = counts[column].min(16.0) * f64::EPSILON * means[column].abs();
            if self.keeps_std || deviations[column] <= rounding { 1.0 } else { deviations[column] }
        };
        State::of_width(Self::KIND, counts.len())?
            .with_setting("with_mean", !self.keeps_mean)?
            .with_list("mean", means.clone())?
            .with_list("var", (0..counts.len()).map(variance))?
            .with_list("scale", (0..counts.len()).map(scale))
    }
}

/// A [`StandardScaler`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedStandardScaler<T: Float, D: Device> {
    state: State,
    centring: Centring<T, D>,
    mean: Tensor<T, D>,
    var: Tensor<T, D>,
    scale: Tensor<T, D>,
}

impl<T: Float, D: Device> FittedStandardScaler<T, D> {
    getters! {
        /// Each column's mean.
        mean,
        /// Each column's variance.
        var,
        /// The divisor of each column.
        scale,
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let spreads = by_column(&state, "var")?.into_iter().map(f64::sqrt);
        let means = centres::<T>(&by_column(&state, "mean")?, spreads);
        Ok(Self {
            centring: Centring::new(
                state.setting::<bool>("with_mean")?.then_some(&means),
                &by_column(&state, "scale")?,
                true,
                device,
            )?,
            mean: state.by_column("mean", device)?,
            var: state.by_column("var", device)?,
            scale: state.by_column("scale", device)?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.mean.numel(), self.mean.device())?;
        Ok(self.centring.apply(x))
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(z, self.mean.numel(), self.mean.device())?;
        Ok(self.centring.undo(z))
    }
}

built_in!(StandardScaler => FittedStandardScaler: Float, "strida.StandardScaler", inverse);
incremental!(StandardScaler => FittedStandardScaler);
same_names!(FittedStandardScaler: Float);
