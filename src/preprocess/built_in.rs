//! The macros that generate the methods shared by all built-in steps.

use crate::base::error::{Error, Result};

/// Generates the public methods of a built-in step.
///
/// The step must define `$Step::learn(x) -> State`, `$Fitted::restore(state, device)` and
/// `$Fitted::apply(x)` and `$Fitted::names(inputs)`, and the fitted type must have a `state` field. With the `inverse` flag,
/// `$Fitted::undo(z)` is needed too. Fitting, loading and moving to another device all build the
/// fitted step through `restore`.
macro_rules! built_in {
    ($Step:ident => $Fitted:ident: $Bound:ident, $kind:literal $(, $inverse:ident)?) => {
        impl $Step {
            pub(in crate::preprocess) const KIND: &str = $kind;

            /// Fits the step to a table with one row per sample.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](crate::Error::InvalidArgument) if `x` is not a non-empty matrix,
            /// if a setting is out of range, or if `x` holds a value that this step cannot fit,
            /// such as an infinity.
            pub fn fit<T: $Bound, D: Device>(&self, x: &Tensor<T, D>) -> Result<$Fitted<T, D>> {
                call("fit", &[x]).run(|| $Fitted::restore(self.learn(x)?, x.device()))
            }

            /// Fits the step to a table, and transforms that table.
            pub fn fit_transform<T: $Bound, D: Device>(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
                self.fit(x)?.transform(x)
            }
        }

        crate::preprocess::built_in::fitted_methods!($Fitted: $Bound, $kind $(, $inverse)?);
        crate::preprocess::built_in::as_step!($Step);
        crate::preprocess::built_in::as_fitted_step!($Fitted $(, $inverse)?);
    };
    (@inverse $method:item) => { $method };
}

/// The part of [`built_in`] for the fitted type.
macro_rules! fitted_methods {
    ($Fitted:ident: $Bound:ident, $kind:expr $(, $inverse:ident)?) => {
        impl<T: $Bound, D: Device> $Fitted<T, D> {
            /// Transforms a table. It must have the same columns as the fitted table, and be on
            /// this step's device.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](crate::Error::InvalidArgument) if `x` is not a matrix with the
            /// fitted number of columns. Encoders also reject unknown categories by default, and
            /// the discretizer rejects NaN.
            pub fn transform(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
                call("transform", &[x]).run(|| self.apply(x))
            }

            $(crate::preprocess::built_in::built_in!(@$inverse
                /// Maps transformed rows back to the original units and columns.
                ///
                /// # Errors
                ///
                /// [`InvalidArgument`](crate::Error::InvalidArgument) if `z` does not have as many
                /// columns as `transform` returns, or if an encoder finds a code that belongs to no
                /// category.
                pub fn inverse_transform(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
                    call("inverse_transform", &[z]).run(|| self.undo(z))
                }
            );)?

            /// The names of the output's columns, given those of the input's.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](crate::Error::InvalidArgument) unless there is a name for each
            /// column.
            #[doc(alias = "get_feature_names_out")]
            pub fn output_names(&self, inputs: &[String]) -> Result<Vec<String>> {
                call("output_names", &[]).run(|| {
                    crate::preprocess::built_in::check_names(inputs, self.state.width()?)?;
                    self.names(inputs)
                })
            }

            fn to_state(&self) -> Result<State> {
                Ok(self.state.clone())
            }

            /// Returns a copy of this step on another device.
            pub fn to<E: Device>(&self, device: &E) -> Result<$Fitted<T, E>> {
                call("to", &[]).run(|| $Fitted::restore(self.state.clone(), device))
            }

            /// Saves this step to one file. If that fails, an existing file is left intact.
            #[cfg(feature = "io")]
            pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
                call("save", &[]).run(|| crate::preprocess::file::save(path.as_ref(), &self.state))
            }

            /// Loads a step that [`save`](Self::save) wrote, onto any device.
            ///
            /// # Errors
            ///
            /// [`Io`](crate::Error::Io) if the file cannot be read.
            /// [`Format`](crate::Error::Format) if the file is damaged, holds another kind of step,
            /// or has an unknown format version.
            #[cfg(feature = "io")]
            pub fn load(path: impl AsRef<std::path::Path>, device: &D) -> Result<Self> {
                let restore = |state| Self::restore(state, device);
                call("load", &[]).run(|| crate::preprocess::file::load(crate::preprocess::file::Saved::File(path.as_ref()), $kind, restore))
            }

            /// Returns the bytes that [`save`](Self::save) would write.
            #[cfg(feature = "io")]
            pub fn to_bytes(&self) -> Result<Vec<u8>> {
                call("to_bytes", &[]).run(|| crate::preprocess::file::to_bytes(&self.state))
            }

            /// Like [`load`](Self::load), from the bytes of a file.
            #[cfg(feature = "io")]
            pub fn from_bytes(bytes: &[u8], device: &D) -> Result<Self> {
                let restore = |state| Self::restore(state, device);
                call("from_bytes", &[]).run(|| crate::preprocess::file::load(crate::preprocess::file::Saved::Bytes(bytes), $kind, restore))
            }
        }
    };
}

