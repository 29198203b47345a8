//! A parallel loop on rayon's threads, in which the calling thread never runs unrelated jobs.
//!
//! rayon's own loops steal work while they wait. A thread that is storing a tensor holds that
//! tensor's lock, and would deadlock on itself if it stole a job that reads the tensor. Here the
//! caller works through the tasks itself and waits only for helpers that have really started, so
//! the loop also ends when every other thread is blocked.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::base::error::Result;

static MAX_THREADS: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(crate) fn set_limit(threads: usize) {
    MAX_THREADS.store(threads, Relaxed);
}

/// How many threads one operation may use, the caller included.
pub(crate) fn available() -> usize {
    MAX_THREADS.load(Relaxed).min(rayon::current_num_threads())
}

/// A shared iterator that yields each task number exactly once, across all threads.
pub(crate) struct Tasks {
    next: AtomicUsize,
    count: usize,
}

impl Iterator for &Tasks {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&task| task < self.count)
    }
}

type Work = &'static (dyn Fn() + Sync);

/// The closure that helper threads run. A helper holds the read lock while it works. Dropping this
/// value waits for the running helpers, and leaves nothing for a helper that starts later.
struct SharedWork(Arc<RwLock<Option<Work>>>);

impl Drop for SharedWork {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Calls `worker` on up to `max_threads` threads, which divide `count` tasks among themselves.
pub(crate) fn parallel_for(count: usize, max_threads: usize, worker: &(dyn Fn(&Tasks) + Sync)) {
    parallel_for_beside(count, max_threads, worker, &mut || ());
}

/// Like [`parallel_for`], for a worker that can fail. Returns the first error.
pub(crate) fn try_parallel_for(
    count: usize,
    max_threads: usize,
    worker: &(dyn Fn(&Tasks) -> Result<()> + Sync),
) -> Result<()> {
    let failure = OnceLock::new();
    parallel_for(count, max_threads, &|tasks| {
        if let Err(error) = worker(tasks) {
            _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Like [`parallel_for`], but the calling thread runs `first` before it joins in.
#[inline]
pub(crate) fn parallel_for_beside(
    count: usize,
    max_threads: usize,
    worker: &(dyn Fn(&Tasks) + Sync),
    first: &mut dyn FnMut(),
) {
    let tasks = Tasks { next: AtomicUsize::new(0), count };
    let threads = count.min(max_threads);
    if threads <= 1 {
        first();
        return worker(&tasks);
    }
    // A user's function can panic, and rayon aborts the process if a spawned job panics. So the
    // panic is caught, and resumed on the calling thread.
    let panic = Mutex::new(None);
    let work = || {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| worker(&tasks))) {
            *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    };
    // SAFETY: only the lifetime changes. `shared_work` is dropped before `work`, even in a panic,
    // and after that no helper can reach the reference.
    let erased = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Work>(&work) };
    let shared_work = SharedWork(Arc::new(RwLock::new(Some(erased))));
    for _ in 1..threads.min(available()) {
        let shared = Arc::clone(&shared_work.0);
        rayon::spawn(move || {
            if let Ok(open) = shared.try_read()
                && let Some(work) = *open
            {
                work();
            }
            linger();
        });
    }
    first();
    work();
    drop(shared_work);
    if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(payload);
    }
}

/// Keeps a helper awake for a moment. Loops tend to follow each other, and waking every thread again
/// takes longer than a loop over a few million elements does.
fn linger() {
    const IDLE: Duration = Duration::from_micros(100);
    /// The thread may have work of its own to return to.
    const LONGEST: Duration = Duration::from_millis(5);
    thread_local!(static IS_LINGERING: Cell<bool> = const { Cell::new(false) });
    if IS_LINGERING.replace(true) {
        return;
    }
    let start = Instant::now();
    let mut last_job = start;
    while last_job.elapsed() < IDLE && start.elapsed() < LONGEST {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => last_job = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    IS_LINGERING.set(false);
}

/// Calls `work` on each item, on all threads. Returns the results in order, or the error of the
/// first item that fails.
pub(crate) fn try_map<I: Send, R: Send, E: Send>(
    items: Vec<I>,
    work: impl Fn(I) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    if items.len() <= 1 {
        return items.into_iter().map(work).collect();
    }
    map(items, work).into_iter().collect()
}

/// Calls `work` on each item, on all threads, and returns the results in order.
pub(crate) fn map<I: Send, R: Send>(items: Vec<I>, work: impl Fn(I) -> R + Sync) -> Vec<R> {
    map_beside(items, &work, &mut || ())
}

/// Like [`map`], but the calling thread runs `first` before it joins in, so `first` can use values
/// that must stay on that thread.
pub(crate) fn map_beside<I: Send, R: Send>(
    items: Vec<I>,
    work: &(dyn Fn(I) -> R + Sync),
    first: &mut dyn FnMut(),
) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    let run = |task: usize| {
        let (item, result) = &mut *slots[task].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(work);
    };
    parallel_for_beside(slots.len(), usize::MAX, &|tasks| tasks.for_each(run), first);
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}
