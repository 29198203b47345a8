//! Infers what each column holds, and how it writes its numbers, from a sample of the first rows. If
//! the sample is ambiguous, the error names the option that resolves it.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use super::header;
use super::number::{Amount, Notation, Unit, is_ambiguous_mark, looks_like_number, plain_number};
use super::options::CsvOptions;
use super::rows::Dialect;
use super::sample::{Row, Sample};
use super::text::{is_number, is_placeholder};
use crate::io::choice::check_names;
use crate::io::fault::invalid;
use crate::table::conventions::Conventions;
use crate::table::convert::shown;

pub(super) const NOT_UTF8: &str =
    "the text is not UTF-8; give `CsvOptions::encoding`, such as \"windows-1252\"";

/// How to read a column's cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Parser {
    Numbers(Notation),
    /// Labels, which may turn out to be booleans or ISO 8601 times.
    Text,
    /// The sample has only cells such as `?`, so a later number shows that they were not labels.
    Placeholders,
    /// Times in this format.
    Times(String),
    /// Every cell so far is missing, so the first that is not decides.
    Unknown,
    Skipped,
}

pub(super) struct Schema {
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub parsers: Vec<Parser>,
    /// The marks of the whole file, for a column whose first number lies beyond the sample.
    pub notation: Notation,
    pub conventions: Arc<Conventions>,
    /// Where the data starts in the text.
    pub start: usize,
}

pub(super) fn fault(line: u64, column: &str, reason: &str) -> io::Error {
    invalid(format!("line {line}, column {column}: {reason}"))
}

/// Builds the error message for text in a numeric column, with the options that would fix it.
pub(super) fn not_a_number(cell: &str, line: u64) -> String {
    let cell_shown = shown(cell);
    if looks_like_number(cell) {
        format!(
            "{cell_shown} is not written like the other numbers; give `CsvOptions::decimal_comma` or `thousands`, or read the column with `text_columns`"
        )
    } else {
        format!(
            "{cell_shown} is text among numbers; list it in `CsvOptions::also_missing`, read the column with `text_columns`, or leave the row out with `skip_lines([{line}])`"
        )
    }
}

/// The cells of one column that are not missing, with their lines.
pub(super) fn filled<'a>(
    rows: impl IntoIterator<Item = &'a Row, IntoIter: Clone>,
    column: usize,
    options: &'a CsvOptions,
) -> impl Iterator<Item = (u64, &'a str)> + Clone {
    rows.into_iter().filter_map(move |row| filled_cell(row, column, options))
}

/// Not inlined, so that the many questions asked of a sample do not each compile a copy.
#[inline(never)]
fn filled_cell<'a>(row: &'a Row, column: usize, options: &CsvOptions) -> Option<(u64, &'a str)> {
    let cell = row.cells.get(column).filter(|cell| !options.is_missing(cell.as_bytes()))?;
    Some((row.line, cell.trim()))
}

impl Schema {
    pub fn new(sample: &Sample, options: &CsvOptions) -> io::Result<Self> {
        let (header, body) = header::split(sample, options)?;
        // A delimiter at the end of each line adds no column.
        let filled_width = header.iter().chain(body).map(Row::filled).max().unwrap_or(1);
        let width = filled_width.clamp(1, sample.width);
        let names = header::names(header.as_ref().map_or(&[], |row| &row.cells[..width]), width);
        if let Some(garbled) =
            names.iter().position(|name| name.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(fault(sample.rows[0].line, &(garbled + 1).to_string(), NOT_UTF8));
        }
        check_names(options.named_columns(), &names)?;

        let cells = |column: usize| filled(body, column, options);
        let parser = |(column, name): (usize, &String)| match options.formats.get(name) {
            _ if !options.choice.keeps(name) => Parser::Skipped,
            Some(format) => Parser::Times(format.clone()),
            _ if options.labels.contains_key(name) => Parser::Text,
            _ if cells(column).next().is_none() => Parser::Unknown,
            _ if is_numeric(cells(column)) && !are_codes(cells(column)) => {
                Parser::Numbers(Notation::default())
            }
            _ if cells(column).all(|(_, cell)| is_placeholder(cell)) => Parser::Placeholders,
            _ => Parser::Text,
        };
        let mut parsers: Vec<Parser> = names.iter().enumerate().map(parser).collect();
        let marked = |column: usize| {
            let marked = cells(column).filter(|(_, cell)| cell.contains(['.', ',']));
            marked.filter_map(move |(line, cell)| Some((line, column, Amount::of(cell)?)))
        };
        let numeric = (0..width).filter(|&column| matches!(parsers[column], Parser::Numbers(_)));
        let (has_decimal_commas, is_sure) = match (options.has_decimal_commas, options.thousands) {
            (Some(has_decimal_commas), _) => (has_decimal_commas, true),
            (_, Some(mark @ ('.' | ','))) => (mark == '.', true),
            _ => decimal_mark(numeric.flat_map(marked), sample.dialect.delimiter, options, &names)?,
        };
        let notation =
            Notation { has_decimal_commas, thousands: options.thousands, unit: Unit::default() };
        for (column, parser) in parsers.iter_mut().enumerate() {
            let is_plain = || {
                notation.is_plain() && cells(column).all(|(_, cell)| plain_number(cell).is_some())
            };
            if let Parser::Numbers(own) = parser
                && is_plain()
            {
                *own = notation.clone();
            } else if let Parser::Numbers(own) = parser {
                *own = column_notation(
                    cells(column).filter_map(|(_, cell)| Amount::of(cell)),
                    &notation,
                    is_sure,
                );
            }
        }
        let start = body.first().map(|row| row.bytes.start);
        Ok(Self {
            dialect: sample.dialect,
            start: header
                .as_ref()
                .map(|row| row.bytes.end)
                .filter(|_| body.len() < sample.rows.len())
                .or(start)
                .unwrap_or(0),
            names,
            parsers,
            notation,
            conventions: Arc::new(Conventions {
                missing: options.missing.clone(),
                has_decimal_commas: is_sure.then_some(has_decimal_commas),
                thousands: options.thousands,
                formats: options.formats.clone(),
            }),
        })
    }
}