pub(super) fn check_names(names: &[String], width: usize) -> Result<()> {
    if names.len() == width {
        return Ok(());
    }
    Err(Error::argument(format!(
        "there are {} names for the {width} columns that were fitted",
        names.len()
    )))
}

/// Defines `names` for a step whose outputs are its inputs, changed in value.
macro_rules! same_names {
    ($Fitted:ident: $Bound:ident) => {
        impl<T: $Bound, D: Device> $Fitted<T, D> {
            fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
                Ok(inputs.to_vec())
            }
        }
    };
}

/// Implements [`Step`] by forwarding to the inherent method `fit`.
macro_rules! as_step {
    ($Step:ty $(, $more:item)*) => {
        impl<T: crate::Float> crate::preprocess::Step<T> for $Step {
            fn fit(&self, x: &Tensor<T, crate::AnyDevice>) -> Result<Box<dyn crate::preprocess::FittedStep<T>>> {
                Ok(Box::new(self.fit(x)?))
            }

            fn as_any(&self) -> Option<&dyn std::any::Any> {
                Some(self)
            }

            $($more)*
        }
    };
}

/// Implements [`FittedStep`] by forwarding to the inherent methods `transform`, `output_names`, `to`
/// and `to_state`. The `inverse` flag also forwards `inverse_transform`.
macro_rules! as_fitted_step {
    ($Fitted:ident $(, $inverse:ident)?) => {
        impl<T: crate::Float> crate::preprocess::FittedStep<T> for $Fitted<T, crate::AnyDevice> {
            fn transform(&self, x: &Tensor<T, crate::AnyDevice>) -> Result<Tensor<T, crate::AnyDevice>> {
                self.transform(x)
            }

            $(crate::preprocess::built_in::built_in!(@$inverse
                fn inverse_transform(&self, z: &Tensor<T, crate::AnyDevice>) -> Result<Tensor<T, crate::AnyDevice>> {
                    self.inverse_transform(z)
                }
            );)?

            fn state(&self) -> Result<State> {
                self.to_state()
            }

            fn moved_to(&self, device: &crate::AnyDevice) -> Result<Option<Box<dyn crate::preprocess::FittedStep<T>>>> {
                Ok(Some(Box::new(self.to(device)?)))
            }

            fn output_names(&self, inputs: &[String]) -> Result<Vec<String>> {
                self.output_names(inputs)
            }

            fn as_any(&self) -> Option<&dyn std::any::Any> {
                Some(self)
            }
        }
    };
}

/// Generates methods that return references to a fitted step's tensors.
macro_rules! getters {
    ($($(#[$doc:meta])+ $name:ident,)+) => {$(
        $(#[$doc])+
        pub fn $name(&self) -> &Tensor<T, D> {
            &self.$name
        }
    )+};
}

pub(super) use as_fitted_step;
pub(super) use as_step;
pub(super) use built_in;
pub(super) use fitted_methods;
pub(super) use getters;
pub(super) use same_names;
