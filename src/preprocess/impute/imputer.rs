//! Imputation of missing values.

use super::state::State;
use super::step::{built_in, getters};
use super::table;
use super::table::{downloaded, widest};
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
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
    strategy: ImputeStrategy,
    keeps_empty: bool,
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

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        fn sums<W: Float, T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Vec<f64>> {
            downloaded(x.is_nan().select(W::zero(), x.cast::<W>())?.sum(0))
        }
        let ([rows, width], counts) = (table::to_fit(x)?, downloaded((!x.is_nan()).sum(0))?);
        let mut empty_fill = 0.0;
        let statistics: Vec<f64> = match self.strategy {
            ImputeStrategy::Mean => {
                let sums = widest!(x, sums)?;
                let mut means: Vec<f64> =
                    sums.iter().zip(&counts).map(|(sum, count)| sum / count).collect();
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
            ImputeStrategy::Constant(value) => {
                empty_fill = value;
                vec![value; width]
            }
        };
        let is_computed = !matches!(self.strategy, ImputeStrategy::Constant(_));
        if is_computed
            && statistics
                .iter()
                .zip(&counts)
                .any(|(value, &count)| count > 0.0 && !value.is_finite())
        {
            return table::explain_non_finite(x, true);
        }
        let for_empty = if self.keeps_empty { empty_fill } else { f64::NAN };
        State::of_width(Self::KIND, width)?
            .with_list(
                "statistics",
                statistics
                    .iter()
                    .zip(&counts)
                    .map(|(&value, &count)| if count > 0.0 { value } else { for_empty }),
            )?
            .with_counts(
                "kept",
                (0..width).filter(|&column| self.keeps_empty || counts[column] > 0.0),
            )
    }
}

/// A [`SimpleImputer`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedSimpleImputer<T: Float, D: Device> {
    state: State,
    statistics: Tensor<T, D>,
    /// The indices of the kept columns, or `None` if all are kept.
    kept: Option<Tensor<i64, D>>,
}

impl<T: Float, D: Device> FittedSimpleImputer<T, D> {
    getters! {
        /// The fill value of each column, or NaN for a dropped column.
        statistics,
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        let kept = Some(state.counts("kept")?)
            .filter(|kept| state.width().is_ok_and(|width| kept.len() != width));
        let kept = kept.map(|kept| table::indices(kept, device)).transpose()?;
        Ok(Self { statistics: state.by_column("statistics", device)?, kept, state })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        table::check(x, self.statistics.numel(), self.statistics.device())?;
        let filled = x.is_nan().select(&self.statistics, x)?;
        self.kept.as_ref().map_or(Ok(filled.clone()), |kept| filled.take(kept, 1))
    }
}

built_in!(SimpleImputer => FittedSimpleImputer: Float, "strida.SimpleImputer");
