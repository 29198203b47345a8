//! Copying a table out of another library's stream.
//!
//! The interface does not say how long a buffer is, so that much is trusted. Everything that can be
//! checked is: counts of buffers and children, lengths, offsets, indices and UTF-8.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use half::f16;

use super::{ArrowArray, ArrowArrayStream, ArrowSchema, NUMBER_FORMATS};
use crate::base::call::call;
use crate::base::dtype::{DType, with_types};
use crate::base::error::{Error, Result};
use crate::base::fallible::{self, OrOutOfMemory};
use crate::table::Table;
use crate::table::cells::{Cell, Cells, MISSING, Numbers, Text, TextBuilder};
use crate::table::column::{Column, Field, Kind, Segment};
use crate::table::time::{NANOS_PER_DAY, TimeForm};
use crate::table::typed::{from_decimals, from_ticks};

impl Table {
    /// Takes over an Arrow stream of record batches, and copies all of its rows.
    ///
    /// It reads numbers, decimals, booleans, strings, dates, timestamps and dictionaries of those.
    /// Durations and times of day become numbers of seconds. Nulls and empty strings become missing
    /// cells. The stream is released, even after an error.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// let mut stream = Table::new().with_text("kind", ["oak"])?.into_arrow_stream();
    /// // SAFETY: the stream is valid, and nothing else uses it.
    /// let table = unsafe { Table::from_arrow_stream(&raw mut stream)? };
    /// assert_eq!(table.labels("kind")?, ["oak"]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the stream is null, released or malformed, if its producer
    /// reports an error, or if a column has another type, such as a list.
    ///
    /// # Safety
    ///
    /// `stream` must be null, or point to a stream that follows Arrow's specification and that
    /// nothing else is using.
    #[doc(alias = "from_arrow")]
    pub unsafe fn from_arrow_stream(stream: *mut ArrowArrayStream) -> Result<Self> {
        // SAFETY: the caller passes null or a valid stream. Leaving a released one behind is how the
        // specification moves a stream.
        let stream = unsafe { stream.as_mut() }.map(std::mem::take).unwrap_or_default();
        call("from_arrow_stream", &[]).run(|| import(stream))
    }
}

fn malformed(what: &str) -> Error {
    Error::argument(format!("the Arrow data is malformed: {what}"))
}

// Only a producer that follows the specification can fill in these structs, so the methods below
// rely on it for their pointers.

impl ArrowArrayStream {
    fn get<R: Default>(
        &mut self,
        getter: Option<unsafe extern "C" fn(*mut Self, *mut R) -> c_int>,
    ) -> Result<R> {
        let released = || Error::argument("the stream is null, or has been released");
        let (getter, mut out) =
            (getter.filter(|_| self.release.is_some()).ok_or_else(released)?, R::default());
        // SAFETY: the stream is live, and `out` is a released struct of the type that it expects.
        match unsafe { getter(self, &mut out) } {
            0 => Ok(out),
            code => {
                // SAFETY: the stream is live, and its message is null or valid until the next call.
                let message = self.get_last_error.map(|last| unsafe { text_at(last(self)) });
                let message = message.unwrap_or_default();
                Err(Error::argument(format!(
                    "the stream's producer failed with error {code}: {message}"
                )))
            }
        }
    }
}

