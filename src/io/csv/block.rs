//! Parses one block of rows into columns, and rejects any cell that does not fit the schema. Each
//! block is parsed by one thread, which knows nothing of the other blocks.

use std::io;

use super::number::{Amount, Notation, plain_number};
use super::options::CsvOptions;
use super::quick::{self, MAX_SPELLED_FRACTION};
use super::rows::Cursor;
use super::schema::{NOT_UTF8, Parser, Schema, column_notation, fault, not_a_number};
use super::source::Block;
use super::text::{is_number, is_placeholder, without_apostrophe};
use crate::base::fallible::{self, AllocationFailed};
use crate::io::fault::invalid;
use crate::table::cells::{Cell, Cells, LARGE, MISSING, Numbers, TextBuilder};
use crate::table::convert::shown;
use crate::table::time::Time;

/// The rows of a block, up to its first error.
pub(super) struct Parsed {
    pub rows: usize,
    /// `None` for a skipped column.
    pub columns: Vec<Option<Cells>>,
    /// The parser of each column that was unknown, and that this block has decided.
    pub decided: Vec<(usize, Parser)>,
    /// A `(row, line)` pair for each row that is not on the line after the previous row.
    pub jumps: Vec<(usize, u64)>,
    /// The line of the first row of empty cells below the last row, if the options leave those open.
    pub trailing_empty_line: Option<u64>,
    pub error: Option<io::Error>,
}

pub(super) fn empty_row(line: u64) -> io::Error {
    invalid(format!(
        "line {line} has only empty cells, which could be missing values or a spacer; say which with `CsvOptions::keep_empty_rows`"
    ))
}

enum Builder<'a> {
    /// With whether [`quick::number`] may be tried.
    Numbers(Numbers, Notation, bool),
    /// With whether a number among the labels is an error.
    Text(TextBuilder, bool),
    Times(Vec<Option<Time>>, &'a str),
    /// The number of missing cells so far.
    Unknown(usize),
    Skipped,
}

/// Why a cell was refused.
enum Refusal {
    Reason(String),
    AllocationFailed(AllocationFailed),
}

impl From<AllocationFailed> for Refusal {
    fn from(failure: AllocationFailed) -> Self {
        Self::AllocationFailed(failure)
    }
}

struct BlockParser<'a> {
    schema: &'a Schema,
    options: &'a CsvOptions,
    /// An upper bound on the rows of the block.
    capacity: usize,
    /// Whether a cell that starts with a number is always that number, if a delimiter follows it.
    is_quick: bool,
    /// Whether each byte is the first of a mark for missing cells.
    starts_missing: [bool; 256],
    decided: Vec<(usize, Parser)>,
}

pub(super) fn parse(block: &Block, schema: &Schema, options: &CsvOptions) -> Parsed {
    let (width, dialect) = (schema.parsers.len(), schema.dialect);
    let is_part_of_number = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    let mut parser = BlockParser {
        schema,
        options,
        capacity: (block.line_endings as usize).min(block.text.len() / width) + 1,
        is_quick: !is_part_of_number(dialect.delimiter)
            && !options.missing.iter().any(|cell| plain_number(cell).is_some_and(f64::is_finite)),
        starts_missing: [false; 256],
        decided: Vec::new(),
    };
    for first in options.missing.iter().filter_map(|cell| cell.bytes().next()) {
        parser.starts_missing[usize::from(first)] = true;
    }
    let mut parsed = Parsed {
        rows: 0,
        columns: Vec::new(),
        decided: Vec::new(),
        jumps: Vec::new(),
        trailing_empty_line: None,
        error: None,
    };
    let (mut builders, cursor) =
        (Vec::new(), Cursor { text: &block.text, at: 0, line: block.line, dialect });
    parsed.error = parser.read_rows(cursor, &mut builders, &mut parsed).err();
    let finish = |builder| match builder {
        Builder::Numbers(numbers, ..) => Some(Cells::Numbers(numbers)),
        Builder::Text(builder, _) => Some(Cells::Text(builder.text)),
        Builder::Times(times, _) => Some(Cells::Times(times)),
        Builder::Unknown(rows) => {
            Some(Cells::Numbers(Numbers { values: vec![f64::NAN; rows], ..Numbers::default() }))
        }
        Builder::Skipped => None,
    };
    Parsed {
        columns: builders.into_iter().map(finish).collect(),
        decided: parser.decided,
        ..parsed
    }
}

impl<'a> BlockParser<'a> {
    fn builder(&self, parser: &'a Parser) -> Result<Builder<'a>, AllocationFailed> {
        Ok(match parser {
            Parser::Numbers(notation) => self.numbers(notation.clone())?,
            Parser::Text | Parser::Placeholders => self.text(*parser == Parser::Placeholders)?,
            Parser::Times(format) => Builder::Times(fallible::list(self.capacity)?, format),
            Parser::Unknown => Builder::Unknown(0),
            Parser::Skipped => Builder::Skipped,
        })
    }

    fn numbers(&self, notation: Notation) -> Result<Builder<'a>, AllocationFailed> {
        let is_quick = self.is_quick && notation.is_plain();
        Ok(Builder::Numbers(
            Numbers { values: fallible::list(self.capacity)?, ..Numbers::default() },
            notation,
            is_quick,
        ))
    }

