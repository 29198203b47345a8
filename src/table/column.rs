//! One column of a table: a list of segments, each a part of what one thread of a reader produced.
//!
//! Segments are never copied into one buffer. Whatever reads a column walks through them, and asks
//! each cell for the form that it needs, so segments may differ in how they hold their cells.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::cells::{Cell, Cells, MISSING, parse_boolean};
use super::numbering::{Numbered, Numbering};
use super::time::{Time, TimeForm};
use crate::base::dtype::DType;

/// What a column of a [`Table`](super::Table) holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Integers or floats.
    Number,
    /// Labels, such as names of cities.
    Text,
    /// `true` and `false`.
    Boolean,
    /// Dates, or dates with times of day.
    Time,
}

/// A column's kind, with the form of its times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    Text,
    Boolean,
    Time(TimeForm),
}

impl Kind {
    pub fn public(self) -> ColumnKind {
        match self {
            Self::Number => ColumnKind::Number,
            Self::Text => ColumnKind::Text,
            Self::Boolean => ColumnKind::Boolean,
            Self::Time(_) => ColumnKind::Time,
        }
    }

    fn of(cell: Cell) -> Option<Self> {
        Some(match cell {
            Cell::Missing => return None,
            Cell::Number(_) | Cell::Large(_) => Self::Number,
            Cell::Time(time) => Self::Time(time.form),
            Cell::Text(text) if parse_boolean(text).is_some() => Self::Boolean,
            Cell::Text(text) => Time::parse(text).map_or(Self::Text, |time| Self::Time(time.form)),
        })
    }

    /// The kind of a column with cells of both kinds. Times with and without a zone do not compare.
    fn joined(self, other: Self) -> Self {
        match (self, other) {
            (Self::Time(a), Self::Time(b)) if a.max(b) != TimeForm::Utc => Self::Time(a.max(b)),
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub cells: Arc<Cells>,
    pub range: Range<usize>,
}

/// A cell that could not be converted: its row, and what to say after its text.
pub(crate) type Misfit = (usize, String);

/// What a reader knows of a column before it has the cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Field {
    /// `None` for a column of text that may turn out to hold only booleans, or only times.
    pub kind: Option<Kind>,
    /// The type that the numbers had in their source, unless they were written as text.
    pub origin: Option<DType>,
    /// Whether the times came in nanoseconds, so that any chunk may need those.
    pub has_nanos: bool,
    /// The codes of the labels, which all chunks of one file share.
    pub numbering: OnceLock<Arc<Numbering>>,
}

impl Field {
    pub fn of(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    /// `tick` is the source's unit, in nanoseconds.
    pub fn of_times(form: TimeForm, tick: i128) -> Self {
        Self { has_nanos: tick == 1, ..Self::of(Kind::Time(form)) }
    }

    pub fn of_numbers(origin: DType) -> Self {
        Self { origin: Some(origin), ..Self::of(Kind::Number) }
    }
}

#[derive(Debug)]
pub(crate) struct Column {
    pub field: Field,
    /// Each segment, with the row at which it starts.
    segments: Vec<(usize, Segment)>,
    detected: OnceLock<Kind>,
    pub(super) numbered: OnceLock<Numbered>,
}

impl Column {
    pub fn new(field: Field, segments: impl IntoIterator<Item = Segment>) -> Self {
        let place = |end: &mut usize, segment: Segment| {
            Some((std::mem::replace(end, *end + segment.range.len()), segment))
        };
        let segments = segments.into_iter().scan(0, place).collect();
        Self { field, segments, detected: OnceLock::new(), numbered: OnceLock::new() }
    }

    pub fn of(field: Field, cells: Cells) -> Self {
        Self::new(field, [Segment { range: 0..cells.len(), cells: Arc::new(cells) }])
    }

    pub fn len(&self) -> usize {
        self.segments.last().map_or(0, |(start, last)| start + last.range.len())
    }

    pub fn is_numeric(&self) -> bool {
        self.field.kind == Some(Kind::Number)
    }

    /// Telling times from text takes a look at every label, so it waits until someone asks.
    pub fn kind(&self) -> Kind {
        self.field.kind.unwrap_or_else(|| *self.detected.get_or_init(|| self.detect()))
    }

