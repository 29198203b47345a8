//! Fitting a whole pipeline in passes over a table that does not fit in memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::TablePipeline;
use super::fitted::{FittedTablePipeline, Group, Steps};
use super::input::Pieces;
use super::plan::flattened;
use super::target::TargetSurvey;
use super::training::Training;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::{AnyDevice, Device};
use crate::preprocess::chunked::{Learner, learner};
use crate::preprocess::pieces::{Piece, join};
use crate::preprocess::step::Step;
use crate::table::Table;

/// Steps that are fitted one after another, each in a pass of its own.
struct Sequence<'a, T: Float> {
    fitted: Steps<T>,
    /// The others, with the next one last.
    waiting: Vec<Box<dyn Learner<T> + 'a>>,
}

impl<'a, T: Float> Sequence<'a, T> {
    fn new(steps: &'a [Arc<dyn Step<T>>]) -> Result<Self> {
        let mut waiting: Vec<_> =
            steps.iter().map(|step| learner(&**step)).collect::<Result<_>>()?;
        waiting.reverse();
        Ok(Self { fitted: Vec::new(), waiting })
    }

    /// Applies the fitted steps, and gives the result to the next step if there is one.
    fn feed(&mut self, pieces: Pieces<T>) -> Result<Pieces<T>> {
        let x = self.fitted.iter().try_fold(join(pieces)?, |x, step| step.transform(&x))?;
        self.waiting
            .last_mut()
            .map_or(Ok(()), |next| next.update(&x))
            .map(|()| vec![Piece::Values(x)])
    }

    fn end_pass(&mut self, device: &AnyDevice) -> Result<()> {
        self.fitted
            .extend(self.waiting.pop().map(|step| step.finish(device)).transpose()?.map(Arc::from));
        Ok(())
    }
}

impl<T: Float> TablePipeline<T> {
    /// Fits every step to a table that is too large for memory. The result is that of
    /// [`fit`](Self::fit), but for rounding.
    ///
    /// `open` must return the table's chunks, the same ones each time. It is called once for a survey
    /// of the labels, once for each step of the longest group, and once for each step after the
    /// groups. Memory grows with the number of categories, but not with the rows.
    ///
    /// ```
    /// # use strida::{io, preprocess::*, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = &folder.path().join("large.csv");
    /// std::fs::write(path, "city,age\nRome,20\nOslo,40\n").unwrap();
    /// let fitted = TablePipeline::<f32>::new()
    ///     .columns(["age"], StandardScaler::new())
    ///     .columns(["city"], OneHotEncoder::new())
    ///     .fit_chunks(|| io::open_csv(path)?.chunks(100_000), &Cpu)?;
    /// assert_eq!(fitted.output_names(), ["age", "city_Oslo", "city_Rome"]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `fit` and of the chunks. [`Error::InvalidArgument`] names a step that needs all rows
    /// at once, such as one that takes quantiles, before anything is read.
    #[doc(alias = "partial_fit")]
    pub fn fit_chunks<D: Device, I: IntoIterator<Item = Result<Table>>>(
        &self,
        mut open: impl FnMut() -> Result<I>,
        device: &D,
    ) -> Result<FittedTablePipeline<T, D>> {
        let mut pass = |visit: &mut dyn FnMut(&Table) -> Result<()>| {
            open()?.into_iter().try_fold(0, |rows, chunk| {
                let chunk = chunk?;
                chunk.matches_by_text.iter().for_each(|flag| flag.store(true, Relaxed));
                if chunk.n_rows() > 0 {
                    visit(&chunk).map_err(|error| in_chunk(error, rows))?;
                }
                Ok(rows + chunk.n_rows())
            })
        };
        call("fit_chunks", &[]).run(|| {
            let (groups, then) = self.fit_in_passes(&mut pass, &device.erased())?;
            FittedTablePipeline::new(groups, then, device)
        })
    }

    fn fit_in_passes(
        &self,
        pass: &mut Pass,
        device: &AnyDevice,
    ) -> Result<(Vec<Group<T>>, Steps<T>)> {
        let (plans, then_steps) = (self.plans()?, flattened(&self.then));
        let mut groups = Vec::new();
        for plan in &plans {
            groups.push((
                Training::new(plan, false),
                Sequence::new(&plan.steps).map_err(|error| plan.blame(error))?,
            ));
        }
        let mut then = Sequence::new(&then_steps)?;

        let (mut survey, mut first_row) =
            (self.target.as_ref().map(|(name, kind)| TargetSurvey::new(name, *kind)), None);
        let rows = pass(&mut |chunk| {
            first_row.get_or_insert(chunk.slice(0..1)?);
            survey.iter_mut().try_for_each(|survey| survey.add(chunk))?;
            groups.iter_mut().try_for_each(|(training, _)| training.survey(chunk))
        })?;
        let first_row = first_row.ok_or_else(|| {
            Error::argument("there is nothing to learn from a table with no rows")
        })?;
        let target = survey.map(TargetSurvey::finish).transpose()?;
        groups.iter_mut().try_for_each(|(training, _)| {
            training.end_survey(target.as_ref().map(|own| &own.classes))
        })?;

        let depths = groups
            .iter()
            .map(|(training, steps)| usize::from(training.needs_sums()) + steps.waiting.len());
        let depth = depths.max().unwrap_or(0);
        let total = 1 + depth + then.waiting.len();
        for done in 1..total {
            self.reporter.report(done as u64, total as u64);
            let are_groups_fitted = done > depth;
            let found = pass(&mut |chunk| {
                let (target, mut pieces) =
                    (target.as_ref().map(|own| own.read(chunk)).transpose()?, Vec::new());
                for (training, steps) in &mut groups {
                    if training.needs_sums() {
                        training.sum(chunk, target.as_ref())?;
                    } else if are_groups_fitted || !steps.waiting.is_empty() {
                        let input = training.pieces(chunk, target.as_ref(), device)?;
                        pieces
                            .extend(steps.feed(input).map_err(|error| training.plan.blame(error))?);
                    }
                }
                if are_groups_fitted { then.feed(pieces).map(drop) } else { Ok(()) }
            })?;
            if found != rows {
                return Err(Error::argument(format!(
                    "the first pass had {rows} rows, and a later one {found}; each call must give the same table"
                )));
            }
            for (training, steps) in &mut groups {
                match training.needs_sums() {
                    true => training.end_sums(),
                    false => steps.end_pass(device).map_err(|error| training.plan.blame(error))?,
                }
                training.restart();
            }
            if are_groups_fitted {
                then.end_pass(device)?;
            }
        }
        self.reporter.report(total as u64, total as u64);
        let groups = groups
            .into_iter()
            .map(|(training, steps)| Group::new(training, steps.fitted, &first_row, device));
        Ok((groups.collect::<Result<_>>()?, then.fitted))
    }
}

/// Shows each chunk to a visitor, and returns the number of rows.
type Pass<'a> = dyn FnMut(&mut dyn FnMut(&Table) -> Result<()>) -> Result<usize> + 'a;

/// A step counts rows from the start of its chunk.
fn in_chunk(error: Error, start: usize) -> Error {
    match error {
        Error::InvalidArgument { reason, .. } if start > 0 => {
            Error::argument(format!("in the chunk from row {start} on: {reason}"))
        }
        other => other,
    }
}
