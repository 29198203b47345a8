//! Named columns of numbers or text, as a CSV file holds them.

pub(super) mod column;
pub(super) mod dictionary;
mod labels;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use self::column::{Column, Numbers};
use self::dictionary::Dictionary;
use super::fallible;
use super::fallible::AllocationFailed;
use super::fault::abbreviated;
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::{Float, Real, holds_codes};
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Order;
use crate::device::Device;
use crate::tensor::Tensor;

/// Maps a table's rows to lines of its file, for error messages.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    /// A `(row, line)` pair for each row that is not on the line after the previous row, sorted by
    /// row.
    pub jumps: Vec<(usize, u64)>,
}

/// Named columns of equal length, each of numbers or of text. Cloning it copies no cells.
///
/// A missing number is NaN. A text column is stored as a list of distinct labels and one integer
/// code per cell.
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
/// assert_eq!(table.encoded::<f32>()?, tensor![[1.0, 80.0], [0.0, 35.0], [1.0, 12.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "DataFrame")]
#[derive(Clone, Default)]
pub struct Table {
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Arc<Column>>,
    pub(super) rows: usize,
    origin: Option<Arc<Origin>>,
    /// Maps each name to its column index. The map is built on the first lookup.
    indices: OnceLock<HashMap<String, usize>>,
}

