//! A parallel loop on rayon's threads, in which the calling thread never runs unrelated jobs.
//!
//! rayon's own loops steal work while they wait. A thread that is storing a tensor holds that
//! tensor's lock, and would deadlock on itself if it stole a job that reads the tensor. Here the
//! caller works through the tasks itself and waits only for helpers that have really started, so
//! the loop also ends when every other thread is blocked.

mod helpers;
mod tasks;

use std::cell::Cell;
use std::error::Error;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

#[cfg(feature = "linalg")]
pub(crate) use self::helpers::wait_for;
use self::helpers::{Helpers, Work};
use self::tasks::Share;
pub(crate) use self::tasks::Tasks;
use crate::base::error::Result;
use crate::base::lock::lock;

static MAX_THREADS: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local!(static WORKS_ALONE: Cell<bool> = const { Cell::new(false) });

pub(crate) fn set_limit(threads: usize) {
    MAX_THREADS.store(threads, Relaxed);
}

/// The size of rayon's pool, which this starts. If the system refuses its threads, work runs on the
/// calling thread alone.
pub(crate) fn pool_size() -> usize {
    // An error without a source only says that the pool was started earlier.
    static HAS_POOL: LazyLock<bool> = LazyLock::new(|| {
        rayon::ThreadPoolBuilder::new()
            .build_global()
            .err()
            .is_none_or(|error| error.source().is_none())
    });
    if rayon::current_thread_index().is_some() || *HAS_POOL {
        rayon::current_num_threads()
    } else {
        1
    }
}

/// How many threads one operation may use, the caller included.
pub(crate) fn available() -> usize {
    if WORKS_ALONE.get() { 1 } else { MAX_THREADS.load(Relaxed).min(pool_size()) }
}

/// From now on, this thread's operations use no other thread. That suits one of many busy workers.
pub(crate) fn work_alone() {
    WORKS_ALONE.set(true);
}

/// Like [`available`], for work that can use `wanted` threads. Small work does not start the pool.
pub(crate) fn at_most(wanted: usize) -> usize {
    if wanted <= 1 { 1 } else { wanted.min(available()) }
}

/// Calls `worker` on up to `max_threads` threads, which divide `count` tasks among themselves.
pub(crate) fn parallel_for(count: usize, max_threads: usize, worker: &(dyn Fn(&Tasks) + Sync)) {
    match at_most(count.min(max_threads)) {
        ..=1 => worker(&Tasks::new(&[Share::whole(count)], 0)),
        threads => run(&Share::split(count, threads), threads, worker, &mut || ()),
    }
}

/// Cuts `0..len` into ranges of at most `step`, and calls `work` on each, on up to `max_threads` threads.
#[inline]
pub(crate) fn for_ranges(
    len: usize,
    step: usize,
    max_threads: usize,
    work: &(dyn Fn(Range<usize>) + Sync),
) {
    if len <= step {
        return work(0..len);
    }
    parallel_for(len.div_ceil(step), max_threads, &|tasks| {
        tasks.for_each(|task| work(task * step..len.min((task + 1) * step)));
    });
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

/// Like [`parallel_for`], but the calling thread runs `first` before it joins in, and the tasks start
/// in order.
pub(crate) fn parallel_for_beside(
    count: usize,
    max_threads: usize,
    worker: &(dyn Fn(&Tasks) + Sync),
    first: &mut dyn FnMut(),
) {
    run(&[Share::whole(count)], at_most(count.min(max_threads)), worker, first);
}

fn run(
    shares: &[Share],
    threads: usize,
    worker: &(dyn Fn(&Tasks) + Sync),
    first: &mut dyn FnMut(),
) {
    if threads <= 1 {
        first();
        return worker(&Tasks::new(shares, 0));
    }
    // A user's function can panic, and rayon aborts the process if a spawned job panics. So the
    // panic is caught, and resumed on the calling thread.
    let panic = Mutex::new(None);
    let work = |number: usize| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| worker(&Tasks::new(shares, number))))
        {
            *lock(&panic) = Some(payload);
        }
    };
    // SAFETY: only the lifetime changes. `helpers` is dropped before `work`, even in a panic, and
    // after that no helper can reach the reference.
    let erased = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), Work>(&work) };
    let helpers = Helpers::call(threads - 1, erased);
    first();
    work(0);
    drop(helpers);
    if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(payload);
    }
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
        let (item, result) = &mut *lock(&slots[task]);
        *result = item.take().map(work);
    };
    parallel_for_beside(slots.len(), usize::MAX, &|tasks| tasks.for_each(run), first);
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}
