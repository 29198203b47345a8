//! The cells of one column.

use super::labels::Labels;
use crate::base::dtype::{DType, Real, Scalar};

/// From this magnitude (2^53) upwards, `f64` cannot represent every integer.
pub(in crate::io) const LARGE: f64 = (1_u64 << 53) as f64;

#[derive(Debug)]
pub(in crate::io) enum Column {
    Numbers(Numbers),
    /// A missing cell has the code -1.
    Text {
        codes: Vec<i64>,
        labels: Labels,
    },
}

#[derive(Debug, Default)]
pub(in crate::io) struct Numbers {
    /// NaN where a cell is missing.
    pub values: Vec<f64>,
    /// The row and exact value of each integer whose magnitude is at least [`LARGE`], sorted by
    /// row.
    pub exact: Vec<(usize, i128)>,
    /// The element type of the source tensor, or `None` if the column was read from a file.
    pub origin: Option<DType>,
}

impl Numbers {
    pub fn of<T: Real>(elements: &[T]) -> Self {
        let values: Vec<f64> = elements.iter().map(|x| x.to_f64().unwrap_or(f64::NAN)).collect();
        let large =
            (0..values.len()).filter(|&row| !T::DTYPE.is_float() && values[row].abs() >= LARGE);
        let exact = large.filter_map(|row| Some((row, elements[row].to_i128()?))).collect();
        Self { values, exact, origin: Some(T::DTYPE) }
    }

    pub fn exact_at(&self, row: usize) -> Option<i128> {
        self.exact.binary_search_by_key(&row, |entry| entry.0).ok().map(|at| self.exact[at].1)
    }

    /// Appends the cells to `into` as `T`. Fails with a row and a reason at the first cell that the
    /// conversion would change by more than rounding.
    pub fn convert<T: Real>(&self, into: &mut Vec<T>) -> Result<(), (usize, String)> {
        for (row, &value) in self.values.iter().enumerate() {
            let exact = if value.abs() >= LARGE { self.exact_at(row) } else { None };
            let converted = match exact {
                Some(whole) => {
                    num_traits::cast::<_, T>(whole).filter(|x| x.to_i128() == Some(whole))
                }
                None if T::DTYPE.is_float() => {
                    let rounded = if T::DTYPE.is_half() {
                        Scalar::float(T::DTYPE, value).to_f64()
                    } else {
                        value
                    };
                    num_traits::cast::<_, T>(rounded)
                        .filter(|x| !value.is_finite() || x.to_f64().is_some_and(f64::is_finite))
                }
                None => num_traits::cast(value).filter(|_| value.fract() == 0.0),
            };
            let reason = || match exact {
                Some(whole) => format!(
                    "{} cannot hold {whole} exactly; read the column as a 64-bit integer or as text, or leave it out with `without`",
                    T::DTYPE
                ),
                None if value.is_nan() => format!(
                    "the cell is missing, which {} cannot say; read the column as a float",
                    T::DTYPE
                ),
                None => format!(
                    "{} cannot hold {value:?}; read the column as a type that can",
                    T::DTYPE
                ),
            };
            into.push(converted.ok_or_else(|| (row, reason()))?);
        }
        Ok(())
    }
}
