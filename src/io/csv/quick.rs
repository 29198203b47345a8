//! Reads the cells that most files are made of: plain numbers, with nothing around them.
//!
//! The length of a number changes from cell to cell, so a loop over its digits mispredicts a branch
//! nearly every time. Short numbers are instead read eight bytes at a time, with no such branch.

use super::rows::Cursor;
use crate::table::cells::LARGE;

/// A fraction with more characters than this is a measurement and not a code, so its spelling is not
/// kept.
pub(super) const MAX_SPELLED_FRACTION: usize = 15;

const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];

pub(super) struct Number {
    pub value: f64,
    pub len: usize,
    /// Whether printing the value gives the cell's text, so that the text need not be kept.
    pub is_shortest: bool,
}

/// Reads the cell at the cursor if it is a finite number below 2^53, and nothing else.
#[inline(always)]
pub(super) fn number(cursor: &Cursor) -> Option<Number> {
    let rest = &cursor.text[cursor.at..];
    let is_whole_cell =
        |number: &Number| rest.get(number.len).is_some_and(|&byte| cursor.dialect.ends_cell(byte));
    rest.first_chunk()
        .and_then(short_number)
        .filter(is_whole_cell)
        .or_else(|| long_number(rest).filter(is_whole_cell))
}

/// One to seven digits, as the values of the first bytes of a word.
#[derive(Clone, Copy)]
struct Digits {
    word: u64,
    count: usize,
}

impl Digits {
    #[inline(always)]
    fn at_start_of(bytes: &[u8]) -> Option<Self> {
        const EACH: u64 = 0x0101_0101_0101_0101;
        // Each digit becomes its value. Any other byte is then above 9, and adding 0x76 sets its
        // top bit.
        let word = u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH * 0x30);
        let others = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
        let count = others.trailing_zeros() as usize / 8;
        (1..8).contains(&count).then_some(Self { word, count })
    }

    /// Neighbouring digits are joined into pairs, the pairs into fours, and those into one number.
    #[inline(always)]
    fn value(self) -> u64 {
        let digits = self.word << (64 - 8 * self.count);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }
}

/// A number with up to seven digits on each side of its point.
#[inline(always)]
fn short_number(bytes: &[u8; 24]) -> Option<Number> {
    let sign = usize::from(bytes[0] == b'-');
    let whole = Digits::at_start_of(&bytes[sign..])?;
    let mut len = sign + whole.count;
    let mut is_shortest = (bytes[sign] != b'0') | (whole.count == 1);
    let value = if bytes[len] == b'.' {
        let fraction = Digits::at_start_of(&bytes[len + 1..])?;
        len += 1 + fraction.count;
        is_shortest &= (bytes[len - 1] != b'0') | (len > MAX_SPELLED_FRACTION);
        // Both operands are exact, so the quotient is correctly rounded.
        let scale = POWERS_OF_TEN[fraction.count];
        (whole.value() * scale + fraction.value()) as i64 as f64 / scale as i64 as f64
    } else {
        whole.value() as i64 as f64
    };
    Some(Number { value: f64::from_bits(value.to_bits() | (sign as u64) << 63), len, is_shortest })
}

#[inline(always)]
fn long_number(bytes: &[u8]) -> Option<Number> {
    let (value, len) =
        fast_float2::parse_partial::<f64, _>(bytes).ok().filter(|found| found.0.abs() < LARGE)?;
    let digits = &bytes[usize::from(bytes[0] == b'-')..len];
    let is_shortest = matches!(digits, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..])
        && (len > MAX_SPELLED_FRACTION
            || digits.iter().all(u8::is_ascii_digit)
            || (digits[digits.len() - 1] > b'0' && !digits.iter().any(u8::is_ascii_alphabetic)));
    Some(Number { value, len, is_shortest })
}
