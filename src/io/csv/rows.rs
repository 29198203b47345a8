//! The rows of a text that have something in them, each with its line.

use std::collections::BTreeSet;
use std::io::{self, Chain, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::CsvOptions;
use crate::io::fault::invalid;

/// Follows the text as a line of its own. The csv crate would let a quote that never closes swallow
/// the rest of the file in silence; this shows that it did.
const END: &[u8] = b"\n\xFFend\xFF\n";

pub(super) struct Rows<R> {
    reader: csv::Reader<Chain<R, &'static [u8]>>,
    record: ByteRecord,
    /// Whether runs of the delimiter count as one.
    is_spaced: bool,
    quote: u8,
    skipped_lines: BTreeSet<u64>,
    /// Where the row ends.
    pub line: u64,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, delimiter: u8, options: &CsvOptions) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .quote(options.quote)
            .buffer_capacity(1 << 18);
        Self {
            reader: builder.from_reader(text.chain(END)),
            record: ByteRecord::new(),
            is_spaced: delimiter == b' ',
            quote: options.quote,
            skipped_lines: options.skipped_lines.clone(),
            line: 0,
        }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.reader.read_byte_record(&mut self.record)? {
            self.line = self.reader.position().line() - 1;
            let bytes = self.record.as_slice();
            if bytes == END.trim_ascii() {
                break;
            } else if bytes.ends_with(END) {
                let line =
                    self.line + 1 - bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
                let column = self.record.len();
                return Err(invalid(format!(
                    "line {line}, column {column}: a quote opens and never closes; mend it, or pick another with `CsvOptions::quote`"
                )));
            } else if !self.skipped_lines.contains(&self.line)
                && self.cells().any(|cell| !cell.is_empty())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The cells, without the spaces around them.
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.record.iter().filter(|raw| !(self.is_spaced && raw.is_empty())).map(|raw| {
            match raw.trim_ascii() {
                // After a space, the csv crate leaves quotes on.
                [first, inside @ .., last]
                    if raw[0] == b' ' && [*first, *last] == [self.quote; 2] =>
                {
                    inside
                }
                cell => cell,
            }
        })
    }
}