/// Whether the column is one of numbers. That is so if at least half of its cells are numbers, or if
/// the others seem to stand for missing ones. Reading it then reports the first of those.
pub(super) fn is_numeric<'a>(cells: impl Iterator<Item = (u64, &'a str)> + Clone) -> bool {
    let (all, numbers) = cells.clone().fold((0, 0), |(all, numbers), (_, cell)| {
        (all + 1, numbers + usize::from(is_number(cell)))
    });
    if numbers == 0 || 2 * numbers >= all {
        return numbers > 0;
    }
    let (numbers, words): (HashSet<&str>, HashSet<&str>) =
        cells.map(|(_, cell)| cell).partition(|cell| is_number(cell));
    words.iter().all(|word| is_placeholder(word)) || (words.len() == 1 && numbers.len() >= 3)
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

/// Returns whether the decimal mark is a comma, and whether a cell proves that.
fn decimal_mark<'a>(
    marked: impl Iterator<Item = (u64, usize, Amount<'a>)> + Clone,
    delimiter: u8,
    options: &CsvOptions,
    names: &[String],
) -> io::Result<(bool, bool)> {
    let thousands = options.thousands;
    let proves = |mark: char, digits: &str| {
        let notation =
            Notation { has_decimal_commas: mark == ',', thousands, unit: Unit::default() };
        let is_marked = digits.contains(mark) && !is_ambiguous_mark(digits, mark);
        (is_marked
            || notation.evident_separator(digits).is_some_and(|own| own == '.' || own == ','))
            && notation.without_marks(digits).is_some_and(|plain| plain_number(&plain).is_some())
    };
    if let Some(mark) = ['.', ',']
        .into_iter()
        .find(|&mark| marked.clone().any(|found| proves(mark, found.2.digits)))
    {
        return Ok((mark == ',', true));
    } else if let Some(has_decimal_commas) = options.had_decimal_commas {
        return Ok((has_decimal_commas, true));
    }
    // No cell is decisive. Assume decimal commas in a semicolon-separated file, and points in any
    // other. A number that contains the opposite mark is then ambiguous.
    let is_usual = delimiter == b';';
    // Money seldom has three decimals, so there even the usual mark is in doubt.
    let is_ambiguous = |amount: &Amount| {
        let marks: &[char] = if amount.unit.is_money() {
            &['.', ',']
        } else if is_usual {
            &['.']
        } else {
            &[',']
        };
        marks.iter().any(|&mark| is_ambiguous_mark(amount.digits, mark))
    };
    match marked.into_iter().find(|found| is_ambiguous(&found.2)) {
        Some((line, column, amount)) => {
            let reason = format!(
                "{} could have decimals or thousands; say which with `CsvOptions::decimal_comma` or `thousands`",
                shown(amount.digits)
            );
            Err(fault(line, &format!("{:?}", names[column]), &reason))
        }
        None => Ok((is_usual, false)),
    }
}

/// Adds a column's unit and thousands separator to the notation of its file.
pub(super) fn column_notation<'a>(
    amounts: impl Iterator<Item = Amount<'a>> + Clone,
    file: &Notation,
    is_sure: bool,
) -> Notation {
    let is_plain_zero =
        |amount: &Amount| amount.unit.is_none() && plain_number(amount.digits) == Some(0.0);
    let unit = amounts.clone().find(|amount| !is_plain_zero(amount)).map(|amount| amount.unit);
    // Among integers, `1,234` can only have thousands once the file's decimal mark is known.
    let other_mark = if file.has_decimal_commas { '.' } else { ',' };
    let of_integers = || {
        let mut digits = amounts.clone().map(|amount| amount.digits);
        let are_integers = is_sure && !digits.clone().any(|own| own.contains(file.decimal_mark()));
        (are_integers && digits.any(|own| own.len() <= 7 && is_ambiguous_mark(own, other_mark)))
            .then_some(other_mark)
    };
    let evident = || amounts.clone().find_map(|amount| file.evident_separator(amount.digits));
    Notation {
        thousands: file.thousands.or_else(evident).or_else(of_integers),
        unit: unit.unwrap_or_default(),
        ..*file
    }
}
