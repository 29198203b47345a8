//! Reading the target from its column.

use super::codebook::Codebook;
use super::labels::LabelCounts;
use crate::base::error::{Error, Result};
use crate::base::fallible::OrOutOfMemory;
use crate::base::sort::sorted_by;
use crate::preprocess::peers::{Counts, Mergeable, Team};
use crate::preprocess::state::State;
use crate::preprocess::target::{Classes, Target, TargetType};
use crate::table::Table;
use crate::table::column::Kind;
use crate::table::convert::Reading;

/// Each class costs an output for every encoded column, so more than this is surely a quantity.
const MAX_CLASSES: usize = 1 << 12;

const SURVEY_ROWS: usize = 1 << 15;

/// Finds out, chunk by chunk, whether a column has classes, and which.
pub(super) struct TargetSurvey<'a> {
    name: &'a str,
    kind: Option<TargetType>,
    seen: Seen,
}

#[derive(Clone, Default)]
struct Seen {
    rows: usize,
    labels: LabelCounts,
    /// The first distinct numbers, with their counts. Spellings of one number are one class.
    numbers: Vec<(f64, usize)>,
    /// More numbers than this make the target continuous, or are too many.
    limit: usize,
    /// A bit for each kind of column that the target has been in some chunk.
    kinds: u8,
}

impl Seen {
    /// Returns false if the number is new, and there are too many already.
    fn add_number(&mut self, value: f64, count: usize) -> bool {
        match self.numbers.iter().position(|entry| entry.0 == value) {
            Some(at) => self.numbers[at].1 += count,
            None if self.numbers.len() <= self.limit => self.numbers.push((value, count)),
            None => return false,
        }
        true
    }
}

impl Mergeable for Seen {
    fn append(&mut self, later: Self) -> Result<()> {
        self.rows += later.rows;
        self.kinds |= later.kinds;
        later.numbers.into_iter().for_each(|(value, count)| _ = self.add_number(value, count));
        self.labels.append(later.labels)
    }

    fn to_state(&self, state: State) -> Result<State> {
        self.labels
            .to_state(state)?
            .with_setting("rows", self.rows as u64)?
            .with_setting("kinds", self.kinds)?
            .with_setting("limit", self.limit as u64)?
            .with_list("numbers", self.numbers.iter().map(|entry| entry.0))?
            .with_counts("sizes", self.numbers.iter().map(|entry| entry.1))
    }

    fn from_state(state: &State) -> Result<Self> {
        Ok(Self {
            rows: state.setting::<u64>("rows")? as usize,
            labels: LabelCounts::from_state(state)?,
            numbers: state.list("numbers")?.into_iter().zip(state.counts("sizes")?).collect(),
            kinds: state.setting("kinds")?,
            limit: state.setting::<u64>("limit")? as usize,
        })
    }
}

pub(super) struct TargetColumn<'a> {
    name: &'a str,
    pub classes: Classes,
    lookup: Lookup,
}

enum Lookup {
    Labels(Box<Codebook>),
    /// The values of the classes in ascending order, of which a continuous target has none.
    Numbers(Vec<f64>),
}

fn reject_missing(table: &Table, at: usize, row: Option<usize>) -> Result<()> {
    row.map_or(Ok(()), |row| {
        Err(table
            .cell_error(at, (row, "the target is missing or infinite; leave such rows out".into())))
    })
}

fn numbers(table: &Table, at: usize) -> Result<Vec<f64>> {
    let reading = Reading::of(table.columns[at].kind()).unwrap_or(Reading::Number);
    let values = table.matrix::<f64>(&[(at, reading)])?.into_vec()?;
    reject_missing(table, at, values.iter().position(|value| !value.is_finite())).map(|()| values)
}

impl<'a> TargetSurvey<'a> {
    pub fn new(name: &'a str, kind: Option<TargetType>) -> Self {
        let limit = if kind == Some(TargetType::Classes) { MAX_CLASSES } else { 2 };
        Self { name, kind, seen: Seen { limit, ..Seen::default() } }
    }

