//! Parses rows into columns, and rejects any cell that does not fit the schema.

use std::io::{self, Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cell::{shown, without_apostrophe};
use super::options::CsvOptions;
use super::rows::Rows;
use super::sample::{Sample, read_start};
use super::schema::{Kind, NOT_UTF8, Schema, fault, is_number, not_a_number};
use super::source;
use crate::io::fallible;
use crate::io::fallible::AllocationFailed;
use crate::io::fault::invalid;
use crate::io::table::column::{Column, LARGE, Numbers};
use crate::io::table::dictionary::Dictionary;
use crate::io::table::{Origin, Table};

/// The approximate bytes of bookkeeping per column, including allocator overhead.
const COLUMN_BYTES: usize = 400;

/// Why a chunk could not be read.
enum ReadError {
    AllocationFailed(AllocationFailed),
    File(io::Error),
}

impl From<AllocationFailed> for ReadError {
    fn from(out_of_memory: AllocationFailed) -> Self {
        Self::AllocationFailed(out_of_memory)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::File(error)
    }
}

/// One column of the chunk that is being read.
#[derive(Default)]
struct Cells {
    numbers: Numbers,
    codes: Vec<i64>,
}

pub(super) struct Reader {
    rows: Rows<Chain<Cursor<Vec<u8>>, source::Text>>,
    schema: Schema,
    /// The names of the columns that are not skipped.
    pub names: Vec<String>,
    missing: Vec<String>,
    /// Whether something that reads as a number, such as `-999`, is listed as missing.
    has_missing_numbers: bool,
    /// The dictionary of each text column, keyed by column index.
    dictionaries: FxHashMap<usize, Dictionary>,
}

impl Reader {
    pub fn open(path: &Path, options: &CsvOptions) -> io::Result<Self> {
        let mut text = source::open(path, options)?;
        let (start, whole) = read_start(&mut text)?;
        let sample = Sample::new(&start[..whole], options)?;
        if sample.rows.is_empty() {
            // An unclosed quote may have swallowed every row. If so, report that error.
            Rows::new(&start[..whole], sample.delimiter, options).advance()?;
        }
        fallible::check(sample.width * COLUMN_BYTES)?;
        let schema = Schema::new(&sample, options)?;
        let is_kept = |name: &&String| !options.skipped_columns.contains(*name);
        let known = schema.names.iter().enumerate().filter_map(|(at, name)| {
            Some(Dictionary::starting_with(options.labels.get(name)?).map(|known| (at, known)))
        });
        Ok(Self {
            rows: Rows::new(Cursor::new(start).chain(text), sample.delimiter, options),
            has_missing_numbers: options
                .missing
                .iter()
                .any(|cell| schema.notation.number(cell.as_bytes()).is_some_and(|x| !x.is_nan())),
            missing: options.missing.clone(),
            dictionaries: known.collect::<Result<_, _>>()?,
            names: schema.names.iter().filter(is_kept).cloned().collect(),
            schema,
        })
    }

    /// Reads up to `max_rows` more rows. The reader must not be used after an error.
    pub fn read(&mut self, max_rows: usize, path: &Path) -> io::Result<Table> {
        self.try_read(max_rows, path).map_err(|fault| {
            // Free memory first, because building the error allocates too.
            self.dictionaries.clear();
            match fault {
                ReadError::AllocationFailed(out_of_memory) => out_of_memory.into(),
                ReadError::File(error) => error,
            }
        })
    }

    fn try_read(&mut self, max_rows: usize, path: &Path) -> Result<Table, ReadError> {
        let width = self.schema.names.len();
        fallible::check(width * COLUMN_BYTES)?;
        let mut cells: Vec<Cells> = (0..width).map(|_| Cells::default()).collect();
        let (mut origin, mut rows, mut next_line) =
            (Origin { path: path.to_owned(), jumps: Vec::new() }, 0, 0);
        while rows < max_rows && self.rows.advance()? {
            let line = self.rows.line;
            if line > self.schema.last_heading_line {
                self.take_row(&mut cells)?;
                if line != next_line {
                    fallible::push(&mut origin.jumps, (rows, line))?;
                }
                (rows, next_line) = (rows + 1, line + 1);
            }
        }
        fallible::check(width * COLUMN_BYTES)?;
        let mut columns = Vec::new();
        for (at, Cells { numbers, mut codes }) in cells.into_iter().enumerate() {
            columns.push(Arc::new(match self.schema.kinds[at] {
                Kind::Skipped => continue,
                Kind::Text => {
                    let labels =
                        self.dictionaries.entry(at).or_default().finish_chunk(&mut codes)?;
                    Column::Text { codes, labels }
                }
                Kind::Numbers | Kind::Unknown => {
                    // This chunk returns the column as numeric, so later chunks must too.
                    self.schema.kinds[at] = Kind::Numbers;
                    Column::Numbers(numbers)
                }
            }));
        }
        Ok(Table::of(self.names.clone(), columns, rows, Some(Arc::new(origin))))
    }

    fn take_row(&mut self, columns: &mut [Cells]) -> Result<(), ReadError> {
        let (line, notation, width) = (self.rows.line, self.schema.notation, columns.len());
        let is_missing =
            |cell: &[u8]| cell.is_empty() || self.missing.iter().any(|own| own.as_bytes() == cell);
        let ragged = |column: usize| {
            invalid(format!(
                "line {line}, column {}: the row has {} cells, and the table has {}; mend it, or give `CsvOptions::delimiter` or `skip_lines([{line}])`",
                column + 1,
                self.rows.cells().count(),
                width,
            ))
        };
        let mut cells = self.rows.cells();
        for (at, (column, kind)) in columns.iter_mut().zip(&mut self.schema.kinds).enumerate() {
            let cell = cells.next().ok_or_else(|| ragged(at))?;
            if *kind == Kind::Skipped {
                continue;
            }
            let reject_unsupported =
                |reason: &str| fault(line, &format!("{:?}", self.schema.names[at]), reason);
            let number = if *kind == Kind::Text || (self.has_missing_numbers && is_missing(cell)) {
                None
            } else {
                notation.number(cell)
            };
            let Numbers { values, exact, .. } = &mut column.numbers;
            match number {
                Some(value) => {
                    if value.abs() >= LARGE
                        && let Some(whole) = notation.whole(cell)
                    {
                        let too_long = |()| {
                            let cell = shown(&String::from_utf8_lossy(cell));
                            reject_unsupported(&format!(
                                "{cell} has too many digits for a number; read the column with `CsvOptions::text_columns`"
                            ))
                        };
                        fallible::push(exact, (values.len(), whole.map_err(too_long)?))?;
                    }
                    if !value.is_nan() {
                        *kind = Kind::Numbers;
                    }
                    fallible::push(values, value)?;
                }
                None if is_missing(cell) && *kind == Kind::Text => {
                    fallible::push(&mut column.codes, -1)?
                }
                None if is_missing(cell) => fallible::push(values, f64::NAN)?,
                None => {
                    let text = str::from_utf8(cell).map_err(|_| reject_unsupported(NOT_UTF8))?;
                    if *kind == Kind::Numbers || (*kind == Kind::Unknown && is_number(text)) {
                        return Err(reject_unsupported(&not_a_number(text, line)).into());
                    }
                    std::mem::take(values)
                        .iter()
                        .try_for_each(|_| fallible::push(&mut column.codes, -1))?;
                    *kind = Kind::Text;
                    let code =
                        self.dictionaries.entry(at).or_default().code(without_apostrophe(text))?;
                    fallible::push(&mut column.codes, code)?;
                }
            }
        }
        if let Some(extra) = cells.position(|cell| !cell.is_empty()) {
            return Err(ragged(width + extra).into());
        }
        Ok(())
    }
}
