//! Counting the labels of a column, chunk by chunk.

use crate::base::error::Result;
use crate::base::fallible::{self, OrOutOfMemory};
use crate::base::sort::sorted_by;
use crate::preprocess::peers::Mergeable;
use crate::preprocess::state::State;
use crate::table::cells::{Text, TextBuilder};
use crate::table::column::Column;

/// The labels are in order of first appearance.
#[derive(Clone, Default)]
pub(super) struct LabelCounts {
    labels: TextBuilder,
    counts: Vec<usize>,
    pub missing: usize,
    /// Whether a chunk had cells that are not numbers.
    has_text: bool,
    /// Whether a chunk was [typed](Column::is_typed).
    pub is_typed: bool,
}

impl LabelCounts {
    /// Adds a column, whose distinct labels are `text`.
    pub fn add(&mut self, column: &Column, text: &Text) -> Result<()> {
        let mut counts = fallible::zeros::<usize>(text.labels.len() + 1).or_out_of_memory()?;
        text.codes.iter().for_each(|&code| counts[(code as usize).min(text.labels.len())] += 1);
        self.missing += counts[text.labels.len()];
        self.is_typed |= column.is_typed();
        self.has_text |= !column.is_numeric() && text.labels.len() > 0;
        text.labels.iter().zip(counts).try_for_each(|(label, count)| self.add_label(label, count))
    }

    pub fn add_label(&mut self, label: &str, count: usize) -> Result<()> {
        let code = self.labels.code(label).or_out_of_memory()? as usize;
        if code == self.counts.len() {
            fallible::push(&mut self.counts, 0).or_out_of_memory()?;
        }
        self.counts[code] += count;
        Ok(())
    }

    pub fn count_of(&self, label: &str) -> usize {
        self.labels.find(label.as_bytes()).map_or(0, |code| self.counts[code as usize])
    }

    /// Each label with its count and its rank in order of appearance. Numbers are sorted by value,
    /// and anything else as text.
    pub fn sorted(&self) -> Vec<(&str, usize, usize)> {
        let value = |label: &str| label.parse::<f64>().ok().filter(|_| !self.has_text);
        let are_numbers = self.labels.text.labels.iter().all(|label| value(label).is_some());
        let entries = self.labels.text.labels.iter().zip(&self.counts).enumerate();
        let keyed = Vec::from_iter(entries.map(|(rank, (label, &count))| {
            (if are_numbers { value(label) } else { None }, (label, count, rank))
        }));
        let sorted = sorted_by(&keyed, |a, b| {
            a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal).then(a.1.0.cmp(b.1.0))
        });
        sorted.map(|entry| entry.1).collect()
    }
}

impl Mergeable for LabelCounts {
    fn append(&mut self, later: Self) -> Result<()> {
        self.missing += later.missing;
        self.has_text |= later.has_text;
        self.is_typed |= later.is_typed;
        let mut entries = later.labels.text.labels.iter().zip(later.counts);
        entries.try_for_each(|(label, count)| self.add_label(label, count))
    }

    fn to_state(&self, state: State) -> Result<State> {
        state
            .with_texts("labels", self.labels.text.labels.iter())?
            .with_counts("counts", self.counts.iter().copied())?
            .with_setting("missing", self.missing as u64)?
            .with_setting("has_text", self.has_text)?
            .with_setting("is_typed", self.is_typed)
    }

    fn from_state(state: &State) -> Result<Self> {
        let mut all = Self {
            missing: state.setting::<u64>("missing")? as usize,
            has_text: state.setting("has_text")?,
            is_typed: state.setting("is_typed")?,
            ..Self::default()
        };
        for (label, count) in state.texts("labels")?.iter().zip(state.counts("counts")?) {
            all.add_label(label, count)?;
        }
        Ok(all)
    }
}
