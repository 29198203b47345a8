//! Reads the non-empty rows of a text, with their line numbers.

use std::collections::BTreeSet;
use std::io::{self, Chain, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::options::CsvOptions;
use super::quotes::Quotes;
use crate::io::fault::invalid;

pub(super) struct Rows<R> {
    reader: csv::Reader<Quotes<Chain<R, &'static [u8]>>>,
    record: ByteRecord,
    /// Whether runs of the delimiter count as one.
    is_spaced: bool,
    skipped_lines: BTreeSet<u64>,
    /// The line on which the current row ends.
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
            // With a final line feed appended, the `csv` reader's line number is always one past
            // the row just read.
            reader: builder.from_reader(Quotes::new(
                text.chain(&b"\n"[..]),
                delimiter,
                options.quote,
            )),
            record: ByteRecord::new(),
            is_spaced: delimiter == b' ',
            skipped_lines: options.skipped_lines.clone(),
            line: 0,
        }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.reader.read_byte_record(&mut self.record)? {
            self.line = self.reader.position().line() - 1;
            if let Some(line) = self.reader.get_ref().stray.filter(|&line| line <= self.line) {
                let column =
                    self.record.iter().position(|cell| cell.contains(&b'\n')).unwrap_or(0) + 1;
                return Err(invalid(format!(
                    "line {line}, column {column}: a quote opens and does not close with its cell; mend it, or pick another with `CsvOptions::quote`"
                )));
            } else if !self.skipped_lines.contains(&self.line)
                && self.cells().any(|cell| !cell.is_empty())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a row was refused for its size.
    pub fn has_passed_limit(&self) -> bool {
        self.reader.get_ref().check_limits().is_err()
    }

    /// The cells, without the spaces around them.
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.record.iter().filter(|raw| !(self.is_spaced && raw.is_empty())).map(<[u8]>::trim_ascii)
    }
}
