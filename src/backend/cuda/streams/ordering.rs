//! Keeps the work of several streams in the order that its buffers need.
//!
//! Each stream counts its commands, and each buffer remembers the count at its last write and at
//! each stream's last read since. A command waits for the counts that conflict with it, unless its
//! stream has waited for them before. None of this happens until a second stream exists.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::history::{History, Mark};
use super::state::StreamState;
use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::event::Event;
use crate::backend::cuda::memory::allocation::Allocation;
use crate::backend::gpu::Use;
use crate::base::error::Result;

/// A stream's events are used in turn. Waiting for one that has moved on is late, but never wrong.
const EVENTS: usize = 64;

struct Clock {
    stream: &'static StreamState,
    tick: u64,
    /// For each stream, the tick that this one has waited for.
    seen: Vec<u64>,
    /// Each with the tick that it follows.
    events: [Option<(Event, u64)>; EVENTS],
    /// Shared with the `Stream` that has it now.
    claim: Arc<()>,
}

impl Clock {
    fn new(stream: &'static StreamState) -> Self {
        Self {
            stream,
            tick: 1,
            seen: Vec::new(),
            events: [const { None }; EVENTS],
            claim: Arc::default(),
        }
    }

    fn is_open(&self) -> bool {
        Arc::strong_count(&self.claim) > 1
    }

    /// An event that follows `tick`, and the last tick that it follows.
    fn event_after(&mut self, tick: u64) -> Result<&(Event, u64)> {
        let entry = match &mut self.events[tick as usize % EVENTS] {
            Some(entry) => entry,
            none => none.insert((Event::new(self.stream.context, false)?, 0)),
        };
        if entry.1 < tick {
            self.stream.record(&entry.0)?;
            entry.1 = self.tick;
        }
        Ok(entry)
    }
}

pub(crate) struct Streams {
    main: &'static StreamState,
    has_others: AtomicBool,
    clocks: Mutex<Vec<Clock>>,
}