    fn detect(&self) -> Kind {
        let is_marked = |cells: &Cells| matches!(cells, Cells::Text(text) if text.is_marked);
        if self.segments.iter().any(|(_, segment)| is_marked(&segment.cells)) {
            return Kind::Text;
        }
        let mut all: Option<Kind> = None;
        let kind_of = |cell: Cell| match Kind::of(cell) {
            Some(Kind::Text) => Err(String::new()),
            kind => Ok(kind),
        };
        let join = |kind: Option<Kind>| all = all.into_iter().chain(kind).reduce(Kind::joined);
        self.map(0..self.len(), kind_of, join).ok().and(all).unwrap_or(Kind::Text)
    }

    /// The parts of the segments that hold these rows, each with the row at which it starts.
    pub fn parts(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, &Arc<Cells>, Range<usize>)> {
        let first = self.segments.partition_point(|(start, _)| *start <= rows.start);
        let overlapping =
            self.segments[first.saturating_sub(1)..].iter().take_while(move |at| at.0 < rows.end);
        overlapping.map(move |(start, Segment { cells, range })| {
            let (from, to) = (rows.start.max(*start), rows.end.min(start + range.len()));
            (from, cells, range.start + from - start..range.start + to - start)
        })
    }

    pub fn narrowed(&self, rows: Range<usize>) -> Self {
        let parts =
            self.parts(rows).map(|(_, cells, range)| Segment { cells: cells.clone(), range });
        Self::new(self.field.clone(), parts)
    }

    pub fn label(&self, row: usize) -> Option<Cow<'_, str>> {
        let (_, cells, mut range) = self.parts(row..row + 1).next()?;
        cells.label(range.next()?, self.field.origin)
    }

    /// The [label](Cells::label) of each cell.
    pub fn labels(&self) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        let parts = self.parts(0..self.len());
        parts.flat_map(|(_, cells, range)| range.map(|row| cells.label(row, self.field.origin)))
    }

    /// Whether the cells' text is only one way to spell them, as for booleans, times, and numbers that
    /// never were text.
    pub fn is_typed(&self) -> bool {
        self.field.origin.is_some() || matches!(self.kind(), Kind::Boolean | Kind::Time(_))
    }

    /// The first row whose cell is not missing.
    pub fn first_filled(&self) -> Option<usize> {
        self.position(|cell| !matches!(cell, Cell::Missing))
    }

    /// The first row whose cell passes a test.
    pub fn position(&self, test: impl Fn(Cell) -> bool) -> Option<usize> {
        self.parts(0..self.len()).find_map(|(start, cells, mut range)| {
            range.position(|row| test(cells.get(row))).map(|at| start + at)
        })
    }

    /// Converts each cell of these rows, and passes the results to `emit` in order. A label that
    /// many cells share is converted once.
    #[inline]
    pub fn map<'a, R: Copy>(
        &'a self,
        rows: Range<usize>,
        convert: impl Fn(Cell<'a>) -> Result<R, String>,
        mut emit: impl FnMut(R),
    ) -> Result<(), Misfit> {
        for (start, cells, range) in self.parts(rows) {
            let mut rows = range.clone().zip(start..);
            match &**cells {
                Cells::Numbers(numbers) => rows.try_for_each(|(at, row)| {
                    convert(numbers.get(at)).map(&mut emit).map_err(|why| (row, why))
                })?,
                Cells::Text(text) if text.labels.len() < range.len() => {
                    let mut known = vec![None; text.labels.len() + 1];
                    for (at, row) in rows {
                        let code = text.codes[at];
                        let slot = &mut known[if code == MISSING { 0 } else { code as usize + 1 }];
                        let fresh = || convert(text.cell(code)).map_err(|why| (row, why));
                        emit(*slot.insert(slot.map_or_else(fresh, Ok)?));
                    }
                }
                _ => rows.try_for_each(|(at, row)| {
                    convert(cells.get(at)).map(&mut emit).map_err(|why| (row, why))
                })?,
            }
        }
        Ok(())
    }
}
