//! Decodes a file to UTF-8 text in which every line ends in a line feed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::options::CsvOptions;
use crate::base::error::Error;
use crate::base::progress::Reporter;

pub(super) type Text = Box<dyn Read + Send + Sync>;

pub(super) fn open(path: &Path, options: &CsvOptions) -> io::Result<Text> {
    let encoding = options.encoding.as_ref().map(|name| {
        let unknown = || {
            io::Error::other(Error::argument(format!("{name:?} is not the name of an encoding")))
        };
        encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(unknown)
    });
    let file = File::open(path)?;
    let counted = Counted {
        total: file.metadata()?.len(),
        file,
        done: 0,
        reporter: options.reporter.clone(),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.transpose()?).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(LineFeeds { text: decoder.build(counted), follows_return: false }))
}

struct Counted {
    file: File,
    done: u64,
    total: u64,
    reporter: Reporter,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.done += len as u64;
        self.reporter.report(self.done, self.total.max(self.done));
        Ok(len)
    }
}

/// Converts `\r\n` and `\r` to `\n`. The `csv` crate accepts all three, but counts only `\n` in its
/// line numbers.
struct LineFeeds<R> {
    text: R,
    follows_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.text.read(buffer)?;
            if !self.follows_return && !buffer[..len].contains(&b'\r') {
                return Ok(len);
            }
            let mut kept = 0;
            for at in 0..len {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.follows_return && byte == b'\n'));
                self.follows_return = byte == b'\r';
            }
            if kept > 0 || len == 0 {
                return Ok(kept);
            }
        }
    }
}
