//! The operations of a stretch of a program, one by one.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::backend::{BackendRef, OperationKind, Timed};
use crate::base::call::call;
use crate::base::error::UNNAMED;
use crate::base::sort::sorted_by;
use crate::graph::flush;

/// What [`Device::profile`](crate::Device::profile) saw. It prints as a table of the operations,
/// followed by their [totals](Self::totals).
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
    /// The call of yours that asked for it, such as `matmul`, or `add` for `+`. Pending work counts
    /// under the call that needed its result.
    pub call: &'static str,
    /// The shapes of that call's tensor arguments.
    pub shapes: Vec<Vec<usize>>,
    /// What the device did.
    pub kind: OperationKind,
    /// The element-wise functions that were fused into it.
    pub fused: Vec<&'static str>,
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

/// The operations of a [`Profile`] that one call asked for, whenever it had the same shapes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallTotal {
    /// See [`Operation::call`].
    pub call: &'static str,
    /// See [`Operation::shapes`].
    pub shapes: Vec<Vec<usize>>,
    /// How many operations there were. One call can be several.
    pub operations: usize,
    /// The sum of their durations.
    pub duration: Duration,
}

impl Profile {
    pub(super) fn take<R>(backend: BackendRef, work: impl FnOnce() -> R) -> (R, Self) {
        // A reduction that fails here stays pending, and the call that needs it reports the error.
        _ = flush(backend);
        let (result, timed) = backend.counters().operations.listen(|| (work(), flush(backend)).0);
        let unfinished =
            call("profile", &[]).run(|| backend.synchronize()).err().map(|error| error.to_string());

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
                call: timed.caller.as_ref().map_or(UNNAMED, |caller| caller.name),
                shapes: timed
                    .caller
                    .as_ref()
                    .map(|caller| caller.shapes.clone())
                    .unwrap_or_default(),
                kind: timed.kind,
                fused: timed.fused.clone(),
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

    /// The time of each call with each set of shapes, the longest first.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::<f32>::ones([64, 32])?.eval()?;
    /// let (_, profile) = Cpu.profile(|| [x.sum(0), x.sum(1)]);
    /// let sums = &profile.totals()[0];
    /// assert_eq!((sums.call, &sums.shapes[0][..], sums.operations), ("sum", &[64, 32][..], 2));
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn totals(&self) -> Vec<CallTotal> {
        let mut totals = Vec::<CallTotal>::new();
        let by_call = |a: &Operation, b: &Operation| (a.call, &a.shapes).cmp(&(b.call, &b.shapes));
        for &Operation { call, ref shapes, duration, .. } in sorted_by(&self.operations, by_call) {
            match totals.last_mut().filter(|last| last.call == call && last.shapes == *shapes) {
                Some(last) => {
                    last.operations += 1;
                    last.duration += duration;
                }
                None => {
                    totals.push(CallTotal { call, shapes: shapes.clone(), operations: 1, duration })
                }
            }
        }
        sorted_by(&totals, |a, b| b.duration.cmp(&a.duration)).cloned().collect()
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
                "name": operation.call,
                "cat": operation.kind,
                "ph": "X",
                "ts": operation.start.as_secs_f64() * 1e6,
                "dur": operation.duration.as_secs_f64() * 1e6,
                "pid": 0,
                "tid": operation.stream,
                "args": {
                    "shapes": operation.shapes,
                    "fused": operation.fused,
                    "outcome": operation.outcome.as_ref().err().map_or("ok", String::as_str),
                    "threads_per_block": operation.threads_per_block,
                    "occupancy": operation.occupancy,
                },
            })
        });
        json!({ "traceEvents": events.chain([title]).collect::<Vec<_>>() }).to_string()
    }
}

/// A call as a row shows it, such as `matmul [8, 64] [64, 2]`. A long list of shapes is cut short.
fn label(call: &str, shapes: &[Vec<usize>]) -> String {
    const MAX_SHAPES: usize = 3;
    let shown: String = shapes.iter().take(MAX_SHAPES).map(|shape| format!(" {shape:?}")).collect();
    match shapes.len().saturating_sub(MAX_SHAPES) {
        0 => format!("{call}{shown}"),
        more => format!("{call}{shown} and {more} more"),
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (totals, title) = (self.totals(), format!("call on {}", self.device));
        let lengths = totals.iter().map(|total| label(total.call, &total.shapes).len());
        let width = lengths.fold(title.len(), usize::max) + 2;

        writeln!(f, "{title:width$}{:>6}{:>12}{:>12}  work", "stream", "start", "duration")?;
        for row in &self.operations {
            let (Operation { kind, stream, start, duration, .. }, label) =
                (row, label(row.call, &row.shapes));
            write!(f, "{label:width$}{stream:6}{start:>12.3?}{duration:>12.3?}  {kind}")?;
            if !row.fused.is_empty() {
                write!(f, " ({})", row.fused.join(", "))?;
            }
            match &row.outcome {
                Ok(()) => writeln!(f)?,
                Err(message) => writeln!(f, ", failed: {message}")?,
            }
        }

        let whole: Duration = totals.iter().map(|total| total.duration).sum();
        write!(f, "\n{:width$}{:>10}{:>8}{:>12}", "totals", "operations", "share", "duration")?;
        for CallTotal { call, shapes, operations, duration } in &totals {
            let share = 100.0 * duration.div_duration_f64(whole.max(Duration::from_nanos(1)));
            write!(
                f,
                "\n{:width$}{operations:10}{share:7.1}%{duration:>12.3?}",
                label(call, shapes)
            )?;
        }
        write!(f, "\n{:width$}{:10}{whole:>20.3?}", "total", self.operations.len())
    }
}
