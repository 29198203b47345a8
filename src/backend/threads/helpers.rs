//! Gets rayon's threads to help with a loop.
//!
//! Loops tend to follow each other, and waking every thread takes longer than a loop over a few
//! million elements does. So a helper stays awake for a moment after its work, and watches a mailbox
//! in which the next loop can call it.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::base::lock::lock;

/// How long a thread waits awake, for a loop or for the end of one.
const AWAKE: Duration = Duration::from_micros(100);
/// A helper may have work of its own to return to.
const LONGEST_STAY: Duration = Duration::from_millis(5);

/// It gets the helper's number, from 1 on.
pub(super) type Work = &'static (dyn Fn(usize) + Sync);

/// A helper holds the read lock while it works.
type Offer = Arc<RwLock<Option<Work>>>;

/// The helpers of one loop. Dropping this waits for those that are at work, and leaves nothing for
/// one that starts later.
pub(super) struct Helpers(Offer);

impl Helpers {
    pub fn call(count: usize, work: Work) -> Self {
        let helpers = Self(Arc::new(RwLock::new(Some(work))));
        // A caller in a pool must get its helpers from that pool, and mailboxes belong to the global one.
        let mailboxes = if rayon::current_thread_index().is_none() { mailboxes() } else { &[] };
        let mut unasked = mailboxes.iter();
        for number in 1..=count {
            if !unasked.any(|mailbox| mailbox.try_post(&helpers.0, number)) {
                let offer = Arc::clone(&helpers.0);
                rayon::spawn(move || {
                    help(offer, number);
                    stay_awake(rayon::current_thread_index().and_then(|own| mailboxes.get(own)));
                });
            }
        }
        helpers
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        let start = Instant::now();
        while start.elapsed() < AWAKE {
            if let Ok(mut work) = self.0.try_write() {
                return *work = None;
            }
            pause(|| false);
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Waits for a value that an earlier task of the same loop is about to set.
#[cfg(feature = "linalg")]
pub(crate) fn wait_for<T>(value: &OnceLock<T>) -> &T {
    let start = Instant::now();
    while value.get().is_none() && start.elapsed() < LONGEST_STAY {
        pause(|| value.get().is_some());
        // There may be more threads than cores.
        if start.elapsed() > AWAKE {
            std::thread::yield_now();
        }
    }
    value.wait()
}

fn help(offer: Offer, number: usize) {
    if let Ok(open) = offer.try_read()
        && let Some(work) = *open
    {
        work(number);
    }
}

/// Spins for about a microsecond, or until `is_over`.
fn pause(is_over: impl Fn() -> bool) {
    (0..32).take_while(|_| !is_over()).for_each(|_| std::hint::spin_loop());
}

const AWAY: u8 = 0;
const WAITING: u8 = 1;
const CALLED: u8 = 2;

/// `state` changes only under the lock, and lets both sides look without taking it.
#[derive(Default)]
#[repr(align(64))]
struct Mailbox {
    state: AtomicU8,
    call: Mutex<Option<(Offer, usize)>>,
}

/// One for each thread of the global pool.
fn mailboxes() -> &'static [Mailbox] {
    static ALL: OnceLock<Vec<Mailbox>> = OnceLock::new();
    ALL.get_or_init(|| (0..rayon::current_num_threads()).map(|_| Mailbox::default()).collect())
}

impl Mailbox {
    fn try_post(&self, offer: &Offer, number: usize) -> bool {
        let is_waiting = || self.state.load(Relaxed) == WAITING;
        let Some(mut call) = is_waiting().then(|| self.call.try_lock().ok()).flatten() else {
            return false;
        };
        if is_waiting() {
            *call = Some((Arc::clone(offer), number));
            self.state.store(CALLED, Relaxed);
            return true;
        }
        false
    }

    /// Takes the call if there is one, and else goes into `state`.
    fn take_or(&self, state: u8) -> Option<(Offer, usize)> {
        let mut call = lock(&self.call);
        self.state.store(if call.is_some() { AWAY } else { state }, Relaxed);
        call.take()
    }
}

/// Answers calls, and runs the pool's other jobs, until there have been none for a while.
fn stay_awake(mailbox: Option<&Mailbox>) {
    thread_local!(static IS_STAYING: Cell<bool> = const { Cell::new(false) });
    if IS_STAYING.replace(true) {
        return;
    }
    let state = || mailbox.map_or(WAITING, |mailbox| mailbox.state.load(Relaxed));
    let take_or = |state| mailbox.and_then(|mailbox| mailbox.take_or(state));
    let start = Instant::now();
    let mut last_job = start;
    while last_job.elapsed() < AWAKE && start.elapsed() < LONGEST_STAY {
        if state() != WAITING {
            if let Some((offer, number)) = take_or(WAITING) {
                help(offer, number);
                last_job = Instant::now();
                continue;
            }
        } else if rayon::yield_now() == Some(rayon::Yield::Executed) {
            last_job = Instant::now();
        } else if last_job.elapsed() > AWAKE / 4 {
            // There may be more threads than cores.
            std::thread::yield_now();
        }
        pause(|| state() == CALLED);
    }
    if let Some((offer, number)) = take_or(AWAY) {
        help(offer, number);
    }
    IS_STAYING.set(false);
}
