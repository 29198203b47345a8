//! Code shared by the steps that contain other steps: pipelines and column transformers.

use std::sync::Arc;

#[cfg(feature = "io")]
use super::registry::LoadOptions;
use super::state::State;
use super::step::FittedStep;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;

/// Fitted steps of any kinds, on one device.
#[derive(Clone)]
pub(super) struct FittedSteps<T: Float, D: Device> {
    pub list: Vec<Arc<dyn FittedStep<T>>>,
    pub device: D,
}

impl<T: Float, D: Device> FittedSteps<T, D> {
    pub fn new(device: &D) -> Self {
        Self { list: Vec::new(), device: device.clone() }
    }

    pub fn to<E: Device>(&self, device: &E) -> Result<FittedSteps<T, E>> {
        let moved = |step: &Arc<dyn FittedStep<T>>| {
            Ok(step.moved_to(&device.erased())?.map_or_else(|| step.clone(), Into::into))
        };
        let list =
            crate::base::call::call("to", &[]).run(|| self.list.iter().map(moved).collect())?;
        Ok(FittedSteps { list, device: device.clone() })
    }

    /// Returns `outer` with the states of these steps nested in it.
    pub fn saved_in(&self, outer: State) -> Result<State> {
        Ok(State {
            steps: self.list.iter().map(|step| step.state()).collect::<Result<_>>()?,
            ..outer
        })
    }

    #[cfg(feature = "io")]
    pub fn restore(outer: State, device: &D, options: &LoadOptions<T>) -> Result<Self> {
        let list = outer.steps.into_iter().map(|step| options.restore(step, &device.erased()));
        Ok(Self { list: list.collect::<Result<_>>()?, device: device.clone() })
    }
}

/// Generates the trait impls and the `save` and `load` methods of a composite step. The fitted type
/// must define `to_state()` and `restore(state, device, options)`.
macro_rules! composite {
    ($Step:ident => $Fitted:ident $(, $inverse:ident)?) => {
        crate::preprocess::step::as_step!($Step<T> => $Fitted $(, $inverse)?);

        #[cfg(feature = "io")]
        impl<T: Float, D: Device> $Fitted<T, D> {
            /// Saves all steps to one file. If that fails, an existing file is left intact.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](crate::Error::InvalidArgument) if a custom step does not
            /// implement [`state`](crate::preprocess::FittedStep::state), or if steps are nested
            /// more than 32 deep. [`Io`](crate::Error::Io) if the file cannot be written.
            pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
                crate::base::call::call("save", &[]).run(|| super::file::save(path.as_ref(), &self.to_state()?))
            }

            /// Loads the steps that [`save`](Self::save) wrote, onto any device.
            ///
            /// # Errors
            ///
            /// [`Io`](crate::Error::Io) if the file cannot be read.
            /// [`Format`](crate::Error::Format) if the file is damaged, holds another kind of step,
            /// has an unknown format version, or contains a custom step, which needs
            /// [`load_with`](Self::load_with).
            pub fn load(path: impl AsRef<std::path::Path>, device: &D) -> Result<Self> {
                Self::load_with(path, device, super::LoadOptions::new())
            }

            /// Like [`load`](Self::load), but also rebuilds the custom steps registered in
            /// `options`.
            pub fn load_with(
                path: impl AsRef<std::path::Path>,
                device: &D,
                options: super::LoadOptions<T>,
            ) -> Result<Self> {
                let restore = |state| Self::restore(state, device, &options);
                crate::base::call::call("load", &[]).run(|| super::file::load(path.as_ref(), KIND, restore))
            }
        }
    };
}

pub(super) use composite;
