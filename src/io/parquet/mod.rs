//! Parquet files with flat columns. The `parquet` crate decodes and encodes the pages, and this
//! module turns their values into cells and back.

mod arena;
mod column;
mod durations;
mod reader;
mod text;
mod write;

use std::ops::Range;
use std::path::Path;
use std::{fmt, io};

use parquet::errors::ParquetError;

use self::reader::Reader;
pub use self::write::{ParquetWriter, create_parquet, write_parquet};
use super::choice::ColumnChoice;
use super::fault::{InFile, invalid};
use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::table::Table;

/// Keeps an error of the operating system apart from one about the file's contents.
fn to_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => match inner.downcast::<io::Error>() {
            Ok(error) if error.raw_os_error().is_some() => *error,
            Ok(error) => invalid(format!("it is damaged: {error}")),
            Err(other) => invalid(format!("it is damaged: {other}")),
        },
        other => invalid(format!("it is damaged, or not a Parquet file that can be read: {other}")),
    }
}

/// Says which columns of a Parquet file to read. The others cost no time, and may have any type.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ParquetOptions {
    choice: ColumnChoice,
}

impl ParquetOptions {
    /// Creates options that read every column.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these columns, in the file's order.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.choice.keep_only(names);
        self
    }

    /// Skips these columns.
    pub fn skip_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.choice.skip(names);
        self
    }
}

/// Reads a Parquet file, on all cores.
///
/// It reads numbers, decimals, booleans, strings, dates and timestamps. A time of day or a
/// duration becomes a number of seconds. Nulls and empty strings become missing cells.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("trees.parquet");
/// io::write_parquet(&path, &io::Table::new().with_column("age", &tensor![80, 35])?)?;
/// assert_eq!(io::read_parquet(&path)?.column::<i32>("age")?, tensor![80, 35]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Format`] if the file is damaged, or if a column is nested or holds raw bytes.
pub fn read_parquet(path: impl AsRef<Path>) -> Result<Table> {
    read_parquet_with(path, ParquetOptions::new())
}

/// Like [`read_parquet`], for some of the columns.
///
/// # Errors
///
/// Those of [`read_parquet`], and [`Error::InvalidArgument`] if the options name a column that the
/// file lacks.
pub fn read_parquet_with(path: impl AsRef<Path>, options: ParquetOptions) -> Result<Table> {
    call("read_parquet", &[]).run(|| open_parquet_with(path, options)?.read())
}

/// Opens a Parquet file, and reads only its description. It fails as [`read_parquet`] does.
pub fn open_parquet(path: impl AsRef<Path>) -> Result<ParquetFile> {
    open_parquet_with(path, ParquetOptions::new())
}

/// Like [`open_parquet`], for some of the columns.
pub fn open_parquet_with(path: impl AsRef<Path>, options: ParquetOptions) -> Result<ParquetFile> {
    let path = path.as_ref();
    call("open_parquet", &[])
        .run(|| Reader::open(path, &options.choice).map(ParquetFile).in_file(path))
}

/// An open Parquet file.
pub struct ParquetFile(Reader);

impl ParquetFile {
    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.0.groups_left().iter().sum()
    }

    /// The number of row groups, which are the parts of the file that can be read by themselves.
    pub fn n_row_groups(&self) -> usize {
        self.0.groups_left().len()
    }

    /// Keeps only these row groups, so that several processes can each read a part of one file.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the file does not have them.
    #[doc(alias = "read_row_groups")]
    pub fn select_row_groups(mut self, groups: Range<usize>) -> Result<Self> {
        if self.0.groups_left().get(groups.clone()).is_none() {
            let reason =
                format!("{groups:?} is not a range of the {} row groups", self.n_row_groups());
            return Err(Error::invalid("select_row_groups", reason));
        }
        self.0.select(groups);
        Ok(self)
    }

    /// Reads all rows.
    pub fn read(mut self) -> Result<Table> {
        call("read", &[]).run(|| self.0.read(usize::MAX))
    }

    /// Returns an iterator that reads `rows` rows at a time, so the file may be larger than memory.
    /// The iterator stops after an error.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `rows` is 0.
    #[doc(alias = "iter_batches")]
    pub fn chunks(self, rows: usize) -> Result<impl Iterator<Item = Result<Table>> + Send> {
        if rows == 0 {
            return Err(Error::invalid("chunks", "a chunk needs at least one row"));
        }
        let count = self.n_rows().div_ceil(rows);
        Ok(self.tables(std::iter::repeat_n(rows, count)))
    }

    /// Like [`chunks`](Self::chunks), with one chunk for each of the file's row groups.
    pub fn row_groups(self) -> impl Iterator<Item = Result<Table>> + Send {
        let sizes = self.0.groups_left().to_vec();
        self.tables(sizes.into_iter().filter(|&rows| rows > 0))
    }

    fn tables(self, sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Result<Table>> {
        sizes.scan(Some(self.0), |open, rows| {
            let mut reader = open.take()?;
            let chunk = call("chunks", &[]).run(|| reader.read(rows));
            *open = chunk.is_ok().then_some(reader);
            Some(chunk)
        })
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile")
            .field("path", &self.0.path)
            .field("names", &self.names())
            .finish()
    }
}
