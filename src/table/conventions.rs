//! How a text file wrote its cells. A pipeline remembers that, so that it reads later files alike.

use std::collections::BTreeMap;

use super::Table;
use super::cells::Cell;
use super::convert::shown;
use crate::base::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Conventions {
    /// The cells that count as missing, beside empty ones.
    pub missing: Vec<String>,
    /// The decimal mark, if an option or a cell showed it.
    pub has_decimal_commas: Option<bool>,
    /// The thousands separator, if an option stated it.
    pub thousands: Option<char>,
    /// The `strftime` format of each column that has one.
    pub formats: BTreeMap<String, String>,
}

impl Conventions {
    /// Fails if `table` was read with other marks for missing cells, and that matters to its column `at`.
    /// `labels` are those that fitting saw in the column.
    pub fn check(&self, table: &Table, at: usize, labels: &[String]) -> Result<()> {
        let Some(theirs) = table.conventions.as_deref().filter(|own| own.missing != self.missing)
        else {
            return Ok(());
        };
        let (column, cure) =
            (&table.columns[at], "read the file with the pipeline's `csv_options`");
        for mark in self.missing.iter().filter(|mark| !theirs.missing.contains(mark)) {
            let number = mark.parse().ok();
            let is_mark = |cell: Cell| match cell {
                Cell::Text(text) => text == mark,
                Cell::Number(value) => Some(value) == number,
                _ => false,
            };
            if let Some(row) = column.position(is_mark) {
                let reason = format!("{} meant a missing cell during fitting; {cure}", shown(mark));
                return Err(table.cell_error(at, (row, reason)));
            }
        }
        let mut lost = theirs.missing.iter().filter(|mark| !self.missing.contains(mark));
        if let Some(label) = lost.find(|mark| labels.contains(mark))
            && let Some(row) = column.position(|cell| matches!(cell, Cell::Missing))
        {
            let reason =
                format!("the missing cell may have been the label {}; {cure}", shown(label));
            return Err(table.cell_error(at, (row, reason)));
        }
        Ok(())
    }
}
