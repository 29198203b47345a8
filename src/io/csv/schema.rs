//! Infers a file's header, number notation and column types from a sample of its first rows. If the
//! sample is ambiguous, the error names the option that resolves it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;

use super::cell::{Notation, is_ambiguous_mark, looks_like_number, shown, without_apostrophe};
use super::options::CsvOptions;
use super::sample::{Row, Sample};
use crate::base::error::Error;
use crate::io::fault::{abbreviated, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Numbers,
    Text,
    /// Every cell of the column so far is missing.
    Unknown,
    Skipped,
}

pub(super) struct Schema {
    pub names: Vec<String>,
    pub kinds: Vec<Kind>,
    pub notation: Notation,
    /// The rows that end on this line or before are not data.
    pub last_heading_line: u64,
}

pub(super) fn fault(line: u64, column: &str, reason: &str) -> io::Error {
    invalid(format!("line {line}, column {column}: {reason}"))
}

/// Builds the error message for text in a numeric column, with the options that would fix it.
pub(super) fn not_a_number(cell: &str, line: u64) -> String {
    let cell_shown = shown(cell);
    if looks_like_number(cell) {
        format!(
            "{cell_shown} is not a plain number; give `CsvOptions::decimal_comma` or `thousands`, or read the column with `text_columns`"
        )
    } else {
        format!(
            "{cell_shown} is text among numbers; list it in `CsvOptions::missing`, read the column with `text_columns`, or leave the row out with `skip_lines([{line}])`"
        )
    }
}

/// The cells of one column that are not missing, with their lines.
fn filled<'a>(
    rows: &'a [Row],
    column: usize,
    options: &'a CsvOptions,
) -> impl Iterator<Item = (u64, &'a str)> + Clone {
    let cells =
        rows.iter().filter_map(move |row| Some((row.line, row.cells.get(column)?.as_str())));
    cells.filter(|(_, cell)| !cell.is_empty() && !options.missing.iter().any(|own| own == cell))
}

impl Schema {
    pub fn new(sample: &Sample, options: &CsvOptions) -> io::Result<Self> {
        let first = sample.rows.first().ok_or_else(|| invalid("the file has no rows"))?;
        let has_header = options.has_header.map_or_else(|| has_header(sample, options), Ok)?;
        // A row above the table counts as a title only if the table has a header. If the row has
        // several cells, the table must also contain numbers; otherwise the row could be the
        // header.
        let is_title = |row: &Row| {
            has_header
                && !row.cells.iter().all(|cell| is_number(cell))
                && (row.filled() == 1 || !sample.rows.iter().all(Row::is_wordy))
        };
        let unexplained = sample.above.iter().rfind(|row| !row.is_comment() && !is_title(row));
        if let Some(Row { line, cells }) = unexplained {
            return Err(invalid(format!(
                "line {line} has {} cells and line {} has {}, so it is unclear where the table starts; give `CsvOptions::delimiter`, or `skip_lines([{line}])` if that line is a title",
                cells.len(),
                first.line,
                sample.width,
            )));
        }
        // A delimiter at the end of each line adds no column.
        let is_blank = |column: &usize| {
            sample.rows.iter().all(|row| row.cells.get(*column).is_none_or(String::is_empty))
        };
        let width = (0..sample.width).rfind(|column| !is_blank(column)).map_or(1, |last| last + 1);
        let names = names(if has_header { &first.cells[..width] } else { &[] }, width);
        if let Some(garbled) =
            names.iter().position(|name| name.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(fault(first.line, &(garbled + 1).to_string(), NOT_UTF8));
        }
        let mut named: BTreeSet<&String> =
            options.labels.keys().chain(&options.skipped_columns).collect();
        names.iter().for_each(|name| _ = named.remove(name));
        if let Some(name) = named.first() {
            let reason = format!(
                "the options name a column {name:?}, but there are {}",
                abbreviated(&names)
            );
            return Err(io::Error::other(Error::argument(reason)));
        }

        let (body, is_text) = (&sample.rows[usize::from(has_header)..], |column: usize| {
            options.labels.contains_key(&names[column])
        });
        let is_skipped = |column: usize| options.skipped_columns.contains(&names[column]);
        let numeric: Vec<usize> = (0..width)
            .filter(|&column| {
                !is_text(column)
                    && !is_skipped(column)
                    && is_numeric(filled(body, column, options))
                    && !are_codes(filled(body, column, options))
            })
            .collect();
        let cells = numeric.iter().flat_map(|&column| {
            filled(body, column, options).map(move |(line, cell)| (line, column, cell))
        });
        let has_decimal_commas = match options.has_decimal_commas {
            Some(has_decimal_commas) => has_decimal_commas,
            None if options.thousands == Some('.') || options.thousands == Some(',') => {
                options.thousands == Some('.')
            }
            None => has_decimal_commas(cells, sample.delimiter, options.thousands, &names)?,
        };
        let kind = |column: usize| match filled(body, column, options).next() {
            _ if is_skipped(column) => Kind::Skipped,
            _ if numeric.binary_search(&column).is_ok() => Kind::Numbers,
            None if !is_text(column) => Kind::Unknown,
            _ => Kind::Text,
        };
        Ok(Self {
            kinds: (0..width).map(kind).collect(),
            notation: Notation { has_decimal_commas, thousands: options.thousands },
            last_heading_line: if has_header {
                first.line
            } else {
                sample.above.last().map_or(0, |row| row.line)
            },
            names,
        })
    }
}