/// # Safety
///
/// `text` must be null or a C string.
unsafe fn text_at(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: it is not null, so it is a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// # Safety
///
/// `children` must be null, or point to `count` pointers that are each null or valid for `'a`.
unsafe fn children_at<'a, T>(children: *mut *mut T, count: i64) -> Result<Vec<&'a T>> {
    let child = |at: i64| {
        // SAFETY: the list is not null, and `at` is below its length.
        if children.is_null() { None } else { unsafe { (*children.add(at as usize)).as_ref() } }
    };
    (0..count).map(child).collect::<Option<_>>().ok_or_else(|| malformed("a child is null"))
}

/// The part of a column's type that says how to read it.
enum Format {
    Null,
    Boolean,
    Number(DType),
    /// Integers of this many bytes that count in units of `10^-scale`.
    Decimal {
        bytes: usize,
        scale: i32,
    },
    /// Integers of this many bytes that count ticks of this many nanoseconds.
    Time {
        bytes: usize,
        form: TimeForm,
        tick: i128,
    },
    /// Strings with offsets of this many bytes.
    Text {
        bytes: usize,
    },
    TextViews,
    Dictionary {
        indices: DType,
        values: Box<Self>,
    },
}

impl Format {
    fn of(schema: &ArrowSchema, is_in_dictionary: bool) -> Result<Self, String> {
        // SAFETY: a schema has a format string, and a null or valid dictionary.
        let (code, dictionary) = unsafe { (text_at(schema.format), schema.dictionary.as_ref()) };
        match (Self::parse(&code), dictionary) {
            (Some(format), None) => Ok(format),
            (Some(Self::Number(indices)), Some(values))
                if !indices.is_float() && !is_in_dictionary =>
            {
                Ok(Self::Dictionary { indices, values: Box::new(Self::of(values, true)?) })
            }
            _ if code.starts_with('+') => Err(format!(
                "is nested (its format is {code:?}), and a table's cells are single values; flatten it or leave it out"
            )),
            _ => Err(format!(
                "has the format {code:?}, which a table cannot hold; convert it or leave it out"
            )),
        }
    }

    fn parse(code: &str) -> Option<Self> {
        let digits_of = |unit: &u8| Some(3 * b"smun".iter().position(|own| own == unit)? as u32);
        Some(match code.as_bytes() {
            b"n" => Self::Null,
            b"b" => Self::Boolean,
            b"u" => Self::Text { bytes: 4 },
            b"U" => Self::Text { bytes: 8 },
            b"vu" => Self::TextViews,
            b"tdD" => Self::Time { bytes: 4, form: TimeForm::Date, tick: NANOS_PER_DAY },
            b"tdm" => Self::Time { bytes: 8, form: TimeForm::Date, tick: 1_000_000 },
            [b't', b's', unit, b':', zone @ ..] => {
                let form = if zone.is_empty() { TimeForm::Local } else { TimeForm::Utc };
                Self::Time { bytes: 8, form, tick: 10_i128.pow(9 - digits_of(unit)?) }
            }
            [b't', b't', unit @ (b's' | b'm')] => {
                Self::Decimal { bytes: 4, scale: digits_of(unit)? as i32 }
            }
            [b't', b't' | b'D', unit] => Self::Decimal { bytes: 8, scale: digits_of(unit)? as i32 },
            [b'd', b':', ..] => {
                let mut numbers =
                    code[2..].split(',').skip(1).map(|number| number.trim().parse::<i32>().ok());
                let (scale, bits) = (numbers.next()??, numbers.next().unwrap_or(Some(128))?);
                [32, 64, 128]
                    .contains(&bits)
                    .then_some(Self::Decimal { bytes: bits as usize / 8, scale })?
            }
            _ => Self::Number(NUMBER_FORMATS.iter().find(|pair| pair.1 == code)?.0),
        })
    }

    fn field(&self) -> Field {
        match *self {
            Self::Null | Self::Decimal { .. } => Field::of(Kind::Number),
            Self::Boolean => Field::of(Kind::Boolean),
            Self::Number(dtype) => Field::of_numbers(dtype),
            Self::Time { form, tick, .. } => Field::of_times(form, tick),
            Self::Text { .. } | Self::TextViews => Field::of(Kind::Text),
            Self::Dictionary { ref values, .. } => values.field(),
        }
    }
}

/// Some rows of an array. `rows` includes the array's own offset.
struct Slice<'a> {
    array: &'a ArrowArray,
    rows: Range<usize>,
}

impl<'a> Slice<'a> {
    fn whole(array: &'a ArrowArray) -> Result<Self> {
        let [offset, len] = [array.offset, array.length].map(|count| usize::try_from(count).ok());
        let rows = offset.zip(len).and_then(|(offset, len)| Some(offset..offset.checked_add(len)?));
        Ok(Self {
            array,
            rows: rows.ok_or_else(|| malformed("a length or an offset is negative"))?,
        })
    }

    /// A parent's offset applies to its children too.
    fn child(&self, array: &'a ArrowArray) -> Result<Self> {
        let own = Self::whole(array)?.rows;
        if own.len() < self.rows.end {
            return Err(malformed("a column is shorter than its batch"));
        }
        Ok(Self { array, rows: own.start + self.rows.start..own.start + self.rows.end })
    }

    fn address(&self, buffer: usize) -> Option<*const u8> {
        let exists = (buffer as i64) < self.array.n_buffers && !self.array.buffers.is_null();
        // SAFETY: the array has this many buffers.
        exists
            .then(|| unsafe { *self.array.buffers.add(buffer) }.cast::<u8>())
            .filter(|at| !at.is_null())
    }

