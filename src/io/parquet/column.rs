//! What a Parquet column's values mean, and how they become cells.

use std::io;

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::text::TextReader;
use super::to_io_error;
use crate::base::dtype::{DType, Real};
use crate::base::fallible;
use crate::io::fault::invalid;
use crate::table::cells::{Cells, Numbers, Text};
use crate::table::column::{Field, Kind};
use crate::table::time::{NANOS_PER_DAY, TimeForm};
use crate::table::typed::{from_decimals, from_ticks};

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Number(DType),
    /// Integers that count in units of `10^-scale`.
    Decimal(i32),
    Boolean,
    Text,
    /// Integers that count ticks of this many nanoseconds.
    Time(TimeForm, i128),
}

impl Meaning {
    /// The error completes a sentence about the column.
    pub fn of(column: &ColumnDescriptor) -> Result<Self, String> {
        use ConvertedType as Old;
        if column.path().parts().len() > 1 || column.max_rep_level() > 0 {
            return Err("is nested, and a table's cells are single values".into());
        }
        let digits = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 3,
            TimeUnit::MICROS => 6,
            TimeUnit::NANOS => 9,
        };
        let is_bytes = column.physical_type() == Physical::BYTE_ARRAY;
        // Older writers give only a converted type, which the crate derives from a logical one too.
        Ok(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(own)), ..) => {
                let form = if own.is_adjusted_to_u_t_c { TimeForm::Utc } else { TimeForm::Local };
                Self::Time(form, 10_i128.pow(9 - digits(&own.unit)))
            }
            (Some(LogicalType::Time(own)), ..) => Self::Decimal(digits(&own.unit) as i32),
            (Some(LogicalType::Float16), ..) => Self::Number(DType::F16),
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Time(TimeForm::Utc, 1_000_000),
            (_, Old::TIMESTAMP_MICROS, _) => Self::Time(TimeForm::Utc, 1000),
            (_, Old::TIME_MILLIS, _) => Self::Decimal(3),
            (_, Old::TIME_MICROS, _) => Self::Decimal(6),
            (_, Old::DATE, _) => Self::Time(TimeForm::Date, NANOS_PER_DAY),
            (_, Old::DECIMAL, _) => Self::Decimal(column.type_scale()),
            (_, Old::UTF8 | Old::ENUM | Old::JSON, _) if is_bytes => Self::Text,
            (_, Old::INT_8, _) => Self::Number(DType::I8),
            (_, Old::INT_16, _) => Self::Number(DType::I16),
            (_, Old::UINT_8, _) => Self::Number(DType::U8),
            (_, Old::UINT_16, _) => Self::Number(DType::U16),
            (_, Old::UINT_32, _) => Self::Number(DType::U32),
            (_, Old::UINT_64, _) => Self::Number(DType::U64),
            (.., Physical::BOOLEAN) => Self::Boolean,
            (.., Physical::INT32) => Self::Number(DType::I32),
            (.., Physical::INT64) => Self::Number(DType::I64),
            (.., Physical::INT96) => Self::Time(TimeForm::Local, 1000),
            (.., Physical::FLOAT) => Self::Number(DType::F32),
            (.., Physical::DOUBLE) => Self::Number(DType::F64),
            _ => return Err("holds raw bytes, which are neither numbers nor text".into()),
        })
    }

    pub fn field(self) -> Field {
        match self {
            Self::Number(dtype) => Field::of_numbers(dtype),
            Self::Decimal(_) => Field::of(Kind::Number),
            Self::Boolean => Field::of(Kind::Boolean),
            Self::Text => Field::of(Kind::Text),
            Self::Time(form, tick) => Field::of_times(form, tick),
        }
    }

    /// Reads any meaning but text.
    fn read(self, reader: &mut ColumnReader, rows: usize) -> io::Result<Cells> {
        use ColumnReader::*;
        match (reader, self) {
            (BoolColumnReader(own), _) => {
                Ok(Cells::Text(Text::of_booleans(Batch::read(own, rows)?.cells(|&cell| cell))?))
            }
            (FloatColumnReader(own), _) => {
                Ok(Cells::Floats(Batch::read(own, rows)?.spread(f32::NAN)))
            }
            (DoubleColumnReader(own), _) => Ok(Cells::Numbers(Numbers {
                values: Batch::read(own, rows)?.spread(f64::NAN),
                ..Numbers::default()
            })),
            (Int32ColumnReader(own), Self::Number(DType::U32)) => {
                Batch::read(own, rows)?.numbers(|&x| x as u32)
            }
            (Int32ColumnReader(own), Self::Number(_)) => Batch::read(own, rows)?.numbers(|&x| x),
            (Int64ColumnReader(own), Self::Number(DType::U64)) => {
                Batch::read(own, rows)?.numbers(|&x| x as u64)
            }
            (Int64ColumnReader(own), Self::Number(_)) => Batch::read(own, rows)?.numbers(|&x| x),
            (Int32ColumnReader(own), _) => {
                self.scaled(Batch::read(own, rows)?.cells(|&x| x.into()))
            }
            (Int64ColumnReader(own), _) => {
                self.scaled(Batch::read(own, rows)?.cells(|&x| x.into()))
            }
            (Int96ColumnReader(own), _) => {
                self.scaled(Batch::read(own, rows)?.cells(|time| time.to_micros().into()))
            }
            (ByteArrayColumnReader(own), _) => {
                self.decimals(&Batch::read(own, rows)?, ByteArray::data)
            }
            (FixedLenByteArrayColumnReader(own), Self::Number(_)) => Batch::read(own, rows)?
                .numbers(|bytes| bytes.data().try_into().map_or(f16::NAN, f16::from_le_bytes)),
            (FixedLenByteArrayColumnReader(own), _) => {
                self.decimals(&Batch::read(own, rows)?, |bytes| bytes.data())
            }
        }
    }

    fn scaled(self, counts: impl ExactSizeIterator<Item = Option<i128>>) -> io::Result<Cells> {
        match self {
            Self::Decimal(scale) => Ok(from_decimals(counts, scale)?),
            Self::Time(form, tick) => from_ticks(counts, form, tick)?
                .ok_or_else(|| invalid("a time lies outside the years -9999 to 9999")),
            _ => Err(invalid("it is damaged: the values do not suit their type")),
        }
    }

    /// Long decimals are big-endian integers of any length.
    fn decimals<V>(self, batch: &Batch<V>, bytes: impl Fn(&V) -> &[u8]) -> io::Result<Cells> {
        let integer = |value: &V| {
            let sign = -i128::from(bytes(value).first().is_some_and(|first| first & 0x80 != 0));
            bytes(value)
                .iter()
                .try_fold(sign, |high, &byte| Some(high.checked_mul(256)? | i128::from(byte)))
        };
        if batch.values.iter().any(|value| integer(value).is_none()) {
            return Err(invalid("a decimal has more than 38 digits"));
        }
        self.scaled(batch.cells(integer).map(Option::flatten))
    }
}

