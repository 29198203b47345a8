//! Telling text from what only looks like it, and marking it so that it stays text.

use super::number::{in_single_quotes, looks_like_number, plain_number};
use super::options::USUAL_MISSING;
use crate::table::cells::parse_boolean;
use crate::table::time::Time;

/// Whether a spreadsheet or this reader would take the text for a formula, number, date, boolean or
/// missing value. Such text is written with a leading apostrophe, which is how spreadsheets mark
/// text.
pub(super) fn needs_apostrophe(text: &str) -> bool {
    let (is_quoted, text) = (text.starts_with('\''), text.trim_start_matches('\''));
    let bare = text.trim();
    (is_quoted && text.strip_suffix('\'').is_some_and(looks_like_number))
        || text.starts_with(['\t', '\r', '\n'])
        || bare.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || (bare.starts_with(|symbol: char| symbol.is_ascii_digit())
            && !bare.contains(|symbol: char| symbol.is_alphabetic() || symbol == '\''))
        || looks_like_number(bare)
        || plain_number(bare).is_some()
        || USUAL_MISSING.contains(&bare)
        || parse_boolean(bare).is_some()
        || Time::parse(bare).is_some()
}

pub(super) fn without_apostrophe(cell: &str) -> &str {
    let is_quoted_number = || in_single_quotes(cell).is_some_and(looks_like_number);
    cell.strip_prefix('\'')
        .filter(|text| needs_apostrophe(text) && !is_quoted_number())
        .unwrap_or(cell)
}

/// Whether a cell belongs in a column of numbers, even if it cannot be read as one.
pub(super) fn is_number(cell: &str) -> bool {
    without_apostrophe(cell) == cell
        && (plain_number(cell.trim()).is_some() || looks_like_number(cell))
}

/// Whether a cell is of the kind that people put where a number is missing, such as `?`, `--`,
/// `n.a.` or `#DIV/0!`.
pub(super) fn is_placeholder(cell: &str) -> bool {
    const WORDS: [&str; 9] =
        ["na", "nd", "nan", "nil", "none", "null", "missing", "unknown", "unk"];
    let letters = || cell.chars().filter(|symbol| symbol.is_alphanumeric());
    let is_word =
        |word: &&str| letters().map(|symbol| symbol.to_ascii_lowercase()).eq(word.chars());
    !cell.starts_with('\'')
        && (letters().next().is_none()
            || WORDS.iter().any(is_word)
            || (cell.starts_with('#') && cell.ends_with(['!', '?'])))
}
