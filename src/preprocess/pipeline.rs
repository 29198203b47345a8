//! Pipelines, which apply steps in sequence.

use std::fmt;
use std::sync::Arc;

use super::built_in::{as_fitted_step, as_step};
use super::composite::{FittedSteps, saved_composite};
use super::state::State;
use super::step::{FittedStep, Step};
use super::target::Target;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::base::progress::{Progress, Reporter};
use crate::device::{AnyDevice, Device};
use crate::tensor::Tensor;

pub(super) const KIND: &str = "strida.Pipeline";

/// A sequence of steps. Each step is fitted to the output of the step before it.
///
/// Imputers and scalers return pending (not yet computed) tensors. Consecutive ones therefore fuse
/// into one pass, and taking a batch of the result computes only that batch.
#[doc(alias = "make_pipeline")]
#[derive(Clone, Default)]
#[must_use]
pub struct Pipeline<T: Float> {
    pub(super) steps: Vec<Arc<dyn Step<T>>>,
    reporter: Reporter,
}

impl<T: Float> Pipeline<T> {
    /// Creates an empty pipeline, which returns its input unchanged.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a step.
    pub fn step(mut self, step: impl Step<T>) -> Self {
        self.steps.push(Arc::new(step));
        self
    }

    /// Calls `callback` after each step is fitted, with the number of steps fitted so far.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    fn train<D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: Option<&Target>,
    ) -> Result<(FittedPipeline<T, D>, Trained<T>)> {
        let trained = Trained::fit(&self.steps, x.on_any_device(), target, &self.reporter)?;
        let steps = FittedSteps { list: trained.steps.clone(), device: x.device().clone() };
        Ok((FittedPipeline { steps }, trained))
    }

    /// Fits the steps in order to a table with one row per sample.
    ///
    /// ```
    /// # use strida::{preprocess::*, prelude::*};
    /// let fitted = Pipeline::new().step(MinMaxScaler::new()).fit(&tensor![[2.0], [6.0]])?;
    /// assert_eq!(fitted.transform(&tensor![[3.0]])?, tensor![[0.25]]);
    /// assert_eq!(fitted.inverse_transform(&tensor![[0.5]])?, tensor![[4.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn fit<D: Device>(&self, x: &Tensor<T, D>) -> Result<FittedPipeline<T, D>> {
        Ok(self.train(x, None)?.0)
    }

    /// Fits the pipeline to a table and transforms that table, applying each step only once.
    pub fn fit_transform<D: Device>(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        self.train(x, None)?.1.output()?.to(x.device())
    }

    /// Fits the steps with a target, for those that need one. Returns the fitted pipeline, and the
    /// transformed table to train on, in which a [`TargetEncoder`](super::TargetEncoder)'s outputs
    /// are cross-fitted.
    pub fn fit_with_target<D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<(FittedPipeline<T, D>, Tensor<T, D>)> {
        let (fitted, trained) = self.train(x, Some(target))?;
        Ok((fitted, trained.output()?.to(x.device())?))
    }
}

/// Steps that have just been fitted one after another.
pub(super) struct Trained<T: Float> {
    pub steps: Vec<Arc<dyn FittedStep<T>>>,
    /// The input of the last step, or its output if the step gave that.
    table: Tensor<T, AnyDevice>,
    is_output: bool,
}

impl<T: Float> Trained<T> {
    pub fn fit(
        steps: &[Arc<dyn Step<T>>],
        table: Tensor<T, AnyDevice>,
        target: Option<&Target>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut trained = Self { steps: Vec::new(), table, is_output: true };
        for step in steps {
            let input = trained.output()?;
            let (fitted, output) = match target {
                Some(target) => step.fit_with_target(&input, target)?,
                None => (step.fit(&input)?, None),
            };
            (trained.is_output, trained.table) = (output.is_some(), output.unwrap_or(input));
            trained.steps.push(fitted.into());
            reporter.report(trained.steps.len() as u64, steps.len() as u64);
        }
        Ok(trained)
    }

    /// The last step's output for the rows that were fitted.
    pub fn output(&self) -> Result<Tensor<T, AnyDevice>> {
        self.steps
            .last()
            .filter(|_| !self.is_output)
            .map_or(Ok(self.table.clone()), |last| last.transform(&self.table))
    }
}

/// A [`Pipeline`] that has been fitted.
#[derive(Clone)]
pub struct FittedPipeline<T: Float, D: Device> {
    steps: FittedSteps<T, D>,
}

impl<T: Float, D: Device> FittedPipeline<T, D> {
    /// Applies every step in order.
    pub fn transform(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        self.steps.transform(x.on_any_device())?.to(x.device())
    }

    /// The fitted steps, in order. Use `downcast_ref` to see what one learned.
    #[doc(alias = "named_steps")]
    pub fn steps(&self) -> impl Iterator<Item = &dyn FittedStep<T>> {
        self.steps.list.iter().map(|step| &**step)
    }

    /// The names of the output's columns, given those of the input's.
    #[doc(alias = "get_feature_names_out")]
    pub fn output_names(&self, inputs: &[String]) -> Result<Vec<String>> {
        self.steps().try_fold(inputs.to_vec(), |names, step| step.output_names(&names))
    }

    /// Applies the inverse of every step, in reverse order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if a step has no inverse or rejects its
    /// input.
    pub fn inverse_transform(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        self.steps
            .list
            .iter()
            .try_rfold(z.on_any_device(), |table, step| step.inverse_transform(&table))?
            .to(z.device())
    }

    /// Returns a copy of this pipeline on another device.
    pub fn to<E: Device>(&self, device: &E) -> Result<FittedPipeline<T, E>> {
        Ok(FittedPipeline { steps: self.steps.to(device)? })
    }

    fn to_state(&self) -> Result<State> {
        self.steps.saved_in(State::new(KIND))
    }

    #[cfg(feature = "io")]
    pub(super) fn restore(
        state: State,
        device: &D,
        options: &super::LoadOptions<T>,
    ) -> Result<Self> {
        Ok(Self { steps: FittedSteps::restore(state, device, options)? })
    }
}

as_step!(
    Pipeline<T>,
    fn fit_with_target(
        &self,
        x: &Tensor<T, AnyDevice>,
        target: &Target,
    ) -> Result<(Box<dyn FittedStep<T>>, Option<Tensor<T, AnyDevice>>)> {
        self.fit_with_target(x, target)
            .map(|(fitted, output)| (Box::new(fitted) as _, Some(output)))
    }
);
as_fitted_step!(FittedPipeline, inverse);
saved_composite!(FittedPipeline);

impl<T: Float> fmt::Debug for Pipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("steps", &Vec::from_iter(self.steps.iter().map(|step| step.name())))
            .finish()
    }
}

impl<T: Float, D: Device> fmt::Debug for FittedPipeline<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FittedPipeline")
            .field("steps", &Vec::from_iter(self.steps.names()))
            .field("device", &self.steps.device)
            .finish()
    }
}
