//! Reads a file in rounds, and hands out its rows.
//!
//! In a round, all threads parse the blocks that were read in the round before, while the calling
//! thread reads the next ones. The parsed blocks then join a queue in their order, and a table
//! takes its rows from the front of that queue without copying them.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::block::{self, Parsed, empty_row};
use super::options::CsvOptions;
use super::sample::{Sample, read_start};
use super::schema::{Parser, Schema, not_a_number};
use super::source::{Block, Source};
use crate::backend::threads;
use crate::base::error::Result;
use crate::base::fallible::{self, OrOutOfMemory};
use crate::io::fault::InFile;
use crate::table::Table;
use crate::table::cells::Cells;
use crate::table::column::{Column, Field, Kind, Segment};
use crate::table::numbering::{MatchesByText, Numbering};
use crate::table::origin::Origin;

/// A block stays in the cache of the thread that parses it. It is longer in a wide table, so that
/// each column still gets a good run of cells.
const BLOCK_BYTES: usize = 512 << 10;
const BLOCK_BYTES_PER_COLUMN: usize = 1 << 10;
const MAX_BLOCK_BYTES: usize = 16 << 20;
/// Threads wait for each other at the end of a round, which matters less the longer it is.
const ROUND_BYTES_PER_THREAD: usize = 3 << 20;
/// The approximate bytes of bookkeeping for a column of a block, with the allocator's own share.
const COLUMN_BYTES: usize = 400;

/// The rows of a parsed block that no table has taken yet.
struct Queued {
    columns: Vec<Arc<Cells>>,
    rows: std::ops::Range<usize>,
    origin: Origin,
}

/// What the tables so far have said about a column.
struct Promise {
    /// Its position in the file.
    column: usize,
    field: Field,
    /// Whether the sample had no cell of it, and no table has been made yet.
    is_open: bool,
}

pub(super) struct Reader<R> {
    pub path: PathBuf,
    source: Source<R>,
    schema: Schema,
    options: CsvOptions,
    /// The names of the columns that are not skipped.
    pub names: Vec<String>,
    promises: Vec<Promise>,
    /// The blocks for the next round, and buffers to use again.
    blocks: Vec<Block>,
    spare: Vec<Vec<u8>>,
    /// The error that ended the reading of blocks.
    source_error: Option<io::Error>,
    queue: VecDeque<Queued>,
    /// The error that follows the rows in the queue.
    error: Option<io::Error>,
    trailing_empty_line: Option<u64>,
    taken_rows: usize,
    matches_by_text: MatchesByText,
}

impl<R: Read> Reader<R> {
    pub fn open(bytes: R, len: u64, path: PathBuf, options: CsvOptions) -> io::Result<Self> {
        let mut source = Source::new(bytes, len, &options)?;
        let whole = read_start(&mut source)?;
        let mut sample = Sample::new(&source.rest[..whole], &options)?;
        if let Some(error) = sample.stray_quote.take().filter(|_| sample.rows.is_empty()) {
            return Err(error);
        }
        fallible::check(sample.width * COLUMN_BYTES)?;
        let schema = Schema::new(&sample, &options)?;
        source.skip(schema.start);
        let mut promises = Vec::new();
        for (column, (name, parser)) in schema.names.iter().zip(&schema.parsers).enumerate() {
            let labels = options.labels.get(name);
            let mut field = match parser {
                Parser::Skipped => continue,
                Parser::Numbers(_) => Field::of(Kind::Number),
                _ => Field { kind: labels.map(|_| Kind::Text), ..Field::default() },
            };
            if field.kind != Some(Kind::Number) {
                field.numbering =
                    Arc::new(Numbering::starting_with(labels.map_or(&[], |own| own))?).into();
            }
            promises.push(Promise { column, field, is_open: *parser == Parser::Unknown });
        }
        Ok(Self {
            names: promises.iter().map(|promise| schema.names[promise.column].clone()).collect(),
            path,
            source,
            schema,
            options,
            promises,
            blocks: Vec::new(),
            spare: Vec::new(),
            source_error: None,
            queue: VecDeque::new(),
            error: None,
            trailing_empty_line: None,
            taken_rows: 0,
            matches_by_text: MatchesByText::default(),
        })
    }

    /// Parses the blocks that are waiting, and reads more. Returns false at the end of the text.
    fn round(&mut self) -> io::Result<bool> {
        let Self { source, schema, options, blocks, spare, source_error, .. } = self;
        let width = schema.names.len();
        let block_bytes = (width * BLOCK_BYTES_PER_COLUMN).clamp(BLOCK_BYTES, MAX_BLOCK_BYTES);
        let waiting = std::mem::take(blocks);
        // Small allocations abort when they fail, so there must be room for all of this round's.
        fallible::check(
            waiting.iter().map(|block| 8 * block.text.len() + width * COLUMN_BYTES).sum(),
        )?;
        let mut read_more = || {
            let threads = if source.has_ended { 1 } else { threads::available() };
            // The first round has nothing to parse, so it reads only enough to start every thread.
            let each =
                if waiting.is_empty() { 1 } else { ROUND_BYTES_PER_THREAD.div_ceil(block_bytes) };
            while blocks.len() < threads * each && source_error.is_none() {
                match source.block(block_bytes, schema.dialect, spare.pop().unwrap_or_default()) {
                    Ok(Some(block)) => blocks.push(block),
                    Ok(None) => break,
                    Err(error) => *source_error = Some(error),
                }
            }
        };
        let parse = |block| block::parse(block, schema, options);
        let parsed = threads::map_beside(waiting.iter().collect(), &parse, &mut read_more);
        for (block, parsed) in waiting.into_iter().zip(parsed) {
            self.enqueue(&block, parsed)?;
            self.spare.push(block.text);
        }
        match self.source_error.take_if(|_| self.blocks.is_empty()) {
            Some(error) => Err(error),
            None => Ok(!self.blocks.is_empty()),
        }
    }

