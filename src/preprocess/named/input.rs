//! Turning a group's cells into a matrix, as fitting decided.

use super::codebook::{Codebook, Slots};
use super::unit::Unit;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::base::fallible::OrOutOfMemory;
use crate::device::AnyDevice;
use crate::preprocess::dates::DateParts;
use crate::preprocess::matrix;
use crate::preprocess::pieces::Piece;
use crate::preprocess::state::State;
use crate::table::Table;
use crate::table::cells::Text;
use crate::table::convert::Reading;

pub(super) type Pieces<T> = Vec<Piece<T, AnyDevice>>;

pub(super) enum Input {
    Numbers(Vec<Reading>, Vec<Unit>),
    /// With whether each column's times state their zone, if it had any.
    Dates(DateParts, Vec<Option<bool>>),
    Labels(Vec<Codebook>),
}

pub(super) fn find(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    names.iter().map(|name| table.find(name)).collect()
}

pub(super) fn distinct(table: &Table, columns: &[usize]) -> Result<Vec<Text>> {
    columns.iter().map(|&at| table.columns[at].distinct().or_out_of_memory()).collect()
}

pub(super) fn slots(
    books: &[Codebook],
    table: &Table,
    columns: &[usize],
    texts: Vec<Text>,
) -> Result<Vec<Slots>> {
    books
        .iter()
        .zip(columns)
        .zip(texts)
        .map(|((book, &at), text)| book.slots(table, at, text))
        .collect()
}

/// Encodes the slots of some columns, which all have the same kind of encoder.
pub(super) fn encode<T: Float>(
    books: &[Codebook],
    slots: &[Slots],
    rows: usize,
    device: &AnyDevice,
) -> Result<Pieces<T>> {
    let width = books[0].width();
    let outputs = |column: usize, row: usize| {
        &books[column].values[slots[column].get(row) * width..][..width]
    };
    let Some(widths) = books.iter().map(|book| book.indicators).collect::<Option<Vec<_>>>() else {
        return Ok(vec![Piece::Values(
            matrix::looked_up(rows, books.len(), width, outputs)?.to(device)?,
        )]);
    };
    // Only the position of each 1 goes to the device.
    let positions = matrix::filled(books.len() * rows, 1, |start, tile: &mut [i32]| {
        let (mut column, mut row) = (start / rows, start % rows);
        for position in tile {
            *position = outputs(column, row)[0] as i32;
            (column, row) = if row + 1 == rows { (column + 1, 0) } else { (column, row + 1) };
        }
        Ok(())
    })?;
    let positions = positions.reshape([books.len(), rows])?.to(device)?;
    Ok(vec![Piece::Indicators { positions, widths }])
}

impl Input {
    pub fn read<T: Float>(
        &self,
        table: &Table,
        names: &[String],
        device: &AnyDevice,
    ) -> Result<Pieces<T>> {
        let (columns, rows) = (find(table, names)?, table.n_rows());
        let host = match self {
            Self::Numbers(readings, units) => {
                for (unit, &at) in units.iter().zip(&columns).filter(|own| !own.0.0.is_empty()) {
                    unit.joined(&table.columns[at])
                        .map_err(|misfit| table.cell_error(at, misfit))?;
                }
                table.matrix(&Vec::from_iter(columns.into_iter().zip(readings.iter().copied())))?
            }
            Self::Labels(books) => {
                return encode(
                    books,
                    &slots(books, table, &columns, distinct(table, &columns)?)?,
                    rows,
                    device,
                );
            }
            Self::Dates(parts, are_zoned) => {
                let (each, format) = (parts.parts.len(), parts.format.as_deref());
                let width = each * columns.len();
                matrix::filled(rows, width, |start, tile| {
                    columns.iter().enumerate().try_for_each(|(place, &at)| {
                        let (rows, mut outputs) =
                            (start..start + tile.len() / width, tile.chunks_mut(width));
                        let write = |time| {
                            parts.write(
                                time,
                                &mut outputs.next().expect("each row has outputs")[place * each..],
                            )
                        };
                        table.columns[at]
                            .map_times(rows, format, are_zoned[place], write)
                            .map_err(|misfit| table.cell_error(at, misfit))
                    })
                })?
            }
        };
        Ok(vec![Piece::Values(host.to(device)?)])
    }

    /// What column number `at` is read as.
    pub fn kind(&self, at: usize) -> &'static str {
        match self {
            Self::Dates(..) => "time",
            Self::Labels(_) => "category",
            Self::Numbers(readings, _) => match readings[at] {
                Reading::Boolean => "boolean",
                Reading::TimeSince { is_zoned: true, .. } => "elapsed time in UTC",
                Reading::TimeSince { .. } | Reading::UnixTime => "elapsed time",
                Reading::Presence => "presence",
                Reading::Number | Reading::Code => "number",
            },
        }
    }

    pub fn add_to(&self, state: State, columns: usize) -> Result<State> {
        let state = state.with_texts("kinds", (0..columns).map(|at| self.kind(at)))?;
        match self {
            Self::Dates(parts, are_zoned) => parts.add_to(
                state.with_list("zoned", are_zoned.iter().map(|own| own.map_or(-1, i8::from)))?,
            ),
            Self::Labels(books) => {
                books.iter().enumerate().try_fold(state, |state, (at, book)| book.add_to(state, at))
            }
            Self::Numbers(readings, units) => {
                let origin = |reading: &Reading| {
                    if let Reading::TimeSince { origin, .. } = reading { *origin } else { 0 }
                };
                state
                    .with_list("origins", readings.iter().map(origin))?
                    .with_texts("units", units.iter().map(|unit| &unit.0))
            }
        }
    }

    pub fn restore(state: &State, columns: usize) -> Result<Self> {
        let (kinds, damaged) =
            (state.texts("kinds")?, || state.invalid_entry("kinds", "does not match its columns"));
        match kinds.first().filter(|_| kinds.len() == columns).ok_or_else(damaged)?.as_str() {
            "time" => {
                let are_zoned = Vec::from_iter(
                    state.list::<i8>("zoned")?.iter().map(|&own| (own >= 0).then_some(own > 0)),
                );
                if are_zoned.len() == columns {
                    Ok(Self::Dates(DateParts::read(state)?, are_zoned))
                } else {
                    Err(damaged())
                }
            }
            "category" => {
                let books: Vec<_> =
                    (0..columns).map(|at| Codebook::read(state, at)).collect::<Result<_>>()?;
                if books.iter().all(|book| book.width() == books[0].width()) {
                    Ok(Self::Labels(books))
                } else {
                    Err(damaged())
                }
            }
            _ => {
                let origins = state.list::<i64>("origins")?;
                let units = Vec::from_iter(state.texts("units")?.into_iter().map(Unit));
                let since = |at: usize, is_zoned| {
                    Some(Reading::TimeSince { origin: *origins.get(at)?, is_zoned })
                };
                let reading = |(at, kind): (usize, &String)| match kind.as_str() {
                    "number" => Some(Reading::Number),
                    "boolean" => Some(Reading::Boolean),
                    "presence" => Some(Reading::Presence),
                    "elapsed time" => since(at, false),
                    "elapsed time in UTC" => since(at, true),
                    _ => None,
                };
                kinds
                    .iter()
                    .enumerate()
                    .map(reading)
                    .collect::<Option<_>>()
                    .filter(|_| units.len() == columns)
                    .map(|readings| Self::Numbers(readings, units))
                    .ok_or_else(damaged)
            }
        }
    }
}
