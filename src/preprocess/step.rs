//! The traits for pipeline steps, and the macros that generate the methods shared by all built-in
//! steps.

use super::state::State;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::AnyDevice;
use crate::tensor::Tensor;

/// An unfitted transformer that a [`Pipeline`](super::Pipeline) or a
/// [`ColumnTransformer`](super::ColumnTransformer) can fit.
///
/// ```
/// use strida::{Result, preprocess::*, prelude::*};
///
/// /// Subtracts each column's least value.
/// struct Floor;
/// struct FittedFloor(Tensor<f32, AnyDevice>);
///
/// impl Step<f32> for Floor {
///     fn fit(&self, x: &Tensor<f32, AnyDevice>) -> Result<Box<dyn FittedStep<f32>>> {
///         Ok(Box::new(FittedFloor(x.min(0)?)))
///     }
/// }
///
/// impl FittedStep<f32> for FittedFloor {
///     fn transform(&self, x: &Tensor<f32, AnyDevice>) -> Result<Tensor<f32, AnyDevice>> {
///         x.try_sub(self.0.to(x.device())?)
///     }
/// }
///
/// let x = tensor![[2.0], [6.0]];
/// let pipeline = Pipeline::new().step(Floor).step(MaxAbsScaler::new());
/// assert_eq!(pipeline.fit_transform(&x)?, tensor![[0.0], [1.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "TransformerMixin")]
pub trait Step<T: Float>: Send + Sync + 'static {
    /// Fits the step to a table with one row per sample.
    fn fit(&self, x: &Tensor<T, AnyDevice>) -> Result<Box<dyn FittedStep<T>>>;
}

/// A [`Step`] that has been fitted.
pub trait FittedStep<T: Float>: Send + Sync + 'static {
    /// Transforms `x`. The result must have the same rows and be on the same device.
    fn transform(&self, x: &Tensor<T, AnyDevice>) -> Result<Tensor<T, AnyDevice>>;

    /// Undoes [`transform`](Self::transform).
    ///
    /// # Errors
    ///
    /// The default implementation returns [`Error::InvalidArgument`], for steps with no inverse.
    fn inverse_transform(&self, _z: &Tensor<T, AnyDevice>) -> Result<Tensor<T, AnyDevice>> {
        Err(Error::invalid("inverse_transform", format!("{} has no inverse", short_name::<Self>())))
    }

    /// Returns the state to save. Register a function with `LoadOptions::step` to rebuild the step
    /// from that state.
    ///
    /// # Errors
    ///
    /// The default implementation returns [`Error::InvalidArgument`], for steps that cannot be
    /// saved.
    fn state(&self) -> Result<State> {
        Err(Error::invalid(
            "save",
            format!("{} has no `FittedStep::state` to save", short_name::<Self>()),
        ))
    }

    /// Returns a copy of the step with its tensors on another device, or `None` if the step works
    /// on that device unchanged.
    fn moved_to(&self, _device: &AnyDevice) -> Result<Option<Box<dyn FittedStep<T>>>> {
        Ok(None)
    }
}

fn short_name<S: ?Sized>() -> &'static str {
    let name = std::any::type_name::<S>();
    name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name)
}

/// Generates the public methods of a built-in step.
///
/// The step must define `$Step::learn(x) -> State`, `$Fitted::restore(state, device)` and
/// `$Fitted::apply(x)`, and the fitted type must have a `state` field. With the `inverse` flag,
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

            $(built_in!(@$inverse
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
                call("load", &[]).run(|| crate::preprocess::file::load(path.as_ref(), $kind, restore))
            }
        }

        crate::preprocess::step::as_step!($Step => $Fitted $(, $inverse)?);
    };
    (@inverse $method:item) => { $method };
}

/// Implements [`Step`] and [`FittedStep`] by forwarding to the inherent methods `fit`, `transform`,
/// `to` and `to_state`. The `inverse` flag also forwards `inverse_transform`.
macro_rules! as_step {
    ($Step:ty => $Fitted:ident $(, $inverse:ident)?) => {
        impl<T: crate::Float> crate::preprocess::Step<T> for $Step {
            fn fit(&self, x: &Tensor<T, crate::AnyDevice>) -> Result<Box<dyn crate::preprocess::FittedStep<T>>> {
                Ok(Box::new(self.fit(x)?))
            }
        }

        impl<T: crate::Float> crate::preprocess::FittedStep<T> for $Fitted<T, crate::AnyDevice> {
            fn transform(&self, x: &Tensor<T, crate::AnyDevice>) -> Result<Tensor<T, crate::AnyDevice>> {
                self.transform(x)
            }

            $(crate::preprocess::step::built_in!(@$inverse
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

pub(super) use as_step;
pub(super) use built_in;
pub(super) use getters;
