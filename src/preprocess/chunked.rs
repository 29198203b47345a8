//! Fitting a pipeline's step from one pass over its input, which arrives in chunks.

use std::fmt::Debug;

use super::encoders::Tally;
use super::impute::Gaps;
use super::matrix::Matrix;
use super::partial::sealed::Sealed;
use super::peers::{Mergeable, Team};
use super::summary::{Moments, Ranges, Summary};
use super::*;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::AnyDevice;
use crate::tensor::Tensor;

/// A fit in progress, whose memory does not grow with the rows.
pub(super) trait Learner<T: Float> {
    fn update(&mut self, chunk: &Matrix<T>) -> Result<()>;

    fn settings(&self) -> &dyn Debug;

    fn finish(self: Box<Self>, team: &Team, device: &AnyDevice) -> Result<Box<dyn FittedStep<T>>>;
}

type Finish<'a, T, S> = Box<dyn FnOnce(S, &AnyDevice) -> Result<Box<dyn FittedStep<T>>> + 'a>;

/// Summarises each chunk, merges the summaries, and makes the fitted step from the result.
struct Folding<'a, T: Float, S> {
    summary: Option<S>,
    of: fn(&Matrix<T>) -> Result<S>,
    settings: &'a dyn Debug,
    finish: Finish<'a, T, S>,
}

impl<T: Float, S: Mergeable> Learner<T> for Folding<'_, T, S> {
    fn update(&mut self, chunk: &Matrix<T>) -> Result<()> {
        let more = (self.of)(chunk)?;
        match &mut self.summary {
            Some(summary) => summary.append(more)?,
            none => *none = Some(more),
        }
        Ok(())
    }

    fn settings(&self) -> &dyn Debug {
        self.settings
    }

    fn finish(self: Box<Self>, team: &Team, device: &AnyDevice) -> Result<Box<dyn FittedStep<T>>> {
        let summary = team.merge(self.summary)?;
        (self.finish)(summary.ok_or_else(|| Error::argument("it has seen no rows"))?, device)
    }
}

fn folding<'a, T: Float, S: Mergeable + 'a>(
    settings: &'a dyn Debug,
    of: fn(&Matrix<T>) -> Result<S>,
    finish: Finish<'a, T, S>,
) -> Result<Box<dyn Learner<T> + 'a>> {
    Ok(Box::new(Folding { summary: None, of, settings, finish }))
}

/// What an imputer of the mean learns.
struct Means {
    rows: usize,
    moments: Moments,
}

impl Mergeable for Means {
    fn append(&mut self, later: Self) -> Result<()> {
        self.moments.append(later.moments).map(|()| self.rows += later.rows)
    }

    fn to_state(&self, state: State) -> Result<State> {
        self.moments.to_state(state.with_setting("rows", self.rows as u64)?)
    }

    fn from_state(state: &State) -> Result<Self> {
        Ok(Self { rows: state.setting::<u64>("rows")? as usize, moments: Moments::read(state)? })
    }
}

fn summarize<T: Float, S: Summary>(chunk: &Matrix<T>) -> Result<S> {
    matrix::to_fit(chunk).and_then(|_| S::of(chunk))
}

/// Starts to fit a step that learns only the number of columns.
fn by_width<'a, T: Float>(
    settings: &'a dyn Debug,
    step: &'a dyn Step<T>,
) -> Result<Box<dyn Learner<T> + 'a>> {
    let fit = |gaps: Gaps, device: &AnyDevice| {
        step.fit(&Tensor::zeros([1, gaps.counts.len()])?.to(device)?)
    };
    folding(settings, |chunk| Gaps::of(&chunk.narrowed(0, 0..1)), Box::new(fit))
}

/// Starts to fit a step, or says that it needs all rows at once.
pub(super) fn learner<'a, T: Float>(step: &'a dyn Step<T>) -> Result<Box<dyn Learner<T> + 'a>> {
    macro_rules! finish {
        ($Fitted:ident, |$summary:pat_param| $state:expr) => {
            Box::new(move |$summary, device| Ok(Box::new($Fitted::restore($state?, device)?)))
        };
    }
    macro_rules! incremental {
        ($($(#[$only:meta])? $Step:ident => $Fitted:ident,)+) => {$(
            $(#[$only])?
            if let Some(own) = step.downcast::<$Step>() {
                return folding(own, summarize::<T, <$Step as Sealed>::Summary>, finish!($Fitted, |summary| own.fitted_state::<T>(&summary)));
            }
        )+};
    }
    incremental! {
        StandardScaler => FittedStandardScaler,
        MinMaxScaler => FittedMinMaxScaler,
        MaxAbsScaler => FittedMaxAbsScaler,
        #[cfg(feature = "linalg")]
        Pca => FittedPca,
    }
    let mut name = step.name().to_owned();
    if let Some(own) = step.downcast::<OneHotEncoder>() {
        return folding(own, Tally::of, finish!(FittedOneHotEncoder, |tally| own.state(&tally)));
    } else if let Some(own) = step.downcast::<OrdinalEncoder>() {
        return folding(own, Tally::of, finish!(FittedOrdinalEncoder, |tally| own.state(&tally)));
    } else if let Some(own) = step.downcast::<MissingIndicator>() {
        return folding(own, Gaps::of, finish!(FittedMissingIndicator, |gaps| own.state(&gaps)));
    } else if let Some(own) = step.downcast::<SimpleImputer>() {
        match own.strategy {
            ImputeStrategy::Mean => {
                return folding(
                    own,
                    |chunk| Ok(Means { rows: chunk.shape()[0], moments: summarize(chunk)? }),
                    finish!(FittedSimpleImputer, |Means { rows, moments }| own
                        .state(&Gaps { rows, counts: moments.counts }, &moments.means)),
                );
            }
            ImputeStrategy::MostFrequent => {
                return folding(
                    own,
                    Tally::of,
                    finish!(FittedSimpleImputer, |tally| own.state_of_modes(&tally)),
                );
            }
            ImputeStrategy::Constant(value) => {
                return folding(
                    own,
                    Gaps::of,
                    finish!(FittedSimpleImputer, |gaps| own
                        .state(&gaps, &vec![value; gaps.counts.len()])),
                );
            }
            ImputeStrategy::Median => name += " with the median",
        }
    } else if let Some(own) = step.downcast::<KBinsDiscretizer>() {
        if own.strategy == BinStrategy::Uniform {
            let ends = move |Ranges { lows, highs }, device: &AnyDevice| {
                let ends = lows.iter().chain(&highs).map(|&end| T::of(end)).collect();
                step.fit(&Tensor::from_vec(ends, [2, lows.len()])?.to(device)?)
            };
            return folding(own, summarize, Box::new(ends));
        }
        name += " with quantiles";
    } else if let Some(own) = step.downcast::<Normalizer>() {
        return by_width(own, step);
    } else if let Some(own) = step.downcast::<PolynomialFeatures>() {
        return by_width(own, step);
    }
    Err(Error::argument(format!(
        "{name} needs all rows at once, so it cannot be fitted in chunks; use `fit` on a sample, or another step"
    )))
}
