//! CSV files as people save them. csv-nose proposes the delimiter, and the csv crate cuts the cells.
//!
//! The start of a file settles how it is written. The rest is then held to that, and whatever does
//! not fit is an error.

mod cell;
mod options;
mod quotes;
mod reader;
mod rows;
mod sample;
mod schema;
mod source;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::options::CsvOptions;
use self::reader::Reader;
pub use self::write::write_csv;
use super::fault::InFile;
use super::table::Table;
use crate::base::call::call;
use crate::base::error::{Error, Result};

/// Reads a CSV file, with its delimiter, decimal mark, title and header taken from the file itself.
///
/// A first row of text alone is the header, unless it is like the rows below it. What is broken or
/// could be read in two ways is an error that names the line, the column and the option
/// of [`CsvOptions`] that settles it.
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
pub fn read_csv(path: impl AsRef<Path>) -> Result<Table> {
    read_csv_with(path, CsvOptions::new())
}

/// [`read_csv`] with some things settled beforehand.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("file");
/// std::fs::write(&path, "x;y\n1,5;?\n").unwrap();
/// let options = io::CsvOptions::new().delimiter(b';').decimal_comma(true).missing(["?"]);
/// assert_eq!(io::read_csv_with(&path, options)?.column::<f64>("x")?, tensor![1.5]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn read_csv_with(path: impl AsRef<Path>, options: CsvOptions) -> Result<Table> {
    call("read_csv", &[]).run(|| open_csv_with(path, options).and_then(CsvFile::read))
}

/// Opens a CSV file, and reads only enough of it to know its columns.
pub fn open_csv(path: impl AsRef<Path>) -> Result<CsvFile> {
    open_csv_with(path, CsvOptions::new())
}

/// [`open_csv`] with some things settled beforehand.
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
pub fn open_csv_with(path: impl AsRef<Path>, options: CsvOptions) -> Result<CsvFile> {
    call("open_csv", &[]).run(|| {
        let path = path.as_ref();
        Ok(CsvFile { reader: Reader::open(path, &options).in_file(path)?, path: path.to_owned() })
    })
}

/// An open CSV file whose columns are known.
pub struct CsvFile {
    path: PathBuf,
    reader: Reader,
}

impl CsvFile {
    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.reader.names
    }

    /// Reads all rows.
    pub fn read(mut self) -> Result<Table> {
        call("read", &[]).run(|| self.reader.read(usize::MAX, &self.path).in_file(&self.path))
    }

    /// Reads `rows` rows at a time, so the file may be larger than memory. It ends after an error.
    ///
    /// A label keeps its code from chunk to chunk, and new ones get the next. So memory grows with the
    /// distinct labels; leave out a column of unique ids with [`CsvOptions::skip_columns`].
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
    pub fn chunks(self, rows: usize) -> Result<impl Iterator<Item = Result<Table>> + Send> {
        call("chunks", &[]).run(|| {
            if rows == 0 {
                return Err(Error::argument("a chunk needs at least one row"));
            }
            let mut open = Some(self);
            Ok(std::iter::from_fn(move || {
                let mut file = open.take()?;
                let chunk = call("chunks", &[])
                    .run(|| file.reader.read(rows, &file.path).in_file(&file.path));
                open = chunk.is_ok().then_some(file);
                Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(|table| table.n_rows() == 0))
            }))
        })
    }
}

impl fmt::Debug for CsvFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsvFile").field("path", &self.path).field("names", &self.names()).finish()
    }
}
