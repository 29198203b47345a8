//! A run of one column's cells, as a reader produces it.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::time::Time;
use crate::base::dtype::{DType, Real};
use crate::base::fallible::{self, AllocationFailed};

/// From this magnitude (2^53) upwards, `f64` cannot represent every integer.
pub(crate) const LARGE: f64 = (1_u64 << 53) as f64;

/// The code of a missing cell.
pub(crate) const MISSING: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) enum Cells {
    Numbers(Numbers),
    /// Numbers that came as `f32`, which would take twice the memory as `f64`.
    Floats(Vec<f32>),
    Text(Text),
    Times(Vec<Option<Time>>),
}

/// One cell of any kind.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Missing,
    Number(f64),
    /// An integer whose magnitude is at least [`LARGE`].
    Large(i128),
    Text(&'a str),
    Time(Time),
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.values.len(),
            Self::Floats(floats) => floats.len(),
            Self::Text(text) => text.codes.len(),
            Self::Times(times) => times.len(),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) => numbers.get(row),
            Self::Floats(floats) if floats[row].is_nan() => Cell::Missing,
            Self::Floats(floats) => Cell::Number(floats[row].into()),
            Self::Text(text) => text.cell(text.codes[row]),
            Self::Times(times) => times[row].map_or(Cell::Missing, Cell::Time),
        }
    }

    /// The text of a number that was not written in its shortest form.
    pub fn spelling(&self, row: usize) -> Option<&str> {
        let Self::Numbers(numbers) = self else { return None };
        Some(numbers.spellings.get(numbers.spelled_rows.binary_search(&(row as u32)).ok()?))
    }

    /// The cell as its file wrote it, or else in its shortest form. `origin` is the type that a
    /// number came from.
    pub fn label(&self, row: usize, origin: Option<DType>) -> Option<Cow<'_, str>> {
        if let Some(spelling) = self.spelling(row) {
            return Some(spelling.into());
        }
        let is_single = matches!(origin, Some(DType::F16 | DType::BF16 | DType::F32));
        Some(match self.get(row) {
            Cell::Missing => return None,
            Cell::Number(value) if is_single => (value as f32).to_string().into(),
            Cell::Number(value) => value.to_string().into(),
            Cell::Large(whole) => whole.to_string().into(),
            Cell::Text(text) => text.into(),
            Cell::Time(time) => time.to_string().into(),
        })
    }
}

/// Many strings in one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, at: usize) -> &str {
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|at| self.get(at))
    }

    #[inline]
    pub fn push(&mut self, text: &str) -> Result<(), AllocationFailed> {
        self.text.try_reserve(text.len()).map_err(|_| AllocationFailed(2 * self.text.len()))?;
        self.text.push_str(text);
        fallible::push(&mut self.ends, self.text.len())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Numbers {
    /// NaN where a cell is missing.
    pub values: Vec<f64>,
    /// The row and exact value of each integer whose magnitude is at least [`LARGE`], by row.
    pub exact: Vec<(usize, i128)>,
    /// The cells that were not written in their shortest form, such as `007`. As categories, they
    /// differ from other spellings of the same number.
    pub spelled_rows: Vec<u32>,
    pub spellings: Strings,
}

impl Numbers {
    /// Converts elements, of which `None` is a missing one.
    pub fn of<T: Real>(
        elements: impl ExactSizeIterator<Item = Option<T>>,
    ) -> Result<Self, AllocationFailed> {
        let mut numbers = Self { values: fallible::list(elements.len())?, ..Self::default() };
        let mut outcome = Ok(());
        numbers.values.extend(elements.enumerate().map(|(row, element)| {
            let value = element.and_then(|x| x.to_f64()).unwrap_or(f64::NAN);
            if matches!(T::DTYPE, DType::I64 | DType::U64)
                && value.abs() >= LARGE
                && let Some(whole) = element.and_then(|x| x.to_i128())
            {
                outcome = outcome.and(fallible::push(&mut numbers.exact, (row, whole)));
            }
            value
        }));
        outcome.map(|()| numbers)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'static> {
        match self.values[row] {
            value if value.abs() < LARGE => Cell::Number(value),
            value if value.is_nan() => Cell::Missing,
            value => self
                .exact
                .binary_search_by_key(&row, |entry| entry.0)
                .map_or(Cell::Number(value), |at| Cell::Large(self.exact[at].1)),
        }
    }
}

/// Cells as positions in a list of labels. The list may repeat a label, or hold one that no cell
/// has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub codes: Vec<u32>,
    pub labels: Strings,
    /// Whether the source marked a cell as text, so that it is no date or boolean.
    pub is_marked: bool,
}

