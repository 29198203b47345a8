//! Applies different steps to different columns.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::built_in::{as_fitted_step, as_step, check_names};
use super::composite::{FittedSteps, saved_composite};
use super::matrix;
use super::pipeline::{Pipeline, Trained};
use super::state::State;
use super::step::{FittedStep, Step};
use super::target::Target;
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::Indices;
use crate::device::{AnyDevice, Device};
use crate::tensor::{Tensor, concat};

pub(super) const KIND: &str = "strida.ColumnTransformer";

/// Applies each step to its own columns, and concatenates the results in the order of the steps.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let x = tensor![[7.0, 10.0], [3.0, 30.0]];
/// let steps = ColumnTransformer::new()
///     .columns([1], StandardScaler::new())
///     .columns([0], OneHotEncoder::new());
/// assert_eq!(steps.fit_transform(&x)?, tensor![[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "make_column_transformer")]
#[derive(Clone, Default)]
#[must_use]
pub struct ColumnTransformer<T: Float> {
    parts: Vec<(Vec<i128>, Arc<dyn Step<T>>)>,
    keeps_rest: bool,
}

/// Selects columns of a table. The result is a view if they are consecutive.
fn select_columns<T: Float>(
    x: &Tensor<T, AnyDevice>,
    columns: &[usize],
) -> Result<Tensor<T, AnyDevice>> {
    let run = columns[0]..columns[0] + columns.len();
    if columns.iter().copied().eq(run.clone()) {
        return Ok(x.narrowed(1, run));
    }
    x.take(&matrix::indices(columns.iter().copied(), x.device())?, 1)
}

impl<T: Float> ColumnTransformer<T> {
    /// Creates a transformer with no steps. By default, columns that no step selects are dropped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step for these columns. A step with no columns is skipped.
    pub fn columns(mut self, columns: impl Indices, step: impl Step<T>) -> Self {
        self.parts.push((columns.positions().to_vec(), Arc::new(step)));
        self
    }

    /// Sets whether the columns that no step selects are appended unchanged, like scikit-learn's
    /// `remainder="passthrough"`.
    #[doc(alias = "remainder")]
    pub fn passthrough(self, keeps_rest: bool) -> Self {
        Self { keeps_rest, ..self }
    }

    /// Fits each step to its columns of a table with one row per sample.
    ///
    /// ```
    /// # use strida::{preprocess::*, prelude::*};
    /// let steps = ColumnTransformer::new().columns([1], MaxAbsScaler::new()).passthrough(true);
    /// let fitted = steps.fit(&tensor![[7.0, -4.0]])?;
    /// assert_eq!(fitted.transform(&tensor![[9.0, 2.0]])?, tensor![[0.5, 9.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::IndexOutOfRange`] if the table lacks a selected column. [`Error::InvalidArgument`]
    /// if `x` is not a non-empty matrix, or if a step rejects its columns.
    pub fn fit<D: Device>(&self, x: &Tensor<T, D>) -> Result<FittedColumnTransformer<T, D>> {
        self.train(x, None).map(|trained| trained.0)
    }

    /// Like [`Pipeline::fit_with_target`].
    pub fn fit_with_target<D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<(FittedColumnTransformer<T, D>, Tensor<T, D>)> {
        let (fitted, outputs) = self.train(x, Some(target))?;
        Ok((fitted, concat(outputs, 1)?.to(x.device())?))
    }

    /// With a target, also returns the outputs of the steps.
    #[allow(clippy::type_complexity, reason = "a name for the pair would only hide it")]
    fn train<D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: Option<&Target>,
    ) -> Result<(FittedColumnTransformer<T, D>, Vec<Tensor<T, AnyDevice>>)> {
        call("fit", &[x]).run(|| {
            let [_, width] = matrix::to_fit(x)?;
            let mut fitted = FittedColumnTransformer {
                width,
                columns: Vec::new(),
                steps: FittedSteps::new(x.device()),
            };
            let (mut taken, mut outputs) =
                (HashSet::new(), vec![x.on_any_device().narrowed(1, 0..0)]);
            let mut add = |columns: Vec<usize>, step: Arc<dyn Step<T>>| {
                if !columns.is_empty() {
                    let blame = |error| with_column_context(&columns, error);
                    let own = select_columns(&x.on_any_device(), &columns)?;
                    let trained =
                        Trained::fit(&[step], own, target, &Default::default()).map_err(blame)?;
                    outputs.extend(target.map(|_| trained.output()).transpose().map_err(blame)?);
                    fitted.steps.list.extend(trained.steps);
                    fitted.columns.push(columns);
                }
                Ok::<_, Error>(())
            };
            for (columns, step) in &self.parts {
                let columns: Vec<usize> = columns
                    .iter()
                    .map(|&column| x.layout().resolve_index(1, column))
                    .collect::<Result<_>>()?;
                taken.extend(columns.iter().copied());
                add(columns, step.clone())?;
            }
            if self.keeps_rest {
                let mut rest = try_vec(width)?;
                rest.extend((0..width).filter(|column| !taken.contains(column)));
                add(rest, Arc::new(Pipeline::new()))?;
            }
            Ok((fitted, outputs))
        })
    }

    /// Fits the steps to a table, and transforms that table.
    pub fn fit_transform<D: Device>(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        self.fit(x)?.transform(x)
    }
}