    fn text(&self, refuses_numbers: bool) -> Result<Builder<'a>, AllocationFailed> {
        let mut builder = TextBuilder::default();
        builder.text.codes = fallible::list(self.capacity)?;
        Ok(Builder::Text(builder, refuses_numbers))
    }

    fn read_rows(
        &mut self,
        mut cursor: Cursor,
        builders: &mut Vec<Builder<'a>>,
        parsed: &mut Parsed,
    ) -> io::Result<()> {
        *builders = self
            .schema
            .parsers
            .iter()
            .map(|parser| self.builder(parser))
            .collect::<Result<_, _>>()?;
        let (mut next_line, last_skipped) =
            (0, self.options.skipped_lines.last().copied().unwrap_or(0));
        while !cursor.is_done() {
            let first = cursor.text[cursor.at];
            let may_be_empty = first <= b' '
                || first == cursor.dialect.delimiter
                || cursor.text[cursor.at..].starts_with(&[cursor.dialect.quote; 2]);
            let mut is_empty = false;
            if may_be_empty || cursor.line <= last_skipped {
                let (mut ahead, mut cells, mut is_quoted) = (cursor.clone(), 0, false);
                is_empty = true;
                let line = ahead.row(|cell| {
                    (cells, is_quoted, is_empty) =
                        (cells + 1, cell.is_quoted, is_empty && cell.text.is_empty());
                    Ok(())
                })?;
                // In a table of one column, `""` is the only way to write an empty cell.
                let is_cell = is_quoted && builders.len() == 1;
                let is_left_out = (is_empty
                    && !is_cell
                    && (cells == 1 || self.options.keeps_empty_rows == Some(false)))
                    || self.options.skipped_lines.contains(&line);
                let is_undecided = is_empty && !is_cell && self.options.keeps_empty_rows.is_none();
                if is_left_out || is_empty {
                    cursor = ahead;
                }
                if is_left_out || is_undecided {
                    parsed.trailing_empty_line =
                        parsed.trailing_empty_line.or((!is_left_out).then_some(line));
                    continue;
                }
            }
            if let Some(line) = parsed.trailing_empty_line {
                return Err(empty_row(line));
            } else if is_empty {
                for (column, builder) in builders.iter_mut().enumerate() {
                    self.push(builder, column, b"", cursor.line)?;
                }
            } else {
                self.read_row(&mut cursor, builders)?;
            }
            if cursor.line != next_line {
                fallible::push(&mut parsed.jumps, (parsed.rows, cursor.line - 1))?;
            }
            (parsed.rows, next_line) = (parsed.rows + 1, cursor.line + 1);
        }
        Ok(())
    }

    #[inline(always)]
    fn read_row(&mut self, cursor: &mut Cursor, builders: &mut [Builder<'a>]) -> io::Result<()> {
        let (at, line, width) = (cursor.at, cursor.line, builders.len());
        for (column, builder) in builders.iter_mut().enumerate() {
            if column > 0 && !cursor.next_cell() {
                return check_width(&mut Cursor { at, line, ..cursor.clone() }, width);
            }
            if let Builder::Numbers(numbers, _, true) = builder
                && let Some(quick::Number { value, len, is_shortest }) = quick::number(cursor)
            {
                if !is_shortest {
                    let spelling = str::from_utf8(&cursor.text[cursor.at..][..len]);
                    spell(numbers, spelling.expect("a number is ASCII"))?;
                }
                fallible::push(&mut numbers.values, value)?;
                cursor.at += len;
                continue;
            }
            let cell = cursor.cell(column)?.text;
            let is_pushed = match builder {
                Builder::Numbers(numbers, ..) if cell.is_empty() => {
                    fallible::push(&mut numbers.values, f64::NAN).map(|()| true)?
                }
                Builder::Text(labels, false) => self.push_plain_label(labels, &cell)?,
                _ => false,
            };
            if !is_pushed {
                self.push(builder, column, &cell, cursor.line)?;
            }
        }
        if cursor.next_cell() {
            (cursor.at, cursor.line) = (at, line);
            return check_width(cursor, width);
        }
        cursor.next_row();
        Ok(())
    }

    /// Adds a cell that is a label as it stands, as most are. Returns false for any other.
    #[inline(always)]
    fn push_plain_label(
        &self,
        labels: &mut TextBuilder,
        cell: &[u8],
    ) -> Result<bool, AllocationFailed> {
        let Some(&first) = cell.first() else { return Ok(false) };
        if first == b'\''
            || (self.starts_missing[usize::from(first)] && self.options.is_missing(cell))
        {
            return Ok(false);
        }
        labels.push_bytes(cell)
    }

    #[inline(never)]
    fn push(
        &mut self,
        builder: &mut Builder<'a>,
        column: usize,
        cell: &[u8],
        line: u64,
    ) -> io::Result<()> {
        self.try_push(builder, column, cell, line).map_err(|refusal| match refusal {
            Refusal::Reason(reason) => {
                fault(line, &format!("{:?}", self.schema.names[column]), &reason)
            }
            Refusal::AllocationFailed(failure) => failure.into(),
        })
    }

    fn try_push(
        &mut self,
        builder: &mut Builder<'a>,
        column: usize,
        cell: &[u8],
        line: u64,
    ) -> Result<(), Refusal> {
        // Quoted text keeps its spaces, but a quoted number does not need them.
        let cell = if matches!(builder, Builder::Text(..) | Builder::Unknown(_)) {
            cell
        } else {
            cell.trim_ascii()
        };
        let text = match builder {
            Builder::Skipped => return Ok(()),
            _ if self.options.is_missing(cell) => None,
            _ => Some(str::from_utf8(cell).map_err(|_| Refusal::Reason(NOT_UTF8.into()))?),
        };
        match (&mut *builder, text) {
            (Builder::Numbers(numbers, ..), None) => fallible::push(&mut numbers.values, f64::NAN)?,
            (Builder::Numbers(numbers, notation, _), Some(text)) => {
                push_number(numbers, notation, text, line)?
            }
            (Builder::Text(labels, _), None) => fallible::push(&mut labels.text.codes, MISSING)?,
            (Builder::Text(_, true), Some(text)) if is_number(text) => {
                return Err(Refusal::Reason(format!(
                    "{} is a number among cells that are not; list those in `CsvOptions::also_missing`, or read the column with `text_columns`",
                    shown(text)
                )));
            }
            (Builder::Text(labels, refuses_numbers), Some(text)) => {
                let label = without_apostrophe(text);
                *refuses_numbers = *refuses_numbers && is_placeholder(text);
                labels.text.is_marked |= label.len() < text.len();
                labels.push_bytes(label.as_bytes())?;
            }
            (Builder::Times(times, format), text) => {
                let time = text.map_or(Cell::Missing, Cell::Text).to_time(Some(format));
                fallible::push(times, time.map_err(Refusal::Reason)?)?;
            }
            (Builder::Unknown(rows), None) => *rows += 1,
            (&mut Builder::Unknown(rows), Some(text)) => {
                let notation = is_number(text).then(|| {
                    column_notation(
                        Amount::of(text.trim()).into_iter(),
                        &self.schema.notation,
                        false,
                    )
                });
                let labels = if is_placeholder(text) { Parser::Placeholders } else { Parser::Text };
                self.decided.push((column, notation.clone().map_or(labels, Parser::Numbers)));
                *builder = notation.map_or_else(
                    || self.text(is_placeholder(text)),
                    |notation| self.numbers(notation),
                )?;
                (0..rows).try_for_each(|_| self.try_push(builder, column, b"", line))?;
                self.try_push(builder, column, cell, line)?;
            }
            (Builder::Skipped, _) => {}
        }
        Ok(())
    }
}

