//! Picking some of a table's rows.

use std::ops::Range;
use std::sync::Arc;

use super::Table;
use super::cells::{Cell, Cells, Numbers, TextBuilder};
use super::column::{Column, Field};
use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::base::fallible::{self, AllocationFailed, OrOutOfMemory};
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;

impl Table {
    /// Returns a range of the rows, without copying their cells.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the range does not lie within the table.
    #[doc(alias("head", "iloc"))]
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        call("slice", &[]).run(|| {
            if rows.start > rows.end || rows.end > self.rows {
                return Err(Error::argument(format!(
                    "{rows:?} is not a range of {} rows",
                    self.rows
                )));
            }
            let columns = self.columns.iter().map(|column| Arc::new(column.narrowed(rows.clone())));
            let mut table = self.with_columns(self.names.clone(), columns.collect(), rows.len());
            table.origin = self.origin.as_deref().map(|origin| Arc::new(origin.narrowed(rows)));
            Ok(table)
        })
    }

    /// Copies the rows at these positions, in that order. A negative position counts from the end. Use it to
    /// split a table before you fit a pipeline, so that the fit never sees the test rows.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("age", &tensor![80, 35, 12])?;
    /// assert_eq!(table.take(&tensor![2, 0])?.column::<u8>("age")?, tensor![12, 80]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `rows` is not a vector, and [`Error::IndexOutOfRange`] if the table lacks one.
    #[doc(alias = "sample")]
    pub fn take<D: Device>(&self, rows: &Tensor<i64, D>) -> Result<Self> {
        call("take", &[rows]).run(|| {
            if !rows.is_vector() {
                return Err(Error::argument(format!("shape {:?} is not a vector's", rows.shape())));
            }
            self.picked(self.row_numbers()?.take(&rows.to(&Cpu)?, 0)?)
        })
    }

    /// Copies the rows at which `mask` is true.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let table = Table::new().with_column("age", &tensor![80.0, f64::NAN, 12.0])?;
    /// assert_eq!(table.filter(&!table.column::<f64>("age")?.is_nan())?.n_rows(), 2);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] unless `mask` is a vector with an element for each row.
    #[doc(alias("dropna", "query"))]
    pub fn filter<D: Device>(&self, mask: &Tensor<bool, D>) -> Result<Self> {
        call("filter", &[mask]).run(|| match mask.shape() == [self.rows] {
            true => self.picked(self.row_numbers()?.filter(&mask.to(&Cpu)?)?),
            false => Err(Error::shapes(
                &[self.rows],
                mask.shape(),
                "the mask needs an element for each row",
            )),
        })
    }

    fn row_numbers(&self) -> Result<Tensor<i64>> {
        Tensor::arange(0, self.rows as i64, 1)
    }

    fn picked(&self, rows: Tensor<i64>) -> Result<Self> {
        let rows = rows.into_vec()?;
        let columns = crate::backend::threads::try_map(self.columns.iter().collect(), |column| {
            column.picked(&rows).map(Arc::new)
        });
        let table = self.with_columns(self.names.clone(), columns.or_out_of_memory()?, rows.len());
        Ok(Self { origin: None, ..table })
    }
}

impl Column {
    fn picked(&self, rows: &[i64]) -> Result<Self, AllocationFailed> {
        let places = rows.iter().map(|&row| {
            let (_, cells, range) =
                self.parts(row as usize..row as usize + 1).next().expect("it was checked");
            (&**cells, range.start)
        });
        let are_times = self.parts(0..self.len()).all(|part| matches!(**part.1, Cells::Times(_)));
        let cells = if self.is_numeric() {
            Cells::Numbers(numbers_at(places)?)
        } else if are_times {
            let mut times = fallible::list(rows.len())?;
            times.extend(places.map(|(cells, at)| cells.get(at).to_time(None).ok().flatten()));
            Cells::Times(times)
        } else {
            let mut builder = TextBuilder::default();
            for (cells, at) in places {
                builder.push(&cells.label(at, self.field.origin).unwrap_or_default())?;
            }
            Cells::Text(builder.text)
        };
        // A few rows of text could otherwise pass for times or booleans.
        Ok(Self::of(Field { kind: Some(self.kind()), ..self.field.clone() }, cells))
    }
}

fn numbers_at<'a>(
    places: impl ExactSizeIterator<Item = (&'a Cells, usize)>,
) -> Result<Numbers, AllocationFailed> {
    let mut numbers = Numbers { values: fallible::list(places.len())?, ..Numbers::default() };
    for (row, (cells, at)) in places.enumerate() {
        numbers.values.push(match cells.get(at) {
            Cell::Number(value) => value,
            Cell::Large(whole) => {
                fallible::push(&mut numbers.exact, (row, whole)).map(|()| whole as f64)?
            }
            _ => f64::NAN,
        });
        if let Some(spelling) = cells.spelling(at) {
            fallible::push(&mut numbers.spelled_rows, row as u32)?;
            numbers.spellings.push(spelling)?;
        }
    }
    Ok(numbers)
}
