//! Parses and classifies single cells.

use super::options::USUAL_MISSING;

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Notation {
    pub has_decimal_commas: bool,
    pub thousands: Option<char>,
}

impl Notation {
    #[inline]
    pub fn number(self, cell: &[u8]) -> Option<f64> {
        let value: f64 = match self {
            Self { has_decimal_commas: false, thousands: None } => fast_float2::parse(cell).ok()?,
            _ => fast_float2::parse(self.plain(cell, &mut [0; 64])?).ok()?,
        };
        // `1E999` is more likely a code than infinity.
        (!value.is_infinite() || !cell.iter().any(u8::is_ascii_digit)).then_some(value)
    }

    /// Parses a cell as an exact integer. Returns `None` if it is not written as an integer, and
    /// `Some(Err(()))` if it has too many digits.
    pub fn whole(self, cell: &[u8]) -> Option<Result<i128, ()>> {
        let mut buffer = [0; 64];
        let Some(plain) = self.plain(cell, &mut buffer) else { return Some(Err(())) };
        let plain = str::from_utf8(plain).ok()?;
        let (digits, fraction) = plain.split_once('.').unwrap_or((plain, ""));
        let is_whole =
            fraction.bytes().all(|digit| digit == b'0') && !digits.contains(char::is_alphabetic);
        is_whole.then(|| digits.parse().map_err(drop))
    }

    /// Copies the cell into `buffer` with a point as the decimal mark and no thousands separators.
    fn plain<'a>(self, cell: &[u8], buffer: &'a mut [u8; 64]) -> Option<&'a [u8]> {
        let ungrouped = match self.thousands {
            Some(mark) => Some(ungrouped(str::from_utf8(cell).ok()?, mark)?),
            None => None,
        };
        let cell = ungrouped.as_ref().map_or(cell, String::as_bytes);
        let plain = buffer.get_mut(..cell.len())?;
        for (slot, &byte) in plain.iter_mut().zip(cell) {
            *slot = match byte {
                b'.' if self.has_decimal_commas => return None,
                b',' if self.has_decimal_commas => b'.',
                _ => byte,
            };
        }
        Some(plain)
    }
}

/// Removes the thousands separator `mark`. Returns `None` unless the separators divide the integer
/// part into valid groups of three digits.
fn ungrouped(text: &str, mark: char) -> Option<String> {
    let is_mark = |symbol: char| symbol == mark || (mark == ' ' && symbol.is_whitespace());
    let groups: Vec<&str> = text.split(is_mark).collect();
    let digits = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count();
    let [first, middle @ .., last] = &groups[..] else { return Some(text.to_owned()) };
    let first = first.trim_start_matches(['+', '-']);
    let is_grouped = (1..=3).contains(&first.len())
        && digits(first) == first.len()
        && !first.starts_with('0')
        && middle.iter().all(|group| group.len() == 3 && digits(group) == 3)
        && digits(last) == 3;
    is_grouped.then(|| groups.concat())
}

/// Whether `mark` in this cell could be either a thousands separator or a decimal mark, as in
/// `1.234`.
pub(super) fn is_ambiguous_mark(cell: &str, mark: char) -> bool {
    ungrouped(cell, mark).is_some_and(|plain| plain.parse::<i64>().is_ok())
}

fn in_single_quotes(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'')?.strip_suffix('\'')
}

/// Whether a person would read a number here, such as `1,234.5`, `$3`, `(2.5)` or `7%`.
pub(super) fn looks_like_number(cell: &str) -> bool {
    let core = in_single_quotes(cell)
        .unwrap_or(cell)
        .trim_matches(|symbol: char| symbol.is_whitespace() || "+-−()%$€£¥".contains(symbol));
    let mut notations =
        [None, Some(','), Some('.'), Some(' '), Some('\'')].into_iter().flat_map(|thousands| {
            [false, true].map(|has_decimal_commas| Notation { has_decimal_commas, thousands })
        });
    core.contains(|symbol: char| symbol.is_ascii_digit())
        && notations.any(|notation| notation.number(core.as_bytes()).is_some())
}

/// Whether a spreadsheet or this reader would take the text for a formula, number, date, boolean or
/// missing value. Such text is written with a leading apostrophe, which is how spreadsheets mark
/// text.
pub(super) fn needs_apostrophe(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let bare = text.trim();
    text.starts_with(['\t', '\r', '\n'])
        || bare.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || (bare.starts_with(|symbol: char| symbol.is_ascii_digit())
            && !bare.contains(|symbol: char| symbol.is_alphabetic() || symbol == '\''))
        || looks_like_number(bare)
        || Notation::default().number(bare.as_bytes()).is_some()
        || USUAL_MISSING.contains(&bare)
        || ["true", "false"].iter().any(|word| bare.eq_ignore_ascii_case(word))
}

pub(super) fn without_apostrophe(cell: &str) -> &str {
    let is_quoted_number = in_single_quotes(cell).is_some_and(looks_like_number);
    cell.strip_prefix('\'')
        .filter(|text| needs_apostrophe(text) && !is_quoted_number)
        .unwrap_or(cell)
}

/// Quotes and truncates a cell for an error message.
pub(super) fn shown(cell: &str) -> String {
    const LONGEST: usize = 40;
    match cell.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &cell[..cut]),
        None => format!("{cell:?}"),
    }
}
