//! Per-column statistics that can be computed chunk by chunk. They are merged on the host, in
//! `f64`.

use super::matrix::{downloaded, explain_non_finite, widest};
use super::state::State;
use crate::backend::cpu::GroupStats;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

#[cfg_attr(not(feature = "io"), allow(dead_code, reason = "only files hold summaries"))]
pub(crate) trait Summary: Clone + std::fmt::Debug + Send + Sync {
    const KIND: &str;

    /// Summarises a non-empty table.
    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self>;

    fn width(&self) -> usize;

    /// Merges in a summary of the same width. On an error, `self` is unchanged.
    fn merge(&mut self, other: &Self) -> Result<()>;

    fn merge_checked(&mut self, other: &Self) -> Result<()> {
        let (own, new) = (self.width(), other.width());
        if own != new {
            return Err(Error::argument(format!(
                "the new rows have {new} columns, and those so far {own}"
            )));
        }
        self.merge(other)
    }

    fn write(&self, state: State) -> Result<State>;

    fn read(state: &State) -> Result<Self>;
}

/// Reads a list with one value per column.
pub(super) fn by_column(state: &State, name: &str) -> Result<Vec<f64>> {
    state.by_column(name, &crate::Cpu)?.to_vec()
}

/// The count, mean and standard deviation of each column, ignoring NaN.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub counts: Vec<f64>,
    pub means: Vec<f64>,
    /// Standard deviations are kept instead of variances, which could overflow or underflow.
    pub deviations: Vec<f64>,
}

impl Summary for Moments {
    const KIND: &str = "strida.partial.Moments";

    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        fn mean_std<W: Float, T: Float, D: Device>(
            x: &Tensor<T, D>,
            has_nan: bool,
        ) -> Result<(Vec<f64>, Vec<f64>)> {
            let x = x.cast::<W>();
            let (mean, std) = if has_nan { x.nan_mean_std(0, 0)? } else { x.mean_std(0, 0)? };
            Ok((downloaded(Ok(mean))?, downloaded(Ok(std))?))
        }
        let counts = downloaded((!x.is_nan()).sum(0))?;
        let has_nan = counts.iter().any(|&count| count < x.shape()[0] as f64);
        let (means, deviations) = widest!(x, mean_std, has_nan)?;
        if counts.iter().zip(&deviations).any(|(&count, std)| count > 0.0 && !std.is_finite()) {
            return explain_non_finite(x, true);
        }
        Ok(Self { counts, means, deviations })
    }

    fn width(&self) -> usize {
        self.counts.len()
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        for column in (0..self.width()).filter(|&column| other.counts[column] > 0.0) {
            let group = |of: &Self| GroupStats {
                count: of.counts[column],
                mean: of.means[column],
                deviation: of.deviations[column],
            };
            GroupStats {
                count: self.counts[column],
                mean: self.means[column],
                deviation: self.deviations[column],
            } = group(self).merge(group(other));
        }
        Ok(())
    }

    fn write(&self, state: State) -> Result<State> {
        let squares =
            self.deviations.iter().zip(&self.counts).map(|(std, count)| std * std * count);
        state
            .with_list("counts", self.counts.clone())?
            .with_list("means", self.means.clone())?
            .with_list("squares", squares)?
            .with_list("deviations", self.deviations.clone())
    }

    fn read(state: &State) -> Result<Self> {
        let (counts, squares) = (by_column(state, "counts")?, by_column(state, "squares")?);
        let deviations = match state.has("deviations") {
            true => by_column(state, "deviations")?,
            false => squares.iter().zip(&counts).map(|(sum, count)| (sum / count).sqrt()).collect(),
        };
        Ok(Self { counts, means: by_column(state, "means")?, deviations })
    }
}

/// The minimum and maximum of each column, ignoring NaN. Both are NaN for an all-NaN column.
#[derive(Clone, Debug)]
pub(crate) struct Ranges {
    pub lows: Vec<f64>,
    pub highs: Vec<f64>,
}

impl Summary for Ranges {
    const KIND: &str = "strida.partial.Ranges";

    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        let (lows, highs) = (downloaded(x.nan_min(0))?, downloaded(x.nan_max(0))?);
        if lows.iter().chain(&highs).any(|end| end.is_infinite()) {
            return explain_non_finite(x, true);
        }
        Ok(Self { lows, highs })
    }

    fn width(&self) -> usize {
        self.lows.len()
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.lows.iter_mut().zip(&other.lows).for_each(|(low, &theirs)| *low = low.min(theirs));
        self.highs
            .iter_mut()
            .zip(&other.highs)
            .for_each(|(high, &theirs)| *high = high.max(theirs));
        Ok(())
    }

    fn write(&self, state: State) -> Result<State> {
        state.with_list("lows", self.lows.clone())?.with_list("highs", self.highs.clone())
    }

    fn read(state: &State) -> Result<Self> {
        Ok(Self { lows: by_column(state, "lows")?, highs: by_column(state, "highs")? })
    }
}
