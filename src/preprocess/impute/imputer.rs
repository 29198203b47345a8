//! Imputation of missing values.

use super::indicator::{Gaps, indicator_names};
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
use crate::preprocess::built_in::{built_in, getters};
use crate::preprocess::encoders::Tally;
use crate::preprocess::matrix;
use crate::preprocess::matrix::{downloaded, widest};
use crate::preprocess::state::State;
use crate::tensor::Tensor;

/// The value that a [`SimpleImputer`] puts in place of NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ImputeStrategy {
    /// The column's mean.
    #[default]
    Mean,
    /// The column's median.
    Median,
    /// The column's most frequent value. The smallest value wins a tie.
    MostFrequent,
    /// The given constant.
    Constant(f64),
}

/// Replaces NaN with one value per column. As in scikit-learn, a column that held only NaN during
/// fitting is dropped.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let imputer = SimpleImputer::new().strategy(ImputeStrategy::Median);
/// let x = tensor![[1.0], [f64::NAN], [2.0], [9.0]];
/// assert_eq!(imputer.fit_transform(&x)?, tensor![[1.0], [2.0], [2.0], [9.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "fillna")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct SimpleImputer {
    pub(in crate::preprocess) strategy: ImputeStrategy,
    keeps_empty: bool,
    pub(in crate::preprocess) adds_indicator: bool,
}

impl SimpleImputer {
    /// Creates an imputer that fills in each column's mean.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how the fill value is chosen.
    pub fn strategy(self, strategy: ImputeStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets whether an all-NaN column is kept, and filled with 0 or the constant. Off by default.
    pub fn keep_empty_features(self, keeps_empty: bool) -> Self {
        Self { keeps_empty, ..self }
    }

    /// Sets whether the output ends with an indicator for each column that had NaN during fitting,
    /// as a [`MissingIndicator`](super::MissingIndicator) gives them.
    pub fn add_indicator(self, adds_indicator: bool) -> Self {
        Self { adds_indicator, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        fn sums<W: Float, T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Vec<f64>> {
            downloaded(x.is_nan().select(W::zero(), x.cast::<W>())?.sum(0))
        }
        let gaps = Gaps::of(x)?;
        let (rows, width, counts) = (gaps.rows, gaps.counts.len(), &gaps.counts);
        let statistics: Vec<f64> = match self.strategy {
            ImputeStrategy::Mean => {
                let sums = widest!(x, sums)?;
                let mut means: Vec<f64> =
                    sums.iter().zip(counts).map(|(sum, count)| sum / count).collect();
                if means.iter().any(|mean| mean.is_infinite()) {
                    // A sum overflowed. `nan_mean` is slower, but does not overflow.
                    let pairs = means.iter_mut().zip(downloaded(x.nan_mean(0))?);
                    pairs.filter(|pair| pair.0.is_infinite()).for_each(|(mean, safe)| *mean = safe);
                }
                means
            }
            ImputeStrategy::Median => downloaded(x.nan_median(0))?,
            ImputeStrategy::MostFrequent => {
                let sorted = x.sort(0)?;
                // NaN sorts last, so each column's numbers come first.
                let mode = |column: usize| {
                    sorted
                        .narrowed(1, column..column + 1)
                        .narrowed(0, 0..(counts[column] as usize).clamp(1, rows))
                        .mode(0)
                };
                let modes: Vec<_> =
                    (0..width).map(|column| Ok(mode(column)?.values)).collect::<Result<_>>()?;
                downloaded(crate::concat(modes, 0))?
            }
            ImputeStrategy::Constant(value) => vec![value; width],
        };
        let is_computed = !matches!(self.strategy, ImputeStrategy::Constant(_));
        if is_computed
            && statistics
                .iter()
                .zip(counts)
                .any(|(value, &count)| count > 0.0 && !value.is_finite())
        {
            return matrix::explain_non_finite(x, true);
        }
        self.state(&gaps, &statistics)
    }

    pub(in crate::preprocess) fn state(&self, gaps: &Gaps, statistics: &[f64]) -> Result<State> {
        let (counts, width) = (&gaps.counts, gaps.counts.len());
        let for_empty = match self.strategy {
            _ if !self.keeps_empty => f64::NAN,
            ImputeStrategy::Constant(value) => value,
            _ => 0.0,
        };
        let fills = statistics
            .iter()
            .zip(counts)
            .map(|(&value, &count)| if count > 0.0 { value } else { for_empty });
        State::of_width(Self::KIND, width)?
            .with_list("statistics", fills)?
            .with_counts(
                "kept",
                (0..width).filter(|&column| self.keeps_empty || counts[column] > 0.0),
            )?
            .with_counts("indicated", gaps.columns().filter(|_| self.adds_indicator))
    }

    pub(in crate::preprocess) fn state_of_modes<T: Float>(
        &self,
        Tally(columns): &Tally<T>,
    ) -> Result<State> {
        let present = |column: usize| columns[column].iter().filter(|entry| !entry.0.is_nan());
        let count = |column: usize| present(column).map(|entry| entry.1).sum::<usize>() as f64;
        let mode = |column: usize| {
            present(column).rev().max_by_key(|entry| entry.1).and_then(|entry| entry.0.to_f64())
        };
        let gaps = Gaps {
            rows: columns[0].iter().map(|entry| entry.1).sum(),
            counts: (0..columns.len()).map(count).collect(),
        };
        let modes =
            Vec::from_iter((0..columns.len()).map(|column| mode(column).unwrap_or(f64::NAN)));
        matrix::refuse_infinite(&modes, "is most often infinite, which cannot be fitted")?;
        self.state(&gaps, &modes)
    }
}

/// A [`SimpleImputer`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedSimpleImputer<T: Float, D: Device> {
    state: State,
    statistics: Tensor<T, D>,
    /// The indices of the kept columns, or `None` if all are kept.
    kept: Option<Tensor<i64, D>>,
    /// The columns that get an indicator, if any do.
    indicated: Option<Tensor<i64, D>>,
}

impl<T: Float, D: Device> FittedSimpleImputer<T, D> {
    getters! {
        /// The fill value of each column, or NaN for a dropped column.
        statistics,
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let kept = Some(state.columns("kept")?)
            .filter(|kept| state.width().is_ok_and(|width| kept.len() != width));
        let kept = kept.map(|kept| matrix::indices(kept, device)).transpose()?;
        let indicated =
            if state.has("indicated") { state.columns("indicated")? } else { Vec::new() };
        let indicated =
            (!indicated.is_empty()).then(|| matrix::indices(indicated, device)).transpose()?;
        Ok(Self { statistics: state.by_column("statistics", device)?, kept, indicated, state })
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        let kept = self.state.columns("kept")?.into_iter().map(|column| inputs[column].clone());
        let indicators =
            self.indicated.as_ref().map(|_| indicator_names(&self.state, inputs)).transpose()?;
        Ok(kept.chain(indicators.into_iter().flatten()).collect())
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.statistics.numel(), self.statistics.device())?;
        let filled = x.is_nan().select(&self.statistics, x)?;
        let filled = self.kept.as_ref().map_or(Ok(filled.clone()), |kept| filled.take(kept, 1))?;
        match &self.indicated {
            Some(columns) => crate::concat([filled, x.is_nan().take(columns, 1)?.cast()], 1),
            None => Ok(filled),
        }
    }
}

built_in!(SimpleImputer => FittedSimpleImputer: Float, "strida.SimpleImputer");
