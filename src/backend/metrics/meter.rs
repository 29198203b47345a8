//! Counts a device's operations and, when asked to, times them by the device's own clock.
//!
//! A GPU's times are known only once the work is done. Timed operations therefore stay in a queue
//! until they have finished, and nothing here waits for the device.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::counter::Counter;
use super::kind::OperationKind;
use crate::base::call;
use crate::base::call::Caller;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::lock::lock;
use crate::ir::Program;

const KINDS: usize = OperationKind::ALL.len();

/// A point in a device's queue of work, such as a CUDA event.
pub(crate) trait Timestamp: Any + Send + Sync {
    fn has_passed(&self) -> bool;

    /// The seconds from `other` to `self`, which are negative if `other` came later. Returns `None`
    /// unless both have passed, on the same device.
    fn seconds_since(&self, other: &dyn Timestamp) -> Option<f64>;
}

/// The block size of a kernel launch, and the occupancy that it allows.
#[derive(Clone, Copy)]
pub(crate) struct LaunchShape {
    pub threads_per_block: usize,
    pub occupancy: Option<f64>,
}

/// The time that one command of an operation took.
pub(crate) struct Span {
    pub start: Box<dyn Timestamp>,
    pub end: Box<dyn Timestamp>,
    pub stream: usize,
    pub launch_shape: Option<LaunchShape>,
}

impl Span {
    pub fn duration(&self) -> Option<Duration> {
        self.end
            .seconds_since(&*self.start)
            .map(|seconds| Duration::from_secs_f64(seconds.max(0.0)))
    }
}

/// An operation that was timed.
pub(crate) struct Timed {
    pub kind: OperationKind,
    /// The user's call that asked for it.
    pub caller: Option<Arc<Caller>>,
    /// The names of the element-wise operations that were fused into it.
    pub fused: Vec<&'static str>,
    pub spans: Vec<Span>,
    pub failure: Option<String>,
}

impl Timed {
    pub fn duration(&self) -> Option<Duration> {
        self.spans.iter().map(Span::duration).sum()
    }
}

/// The sums over the timed operations that are done.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    /// For each kind, how many there were and how long they took.
    pub kinds: [(u64, Duration); KINDS],
    /// The total seconds of the kernels whose occupancy is known.
    pub kernel_seconds: f64,
    /// The same total, with each kernel's seconds multiplied by its occupancy.
    pub occupied_seconds: f64,
}

impl Times {
    fn add(&mut self, timed: &Timed) {
        let Some(duration) = timed.duration().filter(|_| timed.failure.is_none()) else { return };
        let (count, total) = &mut self.kinds[timed.kind as usize];
        (*count, *total) = (*count + 1, *total + duration);
        for span in &timed.spans {
            if let Some(occupancy) =
                span.launch_shape.and_then(|launch_shape| launch_shape.occupancy)
            {
                let seconds = span.duration().unwrap_or_default().as_secs_f64();
                self.kernel_seconds += seconds;
                self.occupied_seconds += seconds * occupancy;
            }
        }
    }
}

type OperationList = Arc<Mutex<Vec<Arc<Timed>>>>;

struct Log {
    is_on: bool,
    listeners: Vec<OperationList>,
    unfinished: VecDeque<Arc<Timed>>,
    times: Times,
}

impl Log {
    fn collect_finished(&mut self) {
        let is_finished = |timed: &Arc<Timed>| timed.spans.iter().all(|span| span.end.has_passed());
        while self.unfinished.front().is_some_and(is_finished) {
            self.times.add(&self.unfinished.pop_front().expect("there is a front"));
        }
    }
}

pub(crate) struct Meter {
    pub succeeded: [Counter; KINDS],
    pub failed: [Counter; KINDS],
    /// Whether timing is on or a profile is listening.
    is_timing: AtomicBool,
    log: Mutex<Log>,
}

thread_local! {
    /// The spans recorded so far for the operation that this thread is timing.
    static CURRENT_SPANS: RefCell<Option<Vec<Span>>> = const { RefCell::new(None) };
}

/// Whether a back end should time the calling thread's commands, and pass their spans to [`record_span`].
pub(crate) fn is_timed() -> bool {
    CURRENT_SPANS.try_with(|current| current.borrow().is_some()).unwrap_or(false)
}

pub(crate) fn record_span(span: Span) {
    _ = CURRENT_SPANS
        .try_with(|current| current.borrow_mut().as_mut().map(|spans| spans.push(span)));
}

fn swap_spans(spans: Option<Vec<Span>>) -> Option<Vec<Span>> {
    CURRENT_SPANS.try_with(|current| current.replace(spans)).ok()?
}