    /// The caller must take `range` from the array's own description.
    fn bytes(&self, buffer: usize, range: Range<usize>) -> Result<&'a [u8]> {
        match self.address(buffer) {
            _ if range.start == range.end => Ok(&[]),
            Some(first) if range.start < range.end && range.end <= isize::MAX as usize => {
                // SAFETY: the producer's buffers are as long as its array describes them.
                Ok(unsafe { std::slice::from_raw_parts(first.add(range.start), range.len()) })
            }
            _ => Err(malformed("a buffer is absent, or its offsets do not rise")),
        }
    }

    fn bits(&self, buffer: usize) -> Result<impl Fn(usize) -> bool + use<'a>> {
        let end = if self.rows.is_empty() { 0 } else { self.rows.end.div_ceil(8) };
        let bytes = self.bytes(buffer, 0..end)?;
        Ok(move |row: usize| bytes[row / 8] >> (row % 8) & 1 == 1)
    }

    /// Pairs the values with the validity bits. Values under nulls are arbitrary.
    fn nullable<V, I: ExactSizeIterator<Item = V>>(
        &self,
        values: I,
    ) -> Result<impl ExactSizeIterator<Item = Option<V>> + use<'a, V, I>> {
        let has_nulls = self.array.null_count != 0 && self.address(0).is_some();
        let is_valid = has_nulls.then(|| self.bits(0)).transpose()?;
        let cells = self.rows.clone().zip(values);
        Ok(cells
            .map(move |(row, value)| is_valid.as_ref().is_none_or(|bit| bit(row)).then_some(value)))
    }

    /// The items of buffer 1 as bytes, with `extra` more than there are rows.
    fn items(&self, size: usize, extra: usize) -> Result<std::slice::ChunksExact<'a, u8>> {
        let end =
            if self.rows.is_empty() { self.rows.end } else { self.rows.end.saturating_add(extra) };
        Ok(self
            .bytes(1, self.rows.start.saturating_mul(size)..end.saturating_mul(size))?
            .chunks_exact(size))
    }

    fn values<T: Pod>(&self) -> Result<impl ExactSizeIterator<Item = Option<T>> + use<'a, T>> {
        self.nullable(self.items(size_of::<T>(), 0)?.map(bytemuck::pod_read_unaligned))
    }

    fn read(&self, format: &Format) -> Result<Cells> {
        let integers = |bytes: usize| self.nullable(self.items(bytes, 0)?.map(integer));
        Ok(match *format {
            Format::Null => Cells::Numbers(
                Numbers::of(self.rows.clone().map(|_| None::<f64>)).or_out_of_memory()?,
            ),
            Format::Boolean => Cells::Text(
                Text::of_booleans(self.nullable(self.rows.clone().map(self.bits(1)?))?)
                    .or_out_of_memory()?,
            ),
            Format::Number(DType::F32) => {
                let mut floats = fallible::list(self.rows.len()).or_out_of_memory()?;
                floats.extend(self.values()?.map(|value| value.unwrap_or(f32::NAN)));
                Cells::Floats(floats)
            }
            Format::Number(dtype) => Cells::Numbers(self.numbers(dtype)?),
            Format::Decimal { bytes, scale } => {
                from_decimals(integers(bytes)?, scale).or_out_of_memory()?
            }
            Format::Time { bytes, form, tick } => from_ticks(integers(bytes)?, form, tick)
                .or_out_of_memory()?
                .ok_or_else(|| Error::argument("a time lies outside the years -9999 to 9999"))?,
            Format::Text { bytes } => {
                let offsets = self.items(bytes, 1)?.map(|offset| integer(offset) as usize);
                let ranges = offsets.clone().zip(offsets.skip(1));
                text_of(self.nullable(ranges)?, |(start, end)| self.bytes(2, start..end))?
            }
            Format::TextViews => {
                text_of(self.nullable(self.items(16, 0)?)?, |view| self.viewed(view))?
            }
            Format::Dictionary { indices, ref values } => {
                // SAFETY: an array's dictionary is null or valid.
                let dictionary = unsafe { self.array.dictionary.as_ref() };
                let dictionary = dictionary.ok_or_else(|| malformed("a dictionary is absent"))?;
                picked(Self::whole(dictionary)?.read(values)?, &self.numbers(indices)?.values)?
            }
        })
    }

    fn numbers(&self, dtype: DType) -> Result<Numbers> {
        with_types!(dtype, T => Numbers::of(self.values::<T>()?);
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F32 f32, F64 f64).or_out_of_memory()
    }

    /// A view holds a short string itself. For a long one it names a buffer, and the array's last
    /// buffer lists the lengths of those.
    fn viewed(&self, view: &'a [u8]) -> Result<&'a [u8]> {
        let [len, _, buffer, start] =
            bytemuck::pod_read_unaligned::<[u32; 4]>(view).map(|word| word as usize);
        if len <= 12 {
            return Ok(&view[4..4 + len]);
        }
        let last = (self.array.n_buffers.max(1) - 1) as usize;
        if buffer + 2 >= last
            || integer(self.bytes(last, 8 * buffer..8 * buffer + 8)?) < (start + len) as i128
        {
            return Err(malformed("a string lies outside its buffer"));
        }
        self.bytes(buffer + 2, start..start + len)
    }
}

