//! Rebuilds saved steps by looking up their kind.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::*;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::AnyDevice;

type Maker<T> = dyn Fn(&State, &AnyDevice) -> Result<Box<dyn FittedStep<T>>> + Send + Sync;

/// Tells `load_with` how to rebuild the custom steps in a saved pipeline or column transformer.
#[derive(Clone, Default)]
#[must_use]
pub struct LoadOptions<T: Float> {
    makers: HashMap<String, Arc<Maker<T>>>,
}

impl<T: Float> LoadOptions<T> {
    /// Creates options that load only the built-in steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers `make` to rebuild each step whose [`State`] has this `kind`. It receives the saved
    /// state and the target device.
    ///
    /// ```no_run
    /// # use strida::{preprocess::*, prelude::*};
    /// struct Shift(Tensor<f32, AnyDevice>);
    ///
    /// impl FittedStep<f32> for Shift {
    ///     fn transform(&self, x: &Tensor<f32, AnyDevice>) -> strida::Result<Tensor<f32, AnyDevice>> {
    ///         x.try_add(&self.0)
    ///     }
    ///
    ///     fn state(&self) -> strida::Result<State> {
    ///         State::new("shift").with("by", &self.0)
    ///     }
    /// }
    ///
    /// let options = LoadOptions::new()
    ///     .step("shift", |state, device| Ok(Shift(state.get("by")?.to(device)?)));
    /// let pipeline = FittedPipeline::load_with("pipeline.safetensors", &Cpu, options)?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn step<S: FittedStep<T>>(
        mut self,
        kind: impl Into<String>,
        make: impl Fn(&State, &AnyDevice) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        self.makers
            .insert(kind.into(), Arc::new(move |state, device| Ok(Box::new(make(state, device)?))));
        self
    }

    pub(super) fn restore(
        &self,
        state: State,
        device: &AnyDevice,
    ) -> Result<Arc<dyn FittedStep<T>>> {
        macro_rules! built_in {
            ($($(#[$only:meta])? $Step:ident => $Fitted:ident,)+) => {
                match state.kind.as_str() {
                    $($(#[$only])? $Step::KIND => return Ok(Arc::new($Fitted::restore(state, device)?)),)+
                    pipeline::KIND => return Ok(Arc::new(FittedPipeline::restore(state, device, self)?)),
                    columns::KIND => return Ok(Arc::new(FittedColumnTransformer::restore(state, device, self)?)),
                    _ => {}
                }
            };
        }
        built_in! {
            StandardScaler => FittedStandardScaler,
            MinMaxScaler => FittedMinMaxScaler,
            MaxAbsScaler => FittedMaxAbsScaler,
            RobustScaler => FittedRobustScaler,
            Normalizer => FittedNormalizer,
            SimpleImputer => FittedSimpleImputer,
            OneHotEncoder => FittedOneHotEncoder,
            OrdinalEncoder => FittedOrdinalEncoder,
            KBinsDiscretizer => FittedKBinsDiscretizer,
            PolynomialFeatures => FittedPolynomialFeatures,
            QuantileTransformer => FittedQuantileTransformer,
            PowerTransformer => FittedPowerTransformer,
            MissingIndicator => FittedMissingIndicator,
            TargetEncoder => FittedTargetEncoder,
            DateParts => FittedDateParts,
            #[cfg(feature = "linalg")]
            Pca => FittedPca,
        }
        let unknown = || {
            Error::argument(format!(
                "it has a step of the kind {:?}; say how to make that with `LoadOptions::step`",
                state.kind
            ))
        };
        Ok(self.makers.get(&state.kind).ok_or_else(unknown)?(&state, device)?.into())
    }
}

impl<T: Float> fmt::Debug for LoadOptions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadOptions").field("kinds", &self.makers.keys()).finish()
    }
}
