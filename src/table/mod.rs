//! Named columns of numbers, text, booleans or times, as a file or a data frame holds them.
//!
//! A [`Table`] has `column`s, which are lists of `cells`. `convert` turns those into matrices,
//! `numbering` gives labels their codes, and `extract` has the methods that return both to users.
//! `rows` picks rows, `format` prints them, and `arrow` exchanges tables with other libraries.

mod arrow;
pub(crate) mod cells;
pub(crate) mod column;
pub(crate) mod conventions;
pub(crate) mod convert;
mod dictionary;
mod extract;
mod format;
mod labels;
pub(crate) mod numbering;
pub(crate) mod origin;
mod rows;
pub(crate) mod time;
pub(crate) mod typed;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

pub use self::arrow::ArrowArrayStream;
use self::cells::{Cells, Numbers, Text, TextBuilder};
pub use self::column::ColumnKind;
use self::column::{Column, Field, Kind, Misfit};
use self::conventions::Conventions;
use self::convert::shown;
use self::numbering::{MatchesByText, Numbering};
use self::origin::Origin;
use self::time::Time;
use crate::base::call::call;
use crate::base::dtype::Real;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::fallible::{self, OrOutOfMemory};
use crate::device::Device;
use crate::tensor::Tensor;

/// Named columns of equal length. Cloning a table copies no cells.
///
/// Each column holds numbers, text, booleans or times, which is its [`ColumnKind`]. Any cell can be
/// missing. To prepare a table for a model, use a
/// [`TablePipeline`](crate::preprocess::TablePipeline).
///
/// # Errors
///
/// Methods that take a column name return [`Error::InvalidArgument`] if there is no such column.
///
/// Converting columns to a tensor fails if the element type cannot hold a cell: a value is out of
/// range, an integer type meets a fraction or a missing cell, or an integer of magnitude 2^53 or
/// more would lose digits. The error is [`Error::Format`] with the line number for a table read
/// from a file, and [`Error::InvalidArgument`] for a table built or extended in code.
///
/// # Examples
///
/// ```
/// # use strida::{io::Table, prelude::*};
/// let table = Table::new()
///     .with_text("kind", ["oak", "elm", "oak"])?
///     .with_column("age", &tensor![80, 35, 12])?;
/// assert_eq!(table.column::<u8>("age")?, tensor![80, 35, 12]);
/// assert_eq!(table.labels("kind")?, ["elm", "oak"]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "DataFrame")]
#[derive(Clone, Default)]
pub struct Table {
    pub(crate) names: Vec<String>,
    pub(crate) columns: Vec<Arc<Column>>,
    rows: usize,
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) conventions: Option<Arc<Conventions>>,
    /// For a chunk of a file, a line back to its reader.
    pub(crate) matches_by_text: Option<MatchesByText>,
    /// Maps each name to its column index. The map is built on the first lookup.
    indices: OnceLock<HashMap<String, usize>>,
}