    pub fn add(&mut self, table: &Table) -> Result<()> {
        let at = table.find(self.name)?;
        let (column, seen) = (&table.columns[at], &mut self.seen);
        seen.rows += table.n_rows();
        seen.kinds |= match column.kind() {
            Kind::Number => 1,
            Kind::Boolean => 2,
            Kind::Time(_) => 4,
            Kind::Text => 8,
        };
        if self.kind == Some(TargetType::Continuous) {
            return Ok(());
        } else if column.kind() == Kind::Text {
            let text = column.distinct().or_out_of_memory()?;
            reject_missing(
                table,
                at,
                text.codes.iter().position(|&code| code as usize >= text.labels.len()),
            )?;
            return seen.labels.add(column, &text);
        }
        // A continuous target shows itself within its first few rows.
        for start in (0..table.n_rows()).step_by(SURVEY_ROWS) {
            if seen.numbers.len() > seen.limit {
                break;
            }
            let values =
                numbers(&table.slice(start..table.n_rows().min(start + SURVEY_ROWS))?, at)?;
            _ = values.into_iter().all(|value| seen.add_number(value, 1));
        }
        Ok(())
    }

    pub fn finish(self, team: &Team) -> Result<TargetColumn<'a>> {
        let (own, all) = (&self.seen, team.total(self.seen.clone())?);
        let (name, has_classes) =
            (self.name, self.kind == Some(TargetType::Classes) || all.numbers.len() == 2);
        if all.kinds.count_ones() > 1 {
            return Err(Error::argument(format!(
                "the target {name:?} is not of one kind in all chunks, such as numbers in one and text in another; \
                 to read it as labels everywhere, list it in `CsvOptions::text_columns`"
            )));
        }
        let values = Vec::from_iter(
            sorted_by(&all.numbers, |a, b| a.0.total_cmp(&b.0)).map(|entry| entry.0),
        );
        let sorted = all.labels.sorted();
        let (mut classes, lookup) = if !sorted.is_empty() {
            let mut sizes = vec![(0, 0); sorted.len()];
            sorted
                .iter()
                .enumerate()
                .for_each(|(class, &(_, count, rank))| sizes[rank] = (class, count));
            let names: Vec<String> = sorted.iter().map(|entry| entry.0.into()).collect();
            let mut book = Codebook::new(names.clone(), None)?;
            book.unset_option = Some("the target changed between passes".into());
            (Classes::new(names, sizes), Lookup::Labels(Box::new(book)))
        } else if has_classes {
            let sizes = all
                .numbers
                .iter()
                .map(|&(value, count)| (values.partition_point(|&own| own < value), count))
                .collect();
            (
                Classes::new(values.iter().map(f64::to_string).collect(), sizes),
                Lookup::Numbers(values),
            )
        } else {
            (Classes::none(all.rows), Lookup::Numbers(Vec::new()))
        };
        if classes.names.len() > MAX_CLASSES {
            return Err(Error::argument(format!(
                "the target {name:?} has more than the limit of {MAX_CLASSES} classes"
            )));
        }
        let count_of = |value: &f64| {
            own.numbers.iter().find(|entry| entry.0 == *value).map_or(0, |entry| entry.1)
        };
        let own_sizes = match &lookup {
            Lookup::Labels(_) => {
                classes.names.iter().map(|name| own.labels.count_of(name)).collect()
            }
            Lookup::Numbers(values) if values.is_empty() => vec![own.rows],
            Lookup::Numbers(values) => values.iter().map(count_of).collect(),
        };
        let (Counts(by_rank), count) = (team.total(Counts(own_sizes))?, classes.sizes.len());
        let earlier = |class: usize| by_rank[class..].iter().step_by(count).take(team.rank()).sum();
        classes.earlier = (0..count).map(earlier).collect();
        Ok(TargetColumn { name, classes, lookup })
    }
}

impl TargetColumn<'_> {
    pub fn read(&self, table: &Table) -> Result<Target> {
        let at = table.find(self.name)?;
        let values = match &self.lookup {
            Lookup::Labels(book) => {
                let slots =
                    book.slots(table, at, table.columns[at].distinct().or_out_of_memory()?)?;
                (0..table.n_rows()).map(|row| slots.get(row) as f64).collect()
            }
            Lookup::Numbers(classes) => {
                let mut values = numbers(table, at)?;
                if let Some((_, others)) = classes.split_last() {
                    values.iter_mut().for_each(|value| {
                        *value = others.partition_point(|own| own < value) as f64
                    });
                }
                values
            }
        };
        Ok(Target { values, classes: self.classes.clone() })
    }
}
