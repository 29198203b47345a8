//! Writing tables.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Node;

use super::to_io_error;
use crate::base::call::call;
use crate::base::dtype::{DType, with_types};
use crate::base::error::{Error, Result};
use crate::io::appending::Appending;
use crate::table::Table;
use crate::table::column::{Column, Kind, Misfit};
use crate::table::time::TimeForm;
use crate::table::typed::Type;

/// A row group has at most this many rows and cells, which bounds the memory that writing needs.
const GROUP_ROWS: usize = 1 << 20;
const GROUP_CELLS: usize = 1 << 24;

/// Writes a table as a Parquet file, compressed with Snappy.
///
/// Missing cells become nulls. A column keeps the type of number that it came in. One that was read
/// from text becomes `int64` if all of its cells are integers, and `double` if not.
///
/// # Errors
///
/// [`Error::InvalidArgument`] if the table has no columns.
#[doc(alias = "to_parquet")]
pub fn write_parquet(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    call("write_parquet", &[]).run(|| {
        let mut writer = create_parquet(path)?;
        writer.add(table, true)?;
        writer.finish()
    })
}

/// Starts a Parquet file that is written chunk by chunk. Each chunk starts a row group.
///
/// The first chunk decides the types. Numbers that were read from text become `double`, because a
/// later chunk may have fractions, unless the first has integers too large for that type.
pub fn create_parquet(path: impl AsRef<Path>) -> Result<ParquetWriter> {
    call("create_parquet", &[])
        .run(|| Ok(ParquetWriter { started: None, file: Appending::new(path.as_ref())? }))
}

/// A Parquet file that is being written. It appears at its path only in [`finish`](Self::finish), so
/// dropping the writer leaves an existing file intact.
#[derive(Debug)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct ParquetWriter {
    started: Option<Started>,
    file: Appending,
}

#[derive(Debug)]
struct Started {
    names: Vec<String>,
    types: Vec<Type>,
    encoder: SerializedFileWriter<File>,
}

impl ParquetWriter {
    /// Adds the rows of a table. Later tables may have the first one's columns in another order.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the table has no columns, or other columns than the first. It
    /// is also an error, which names the cell, if a cell does not fit the type of its column. The
    /// file then has none of this table's rows.
    pub fn append(&mut self, table: &Table) -> Result<()> {
        call("append", &[]).run(|| self.add(table, false))
    }

    fn add(&mut self, table: &Table, is_complete: bool) -> Result<()> {
        let table =
            table.arranged_as(self.started.as_ref().map_or(table.names(), |own| &own.names))?;
        let types = match &self.started {
            Some(started) => started.types.clone(),
            None => table.columns.iter().map(|column| Type::of(column, is_complete)).collect(),
        };
        let step = (GROUP_CELLS / types.len()).clamp(1, GROUP_ROWS);
        let groups = (0..table.n_rows())
            .step_by(step)
            .map(|start| table.slice(start..table.n_rows().min(start + step)));
        let groups: Vec<Table> = groups.collect::<Result<_>>()?;
        let values = |group: &Table, at: usize| {
            Values::of(&group.columns[at], types[at]).map_err(|misfit| group.cell_error(at, misfit))
        };
        // A writer that goes on after an error must not have half of a table.
        for group in groups.iter().filter(|_| !is_complete) {
            (0..types.len()).try_for_each(|at| values(group, at).map(drop))?;
        }
        self.file.write(|file| {
            let started = match &mut self.started {
                Some(started) => started,
                none => none.insert(
                    Started::new(file.get_ref().try_clone()?, table.names(), &types)
                        .map_err(to_io_error)?,
                ),
            };
            for group in &groups {
                let mut encoder = started.encoder.next_row_group().map_err(to_io_error)?;
                for at in 0..types.len() {
                    let column =
                        encoder.next_column().map_err(to_io_error)?.expect("the schema has it");
                    values(group, at)
                        .map_err(io::Error::other)?
                        .write(column)
                        .map_err(to_io_error)?;
                }
                encoder.close().map_err(to_io_error)?;
            }
            Ok(())
        })
    }

    /// Completes the file, and puts it in the place of any existing one.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if no table was appended, or if an earlier write failed.
    pub fn finish(mut self) -> Result<()> {
        call("finish", &[]).run(|| {
            let started = self.started.ok_or_else(|| {
                Error::argument("no table was appended, so the file has no columns")
            })?;
            self.file.write(|_| started.encoder.close().map_err(to_io_error))?;
            self.file.finish()
        })
    }
}

