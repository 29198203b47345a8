//! Reads rows from a file's row groups. Each column of each group is one task for a thread.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::arena::{Arena, bytes_of};
use super::column::{Meaning, OpenColumn};
use super::to_io_error;
use crate::backend::threads;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::fallible;
use crate::io::choice::{ColumnChoice, check_names};
use crate::io::elements::At;
use crate::io::fault::{InFile, invalid};
use crate::table::Table;
use crate::table::column::{Column, Field, Segment};
use crate::table::origin::Origin;

/// A file that threads can read at the same time. The crate's own reader shares one position.
struct Shared {
    file: Arc<File>,
    len: u64,
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Shared {
    type T = BufReader<At<Arc<File>>>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1 << 10, At { file: self.file.clone(), position }))
    }

    fn get_bytes(&self, position: u64, len: usize) -> Result<Bytes, ParquetError> {
        if position.saturating_add(len as u64) > self.len {
            return Err(ParquetError::EOF(format!("{len} bytes at {position} lie past the end")));
        }
        let mut bytes = fallible::zeros(len).map_err(io::Error::from)?;
        At { file: &*self.file, position }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// The crate panics on some damaged files.
fn guarded<R>(work: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(invalid("it is damaged: its data cannot be decoded")))
}

struct Chosen {
    /// Its position among the file's leaf columns.
    leaf: usize,
    meaning: Meaning,
    field: Field,
}

pub(super) struct Reader {
    pub path: PathBuf,
    file: Arc<Shared>,
    metadata: ParquetMetaData,
    pub names: Vec<String>,
    chosen: Vec<Chosen>,
    group_rows: Vec<usize>,
    /// The group of the next row, how many of its rows have been read, and its open columns.
    group: usize,
    rows_in_group: usize,
    open: Vec<OpenColumn>,
    taken_rows: usize,
}

