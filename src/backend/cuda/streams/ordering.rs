//! Makes streams wait for each other when their commands use the same buffers.
//!
//! The method is similar to vector clocks. Each stream counts its commands in *ticks*. Each buffer
//! remembers the tick of its last write, and of each stream's last read since then. A read must
//! wait for the last write, and a write must also wait for the reads. A stream skips the wait if it
//! has already waited for that tick or a later one. Nothing is tracked until a second stream
//! exists.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use super::history::{History, Mark};
use super::state::StreamState;
use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::event::Event;
use crate::backend::cuda::memory::allocation::Allocation;
use crate::backend::gpu::Use;
use crate::base::error::Result;
use crate::base::lock::lock;

/// The size of each stream's ring of events. If an event has been reused for a later tick, waiting
/// for it takes longer than necessary, but is still correct.
const EVENTS: usize = 64;

struct Clock {
    stream: &'static StreamState,
    tick: u64,
    /// For each other stream, the latest tick that this stream has waited for.
    seen: Vec<u64>,
    /// Each event, with the tick after which it was recorded.
    events: [Option<(Event, u64)>; EVENTS],
    /// Shared with the `Stream` that is using this stream, if any. The count tells whether it is
    /// free.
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

    /// Returns an event that completes after `tick`, and the latest tick that the event covers.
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
    /// This thread's current stream on each GPU, indexed by ordinal. `None` means the main stream.
static CURRENT: [Cell<Option<&'static StreamState>>; 64] = const { [const { Cell::new(None) }; 64] }; }

fn with_current<R>(
    context: &Context,
    visit: impl FnOnce(&Cell<Option<&'static StreamState>>) -> R,
) -> R {
    CURRENT.with(|all| visit(&all[context.physical.ordinal % all.len()]))
}

/// Exclusive use of a stream. Dropping this lets [`Streams::open`] hand the stream out again.
pub(crate) struct Stream {
    stream: &'static StreamState,
    _claim: Arc<()>,
}

impl Stream {
    /// Makes this the calling thread's current stream on its device, until `work` returns.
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
    lock(&allocation.history)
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
        lock(&self.clocks)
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
        let streams: Vec<&StreamState> = self.clocks().iter().map(|clock| clock.stream).collect();
        streams.into_iter().try_for_each(|stream| stream.synchronize())
    }

    /// Makes `stream` wait for the commands on other streams that conflict with `uses`.
    pub fn before(&self, stream: &StreamState, uses: &[Use]) -> Result<()> {
        let Some(mut clocks) = self.clocks_if_needed() else { return Ok(()) };
        allocations(uses)
            .try_for_each(|(allocation, writes)| wait_for(&mut clocks, stream, allocation, writes))
    }

    /// Updates the buffers' histories after a command has been enqueued. This checks again for a
    /// second stream, which may have been opened since [`Self::before`].
    pub fn after(&self, stream: &StreamState, uses: &[Use]) -> Result<()> {
        let Some(mut clocks) = self.clocks_if_needed() else { return Ok(()) };
        let tick = Self::note(&mut clocks[stream.number], uses);
        // Record the event now. If it were recorded on demand, waiting for it would also wait for
        // the unrelated commands enqueued in between.
        if clocks.iter().any(Clock::is_open) {
            clocks[stream.number].event_after(tick)?;
        }
        Ok(())
    }

    /// Treats an allocation as a write, because the memory is only valid from this point in
    /// `stream`.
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

    /// Returns the stream to free the memory on. That is the stream that used it last, which is
    /// first made to wait for all other uses.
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
