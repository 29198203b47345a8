//! A column's fitted labels, and the numbers that each one stands for.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::backend::cpu;
use crate::base::error::Result;
use crate::base::fallible::OrOutOfMemory;
use crate::preprocess::state::State;
use crate::table::Table;
use crate::table::cells::{Text, TextBuilder, parse_boolean};
use crate::table::convert::shown;
use crate::table::time::Time;

/// Each category has a *slot*: first the labels, then the missing cell if fitting saw one. The slot
/// after those is for unknown labels.
pub(super) struct Codebook {
    pub labels: Vec<String>,
    index: TextBuilder,
    /// The slot of a missing cell. An imputer makes it that of a label.
    missing: usize,
    pub categories: usize,
    /// The outputs of each slot. For indicators, that is the position of the 1, or else -1.
    pub values: Vec<f64>,
    /// The number of indicators, if the outputs are such.
    pub indicators: Option<usize>,
    /// The option that lets an unknown label pass, if it is not set.
    pub unset_option: Option<String>,
    /// Whether the labels came from cells that have no one spelling.
    pub is_typed: bool,
    /// The labels by their [`meaning`], without those that share one.
    by_meaning: OnceLock<HashMap<String, Option<u32>>>,
}

/// The slot of each cell of a column.
pub(super) struct Slots {
    codes: Vec<u32>,
    /// The slot for each code, and then for a missing cell.
    slots: Vec<u32>,
}

impl Slots {
    #[inline]
    pub fn get(&self, row: usize) -> usize {
        self.slots[(self.codes[row] as usize).min(self.slots.len() - 1)] as usize
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        cpu::recycle(std::mem::take(&mut self.codes));
    }
}

/// One spelling for all labels that stand for the same boolean, time or number.
fn meaning(label: &str) -> Option<String> {
    let number = || {
        let whole = label
            .trim_end_matches(".0")
            .parse::<i128>()
            .ok()
            .filter(|_| !label.contains('.') || label.ends_with(".0"));
        whole
            .map(|whole| whole.to_string())
            .or(label.parse::<f64>().ok().map(|value| value.to_string()))
    };
    let time = || Time::parse(label).map(|time| format!("{} ns", time.nanos()));
    parse_boolean(label).map(|value| value.to_string()).or_else(time).or_else(number)
}

impl Codebook {
    /// `missing` is a label's slot, the slot after the labels, or `None` if fitting saw no such cell.
    pub fn new(labels: Vec<String>, missing: Option<usize>) -> Result<Self> {
        let mut index = TextBuilder::default();
        labels.iter().try_for_each(|label| index.add(label).map(drop)).or_out_of_memory()?;
        let categories = labels.len() + usize::from(missing == Some(labels.len()));
        let (missing, by_meaning) = (missing.unwrap_or(categories), OnceLock::new());
        Ok(Self {
            labels,
            index,
            missing,
            categories,
            values: Vec::new(),
            indicators: None,
            unset_option: None,
            is_typed: false,
            by_meaning,
        })
    }

    /// The name of each category.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.labels.iter().cloned().chain(["nan".into()]).take(self.categories)
    }

    /// The number of values for each slot.
    pub fn width(&self) -> usize {
        self.values.len() / (self.categories + 1)
    }

    /// Looks up column `at` of a table, whose distinct labels are `text`.
    pub fn slots(&self, table: &Table, at: usize, text: Text) -> Result<Slots> {
        let column = &table.columns[at];
        // A number that never was text has no spelling to go by, and programs spell booleans and times
        // each in their own way.
        let by_meaning = |label: &str| {
            let is_code =
                matches!(label.as_bytes(), [b'0', b'0'..=b'9', ..]) && Time::parse(label).is_none();
            let is_typed = (self.is_typed && !is_code) || column.is_typed();
            let meaning = meaning(label).filter(|_| is_typed)?;
            *self.by_meaning.get_or_init(|| self.meanings()).get(&meaning)?
        };
        let slot = |label: &str| {
            self.index
                .find(label.as_bytes())
                .or_else(|| by_meaning(label))
                .unwrap_or(self.categories as u32)
        };
        let slots = Slots {
            slots: text.labels.iter().map(slot).chain([self.missing as u32]).collect(),
            codes: text.codes,
        };

        let is_unknown = |slot: usize| slot == self.categories;
        let Some(option) = self.unset_option.as_ref() else { return Ok(slots) };
        let may_have_unknown = slots.slots[..text.labels.len()]
            .iter()
            .any(|&slot| is_unknown(slot as usize))
            || (is_unknown(self.missing) && slots.codes.contains(&crate::table::cells::MISSING));
        match (0..if may_have_unknown { slots.codes.len() } else { 0 })
            .find(|&row| is_unknown(slots.get(row)))
        {
            None => Ok(slots),
            Some(row) => {
                let what =
                    column.label(row).map_or("the cell is missing, and none was".into(), |label| {
                        format!("{} is a label that was not seen", shown(&label))
                    });
                Err(table.cell_error(at, (row, format!("{what} during fitting; {option}"))))
            }
        }
    }

    fn meanings(&self) -> HashMap<String, Option<u32>> {
        let mut all = HashMap::new();
        for (meaning, slot) in
            self.labels.iter().zip(0..).filter_map(|(label, slot)| Some((meaning(label)?, slot)))
        {
            all.entry(meaning).and_modify(|shared| *shared = None).or_insert(Some(slot));
        }
        all
    }

    /// Adds this codebook to a state, as that of column number `at`.
    pub fn add_to(&self, state: State, at: usize) -> Result<State> {
        state
            .with_texts(&format!("labels.{at}"), &self.labels)?
            .with_counts(
                &format!("missing.{at}"),
                (self.missing < self.categories).then_some(self.missing),
            )?
            .with_list(&format!("values.{at}"), self.values.iter().copied())?
            .with_setting(&format!("typed.{at}"), self.is_typed)?
            .with_counts(&format!("indicators.{at}"), self.indicators)?
            .with_texts(&format!("unknown_advice.{at}"), &self.unset_option)
    }

    pub fn read(state: &State, at: usize) -> Result<Self> {
        let (labels, missing) =
            (state.texts(&format!("labels.{at}"))?, state.counts(&format!("missing.{at}"))?.pop());
        let book = Self {
            values: state.list(&format!("values.{at}"))?,
            indicators: state.counts(&format!("indicators.{at}"))?.pop(),
            unset_option: state.texts(&format!("unknown_advice.{at}"))?.pop(),
            is_typed: state.setting(&format!("typed.{at}"))?,
            ..Self::new(labels, missing)?
        };
        let is_whole = book.missing <= book.categories
            && book.width() > 0
            && book.values.len() == book.width() * (book.categories + 1)
            && book.indicators.is_none_or(|count| count <= book.categories && book.width() == 1);
        if is_whole {
            Ok(book)
        } else {
            Err(state.invalid_entry(&format!("values.{at}"), "does not match its labels"))
        }
    }
}
