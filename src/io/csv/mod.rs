//! Reads and writes CSV files, including those exported from spreadsheets.
//!
//! The reader infers the delimiter (`sample`), the `header`, and what each column holds (`schema`)
//! from the start of the file. It then parses the whole file strictly by that schema, and any cell
//! that does not fit is an error. `source` cuts the text into blocks of whole `rows`, each thread
//! parses a `block`, and `reader` puts the results in order.

mod block;
mod header;
mod number;
mod options;
mod quick;
mod reader;
mod rows;
mod sample;
mod schema;
mod source;
mod text;
mod write;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use self::options::CsvOptions;
use self::reader::Reader;
pub use self::write::{
    CsvWriteOptions, CsvWriter, create_csv, create_csv_with, write_csv, write_csv_with,
};
use super::fault::InFile;
use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::table::Table;

/// Reads a CSV file on all cores, and detects its delimiter, decimal mark, title lines and header.
/// The file may be compressed with gzip.
///
/// A first row that holds only text is taken as the header. If it resembles the rows below it, the
/// file is ambiguous and needs [`CsvOptions::header`].
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("trees.csv");
/// std::fs::write(&path, "Survey\r\n\r\nkind;height\r\noak;21,5\r\nelm;NA\r\n").unwrap();
/// let table = io::read_csv(&path)?;
/// assert_eq!(table.names(), ["kind", "height"]);
/// assert_eq!(table.column::<f64>("height")?.nan_to_num(), tensor![21.5, 0.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Format`] if the file is empty, malformed or ambiguous: for example, a row has the wrong
/// number of cells, a quote is not closed, or a numeric column contains text. Where they apply, the
/// message gives the line, the column and the [`CsvOptions`] setting that resolves the problem.
#[doc(alias("loadtxt", "genfromtxt", "read_table"))]
pub fn read_csv(path: impl AsRef<Path>) -> Result<Table> {
    read_csv_with(path, CsvOptions::new())
}

/// Like [`read_csv`], with options that override the detection.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("file");
/// std::fs::write(&path, "x;y\n1,5;?\n").unwrap();
/// let options = io::CsvOptions::new().delimiter(b';').decimal_comma(true).also_missing(["?"]);
/// assert_eq!(io::read_csv_with(&path, options)?.column::<f64>("x")?, tensor![1.5]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The errors of [`read_csv`], and [`Error::InvalidArgument`] if the options name an unknown
/// encoding or a column that the file lacks.
pub fn read_csv_with(path: impl AsRef<Path>, options: CsvOptions) -> Result<Table> {
    call("read_csv", &[]).run(|| open_csv_with(path, options).and_then(CsvFile::read))
}

/// Opens a CSV file, and reads only enough of it to determine its columns.
///
/// # Errors
///
/// [`Error::Format`] if the start of the file is malformed or ambiguous, as for [`read_csv`].
pub fn open_csv(path: impl AsRef<Path>) -> Result<CsvFile> {
    open_csv_with(path, CsvOptions::new())
}

/// Like [`open_csv`], with options that override the detection.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("file");
/// std::fs::write(&path, "zip\n01234\n").unwrap();
/// let file = io::open_csv_with(&path, io::CsvOptions::new().text_columns(["zip"]))?;
/// assert_eq!(file.names(), ["zip"]);
/// assert_eq!(file.read()?.labels("zip")?, ["01234"]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The errors of [`open_csv`], and [`Error::InvalidArgument`] if the options name an unknown
/// encoding or a column that the file lacks.
pub fn open_csv_with(path: impl AsRef<Path>, options: CsvOptions) -> Result<CsvFile> {
    call("open_csv", &[]).run(|| {
        let path = path.as_ref();
        let open = |file: File| {
            let len = file.metadata()?.len();
            Reader::open(file, len, path.to_owned(), options)
        };
        Ok(CsvFile { reader: File::open(path).and_then(open).in_file(path)? })
    })
}

/// Like [`read_csv_with`], for any source of bytes, such as a request's body or standard input.
///
/// ```
/// # use strida::{io, prelude::*};
/// let table = io::read_csv_from("x,y\n1,2\n".as_bytes(), io::CsvOptions::new())?;
/// assert_eq!(table.numeric::<f32>()?, tensor![[1.0, 2.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn read_csv_from(bytes: impl Read, options: CsvOptions) -> Result<Table> {
    call("read_csv", &[]).run(|| open_csv_from(bytes, options)?.read())
}

/// Like [`open_csv_with`], for any source of bytes.
pub fn open_csv_from<R: Read>(bytes: R, options: CsvOptions) -> Result<CsvFile<R>> {
    let path = Path::new("<stream>");
    call("open_csv", &[])
        .run(|| Ok(CsvFile { reader: Reader::open(bytes, 0, path.into(), options).in_file(path)? }))
}

/// An open CSV file whose columns are known.
pub struct CsvFile<R = File> {
    reader: Reader<R>,
}

impl<R: Read> CsvFile<R> {
    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.reader.names
    }

    /// Reads all rows.
    ///
    /// # Errors
    ///
    /// [`Error::Format`] if a row is malformed, or a cell does not fit its column's type.
    pub fn read(mut self) -> Result<Table> {
        call("read", &[]).run(|| self.reader.read(usize::MAX))
    }

    /// Returns an iterator that reads `rows` rows at a time, so the file may be larger than memory.
    /// The iterator stops after an error.
    ///
    /// A text label keeps its code from chunk to chunk, and new labels get the next free codes.
    /// Memory use therefore grows with the number of distinct labels, so leave out a column of
    /// unique ids with [`CsvOptions::skip_columns`]. That is not needed for
    /// [`fit_chunks`](crate::preprocess::TablePipeline::fit_chunks), which uses no codes.
    ///
    /// ```
    /// # use strida::{io, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("x.csv");
    /// std::fs::write(&path, "x\n1\n2\n3\n").unwrap();
    /// let mut total = 0;
    /// for chunk in io::open_csv(&path)?.chunks(2)? {
    ///     total += chunk?.column::<i64>("x")?.sum(..)?.item()?;
    /// }
    /// assert_eq!(total, 6);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `rows` is 0. Each chunk can fail as [`read`](Self::read) does.
    #[doc(alias = "chunksize")]
    pub fn chunks(self, rows: usize) -> Result<impl Iterator<Item = Result<Table>>> {
        call("chunks", &[]).run(|| {
            if rows == 0 {
                return Err(Error::argument("a chunk needs at least one row"));
            }
            let mut open = Some(self);
            Ok(std::iter::from_fn(move || {
                let mut file = open.take()?;
                let chunk = call("chunks", &[]).run(|| file.reader.read_chunk(rows));
                open = chunk.is_ok().then_some(file);
                Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(|table| table.n_rows() == 0))
            }))
        })
    }
}

impl<R> fmt::Debug for CsvFile<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsvFile")
            .field("path", &self.reader.path)
            .field("names", &self.reader.names)
            .finish()
    }
}