impl Reader {
    pub fn open(path: &Path, choice: &ColumnChoice) -> io::Result<Self> {
        let file = File::open(path)?;
        let file = Arc::new(Shared { len: file.metadata()?.len(), file: Arc::new(file) });
        let metadata =
            guarded(|| ParquetMetaDataReader::new().parse_and_finish(&*file).map_err(to_io_error))?;
        let schema = metadata.file_metadata().schema_descr();
        let all: Vec<String> =
            schema.root_schema().get_fields().iter().map(|root| root.name().into()).collect();
        check_names(choice.names(), &all)?;
        let (mut names, mut chosen, mut seen) =
            (Vec::new(), Vec::new(), std::collections::HashSet::new());
        let durations = super::durations::digits(metadata.file_metadata()).unwrap_or_default();
        for (leaf, column) in schema.columns().iter().enumerate() {
            let name = schema.get_column_root(leaf).name();
            if choice.keeps(name) {
                let refuse = |why: &str| {
                    invalid(format!(
                        "column {name:?} {why}; leave it out with `ParquetOptions::skip_columns`"
                    ))
                };
                let meaning = match (
                    Meaning::of(column).map_err(|why| refuse(&why))?,
                    durations.get(schema.get_column_root_idx(leaf)),
                ) {
                    (Meaning::Number(DType::I64), Some(&Some(digits))) => Meaning::Decimal(digits),
                    (meaning, _) => meaning,
                };
                let mut codecs = metadata
                    .row_groups()
                    .iter()
                    .filter_map(|group| Some(group.columns().get(leaf)?.compression()));
                if codecs.any(|codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO)) {
                    let reason = "it is compressed with Brotli or LZO; write it with Snappy, Zstandard, gzip or LZ4";
                    return Err(invalid(reason));
                }
                if !seen.insert(name) {
                    return Err(refuse("occurs twice"));
                }
                let field = meaning.field();
                field.numbering.get_or_init(Default::default);
                names.push(if name.is_empty() { leaf.to_string() } else { name.to_owned() });
                chosen.push(Chosen { leaf, meaning, field });
            }
        }
        let group_rows: Option<Vec<usize>> =
            metadata.row_groups().iter().map(|group| group.num_rows().try_into().ok()).collect();
        let claimed = i128::from(metadata.file_metadata().num_rows());
        let group_rows = group_rows
            .filter(|rows| rows.iter().map(|&rows| rows as i128).sum::<i128>() == claimed)
            .ok_or_else(|| invalid("it is damaged: its counts of rows do not add up"))?;
        let (path, open) = (path.to_owned(), Vec::new());
        Ok(Self {
            path,
            file,
            metadata,
            names,
            chosen,
            group_rows,
            group: 0,
            rows_in_group: 0,
            open,
            taken_rows: 0,
        })
    }

    /// The number of rows in each group from the current one on.
    pub fn groups_left(&self) -> &[usize] {
        &self.group_rows[self.group..]
    }

    /// Keeps a part of [`Self::groups_left`]. No row may have been read.
    pub fn select(&mut self, groups: Range<usize>) {
        self.taken_rows += self.groups_left()[..groups.start].iter().sum::<usize>();
        self.group_rows.truncate(self.group + groups.end);
        self.group += groups.start;
    }

    /// Reads up to `max_rows` more rows. The reader must not be used after an error.
    pub fn read(&mut self, max_rows: usize) -> Result<Table> {
        let wanted = max_rows.min(self.group_rows.iter().sum::<usize>() - self.taken_rows);
        let mut arenas: Vec<_> =
            self.chosen.iter().map(|own| Arena::new(own.meaning, wanted)).collect();
        let mut free: Vec<_> =
            arenas.iter_mut().map(|own| own.as_mut().map(|own| (own.size, own.bytes()))).collect();
        let (mut tasks, mut total) = (Vec::new(), 0);
        while let Some(&all) = self.group_rows.get(self.group).filter(|_| total < max_rows) {
            let rows = (all - self.rows_in_group).min(max_rows - total);
            let (mut open, keeps_open) =
                (std::mem::take(&mut self.open).into_iter(), self.rows_in_group + rows < all);
            let group = self.group;
            tasks.extend((0..self.chosen.len()).map(|column| {
                Task {
                    group,
                    column,
                    rows,
                    reader: open.next(),
                    target: free[column]
                        .as_mut()
                        .and_then(|(size, bytes)| bytes.split_off_mut(..rows * *size)),
                    keeps_open,
                }
            }));
            (self.group, self.rows_in_group) =
                if keeps_open { (group, self.rows_in_group + rows) } else { (group + 1, 0) };
            total += rows;
        }
        let Self { file, metadata, names, chosen, .. } = &*self;
        let run = |task: Task| {
            let (name, chosen) = (&names[task.column], &chosen[task.column]);
            guarded(|| task.run(file, metadata, chosen)).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => invalid(format!("column {name:?}: {error}")),
                _ => error,
            })
        };
        let results = threads::try_map(tasks, run).in_file(&self.path)?;

        let mut columns = Vec::from_iter(
            arenas.into_iter().map(|own| Vec::from_iter(own.map(Arena::into_segment))),
        );
        for ((segments, reader), column) in results.into_iter().zip((0..self.chosen.len()).cycle())
        {
            columns[column].extend(segments);
            self.open.extend(reader);
        }
        let columns = self
            .chosen
            .iter()
            .zip(columns)
            .map(|(own, segments)| Arc::new(Column::new(own.field.clone(), segments)));
        let mut table = Table::of(self.names.clone(), columns.collect(), total);
        table.origin = Some(Arc::new(Origin {
            path: self.path.clone(),
            first_row: self.taken_rows,
            jumps: Vec::new(),
        }));
        self.taken_rows += total;
        Ok(table)
    }
}

/// Some rows of one column of one row group.
struct Task<'a> {
    group: usize,
    column: usize,
    rows: usize,
    /// The column's reader, if an earlier chunk ended within this group.
    reader: Option<OpenColumn>,
    keeps_open: bool,
    /// Where the cells go, if the column has an arena.
    target: Option<&'a mut [u8]>,
}

impl Task<'_> {
    /// Returns the cells, and the column's reader if it is to stay open.
    fn run(
        mut self,
        file: &Arc<Shared>,
        metadata: &ParquetMetaData,
        chosen: &Chosen,
    ) -> io::Result<(Vec<Segment>, Option<OpenColumn>)> {
        let group = metadata.row_group(self.group);
        let chunk = group.column(chosen.leaf);
        let mut reader = match self.reader {
            Some(reader) => reader,
            None => {
                let pages =
                    SerializedPageReader::new(file.clone(), chunk, group.num_rows() as usize, None);
                let pages = Box::new(pages.map_err(to_io_error)?);
                OpenColumn::new(chosen.meaning, chunk.column_descr_ptr(), pages)?
            }
        };
        let mut segments = Vec::new();
        while self.rows > 0 {
            let mut cells = reader.read(self.rows)?;
            self.rows -= cells.len();
            let bytes = bytes_of(&mut cells);
            match self.target.as_mut().and_then(|free| free.split_off_mut(..bytes.len())) {
                Some(place) => place.copy_from_slice(bytes),
                None => segments.push(Segment { range: 0..cells.len(), cells: Arc::new(cells) }),
            }
        }
        Ok((segments, self.keeps_open.then_some(reader)))
    }
}
