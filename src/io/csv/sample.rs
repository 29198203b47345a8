//! The start of a file, cut into cells by the delimiter that suits it.

use std::collections::HashMap;
use std::io::{self, Read};

use super::number::looks_like_number;
use super::options::CsvOptions;
use super::rows::{Cursor, Dialect, MAX_ROW_BYTES, StrayQuote, count_lines};
use super::source::Source;
use crate::base::fallible;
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

/// Reads the start of the text into `source.rest`, and returns how much of that is whole lines.
pub(super) fn read_start(source: &mut Source<impl Read>) -> io::Result<usize> {
    let mut len = SAMPLE_BYTES;
    loop {
        source.fill(len)?;
        let start = &source.rest;
        let wanted = if len < ENOUGH_BYTES { MIN_LINES } else { FEW_LINES };
        if start[..start.len().min(4)].contains(&0) {
            return Err(invalid(
                "it is not UTF-8 text; save it as CSV, or give `CsvOptions::encoding`",
            ));
        } else if source.has_ended {
            return Ok(start.len());
        } else if count_lines(start) >= wanted as u64 || len > MAX_ROW_BYTES {
            // A final `\r` may be the first half of a line ending.
            let last = memchr::memrchr2(b'\n', b'\r', start.strip_suffix(b"\r").unwrap_or(start));
            return last.map(|last| last + 1).ok_or_else(|| source.too_long(None));
        }
        len = (2 * len).min(MAX_ROW_BYTES + 2);
    }
}

#[derive(Clone)]
pub(super) struct Row {
    /// The line on which the row ends.
    pub line: u64,
    /// Its position in the text, with its line ending.
    pub bytes: std::ops::Range<usize>,
    pub cells: Vec<String>,
    pub are_quoted: Vec<bool>,
}

pub(super) struct Sample {
    pub dialect: Dialect,
    /// The last of the comments that open the file. NumPy writes its header as such a comment.
    pub comment: Option<Comment>,
    /// The other rows above the table, and its own.
    pub above: Vec<Row>,
    pub rows: Vec<Row>,
    /// The error that ended the sample early.
    pub stray_quote: Option<io::Error>,
    /// How many cells most rows have.
    pub width: usize,
}

pub(super) struct Comment {
    pub row: Row,
    /// Whether it reads as a sentence: it has a space after its delimiters, which the table lacks, or
    /// it is one cell of several words.
    pub is_prose: bool,
}

fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#'] | [b'#', b' ' | b'#' | b'\r' | b'\n', ..])
}

