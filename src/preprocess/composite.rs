//! Code shared by the steps that contain other steps: pipelines and column transformers.

use std::sync::Arc;

#[cfg(feature = "io")]
use super::registry::LoadOptions;
use super::state::State;
use super::step::FittedStep;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::{AnyDevice, Device};
use crate::tensor::Tensor;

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

    /// Applies the steps one after another.
    pub fn transform(&self, x: Tensor<T, AnyDevice>) -> Result<Tensor<T, AnyDevice>> {
        self.list.iter().try_fold(x, |x, step| step.transform(&x))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(|step| step.name())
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

/// Generates the methods that save and load a composite step. The fitted type must define
/// `to_state()` and `restore(state, device, options)`, and its module `KIND`.
macro_rules! saved_composite {
    ($Fitted:ident) => {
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
                crate::base::call::call("save", &[])
                    .run(|| crate::preprocess::file::save(path.as_ref(), &self.to_state()?))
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
                Self::load_with(path, device, crate::preprocess::LoadOptions::new())
            }

            /// Like [`load`](Self::load), but also rebuilds the custom steps registered in
            /// `options`.
            pub fn load_with(
                path: impl AsRef<std::path::Path>,
                device: &D,
                options: crate::preprocess::LoadOptions<T>,
            ) -> Result<Self> {
                let restore = |state| Self::restore(state, device, &options);
                crate::base::call::call("load", &[]).run(|| {
                    crate::preprocess::file::load(
                        crate::preprocess::file::Saved::File(path.as_ref()),
                        KIND,
                        restore,
                    )
                })
            }

            /// Returns the bytes that [`save`](Self::save) would write.
            pub fn to_bytes(&self) -> Result<Vec<u8>> {
                crate::base::call::call("to_bytes", &[])
                    .run(|| crate::preprocess::file::to_bytes(&self.to_state()?))
            }

            /// Like [`load`](Self::load), from the bytes of a file.
            pub fn from_bytes(bytes: &[u8], device: &D) -> Result<Self> {
                Self::from_bytes_with(bytes, device, crate::preprocess::LoadOptions::new())
            }

            /// Like [`load_with`](Self::load_with), from the bytes of a file.
            pub fn from_bytes_with(
                bytes: &[u8],
                device: &D,
                options: crate::preprocess::LoadOptions<T>,
            ) -> Result<Self> {
                let saved = crate::preprocess::file::Saved::Bytes(bytes);
                let restore = |state| Self::restore(state, device, &options);
                crate::base::call::call("from_bytes", &[])
                    .run(|| crate::preprocess::file::load(saved, KIND, restore))
            }
        }
    };
}

pub(super) use saved_composite;
