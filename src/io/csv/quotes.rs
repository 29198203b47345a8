//! Validates quotes before the text reaches the `csv` crate, which accepts any quoting.
//!
//! In that crate, a stray quote silently swallows the following rows, and a quote after a space is
//! not treated as a quote. This reader detects stray quotes, and removes spaces before a quoted
//! cell. It also enforces the limits on a row's size before the row is buffered, because finding
//! the end of a row requires tracking quotes.

use std::io::{self, Read};

use crate::io::fault::invalid;

pub(super) const MAX_ROW_BYTES: usize = 64 << 20;
const MAX_CELLS: usize = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    BeforeCell,
    InPlainCell,
    InQuotes,
    AfterQuote,
}

pub(super) struct Quotes<R> {
    text: R,
    delimiter: u8,
    quote: u8,
    place: Place,
    line: u64,
    opened_on: u64,
    /// The numbers of bytes and delimiters in the current row so far.
    bytes: usize,
    delimiters: usize,
    /// The line of the first stray quote: one that never closes, or that spans lines and closes in
    /// the middle of a cell.
    pub stray: Option<u64>,
}

impl<R> Quotes<R> {
    pub fn new(text: R, delimiter: u8, quote: u8) -> Self {
        Self {
            text,
            delimiter,
            quote,
            place: Place::BeforeCell,
            line: 1,
            opened_on: 0,
            bytes: 0,
            delimiters: 0,
            stray: None,
        }
    }

    /// Advances the state by one byte, and returns whether to keep the byte. Spaces and tabs before
    /// a cell are dropped.
    fn pass(&mut self, byte: u8) -> bool {
        self.bytes += 1;
        if self.place != Place::InQuotes {
            self.delimiters += usize::from(byte == self.delimiter);
            if byte == b'\n' {
                (self.bytes, self.delimiters) = (0, 0);
            }
        }
        self.place = match self.place {
            Place::InQuotes if byte == self.quote => Place::AfterQuote,
            Place::InQuotes => Place::InQuotes,
            _ if byte == self.delimiter || byte == b'\n' => Place::BeforeCell,
            Place::BeforeCell if byte == b' ' || byte == b'\t' => return false,
            Place::BeforeCell if byte == self.quote => {
                self.opened_on = self.line;
                Place::InQuotes
            }
            Place::AfterQuote if byte == self.quote => Place::InQuotes,
            Place::AfterQuote if self.opened_on < self.line => {
                self.stray.get_or_insert(self.opened_on);
                Place::InPlainCell
            }
            _ => Place::InPlainCell,
        };
        self.line += u64::from(byte == b'\n');
        true
    }

    pub fn check_limits(&self) -> io::Result<()> {
        let line = self.line;
        Err(invalid(if self.delimiters >= MAX_CELLS {
            format!("line {line} has more than the limit of {MAX_CELLS} cells")
        } else if self.bytes <= MAX_ROW_BYTES {
            return Ok(());
        } else if self.place == Place::InQuotes {
            format!(
                "line {}: a quote opens, and does not close within the limit of {MAX_ROW_BYTES} bytes for a row; mend it, or pick another with `CsvOptions::quote`",
                self.opened_on
            )
        } else {
            format!("line {line} is longer than the limit of {MAX_ROW_BYTES} bytes")
        }))
    }
}

impl<R: Read> Read for Quotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.check_limits()?;
            let len = self.text.read(buffer)?;
            let Some((&last, rest)) = buffer[..len].split_last() else {
                self.stray =
                    self.stray.or((self.place == Place::InQuotes).then_some(self.opened_on));
                return Ok(0);
            };
            // Fast path: a buffer with no quotes needs only its lines and delimiters counted.
            let is_outside = matches!(self.place, Place::BeforeCell | Place::InPlainCell);
            if is_outside
                && ![b' ', b'\t', self.quote].contains(&last)
                && !rest.contains(&self.quote)
            {
                self.line += rest.iter().filter(|&&byte| byte == b'\n').count() as u64;
                let end = rest.iter().rposition(|&byte| byte == b'\n');
                if end.is_some() {
                    (self.bytes, self.delimiters) = (0, 0);
                }
                let tail = &rest[end.map_or(0, |end| end + 1)..];
                self.bytes += tail.len();
                self.delimiters += tail.iter().filter(|&&byte| byte == self.delimiter).count();
                self.pass(last);
                return Ok(len);
            }
            let mut kept = 0;
            for at in 0..len {
                buffer[kept] = buffer[at];
                kept += usize::from(self.pass(buffer[at]));
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}
