//! Learning a group's input.
//!
//! That takes a *survey* of all rows, for the labels and kinds. A target encoder then needs a second
//! pass, to *sum* the target. The rows of each pass may come in chunks.

use super::codebook::{Codebook, Slots};
use super::input::{self, Input, Pieces};
use super::kinds::Kinds;
use super::labels::LabelCounts;
use super::plan::{Encoder, Head, Plan};
use super::unit::Unit;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::AnyDevice;
use crate::preprocess::encoders::{Encodings, TargetSums};
use crate::preprocess::peers::Team;
use crate::preprocess::pieces::Piece;
use crate::preprocess::target::{Classes, Target};
use crate::preprocess::{ImputeStrategy, matrix};
use crate::table::Table;
use crate::table::cells::Text;
use crate::table::column::Kind;
use crate::table::convert::Reading;
use crate::table::time::{Time, TimeForm};

pub(super) struct Training<'a, T: Float> {
    pub plan: &'a Plan<T>,
    pub input: Input,
    /// The names of the input's outputs.
    pub names: Vec<String>,
    /// For each column of numbers, whether it has had a cell that shows its kind.
    are_decided: Vec<bool>,
    counts: Vec<LabelCounts>,
    sums: Option<TargetSums>,
    encodings: Option<Encodings>,
    /// If every pass is over the same table, its labels are found and looked up only once.
    is_one_table: bool,
    texts: Option<Vec<Text>>,
    slots: Option<Vec<Slots>>,
}

impl<'a, T: Float> Training<'a, T> {
    pub fn new(plan: &'a Plan<T>, is_one_table: bool) -> Self {
        let width = plan.columns.len();
        let numbers = |reading| Input::Numbers(vec![reading; width], vec![Unit::default(); width]);
        let (input, names) = match &plan.head {
            Head::Numbers => (numbers(Reading::Number), plan.columns.clone()),
            Head::Presence => (numbers(Reading::Presence), plan.columns.clone()),
            Head::Dates(parts) => {
                (Input::Dates(parts.clone(), vec![None; width]), parts.names(&plan.columns))
            }
            Head::Labels { .. } => (Input::Labels(Vec::new()), Vec::new()),
        };
        let (are_decided, counts) = (vec![false; width], Vec::new());
        Self {
            plan,
            input,
            names,
            are_decided,
            counts,
            sums: None,
            encodings: None,
            is_one_table,
            texts: None,
            slots: None,
        }
    }

