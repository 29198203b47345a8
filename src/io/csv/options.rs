//! Options for reading CSV files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::progress::{Progress, Reporter};
use crate::io::choice::ColumnChoice;
use crate::table::conventions::Conventions;

pub(super) const USUAL_MISSING: [&str; 10] =
    ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"];

/// Options that override what the CSV reader would detect. If a file is ambiguous, the error names
/// the option to set.
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvOptions {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: u8,
    pub(super) has_header: Option<bool>,
    pub(super) has_decimal_commas: Option<bool>,
    /// The decimal mark of an earlier file, which decides if no cell of this one does.
    pub(super) had_decimal_commas: Option<bool>,
    pub(super) thousands: Option<char>,
    pub(super) encoding: Option<String>,
    pub(super) skipped_lines: BTreeSet<u64>,
    pub(super) choice: ColumnChoice,
    pub(super) keeps_empty_rows: Option<bool>,
    /// The `strftime` format of each column that has one.
    pub(super) formats: BTreeMap<String, String>,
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
            had_decimal_commas: None,
            thousands: None,
            encoding: None,
            skipped_lines: BTreeSet::new(),
            choice: ColumnChoice::default(),
            keeps_empty_rows: None,
            formats: BTreeMap::new(),
            missing: USUAL_MISSING.map(String::from).into(),
            labels: HashMap::new(),
            reporter: Reporter::default(),
        }
    }
}

impl CsvOptions {
    /// Creates options that leave the format to be detected from the start of the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the byte that separates cells. A space matches any run of spaces.
    #[doc(alias = "sep")]
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Sets the quote character. The default is `"`.
    #[doc(alias = "quotechar")]
    pub fn quote(self, quote: u8) -> Self {
        Self { quote, ..self }
    }

    /// Sets whether the first row holds the column names. Without a header, the columns are named
    /// `0`, `1` and so on.
    pub fn header(self, has_header: bool) -> Self {
        Self { has_header: Some(has_header), ..self }
    }

    /// Sets whether the decimal mark is a comma, as in `1,5`, instead of a point.
    #[doc(alias = "decimal")]
    pub fn decimal_comma(self, has_decimal_commas: bool) -> Self {
        Self { has_decimal_commas: Some(has_decimal_commas), ..self }
    }

    /// Sets the thousands separator. A space also matches no-break spaces.
    pub fn thousands(self, mark: char) -> Self {
        Self { thousands: Some(mark), ..self }
    }

    /// Sets the text encoding by its WHATWG label, such as `windows-1252`. By default, a file is
    /// read as UTF-8 unless it has a byte-order mark for another encoding.
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// Skips the rows on these lines, such as notes, units or totals. Lines are counted from 1.
    #[doc(alias = "skiprows")]
    pub fn skip_lines(mut self, lines: impl IntoIterator<Item = usize>) -> Self {
        self.skipped_lines.extend(lines.into_iter().map(|line| line as u64));
        self
    }

    /// Skips these columns. Their cells may hold anything, and are not stored.
    pub fn skip_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.choice.skip(names);
        self
    }

    /// Reads only these columns, in the file's order.
    #[doc(alias = "usecols")]
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.choice.keep_only(names);
        self
    }

    /// Sets whether a row of empty cells, such as `,,`, is kept as missing values or skipped as a
    /// spacer. By default, such a row is an error if data follows it.
    #[doc(alias = "skip_blank_lines")]
    pub fn keep_empty_rows(self, keeps: bool) -> Self {
        Self { keeps_empty_rows: Some(keeps), ..self }
    }

    /// Reads a column as dates or times in a `strftime` format, such as `%d/%m/%Y %H:%M`. ISO 8601
    /// needs no format.
    #[doc(alias = "parse_dates")]
    pub fn date_format(mut self, name: impl Into<String>, format: impl Into<String>) -> Self {
        self.formats.insert(name.into(), format.into());
        self
    }

    /// Sets the strings that mark a missing cell, replacing the defaults `NA`, `N/A`, `n/a`,
    /// `#N/A`, `<NA>`, `NaN`, `nan`, `NAN`, `null` and `NULL`. An empty cell is always missing.
    #[doc(alias = "keep_default_na")]
    pub fn missing(self, cells: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { missing: cells.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds strings that mark a missing cell, such as `?` or `-999`, to [the usual ones](Self::missing).
    #[doc(alias = "na_values")]
    pub fn also_missing(mut self, cells: impl IntoIterator<Item: Into<String>>) -> Self {
        self.missing.extend(cells.into_iter().map(Into::into));
        self
    }

    /// Reads these columns as text, whatever they look like.
    pub fn text_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        names.into_iter().for_each(|name| _ = self.labels.entry(name.into()).or_default());
        self
    }

    /// Reads a column as text, and gives its first codes to these labels, in order. Any other
    /// labels get later codes. Use this to make the codes of two files agree.
    #[doc(alias = "CategoricalDtype")]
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

    /// Calls `callback` during reading, with the number of bytes read so far.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// Options that read cells as those of an earlier file were read.
    pub(crate) fn following(earlier: Conventions) -> Self {
        let Conventions { missing, has_decimal_commas, thousands, formats } = earlier;
        // A point or a comma would force the other one to be the decimal mark.
        let thousands = thousands.filter(|mark| !matches!(mark, '.' | ','));
        Self {
            missing,
            had_decimal_commas: has_decimal_commas,
            thousands,
            formats,
            ..Self::default()
        }
    }

    pub(super) fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.missing.iter().any(|own| own.as_bytes() == cell)
    }

    pub(super) fn named_columns(&self) -> impl Iterator<Item = &String> {
        self.labels.keys().chain(self.formats.keys()).chain(self.choice.names())
    }
}
