//! Pipelines over the named columns of a [`Table`].
//!
//! Each group of columns has an *input*, which turns its cells into a matrix, and then ordinary
//! steps. An encoder or `DateParts` at the start of a group becomes its input, so that labels and
//! times never pass through the matrix's element type.
//!
//! `plan` splits a group into those two, `training` learns an `input`, `chunks` fits in passes, and
//! `fitted` is the result. `labels` counts a column's labels, and `codebook` looks them up.

mod chunks;
mod codebook;
mod conventions;
mod fitted;
mod input;
mod kinds;
mod labels;
mod plan;
mod target;
mod training;
mod unit;

use std::fmt;
use std::sync::Arc;

pub use self::fitted::FittedTablePipeline;
use self::fitted::Group;
use self::plan::Plan;
use self::target::TargetSurvey;
use self::training::Training;
use super::matrix::Matrix;
use super::peers::Team;
use super::pieces::{Piece, join};
use super::pipeline::Trained;
use super::step::Step;
use super::target::TargetType;
use crate::backend::threads;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::progress::{Progress, Reporter};
use crate::device::Device;
use crate::table::Table;
use crate::tensor::Tensor;

/// Turns a [`Table`] into a matrix, by applying steps to its columns by name.
///
/// The fitted pipeline remembers each column's name, kind and labels. A new table may therefore
/// have its columns in any order, extra columns, or just one row.
///
/// ```
/// use strida::{io::Table, preprocess::*, prelude::*};
///
/// let train = Table::new().with_text("city", ["Rome", "Oslo"])?.with_column("age", &tensor![20, 40])?;
/// let fitted = TablePipeline::<f32>::new()
///     .columns(["age"], StandardScaler::new())
///     .columns(["city"], OneHotEncoder::new())
///     .fit(&train, &Cpu)?;
/// assert_eq!(fitted.output_names(), ["age", "city_Oslo", "city_Rome"]);
///
/// let row = Table::new().with_column("age", &tensor![50])?.with_text("city", ["Rome"])?;
/// assert_eq!(fitted.transform(&row)?, tensor![[2.0, 0.0, 1.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "ColumnTransformer")]
#[derive(Clone, Default)]
#[must_use]
pub struct TablePipeline<T: Float> {
    groups: Vec<(Vec<String>, Arc<dyn Step<T>>)>,
    target: Option<(String, Option<TargetType>)>,
    then: Vec<Arc<dyn Step<T>>>,
    reporter: Reporter,
}

impl<T: Float> TablePipeline<T> {
    /// Creates a pipeline with no steps. Columns that no step names are left out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step for these columns. The outputs are joined in the order of these calls. An empty
    /// [`Pipeline`](super::Pipeline) passes its columns through, and a step with no columns is
    /// skipped.
    ///
    /// If the step starts with an encoder, the columns are categories, whatever they hold. A
    /// [`SimpleImputer`](super::SimpleImputer) for the most frequent value or a constant may come
    /// before that encoder. If it starts with [`DateParts`](super::DateParts), they are times. Any
    /// other step gets numbers: a boolean as 0 or 1, and a time as the seconds since the earliest
    /// one that was fitted.
    pub fn columns(
        mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
        step: impl Step<T>,
    ) -> Self {
        self.groups
            .push((names.into_iter().map(|name| name.as_ref().into()).collect(), Arc::new(step)));
        self
    }

