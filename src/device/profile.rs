//! The operations of a stretch of a program, one by one.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::backend::{BackendRef, OperationKind, Timed};

/// What [`Device::profile`](crate::Device::profile) saw. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The device's name.
    pub device: String,
    /// In the order in which they were asked for.
    pub operations: Vec<Operation>,
}

/// One row of a [`Profile`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Operation {
    /// What it was.
    pub kind: OperationKind,
    /// When the device began it, after the beginning of the profile's earliest. One that never ran
    /// has the end of the one before it.
    pub start: Duration,
    /// How long the device worked on it. Compiling, and waiting for other work, are not counted.
    pub duration: Duration,
    /// The error's message, if it failed.
    pub outcome: Result<(), String>,
    /// The stream that it ran on. The main one is 0.
    pub stream: usize,
    /// The size of a block of its first kernel.
    pub threads_per_block: Option<usize>,
    /// On CUDA, the share of the device's threads that its first kernel can keep resident, given its
    /// grid, registers and shared memory. The driver calculates this, and does not measure it.
    pub occupancy: Option<f64>,
}

impl Profile {
    pub(super) fn take<R>(backend: BackendRef, work: impl FnOnce() -> R) -> (R, Self) {
        let (result, timed) = backend.counters().operations.listen(work);
        let unfinished = backend.synchronize().err().map(|error| error.to_string());

        let origin = timed.iter().find_map(|timed| timed.spans.first());
        let start_of = |timed: &Timed| timed.spans.first()?.start.seconds_since(&*origin?.start);
        let earliest = timed.iter().filter_map(|timed| start_of(timed)).fold(0.0, f64::min);
        let mut last_end = Duration::ZERO;
        let operations = timed.iter().map(|timed| {
            let start =
                start_of(timed).map_or(last_end, |start| Duration::from_secs_f64(start - earliest));
            let (duration, launch_shape) =
                (timed.duration(), timed.spans.iter().find_map(|span| span.launch_shape));
            let failure =
                timed.failure.clone().or_else(|| unfinished.clone().filter(|_| duration.is_none()));
            last_end = start + duration.unwrap_or_default();
            Operation {
                kind: timed.kind,
                start,
                duration: duration.unwrap_or_default(),
                outcome: failure.map_or(Ok(()), Err),
                stream: timed.spans.first().map_or(0, |span| span.stream),
                threads_per_block: launch_shape.map(|launch_shape| launch_shape.threads_per_block),
                occupancy: launch_shape.and_then(|launch_shape| launch_shape.occupancy),
            }
        });
        (result, Self { device: backend.name().into(), operations: operations.collect() })
    }

    /// JSON for Perfetto or `chrome://tracing`, with a track for each stream.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("file");
    /// let (_, profile) = Cpu.profile(|| tensor![1, 2].sum(..));
    /// std::fs::write(&path, profile.to_chrome_trace()).unwrap();
    /// ```
    #[cfg(feature = "serde")]
    pub fn to_chrome_trace(&self) -> String {
        use serde_json::json;
        let title =
            json!({ "name": "process_name", "ph": "M", "pid": 0, "args": { "name": self.device } });
        let events = self.operations.iter().map(|operation| {
            json!({
                "name": operation.kind,
                "ph": "X",
                "ts": operation.start.as_secs_f64() * 1e6,
                "dur": operation.duration.as_secs_f64() * 1e6,
                "pid": 0,
                "tid": operation.stream,
                "args": {
                    "outcome": operation.outcome_text(),
                    "threads_per_block": operation.threads_per_block,
                    "occupancy": operation.occupancy,
                },
            })
        });
        json!({ "traceEvents": events.chain([title]).collect::<Vec<_>>() }).to_string()
    }
}

impl Operation {
    fn outcome_text(&self) -> &str {
        self.outcome.as_ref().err().map_or("ok", String::as_str)
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:14}{:>7}{:>12}{:>12}  outcome", self.device, "stream", "start", "duration")?;
        self.operations.iter().try_for_each(|row| {
            let Operation { kind, stream, start, duration, .. } = row;
            write!(
                f,
                "\n{kind:14}{stream:7}{start:>12.3?}{duration:>12.3?}  {}",
                row.outcome_text()
            )
        })
    }
}
