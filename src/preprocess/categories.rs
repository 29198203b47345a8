//! A sorted list of values for each column: an encoder's categories or a discretizer's bin edges.
//!
//! The lists of adjacent columns are padded to one length and stacked, so that one batched binary
//! search looks up all of those columns.

use std::ops::Range;

use super::matrix;
use super::state::State;
use crate::base::dtype::Real;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::{Side, Tensor, concat};

/// This many padding elements cost less than launching a separate search.
const FREE_PADDING: usize = 1 << 14;

/// Groups adjacent columns whose lists can be padded to one length without much waste.
fn runs(lengths: &[usize]) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut longest, mut total) = (Vec::new(), 0, 0, 0);
    for (column, &length) in lengths.iter().enumerate() {
        (longest, total) = (length.max(longest), total + length);
        if longest * (column + 1 - start) > 2 * total + FREE_PADDING {
            runs.push(start..column);
            (start, longest, total) = (column, length, length);
        }
    }
    runs.push(start..lengths.len());
    runs
}

#[derive(Clone, Debug)]
pub(super) struct Lists<T: Real, D: Device> {
    /// Each column's list, as a view of `joined`.
    pub by_column: Vec<Tensor<T, D>>,
    joined: Tensor<T, D>,
    /// For each column, where its list starts in `joined` and how long it is.
    starts: Tensor<i64, D>,
    lengths: Tensor<i64, D>,
    /// Each group of columns, with a matrix whose rows are their lists. Short lists are padded by
    /// repeating their last value.
    padded: Vec<(Range<usize>, Tensor<T, D>)>,
}

impl<T: Real, D: Device> Lists<T, D> {
    pub fn state(kind: &str, lists: &[Tensor<T, D>]) -> Result<State> {
        State::of_width(kind, lists.len())?
            .with("values", &concat(lists, 0)?)?
            .with_counts("lengths", lists.iter().map(Tensor::numel))
    }

    pub fn restore(state: &State, device: &D) -> Result<Self> {
        let (joined, lengths) = (state.get::<T>("values")?.to(device)?, state.counts("lengths")?);
        let total = lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length));
        if joined.shape() != [total]
            || lengths.is_empty()
            || lengths.contains(&0)
            || lengths.len() != state.width()?
        {
            return Err(state.invalid_entry("lengths", "does not match its values"));
        }
        let starts: Vec<usize> = lengths
            .iter()
            .scan(0, |end, length| Some(std::mem::replace(end, *end + length)))
            .collect();
        let by_column = starts
            .iter()
            .zip(&lengths)
            .map(|(&start, length)| joined.narrowed(0, start..start + length))
            .collect();
        let (starts, counts) =
            (matrix::indices(starts, device)?, matrix::indices(lengths.iter().copied(), device)?);
        let pad = |run: Range<usize>| {
            let longest = lengths[run.clone()].iter().copied().max().unwrap_or(0);
            let [starts, counts] =
                [&starts, &counts].map(|all| all.narrowed(0, run.clone()).unsqueeze(1));
            let places = joined.index_range(0, longest)?.minimum(counts? - 1)? + starts?;
            Ok((run, joined.take(&places.with_index_bound(total), 0)?.eval()?))
        };
        let padded = runs(&lengths).into_iter().map(pad).collect::<Result<_>>()?;
        Ok(Self { by_column, joined, starts, lengths: counts, padded })
    }

    pub fn check(&self, x: &Tensor<T, D>) -> Result<()> {
        matrix::check(x, self.by_column.len(), self.joined.device())
    }

    /// Returns each element's insertion index in its column's list, clamped to the list's length
    /// minus `from_end`.
    pub fn search(&self, x: &Tensor<T, D>, side: Side, from_end: i64) -> Result<Tensor<i64, D>> {
        self.check(x)?;
        let search = |(run, rows): &(Range<usize>, Tensor<T, D>)| {
            rows.searchsorted_with(&x.narrowed(1, run.clone()).t(), side)
        };
        let places = match &self.padded[..] {
            [all] => search(all)?,
            several => concat(several.iter().map(search).collect::<Result<Vec<_>>>()?, 0)?,
        };
        places.t().minimum(&self.lengths - from_end)
    }

    /// Returns the list values at `places`, which must be in range for each column's list.
    pub fn at(&self, places: &Tensor<i64, D>) -> Result<Tensor<T, D>> {
        self.joined.take(&(places + &self.starts).with_index_bound(self.joined.numel()), 0)
    }

    /// Whether each of `places` is within its column's list.
    pub fn has(&self, places: &Tensor<i64, D>) -> Result<Tensor<bool, D>> {
        Ok(places.greater_equal(0)? & places.less(&self.lengths)?)
    }

    /// Looks up `codes` in `table`, which has an entry for each value of each list. A code of -1 gives
    /// an arbitrary entry.
    pub fn look_up(
        &self,
        table: &Tensor<i64, D>,
        codes: &Tensor<i64, D>,
    ) -> Result<Tensor<i64, D>> {
        table.take(&(codes.relu() + &self.starts).with_index_bound(self.joined.numel()), 0)
    }

    /// Returns each element's index in its column's list, or -1 if it is absent. NaN matches NaN.
    pub fn codes(&self, x: &Tensor<T, D>) -> Result<Tensor<i64, D>> {
        let places = self.search(x, Side::Left, 1)?.eval()?;
        let found = self.at(&places)?;
        (found.equal(x)? | (found.is_nan() & x.is_nan())).select(places, -1)
    }
}