    fn enqueue(&mut self, block: &Block, mut parsed: Parsed) -> io::Result<()> {
        let parsers = &self.schema.parsers;
        let disagrees =
            |(column, own): &(usize, Parser)| ![own, &Parser::Unknown].contains(&&parsers[*column]);
        if parsed.decided.iter().any(disagrees) {
            // An earlier block of the same round has decided a column in another way.
            parsed = block::parse(block, &self.schema, &self.options);
        }
        for (column, parser) in parsed.decided {
            self.schema.parsers[column] = parser;
        }
        if parsed.rows > 0 {
            self.trailing_empty_line.map_or(Ok(()), |line| Err(empty_row(line)))?;
            self.queue.push_back(Queued {
                columns: parsed.columns.into_iter().flatten().map(Arc::new).collect(),
                rows: 0..parsed.rows,
                origin: Origin { path: PathBuf::new(), first_row: 0, jumps: parsed.jumps },
            });
        }
        self.trailing_empty_line = self.trailing_empty_line.or(parsed.trailing_empty_line);
        parsed.error.map_or(Ok(()), Err)
    }

    /// Reads up to `max_rows` more rows. The reader must not be used after an error.
    pub fn read(&mut self, max_rows: usize) -> Result<Table> {
        let mut queued: usize = self.queue.iter().map(|queued| queued.rows.len()).sum();
        let mut has_more = true;
        while queued < max_rows && has_more && self.error.is_none() {
            let counted = self.queue.len();
            has_more = self.round().map_err(|error| self.error = Some(error)).unwrap_or(false);
            queued += self.queue.range(counted..).map(|queued| queued.rows.len()).sum::<usize>();
        }
        if let Some(error) = self.error.take_if(|_| queued < max_rows) {
            // Free memory first, because building the error allocates too.
            self.queue.clear();
            return Err(error).in_file(&self.path);
        }
        fallible::check(self.names.len() * COLUMN_BYTES).or_out_of_memory()?;
        self.take(queued.min(max_rows))
    }

    fn take(&mut self, rows: usize) -> Result<Table> {
        let (mut segments, mut jumps, mut left) =
            (vec![Vec::new(); self.names.len()], Vec::new(), rows);
        while let Some(front) = self.queue.front_mut().filter(|_| left > 0) {
            let range = front.rows.start..front.rows.end.min(front.rows.start + left);
            for (segments, cells) in segments.iter_mut().zip(&front.columns) {
                segments.push(Segment { cells: cells.clone(), range: range.clone() });
            }
            jumps.extend(
                front
                    .origin
                    .narrowed(range.clone())
                    .jumps
                    .iter()
                    .map(|&(row, line)| (rows - left + row, line)),
            );
            (front.rows.start, left) = (range.end, left - range.len());
            if front.rows.is_empty() {
                self.queue.pop_front();
            }
        }
        let mut table = Table::of(self.names.clone(), Vec::new(), rows);
        table.origin =
            Some(Arc::new(Origin { path: self.path.clone(), first_row: self.taken_rows, jumps }));
        table.matches_by_text = Some(self.matches_by_text.clone());
        table.conventions = Some(self.schema.conventions.clone());
        self.taken_rows += rows;

        for (at, (promise, segments)) in self.promises.iter_mut().zip(segments).enumerate() {
            let mut column = Column::new(promise.field.clone(), segments);
            // A column that the sample left empty is numeric, unless the first table has text in it.
            if promise.field.numbering.get().is_some() && (promise.is_open || column.is_numeric()) {
                let is_text = matches!(
                    self.schema.parsers[promise.column],
                    Parser::Text | Parser::Placeholders
                );
                match column.first_filled().filter(|_| is_text) {
                    None => column.field.kind = Some(Kind::Number),
                    Some(_) if promise.is_open || self.matches_by_text.load(Relaxed) => {
                        column.field.kind = None
                    }
                    Some(row) => {
                        let line =
                            table.origin.as_ref().and_then(|origin| origin.line(row)).unwrap_or(0);
                        return Err(table.cell_error(
                            at,
                            (row, not_a_number(&column.label(row).unwrap_or_default(), line)),
                        ));
                    }
                }
                (promise.field.kind, promise.is_open) = (column.field.kind, false);
            }
            table.columns.push(Arc::new(column));
        }
        Ok(table)
    }

    /// Like [`read`](Self::read), but also gives the new labels of the text columns their codes, so
    /// that these follow the order of the chunks.
    pub fn read_chunk(&mut self, max_rows: usize) -> Result<Table> {
        let table = self.read(max_rows)?;
        if !self.matches_by_text.load(Relaxed) {
            for column in table
                .columns
                .iter()
                .filter(|column| matches!(column.kind(), Kind::Text | Kind::Boolean))
            {
                column.number_labels().or_out_of_memory()?;
            }
        }
        Ok(table)
    }
}
