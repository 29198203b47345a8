//! Fitting a whole pipeline in passes over a table that does not fit in memory.

use std::fmt::Debug;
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
use crate::preprocess::peers::{Counts, Team};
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

    fn end_pass(&mut self, team: &Team, device: &AnyDevice) -> Result<()> {
        let fitted = self.waiting.pop().map(|step| step.finish(team, device)).transpose()?;
        self.fitted.extend(fitted.map(Arc::from));
        Ok(())
    }

    fn settings(&self) -> Vec<&dyn Debug> {
        self.waiting.iter().map(|step| step.settings()).collect()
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
        open: impl FnMut() -> Result<I>,
        device: &D,
    ) -> Result<FittedTablePipeline<T, D>> {
        call("fit_chunks", &[]).run(|| {
            let fitted =
                self.fit_in_passes(&mut passes(open), &Team::default(), &device.erased())?;
            let (groups, then) = fitted.expect("this process has all the rows");
            FittedTablePipeline::new(groups, then, device)
        })
    }

    /// Like [`fit_chunks`](Self::fit_chunks), for a table whose rows are dealt out among several processes. Each
    /// of them calls this with the same pipeline, and `open` gives its own chunks, of which there may be none.
    ///
    /// All processes get the same result, to the bit. It is what one process would fit to the rows of rank 0, then
    /// those of rank 1 and so on, but for rounding. Only statistics are exchanged, and never rows.
    ///
    /// # Errors
    ///
    /// Those of `fit_chunks` and of `peers`, and [`Error::InvalidArgument`] if the pipelines differ. If one
    /// process fails, all of them return an error at the end of that pass.
    #[cfg(feature = "io")]
    pub fn fit_shards<D: Device, I: IntoIterator<Item = Result<Table>>>(
        &self,
        peers: &dyn crate::preprocess::Peers,
        open: impl FnMut() -> Result<I>,
        device: &D,
    ) -> Result<FittedTablePipeline<T, D>> {
        let fit = |team: &Team| {
            let fitted = self.fit_in_passes(&mut passes(open), team, &device.erased())?;
            let saved = |(groups, then)| FittedTablePipeline::new(groups, then, device)?.to_bytes();
            // Devices round differently, so all take the pipeline of the first process that has rows.
            let first = team.join(fitted.map(saved).transpose(), &|first, _| Ok(first))?;
            FittedTablePipeline::from_bytes(&first.unwrap_or_default(), device)
        };
        call("fit_shards", &[]).run(|| crate::preprocess::peers::together(peers, fit))
    }

    /// Returns `None` if this process has no row, with which to find the names of the outputs.
    fn fit_in_passes(
        &self,
        pass: &mut Pass,
        team: &Team,
        device: &AnyDevice,
    ) -> Result<Option<Parts<T>>> {
        let (plans, then_steps) = (self.plans()?, flattened(&self.then));
        let mut groups = Vec::new();
        for plan in &plans {
            groups.push((
                Training::new(plan, false),
                Sequence::new(&plan.steps).map_err(|error| plan.blame(error))?,
            ));
        }
        let mut then = Sequence::new(&then_steps)?;
        let each =
            groups.iter().map(|(own, steps)| (&own.plan.columns, &own.plan.head, steps.settings()));
        let settings =
            format!("{:?}", (T::DTYPE, Vec::from_iter(each), &self.target, then.settings()));
        team.join(Ok(Some(settings.into_bytes())), &|own, theirs| match own == theirs {
            true => Ok(own),
            false => Err(Error::argument(
                "the processes' pipelines differ in their type, columns, steps or settings",
            )),
        })?;

        let (mut survey, mut first_row) =
            (self.target.as_ref().map(|(name, kind)| TargetSurvey::new(name, *kind)), None);
        let rows = pass(&mut |chunk| {
            first_row.get_or_insert(chunk.slice(0..1)?);
            survey.iter_mut().try_for_each(|survey| survey.add(chunk))?;
            groups.iter_mut().try_for_each(|(training, _)| training.survey(chunk))
        })?;
        if team.total(Counts(vec![rows]))?.0.iter().all(|&rows| rows == 0) {
            return Err(Error::argument("there is nothing to learn from a table with no rows"));
        }
        let target = survey.map(|survey| survey.finish(team)).transpose()?;
        groups.iter_mut().try_for_each(|(training, _)| {
            training.share(team)?;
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
                    true => training.share(team).map(|()| training.end_sums())?,
                    false => {
                        steps.end_pass(team, device).map_err(|error| training.plan.blame(error))?
                    }
                }
                training.restart();
            }
            if are_groups_fitted {
                then.end_pass(team, device)?;
            }
        }
        self.reporter.report(total as u64, total as u64);
        let Some(first_row) = first_row else { return Ok(None) };
        let groups = groups
            .into_iter()
            .map(|(training, steps)| Group::new(training, steps.fitted, &first_row, device));
        Ok(Some((groups.collect::<Result<_>>()?, then.fitted)))
    }
}

/// The fitted groups, and the steps that follow them.
type Parts<T> = (Vec<Group<T>>, Steps<T>);

/// Shows each chunk to a visitor, and returns the number of rows.
type Pass<'a> = dyn FnMut(&mut dyn FnMut(&Table) -> Result<()>) -> Result<usize> + 'a;

fn passes<'a, I: IntoIterator<Item = Result<Table>>>(
    mut open: impl FnMut() -> Result<I> + 'a,
) -> Box<Pass<'a>> {
    Box::new(move |visit| {
        open()?.into_iter().try_fold(0, |rows, chunk| {
            let chunk = chunk?;
            chunk.matches_by_text.iter().for_each(|flag| flag.store(true, Relaxed));
            if chunk.n_rows() > 0 {
                visit(&chunk).map_err(|error| in_chunk(error, rows))?;
            }
            Ok(rows + chunk.n_rows())
        })
    })
}

/// A step counts rows from the start of its chunk.
fn in_chunk(error: Error, start: usize) -> Error {
    if start > 0 { error.within(format_args!("in the chunk from row {start} on")) } else { error }
}
