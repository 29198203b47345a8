//! Numbers as people write them: `1,234.5`, `1,5`, `US$3.00` or `7%`.

use crate::table::cells::{Cell, LARGE};

/// What stands around the digits of every cell in a column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Unit {
    before: String,
    after: String,
}

impl Unit {
    pub fn is_none(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn is_money(&self) -> bool {
        !self.is_none() && self.after != "%"
    }
}

fn is_currency(symbol: char) -> bool {
    "$¢£¤¥֏؋৳฿៛﷼＄￠￡￥￦".contains(symbol) || ('\u{20a0}'..='\u{20c0}').contains(&symbol)
}

/// A currency's sign, after up to three capitals that say whose it is.
fn is_money(text: &str) -> bool {
    text.strip_suffix(is_currency).is_some_and(|whose| {
        whose.len() <= 3 && whose.bytes().all(|byte| byte.is_ascii_uppercase())
    })
}

/// A cell taken apart into its sign, its unit, and its digits with their marks.
#[derive(Clone)]
pub(super) struct Amount<'a> {
    is_negative: bool,
    pub unit: Unit,
    pub digits: &'a str,
}

impl<'a> Amount<'a> {
    pub fn of(cell: &'a str) -> Option<Self> {
        let is_digit = |symbol: char| symbol.is_ascii_digit();
        let start = cell.find(|symbol| is_digit(symbol) || symbol == '.' || symbol == ',')?;
        let end = cell.rfind(is_digit).filter(|&last| last >= start)? + 1;
        let end = end + usize::from(cell[end..].starts_with('.'));
        let (mut before, mut after) = (cell[..start].trim(), cell[end..].trim());
        // Accountants put a negative amount of money in parentheses.
        let mut is_negative = before.contains('(') && after.ends_with(')');
        if is_negative {
            (before, after) = (before.trim_matches('(').trim(), after[..after.len() - 1].trim());
            (is_money(before) || is_money(after)).then_some(())?;
        } else if let Some(rest) =
            before.strip_prefix(['+', '-', '−']).or(before.strip_suffix(['+', '-', '−']))
        {
            (is_negative, before) = (!before.contains('+'), rest.trim());
        }
        let is_unit = match (before, after) {
            ("", "" | "%") => true,
            ("", money) | (money, "") => is_money(money),
            _ => false,
        };
        let unit = is_unit.then(|| Unit { before: before.into(), after: after.into() })?;
        Some(Self { is_negative, unit, digits: &cell[start..end] })
    }
}

/// How a column writes its numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Notation {
    pub has_decimal_commas: bool,
    /// The thousands separator, if it is known. Without it, only a cell that can be read in no
    /// other way may have one.
    pub thousands: Option<char>,
    pub unit: Unit,
}

impl Notation {
    pub fn decimal_mark(&self) -> char {
        if self.has_decimal_commas { ',' } else { '.' }
    }

    /// Whether a cell that Rust would parse means the same here.
    pub fn is_plain(&self) -> bool {
        !self.has_decimal_commas && self.thousands != Some('.') && self.unit.is_none()
    }