pub(super) const NOT_UTF8: &str =
    "the text is not UTF-8; give `CsvOptions::encoding`, such as \"windows-1252\"";

/// Whether a cell belongs in a column of numbers, even if it cannot be read as one.
pub(super) fn is_number(cell: &str) -> bool {
    without_apostrophe(cell) == cell
        && (Notation::default().number(cell.as_bytes()).is_some() || looks_like_number(cell))
}

/// Whether there are cells, and at least half of them are numbers.
fn is_numeric<'a>(cells: impl Iterator<Item = (u64, &'a str)>) -> bool {
    let (all, numbers) = cells.fold((0, 0), |(all, numbers), (_, cell)| {
        (all + 1, numbers + usize::from(is_number(cell)))
    });
    all > 0 && 2 * numbers >= all
}

/// Whether the cells look like postcodes: all have the same number of digits, at least five, and at
/// least one starts with 0.
fn are_codes<'a>(mut cells: impl Iterator<Item = (u64, &'a str)> + Clone) -> bool {
    let len =
        cells.clone().find(|(_, cell)| cell.starts_with('0')).map_or(0, |(_, cell)| cell.len());
    len >= 5
        && cells
            .all(|(_, cell)| cell.len() == len && cell.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Decides whether the first row is a header, by comparing each of its cells with the column below.
/// Fails if the row could be either names or data.
fn has_header(sample: &Sample, options: &CsvOptions) -> io::Result<bool> {
    let (first, body) = sample.rows.split_first().expect("there is a row");
    let head = |column: usize| {
        filled(std::slice::from_ref(first), column, options).next().map(|(_, cell)| cell)
    };
    let is_numeric = |column: &usize| is_numeric(filled(body, *column, options));
    let unclear = |column: usize, why: &str| {
        let reason = format!(
            "{} {why}, so this row could be names or data; say which with `CsvOptions::header`",
            shown(&first.cells[column])
        );
        Err(fault(first.line, &(column + 1).to_string(), &reason))
    };
    let numbers: Vec<usize> =
        (0..sample.width).filter(|&column| head(column).is_some_and(is_number)).collect();
    let mut named = (0..sample.width)
        .filter(|column| head(*column).is_some_and(|cell| !is_number(cell)) && is_numeric(column));
    match (named.next(), numbers.first()) {
        (Some(_), None) => Ok(true),
        (Some(_), Some(&column)) => unclear(column, "is a number beside names"),
        (None, Some(&column)) => {
            let whole =
                |cell: &str| cell.parse::<i128>().ok().filter(|whole| whole.abs() < 1 << 64);
            let Some(heads) = numbers
                .iter()
                .map(|&column| whole(&first.cells[column]))
                .collect::<Option<Vec<_>>>()
            else {
                return Ok(false);
            };
            let below = || {
                numbers
                    .iter()
                    .flat_map(|&column| filled(body, column, options))
                    .map(|(_, cell)| whole(cell))
            };
            let is_year = |whole: &i128| (1800..2200).contains(whole);
            let is_even = heads.len() >= 3
                && heads[0] != heads[1]
                && heads.windows(2).all(|pair| pair[1] - pair[0] == heads[1] - heads[0]);
            // pandas numbers its columns from 0, and leaves its index without a name.
            let counts_up = heads.iter().copied().eq(0..heads.len() as i128);
            let has_index = first.cells[0].is_empty() && column == 1;
            if below().next().is_some()
                && heads.iter().all(is_year)
                && !below().flatten().any(|whole| is_year(&whole))
            {
                unclear(column, "is a year above other numbers")
            } else if counts_up
                && (has_index || (heads.len() >= 2 && below().any(|whole| whole.is_none())))
            {
                unclear(column, "starts a run of column numbers")
            } else if is_even && below().next().is_some() && below().all(|whole| whole.is_none()) {
                unclear(column, "starts a run of whole numbers above fractions")
            } else {
                Ok(false)
            }
        }
        (None, None) => {
            let is_like_data = |&column: &usize| match head(column) {
                Some(cell) => {
                    let is_dated =
                        |cell: &str| cell.starts_with(|symbol: char| symbol.is_ascii_digit());
                    filled(body, column, options)
                        .any(|(_, own)| own == cell || (is_dated(cell) && is_dated(own)))
                }
                // pandas leaves its index without a name.
                None => column > 0 && is_numeric(&column),
            };
            match (0..sample.width).find(is_like_data) {
                _ if (0..sample.width).all(|column| head(column).is_none()) => Ok(false),
                Some(column) => unclear(column, "is like the cells below it"),
                None => Ok(true),
            }
        }
    }
}

/// Returns unique column names. An unnamed column is named by its index, and a repeated name gets
/// the suffix `.1`, `.2` and so on, as in pandas.
fn names(header: &[String], width: usize) -> Vec<String> {
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let name = |column: usize| {
        let written = header.get(column).map(|name| {
            without_apostrophe(name.strip_prefix("# ").filter(|_| column == 0).unwrap_or(name))
        });
        let stem =
            written.filter(|name| !name.is_empty()).map_or(column.to_string(), str::to_owned);
        let repeats = repeats.entry(stem.clone()).or_insert(1..);
        let mut choices = [stem.clone()]
            .into_iter()
            .chain(repeats.map(|repeat: usize| format!("{stem}.{repeat}")));
        choices.find(|choice| taken.insert(choice.clone())).expect("there is no end to them")
    };
    (0..width).map(name).collect()
}

fn has_decimal_commas<'a>(
    cells: impl Iterator<Item = (u64, usize, &'a str)> + Clone,
    delimiter: u8,
    thousands: Option<char>,
    names: &[String],
) -> io::Result<bool> {
    let marked = |mark: char| {
        let notation = Notation { has_decimal_commas: mark == ',', thousands };
        cells.clone().filter(move |(.., cell)| {
            cell.contains(mark) && notation.number(cell.as_bytes()).is_some()
        })
    };
    if let Some(mark) = ['.', ',']
        .into_iter()
        .find(|&mark| marked(mark).any(|(.., cell)| !is_ambiguous_mark(cell, mark)))
    {
        return Ok(mark == ',');
    }
    // No cell is decisive. Assume decimal commas in a semicolon-separated file, and points in any
    // other. A number that contains the opposite mark is then ambiguous.
    let is_usual = delimiter == b';';
    match marked(if is_usual { '.' } else { ',' }).next() {
        Some((line, column, cell)) => {
            let reason = format!(
                "{} could have decimals or thousands; say which with `CsvOptions::decimal_comma` or `thousands`",
                shown(cell)
            );
            Err(fault(line, &format!("{:?}", names[column]), &reason))
        }
        None => Ok(is_usual),
    }
}
