//! Cutting continuous columns into bins.

use super::built_in::built_in;
use super::categories::Lists;
use super::matrix;
use super::pieces::{Piece, join};
use super::state::State;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::{Side, Tensor};

/// Quantile bins no wider than this are dropped, as in scikit-learn. If the magnitude of the edges
/// or the column's range is below 1, the limit is multiplied by the smaller of the two.
const MIN_BIN_WIDTH: f64 = 1e-8;
const MAX_BINS: usize = 1 << 20;

/// Returns the point `step / steps` of the way from `start` to `end`, even if `end - start`
/// overflows.
fn between(start: f64, end: f64, step: usize, steps: usize) -> f64 {
    let factor = if (end - start).is_finite() { 1.0 } else { 2.0 };
    (step as f64 * ((end / factor - start / factor) / steps as f64) + start / factor) * factor
}

/// How a [`KBinsDiscretizer`] places its bin edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinStrategy {
    /// The bins hold equal numbers of rows. The edges are quantiles of all rows, by NumPy's
    /// `averaged_inverted_cdf` method.
    #[default]
    Quantile,
    /// The bins have equal widths.
    Uniform,
}

/// The output format of a [`KBinsDiscretizer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinEncoding {
    /// One indicator column for each bin.
    #[default]
    OneHot,
    /// The index of the bin.
    Ordinal,
}

/// Divides each column into bins. A column with repeated values may get fewer bins than requested,
/// and a constant column gets one. NaN is an error.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let halves = KBinsDiscretizer::new().n_bins(2).encode(BinEncoding::Ordinal);
/// let x = tensor![[1.0], [50.0], [2.0], [3.0]];
/// assert_eq!(halves.fit_transform(&x)?, tensor![[0.0], [1.0], [0.0], [1.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("cut", "qcut"))]
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct KBinsDiscretizer {
    bins: usize,
    pub(super) strategy: BinStrategy,
    encoding: BinEncoding,
}

impl Default for KBinsDiscretizer {
    fn default() -> Self {
        Self { bins: 5, strategy: BinStrategy::default(), encoding: BinEncoding::default() }
    }
}

impl KBinsDiscretizer {
    /// Creates a discretizer with five quantile bins and one-hot output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of bins per column, from 2 to 2^20.
    pub fn n_bins(self, bins: usize) -> Self {
        Self { bins, ..self }
    }

    /// Sets how the bin edges are placed.
    pub fn strategy(self, strategy: BinStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets the output format.
    pub fn encode(self, encoding: BinEncoding) -> Self {
        Self { encoding, ..self }
    }

    /// Yields two ranks for each edge. The edge is the midpoint of the sorted elements at those
    /// ranks. The arithmetic follows NumPy's order of operations, so it rounds the same way.
    fn ranks(&self, rows: usize) -> impl Iterator<Item = usize> {
        (0..=self.bins).flat_map(move |edge| {
            let percent =
                if edge == self.bins { 100.0 } else { edge as f64 * (100.0 / self.bins as f64) };
            let position = rows as f64 * (percent / 100.0) - 1.0;
            [position.ceil(), position.floor() + 1.0].map(|rank| (rank as usize).min(rows - 1))
        })
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let [rows, _] = matrix::to_fit(x)?;
        if !(2..=MAX_BINS).contains(&self.bins) {
            return Err(Error::argument(format!(
                "it needs from 2 to {MAX_BINS} bins, not {}",
                self.bins
            )));
        }
        matrix::reject_unsupported(x, !x.is_finite(), "which falls in no bin; impute it first")?;
        let order_statistics = match self.strategy {
            BinStrategy::Quantile => {
                x.t().sort(1)?.take(&matrix::indices(self.ranks(rows), x.device())?, 1)?
            }
            BinStrategy::Uniform => crate::stack([x.min(0)?, x.max(0)?], 1)?,
        };
        let edges_of = |order_statistics: &[f64]| {
            let (low, high) = (order_statistics[0], order_statistics[order_statistics.len() - 1]);
            let edges: Vec<f64> = match self.strategy {
                _ if low == high => vec![f64::NEG_INFINITY, f64::INFINITY],
                BinStrategy::Uniform => (0..self.bins)
                    .map(|edge| between(low, high, edge, self.bins))
                    .chain([high])
                    .collect(),
                BinStrategy::Quantile => {
                    let all: Vec<f64> = order_statistics
                        .chunks(2)
                        .map(|pair| between(pair[1], pair[0], 1, 2))
                        .collect();
                    let mut wide: Vec<f64> = [low]
                        .into_iter()
                        .chain(
                            all.windows(2)
                                .filter(|pair| {
                                    pair[1] - pair[0]
                                        > MIN_BIN_WIDTH
                                            * pair[0]
                                                .abs()
                                                .max(pair[1].abs())
                                                .min(high - low)
                                                .min(1.0)
                                })
                                .map(|pair| pair[1]),
                        )
                        .collect();
                    wide.extend((wide.len() == 1).then_some(high));
                    wide
                }
            };
            // Edges that are equal in `T` would make empty bins.
            let mut edges: Vec<T> = edges.into_iter().map(T::of).collect();
            edges.dedup();
            Tensor::from_slice(&edges, [edges.len()])
        };
        let lists: Vec<_> = matrix::downloaded(Ok(order_statistics.clone()))?
            .chunks(order_statistics.shape()[1])
            .map(edges_of)
            .collect::<Result<_>>()?;
        Lists::state(Self::KIND, &lists)?
            .with_setting("one_hot", self.encoding == BinEncoding::OneHot)
    }
}

/// A [`KBinsDiscretizer`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedKBinsDiscretizer<T: Float, D: Device> {
    state: State,
    is_one_hot: bool,
    edges: Lists<T, D>,
}

impl<T: Float, D: Device> FittedKBinsDiscretizer<T, D> {
    /// Returns each column's bin edges. A bin includes its left edge. Values outside the edges go
    /// to the first or last bin.
    pub fn bin_edges(&self) -> &[Tensor<T, D>] {
        &self.edges.by_column
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        Ok(Self {
            is_one_hot: state.setting("one_hot")?,
            edges: Lists::restore(&state, device)?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let bins = (self.edges.search(x, Side::Right, 1)? - 1).relu();
        matrix::reject_unsupported(x, x.is_nan(), "which falls in no bin; impute it first")?;
        if self.is_one_hot {
            join(vec![Piece::Indicators {
                positions: bins.t().cast().contiguous()?,
                widths: self.bins(),
            }])
        } else {
            Ok(bins.cast())
        }
    }

    fn bins(&self) -> Vec<usize> {
        self.edges.by_column.iter().map(|edges| edges.numel() - 1).collect()
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        let own = |(input, bins): (&String, usize)| {
            Vec::from_iter((0..bins).map(|bin| format!("{input}_{bin}")))
        };
        Ok(if self.is_one_hot {
            inputs.iter().zip(self.bins()).flat_map(own).collect()
        } else {
            inputs.to_vec()
        })
    }
}

built_in!(KBinsDiscretizer => FittedKBinsDiscretizer: Float, "strida.KBinsDiscretizer");
