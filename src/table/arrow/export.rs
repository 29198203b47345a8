//! Handing a table to another library, one batch of rows at a time.

use std::any::Any;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use super::{ArrowArray, ArrowArrayStream, ArrowSchema, NUMBER_FORMATS};
use crate::base::dtype::with_types;
use crate::base::error::{Error, Result};
use crate::table::Table;
use crate::table::column::{Column, Misfit};
use crate::table::time::TimeForm;
use crate::table::typed::Type;

const BATCH_ROWS: usize = 1 << 16;
const NULLABLE: i64 = 2;
const EINVAL: c_int = 22;

impl Table {
    /// Returns the table as an Arrow stream, which another library can take over.
    ///
    /// Missing cells become nulls. A column keeps the type of number that it came in. One that was
    /// read from text becomes `int64` if all of its cells are integers, and `float64` if not.
    ///
    /// ```
    /// # use strida::{io::Table, prelude::*};
    /// use arrow_array::ffi_stream::RecordBatchStreamReader;
    ///
    /// let mut stream = Table::new().with_column("x", &tensor![1, 2])?.into_arrow_stream();
    /// // SAFETY: both libraries lay the struct out as Arrow specifies.
    /// let mut batches = unsafe { RecordBatchStreamReader::from_raw((&raw mut stream).cast()) }?;
    /// assert_eq!(batches.next().unwrap()?.num_rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("to_arrow", "__arrow_c_stream__"))]
    pub fn into_arrow_stream(self) -> ArrowArrayStream {
        let types = self.columns.iter().map(|column| Type::of(column, true)).collect();
        let producer = Producer { table: self, types, next_row: 0, error: None };
        ArrowArrayStream {
            get_schema: Some(get_schema),
            get_next: Some(get_next),
            get_last_error: Some(get_last_error),
            release: Some(release_stream),
            private_data: Box::into_raw(Box::new(producer)).cast(),
        }
    }
}

struct Producer {
    table: Table,
    types: Vec<Type>,
    next_row: usize,
    error: Option<CString>,
}

impl Producer {
    fn schema(&mut self) -> Result<ArrowSchema> {
        let fields = self.table.names.iter().zip(&self.types);
        let children = fields.map(|(name, &kind)| schema(&format_of(kind), name, Vec::new()));
        schema("+s", "", children.collect::<Result<_>>()?)
    }

    /// A released array ends the stream.
    fn next(&mut self) -> Result<ArrowArray> {
        let rows = self.next_row..self.table.n_rows().min(self.next_row + BATCH_ROWS);
        if rows.is_empty() {
            return Ok(ArrowArray::default());
        }
        let batch = self.table.slice(rows.clone())?;
        let children =
            batch.columns.iter().zip(&self.types).enumerate().map(|(at, (column, &kind))| {
                export(column, kind).map_err(|misfit| batch.cell_error(at, misfit))
            });
        let children = children.collect::<Result<_>>()?;
        self.next_row = rows.end;
        Ok(array(rows.len(), 0, vec![(ptr::null(), Box::new(()))], children))
    }
}

fn format_of(kind: Type) -> String {
    match kind {
        Type::Number(dtype) => {
            NUMBER_FORMATS.iter().find(|pair| pair.0 == dtype).expect("only bf16 has none").1.into()
        }
        Type::Boolean => "b".into(),
        Type::Text => "U".into(),
        Type::Time(TimeForm::Date, _) => "tdD".into(),
        Type::Time(form, tick) => {
            let zone = if form == TimeForm::Utc { "UTC" } else { "" };
            format!("ts{}:{zone}", if tick == 1 { 'n' } else { 'u' })
        }
    }
}

/// A buffer's address, and the value that keeps it alive.
type Buffer = (*const c_void, Box<dyn Any>);

fn buffer<T: 'static>(items: Vec<T>) -> Buffer {
    (items.as_ptr().cast(), Box::new(items))
}

fn bitmap(bits: &[bool]) -> Buffer {
    let mut bytes = vec![0_u8; bits.len().div_ceil(8)];
    bits.iter().enumerate().for_each(|(at, &bit)| bytes[at / 8] |= u8::from(bit) << (at % 8));
    buffer(bytes)
}

fn nullable(is_valid: &[bool], mut buffers: Vec<Buffer>) -> ArrowArray {
    buffers.insert(0, bitmap(is_valid));
    array(is_valid.len(), is_valid.iter().filter(|&&own| !own).count(), buffers, Vec::new())
}

/// Splits cells into which of them are present, and their values, with a default for the others.
fn split<T: Copy + Default>(cells: &[Option<T>]) -> (Vec<bool>, Vec<T>) {
    let (mut is_valid, mut values) = (vec![false; cells.len()], vec![T::default(); cells.len()]);
    for (at, &cell) in cells.iter().enumerate() {
        (is_valid[at], values[at]) = (cell.is_some(), cell.unwrap_or_default());
    }
    (is_valid, values)
}

