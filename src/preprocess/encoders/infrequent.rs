//! Merging a column's rare categories into one.

use super::tally::Tally;
use crate::base::dtype::Real;
use crate::base::error::{Error, Result};
use crate::base::sort::argsort;
use crate::preprocess::state::State;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::preprocess) struct Infrequent {
    pub min_count: usize,
    pub min_share: f64,
    pub max_categories: Option<usize>,
}

impl Infrequent {
    /// Whether each category is infrequent. Of equally rare ones, the earlier go first. `rows` may
    /// include rows that none of these categories has.
    pub fn flags(&self, counts: &[usize], rows: usize) -> Result<Vec<bool>> {
        if self.max_categories == Some(0) || !(0.0..1.0).contains(&self.min_share) {
            return Err(Error::argument(
                "`max_categories` must be at least 1, and `min_share` from 0 to below 1",
            ));
        }
        let is_rare = |&count: &usize| {
            count < self.min_count || (count as f64) < rows as f64 * self.min_share
        };
        let mut flags: Vec<bool> = counts.iter().map(is_rare).collect();
        let frequent = flags.iter().filter(|&&is_rare| !is_rare).count();
        // The merged category counts towards the limit.
        if let Some(limit) = self.max_categories.filter(|&limit| limit <= frequent) {
            let order = argsort(counts.len(), &|a, b| counts[a].cmp(&counts[b]));
            order[..counts.len() + 1 - limit].iter().for_each(|&category| flags[category] = true);
        }
        Ok(flags)
    }

    /// Adds the flags of all columns to a state, if any is set. A category for which `is_exempt` is
    /// true must be the last of its column.
    pub fn add_to<T: Real>(
        &self,
        state: State,
        tally: &Tally<T>,
        is_exempt: fn(&T) -> bool,
    ) -> Result<State> {
        let mut all = Vec::new();
        for column in &tally.0 {
            let counts: Vec<usize> =
                column.iter().filter(|entry| !is_exempt(&entry.0)).map(|entry| entry.1).collect();
            all.extend(self.flags(&counts, column.iter().map(|entry| entry.1).sum())?);
            all.extend(std::iter::repeat_n(false, column.len() - counts.len()));
        }
        if all.contains(&true) { state.with_list("infrequent", all) } else { Ok(state) }
    }
}

/// Reads the flags of each column's categories.
pub(super) fn saved_flags(state: &State) -> Result<Vec<Vec<bool>>> {
    let lengths = state.counts("lengths")?;
    let total = lengths.iter().sum();
    let all = if state.has("infrequent") { state.list("infrequent")? } else { vec![false; total] };
    if all.len() != total {
        return Err(state.invalid_entry("infrequent", "does not match its values"));
    }
    let mut all = all.into_iter();
    Ok(lengths.iter().map(|&length| all.by_ref().take(length).collect()).collect())
}

/// Numbers the frequent categories in order, and gives all infrequent ones the next number.
pub(super) fn groups(flags: &[bool]) -> Vec<usize> {
    let (merged, mut next) = (flags.iter().filter(|&&is_rare| !is_rare).count(), 0..);
    flags
        .iter()
        .map(|&is_rare| if is_rare { merged } else { next.next().unwrap_or(merged) })
        .collect()
}

/// Generates the setters of an encoder that has an `infrequent` field.
macro_rules! infrequent_settings {
    () => {
        /// Merges the categories that have fewer rows than this into one, which comes last.
        pub fn min_frequency(mut self, rows: usize) -> Self {
            self.infrequent.min_count = rows;
            self
        }

        /// Like [`min_frequency`](Self::min_frequency), with a share of the rows, such as 0.01.
        pub fn min_share(mut self, share: f64) -> Self {
            self.infrequent.min_share = share;
            self
        }

        /// Keeps at most this many categories in each column, by merging the rarest into one. That
        /// one counts towards the limit.
        pub fn max_categories(mut self, limit: usize) -> Self {
            self.infrequent.max_categories = Some(limit);
            self
        }
    };
}

pub(super) use infrequent_settings;
