//! Dates and times. The `chrono` crate knows the calendar, and parses the formats that users state.

use std::fmt;

use chrono::format::{self, Fixed, Item, Numeric, Parsed, StrftimeItems};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

/// The years -9999 to 9999.
const SECONDS: std::ops::Range<i64> = -377_705_116_800..253_402_300_800;
pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// How much a [`Time`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TimeForm {
    Date,
    /// A date and the time on a clock in no stated zone.
    Local,
    /// An instant. It was converted from its own zone, so that all formats give the same hour.
    Utc,
}

/// A time within the years -9999 to 9999. It is held as a count, as binary formats hold it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Time {
    /// Since 1970.
    seconds: i64,
    nanos: u32,
    pub form: TimeForm,
}

impl Time {
    /// Returns `None` outside the years -9999 to 9999. `tick` is in nanoseconds, and must be 1, a
    /// microsecond, a millisecond or a whole number of seconds.
    #[inline]
    pub fn from_ticks(count: i64, tick: i128, form: TimeForm) -> Option<Self> {
        let (seconds, nanos) = match tick {
            1 => (count.div_euclid(1_000_000_000), count.rem_euclid(1_000_000_000)),
            1000 => (count.div_euclid(1_000_000), count.rem_euclid(1_000_000) * 1000),
            1_000_000 => (count.div_euclid(1000), count.rem_euclid(1000) * 1_000_000),
            _ => (count.checked_mul(tick as i64 / 1_000_000_000)?, 0),
        };
        SECONDS.contains(&seconds).then_some(Self { seconds, nanos: nanos as u32, form })
    }

    pub fn seconds(self) -> i64 {
        self.seconds
    }

    /// Since 1970.
    pub fn nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanos)
    }

    pub fn civil(self) -> NaiveDateTime {
        DateTime::from_timestamp(self.seconds, self.nanos).expect("the year fits").naive_utc()
    }

    /// `offset` is in seconds east of Greenwich.
    fn of(date: NaiveDate, clock: Option<NaiveTime>, offset: Option<i32>) -> Option<Self> {
        let form = match (offset, clock) {
            (Some(_), _) => TimeForm::Utc,
            (_, Some(_)) => TimeForm::Local,
            _ => TimeForm::Date,
        };
        let at = date.and_time(clock.unwrap_or_default());
        let seconds = at.and_utc().timestamp() - i64::from(offset.unwrap_or(0));
        // A leap second counts as the second before it.
        let nanos = at.nanosecond() % NANOS_PER_SECOND as u32;
        SECONDS.contains(&seconds).then_some(Self { seconds, nanos, form })
    }

    /// Parses ISO 8601 with its dashes. Without them, a date could as well be a number.
    pub fn parse(text: &str) -> Option<Self> {
        let [_, _, _, _, b'-', _, _, b'-', _, _, ..] = text.as_bytes() else { return None };
        let number = |at: usize, len: usize| {
            let mut digits = text.as_bytes().get(at..at + len)?.iter();
            digits.try_fold(0, |number, &digit| Some(10 * number + char::from(digit).to_digit(10)?))
        };
        let date = NaiveDate::from_ymd_opt(number(0, 4)? as i32, number(5, 2)?, number(8, 2)?)?;
        // The clock may end after any of its fields.
        let (mut clock, mut end) = ([0; 3], 10);
        for (field, marks) in clock.iter_mut().zip([*b"Tt ", [b':'; 3], [b':'; 3]]) {
            if text.as_bytes().get(end).is_some_and(|mark| marks.contains(mark)) {
                (*field, end) = (number(end + 1, 2)?, end + 3);
            } else {
                break;
            }
        }
        let (nanos, mut rest) = match text[end..].strip_prefix(['.', ',']) {
            Some(digits) if end == 19 => fraction(digits)?,
            _ => (0, &text[end..]),
        };
        let [hour, minute, second] = clock;
        let clock =
            NaiveTime::from_hms_nano_opt(hour, minute, second - u32::from(second == 60), nanos)?;
        let mut offset = None;
        if end > 10 && rest.starts_with(['Z', 'z', '+', '-']) {
            let mut fields = Parsed::new();
            rest = read(&mut fields, rest, Item::Fixed(Fixed::TimezoneOffset)).ok()?;
            offset = fields.offset();
        }
        // The name of a zone may follow in brackets.
        let is_whole = rest.is_empty() || rest.starts_with('[') && rest.ends_with(']');
        Self::of(date, (end > 10).then_some(clock), offset).filter(|_| is_whole)
    }

    /// Parses a `strftime` format, such as `%d/%m/%Y`. The error says why the text does not fit.
    pub fn parse_as(text: &str, format: &str) -> Result<Self, String> {
        let mut fields = Parsed::new();
        let mut parse = || {
            let mut items = StrftimeItems::new(format);
            if !items.try_fold(text, |rest, item| read(&mut fields, rest, item))?.is_empty() {
                return Err(Misfit::Rest);
            }
            if let Some(seconds) = fields.timestamp() {
                let nanos = fields.nanosecond().unwrap_or(0);
                let whole = Self::from_ticks(seconds, NANOS_PER_SECOND, TimeForm::Utc);
                return whole.map(|whole| Self { nanos, ..whole }).ok_or(Misfit::Range);
            }
            if fields.day().is_none() && fields.month().is_some() {
                fields.set_day(1)?;
            }
            if fields.minute().is_none() && fields.hour_mod_12().is_some() {
                fields.set_minute(0)?;
            }
            let has_clock = fields.minute().or(fields.second()).is_some();
            let clock = has_clock.then(|| fields.to_naive_time()).transpose()?;
            Self::of(fields.to_naive_date()?, clock, fields.offset()).ok_or(Misfit::Range)
        };
        parse().map_err(|misfit| format!("does not fit the format {format:?}: {misfit}"))
    }
}