impl Table {
    /// Creates a table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of(names: Vec<String>, columns: Vec<Arc<Column>>, rows: usize) -> Self {
        Self { names, columns, rows, ..Self::default() }
    }

    /// Another table from the same rows of the same file.
    fn with_columns(&self, names: Vec<String>, columns: Vec<Arc<Column>>, rows: usize) -> Self {
        let (origin, matches_by_text) = (self.origin.clone(), self.matches_by_text.clone());
        Self {
            origin,
            matches_by_text,
            conventions: self.conventions.clone(),
            ..Self::of(names, columns, rows)
        }
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        // Searching a few names is quicker than building the map.
        if self.names.len() <= 32 {
            return self.names.iter().position(|own| own == name);
        }
        self.indices
            .get_or_init(|| self.names.iter().cloned().zip(0..).collect())
            .get(name)
            .copied()
    }

    /// Appends a numeric column, from a vector on any device.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `values` is not a vector, its length differs from the other
    /// columns, or `name` is empty or already used.
    #[doc(alias = "assign")]
    pub fn with_column<T: Real, D: Device>(
        self,
        name: impl Into<String>,
        values: &Tensor<T, D>,
    ) -> Result<Self> {
        call("with_column", &[values]).run(|| {
            if !values.is_vector() {
                return Err(Error::argument(format!(
                    "shape {:?} is not a vector's",
                    values.shape()
                )));
            }
            let numbers = Numbers::of(values.to_vec()?.into_iter().map(Some)).or_out_of_memory()?;
            self.with(name.into(), Column::of(Field::of_numbers(T::DTYPE), Cells::Numbers(numbers)))
        })
    }

    /// Appends each column of a matrix, under these names.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_matrix(["x", "y"], &tensor![[1, 2], [3, 4]])?;
    /// assert_eq!(table.column::<i32>("y")?, tensor![2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`with_column`](Self::with_column), and [`Error::InvalidArgument`] unless `values` is a matrix with a
    /// column for each name.
    pub fn with_matrix<T: Real, D: Device>(
        self,
        names: impl IntoIterator<Item: Into<String>>,
        values: &Tensor<T, D>,
    ) -> Result<Self> {
        call("with_matrix", &[values]).run(|| {
            let names: Vec<String> = names.into_iter().map(Into::into).collect();
            if !matches!(*values.shape(), [_, width] if width == names.len()) {
                let (shape, names) = (values.shape(), abbreviated(&names));
                return Err(Error::argument(format!(
                    "shape {shape:?} is not a matrix with the columns {names}"
                )));
            }
            let columns = values.t().contiguous()?.cpu()?.unstack(0)?;
            names
                .into_iter()
                .zip(columns)
                .try_fold(self, |table, (name, column)| table.with_column(name, &column))
        })
    }

    /// Appends a text column. An empty string is a missing cell.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the number of cells differs from the other columns, or `name`
    /// is empty or already used.
    pub fn with_text(
        self,
        name: impl Into<String>,
        cells: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        call("with_text", &[]).run(|| {
            let mut builder = TextBuilder::default();
            cells
                .into_iter()
                .try_for_each(|cell| builder.push(cell.as_ref()))
                .or_out_of_memory()?;
            self.with(name.into(), Column::of(Field::of(Kind::Text), Cells::Text(builder.text)))
        })
    }

    /// Appends a column of booleans.
    ///
    /// # Errors
    ///
    /// Those of [`with_text`](Self::with_text).
    pub fn with_booleans(
        self,
        name: impl Into<String>,
        cells: impl IntoIterator<Item = bool>,
    ) -> Result<Self> {
        call("with_booleans", &[]).run(|| {
            let text = Text::of_booleans(Vec::from_iter(cells).into_iter().map(Some))
                .or_out_of_memory()?;
            self.with(name.into(), Column::of(Field::of(Kind::Boolean), Cells::Text(text)))
        })
    }

    /// Appends a column of ISO 8601 dates or times. An empty string is a missing cell.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_times("when", ["1970-01-02", "1970-01-01 00:00:07"])?;
    /// assert_eq!(table.column::<i64>("when")?, tensor![86_400, 7]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`with_text`](Self::with_text), and [`Error::InvalidArgument`] if a cell is not such
    /// a time, or if only some cells state their zone.
    pub fn with_times(
        self,
        name: impl Into<String>,
        cells: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        call("with_times", &[]).run(|| {
            let (name, mut times) = (name.into(), Vec::new());
            for cell in cells {
                let (cell, row) = (cell.as_ref(), times.len());
                let time = Time::parse(cell);
                if time.is_none() && !cell.is_empty() {
                    let reason =
                        format!("row {row}, column {name:?}: {} is not ISO 8601", shown(cell));
                    return Err(Error::argument(reason));
                }
                fallible::push(&mut times, time).or_out_of_memory()?;
            }
            let column = Column::of(Field::default(), Cells::Times(times));
            if column.kind() == Kind::Text && column.first_filled().is_some() {
                return Err(Error::argument(format!(
                    "column {name:?} has times with and without a zone"
                )));
            }
            self.with(name, column)
        })
    }

    /// Fixes the codes of a text column: these labels get the first ones, in order. Two tables with
    /// the same list then agree in [`codes`](Self::codes) and [`encoded`](Self::encoded).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the column is numeric or does not exist.
    pub fn with_labels(
        mut self,
        name: impl AsRef<str>,
        labels: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        call("with_labels", &[]).run(|| {
            let at = self.find_text(name.as_ref())?;
            let labels: Vec<String> = labels.into_iter().map(|own| own.as_ref().into()).collect();
            let mut column = self.columns[at].narrowed(0..self.rows);
            column.field = Field::of(Kind::Text);
            column.field.numbering =
                Arc::new(Numbering::starting_with(&labels).or_out_of_memory()?).into();
            self.columns[at] = Arc::new(column);
            Ok(self)
        })
    }

    pub(crate) fn with(mut self, name: String, column: Column) -> Result<Self> {
        let rows = column.len();
        if name.is_empty() {
            return Err(Error::argument("a column needs a name"));
        } else if self.index_of(&name).is_some() {
            return Err(Error::argument(format!(
                "the name {name:?} is taken; `without` removes a column"
            )));
        } else if rows != self.rows && !self.names.is_empty() {
            return Err(Error::argument(format!(
                "column {name:?} has {rows} rows, and the table {}",
                self.rows
            )));
        }
        if let Some(indices) = self.indices.get_mut() {
            indices.insert(name.clone(), self.names.len());
        }
        self.names.push(name);
        self.columns.push(Arc::new(column));
        Ok(Self { rows, origin: None, ..self })
    }

    /// The names of the columns, in their order.
    #[doc(alias = "columns")]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names of the numeric columns, in the order that [`numeric`](Self::numeric) returns them.
    pub fn numeric_names(&self) -> Vec<String> {
        self.numeric_columns().map(|at| self.names[at].clone()).collect()
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.rows
    }

    /// What a column holds.
    #[doc(alias = "dtypes")]
    pub fn kind(&self, name: impl AsRef<str>) -> Result<ColumnKind> {
        call("kind", &[]).run(|| Ok(self.columns[self.find(name.as_ref())?].kind().public()))
    }

    fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|&at| self.columns[at].is_numeric())
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        let unknown = || {
            Error::argument(format!(
                "there is no column {name:?}; there are {}",
                abbreviated(&self.names)
            ))
        };
        self.index_of(name).ok_or_else(unknown)
    }

    fn find_all(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        names.into_iter().map(|name| self.find(name.as_ref())).collect()
    }

    pub(crate) fn cell_error(&self, column: usize, (row, reason): Misfit) -> Error {
        let name = &self.names[column];
        let Some(origin) = self.origin.as_deref() else {
            return Error::argument(format!("row {row}, column {name:?}: {reason}"));
        };
        let line = origin.line(row).map(|line| format!(", line {line}")).unwrap_or_default();
        let reason = format!("row {}{line}, column {name:?}: {reason}", origin.first_row + row);
        Error::Format { op: UNNAMED, path: origin.path.clone(), reason }
    }

    /// Returns the table without the named columns.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("x", &tensor![1, 2])?.with_column("y", &tensor![3, 4])?;
    /// assert_eq!(table.without(["y"])?.names(), ["x"]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "drop")]
    pub fn without(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        call("without", &[]).run(|| {
            let mut is_kept = vec![true; self.names.len()];
            self.find_all(names)?.into_iter().for_each(|at| is_kept[at] = false);
            let kept = (0..self.names.len()).filter(|&at| is_kept[at]);
            let (names, columns) =
                kept.map(|at| (self.names[at].clone(), self.columns[at].clone())).unzip();
            Ok(self.with_columns(names, columns, self.rows))
        })
    }

    /// The same table with its columns in the order of `names`, which must be all of them.
    pub(crate) fn arranged_as(&self, names: &[String]) -> Result<Self> {
        if self.names.is_empty() {
            return Err(Error::argument("the table has no columns"));
        } else if self.names.len() != names.len() {
            let (own, first) = (abbreviated(&self.names), abbreviated(names));
            return Err(Error::argument(format!(
                "the table has the columns {own}, and the first had {first}"
            )));
        }
        let columns = self.find_all(names)?.into_iter().map(|at| self.columns[at].clone());
        Ok(self.with_columns(names.to_vec(), columns.collect(), self.rows))
    }

    fn find_text(&self, name: &str) -> Result<usize> {
        Some(self.find(name)?).filter(|&at| !self.columns[at].is_numeric()).ok_or_else(|| {
            Error::argument(format!(
                "column {name:?} has numbers; `CsvOptions::text_columns` reads it as text"
            ))
        })
    }
}

/// Formats the first few names for an error message, and counts the rest.
pub(crate) fn abbreviated(names: &[String]) -> String {
    const SHOWN: usize = 20;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{first:?} and {} more", rest.len()),
        _ => format!("{names:?}"),
    }
}
