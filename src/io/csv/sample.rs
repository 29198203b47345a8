//! The start of a file, cut into cells by the delimiter that suits it.

use std::collections::HashMap;
use std::io::{self, Read};

use super::cell::looks_like_number;
use super::options::CsvOptions;
use super::quotes::MAX_ROW_BYTES;
use super::rows::Rows;
use crate::io::fallible;
use crate::io::fallible::AllocationFailed;
use crate::io::fault::invalid;

const SAMPLE_BYTES: usize = 1 << 18;
/// The sample grows until it has this many lines, or until it has a few and this many bytes.
const MIN_LINES: usize = 32;
const FEW_LINES: usize = 4;
const ENOUGH_BYTES: usize = 4 << 20;
/// About what a cell of the sample takes beside its text, with the allocator's own share.
const CELL_BYTES: usize = 80;
/// From the one least likely to stand inside a cell to the one most likely.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// The start of the text, and how much of that is whole lines.
pub(super) fn read_start(text: &mut impl Read) -> io::Result<(Vec<u8>, usize)> {
    let (mut start, mut lines) = (Vec::new(), 0);
    while lines < if start.len() < ENOUGH_BYTES { MIN_LINES } else { FEW_LINES }
        && start.len() <= MAX_ROW_BYTES
    {
        start.try_reserve(SAMPLE_BYTES).map_err(|_| AllocationFailed(2 * start.len()))?;
        let added = text.take(SAMPLE_BYTES as u64).read_to_end(&mut start)?;
        if start[..start.len().min(4)].contains(&0)
            || start.starts_with(b"PK\x03\x04")
            || start.starts_with(b"\x1f\x8b")
        {
            return Err(invalid(
                "it is not UTF-8 text; unpack it, save it as CSV, or give `CsvOptions::encoding`",
            ));
        } else if added < SAMPLE_BYTES {
            let len = start.len();
            return Ok((start, len));
        }
        lines += start[start.len() - added..].iter().filter(|&&byte| byte == b'\n').count();
    }
    let endless = || invalid(format!("line 1 is longer than the limit of {MAX_ROW_BYTES} bytes"));
    let whole = start.iter().rposition(|&byte| byte == b'\n').ok_or_else(endless)?;
    Ok((start, whole + 1))
}

pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
}

pub(super) struct Sample {
    pub delimiter: u8,
    /// The rows above the table, and its own.
    pub above: Vec<Row>,
    pub rows: Vec<Row>,
    /// How many cells most rows have.
    pub width: usize,
}

impl Sample {
    pub fn new(text: &[u8], options: &CsvOptions) -> io::Result<Self> {
        if let Some(delimiter) = options.delimiter {
            return Self::cut(text, delimiter, options);
        }
        // Each delimiter that occurs is tried, and the one that gives the most regular table wins.
        let cut = |delimiter: u8| Self::cut(text, delimiter, options);
        let mut best: Option<Self> = None;
        for delimiter in DELIMITERS.into_iter().filter(|delimiter| text.contains(delimiter)) {
            let rival = Some(cut(delimiter)?).filter(Self::has_columns);
            best = best.into_iter().chain(rival).min_by_key(|sample| -sample.regularity());
        }
        // Most text has spaces, so they count as delimiters only where the evidence is strong.
        let spaced = text.contains(&b' ').then(|| cut(b' ').ok()).flatten().filter(|spaced| {
            spaced.has_columns()
                && spaced.starts_clearly()
                && (spaced.is_mostly_numbers() || best.is_none() && spaced.is_regular())
        });
        let best = best.into_iter().chain(spaced).min_by_key(|sample| -sample.regularity());
        best.map_or_else(|| cut(b','), Ok)
    }

    fn cut(text: &[u8], delimiter: u8, options: &CsvOptions) -> io::Result<Self> {
        let (mut reader, mut rows) = (Rows::new(text, delimiter, options), Vec::new());
        loop {
            match reader.advance() {
                Ok(true) => {}
                Err(error) if reader.has_passed_limit() => return Err(error),
                // The sample may end inside quotes. If they never close, reading the file says so.
                _ => break,
            }
            fallible::check(reader.cells().map(|cell| cell.len() + CELL_BYTES).sum())?;
            let cells =
                reader.cells().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
            rows.push(Row { line: reader.line, cells });
        }
        let mut tally = HashMap::new();
        for (number, row) in rows.iter().enumerate().filter(|(_, row)| !row.is_comment()) {
            tally.entry(row.cells.len()).or_insert((0, number)).0 += 1;
        }
        // Of widths that are equally common the first counts, unless it is a lone title's.
        let width = tally
            .into_iter()
            .max_by_key(|&(width, (count, first))| (count, width > 1, std::cmp::Reverse(first)));
        let width = width.map_or(rows.first().map_or(0, |row| row.cells.len()), |most| most.0);
        // Spreadsheets fill a title's row up with empty cells, and people leave a line free below it.
        let is_title = |number: usize| {
            let (row, below) = (&rows[number], &rows[number + 1..]);
            let is_padded = row.is_padded()
                && 2 * below.iter().rev().take(MIN_LINES).filter(|row| row.is_padded()).count()
                    < below.len().min(MIN_LINES)
                && below.iter().find(|row| !row.is_padded()).is_some_and(Row::is_wordy);
            let is_apart = matches!(below, [header, first, ..]
                if header.line > row.line + 1 && first.line == header.line + 1 && header.is_wordy() && !first.is_wordy());
            is_padded || is_apart
        };
        let is_heading = |(number, row): (usize, &Row)| {
            row.cells.len() != width || (number < MIN_LINES && is_title(number))
        };
        let start = rows.iter().enumerate().position(|row| !is_heading(row)).unwrap_or(0);
        let table = rows.split_off(start);
        Ok(Self { delimiter, above: rows, rows: table, width })
    }

    fn regularity(&self) -> isize {
        self.rows.iter().map(|row| if row.cells.len() == self.width { 1 } else { -1 }).sum()
    }

    fn is_mostly_numbers(&self) -> bool {
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        2 * cells.clone().filter(|cell| looks_like_number(cell)).count() > cells.count()
    }

    /// Words alone, between spaces, are one column of text. And what follows a comma is only padding.
    fn has_columns(&self) -> bool {
        self.width > 1
            && (self.delimiter != b' ' || !self.rows.iter().all(Row::is_wordy))
            && !self.rows.iter().all(|row| row.cells[0].ends_with(','))
    }

    fn is_regular(&self) -> bool {
        self.regularity() == self.rows.len() as isize
    }

    /// Whether the table has a header, or else nothing but comments above it.
    fn starts_clearly(&self) -> bool {
        self.above.iter().all(Row::is_comment) || self.rows[0].is_wordy()
    }
}

impl Row {
    pub fn is_comment(&self) -> bool {
        self.cells.first().is_some_and(|first| first == "#" || first.starts_with("# "))
    }

    pub fn is_wordy(&self) -> bool {
        !self.cells.iter().any(|cell| looks_like_number(cell))
    }

    /// The number of cells up to the last that has something in it.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn is_padded(&self) -> bool {
        self.filled() < self.cells.len() && self.filled() <= 2 && !looks_like_number(&self.cells[0])
    }
}
