//! Turning rows into columns, strictly by the schema.

use std::collections::HashMap;
use std::io::{self, Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::cell::{shown, without_apostrophe};
use super::rows::Rows;
use super::sample::{Sample, read_start};
use super::schema::{Kind, NOT_UTF8, Schema, fault, is_number, not_a_number};
use super::{CsvOptions, source};
use crate::io::fault::invalid;
use crate::io::table::column::{Column, LARGE, Numbers, sort_labels};
use crate::io::table::{Origin, Table};

/// The labels of a text column so far. Later chunks keep their codes.
#[derive(Default)]
struct Labels {
    by_code: Vec<String>,
    codes: HashMap<String, i64>,
}

impl Labels {
    fn code(&mut self, label: &str) -> i64 {
        self.codes.get(label).copied().unwrap_or_else(|| {
            self.codes.insert(label.to_owned(), self.by_code.len() as i64);
            self.by_code.push(label.to_owned());
            self.by_code.len() as i64 - 1
        })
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
    pub schema: Schema,
    missing: Vec<String>,
    /// Whether something that reads as a number, such as `-999`, is listed as missing.
    has_missing_numbers: bool,
    labels: Vec<Labels>,
}

impl Reader {
    pub fn open(path: &Path, options: &CsvOptions) -> io::Result<Self> {
        let mut text = source::open(path, options)?;
        let (start, whole) = read_start(&mut text)?;
        let sample = Sample::new(&start[..whole], options);
        if sample.rows.is_empty() {
            // An open quote may be why.
            Rows::new(&start[..whole], sample.delimiter, options).advance()?;
        }
        let schema = Schema::new(&sample, options)?;
        let known = |name: &String| {
            let mut labels = Labels::default();
            options.labels.get(name).into_iter().flatten().for_each(|label| _ = labels.code(label));
            labels
        };
        Ok(Self {
            rows: Rows::new(Cursor::new(start).chain(text), sample.delimiter, options),
            has_missing_numbers: options
                .missing
                .iter()
                .any(|cell| schema.notation.number(cell.as_bytes()).is_some_and(|x| !x.is_nan())),
            missing: options.missing.clone(),
            labels: schema.names.iter().map(known).collect(),
            schema,
        })
    }

    /// The next rows, up to `most`.
    pub fn read(&mut self, most: usize, path: &Path) -> io::Result<Table> {
        let mut columns: Vec<Cells> = self.schema.names.iter().map(|_| Cells::default()).collect();
        let known: Vec<usize> = self.labels.iter().map(|labels| labels.by_code.len()).collect();
        let (mut origin, mut rows, mut next_line) =
            (Origin { path: path.to_owned(), jumps: Vec::new() }, 0, 0);
        while rows < most && self.rows.advance()? {
            let line = self.rows.line;
            if line > self.schema.last_heading_line {
                self.take_row(&mut columns)?;
                origin.jumps.extend((line != next_line).then_some((rows, line)));
                (rows, next_line) = (rows + 1, line + 1);
            }
        }
        let finish = |(at, Cells { numbers, mut codes }): (usize, Cells)| {
            if self.schema.kinds[at] != Kind::Text {
                // It has been handed out as numbers, so it must stay so.
                self.schema.kinds[at] = Kind::Numbers;
                return Arc::new(Column::Numbers(numbers));
            }
            let Labels { by_code, codes: by_label } = &mut self.labels[at];
            sort_labels(by_code, known[at], &mut codes);
            by_label.extend(by_code.iter().cloned().zip(0..).skip(known[at]));
            Arc::new(Column::Text { codes, labels: by_code.clone() })
        };
        let columns = columns.into_iter().enumerate().map(finish).collect();
        Ok(Table {
            names: self.schema.names.clone(),
            columns,
            rows,
            origin: Some(Arc::new(origin)),
        })
    }

    fn take_row(&mut self, columns: &mut [Cells]) -> io::Result<()> {
        let (line, notation) = (self.rows.line, self.schema.notation);
        let is_missing =
            |cell: &[u8]| cell.is_empty() || self.missing.iter().any(|own| own.as_bytes() == cell);
        let ragged = |column: usize| {
            invalid(format!(
                "line {line}, column {}: the row has {} cells, and the table has {}; mend it, or give `CsvOptions::delimiter` or `skip_lines([{line}])`",
                column + 1,
                self.rows.cells().count(),
                self.labels.len(),
            ))
        };
        let mut cells = self.rows.cells();
        let mut texts = Vec::new();
        for (at, (column, kind)) in columns.iter_mut().zip(&mut self.schema.kinds).enumerate() {
            let cell = cells.next().ok_or_else(|| ragged(at))?;
            let refuse =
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
                            refuse(&format!(
                                "{cell} has too many digits for a number; read the column with `CsvOptions::text_columns`"
                            ))
                        };
                        exact.push((values.len(), whole.map_err(too_long)?));
                    }
                    if !value.is_nan() {
                        *kind = Kind::Numbers;
                    }
                    values.push(value);
                }
                None if is_missing(cell) && *kind == Kind::Text => column.codes.push(-1),
                None if is_missing(cell) => values.push(f64::NAN),
                None => {
                    let text = str::from_utf8(cell).map_err(|_| refuse(NOT_UTF8))?;
                    if *kind == Kind::Numbers || (*kind == Kind::Unknown && is_number(text)) {
                        return Err(refuse(&not_a_number(text, line)));
                    }
                    column.codes.extend(std::mem::take(values).iter().map(|_| -1));
                    *kind = Kind::Text;
                    texts.push((at, text));
                }
            }
        }
        if let Some(extra) = cells.position(|cell| !cell.is_empty()) {
            return Err(ragged(columns.len() + extra));
        }
        texts.into_iter().for_each(|(at, text)| {
            columns[at].codes.push(self.labels[at].code(without_apostrophe(text)))
        });
        Ok(())
    }
}