/// Adds the selected columns to a step's error, because the step numbers them from 0.
fn with_column_context(columns: &[usize], error: Error) -> Error {
    error.within(format_args!("among the columns {columns:?}"))
}

/// A [`ColumnTransformer`] that has been fitted.
#[derive(Clone)]
pub struct FittedColumnTransformer<T: Float, D: Device> {
    width: usize,
    /// The columns of each step.
    columns: Vec<Vec<usize>>,
    steps: FittedSteps<T, D>,
}

impl<T: Float, D: Device> FittedColumnTransformer<T, D> {
    /// Transforms a table with the same columns as the fitted table.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the number of columns differs, or if a step rejects its
    /// columns.
    pub fn transform(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        call("transform", &[x]).run(|| {
            matrix::check(x, self.width, &self.steps.device)?;
            let (device, x) = (x.device(), x.on_any_device());
            let results = self.columns.iter().zip(&self.steps.list).map(|(columns, step)| {
                step.transform(&select_columns(&x, columns)?)
                    .map_err(|error| with_column_context(columns, error))
            });
            let results: Vec<_> =
                [Ok(x.narrowed(1, 0..0))].into_iter().chain(results).collect::<Result<_>>()?;
            concat(results, 1)?.to(device)
        })
    }

    /// The fitted steps, in order. Use `downcast_ref` to see what one learned.
    pub fn steps(&self) -> impl Iterator<Item = &dyn FittedStep<T>> {
        self.steps.list.iter().map(|step| &**step)
    }

    /// The names of the output's columns, given those of the input's.
    #[doc(alias = "get_feature_names_out")]
    pub fn output_names(&self, inputs: &[String]) -> Result<Vec<String>> {
        call("output_names", &[]).run(|| {
            check_names(inputs, self.width)?;
            let own =
                |columns: &[usize]| Vec::from_iter(columns.iter().map(|&at| inputs[at].clone()));
            let names = self
                .columns
                .iter()
                .zip(self.steps())
                .map(|(columns, step)| step.output_names(&own(columns)));
            Ok(names.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// Returns a copy of this transformer on another device.
    pub fn to<E: Device>(&self, device: &E) -> Result<FittedColumnTransformer<T, E>> {
        Ok(FittedColumnTransformer {
            width: self.width,
            columns: self.columns.clone(),
            steps: self.steps.to(device)?,
        })
    }

    fn to_state(&self) -> Result<State> {
        let mut state = State::of_width(KIND, self.width)?;
        for (number, columns) in self.columns.iter().enumerate() {
            state = state.with_counts(&format!("columns.{number}"), columns.iter().copied())?;
        }
        self.steps.saved_in(state)
    }

    #[cfg(feature = "io")]
    pub(super) fn restore(
        state: State,
        device: &D,
        options: &super::LoadOptions<T>,
    ) -> Result<Self> {
        let width = state.width()?;
        let columns = (0..state.steps.len()).map(|number| {
            let name = format!("columns.{number}");
            let columns = state.counts(&name)?;
            if columns.iter().max().is_none_or(|&last| last >= width) {
                return Err(state.invalid_entry(&name, "does not name columns of the table"));
            }
            Ok(columns)
        });
        Ok(Self {
            width,
            columns: columns.collect::<Result<_>>()?,
            steps: FittedSteps::restore(state, device, options)?,
        })
    }
}

as_step!(
    ColumnTransformer<T>,
    fn fit_with_target(
        &self,
        x: &Tensor<T, AnyDevice>,
        target: &Target,
    ) -> Result<(Box<dyn FittedStep<T>>, Option<Tensor<T, AnyDevice>>)> {
        self.fit_with_target(x, target)
            .map(|(fitted, output)| (Box::new(fitted) as _, Some(output)))
    }
);
as_fitted_step!(FittedColumnTransformer);
saved_composite!(FittedColumnTransformer);

impl<T: Float> fmt::Debug for ColumnTransformer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| &part.0)).finish()
    }
}

impl<T: Float, D: Device> fmt::Debug for FittedColumnTransformer<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.columns.iter().zip(self.steps.names())).finish()
    }
}