/// Records the text of the cell that is about to be added.
fn spell(numbers: &mut Numbers, text: &str) -> Result<(), AllocationFailed> {
    numbers.spellings.push(text)?;
    fallible::push(&mut numbers.spelled_rows, numbers.values.len() as u32)
}

fn push_number(
    numbers: &mut Numbers,
    notation: &Notation,
    text: &str,
    line: u64,
) -> Result<(), Refusal> {
    let plain = plain_number(text).filter(|value| notation.is_plain() && value.abs() < LARGE);
    let value = match plain.map(|value| Ok(Cell::Number(value))).or_else(|| notation.read(text)) {
        Some(Ok(Cell::Number(value))) => value,
        Some(Ok(Cell::Large(whole))) => {
            fallible::push(&mut numbers.exact, (numbers.values.len(), whole))?;
            whole as f64
        }
        Some(_) => {
            let cure = "read the column with `CsvOptions::text_columns`";
            return Err(Refusal::Reason(format!(
                "{} has too many digits for a number; {cure}",
                shown(text)
            )));
        }
        None => return Err(Refusal::Reason(not_a_number(text, line))),
    };
    let is_integer =
        text.bytes().all(|byte| byte.is_ascii_digit()) && (text == "0" || !text.starts_with('0'));
    let is_long = text.len() > MAX_SPELLED_FRACTION && plain.is_some() && value.fract() != 0.0;
    if !is_integer && !is_long && !value.is_nan() {
        spell(numbers, text)?;
    }
    Ok(fallible::push(&mut numbers.values, value)?)
}

/// Reads a row again, and fails unless it has `width` cells and at most empty ones after those.
#[cold]
fn check_width(cursor: &mut Cursor, width: usize) -> io::Result<()> {
    let (mut cells, mut first_extra) = (0, None);
    let line = cursor.row(|cell| {
        first_extra = first_extra.or((cells >= width && !cell.text.is_empty()).then_some(cells));
        cells += 1;
        Ok(())
    })?;
    first_extra.or((cells < width).then_some(cells)).map_or(Ok(()), |column| {
        Err(invalid(format!(
            "line {line}, column {}: the row has {cells} cells, and the table has {width}; mend it, or give `CsvOptions::delimiter` or `skip_lines([{line}])`",
            column + 1,
        )))
    })
}
