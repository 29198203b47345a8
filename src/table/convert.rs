//! Turning cells into the elements of a matrix, or into times.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Table;
use super::cells::{Cell, Cells, LARGE, MISSING, parse_boolean};
use super::column::{Column, Kind, Misfit};
use super::time::{NANOS_PER_SECOND, Time, TimeForm};
use crate::backend::cpu::result_vec;
use crate::backend::threads;
use crate::base::dtype::{DType, Float, Real, Scalar, holds_codes};
use crate::base::error::Result;
use crate::base::fallible::OrOutOfMemory;
use crate::tensor::Tensor;

/// A thread fills about this many elements at a time, so that they stay in its cache while it goes
/// through the columns.
const TILE: usize = 1 << 14;
const MIN_TILE_ROWS: usize = 64;

const NOT_ISO: &str = "is not an ISO 8601 date such as 2024-01-31, and day and month are never guessed; state the format with `CsvOptions::date_format` or `DateParts::format`";

/// How a column's cells become numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Number,
    /// 0 or 1.
    Boolean,
    /// Seconds since 1970. A type that holds them less exactly than `f64` is refused.
    UnixTime,
    /// Seconds since `origin`, which is in seconds since 1970.
    TimeSince {
        origin: i64,
        is_zoned: bool,
    },
    /// NaN for a missing cell, and 0 for any other.
    Presence,
    /// The code of the label.
    Code,
}

impl Reading {
    /// The reading of a column that is not text.
    pub fn of(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Number => Some(Self::Number),
            Kind::Boolean => Some(Self::Boolean),
            Kind::Time(_) => Some(Self::UnixTime),
            Kind::Text => None,
        }
    }
}

/// Fails if the conversion would change the value by more than rounding.
#[inline(always)]
fn from_float<T: Real>(value: f64) -> Result<T, String> {
    let converted = if T::DTYPE.is_float() {
        let rounded =
            if T::DTYPE.is_half() { Scalar::float(T::DTYPE, value).to_f64() } else { value };
        num_traits::cast::<_, T>(rounded)
            .filter(|x| x.to_f64().is_some_and(f64::is_finite) || !value.is_finite())
    } else {
        num_traits::cast(value).filter(|_| value.fract() == 0.0)
    };
    converted.ok_or_else(|| cannot_hold(T::DTYPE, value))
}

#[cold]
fn cannot_hold(dtype: DType, value: f64) -> String {
    if value.is_nan() {
        return format!(
            "the cell is missing, which {dtype} cannot say; read the column as a float"
        );
    }
    format!("{dtype} cannot hold {value:?}; read the column as a type that can")
}

fn from_large<T: Real>(whole: i128) -> Result<T, String> {
    num_traits::cast::<_, T>(whole).filter(|x| x.to_i128() == Some(whole)).ok_or_else(|| {
        format!(
            "{} cannot hold {whole} exactly; read the column as a 64-bit integer or as text, or leave it out with `without`",
            T::DTYPE
        )
    })
}

/// Quotes and shortens a cell for an error message.
pub(crate) fn shown(cell: &str) -> String {
    const LONGEST: usize = 40;
    match cell.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &cell[..cut]),
        None => format!("{cell:?}"),
    }
}

