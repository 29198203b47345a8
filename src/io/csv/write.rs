//! Writing tables.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::text::needs_apostrophe;
use crate::backend::threads;
use crate::base::call::call;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::io::appending::Appending;
use crate::table::Table;
use crate::table::cells::{Cell, Cells, LARGE};
use crate::table::column::Kind;

/// One thread formats about this many cells at a time.
const BATCH_CELLS: usize = 1 << 16;

/// Options for writing CSV files.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CsvWriteOptions {
    writes_text_plainly: bool,
}

impl CsvWriteOptions {
    /// Creates the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether text that a spreadsheet would run or convert gets a leading apostrophe. That is
    /// on by default. Turn it off for a file that only programs will read, because pandas and polars
    /// keep the apostrophe.
    pub fn escape_text(self, escapes: bool) -> Self {
        Self { writes_text_plainly: !escapes }
    }
}

/// Writes a table as a comma-separated file with a header. If `path` ends in `.gz`, the file is
/// compressed. [`read_csv`](super::read_csv) reads back the same rows and values.
///
/// Text that a spreadsheet would run as a formula, or convert to a number or a date, is written
/// with a leading apostrophe, which `read_csv` removes. Columns of times and of booleans are written
/// plainly. A missing number is written as `NaN`, and missing text as `NA`.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("out.csv");
/// let table = io::Table::new().with_text("note", ["=1+1"])?.with_column("x", &tensor![0.1_f32])?;
/// io::write_csv(&path, &table)?;
/// assert_eq!(std::fs::read_to_string(&path).unwrap(), "\"note\",\"x\"\n\"'=1+1\",0.1\n");
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if the table has no columns.
#[doc(alias("to_csv", "savetxt"))]
pub fn write_csv(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    write_csv_with(path, table, CsvWriteOptions::new())
}

/// Like [`write_csv`], with options.
pub fn write_csv_with(
    path: impl AsRef<Path>,
    table: &Table,
    options: CsvWriteOptions,
) -> Result<()> {
    call("write_csv", &[]).run(|| {
        let mut writer = create_csv_with(path, options)?;
        writer.append(table)?;
        writer.finish()
    })
}

/// Starts a CSV file that is written chunk by chunk, as [`write_csv`] would write the whole.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("out.csv.gz");
/// let mut writer = io::create_csv(&path)?;
/// for x in [tensor![1, 2], tensor![3]] {
///     writer.append(&io::Table::new().with_column("x", &x)?)?;
/// }
/// writer.finish()?;
/// assert_eq!(io::read_csv(&path)?.column::<i32>("x")?, tensor![1, 2, 3]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn create_csv(path: impl AsRef<Path>) -> Result<CsvWriter> {
    create_csv_with(path, CsvWriteOptions::new())
}

/// Like [`create_csv`], with options.
pub fn create_csv_with(path: impl AsRef<Path>, options: CsvWriteOptions) -> Result<CsvWriter> {
    call("create_csv", &[]).run(|| {
        let is_gzip =
            path.as_ref().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
        Ok(CsvWriter { file: Appending::new(path.as_ref())?, names: Vec::new(), is_gzip, options })
    })
}

/// A CSV file that is being written. It appears at its path only in [`finish`](Self::finish), so
/// dropping the writer leaves an existing file intact.
#[derive(Debug)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct CsvWriter {
    file: Appending,
    names: Vec<String>,
    is_gzip: bool,
    options: CsvWriteOptions,
}

impl CsvWriter {
    /// Adds the rows of a table. Later tables may have the first one's columns in another order.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the table has no columns, or other columns than the first.
    pub fn append(&mut self, table: &Table) -> Result<()> {
        call("append", &[]).run(|| {
            let is_first = self.names.is_empty();
            let table = table.arranged_as(if is_first { table.names() } else { &self.names })?;
            let (options, is_gzip) = (&self.options, self.is_gzip);
            let pack =
                |text: String| if is_gzip { compressed(&text) } else { Ok(text.into_bytes()) };
            if is_first {
                self.file.write(|file| file.write_all(&pack(header(&table, options))?))?;
                self.names = table.names().to_vec();
            }
            let step = BATCH_CELLS.div_ceil(self.names.len());
            let starts: Vec<usize> = (0..table.n_rows()).step_by(step).collect();
            self.file.write(|file| {
                starts.chunks(4 * threads::available()).try_for_each(|starts| {
                    let format = |&start: &usize| {
                        pack(rows(&table, start..table.n_rows().min(start + step), options))
                    };
                    threads::try_map(starts.iter().collect(), format)?
                        .iter()
                        .try_for_each(|bytes| file.write_all(bytes))
                })
            })
        })
    }