    /// Names the column to predict, for steps that need it. Only fitting reads that column.
    ///
    /// It holds classes if it is not numeric, or if it has exactly two distinct values. Otherwise it
    /// is continuous, even if its numbers are whole.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some((name.into(), None)), ..self }
    }

    /// Like [`target`](Self::target), but says what the column holds.
    pub fn target_as(self, name: impl Into<String>, kind: TargetType) -> Self {
        Self { target: Some((name.into(), Some(kind))), ..self }
    }

    /// Appends a step that takes the joined outputs of all the steps before it.
    pub fn then(mut self, step: impl Step<T>) -> Self {
        self.then.push(Arc::new(step));
        self
    }

    /// Calls `callback` as fitting goes on. It counts the calls of [`columns`](Self::columns) and
    /// then one more, or the passes of [`fit_chunks`](Self::fit_chunks).
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// Fits every step to a table, on `device`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the table has no rows or lacks a column, if the target is also
    /// an input, or if a step rejects its columns. A cell that does not suit its step is an error
    /// that names it, as for [`Table`](Table#errors).
    pub fn fit<D: Device>(&self, table: &Table, device: &D) -> Result<FittedTablePipeline<T, D>> {
        call("fit", &[]).run(|| Ok(self.fit_whole(table, device, false)?.0))
    }

    /// Fits every step, and transforms the same table.
    ///
    /// Use this matrix for training. It differs from what `transform` gives for the same table if
    /// there is a [`TargetEncoder`](super::TargetEncoder), which keeps each row's own target out of
    /// it.
    pub fn fit_transform<D: Device>(&self, table: &Table, device: &D) -> Result<Tensor<T, D>> {
        call("fit_transform", &[]).run(|| Ok(self.fit_and_transform(table, device)?.1))
    }

    /// Returns both what [`fit`](Self::fit) and what [`fit_transform`](Self::fit_transform) would, and
    /// fits only once.
    pub fn fit_and_transform<D: Device>(
        &self,
        table: &Table,
        device: &D,
    ) -> Result<(FittedTablePipeline<T, D>, Tensor<T, D>)> {
        call("fit_and_transform", &[]).run(|| {
            let (fitted, output) = self.fit_whole(table, device, true)?;
            Ok((fitted, output.expect("it was asked for").to(device)?))
        })
    }

    fn plans(&self) -> Result<Vec<Plan<T>>> {
        let groups = self.groups.iter().filter(|group| !group.0.is_empty());
        let plans: Vec<Plan<T>> = groups
            .map(|(columns, step)| Plan::new(columns, step, self.target.is_some()))
            .collect::<Result<_>>()?;
        match &self.target {
            _ if plans.is_empty() => {
                Err(Error::argument("the pipeline has no columns; add some with `columns`"))
            }
            Some((name, _)) if plans.iter().any(|plan| plan.columns.contains(name)) => {
                Err(Error::argument(format!(
                    "the target {name:?} is also an input, which would give the answer away"
                )))
            }
            _ => Ok(plans),
        }
    }

    #[allow(clippy::type_complexity, reason = "a name for the pair would only hide it")]
    fn fit_whole<D: Device>(
        &self,
        table: &Table,
        device: &D,
        wants_output: bool,
    ) -> Result<(FittedTablePipeline<T, D>, Option<Matrix<T>>)> {
        let (plans, any_device) = (self.plans()?, device.erased());
        if table.n_rows() == 0 {
            return Err(Error::argument("there is nothing to learn from a table with no rows"));
        }
        let target = self.target.as_ref().map(|(name, kind)| {
            let mut survey = TargetSurvey::new(name, *kind);
            survey.add(table)?;
            survey.finish(&Team::default())?.read(table)
        });
        let (target, total) = (target.transpose()?, plans.len() as u64 + 1);
        let is_output_needed = wants_output || !self.then.is_empty();
        let (mut groups, mut pieces) = (Vec::new(), Vec::new());
        // Counting labels and summing the target go row by row, so the groups do that side by side.
        let trainings = threads::try_map(plans.iter().collect(), |plan| {
            let mut training = Training::new(plan, true);
            training.survey(table)?;
            training.end_survey(target.as_ref().map(|target| &target.classes))?;
            training.sum(table, target.as_ref())?;
            training.end_sums();
            Ok::<_, Error>(training)
        })?;
        for (mut training, plan) in trainings.into_iter().zip(&plans) {
            let mut steps = Vec::new();
            if !plan.steps.is_empty() {
                let x = join(training.pieces(table, target.as_ref(), &any_device)?)?;
                let trained = Trained::fit(&plan.steps, x, target.as_ref(), &Reporter::default())
                    .map_err(|error| plan.blame(error))?;
                pieces.extend(
                    is_output_needed
                        .then(|| trained.output().map(Piece::Values))
                        .transpose()
                        .map_err(|error| plan.blame(error))?,
                );
                steps = trained.steps;
            } else if is_output_needed {
                pieces.extend(training.pieces(table, target.as_ref(), &any_device)?);
            }
            groups.push(Group::new(training, steps, &table.slice(0..1)?, &any_device)?);
            self.reporter.report(groups.len() as u64, total);
        }
        let then = is_output_needed
            .then(|| {
                Trained::fit(
                    &plan::flattened(&self.then),
                    join(pieces)?,
                    target.as_ref(),
                    &Reporter::default(),
                )
            })
            .transpose()
            .map_err(plan::blame_joined)?;
        let output = then.as_ref().filter(|_| wants_output).map(Trained::output).transpose()?;
        let fitted = FittedTablePipeline::new(
            groups,
            then.map(|then| then.steps).unwrap_or_default(),
            device,
        )?;
        self.reporter.report(total, total);
        Ok((fitted, output))
    }
}

impl<T: Float> fmt::Debug for TablePipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups =
            Vec::from_iter(self.groups.iter().map(|(columns, step)| (columns, step.name())));
        let then = Vec::from_iter(self.then.iter().map(|step| step.name()));
        f.debug_struct("TablePipeline")
            .field("columns", &groups)
            .field("target", &self.target)
            .field("then", &then)
            .finish()
    }
}
