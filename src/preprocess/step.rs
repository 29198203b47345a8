//! The traits for pipeline steps.

use std::any::Any;

use super::state::State;
use super::target::Target;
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

    /// Fits the step when there is a target. By default, the target is ignored.
    ///
    /// A step that learns from the target can also return its output for `x`, which the next step is
    /// then fitted to. That lets it keep each row's own target out of that row's output.
    #[allow(clippy::type_complexity, reason = "a name for the pair would only hide it")]
    fn fit_with_target(
        &self,
        x: &Tensor<T, AnyDevice>,
        _target: &Target,
    ) -> Result<(Box<dyn FittedStep<T>>, Option<Tensor<T, AnyDevice>>)> {
        Ok((self.fit(x)?, None))
    }

    /// The name under which messages show the step. By default, that of its type.
    fn name(&self) -> &str {
        short_name::<Self>()
    }

    /// Lets a table pipeline recognise the built-in steps.
    #[doc(hidden)]
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

impl<T: Float> dyn Step<T> {
    pub(super) fn downcast<S: Any>(&self) -> Option<&S> {
        self.as_any()?.downcast_ref()
    }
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

    /// The names of the output's columns, given those of the input's. By default, they are the same.
    fn output_names(&self, inputs: &[String]) -> Result<Vec<String>> {
        Ok(inputs.to_vec())
    }

    /// The name under which a pipeline shows the step. By default, that of its type without `Fitted`.
    fn name(&self) -> &str {
        short_name::<Self>().strip_prefix("Fitted").unwrap_or(short_name::<Self>())
    }

    /// Makes `downcast_ref` work for the built-in steps.
    #[doc(hidden)]
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

impl<T: Float> dyn FittedStep<T> {
    /// Returns a built-in step of a pipeline as its own type, whose device is [`AnyDevice`].
    ///
    /// ```
    /// # use strida::{preprocess::*, prelude::*};
    /// let fitted = Pipeline::new().step(StandardScaler::new()).fit(&tensor![[1.0_f32], [5.0]])?;
    /// let scaler: &FittedStandardScaler<f32, AnyDevice> = fitted.steps().next().unwrap().downcast_ref().unwrap();
    /// assert_eq!(scaler.mean().to_vec()?, [3.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn downcast_ref<S: Any>(&self) -> Option<&S> {
        self.as_any()?.downcast_ref()
    }
}

fn short_name<S: ?Sized>() -> &'static str {
    let name = std::any::type_name::<S>();
    name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name)
}