thread_local! {
    /// The stream of each GPU, by its ordinal, where that is not the main one.
static CURRENT: [Cell<Option<&'static StreamState>>; 64] = const { [const { Cell::new(None) }; 64] }; }

fn with_current<R>(
    context: &Context,
    visit: impl FnOnce(&Cell<Option<&'static StreamState>>) -> R,
) -> R {
    CURRENT.with(|all| visit(&all[context.physical.ordinal % all.len()]))
}

/// A stream that nobody else has, until this is dropped.
pub(crate) struct Stream {
    stream: &'static StreamState,
    _claim: Arc<()>,
}

impl Stream {
    /// Sends the calling thread's work for this device here, until `work` returns.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(&'static Context, Option<&'static StreamState>);

        impl Drop for Restore {
            fn drop(&mut self) {
                with_current(self.0, |current| current.set(self.1));
            }
        }

        let _restore = Restore(
            self.stream.context,
            with_current(self.stream, |current| current.replace(Some(self.stream))),
        );
        work()
    }

    pub fn wait(&self, event: &Event) -> Result<()> {
        self.stream.bind().and_then(|_bound| self.stream.wait_for(event))
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }
}

fn history(allocation: &Allocation) -> MutexGuard<'_, History> {
    allocation.history.lock().unwrap_or_else(PoisonError::into_inner)
}

fn allocations(uses: &[Use]) -> impl Iterator<Item = (&Allocation, bool)> {
    uses.iter().filter_map(|used| Some((Allocation::at(used.memory)?, used.is_written)))
}

fn wait_for(
    clocks: &mut [Clock],
    stream: &StreamState,
    allocation: &Allocation,
    writes: bool,
) -> Result<()> {
    let history = history(allocation);
    let reads = if writes { &history.read[..] } else { &[] };
    let count = clocks.len();
    clocks[stream.number].seen.resize(count, 0);
    for mark in reads.iter().chain([&history.written]) {
        if mark.stream != stream.number && clocks[stream.number].seen[mark.stream] < mark.tick {
            let (event, tick) = clocks[mark.stream].event_after(mark.tick)?;
            let tick = stream.wait_for(event).map(|()| *tick)?;
            clocks[stream.number].seen[mark.stream] = tick;
        }
    }
    Ok(())
}

impl Streams {
    pub fn new(context: &'static Context) -> Result<Self> {
        let main = StreamState::new(context, 0)?;
        Ok(Self { main, has_others: AtomicBool::new(false), clocks: vec![Clock::new(main)].into() })
    }

    fn clocks(&self) -> MutexGuard<'_, Vec<Clock>> {
        self.clocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn clocks_if_needed(&self) -> Option<MutexGuard<'_, Vec<Clock>>> {
        self.has_others.load(SeqCst).then(|| self.clocks())
    }

    /// The calling thread's stream.
    pub fn current(&self) -> &'static StreamState {
        let chosen = with_current(self.main, Cell::get);
        chosen.filter(|stream| std::ptr::eq(stream.context, self.main.context)).unwrap_or(self.main)
    }

    pub fn open(&self) -> Result<Stream> {
        let _bound = self.main.bind()?;
        let mut clocks = self.clocks();
        let number =
            (1..clocks.len()).find(|&number| !clocks[number].is_open()).unwrap_or(clocks.len());
        if number == clocks.len() {
            clocks.push(Clock::new(StreamState::new(self.main.context, number)?));
        }
        self.has_others.store(true, SeqCst);
        Ok(Stream { stream: clocks[number].stream, _claim: Arc::clone(&clocks[number].claim) })
    }

    pub fn synchronize(&self) -> Result<()> {
        let streams: SmallVec<[&StreamState; 4]> =
            self.clocks().iter().map(|clock| clock.stream).collect();
        streams.into_iter().try_for_each(|stream| stream.synchronize())
    }

    /// Makes `stream` wait for what other streams must finish before a command with these uses.
    pub fn before(&self, stream: &StreamState, uses: &[Use]) -> Result<()> {
        let Some(mut clocks) = self.clocks_if_needed() else { return Ok(()) };
        allocations(uses)
            .try_for_each(|(allocation, writes)| wait_for(&mut clocks, stream, allocation, writes))
    }

    /// Notes a command that is in the stream. A second stream may have appeared since [`Self::before`].
    pub fn after(&self, stream: &StreamState, uses: &[Use]) -> Result<()> {
        let Some(mut clocks) = self.clocks_if_needed() else { return Ok(()) };
        let tick = Self::note(&mut clocks[stream.number], uses);
        // An event recorded only when it is needed would also follow whatever came in between.
        if clocks.iter().any(Clock::is_open) {
            clocks[stream.number].event_after(tick)?;
        }
        Ok(())
    }

    /// Notes memory that exists from this point of the stream on.
    pub fn allocated(&self, stream: &StreamState, memory: Use) {
        if let Some(mut clocks) = self.clocks_if_needed() {
            Self::note(&mut clocks[stream.number], &[memory]);
        }
    }

    fn note(clock: &mut Clock, uses: &[Use]) -> u64 {
        clock.tick += 1;
        let mark = Mark { stream: clock.stream.number, tick: clock.tick };
        for (allocation, writes) in allocations(uses) {
            let mut history = history(allocation);
            history.read.retain(|read| !writes && read.stream != mark.stream);
            if writes { history.written = mark } else { history.read.push(mark) }
        }
        mark.tick
    }

    /// The stream to free memory on: that of its latest use, once it has waited for the others.
    pub fn last_user(&self, allocation: &Allocation) -> Result<&'static StreamState> {
        let Some(mut clocks) = self.clocks_if_needed() else { return Ok(self.main) };
        let _bound = self.main.bind()?;
        let latest = {
            let history = history(allocation);
            history.read.last().unwrap_or(&history.written).stream
        };
        let stream = clocks[latest].stream;
        wait_for(&mut clocks, stream, allocation, true).map(|()| stream)
    }
}
