//! Cuts text into rows and cells.
//!
//! A quote opens a quoted cell only at the start of a cell, after any spaces. The cell then runs to
//! the next single quote, and keeps its text exactly. A plain cell loses the spaces around it.

use std::borrow::Cow;
use std::io;

use memchr::{memchr, memchr_iter, memrchr2};

use crate::io::fault::invalid;

pub(super) const MAX_ROW_BYTES: usize = 64 << 20;
const MAX_CELLS: usize = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces.
    pub delimiter: u8,
    pub quote: u8,
}

impl Dialect {
    #[inline(always)]
    fn is_blank(self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self.delimiter != b'\t')
    }

    #[inline(always)]
    pub fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// The position of the first quote in `text`.
    #[inline(always)]
    fn next_quote(self, text: &[u8]) -> Option<usize> {
        // It is often too near for `memchr` to pay.
        let near = text.len().min(16);
        let at = len_before(&text[..near], [self.quote]);
        if at < near { Some(at) } else { Some(near + memchr(self.quote, &text[near..])?) }
    }

    /// The position of the quote that closes a cell whose text starts at `from`.
    #[inline]
    fn closing_quote(self, text: &[u8], mut from: usize) -> Option<usize> {
        loop {
            let at = from + self.next_quote(&text[from..])?;
            if text.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            from = at + 2;
        }
    }

    /// Finds where the last whole row of `text` ends, without cutting it into cells. If there is no
    /// such row, the error holds the position of the quote that is still open, if one is.
    pub fn last_row_end(self, text: &[u8]) -> Result<usize, Option<usize>> {
        // A final `\r` may be the first half of a line ending.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let (mut end, mut from) = (None, 0);
        loop {
            let quote = self.next_quote(&text[from..]).map(|at| from + at);
            let plain = &text[from..quote.unwrap_or(text.len())];
            if plain != [self.delimiter] {
                end = memrchr2(b'\n', b'\r', plain).map(|at| from + at + 1).or(end);
            }
            let Some(quote) = quote else { return end.ok_or(None) };
            let before =
                text[..quote].iter().rfind(|&&byte| byte == self.delimiter || !self.is_blank(byte));
            from = match before.is_none_or(|&byte| self.ends_cell(byte)) {
                true => match self.closing_quote(text, quote + 1) {
                    Some(closing) => closing + 1,
                    None => return end.ok_or(Some(quote)),
                },
                false => quote + 1,
            };
        }
    }
}

/// The number of bytes before the first of the `stops`, or before the end. Most cells are too short
/// for `memchr` to pay, so this looks at eight bytes at a time.
#[inline(always)]
fn len_before<const N: usize>(text: &[u8], stops: [u8; N]) -> usize {
    let (words, tail) = text.as_chunks();
    for (number, &word) in words.iter().enumerate() {
        let found = stops.iter().fold(0, |found, &stop| found | first_of(word, stop));
        if found != 0 {
            return 8 * number + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().position(|byte| stops.contains(byte)).unwrap_or(tail.len())
}

/// A word whose lowest set bit is in the first byte that equals `byte`, or 0 if none does.
#[inline(always)]
fn first_of(bytes: [u8; 8], byte: u8) -> u64 {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let differences = u64::from_le_bytes(bytes) ^ (EACH * u64::from(byte));
    differences.wrapping_sub(EACH) & !differences & (EACH * 0x80)
}

/// The number of line endings, each of which is `\n`, `\r\n` or `\r`.
pub(super) fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// A quote that would silently swallow the rows that follow it.
#[derive(Debug, thiserror::Error)]
#[error(
    "line {line}, column {column}: a quote opens and does not close with its cell; mend it, or pick another with `CsvOptions::quote`"
)]
pub(super) struct StrayQuote {
    line: u64,
    column: usize,
}

pub(super) struct RawCell<'a> {
    pub text: Cow<'a, [u8]>,
    pub is_quoted: bool,
}

/// A position in a text of whole rows.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub line: u64,
    pub dialect: Dialect,
}

impl<'a> Cursor<'a> {
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    #[inline(always)]
    fn skip_blanks(&mut self) {
        while self.text.get(self.at).is_some_and(|&byte| self.dialect.is_blank(byte)) {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn take_plain(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = len_before(rest, [self.dialect.delimiter, b'\n', b'\r']);
        self.at += len;
        rest[..len].trim_ascii_end()
    }

    /// Reads a cell, and stops before the delimiter or line ending that follows it. `column` counts
    /// from 0, and is for errors.
    #[inline(always)]
    pub fn cell(&mut self, column: usize) -> io::Result<RawCell<'a>> {
        self.skip_blanks();
        let (rest, quote) = (&self.text[self.at..], self.dialect.quote);
        let Some(inner) = rest.strip_prefix(&[quote]) else {
            return Ok(RawCell { text: self.take_plain().into(), is_quoted: false });
        };
        match inner.split_at(len_before(inner, [quote, b'\n', b'\r'])) {
            (text, &[closing, next, ..]) if closing == quote && self.dialect.ends_cell(next) => {
                self.at += text.len() + 2;
                Ok(RawCell { text: text.into(), is_quoted: true })
            }
            _ => self.quoted_cell(column),
        }
    }

    /// Reads any quoted cell, also one with quotes or line endings in it, or with text after it.
    #[inline(never)]
    fn quoted_cell(&mut self, column: usize) -> io::Result<RawCell<'a>> {
        let (opened_on, quote) = (self.line, self.dialect.quote);
        let stray = || {
            io::Error::new(
                io::ErrorKind::InvalidData,
                StrayQuote { line: opened_on, column: column + 1 },
            )
        };
        let closing = self.dialect.closing_quote(self.text, self.at + 1).ok_or_else(stray)?;
        let inner = &self.text[self.at + 1..closing];
        self.at = closing + 1;
        let after = self.take_plain();
        self.line += count_lines(inner);
        if !after.is_empty() && self.line > opened_on {
            return Err(stray());
        }
        let mut is_second = true;
        let is_kept = |byte: &&u8| {
            is_second ^= **byte == quote;
            **byte != quote || is_second
        };
        Ok(RawCell {
            text: inner.iter().filter(is_kept).chain(after).copied().collect(),
            is_quoted: true,
        })
    }

    /// Steps over the delimiter after a cell. Returns false if the row has no more cells.
    #[inline(always)]
    pub fn next_cell(&mut self) -> bool {
        if self.text.get(self.at) != Some(&self.dialect.delimiter) {
            return false;
        }
        self.at += 1;
        self.dialect.delimiter != b' ' || {
            self.skip_blanks();
            self.text.get(self.at).is_some_and(|&byte| !self.dialect.ends_cell(byte))
        }
    }

    /// Steps over the line ending after a row's last cell.
    #[inline(always)]
    pub fn next_row(&mut self) {
        self.at += if self.text[self.at..].starts_with(b"\r\n") { 2 } else { 1 };
        self.line += 1;
    }

    /// Passes each cell of the row to `visit`, and moves to the next row. Returns the line on which
    /// the row ends.
    pub fn row(&mut self, mut visit: impl FnMut(RawCell<'a>) -> io::Result<()>) -> io::Result<u64> {
        for column in 0..MAX_CELLS {
            visit(self.cell(column)?)?;
            if !self.next_cell() {
                self.next_row();
                return Ok(self.line - 1);
            }
        }
        Err(invalid(format!("line {} has more than the limit of {MAX_CELLS} cells", self.line)))
    }
}