impl Cell<'_> {
    fn shown(self) -> String {
        match self {
            Self::Missing => "a missing cell".into(),
            Self::Number(value) => value.to_string(),
            Self::Large(whole) => whole.to_string(),
            Self::Text(text) => shown(text),
            Self::Time(time) => time.to_string(),
        }
    }

    /// The number that text spells, or else the cell itself.
    fn parsed(self) -> Self {
        let Self::Text(text) = self else { return self };
        match text.trim().parse::<f64>() {
            Ok(value) if value.abs() < LARGE => Self::Number(value),
            // `1E999` is more likely a code than infinity.
            Ok(value) if value.is_finite() || !text.contains(char::is_numeric) => {
                text.trim().parse().map_or(Self::Number(value), Self::Large)
            }
            _ => self,
        }
    }

    #[inline(always)]
    pub(crate) fn to_number<T: Real>(self) -> Result<T, String> {
        match self {
            Self::Number(value) => from_float(value),
            Self::Missing => from_float(f64::NAN),
            other => other.rare_number(),
        }
    }

    #[inline(never)]
    fn rare_number<T: Real>(self) -> Result<T, String> {
        match self.parsed() {
            Self::Number(value) => from_float(value),
            Self::Large(whole) => from_large(whole),
            other => Err(format!(
                "{} is not a number; labels need an encoder, and a mark for missing cells belongs in `CsvOptions::also_missing`",
                other.shown()
            )),
        }
    }

    pub(crate) fn to_boolean(self) -> Result<Option<bool>, String> {
        let value = match self {
            Self::Missing => return Ok(None),
            Self::Text(text) => parse_boolean(text),
            Self::Number(value) => (value == 0.0 || value == 1.0).then_some(value == 1.0),
            _ => None,
        };
        value.map(Some).ok_or_else(|| format!("{} is neither true nor false", self.shown()))
    }

    /// Text is read by `format`, or else as ISO 8601.
    pub(crate) fn to_time(self, format: Option<&str>) -> Result<Option<Time>, String> {
        let outcome = match (self, format) {
            (Self::Missing, _) => return Ok(None),
            (Self::Time(time), _) => Ok(time),
            (Self::Text(text), Some(format)) => Time::parse_as(text, format),
            (Self::Text(text), None) => Time::parse(text).ok_or_else(|| NOT_ISO.into()),
            _ => Err(NOT_ISO.into()),
        };
        outcome.map(Some).map_err(|why| format!("{} {why}", self.shown()))
    }

    /// Like `to_time`, but refuses a time that disagrees with `is_zoned`, because the hours of times
    /// with and without a zone do not compare.
    fn to_comparable_time(
        self,
        format: Option<&str>,
        is_zoned: Option<bool>,
    ) -> Result<Option<Time>, String> {
        match self.to_time(format)? {
            Some(time) if is_zoned == Some(time.form != TimeForm::Utc) => Err(format!(
                "{} {} zone, unlike the first time that was fitted",
                self.shown(),
                if time.form == TimeForm::Utc { "has a" } else { "has no" }
            )),
            time => Ok(time),
        }
    }

    #[inline(never)]
    fn read_as<T: Real>(self, reading: Reading) -> Result<T, String> {
        if reading == Reading::Boolean {
            return from_float(self.to_boolean()?.map_or(f64::NAN, f64::from));
        } else if reading == Reading::Presence {
            return from_float(if matches!(self, Self::Missing) { f64::NAN } else { 0.0 });
        }
        let (origin, is_zoned) = match reading {
            Reading::TimeSince { origin, is_zoned } => (origin, Some(is_zoned)),
            _ => (0, None),
        };
        let Some(time) = self.to_comparable_time(None, is_zoned)? else {
            return from_float(f64::NAN);
        };
        let nanos = time.nanos() - i128::from(origin) * NANOS_PER_SECOND;
        let seconds = (nanos / NANOS_PER_SECOND) as f64 + (nanos % NANOS_PER_SECOND) as f64 / 1e9;
        let is_kept = |x: &T| reading != Reading::UnixTime || x.to_f64() == Some(seconds);
        from_float(seconds).ok().filter(is_kept).ok_or_else(|| {
            format!(
                "{} cannot hold the time {time} in seconds; use f64, or `DateParts` in a `TablePipeline`",
                T::DTYPE
            )
        })
    }
}

impl Column {
    /// Passes the time of each of these rows to `emit`. If `is_zoned` is given, each must agree with it.
    pub fn map_times(
        &self,
        rows: Range<usize>,
        format: Option<&str>,
        is_zoned: Option<bool>,
        mut emit: impl FnMut(Option<Time>),
    ) -> Result<(), Misfit> {
        let convert = |cell: Cell| cell.to_comparable_time(format, is_zoned);
        if !self.is_numeric() {
            return self.map(rows, convert, emit);
        }
        // A date such as `2024.10` was read as a number, and only its spelling has all of its digits.
        let part = self.narrowed(rows.clone());
        part.labels().zip(rows).try_for_each(|(label, row)| {
            convert(label.as_deref().map_or(Cell::Missing, Cell::Text))
                .map(&mut emit)
                .map_err(|why| (row, why))
        })
    }
}

