//! Numbers taken from dates and times.

use std::marker::PhantomData;

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::built_in::built_in;
use super::matrix;
use super::state::State;
use crate::base::call::call;
use crate::base::dtype::{DType, Float};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::table::time::{Time, TimeForm};
use crate::tensor::Tensor;

macro_rules! date_parts {
    ($($(#[$doc:meta])+ $Part:ident $name:literal |$at:ident| $value:expr;)+) => {
        /// A number that [`DateParts`] can take from a time. They count as in pandas.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum DatePart {
            $($(#[$doc])+ $Part,)+
        }

        impl DatePart {
            const ALL: &[Self] = &[$(Self::$Part),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$Part => $name,)+
                }
            }

            #[inline]
            fn of(self, at: NaiveDateTime) -> f64 {
                match (self, at) {
                    $((Self::$Part, $at) => $value.into(),)+
                }
            }
        }
    };
}

date_parts! {
    /// The year, such as 2024.
    Year "year" |at| at.year();
    /// From 1 to 4.
    Quarter "quarter" |at| at.month().div_ceil(3);
    /// From 1 to 12.
    Month "month" |at| at.month();
    /// The ISO 8601 week, from 1 to 53.
    Week "week" |at| at.iso_week().week();
    /// The day of the month, from 1.
    Day "day" |at| at.day();
    /// From 1 to 366.
    DayOfYear "day_of_year" |at| at.ordinal();
    /// From 0 for Monday to 6 for Sunday.
    Weekday "weekday" |at| at.weekday().num_days_from_monday();
    /// From 0 to 23.
    Hour "hour" |at| at.hour();
    /// From 0 to 59.
    Minute "minute" |at| at.minute();
    /// From 0 to 59.
    Second "second" |at| at.second();
}

/// Replaces each column of times with some of their parts, such as the hour and the weekday.
///
/// As the first step for some columns of a [`TablePipeline`](super::TablePipeline), it gets their
/// times exactly. A time that states its zone is converted to UTC first. A missing time gives NaN.
///
/// Anywhere else it takes seconds since 1970. Those must be `f64`, because an `f32` holds them only
/// to about two minutes.
///
/// ```
/// # use strida::{io::Table, preprocess::*, prelude::*};
/// let table = Table::new().with_times("when", ["2024-02-29 13:45"])?;
/// let parts = DateParts::new([DatePart::Hour, DatePart::Weekday]);
/// let fitted = TablePipeline::<f32>::new().columns(["when"], parts).fit(&table, &Cpu)?;
/// assert_eq!(fitted.transform(&table)?, tensor![[13.0, 3.0]]);
/// assert_eq!(fitted.output_names(), ["when_hour", "when_weekday"]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "dt")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DateParts {
    pub(super) parts: Vec<DatePart>,
    pub(super) format: Option<String>,
}

impl DateParts {
    /// Creates a step that gives these parts, in this order.
    pub fn new(parts: impl IntoIterator<Item = DatePart>) -> Self {
        Self { parts: parts.into_iter().collect(), format: None }
    }

    /// Sets the `strftime` format of a table's cells, such as `%d/%m/%Y`, if they are not ISO 8601.
    /// It is saved with the pipeline, so a new file needs no options.
    pub fn format(self, format: impl Into<String>) -> Self {
        Self { format: Some(format.into()), ..self }
    }

    /// Fails unless `T` holds every value of these parts exactly.
    pub(super) fn check<T: Float>(&self) -> Result<()> {
        let is_long = |part: &&DatePart| {
            matches!((part, T::DTYPE), (DatePart::Year | DatePart::DayOfYear, DType::BF16))
        };
        match self.parts.iter().find(is_long) {
            _ if self.parts.is_empty() => Err(Error::argument("DateParts needs at least one part")),
            Some(part) => {
                Err(Error::argument(format!("{} cannot hold every {}", T::DTYPE, part.name())))
            }
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn write<T: Float>(&self, time: Option<Time>, outputs: &mut [T]) {
        let at = time.map(Time::civil);
        for (output, part) in outputs.iter_mut().zip(&self.parts) {
            *output = T::of(at.map_or(f64::NAN, |at| part.of(at)));
        }
    }

    pub(super) fn names(&self, inputs: &[String]) -> Vec<String> {
        inputs
            .iter()
            .flat_map(|input| self.parts.iter().map(move |part| format!("{input}_{}", part.name())))
            .collect()
    }

    pub(super) fn add_to(&self, state: State) -> Result<State> {
        state
            .with_texts("parts", self.parts.iter().map(|part| part.name()))?
            .with_texts("format", &self.format)
    }

    pub(super) fn read(state: &State) -> Result<Self> {
        let part = |name: &String| DatePart::ALL.iter().copied().find(|part| part.name() == name);
        let parts: Option<Vec<_>> = state.texts("parts")?.iter().map(part).collect();
        let parts = parts
            .filter(|parts| !parts.is_empty())
            .ok_or_else(|| state.invalid_entry("parts", "does not name parts of a date"))?;
        Ok(Self { parts, format: state.texts("format")?.pop() })
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.check::<T>()?;
        if self.format.is_some() {
            return Err(Error::argument(
                "a format is for text, so this DateParts must be the first step for its columns in a `TablePipeline`",
            ));
        }
        self.add_to(State::of_width(Self::KIND, matrix::to_fit(x)?[1])?)
    }
}

/// A [`DateParts`] that has been fitted. Fitting records only the number of columns.
#[derive(Clone, Debug)]
pub struct FittedDateParts<T: Float, D: Device> {
    state: State,
    parts: DateParts,
    device: D,
    element: PhantomData<T>,
}

impl<T: Float, D: Device> FittedDateParts<T, D> {
    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        if T::DTYPE != DType::F64 {
            return Err(Error::argument(format!(
                "{} cannot hold a time; use f64, or make DateParts the first step for its columns in a `TablePipeline`",
                T::DTYPE
            )));
        }
        Ok(Self {
            parts: DateParts::read(&state)?,
            state,
            device: device.clone(),
            element: PhantomData,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, &self.device)?;
        let (seconds, [rows, width], parts) =
            (matrix::downloaded(Ok(x.clone()))?, matrix::extents(x)?, self.parts.parts.len());
        let filled = matrix::filled(rows, width * parts, |start, tile| {
            for (outputs, &seconds) in tile.chunks_mut(parts).zip(&seconds[start * width..]) {
                let time = Time::from_ticks(seconds.floor() as i64, 1_000_000_000, TimeForm::Utc);
                if time.is_none() {
                    return Err(Error::argument(format!(
                        "{seconds} seconds lie outside the years -9999 to 9999"
                    )));
                }
                self.parts.write(time.filter(|_| !seconds.is_nan()), outputs);
            }
            Ok(())
        });
        filled?.to(&self.device)
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        Ok(self.parts.names(inputs))
    }
}

built_in!(DateParts => FittedDateParts: Float, "strida.DateParts");
