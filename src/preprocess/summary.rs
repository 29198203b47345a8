//! Statistics of each column that can be gathered piece by piece. They are merged on the host, in `f64`.

use super::State;
use super::table::{downloaded, refuse_unbounded, widest};
use crate::device::Device;
use crate::dtype::Float;
use crate::error::Result;
use crate::tensor::Tensor;

#[cfg_attr(not(feature = "io"), allow(dead_code, reason = "only files hold summaries"))]
pub(crate) trait Summary: Clone + std::fmt::Debug + Send + Sync {
    const KIND: &str;

    /// Of a table that is not empty.
    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self>;

    fn width(&self) -> usize;

    /// Takes in another of this width.
    fn merge(&mut self, other: &Self);

    fn write(&self, state: State) -> Result<State>;

    fn read(state: &State) -> Result<Self>;
}

/// A list with a value for each column.
#[cfg_attr(not(feature = "io"), allow(dead_code, reason = "only files hold summaries"))]
pub(super) fn by_column(state: &State, name: &str) -> Result<Vec<f64>> {
    state.by_column(name, &crate::Cpu)?.to_vec()
}

/// Of the elements that are not NaN.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub counts: Vec<f64>,
    pub means: Vec<f64>,
    /// The sums of the squared distances from the means.
    pub squares: Vec<f64>,
}

impl Summary for Moments {
    const KIND: &str = "strida.partial.Moments";

    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        fn mean_std<W: Float, T: Float, D: Device>(
            x: &Tensor<T, D>,
        ) -> Result<(Vec<f64>, Vec<f64>)> {
            let (mean, std) = x.cast::<W>().nan_mean_std(0, 0)?;
            Ok((downloaded(Ok(mean))?, downloaded(Ok(std))?))
        }
        let ((means, stds), counts) = (widest!(x, mean_std)?, downloaded((!x.is_nan()).sum(0))?);
        let squares: Vec<f64> =
            stds.iter().zip(&counts).map(|(std, count)| std * std * count).collect();
        if counts.iter().zip(&squares).any(|(&count, squares)| count > 0.0 && !squares.is_finite())
        {
            return refuse_unbounded(x, true);
        }
        Ok(Self { counts, means, squares })
    }

    fn width(&self) -> usize {
        self.counts.len()
    }

    /// By the update of Chan, Golub and LeVeque.
    fn merge(&mut self, other: &Self) {
        for column in (0..self.width()).filter(|&column| other.counts[column] > 0.0) {
            let (ours, theirs) = (self.counts[column], other.counts[column]);
            if ours == 0.0 {
                (self.means[column], self.squares[column]) = (other.means[column], 0.0);
            }
            let (gap, share) = (other.means[column] - self.means[column], theirs / (ours + theirs));
            self.counts[column] += theirs;
            self.means[column] += gap * share;
            self.squares[column] += other.squares[column] + gap * gap * ours * share;
        }
    }

    fn write(&self, state: State) -> Result<State> {
        state
            .with_list("counts", self.counts.clone())?
            .with_list("means", self.means.clone())?
            .with_list("squares", self.squares.clone())
    }

    fn read(state: &State) -> Result<Self> {
        Ok(Self {
            counts: by_column(state, "counts")?,
            means: by_column(state, "means")?,
            squares: by_column(state, "squares")?,
        })
    }
}

/// Of the elements that are not NaN, or NaN if there are none.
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
            return refuse_unbounded(x, true);
        }
        Ok(Self { lows, highs })
    }

    fn width(&self) -> usize {
        self.lows.len()
    }

    fn merge(&mut self, other: &Self) {
        self.lows.iter_mut().zip(&other.lows).for_each(|(low, &theirs)| *low = low.min(theirs));
        self.highs
            .iter_mut()
            .zip(&other.highs)
            .for_each(|(high, &theirs)| *high = high.max(theirs));
    }

    fn write(&self, state: State) -> Result<State> {
        state.with_list("lows", self.lows.clone())?.with_list("highs", self.highs.clone())
    }

    fn read(state: &State) -> Result<Self> {
        Ok(Self { lows: by_column(state, "lows")?, highs: by_column(state, "highs")? })
    }
}