fn export(column: &Column, kind: Type) -> Result<ArrowArray, Misfit> {
    fn plain<T: Copy + Default + 'static>(cells: Vec<Option<T>>) -> ArrowArray {
        let (is_valid, values) = split(&cells);
        nullable(&is_valid, vec![buffer(values)])
    }
    Ok(match kind {
        Type::Number(dtype) => with_types!(dtype, T => plain(column.to_numbers::<T>()?);
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64),
        Type::Boolean => {
            let (is_valid, values) = split(&column.to_booleans()?);
            nullable(&is_valid, vec![bitmap(&values)])
        }
        Type::Time(form @ TimeForm::Date, tick) => plain(
            column.to_ticks(form, tick)?.iter().map(|days| days.map(|days| days as i32)).collect(),
        ),
        Type::Time(form, tick) => plain(column.to_ticks(form, tick)?),
        Type::Text => {
            let (mut is_valid, mut offsets, mut bytes) = (Vec::new(), vec![0_i64], Vec::new());
            for cell in column.labels() {
                is_valid.push(cell.is_some());
                bytes.extend_from_slice(cell.as_deref().unwrap_or_default().as_bytes());
                offsets.push(bytes.len() as i64);
            }
            nullable(&is_valid, vec![buffer(offsets), buffer(bytes)])
        }
    })
}

/// What an exported schema or array points to. A consumer may move a child out, which leaves a
/// released struct here.
struct Owned<Child> {
    children: Vec<*mut Child>,
    _contents: Box<dyn Any>,
}

impl<Child> Owned<Child> {
    /// Returns the array of children, and the struct's `private_data`.
    fn leak(children: Vec<Child>, contents: impl Any) -> (*mut *mut Child, *mut c_void) {
        let children = children.into_iter().map(|child| Box::into_raw(Box::new(child))).collect();
        let mut owned = Self { children, _contents: Box::new(contents) };
        (owned.children.as_mut_ptr(), Box::into_raw(Box::new(owned)).cast())
    }
}

impl<Child> Drop for Owned<Child> {
    fn drop(&mut self) {
        // SAFETY: each pointer came from `Box::into_raw` in `leak`, and is freed only here.
        self.children.iter().for_each(|&child| drop(unsafe { Box::from_raw(child) }));
    }
}

fn schema(format: &str, name: &str, children: Vec<ArrowSchema>) -> Result<ArrowSchema> {
    let text = |text: &str| {
        CString::new(text).map_err(|_| Error::argument(format!("the name {text:?} holds a NUL")))
    };
    let (texts, n_children) = (vec![text(format)?, text(name)?], children.len() as i64);
    let [format, name] = [0, 1].map(|at| texts[at].as_ptr());
    let (children, private_data) = Owned::leak(children, texts);
    let (metadata, dictionary, release) = (ptr::null(), ptr::null_mut(), Some(release_schema as _));
    Ok(ArrowSchema {
        format,
        name,
        metadata,
        flags: NULLABLE,
        n_children,
        children,
        dictionary,
        release,
        private_data,
    })
}

fn array(len: usize, nulls: usize, buffers: Vec<Buffer>, children: Vec<ArrowArray>) -> ArrowArray {
    let (mut addresses, owners): (Vec<_>, Vec<_>) = buffers.into_iter().unzip();
    let (buffers, n_buffers, n_children) =
        (addresses.as_mut_ptr(), owners.len() as i64, children.len() as i64);
    let (children, private_data) = Owned::leak(children, (addresses, owners));
    ArrowArray {
        length: len as i64,
        null_count: nulls as i64,
        offset: 0,
        n_buffers,
        n_children,
        buffers,
        children,
        dictionary: ptr::null_mut(),
        release: Some(release_array),
        private_data,
    }
}

macro_rules! releases {
    ($($name:ident: $Struct:ty => $Private:ty;)+) => {$(
        unsafe extern "C" fn $name(exported: *mut $Struct) {
            // SAFETY: a consumer calls this once, on a struct that this file made with such a box.
            unsafe {
                drop(Box::from_raw((*exported).private_data.cast::<$Private>()));
                (*exported).release = None;
            }
        }
    )+};
}
releases! {
    release_schema: ArrowSchema => Owned<ArrowSchema>;
    release_array: ArrowArray => Owned<ArrowArray>;
    release_stream: ArrowArrayStream => Producer;
}

/// # Safety
///
/// `stream` must be a live stream from this file that no other thread is using, and `out` writable.
unsafe fn answer<R>(
    stream: *mut ArrowArrayStream,
    out: *mut R,
    make: fn(&mut Producer) -> Result<R>,
) -> c_int {
    // SAFETY: such a stream's `private_data` is its producer.
    let producer = unsafe { &mut *(*stream).private_data.cast::<Producer>() };
    match make(producer) {
        Ok(made) => {
            // SAFETY: `out` is writable. It may be uninitialised, so it is not dropped.
            unsafe { out.write(made) };
            0
        }
        Err(error) => {
            producer.error = CString::new(error.to_string()).ok();
            EINVAL
        }
    }
}

unsafe extern "C" fn get_schema(stream: *mut ArrowArrayStream, out: *mut ArrowSchema) -> c_int {
    // SAFETY: the specification requires of the consumer what `answer` does.
    unsafe { answer(stream, out, Producer::schema) }
}

unsafe extern "C" fn get_next(stream: *mut ArrowArrayStream, out: *mut ArrowArray) -> c_int {
    // SAFETY: as above.
    unsafe { answer(stream, out, Producer::next) }
}

unsafe extern "C" fn get_last_error(stream: *mut ArrowArrayStream) -> *const c_char {
    // SAFETY: the consumer passes a live stream from this file.
    let producer = unsafe { &*(*stream).private_data.cast::<Producer>() };
    producer.error.as_ref().map_or(ptr::null(), |error| error.as_ptr())
}