impl Meter {
    pub const fn new() -> Self {
        let times = Times {
            kinds: [(0, Duration::ZERO); KINDS],
            kernel_seconds: 0.0,
            occupied_seconds: 0.0,
        };
        let log = Log { is_on: false, listeners: Vec::new(), unfinished: VecDeque::new(), times };
        Self {
            succeeded: [const { Counter::new() }; KINDS],
            failed: [const { Counter::new() }; KINDS],
            is_timing: AtomicBool::new(false),
            log: Mutex::new(log),
        }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    #[inline]
    pub fn is_timing(&self) -> bool {
        self.is_timing.load(Relaxed)
    }

    /// Counts a successful operation, without timing it.
    #[inline]
    pub fn count_success(&self, kind: OperationKind) {
        self.succeeded[kind as usize].add(1);
        // The event's code is large, so it is kept out of the callers.
        #[cold]
        fn trace(kind: OperationKind) {
            tracing::trace!(%kind, "started an operation");
        }
        if tracing::level_enabled!(tracing::Level::TRACE) {
            trace(kind);
        }
    }

    /// Runs `work`, counts it as one operation, and times it if timing is on. `program` supplies
    /// the names of the fused operations.
    #[inline]
    pub fn measure(
        &self,
        kind: OperationKind,
        program: Option<&Program>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        /// Restores the spans of an enclosing operation, even after a panic.
        struct RestoreGuard(Option<Vec<Span>>);

        impl Drop for RestoreGuard {
            fn drop(&mut self) {
                swap_spans(self.0.take());
            }
        }

        let guard = self.is_timing().then(|| RestoreGuard(swap_spans(Some(Vec::new()))));
        let outcome = work();
        self.count(
            kind,
            program,
            guard.and_then(|_guard| swap_spans(None)),
            outcome.as_ref().err(),
        );
        outcome
    }

    /// Counts an operation that failed before it reached the device.
    pub fn count_failure(&self, kind: OperationKind, error: &Error) {
        self.count(kind, None, self.is_timing().then(Vec::new), Some(error));
    }

    fn count(
        &self,
        kind: OperationKind,
        program: Option<&Program>,
        spans: Option<Vec<Span>>,
        error: Option<&Error>,
    ) {
        match error {
            None => self.count_success(kind),
            Some(error) => {
                self.failed[kind as usize].add(1);
                tracing::warn!(%kind, %error, "an operation failed");
            }
        }
        let Some(spans) = spans else { return };
        let caller = call::current();
        let name = caller.as_ref().map_or(UNNAMED, |caller| caller.name);
        let failure = error.map(|error| error.to_string().replacen(UNNAMED, name, 1));
        let fused = program.map(Program::operation_names).unwrap_or_default();
        let timed = Arc::new(Timed { kind, caller, fused, spans, failure });
        let mut log = self.log();
        for listener in &log.listeners {
            lock(listener).push(Arc::clone(&timed));
        }
        log.unfinished.push_back(timed);
        // Polling the device after every operation would widen the gaps between operations.
        if log.unfinished.len().is_multiple_of(256) {
            log.collect_finished();
        }
    }

    fn change(&self, change: impl FnOnce(&mut Log)) {
        let mut log = self.log();
        change(&mut log);
        self.is_timing.store(log.is_on || !log.listeners.is_empty(), Relaxed);
    }

    pub fn set_timing(&self, is_on: bool) {
        self.change(|log| log.is_on = is_on);
    }

    pub fn times(&self) -> Times {
        let mut log = self.log();
        log.collect_finished();
        log.times
    }

    /// Runs `work`, and returns the operations that any thread started on this device meanwhile.
    pub fn listen<R>(&self, work: impl FnOnce() -> R) -> (R, Vec<Arc<Timed>>) {
        /// Stops listening when it is dropped, even after a panic.
        struct Listener<'a>(&'a Meter, OperationList);

        impl Drop for Listener<'_> {
            fn drop(&mut self) {
                self.0.change(|log| log.listeners.retain(|other| !Arc::ptr_eq(other, &self.1)));
            }
        }

        let _tracking = call::track();
        let listener = Listener(self, OperationList::default());
        self.change(|log| log.listeners.push(Arc::clone(&listener.1)));
        let result = work();
        let operations = std::mem::take(&mut *lock(&listener.1));
        (result, operations)
    }
}

/// The host's clock.
impl Timestamp for std::time::Instant {
    fn has_passed(&self) -> bool {
        true
    }

    fn seconds_since(&self, other: &dyn Timestamp) -> Option<f64> {
        let other = *(other as &dyn Any).downcast_ref::<Self>()?;
        Some(self.duration_since(other).as_secs_f64() - other.duration_since(*self).as_secs_f64())
    }
}