#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error("{0}")]
    Field(format::ParseError),
    #[error("it does not have the four digits of `%Y`; `%y` takes two")]
    ShortYear,
    #[error("the name of a zone does not say its offset; `%z` takes one such as +01:00")]
    ZoneName,
    #[error("the fraction of a second has no digits")]
    Fraction,
    #[error("more text follows")]
    Rest,
    #[error("the year is out of range")]
    Range,
}

impl From<format::ParseError> for Misfit {
    fn from(error: format::ParseError) -> Self {
        Self::Field(error)
    }
}

/// The nanoseconds that the digits after a decimal point stand for, and the text after them.
fn fraction(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let places = digits.bytes().chain([b'0'; 9]).take(9);
    let nanos = places.fold(0, |nanos, digit| 10 * nanos + u32::from(digit - b'0'));
    (!digits.is_empty()).then_some((nanos, rest))
}

/// Reads one item from the start of `text`, and returns what follows it. Where chrono's idea of a
/// field differs from that of Python's `strptime`, whose formats people bring, this follows Python.
fn read<'a>(fields: &mut Parsed, text: &'a str, item: Item) -> Result<&'a str, Misfit> {
    let unsigned = || text.trim_start().trim_start_matches(['+', '-']);
    let digits = || unsigned().bytes().take_while(u8::is_ascii_digit).count();
    let item = match item {
        Item::Numeric(Numeric::Year, _) if (1..4).contains(&digits()) => {
            return Err(Misfit::ShortYear);
        }
        Item::Numeric(Numeric::Nanosecond, _) => {
            let (nanos, rest) = fraction(text).ok_or(Misfit::Fraction)?;
            return Ok(fields.set_nanosecond(nanos.into()).map(|()| rest)?);
        }
        Item::Fixed(Fixed::TimezoneName) => return Err(Misfit::ZoneName),
        // This form also takes `Z`, and hours alone.
        Item::Fixed(Fixed::TimezoneOffset | Fixed::TimezoneOffsetColon) => {
            StrftimeItems::new("%#z").next().expect("the format has an item")
        }
        item => item,
    };
    let rest = format::parse_and_remainder(fields, text, [&item].into_iter())?;
    if fields.year_mod_100() == Some(69) && matches!(item, Item::Numeric(Numeric::YearMod100, _)) {
        // This fails only if `%C` has given the century already.
        _ = fields.set_year_div_100(19);
    }
    Ok(rest)
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = self.civil();
        at.date().fmt(f)?;
        if self.form != TimeForm::Date {
            write!(f, "T{:02}:{:02}:{:02}", at.hour(), at.minute(), at.second())?;
        }
        if self.nanos > 0 {
            f.write_str(format!(".{:09}", self.nanos).trim_end_matches('0'))?;
        }
        f.write_str(if self.form == TimeForm::Utc { "Z" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The counts are those of Python's `datetime`.
    #[test]
    fn fractions_and_offsets_are_read_as_python_reads_them() {
        let quarter_past = Some(1_704_164_645_250_000_000);
        for text in
            ["2024-01-02T03:04:05.25", "2024-01-02 04:04:05,250+01", "2024-01-02t03:04:05.25Z"]
        {
            assert_eq!(Time::parse(text).map(Time::nanos), quarter_past, "{text}");
        }
        let stated = Time::parse_as("2.1.2024 04:04:05.25 +0100", "%d.%m.%Y %T.%f %z").unwrap();
        assert_eq!(Some(stated.nanos()), quarter_past);
        assert_eq!(stated.to_string(), "2024-01-02T03:04:05.25Z");
        assert_eq!(Time::parse_as("1704164645.25", "%s.%f"), Ok(stated));
        assert!(Time::parse_as("1/2/-24", "%d/%m/%Y").unwrap_err().contains("four digits"));
        for text in
            ["2023-02-29", "2024-01-02 5", "2024-01-02T24:00", "2024-01-02+01", "2024-01-02 é"]
        {
            assert_eq!(Time::parse(text), None, "{text}");
        }
    }
}