    pub fn survey(&mut self, table: &Table) -> Result<()> {
        let columns = input::find(table, &self.plan.columns)?;
        match (&self.plan.head, &mut self.input) {
            (Head::Numbers, Input::Numbers(readings, units)) => {
                for (((reading, unit), is_decided), &at) in
                    readings.iter_mut().zip(units).zip(&mut self.are_decided).zip(&columns)
                {
                    let column = &table.columns[at];
                    *unit = unit.joined(column).map_err(|misfit| table.cell_error(at, misfit))?;
                    if !*is_decided && column.first_filled().is_some() {
                        *is_decided = true;
                        *reading = match column.kind() {
                            Kind::Boolean => Reading::Boolean,
                            Kind::Time(form) => Reading::TimeSince {
                                origin: i64::MAX,
                                is_zoned: form == TimeForm::Utc,
                            },
                            Kind::Number | Kind::Text => Reading::Number,
                        };
                    }
                    if let Reading::TimeSince { origin: earliest, .. } = reading {
                        let lower =
                            |time: Option<i64>| *earliest = time.unwrap_or(i64::MAX).min(*earliest);
                        let outcome = column.map(
                            0..table.n_rows(),
                            |cell| Ok(cell.to_time(None)?.map(Time::seconds)),
                            lower,
                        );
                        outcome.map_err(|misfit| table.cell_error(at, misfit))?;
                    }
                }
            }
            (_, Input::Dates(parts, are_zoned)) => {
                for (is_zoned, &at) in
                    are_zoned.iter_mut().zip(&columns).filter(|own| own.0.is_none())
                {
                    let first = table.columns[at].first_filled().map_or(0..0, |row| row..row + 1);
                    let note = |time: Option<Time>| {
                        *is_zoned = time.map(|time| time.form == TimeForm::Utc)
                    };
                    let outcome =
                        table.columns[at].map_times(first, parts.format.as_deref(), None, note);
                    outcome.map_err(|misfit| table.cell_error(at, misfit))?;
                }
            }
            (Head::Labels { .. }, _) => {
                let texts = input::distinct(table, &columns)?;
                self.counts.resize_with(columns.len(), LabelCounts::default);
                let each = self.counts.iter_mut().zip(&columns).zip(&texts).collect();
                let add = |((counts, &at), text): ((&mut LabelCounts, &usize), _)| {
                    counts.add(&table.columns[at], text)
                };
                crate::backend::threads::try_map(each, add)?;
                self.texts = self.is_one_table.then_some(texts);
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds what the other processes have found in this pass.
    pub fn share(&mut self, team: &Team) -> Result<()> {
        if let Some(sums) = &mut self.sums {
            return sums.share(team);
        } else if let Head::Labels { .. } = self.plan.head {
            self.counts.resize_with(self.plan.columns.len(), LabelCounts::default);
            self.counts =
                self.counts.drain(..).map(|own| team.total(own)).collect::<Result<_>>()?;
        } else {
            let own = std::mem::replace(&mut self.input, Input::Labels(Vec::new()));
            Kinds(self.input, self.are_decided) =
                team.total(Kinds(own, self.are_decided.clone()))?;
        }
        Ok(())
    }

    pub fn end_survey(&mut self, classes: Option<&Classes>) -> Result<()> {
        let Head::Labels { fill, encoder } = &self.plan.head else { return Ok(()) };
        let mut books = Vec::new();
        for (column, counts) in self.plan.columns.iter().zip(std::mem::take(&mut self.counts)) {
            let (mut book, counts) = categories(counts, *fill)?;
            match encoder {
                Encoder::OneHot(encoder) => {
                    let layout = encoder.layout_for(&counts)?;
                    self.names.extend(layout.names(column, book.names()));
                    book.values =
                        layout.positions.iter().map(|&position| position as f64).collect();
                    book.indicators = Some(layout.width);
                    book.unset_option =
                        encoder.rejects_unknown().then(|| "`ignore_unknown` lets it pass".into());
                }
                Encoder::Ordinal(encoder) => {
                    self.names.push(column.clone());
                    book.values = encoder
                        .codes_for::<T>(&counts, book.categories > book.labels.len())
                        .map_err(|error| self.plan.blame(error))?;
                    book.unset_option =
                        encoder.rejects_unknown().then(|| "`unknown_value` lets it pass".into());
                }
                Encoder::Target(_) => {}
            }
            books.push(book);
        }
        if let (Encoder::Target(encoder), Some(classes)) = (encoder, classes) {
            books.iter_mut().for_each(|book| {
                book.unset_option = Some("the table changed between passes".into())
            });
            self.sums =
                Some(TargetSums::new(encoder, classes, books.iter().map(|book| book.categories))?);
        }
        self.input = Input::Labels(books);
        Ok(())
    }

    pub fn needs_sums(&self) -> bool {
        self.sums.is_some()
    }

    /// Looks up a chunk's labels, unless they are those of the last call.
    fn look_up(&mut self, table: &Table) -> Result<()> {
        if let Input::Labels(books) = &self.input
            && !(self.is_one_table && self.slots.is_some())
        {
            let columns = input::find(table, &self.plan.columns)?;
            let texts = self.texts.take().map_or_else(|| input::distinct(table, &columns), Ok)?;
            self.slots = Some(input::slots(books, table, &columns, texts)?);
        }
        Ok(())
    }

    pub fn sum(&mut self, table: &Table, target: Option<&Target>) -> Result<()> {
        if self.needs_sums() {
            self.look_up(table)?;
        }
        match (&mut self.sums, &self.slots, target) {
            (Some(sums), Some(slots), Some(target)) => {
                sums.add(target, |column, row| slots[column].get(row))
            }
            _ => Ok(()),
        }
    }

    pub fn end_sums(&mut self) {
        if let (Some(sums), Input::Labels(books)) = (self.sums.take(), &mut self.input) {
            let encodings = sums.finish();
            for ((book, values), column) in
                books.iter_mut().zip(&encodings.by_category).zip(&self.plan.columns)
            {
                (book.values, book.unset_option) = (values.clone(), None);
                self.names.extend(Encodings::names(column, &encodings.classes));
            }
            self.encodings = Some(encodings);
        }
    }

    /// Starts another pass over the rows.
    pub fn restart(&mut self) {
        self.encodings.iter_mut().for_each(Encodings::restart);
    }

    /// Reads the next of the rows that were fitted. Target encodings are cross-fitted.
    pub fn pieces(
        &mut self,
        table: &Table,
        target: Option<&Target>,
        device: &AnyDevice,
    ) -> Result<Pieces<T>> {
        self.look_up(table)?;
        match (&self.input, &self.slots, self.encodings.as_mut().zip(target)) {
            (_, Some(slots), Some((encodings, target))) => {
                let (folds, encodings) = (encodings.deal(target), &*encodings);
                let outputs = |column: usize, row: usize| {
                    encodings.cross_fitted(column, slots[column].get(row), folds[row])
                };
                Ok(vec![Piece::Values(
                    matrix::looked_up(table.n_rows(), slots.len(), encodings.outputs(), outputs)?
                        .to(device)?,
                )])
            }
            (Input::Labels(books), Some(slots), None) => {
                input::encode(books, slots, table.n_rows(), device)
            }
            (input, ..) => input.read(table, &self.plan.columns, device),
        }
    }
}

/// Returns a codebook without its values, and the count of each category.
fn categories(
    mut counts: LabelCounts,
    fill: Option<ImputeStrategy>,
) -> Result<(Codebook, Vec<usize>)> {
    let filler = match fill {
        Some(ImputeStrategy::Constant(value)) if !value.is_nan() => Some(value.to_string()),
        // The first of the sorted labels wins a tie.
        Some(ImputeStrategy::MostFrequent) => {
            counts.sorted().iter().rev().max_by_key(|entry| entry.1).map(|entry| entry.0.to_owned())
        }
        _ => None,
    };
    if let Some(filler) = filler.as_ref().filter(|_| counts.missing > 0) {
        let missing = std::mem::take(&mut counts.missing);
        counts.add_label(filler, missing)?;
    }
    let (labels, mut sizes): (Vec<String>, Vec<usize>) =
        counts.sorted().iter().map(|entry| (entry.0.to_owned(), entry.1)).unzip();
    let own_slot = (counts.missing > 0).then_some(labels.len());
    sizes.extend(own_slot.map(|_| counts.missing));
    let missing = own_slot.or(labels.iter().position(|label| Some(label) == filler.as_ref()));
    let mut book = Codebook::new(labels, missing)?;
    book.is_typed = counts.is_typed;
    Ok((book, sizes))
}
