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
use super::fault::some_of;
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::{Float, Real, holds_codes};
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Order;
use crate::device::Device;
use crate::tensor::Tensor;

/// Where a table's rows stood in their file.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    /// The rows, in order, that are not on the line after the row before, and their lines.
    pub jumps: Vec<(usize, u64)>,
}

/// Named columns of equal length, each of numbers or of text. Cloning it copies no cells.
///
/// A missing number is NaN. A text column is a list of labels, and for each cell the code of its label.
/// Asking for a type that cannot hold a cell is an error, so large integers never lose digits.
///
/// ```
/// # use strida::{io::Table, prelude::*};
/// let table = Table::new().with_text("kind", ["oak", "elm", "oak"])?.with_column("age", &tensor![80, 35, 12])?;
/// assert_eq!(table.column::<u8>("age")?, tensor![80, 35, 12]);
/// assert_eq!(table.labels("kind")?, ["elm", "oak"]);
/// assert_eq!(table.encoded::<f32>()?, tensor![[1.0, 80.0], [0.0, 35.0], [1.0, 12.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table {
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Arc<Column>>,
    pub(super) rows: usize,
    origin: Option<Arc<Origin>>,
    /// Each name's column. It is made when a name is first looked up.
    places: OnceLock<HashMap<String, usize>>,
}

impl Table {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn of(
        names: Vec<String>,
        columns: Vec<Arc<Column>>,
        rows: usize,
        origin: Option<Arc<Origin>>,
    ) -> Self {
        Self { names, columns, rows, origin, places: OnceLock::new() }
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.places.get_or_init(|| self.names.iter().cloned().zip(0..).collect()).get(name).copied()
    }

    /// With one more column, from a vector on any device.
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

    /// With one more column of text. An empty string is a missing cell.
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
                let labels = dictionary.settle(&mut codes)?;
                Ok((codes, labels))
            };
            let (codes, labels) = encode().map_err(AllocationFailed::into_error)?;
            self.with(name.into(), codes.len(), Column::Text { codes, labels })
        })
    }

    fn with(mut self, name: String, rows: usize, column: Column) -> Result<Self> {
        if name.is_empty() || self.place(&name).is_some() {
            return Err(Error::argument(format!("the name {name:?} is empty or taken")));
        } else if rows != self.rows && !self.names.is_empty() {
            return Err(Error::argument(format!(
                "column {name:?} has {rows} rows, and the table {}",
                self.rows
            )));
        }
        if let Some(places) = self.places.get_mut() {
            places.insert(name.clone(), self.names.len());
        }
        self.names.push(name);
        self.columns.push(Arc::new(column));
        Ok(Self { rows, origin: None, ..self })
    }

    /// The names of the columns, in their order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names of the columns of numbers, as [`numeric`](Self::numeric) has them.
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
                some_of(&self.names)
            ))
        };
        self.place(name).ok_or_else(unknown)
    }

    fn find_all(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        names.into_iter().map(|name| self.find(name.as_ref())).collect()
    }

    fn fault(&self, column: usize, row: usize, reason: &str) -> Error {
        let name = &self.names[column];
        let Some(Origin { path, jumps }) = self.origin.as_deref() else {
            return Error::argument(format!("row {row}, column {name:?}: {reason}"));
        };
        let (first, line) =
            jumps[..jumps.partition_point(|jump| jump.0 <= row)].last().copied().unwrap_or((0, 1));
        let reason = format!("line {}, column {name:?}: {reason}", line + (row - first) as u64);
        Error::Format { op: UNNAMED, path: path.clone(), reason }
    }

    /// These columns side by side, row-major. Text is an error unless it `encodes`.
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
            converted.map_err(|(row, reason)| self.fault(at, row, &reason))?;
        }
        Tensor::from_vec_in(elements, [self.rows, columns.len()], Order::ColMajor)?.contiguous()
    }

    /// A column of numbers, as a vector.
    pub fn column<T: Real>(&self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("column", &[]).run(|| self.matrix(&[self.find(name.as_ref())?], false)?.flatten())
    }

    /// Some columns of numbers, as a matrix.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("x", &tensor![1, 2])?.with_column("y", &tensor![3, 4])?;
    /// assert_eq!(table.select::<i32>(["y", "x"])?, tensor![[3, 1], [4, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn select<T: Real>(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Tensor<T>> {
        call("select", &[]).run(|| self.matrix(&self.find_all(names)?, false))
    }

    /// Every column of numbers, as a matrix.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_text("kind", ["oak", "elm"])?.with_column("x", &tensor![1, 2])?;
    /// assert_eq!(table.numeric::<f32>()?, tensor![[1.0], [2.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn numeric<T: Real>(&self) -> Result<Tensor<T>> {
        call("numeric", &[]).run(|| self.matrix(&self.numeric_columns().collect::<Vec<_>>(), false))
    }

    /// Every column as a matrix, with codes for text and NaN where that is missing: the input of a `ColumnTransformer`.
    pub fn encoded<T: Float>(&self) -> Result<Tensor<T>> {
        call("encoded", &[]).run(|| self.matrix(&(0..self.names.len()).collect::<Vec<_>>(), true))
    }

    /// The table less some columns.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("x", &tensor![1, 2])?.with_column("y", &tensor![3, 4])?;
    /// assert_eq!(table.without(["y"])?.names(), ["x"]);
    /// # Ok::<(), strida::Error>(())
    /// ```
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

    /// The distinct cells of a text column, by their codes. They are sorted, unless some were known beforehand.
    pub fn labels(&self, name: impl AsRef<str>) -> Result<&[String]> {
        call("labels", &[]).run(|| Ok(self.text(name.as_ref())?.1))
    }

    /// For each cell of a text column the number of its label, or -1 if it is missing.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// assert_eq!(Table::new().with_text("kind", ["oak", "elm", "oak"])?.codes("kind")?, tensor![1, 0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn codes(&self, name: impl AsRef<str>) -> Result<Tensor<i64>> {
        call("codes", &[]).run(|| Tensor::from_slice(self.text(name.as_ref())?.0, [self.rows]))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("names", &self.names).field("n_rows", &self.rows).finish()
    }
}