impl Text {
    #[inline]
    pub fn cell(&self, code: u32) -> Cell<'_> {
        if code == MISSING { Cell::Missing } else { Cell::Text(self.labels.get(code as usize)) }
    }

    /// Booleans are held as text, so that they can serve as categories too.
    pub fn of_booleans(
        cells: impl ExactSizeIterator<Item = Option<bool>>,
    ) -> Result<Self, AllocationFailed> {
        let mut text = Self { codes: fallible::list(cells.len())?, ..Self::default() };
        text.codes.extend(cells.map(|cell| cell.map_or(MISSING, u32::from)));
        text.labels.push("false")?;
        text.labels.push("true").map(|()| text)
    }
}

pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// Builds a [`Text`] whose labels are distinct.
#[derive(Clone, Default)]
pub(crate) struct TextBuilder {
    pub text: Text,
    /// Each label's code, and enough of its hash to move it when the table grows.
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// hashbrown takes bits from both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl TextBuilder {
    /// Returns the code of a label that has been added. It takes bytes, so that a reader need check
    /// only new labels for UTF-8.
    #[inline]
    pub fn find(&self, label: &[u8]) -> Option<u32> {
        let hash = self.hasher.hash_one(label) as u32;
        let is_same = |&(code, own): &(u32, u32)| {
            own == hash && self.text.labels.get(code as usize).as_bytes() == label
        };
        self.index.find(widened(hash), is_same).map(|entry| entry.0)
    }

    /// Adds a label that [`find`](Self::find) did not find.
    pub fn add(&mut self, label: &str) -> Result<u32, AllocationFailed> {
        let too_many = AllocationFailed(16 * self.index.len());
        let code = u32::try_from(self.text.labels.len()).ok().filter(|&code| code != MISSING);
        let (code, hash) = (code.ok_or(too_many)?, self.hasher.hash_one(label.as_bytes()) as u32);
        self.index.try_reserve(1, |entry| widened(entry.1)).map_err(|_| too_many)?;
        self.text.labels.push(label)?;
        self.index.insert_unique(widened(hash), (code, hash), |entry| widened(entry.1));
        Ok(code)
    }

    /// The code of a label, which is added if it is new. An empty label is a missing cell.
    #[inline]
    pub fn code(&mut self, label: &str) -> Result<u32, AllocationFailed> {
        if label.is_empty() {
            return Ok(MISSING);
        }
        self.find(label.as_bytes()).map_or_else(|| self.add(label), Ok)
    }

    /// Adds a cell for a reader, and returns false if it is not UTF-8. Once it is clear that hardly any
    /// cell repeats, as in a column of ids, this stops looking, so its labels may not be distinct.
    #[inline]
    pub fn push_bytes(&mut self, label: &[u8]) -> Result<bool, AllocationFailed> {
        const TRIAL_LABELS: usize = 256;
        let labels = self.text.labels.len();
        let is_looking = labels < TRIAL_LABELS || 8 * labels < 7 * self.text.codes.len();
        let known = if is_looking { self.find(label) } else { None };
        let code = match known.ok_or_else(|| str::from_utf8(label)) {
            Ok(code) => code,
            Err(Err(_)) => return Ok(false),
            Err(Ok(label)) if is_looking || label.is_empty() => self.code(label)?,
            Err(Ok(label)) => self.text.labels.push(label).map(|()| labels as u32)?,
        };
        fallible::push(&mut self.text.codes, code).map(|()| true)
    }

    #[inline]
    pub fn push(&mut self, label: &str) -> Result<(), AllocationFailed> {
        let code = self.code(label)?;
        fallible::push(&mut self.text.codes, code)
    }
}