    /// Completes the file, and puts it in the place of any existing one.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if no table was appended, or if an earlier write failed.
    pub fn finish(self) -> Result<()> {
        call("finish", &[]).run(|| match self.names.is_empty() {
            true => Err(Error::argument("no table was appended, so the file has no columns")),
            false => self.file.finish(),
        })
    }
}

/// A gzip file may consist of several members, which lets threads compress their own rows.
fn compressed(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

fn push_text(line: &mut String, text: &str, is_quoted: bool, options: &CsvWriteOptions) {
    line.extend(is_quoted.then_some('"'));
    if !options.writes_text_plainly && needs_apostrophe(text) {
        line.push('\'');
    }
    for part in text.split_inclusive('"') {
        line.extend([part, if part.ends_with('"') { "\"" } else { "" }]);
    }
    line.extend(is_quoted.then_some('"'));
}

fn header(table: &Table, options: &CsvWriteOptions) -> String {
    // Above text alone, only the lack of quotes can tell a name from a cell that equals it.
    let has_numbers =
        table.columns.iter().any(|column| column.is_numeric() && column.first_filled().is_some());
    let mut line = String::new();
    for (name, column) in table.names.iter().zip(&table.columns) {
        let needs_quotes = name.contains(['"', ',', ';', '|', '\t', '\r', '\n'])
            || name.starts_with('#')
            || name.trim() != name;
        push_text(
            &mut line,
            name,
            needs_quotes || has_numbers || column.kind() != Kind::Text,
            options,
        );
        line.push(',');
    }
    line.pop();
    line + "\n"
}

fn rows(table: &Table, rows: std::ops::Range<usize>, options: &CsvWriteOptions) -> String {
    let columns = table.columns.iter().map(|column| {
        let cells = column
            .parts(rows.clone())
            .flat_map(|(_, cells, range)| range.map(move |row| (&**cells, row)));
        (column.kind(), column.field.origin, cells)
    });
    let (mut columns, mut text) = (columns.collect::<Vec<_>>(), String::new());
    for _ in rows {
        let start = text.len();
        for (kind, origin, cells) in &mut columns {
            let (cells, row) = cells.next().expect("every column has every row");
            match (cells.get(row), *kind) {
                (Cell::Missing, Kind::Number) => text.push_str("NaN"),
                (Cell::Missing, Kind::Text) => text.push_str("NA"),
                (Cell::Number(value), _) => push_number(&mut text, value, cells, row, *origin),
                // Quotes keep a spreadsheet that expects semicolons from splitting the text.
                (Cell::Text(label), Kind::Text) => push_text(&mut text, label, true, options),
                _ => text.push_str(&cells.label(row, None).unwrap_or_default()),
            }
            text.push(',');
        }
        // A row of empty cells could be taken for a spacer.
        if text.len() - start == columns.len() {
            text.insert_str(start, "NA");
        }
        text.pop();
        text.push('\n');
    }
    text
}

/// Writes the fewest digits that read back to the same value in its original type. A plain number
/// from a file keeps its spelling, because `007` and `7` are different categories.
fn push_number(text: &mut String, value: f64, cells: &Cells, row: usize, origin: Option<DType>) {
    _ = match (cells.spelling(row), origin) {
        (Some(own), _) if own.parse() == Ok(value) => text.write_str(own),
        (_, Some(DType::F16 | DType::BF16 | DType::F32)) => write!(text, "{:?}", value as f32),
        _ if origin != Some(DType::F64) && value.fract() == 0.0 && value.abs() < LARGE => {
            write!(text, "{value}")
        }
        _ => write!(text, "{value:?}"),
    };
}
