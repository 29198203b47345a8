//! Dates and times. The `jiff` crate parses them and knows the calendar.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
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

    pub fn civil(self) -> DateTime {
        EPOCH.saturating_add(SignedDuration::new(self.seconds, self.nanos as i32))
    }

    fn of(at: DateTime, has_time: bool, offset: Option<Offset>) -> Option<Self> {
        let form = match (offset, has_time) {
            (Some(_), _) => TimeForm::Utc,
            (_, true) => TimeForm::Local,
            _ => TimeForm::Date,
        };
        let seconds = at.with().subsec_nanosecond(0).build().ok()?.duration_since(EPOCH).as_secs();
        let seconds = seconds - offset.map_or(0, |offset| i64::from(offset.seconds()));
        SECONDS.contains(&seconds).then_some(Self {
            seconds,
            nanos: at.subsec_nanosecond() as u32,
            form,
        })
    }

    /// Parses ISO 8601 with its dashes. Without them, a date could as well be a number.
    pub fn parse(text: &str) -> Option<Self> {
        let [_, _, _, _, b'-', _, _, b'-', _, _, ..] = text.as_bytes() else { return None };
        let pieces = Pieces::parse(text).ok()?;
        let at = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Self::of(at, pieces.time().is_some(), pieces.to_numeric_offset())
    }

    /// Parses a `strftime` format, such as `%d/%m/%Y`. The error says why the text does not fit.
    pub fn parse_as(text: &str, format: &str) -> Result<Self, String> {
        let misfit = |error: jiff::Error| format!("does not fit the format {format:?}: {error}");
        let mut parts = strtime::parse(format, text).map_err(misfit)?;
        if parts.day().is_none() && parts.month().is_some() {
            parts.set_day(Some(1)).map_err(misfit)?;
        }
        let at = parts.to_datetime().map_err(misfit)?;
        if format.contains("%Y") && !text.contains(&format!("{:04}", at.year())) {
            return Err(format!(
                "does not have the four digits of `%Y` in {format:?}; `%y` takes two"
            ));
        }
        Self::of(at, parts.hour().is_some(), parts.offset()).ok_or("is out of range".into())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            TimeForm::Date => self.civil().date().fmt(f),
            TimeForm::Local => self.civil().fmt(f),
            TimeForm::Utc => write!(f, "{}Z", self.civil()),
        }
    }
}