/// Reads a row. Returns `None` for one that is empty, or that the options skip.
fn read_row(cursor: &mut Cursor, options: &CsvOptions) -> io::Result<Option<Row>> {
    let (start, mut cells, mut are_quoted) = (cursor.at, Vec::new(), Vec::new());
    let line = cursor.row(|cell| {
        if cells.len() % 1024 == 1023 || cell.text.len() > 1 << 16 {
            fallible::check(4 * cell.text.len() + (cells.len() + 4096) * CELL_BYTES)?;
        }
        cells.push(String::from_utf8_lossy(&cell.text).into_owned());
        are_quoted.push(cell.is_quoted);
        Ok(())
    })?;
    let row = Row { line, bytes: start..cursor.at, cells, are_quoted };
    Ok(Some(row).filter(|row| row.filled() > 0 && !options.skipped_lines.contains(&line)))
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
            best = best.into_iter().chain(rival).min_by_key(Self::faults);
        }
        // Most text has spaces, so they count as delimiters only where the evidence is strong.
        let is_settled =
            best.as_ref().is_some_and(|best| best.is_regular() && best.above.is_empty());
        let spaced = (!is_settled && text.contains(&b' '))
            .then(|| cut(b' ').ok())
            .flatten()
            .filter(|spaced| {
                spaced.has_columns()
                    && spaced.starts_clearly()
                    && (spaced.is_mostly_numbers() || best.is_none() && spaced.is_regular())
            });
        let best = best.into_iter().chain(spaced).min_by_key(Self::faults);
        best.map_or_else(|| cut(b','), Ok)
    }

    fn cut(text: &[u8], delimiter: u8, options: &CsvOptions) -> io::Result<Self> {
        let dialect = Dialect { delimiter, quote: options.quote };
        let (mut cursor, mut rows) = (Cursor { text, at: 0, line: 1, dialect }, Vec::<Row>::new());
        let (mut comment, mut stray_quote) = (None, None);
        while !cursor.is_done() {
            let rest = &text[cursor.at..];
            // A comment may hold any quotes and delimiters, so it ends with its line.
            if is_comment(rest)
                && rows.iter().all(|row| row.cells.len() == 1)
                && rows.len() < FEW_LINES
            {
                let end = cursor.at + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                comment = read_row(&mut Cursor { text: &text[..end], ..cursor }, options)
                    .ok()
                    .flatten()
                    .or(comment);
                cursor.at = end;
                cursor.next_row();
                continue;
            }
            match read_row(&mut cursor, options) {
                Ok(row) => rows.extend(row),
                // The sample may end inside quotes. If they never close, reading the file says so.
                Err(error) if error.get_ref().is_some_and(|inner| inner.is::<StrayQuote>()) => {
                    stray_quote = Some(error);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        let width = usual_width(&rows);
        let full = || (0..rows.len()).filter(|&number| rows[number].cells.len() == width);
        let mut start =
            full().find(|&number| !is_title(&rows, number)).or(full().next()).unwrap_or(0);
        if let Some((above, table)) = rows.split_at_mut_checked(start)
            && let Some(header) = above.last_mut()
            && header.fit_as_header(table, width)
        {
            start -= 1;
        }
        let table = rows.split_off(start);
        let comment = comment
            .zip(table.first())
            .filter(|(row, _)| rows.iter().all(|title| title.line < row.line))
            .map(|(row, first)| {
                let is_spaced = |row: &Row| {
                    let line = &text[row.bytes.start..row.bytes.end.min(text.len())];
                    line.windows(2).any(|pair| pair == [delimiter, b' '])
                };
                let is_sentence = matches!(&row.cells[..], [only] if only.split(' ').count() > 3);
                Comment { is_prose: is_sentence || (is_spaced(&row) && !is_spaced(first)), row }
            });
        Ok(Self { dialect, comment, stray_quote, above: rows, rows: table, width })
    }

    fn regularity(&self) -> isize {
        self.rows.iter().map(|row| if row.cells.len() == self.width { 1 } else { -1 }).sum()
    }

    /// The lower, the better the delimiter suits. A wrong one leaves quotes inside the cells.
    fn faults(&self) -> (isize, usize) {
        let quote = char::from(self.dialect.quote);
        let quotes =
            self.rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.contains(quote));
        (-self.regularity(), quotes.count())
    }

    fn is_mostly_numbers(&self) -> bool {
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        2 * cells.clone().filter(|cell| looks_like_number(cell)).count() > cells.count()
    }

    /// Words alone, between spaces, are one column of text, unless they are quoted. And what follows
    /// a comma is only padding.
    fn has_columns(&self) -> bool {
        let is_prose = |row: &Row| row.is_wordy() && row.are_quoted.contains(&false);
        self.width > 1
            && (self.dialect.delimiter != b' ' || !self.rows.iter().all(is_prose))
            && !self.rows.iter().all(|row| row.cells[0].ends_with(',') && !row.are_quoted[0])
    }

    fn is_regular(&self) -> bool {
        self.regularity() == self.rows.len() as isize
    }

    /// Whether the table has a header, or nothing above it. A row with one name too few counts, so
    /// that it is reported and the whole file is not taken for one column.
    fn starts_clearly(&self) -> bool {
        let are_numbers = |row: &Row| row.cells[1..].iter().all(|cell| looks_like_number(cell));
        self.above.last().is_none_or(|last| {
            self.rows[0].is_wordy()
                || (self.width > 2
                    && last.cells.len() == self.width - 1
                    && self.rows.iter().all(are_numbers))
        })
    }
}

/// Of widths that are equally common the first counts, unless it is a lone title's.
fn usual_width(rows: &[Row]) -> usize {
    let mut tally = HashMap::new();
    for (number, row) in rows.iter().enumerate() {
        tally.entry(row.cells.len()).or_insert((0, number)).0 += 1;
    }
    // R leaves the column of row names out of its header.
    if let [header, only] = rows
        && header.is_before_row_names(std::slice::from_ref(only), only.cells.len())
    {
        return only.cells.len();
    }
    let most = tally
        .into_iter()
        .max_by_key(|&(width, (count, first))| (count, width > 1, std::cmp::Reverse(first)));
    most.map_or(0, |most| most.0)
}

/// Spreadsheets fill a title's row up with empty cells, and people leave a line free below it.
fn is_title(rows: &[Row], number: usize) -> bool {
    let (row, below) = (&rows[number], &rows[number + 1..]);
    let is_padded = row.is_padded()
        && 2 * below.iter().rev().take(MIN_LINES).filter(|row| row.is_padded()).count()
            < below.len().min(MIN_LINES)
        && below.iter().find(|row| !row.is_padded()).is_some_and(Row::is_wordy);
    let is_apart = matches!(below, [header, first, ..]
        if header.bytes.start > row.bytes.end && first.bytes.start == header.bytes.end && header.is_wordy() && !first.is_wordy());
    number < MIN_LINES && (is_padded || is_apart)
}

impl Row {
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

    /// Whether this is a header as R writes it: quoted, and with no name for the quoted, distinct
    /// row names.
    fn is_before_row_names(&self, table: &[Self], width: usize) -> bool {
        let mut names = std::collections::HashSet::new();
        self.cells.len() + 1 == width
            && self.line + 1 == table[0].line
            && self.are_quoted.iter().all(|&is_quoted| is_quoted)
            && (width > 2 || table[0].cells[0] == "1")
            && table.iter().all(|row| row.are_quoted[0] && names.insert(&row.cells[0]))
    }

    /// Gives this row `width` cells, if it is the header of `table` and differs from it only by
    /// row names, or by delimiters at the ends of the lines.
    fn fit_as_header(&mut self, table: &[Self], width: usize) -> bool {
        let filled = table.iter().map(Self::filled).max().unwrap_or(0);
        if self.cells.len() == width || table.is_empty() {
            return false;
        } else if filled > 1
            && self.filled() == filled
            && self.is_wordy()
            && self.line + 1 == table[0].line
        {
            self.cells.resize(width, String::new());
            self.are_quoted.resize(width, false);
        } else if self.is_before_row_names(table, width) {
            self.cells.insert(0, String::new());
            self.are_quoted.insert(0, true);
        }
        self.cells.len() == width
    }
}