/// Copies numbers to every `width`th element, if rounding them to `T` is all that they need. That is
/// the usual case, and it is several times as fast without a check for each cell.
fn copy_floats<S: Float, T: Real>(values: &[S], slots: &mut [T], width: usize) -> bool {
    let is_large = |any: bool, value: &S| any | (value.abs() >= S::of(LARGE));
    let is_plain = matches!(T::DTYPE, DType::F32 | DType::F64)
        && (S::DTYPE == DType::F32 || !values.iter().fold(false, is_large));
    if is_plain {
        for (slot, &value) in slots.chunks_mut(width).zip(values) {
            slot[0] = num_traits::cast(value).unwrap_or(T::zero());
        }
    }
    is_plain
}

/// Writes the cells of `rows` to every `width`th element of `slots`.
fn fill<T: Real>(
    column: &Column,
    reading: Reading,
    rows: Range<usize>,
    slots: &mut [T],
    width: usize,
) -> Result<(), Misfit> {
    for (start, cells, range) in column.parts(rows.clone()) {
        let (rows, slots) =
            (start..start + range.len(), &mut slots[(start - rows.start) * width..]);
        let is_copied = match (&**cells, reading) {
            (Cells::Numbers(numbers), Reading::Number) => {
                copy_floats(&numbers.values[range], slots, width)
            }
            (Cells::Floats(floats), Reading::Number) => copy_floats(&floats[range], slots, width),
            _ => false,
        };
        let mut slots = slots.iter_mut().step_by(width);
        let mut emit = |value| *slots.next().expect("there is a slot for each row") = value;
        match reading {
            _ if is_copied => {}
            Reading::Number => column.map(rows, Cell::to_number, emit)?,
            Reading::Code => {
                let numbered = column.numbered.get().expect("`matrix` has numbered it");
                for row in rows {
                    let code = numbered.codes[row];
                    emit(
                        from_float(if code == MISSING { f64::NAN } else { code.into() })
                            .map_err(|why| (row, why))?,
                    );
                }
            }
            _ => column.map(rows, |cell| cell.read_as(reading), emit)?,
        }
    }
    Ok(())
}

impl Table {
    /// Returns these columns as a row-major matrix.
    pub(crate) fn matrix<T: Real>(&self, columns: &[(usize, Reading)]) -> Result<Tensor<T>> {
        for &(at, _) in columns.iter().filter(|column| column.1 == Reading::Code) {
            let labels = self.columns[at].numbered().or_out_of_memory()?.labels.len();
            if !holds_codes::<T>(labels) {
                let reason =
                    format!("{} cannot tell {labels} labels apart; use a wider type", T::DTYPE);
                return Err(self.cell_error(at, (0, reason)));
            }
        }
        let width = columns.len();
        filled(self.rows, width, |start, tile| {
            columns.iter().enumerate().try_for_each(|(place, &(at, reading))| {
                fill(
                    &self.columns[at],
                    reading,
                    start..start + tile.len() / width,
                    &mut tile[place..],
                    width,
                )
                .map_err(|misfit| self.cell_error(at, misfit))
            })
        })
    }
}

/// Makes a row-major matrix on all threads. `fill` gets some whole rows of zeros, and the number of
/// the first.
pub(crate) fn filled<T: Real>(
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<Tensor<T>> {
    let len = rows.saturating_mul(width);
    let mut elements = result_vec::<T>(len)?;
    let step = (TILE / width.max(1)).max(MIN_TILE_ROWS);
    // Threads that first touch the same huge page wait for each other, so a task spans many tiles.
    let task_rows = step
        * if rows > step { (rows / step / (8 * threads::available())).clamp(4, 256) } else { 1 };
    let parts = elements.spare_capacity_mut()[..len].chunks_mut(task_rows * width.max(1));
    let tasks = (0..).step_by(task_rows).zip(parts).collect();
    threads::try_map(tasks, |(start, part): (usize, &mut [MaybeUninit<T>])| {
        (start..).step_by(step).zip(part.chunks_mut(step * width)).try_for_each(|(start, tile)| {
            tile.fill(MaybeUninit::new(T::zero()));
            // SAFETY: the line above wrote every element.
            fill(start, unsafe { &mut *(std::ptr::from_mut(tile) as *mut [T]) })
        })
    })?;
    // SAFETY: no task failed, so every tile was written.
    unsafe { elements.set_len(len) };
    Tensor::from_vec(elements, [rows, width])
}