    /// Returns a number, or the digits of an integer too long for any type.
    pub fn read(&self, cell: &str) -> Option<Result<Cell<'static>, ()>> {
        let Some(Amount { is_negative, unit, digits }) = Amount::of(cell) else {
            return plain_number(cell)
                .filter(|value| !value.is_finite())
                .map(|value| Ok(Cell::Number(value)));
        };
        let mut plain = self.without_marks(digits)?;
        let mut value = plain_number(&plain)?;
        if unit != self.unit && !(unit.is_none() && value == 0.0) {
            return None;
        } else if unit.after == "%" {
            plain.push_str("e-2");
            value = plain_number(&plain).unwrap_or(value / 100.0);
        }
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let is_whole = whole.bytes().all(|byte| byte.is_ascii_digit())
            && fraction.bytes().all(|byte| byte == b'0');
        let sign = if is_negative { -1 } else { 1 };
        Some(match is_whole && value >= LARGE {
            true => whole.parse().map(|whole: i128| Cell::Large(sign * whole)).map_err(drop),
            false => Ok(Cell::Number(sign as f64 * value)),
        })
    }

    /// The digits with a point as their decimal mark, and no thousands separators.
    pub fn without_marks(&self, digits: &str) -> Option<String> {
        let ungrouped = match self.thousands.or_else(|| self.evident_separator(digits)) {
            Some(mark) => ungrouped(digits, mark)?,
            None => digits.to_owned(),
        };
        match self.has_decimal_commas {
            true => (!ungrouped.contains('.')).then(|| ungrouped.replace(',', ".")),
            false => Some(ungrouped),
        }
    }

    /// The thousands separator of a cell in which it can be nothing else.
    pub fn evident_separator(&self, digits: &str) -> Option<char> {
        let mark = digits.chars().find(|symbol| !symbol.is_ascii_digit())?;
        let has_decimals = digits.contains(self.decimal_mark());
        let is_evident = match mark {
            _ if mark == self.decimal_mark() => false,
            '\'' | '’' | '\u{a0}' | '\u{202f}' | '\u{2009}' => true,
            // Three points could be those of an IP address.
            '.' | ',' => {
                has_decimals
                    || (digits.matches(mark).count() > 1 && digits.matches('.').count() != 3)
            }
            ' ' => has_decimals,
            _ => false,
        };
        is_evident.then_some(mark).filter(|&mark| ungrouped(digits, mark).is_some())
    }
}

/// A number as a program writes it.
pub(super) fn plain_number(cell: &str) -> Option<f64> {
    let value: f64 = fast_float2::parse(cell).ok()?;
    // `1E999` is more likely a code than infinity.
    (!value.is_infinite() || !cell.contains(|symbol: char| symbol.is_ascii_digit()))
        .then_some(value)
}

/// Removes the thousands separator `mark`. Returns `None` unless the separators divide the integer
/// part into groups of three digits, or of two before the last as in India.
fn ungrouped(text: &str, mark: char) -> Option<String> {
    let is_mark = |symbol: char| symbol == mark || (mark.is_whitespace() && symbol.is_whitespace());
    let groups: Vec<&str> = text.split(is_mark).collect();
    let digits = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count();
    let [first, middle @ .., last] = &groups[..] else { return Some(text.to_owned()) };
    let have = |len: usize| middle.iter().all(|group| group.len() == len && digits(group) == len);
    let is_grouped = (1..=3).contains(&first.len())
        && digits(first) == first.len()
        && !first.starts_with('0')
        && (have(3) || (mark == ',' && first.len() < 3 && have(2)))
        && digits(last) == 3;
    is_grouped.then(|| groups.concat())
}

/// Whether `mark` in these digits could be either a thousands separator or a decimal mark, as in
/// `1.234`.
pub(super) fn is_ambiguous_mark(digits: &str, mark: char) -> bool {
    digits.contains(mark)
        && ungrouped(digits, mark).is_some_and(|plain| plain.parse::<i64>().is_ok())
}

pub(super) fn in_single_quotes(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'')?.strip_suffix('\'')
}

/// Whether a person would read a number here, in any notation, such as `1,234.5`, `$3` or `(2.5)`.
pub(super) fn looks_like_number(cell: &str) -> bool {
    let inner = in_single_quotes(cell).unwrap_or(cell);
    let digits = Amount::of(inner).map_or_else(
        || {
            inner.trim_matches(|symbol: char| {
                symbol.is_whitespace() || is_currency(symbol) || "+-−()%".contains(symbol)
            })
        },
        |amount| amount.digits,
    );
    let is_part = |symbol: char| {
        symbol.is_ascii_digit() || symbol.is_whitespace() || ".,'’eE+-".contains(symbol)
    };
    if !digits.contains(|symbol: char| symbol.is_ascii_digit()) || !digits.chars().all(is_part) {
        return false;
    }
    let fits = |(thousands, has_decimal_commas)| {
        let notation = Notation { has_decimal_commas, thousands, unit: Unit::default() };
        notation.without_marks(digits).is_some_and(|plain| plain_number(&plain).is_some())
    };
    let notations = [None, Some(','), Some('.'), Some(' ')]
        .into_iter()
        .flat_map(|mark| [(mark, false), (mark, true)]);
    plain_number(digits).is_some()
        || (digits.contains(|symbol: char| !symbol.is_ascii_digit() && symbol != '-')
            && notations.into_iter().any(fits))
}