/// One column of one row group, of which some rows may have been read.
pub(super) enum OpenColumn {
    Text(Box<TextReader>),
    Values(Meaning, Box<ColumnReader>),
}

impl OpenColumn {
    pub fn new(
        meaning: Meaning,
        column: ColumnDescPtr,
        pages: Box<dyn PageReader>,
    ) -> io::Result<Self> {
        Ok(match meaning {
            Meaning::Text => Self::Text(Box::new(TextReader::new(column, pages)?)),
            _ => Self::Values(meaning, Box::new(get_column_reader(column, pages))),
        })
    }

    /// Reads at most `rows` rows. Numbers come in runs that stay in the cache. Text comes in longer
    /// ones, because each run lists its labels again.
    pub fn read(&mut self, rows: usize) -> io::Result<Cells> {
        match self {
            Self::Text(reader) => reader.read(rows.min(1 << 16)),
            Self::Values(meaning, reader) => meaning.read(reader, rows.min(1 << 14)),
        }
    }
}

/// Some rows of a column. Parquet stores no value for a null.
pub(super) struct Batch<V> {
    values: Vec<V>,
    /// 0 for each null. It is empty if there are none.
    levels: Vec<i16>,
    rows: usize,
}

impl<V> Batch<V> {
    pub fn read<T: DataType<T = V>>(
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> io::Result<Self> {
        let (mut values, mut levels) = (fallible::list(rows)?, Vec::new());
        let (found, ..) =
            reader.read_records(rows, Some(&mut levels), None, &mut values).map_err(to_io_error)?;
        let nulls = || levels.iter().filter(|&&level| level == 0).count();
        if found != rows || (values.len() != rows && values.len() + nulls() != rows) {
            return Err(invalid("it is damaged: there are fewer values than rows"));
        }
        if values.len() == rows {
            levels.clear();
        }
        Ok(Self { values, levels, rows })
    }

    pub fn cells<'a, R>(
        &'a self,
        convert: impl Fn(&'a V) -> R,
    ) -> impl ExactSizeIterator<Item = Option<R>> {
        let mut values = self.values.iter();
        (0..self.rows).map(move |row| {
            if self.levels.get(row) == Some(&0) { None } else { values.next().map(&convert) }
        })
    }

    /// Moves each value to its row, and puts `null` in the gaps.
    pub fn spread(mut self, null: V) -> Vec<V>
    where
        V: Copy,
    {
        let mut left = self.values.len();
        if left < self.rows {
            self.values.resize(self.rows, null);
            for (row, &level) in self.levels.iter().enumerate().rev() {
                left -= usize::from(level != 0);
                self.values[row] = [null, self.values[left]][usize::from(level != 0)];
            }
        }
        self.values
    }

    fn numbers<T: Real>(&self, convert: impl Fn(&V) -> T) -> io::Result<Cells> {
        Ok(Cells::Numbers(match self.values.len() == self.rows {
            true => Numbers::of(self.values.iter().map(|value| Some(convert(value)))),
            false => Numbers::of(self.cells(convert)),
        }?))
    }
}
