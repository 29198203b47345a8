//! Dates and times. The `jiff` crate parses them and knows the calendar.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Time {
    pub at: DateTime,
    pub form: TimeForm,
}

impl Time {
    /// Returns `None` outside the years -9999 to 9999.
    pub fn from_nanos(since_epoch: i128, form: TimeForm) -> Option<Self> {
        let seconds = i64::try_from(since_epoch / NANOS_PER_SECOND).ok()?;
        let duration = SignedDuration::new(seconds, (since_epoch % NANOS_PER_SECOND) as i32);
        Some(Self { at: EPOCH.checked_add(duration).ok()?, form })
    }

    pub fn nanos(self) -> i128 {
        self.at.duration_since(EPOCH).as_nanos()
    }

    fn of(at: DateTime, has_time: bool, offset: Option<Offset>) -> Option<Self> {
        let Some(offset) = offset else {
            return Some(Self {
                at,
                form: if has_time { TimeForm::Local } else { TimeForm::Date },
            });
        };
        let at = at.checked_sub(SignedDuration::from_secs(offset.seconds().into())).ok()?;
        Some(Self { at, form: TimeForm::Utc })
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
        Self::of(at, parts.hour().is_some(), parts.offset()).ok_or("is out of range".into())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            TimeForm::Date => self.at.date().fmt(f),
            TimeForm::Local => self.at.fmt(f),
            TimeForm::Utc => write!(f, "{}Z", self.at),
        }
    }
}
