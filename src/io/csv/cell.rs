//! What one cell says.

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

    /// The digits of a cell that is written as a whole number, if there are not too many.
    pub fn whole(self, cell: &[u8]) -> Option<Result<i128, ()>> {
        let mut room = [0; 64];
        let Some(plain) = self.plain(cell, &mut room) else { return Some(Err(())) };
        let plain = str::from_utf8(plain).ok()?;
        let (digits, fraction) = plain.split_once('.').unwrap_or((plain, ""));
        let is_whole =
            fraction.bytes().all(|digit| digit == b'0') && !digits.contains(char::is_alphabetic);
        is_whole.then(|| digits.parse().map_err(drop))
    }

    /// The cell with a decimal point, and no marks between its thousands.
    fn plain<'a>(self, cell: &[u8], room: &'a mut [u8; 64]) -> Option<&'a [u8]> {
        let ungrouped = match self.thousands {
            Some(mark) => Some(ungrouped(str::from_utf8(cell).ok()?, mark)?),
            None => None,
        };
        let cell = ungrouped.as_ref().map_or(cell, String::as_bytes);
        let plain = room.get_mut(..cell.len())?;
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

/// The text without `mark`, if each stands before exactly three digits of the whole part.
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

/// Whether `mark` in this cell could part thousands as well as decimals, as in `1.234`.
pub(super) fn is_two_faced(cell: &str, mark: char) -> bool {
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

/// Whether a spreadsheet, or our own reader, would take this text for a formula, a number, a date or a gap.
/// It is then written after an apostrophe, which is how spreadsheets mark text.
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

/// A cell as a message shows it.
pub(super) fn shown(cell: &str) -> String {
    const LONGEST: usize = 40;
    match cell.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &cell[..cut]),
        None => format!("{cell:?}"),
    }
}
