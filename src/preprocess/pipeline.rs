//! Pipelines, which apply steps in sequence.

use std::fmt;
use std::sync::Arc;

use super::composite::{FittedSteps, composite};
use super::state::State;
use super::step::Step;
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
    steps: Vec<Arc<dyn Step<T>>>,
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

    /// Fits every step. Also returns the input of the last step, for `fit_transform` to reuse.
    fn fit_steps<D: Device>(
        &self,
        x: &Tensor<T, D>,
    ) -> Result<(FittedPipeline<T, D>, Tensor<T, AnyDevice>)> {
        let (mut steps, mut table) = (FittedSteps::<T, D>::new(x.device()), x.on_any_device());
        for step in &self.steps {
            if let Some(before) = steps.list.last() {
                table = before.transform(&table)?;
            }
            steps.list.push(step.fit(&table)?.into());
            self.reporter.report(steps.list.len() as u64, self.steps.len() as u64);
        }
        Ok((FittedPipeline { steps }, table))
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
        Ok(self.fit_steps(x)?.0)
    }

    /// Fits the pipeline to a table and transforms that table, applying each step only once.
    pub fn fit_transform<D: Device>(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let (fitted, table) = self.fit_steps(x)?;
        fitted
            .steps
            .list
            .last()
            .map_or(Ok(table.clone()), |last| last.transform(&table))?
            .to(x.device())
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
        self.steps
            .list
            .iter()
            .try_fold(x.on_any_device(), |table, step| step.transform(&table))?
            .to(x.device())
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

composite!(Pipeline => FittedPipeline, inverse);

impl<T: Float> fmt::Debug for Pipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("steps", &self.steps.len()).finish()
    }
}

impl<T: Float, D: Device> fmt::Debug for FittedPipeline<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FittedPipeline")
            .field("steps", &self.steps.list.len())
            .field("device", &self.steps.device)
            .finish()
    }
}
