//! Columns as Arrow and Parquet hold them: values of one type, and a flag for each missing one.

use super::cells::{Cell, Cells, LARGE, Numbers};
use super::column::{Column, Kind, Misfit};
use super::time::{NANOS_PER_DAY, Time, TimeForm};
use crate::base::dtype::{DType, Real};
use crate::base::fallible::{self, AllocationFailed};

/// The type in which a column leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    /// Any type of number but the 16-bit floats.
    Number(DType),
    Boolean,
    Text,
    /// Ticks since 1970, each of this many nanoseconds: a day, a microsecond or a nanosecond.
    Time(TimeForm, i128),
}

impl Type {
    /// If more rows may follow, numbers that were read from text are not taken for integers merely
    /// because the first ones are.
    pub fn of(column: &Column, is_complete: bool) -> Self {
        let all = |test: &dyn Fn(Cell) -> bool| {
            let check = |cell| if test(cell) { Ok(()) } else { Err(String::new()) };
            column.map(0..column.len(), check, drop).is_ok()
        };
        match (column.kind(), column.field.origin) {
            (Kind::Text, _) => Self::Text,
            (Kind::Boolean, _) => Self::Boolean,
            (Kind::Time(TimeForm::Date), _) => Self::Time(TimeForm::Date, NANOS_PER_DAY),
            (Kind::Time(form), _) => {
                let is_fine =
                    |time: Option<Time>| time.is_some_and(|time| time.nanos() % 1000 != 0);
                let is_coarse = all(&|cell| !cell.to_time(None).is_ok_and(is_fine));
                Self::Time(form, if is_coarse && !column.field.has_nanos { 1000 } else { 1 })
            }
            (_, Some(dtype)) => Self::Number(if dtype.is_half() { DType::F32 } else { dtype }),
            _ if has_twins(column) => Self::Text,
            _ => {
                let fit_in = |least: i128, largest: i128| {
                    all(&|cell| match cell {
                        Cell::Large(whole) => (least..=largest).contains(&whole),
                        Cell::Number(value) => {
                            value.fract() == 0.0 && value.abs() < LARGE && value >= least as f64
                        }
                        _ => true,
                    })
                };
                let are_integers = is_complete
                    && column.first_filled().is_some()
                    && !any_spelling(column, |text| text.contains('.'));
                let prefers_integers =
                    are_integers || !all(&|cell| !matches!(cell, Cell::Large(_)));
                Self::Number(match prefers_integers {
                    true if fit_in(i64::MIN.into(), i64::MAX.into()) => DType::I64,
                    true if fit_in(0, u64::MAX.into()) => DType::U64,
                    _ => DType::F64,
                })
            }
        }
    }
}

fn any_spelling(column: &Column, test: fn(&str) -> bool) -> bool {
    let mut parts = column.parts(0..column.len());
    parts.any(
        |(_, cells, _)| matches!(&**cells, Cells::Numbers(own) if own.spellings.iter().any(test)),
    )
}

/// Whether a column has codes such as `007` and `7`, which only text keeps apart.
fn has_twins(column: &Column) -> bool {
    let is_padded =
        |text: &str| text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    any_spelling(column, is_padded)
        && column.distinct().is_ok_and(|text| {
            let mut seen = std::collections::HashSet::new();
            !text.labels.iter().all(|label| seen.insert(label.trim_start_matches('0')))
        })
}

impl Column {
    fn collect<R: Copy>(
        &self,
        convert: impl Fn(Cell) -> Result<Option<R>, String>,
    ) -> Result<Vec<Option<R>>, Misfit> {
        let mut values = Vec::with_capacity(self.len());
        self.map(0..self.len(), convert, |value| values.push(value)).map(|()| values)
    }

    pub fn to_numbers<T: Real>(&self) -> Result<Vec<Option<T>>, Misfit> {
        let mut values = Vec::with_capacity(self.len());
        for (_, cells, range) in self.parts(0..self.len()) {
            for at in range {
                values.push(match cells.get(at) {
                    Cell::Missing => None,
                    cell => Some(cell.to_number().map_err(|why| (values.len(), why))?),
                });
            }
        }
        Ok(values)
    }

    pub fn to_booleans(&self) -> Result<Vec<Option<bool>>, Misfit> {
        self.collect(|cell| cell.to_boolean())
    }

    pub fn to_ticks(&self, form: TimeForm, tick: i128) -> Result<Vec<Option<i64>>, Misfit> {
        let ticks = |time: Time| {
            let (nanos, is_alike) =
                (time.nanos(), (time.form == TimeForm::Utc) == (form == TimeForm::Utc));
            let ticks = i64::try_from(nanos / tick).ok().filter(|_| is_alike && nanos % tick == 0);
            ticks.ok_or_else(|| format!("{time} does not fit the unit or the zone of its column"))
        };
        self.collect(|cell| cell.to_time(None)?.map(ticks).transpose())
    }
}

/// Returns `Ok(None)` if a time lies outside the years -9999 to 9999.
pub(crate) fn from_ticks(
    ticks: impl ExactSizeIterator<Item = Option<i128>>,
    form: TimeForm,
    tick: i128,
) -> Result<Option<Cells>, AllocationFailed> {
    let mut times = fallible::list(ticks.len())?;
    for count in ticks {
        match count.map(|count| Time::from_ticks(count.try_into().ok()?, tick, form)) {
            Some(None) => return Ok(None),
            time => times.push(time.flatten()),
        }
    }
    Ok(Some(Cells::Times(times)))
}

/// Converts integers that stand for themselves divided by `10^scale`.
pub(crate) fn from_decimals(
    decimals: impl ExactSizeIterator<Item = Option<i128>>,
    scale: i32,
) -> Result<Cells, AllocationFailed> {
    let mut numbers = Numbers { values: fallible::list(decimals.len())?, ..Numbers::default() };
    for (row, digits) in decimals.enumerate() {
        numbers.values.push(match digits {
            None => f64::NAN,
            // Both operands are exact, so the quotient is correctly rounded.
            Some(digits) if digits.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) => {
                digits as f64 / 10_u64.pow(scale as u32) as f64
            }
            Some(digits) if scale == 0 => {
                fallible::push(&mut numbers.exact, (row, digits))?;
                digits as f64
            }
            Some(digits) => format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN),
        });
    }
    Ok(Cells::Numbers(numbers))
}