/// A signed integer of 4, 8 or 16 bytes.
fn integer(bytes: &[u8]) -> i128 {
    match bytes.len() {
        4 => bytemuck::pod_read_unaligned::<i32>(bytes).into(),
        8 => bytemuck::pod_read_unaligned::<i64>(bytes).into(),
        _ => bytemuck::pod_read_unaligned(bytes),
    }
}

fn text_of<'a, V>(
    cells: impl Iterator<Item = Option<V>>,
    bytes_of: impl Fn(V) -> Result<&'a [u8]>,
) -> Result<Cells> {
    let mut builder = TextBuilder::default();
    for cell in cells {
        let bytes = cell.map_or(Ok(&[][..]), &bytes_of)?;
        builder
            .push(str::from_utf8(bytes).map_err(|_| malformed("a string is not UTF-8"))?)
            .or_out_of_memory()?;
    }
    Ok(Cells::Text(builder.text))
}

/// The cells of `dictionary` at `indices`, of which NaN is a null.
fn picked(dictionary: Cells, indices: &[f64]) -> Result<Cells> {
    if indices.iter().any(|&index| index < 0.0 || index >= dictionary.len() as f64) {
        return Err(malformed("an index lies outside its dictionary"));
    }
    let rows = indices.iter().map(|index| (!index.is_nan()).then_some(*index as usize));
    Ok(match dictionary {
        Cells::Text(text) => {
            let mut codes = fallible::list(rows.len()).or_out_of_memory()?;
            codes.extend(rows.map(|row| row.map_or(MISSING, |row| text.codes[row])));
            Cells::Text(Text { codes, ..text })
        }
        Cells::Floats(floats) => {
            Cells::Floats(rows.map(|row| row.map_or(f32::NAN, |row| floats[row])).collect())
        }
        Cells::Times(times) => Cells::Times(rows.map(|row| times[row?]).collect()),
        Cells::Numbers(numbers) => {
            let large = rows.clone().enumerate().filter_map(|(at, row)| match numbers.get(row?) {
                Cell::Large(whole) => Some((at, whole)),
                _ => None,
            });
            Cells::Numbers(Numbers {
                exact: large.collect(),
                ..Numbers::of(rows.map(|row| Some(numbers.values[row?]))).or_out_of_memory()?
            })
        }
    })
}

fn import(mut stream: ArrowArrayStream) -> Result<Table> {
    let schema: ArrowSchema = stream.get(stream.get_schema)?;
    // SAFETY: a schema has a format string, and as many children as it says.
    let (code, fields) =
        unsafe { (text_at(schema.format), children_at(schema.children, schema.n_children)?) };
    if code != "+s" {
        return Err(Error::argument(format!(
            "the stream holds arrays of the format {code:?}, not record batches"
        )));
    }
    let mut columns = Vec::new();
    for field in fields {
        // SAFETY: a schema's name is null or a C string.
        let name = unsafe { text_at(field.name) };
        let format = Format::of(field, false)
            .map_err(|why| Error::argument(format!("column {name:?} {why}")))?;
        // pandas and polars leave an index without a name, as in a CSV file.
        columns.push((
            if name.is_empty() { columns.len().to_string() } else { name },
            format,
            Vec::new(),
        ));
    }
    loop {
        let batch: ArrowArray = stream.get(stream.get_next)?;
        if batch.release.is_none() {
            break;
        }
        // SAFETY: an array has as many children as it says.
        let (rows, arrays) =
            (Slice::whole(&batch)?, unsafe { children_at(batch.children, batch.n_children)? });
        if arrays.len() != columns.len() {
            return Err(malformed("a batch does not have the columns of its schema"));
        } else if batch.null_count != 0
            && rows.nullable(rows.rows.clone())?.any(|row| row.is_none())
        {
            return Err(malformed("a whole row is null, which a record batch cannot have"));
        }
        for ((name, format, segments), array) in columns.iter_mut().zip(arrays) {
            let cells = rows
                .child(array)
                .and_then(|own| own.read(format))
                .map_err(|error| error.within(format_args!("column {name:?}")))?;
            segments.push(Segment { range: 0..cells.len(), cells: Arc::new(cells) });
        }
    }
    columns.into_iter().try_fold(Table::new(), |table, (name, format, segments)| {
        table.with(name, Column::new(format.field(), segments))
    })
}
