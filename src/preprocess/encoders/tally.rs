//! The distinct values of each column, and how often each occurs.

use crate::base::dtype::{Real, is_nan};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::categories::Lists;
use crate::preprocess::matrix;
use crate::preprocess::peers::Mergeable;
use crate::preprocess::state::State;
use crate::tensor::Tensor;

/// A column with more values than this is not categorical, and its tally would grow with the rows.
const MAX_MERGED_VALUES: usize = 1 << 20;

/// For each column, its values in ascending order with NaN last, and their counts.
pub(in crate::preprocess) struct Tally<T>(pub Vec<Vec<(T, usize)>>);

impl<T: Real> Tally<T> {
    pub fn of<D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        matrix::to_fit(x)?;
        let count = |column: Tensor<T, D>| {
            let (values, counts) = column.unique_counts()?;
            Ok(values
                .to_vec()?
                .into_iter()
                .zip(counts.to_vec()?.into_iter().map(|count| count as usize))
                .collect())
        };
        x.axis_iter(1)?.map(count).collect::<Result<_>>().map(Self)
    }

    pub fn state(&self, kind: &str) -> Result<State> {
        let list = |column: &Vec<(T, usize)>| {
            Tensor::from_vec(column.iter().map(|entry| entry.0).collect(), [column.len()])
        };
        Lists::state(kind, &self.0.iter().map(list).collect::<Result<Vec<_>>>()?)
    }
}

impl<T: Real> Mergeable for Tally<T> {
    fn append(&mut self, later: Self) -> Result<()> {
        let compare =
            |a: &T, b: &T| a.partial_cmp(b).unwrap_or_else(|| is_nan(*a).cmp(&is_nan(*b)));
        for (column, (own, more)) in self.0.iter_mut().zip(later.0).enumerate() {
            own.extend(more);
            own.sort_by(|a, b| compare(&a.0, &b.0));
            own.dedup_by(|later, first| {
                let is_same = compare(&later.0, &first.0).is_eq();
                first.1 += if is_same { later.1 } else { 0 };
                is_same
            });
            if own.len() > MAX_MERGED_VALUES {
                return Err(Error::argument(format!(
                    "column {column} has more than {MAX_MERGED_VALUES} distinct values, which is the limit for counting them in chunks"
                )));
            }
        }
        Ok(())
    }

    fn to_state(&self, state: State) -> Result<State> {
        state
            .with_counts("lengths", self.0.iter().map(Vec::len))?
            .with_list("values", self.0.iter().flatten().map(|entry| entry.0))?
            .with_counts("counts", self.0.iter().flatten().map(|entry| entry.1))
    }

    fn from_state(state: &State) -> Result<Self> {
        let mut entries = state.list("values")?.into_iter().zip(state.counts("counts")?);
        let column = |len: usize| entries.by_ref().take(len).collect();
        Ok(Self(state.counts("lengths")?.into_iter().map(column).collect()))
    }
}
