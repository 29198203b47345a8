//! Fitting a pipeline's step from one pass over its input, which arrives in chunks.

use super::encoders::Tally;
use super::impute::Gaps;
use super::matrix::Matrix;
use super::partial::sealed::Sealed;
use super::summary::{Moments, Ranges, Summary};
use super::*;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::AnyDevice;
use crate::tensor::Tensor;

/// A fit in progress, whose memory does not grow with the rows.
pub(super) trait Learner<T: Float> {
    fn update(&mut self, chunk: &Matrix<T>) -> Result<()>;

    fn finish(self: Box<Self>, device: &AnyDevice) -> Result<Box<dyn FittedStep<T>>>;
}

type Finish<'a, T, S> = Box<dyn FnOnce(S, &AnyDevice) -> Result<Box<dyn FittedStep<T>>> + 'a>;

/// Summarises each chunk, merges the summaries, and makes the fitted step from the result.
struct Folding<'a, T: Float, S> {
    summary: Option<S>,
    of: fn(&Matrix<T>) -> Result<S>,
    merge: fn(&mut S, S) -> Result<()>,
    finish: Finish<'a, T, S>,
}

impl<T: Float, S> Learner<T> for Folding<'_, T, S> {
    fn update(&mut self, chunk: &Matrix<T>) -> Result<()> {
        let more = (self.of)(chunk)?;
        match &mut self.summary {
            Some(summary) => (self.merge)(summary, more)?,
            none => *none = Some(more),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, device: &AnyDevice) -> Result<Box<dyn FittedStep<T>>> {
        (self.finish)(self.summary.ok_or_else(|| Error::argument("it has seen no rows"))?, device)
    }
}

fn folding<'a, T: Float, S: 'a>(
    of: fn(&Matrix<T>) -> Result<S>,
    merge: fn(&mut S, S) -> Result<()>,
    finish: Finish<'a, T, S>,
) -> Result<Box<dyn Learner<T> + 'a>> {
    Ok(Box::new(Folding { summary: None, of, merge, finish }))
}

fn summarize<T: Float, S: Summary>(chunk: &Matrix<T>) -> Result<S> {
    matrix::to_fit(chunk).and_then(|_| S::of(chunk))
}

fn merge<S: Summary>(summary: &mut S, more: S) -> Result<()> {
    summary.merge(&more)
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
                return folding(summarize, merge, finish!($Fitted, |summary| own.fitted_state::<T>(&summary)));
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
        return folding(
            Tally::of,
            Tally::merge,
            finish!(FittedOneHotEncoder, |tally| own.state(&tally)),
        );
    } else if let Some(own) = step.downcast::<OrdinalEncoder>() {
        return folding(
            Tally::of,
            Tally::merge,
            finish!(FittedOrdinalEncoder, |tally| own.state(&tally)),
        );
    } else if let Some(own) = step.downcast::<MissingIndicator>() {
        return folding(
            Gaps::of,
            Gaps::merge,
            finish!(FittedMissingIndicator, |gaps| own.state(&gaps)),
        );
    } else if let Some(own) = step.downcast::<SimpleImputer>() {
        match own.strategy {
            ImputeStrategy::Mean => {
                return folding(
                    |chunk| Ok((chunk.shape()[0], summarize::<T, Moments>(chunk)?)),
                    |all, more| all.1.merge(&more.1).map(|()| all.0 += more.0),
                    finish!(FittedSimpleImputer, |(rows, Moments { counts, means, .. })| own
                        .state(&Gaps { rows, counts }, &means)),
                );
            }
            ImputeStrategy::MostFrequent => {
                return folding(
                    Tally::of,
                    Tally::merge,
                    finish!(FittedSimpleImputer, |tally| own.state_of_modes(&tally)),
                );
            }
            ImputeStrategy::Constant(value) => {
                return folding(
                    Gaps::of,
                    Gaps::merge,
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
            return folding(summarize, merge, Box::new(ends));
        }
        name += " with quantiles";
    } else if step.downcast::<Normalizer>().is_some()
        || step.downcast::<PolynomialFeatures>().is_some()
    {
        // These learn only the number of columns.
        return folding(
            |chunk| chunk.narrowed(0, 0..1).copy(),
            |_, _| Ok(()),
            Box::new(|row, _| step.fit(&row)),
        );
    }
    Err(Error::argument(format!(
        "{name} needs all rows at once, so it cannot be fitted in chunks; use `fit` on a sample, or another step"
    )))
}
