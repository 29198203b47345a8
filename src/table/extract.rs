//! Taking columns out of a table, as tensors of values or as labels and their codes.

use super::Table;
use super::cells::MISSING;
use super::convert::{Reading, shown};
use super::numbering::Numbered;
use crate::base::call::call;
use crate::base::dtype::{Float, Real};
use crate::base::error::{Error, Result};
use crate::base::fallible::{self, OrOutOfMemory};
use crate::tensor::Tensor;

impl Table {
    /// Returns columns as a matrix. Text whose labels are fixed gives its codes if `encodes` is
    /// true. Any other text is an error.
    fn values<T: Real>(
        &self,
        columns: impl IntoIterator<Item = usize>,
        encodes: bool,
    ) -> Result<Tensor<T>> {
        let reading_of = |at: usize| {
            let column = &self.columns[at];
            let is_fixed = column.field.numbering.get().is_some_and(|own| own.is_fixed);
            let reading =
                Reading::of(column.kind()).or((encodes && is_fixed).then_some(Reading::Code));
            reading.map(|reading| (at, reading)).ok_or_else(|| {
                let cure = "encode it with a `TablePipeline`, which remembers the labels";
                let Some(row) = column.first_filled() else {
                    let name = &self.names()[at];
                    return Error::argument(format!("column {name:?} is for text, though it holds none; {cure}"));
                };
                let cell = shown(&column.label(row).unwrap_or_default());
                let reason = match encodes {
                    true => format!("{cell} is text, and another file would give it another code; {cure}, or fix them with `CsvOptions::labels` or `with_labels`"),
                    false => format!("{cell} is text, not a number; {cure}"),
                };
                self.cell_error(at, (row, reason))
            })
        };
        self.matrix(&columns.into_iter().map(reading_of).collect::<Result<Vec<_>>>()?)
    }

    /// Returns a column as a vector. A missing cell becomes NaN, a boolean 0 or 1, and a time its
    /// seconds since 1970.
    ///
    /// # Errors
    ///
    /// Fails if the column holds text, or if `T` cannot hold a cell. See [`Table`](Self#errors).
    pub fn column<T: Real>(&self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("column", &[]).run(|| self.values([self.find(name.as_ref())?], false)?.flatten())
    }

    /// Returns the named columns as a matrix, in the given order. Cells are converted as by
    /// [`column`](Self::column).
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
        call("select", &[]).run(|| self.values(self.find_all(names)?, false))
    }

    /// Returns all numeric columns as a matrix, and leaves out the other kinds.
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
        call("numeric", &[]).run(|| self.values(self.numeric_columns(), false))
    }

    /// Returns all columns as a matrix. Text cells become their codes, and other cells are converted
    /// as by [`column`](Self::column).
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_text("kind", ["oak"])?.with_column("age", &tensor![80])?;
    /// assert!(table.encoded::<f32>().is_err());
    /// assert_eq!(table.with_labels("kind", ["elm", "oak"])?.encoded::<f32>()?, tensor![[1.0, 80.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if you have not fixed the labels of a text column, because its codes would then depend
    /// on which labels this table happens to have. Also fails if `T` cannot hold a cell or a code.
    /// See [`Table`](Self#errors).
    pub fn encoded<T: Float>(&self) -> Result<Tensor<T>> {
        call("encoded", &[]).run(|| self.values(0..self.names.len(), true))
    }

    fn numbered(&self, name: &str) -> Result<&Numbered> {
        self.columns[self.find_text(name)?].numbered().or_out_of_memory()
    }

    /// Returns the distinct cells of a column of text, booleans or times, indexed by code.
    ///
    /// They are sorted, except that labels that you fixed, or that earlier chunks had, come first.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the column is numeric or does
    /// not exist.
    #[doc(alias = "categories")]
    pub fn labels(&self, name: impl AsRef<str>) -> Result<&[String]> {
        call("labels", &[]).run(|| Ok(&*self.numbered(name.as_ref())?.labels))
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
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the column is numeric or does
    /// not exist.
    #[doc(alias = "factorize")]
    pub fn codes(&self, name: impl AsRef<str>) -> Result<Tensor<i64>> {
        call("codes", &[]).run(|| {
            let mut codes = fallible::list(self.rows).or_out_of_memory()?;
            let widened = |&code: &u32| if code == MISSING { -1 } else { i64::from(code) };
            codes.extend(self.numbered(name.as_ref())?.codes.iter().map(widened));
            Tensor::from_vec(codes, [self.rows])
        })
    }
}
