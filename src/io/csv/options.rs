//! What a user can say about a CSV file that the file does not.

use std::collections::{BTreeSet, HashMap};

use crate::base::progress::{Progress, Reporter};

pub(super) const USUAL_MISSING: [&str; 10] =
    ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"];

/// Settles what a CSV file leaves open. An error names the option that it needs.
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvOptions {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: u8,
    pub(super) has_header: Option<bool>,
    pub(super) has_decimal_commas: Option<bool>,
    pub(super) thousands: Option<char>,
    pub(super) encoding: Option<String>,
    pub(super) skipped_lines: BTreeSet<u64>,
    pub(super) skipped_columns: BTreeSet<String>,
    pub(super) missing: Vec<String>,
    /// The text columns, with the labels that are known.
    pub(super) labels: HashMap<String, Vec<String>>,
    pub(super) reporter: Reporter,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: b'"',
            has_header: None,
            has_decimal_commas: None,
            thousands: None,
            encoding: None,
            skipped_lines: BTreeSet::new(),
            skipped_columns: BTreeSet::new(),
            missing: USUAL_MISSING.map(String::from).into(),
            labels: HashMap::new(),
            reporter: Reporter::default(),
        }
    }
}

impl CsvOptions {
    /// Everything is taken from the start of the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// What separates cells. A space stands for any run of spaces.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// What encloses a cell, if not `"`.
    pub fn quote(self, quote: u8) -> Self {
        Self { quote, ..self }
    }

    /// Whether the first row has the names. Without one, the columns are named `0`, `1` and so on.
    pub fn header(self, has_header: bool) -> Self {
        Self { has_header: Some(has_header), ..self }
    }

    /// Whether one and a half is `1,5`, not `1.5`.
    pub fn decimal_comma(self, has_decimal_commas: bool) -> Self {
        Self { has_decimal_commas: Some(has_decimal_commas), ..self }
    }

    /// The mark between groups of three digits. A space stands for the no-break ones too.
    pub fn thousands(self, mark: char) -> Self {
        Self { thousands: Some(mark), ..self }
    }

    /// The encoding by its name on the web, such as `windows-1252`. Without it a file is UTF-8, or what its
    /// byte-order mark says.
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// Leaves out the rows on these lines, counted from 1: notes, a row of units, or totals.
    pub fn skip_lines(mut self, lines: impl IntoIterator<Item = usize>) -> Self {
        self.skipped_lines.extend(lines.into_iter().map(|line| line as u64));
        self
    }

    /// Leaves out these columns. Their cells may hold anything, and take no memory.
    pub fn skip_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.skipped_columns.extend(names.into_iter().map(Into::into));
        self
    }

    /// The cells that are missing, besides empty ones. They replace `NA`, `N/A`, `n/a`, `#N/A`, `<NA>`,
    /// `NaN`, `nan`, `NAN`, `null` and `NULL`.
    pub fn missing(self, cells: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { missing: cells.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads these columns as text, whatever they look like.
    pub fn text_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        names.into_iter().for_each(|name| _ = self.labels.entry(name.into()).or_default());
        self
    }

    /// Gives a text column's first codes to these labels, so that two files agree. Others get later codes.
    pub fn labels(
        mut self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        self.labels.insert(
            name.into(),
            labels.into_iter().map(|label| label.as_ref().to_owned()).collect(),
        );
        self
    }

    /// Calls `callback` with the bytes read, as the reading goes on.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }
}