impl Started {
    fn new(file: File, names: &[String], types: &[Type]) -> Result<Self, ParquetError> {
        let field = |(name, &kind): (&String, &Type)| {
            let (physical, logical) = match kind {
                Type::Number(DType::F32) => (Physical::FLOAT, None),
                Type::Number(DType::F64) => (Physical::DOUBLE, None),
                Type::Number(integer) => (
                    if integer.size() == 8 { Physical::INT64 } else { Physical::INT32 },
                    Some(LogicalType::integer(
                        8 * integer.size() as i8,
                        integer.is_signed_integer(),
                    )),
                ),
                Type::Boolean => (Physical::BOOLEAN, None),
                Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                Type::Time(TimeForm::Date, _) => (Physical::INT32, Some(LogicalType::Date)),
                Type::Time(form, tick) => {
                    let unit = if tick == 1 { TimeUnit::NANOS } else { TimeUnit::MICROS };
                    (Physical::INT64, Some(LogicalType::timestamp(form == TimeForm::Utc, unit)))
                }
            };
            let node = Node::primitive_type_builder(name, physical).with_logical_type(logical);
            node.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = names.iter().zip(types).map(field).collect::<Result<_, _>>()?;
        let schema = Node::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let encoder = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
        Ok(Self { names: names.to_vec(), types: types.to_vec(), encoder })
    }
}

/// A column in one of Parquet's physical types.
enum Values {
    Booleans(Vec<Option<bool>>),
    Int32(Vec<Option<i32>>),
    Int64(Vec<Option<i64>>),
    Floats(Vec<Option<f32>>),
    Doubles(Vec<Option<f64>>),
    Bytes(Vec<Option<ByteArray>>),
}

impl Values {
    #[allow(clippy::unnecessary_cast, reason = "one body serves all widths of integer")]
    fn of(column: &Column, kind: Type) -> Result<Self, Misfit> {
        fn mapped<A, B>(cells: Vec<Option<A>>, convert: impl Fn(A) -> B) -> Vec<Option<B>> {
            cells.into_iter().map(|cell| cell.map(&convert)).collect()
        }
        if matches!(kind, Type::Number(_))
            && column.kind() != Kind::Number
            && let Some(row) = column.first_filled()
        {
            return Err((row, "the cell is not a number, as those of the first chunk were".into()));
        }
        Ok(match kind {
            Type::Number(DType::F32) => Self::Floats(column.to_numbers()?),
            Type::Number(DType::F64) => Self::Doubles(column.to_numbers()?),
            Type::Number(DType::I64) => Self::Int64(column.to_numbers()?),
            // An unsigned integer is stored as the signed one with the same bits.
            Type::Number(DType::U64) => {
                Self::Int64(mapped(column.to_numbers()?, |x: u64| x as i64))
            }
            Type::Number(narrow) => {
                with_types!(narrow, T => Self::Int32(mapped(column.to_numbers()?, |x: T| x as i32));
                U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32)
            }
            Type::Boolean => Self::Booleans(column.to_booleans()?),
            Type::Text => {
                Self::Bytes(column.labels().map(|label| Some(label?.as_ref().into())).collect())
            }
            Type::Time(form @ TimeForm::Date, tick) => {
                Self::Int32(mapped(column.to_ticks(form, tick)?, |days| days as i32))
            }
            Type::Time(form, tick) => Self::Int64(column.to_ticks(form, tick)?),
        })
    }

    fn write(self, mut column: SerializedColumnWriter) -> Result<(), ParquetError> {
        fn write<T: DataType>(
            column: &mut SerializedColumnWriter,
            cells: Vec<Option<T::T>>,
        ) -> Result<usize, ParquetError> {
            let levels: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
            column.typed::<T>().write_batch(
                &Vec::from_iter(cells.into_iter().flatten()),
                Some(&levels),
                None,
            )
        }
        match self {
            Self::Booleans(cells) => write::<BoolType>(&mut column, cells),
            Self::Int32(cells) => write::<Int32Type>(&mut column, cells),
            Self::Int64(cells) => write::<Int64Type>(&mut column, cells),
            Self::Floats(cells) => write::<FloatType>(&mut column, cells),
            Self::Doubles(cells) => write::<DoubleType>(&mut column, cells),
            Self::Bytes(cells) => write::<ByteArrayType>(&mut column, cells),
        }?;
        column.close()
    }
}