impl Table {
    /// Creates a table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn of(
        names: Vec<String>,
        columns: Vec<Arc<Column>>,
        rows: usize,
        origin: Option<Arc<Origin>>,
    ) -> Self {
        Self { names, columns, rows, origin, indices: OnceLock::new() }
    }

    fn index_of(&self, name: &str) -> Option<usize> {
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
            self.with(name.into(), values.numel(), Column::Numbers(Numbers::of(&values.to_vec()?)))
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
            let encode = || {
                let (mut dictionary, mut codes) = (Dictionary::default(), Vec::new());
                for cell in cells {
                    let code = if cell.as_ref().is_empty() {
                        -1
                    } else {
                        dictionary.code(cell.as_ref())?
                    };
                    fallible::push(&mut codes, code)?;
                }
                let labels = dictionary.finish_chunk(&mut codes)?;
                Ok((codes, labels))
            };
            let (codes, labels) = encode().map_err(AllocationFailed::into_error)?;
            self.with(name.into(), codes.len(), Column::Text { codes, labels })
        })
    }

    fn with(mut self, name: String, rows: usize, column: Column) -> Result<Self> {
        if name.is_empty() || self.index_of(&name).is_some() {
            return Err(Error::argument(format!("the name {name:?} is empty or taken")));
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

    fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|&at| matches!(*self.columns[at], Column::Numbers(_)))
    }

    fn find(&self, name: &str) -> Result<usize> {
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

    fn cell_error(&self, column: usize, row: usize, reason: &str) -> Error {
        let name = &self.names[column];
        let Some(Origin { path, jumps }) = self.origin.as_deref() else {
            return Error::argument(format!("row {row}, column {name:?}: {reason}"));
        };
        let (first, line) =
            jumps[..jumps.partition_point(|jump| jump.0 <= row)].last().copied().unwrap_or((0, 1));
        let reason = format!("line {}, column {name:?}: {reason}", line + (row - first) as u64);
        Error::Format { op: UNNAMED, path: path.clone(), reason }
    }

    /// Returns these columns as a row-major matrix. A text column gives its codes if `encodes` is
    /// true, and is an error otherwise.
    fn matrix<T: Real>(&self, columns: &[usize], encodes: bool) -> Result<Tensor<T>> {
        let mut elements = try_vec(self.rows * columns.len())?;
        for &at in columns {
            let converted = match &*self.columns[at] {
                Column::Numbers(numbers) => numbers.convert(&mut elements),
                Column::Text { codes, labels } if encodes => {
                    if !holds_codes::<T>(labels.len()) {
                        Err((
                            0,
                            format!(
                                "{} cannot tell {} labels apart; use a wider type",
                                T::DTYPE,
                                labels.len()
                            ),
                        ))
                    } else {
                        let mut values = try_vec(codes.len())?;
                        values.extend(
                            codes.iter().map(|&code| if code < 0 { f64::NAN } else { code as f64 }),
                        );
                        Numbers { values, ..Numbers::default() }.convert(&mut elements)
                    }
                }
                Column::Text { codes, labels } => {
                    let row = codes.iter().position(|&code| code >= 0);
                    let cell = row.map_or("", |row| &labels[codes[row] as usize]);
                    Err((
                        row.unwrap_or(0),
                        format!(
                            "{cell:?} is text, not a number; `codes` and `encoded` number such a column"
                        ),
                    ))
                }
            };
            converted.map_err(|(row, reason)| self.cell_error(at, row, &reason))?;
        }
        Tensor::from_vec_in(elements, [self.rows, columns.len()], Order::ColMajor)?.contiguous()
    }

    /// Returns a numeric column as a vector.
    ///
    /// # Errors
    ///
    /// Fails if the column holds text, or if `T` cannot hold a cell. See [`Table`](Self#errors).
    pub fn column<T: Real>(&self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("column", &[]).run(|| self.matrix(&[self.find(name.as_ref())?], false)?.flatten())
    }

    /// Returns the named numeric columns as a matrix, in the given order.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("x", &tensor![1, 2])?.with_column("y", &tensor![3, 4])?;
    /// assert_eq!(table.select::<i32>(["y", "x"])?, tensor![[3, 1], [4, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a column holds text, or if `T` cannot hold a cell. See [`Table`](Self#errors).
    pub fn select<T: Real>(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Tensor<T>> {
        call("select", &[]).run(|| self.matrix(&self.find_all(names)?, false))
    }

    /// Returns all numeric columns as a matrix, and leaves out the text columns.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_text("kind", ["oak", "elm"])?.with_column("x", &tensor![1, 2])?;
    /// assert_eq!(table.numeric::<f32>()?, tensor![[1.0], [2.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `T` cannot hold a cell. See [`Table`](Self#errors).
    #[doc(alias("select_dtypes", "to_numpy"))]
    pub fn numeric<T: Real>(&self) -> Result<Tensor<T>> {
        call("numeric", &[]).run(|| self.matrix(&self.numeric_columns().collect::<Vec<_>>(), false))
    }

    /// Returns all columns as a matrix, which suits a `ColumnTransformer`. Text cells become their
    /// codes, and missing cells become NaN.
    ///
    /// # Errors
    ///
    /// Fails if `T` cannot hold a cell, or cannot represent every code of a text column exactly.
    /// See [`Table`](Self#errors).
    pub fn encoded<T: Float>(&self) -> Result<Tensor<T>> {
        call("encoded", &[]).run(|| self.matrix(&(0..self.names.len()).collect::<Vec<_>>(), true))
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
            Ok(Self::of(names, columns, self.rows, self.origin.clone()))
        })
    }

    fn text(&self, name: &str) -> Result<(&[i64], &[String])> {
        match &*self.columns[self.find(name)?] {
            Column::Text { codes, labels } => Ok((codes, labels)),
            Column::Numbers(_) => Err(Error::argument(format!(
                "column {name:?} has numbers; `CsvOptions::text_columns` reads it as text"
            ))),
        }
    }

    /// Returns the distinct cells of a text column, indexed by code.
    ///
    /// They are sorted, except that labels from [`CsvOptions::labels`](super::CsvOptions::labels)
    /// or from earlier chunks come first.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the column is numeric or does not exist.
    #[doc(alias = "categories")]
    pub fn labels(&self, name: impl AsRef<str>) -> Result<&[String]> {
        call("labels", &[]).run(|| Ok(self.text(name.as_ref())?.1))
    }

    /// Returns the code of each cell of a text column: its index in [`labels`](Self::labels), or -1
    /// if the cell is missing.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_text("kind", ["oak", "elm", "oak"])?;
    /// assert_eq!(table.codes("kind")?, tensor![1, 0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the column is numeric or does not exist.
    #[doc(alias = "factorize")]
    pub fn codes(&self, name: impl AsRef<str>) -> Result<Tensor<i64>> {
        call("codes", &[]).run(|| Tensor::from_slice(self.text(name.as_ref())?.0, [self.rows]))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("names", &self.names).field("n_rows", &self.rows).finish()
    }
}
