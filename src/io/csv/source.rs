//! Turns a stream of bytes into blocks of UTF-8 text that each end with a whole row.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use flate2::read::MultiGzDecoder;

use super::options::CsvOptions;
use super::rows::{Dialect, MAX_ROW_BYTES, count_lines};
use crate::base::error::Error;
use crate::base::fallible::AllocationFailed;
use crate::base::progress::Reporter;
use crate::io::fault::invalid;

/// The first bytes of files that people mistake for CSV, and what to do with each.
const OTHER_FORMATS: [(&[u8], &str); 12] = [
    (b"PAR1\x15", "a Parquet file; read it with `read_parquet`"),
    (
        b"ARROW1\0",
        "an Arrow file; open it with an Arrow library, and pass it to `Table::from_arrow_stream`",
    ),
    (
        b"\xff\xff\xff\xff",
        "an Arrow stream; open it with an Arrow library, and pass it to `Table::from_arrow_stream`",
    ),
    (b"FEA1\0", "a Feather file; save it as CSV or Parquet"),
    (b"\x93NUMPY", "a .npy file; read it with `read_npy`"),
    (b"PK\x03\x04", "a zip archive, as .xlsx and .npz files are; unpack it or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an .xls workbook; save it as CSV"),
    (b"\x89HDF", "an HDF5 file; save it as CSV or Parquet"),
    (b"SQLite format 3\0", "an SQLite database; export it as CSV"),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with Zstandard; unpack it, or pass a decoder to `read_csv_from`",
    ),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or pass a decoder to `read_csv_from`"),
    (b"BZh91AY", "compressed with bzip2; unpack it, or pass a decoder to `read_csv_from`"),
];

struct Counted<R> {
    bytes: R,
    done: u64,
    total: u64,
    reporter: Reporter,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        self.done += len as u64;
        self.reporter.report(self.done, self.total.max(self.done));
        Ok(len)
    }
}

/// A stream whose first bytes have been looked at.
type Peeked<R> = io::Chain<io::Cursor<Vec<u8>>, R>;

fn peek<R: Read>(mut stream: R) -> io::Result<Peeked<R>> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok(io::Cursor::new(start).chain(stream))
}

fn start_of<R>(stream: &Peeked<R>) -> &[u8] {
    stream.get_ref().0.get_ref()
}

enum Unpacked<R> {
    Plain(R),
    Gzip(Box<MultiGzDecoder<R>>),
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(bytes) => bytes.read(buffer),
            Self::Gzip(bytes) => bytes.read(buffer).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidInput => {
                    invalid(format!("its gzip data is damaged: {error}"))
                }
                _ => error,
            }),
        }
    }
}

/// A stream's bytes, once it is unpacked.
type Bytes<R> = Peeked<Unpacked<Peeked<Counted<R>>>>;

/// Whole rows, and the line on which they start.
#[derive(Default)]
pub(super) struct Block {
    pub text: Vec<u8>,
    pub line: u64,
    pub line_endings: u64,
}

pub(super) struct Source<R> {
    text: DecodeReaderBytes<Bytes<R>, Vec<u8>>,
    /// What has been read and is not yet in a block. It starts with a row, on `line`.
    pub rest: Vec<u8>,
    line: u64,
    pub has_ended: bool,
}

impl<R: Read> Source<R> {
    /// `total` is the number of bytes for progress reports, or 0 if it is unknown.
    pub fn new(bytes: R, total: u64, options: &CsvOptions) -> io::Result<Self> {
        let encoding = options.encoding.as_ref().map(|name| {
            let unknown = || {
                io::Error::other(Error::argument(format!(
                    "{name:?} is not the name of an encoding"
                )))
            };
            encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(unknown)
        });
        let bytes = peek(Counted { bytes, done: 0, total, reporter: options.reporter.clone() })?;
        let bytes = peek(match start_of(&bytes).starts_with(b"\x1f\x8b") {
            true => Unpacked::Gzip(Box::new(MultiGzDecoder::new(bytes))),
            false => Unpacked::Plain(bytes),
        })?;
        if let Some((_, what)) =
            OTHER_FORMATS.iter().find(|format| start_of(&bytes).starts_with(format.0))
        {
            return Err(invalid(format!("it is not UTF-8 text, but {what}")));
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding.transpose()?).utf8_passthru(true).strip_bom(true);
        Ok(Self { text: decoder.build(bytes), rest: Vec::new(), line: 1, has_ended: false })
    }

    /// Reads until `rest` has `len` bytes, or the text ends.
    pub fn fill(&mut self, len: usize) -> io::Result<()> {
        let wanted = len.saturating_sub(self.rest.len());
        if !self.has_ended && wanted > 0 {
            self.rest.try_reserve_exact(wanted).map_err(|_| AllocationFailed(len))?;
            let added = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.rest)?;
            self.has_ended = added < wanted;
        }
        Ok(())
    }

    /// Drops the first `len` bytes of `rest`, which must be whole lines.
    pub fn skip(&mut self, len: usize) {
        let len = len.min(self.rest.len());
        self.line += count_lines(&self.rest[..len]);
        self.rest.drain(..len);
    }

    /// Returns the next block of about `len` bytes, or `None` at the end. `spare` is a buffer to use
    /// again.
    pub fn block(
        &mut self,
        mut len: usize,
        dialect: Dialect,
        mut spare: Vec<u8>,
    ) -> io::Result<Option<Block>> {
        let end = loop {
            self.fill(len)?;
            match dialect.last_row_end(&self.rest) {
                _ if self.has_ended => break self.rest.len(),
                Ok(end) => break end,
                Err(open_quote) if self.rest.len() > MAX_ROW_BYTES => {
                    return Err(self.too_long(open_quote));
                }
                Err(_) => len = (2 * self.rest.len()).min(MAX_ROW_BYTES + 2),
            }
        };
        spare.clear();
        spare.try_reserve(self.rest.len() - end).map_err(|_| AllocationFailed(len))?;
        spare.extend(self.rest.drain(end..));
        let text = std::mem::replace(&mut self.rest, spare);
        let block = Block { line: self.line, line_endings: count_lines(&text), text };
        self.line += block.line_endings;
        Ok(Some(block).filter(|_| end > 0))
    }

    pub fn too_long(&self, open_quote: Option<usize>) -> io::Error {
        let line = self.line + count_lines(&self.rest[..open_quote.unwrap_or(0)]);
        invalid(match open_quote {
            Some(_) => format!(
                "line {line}: a quote opens, and does not close within the limit of {MAX_ROW_BYTES} bytes for a row; mend it, or pick another with `CsvOptions::quote`"
            ),
            None => format!("line {line} is longer than the limit of {MAX_ROW_BYTES} bytes"),
        })
    }
}
