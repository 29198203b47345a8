//! Divides a loop's tasks among its threads.
//!
//! Each thread has a *share* of neighbouring tasks, and helps with the other shares when its own is
//! done. A thread tends to get the same share in the next loop, and so finds its part of a tensor
//! still in its own cache.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

/// It fills a cache line, so that threads do not slow each other down.
#[repr(align(64))]
pub(super) struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    pub fn whole(count: usize) -> Self {
        Self { next: AtomicUsize::new(0), end: count }
    }

    pub fn split(count: usize, shares: usize) -> SmallVec<[Self; 16]> {
        let start = |share: usize| count / shares * share + (count % shares).min(share);
        (0..shares).map(|share| Self { next: start(share).into(), end: start(share + 1) }).collect()
    }
}

/// One thread's iterator over the task numbers. Each number goes to exactly one thread.
pub(crate) struct Tasks<'a> {
    shares: &'a [Share],
    own: usize,
    /// How many shares this thread has found empty.
    finished: Cell<usize>,
}

impl<'a> Tasks<'a> {
    pub(super) fn new(shares: &'a [Share], own: usize) -> Self {
        Self { shares, own, finished: Cell::new(0) }
    }
}

impl Iterator for &Tasks<'_> {
    type Item = usize;

    #[inline(never)]
    fn next(&mut self) -> Option<usize> {
        while self.finished.get() < self.shares.len() {
            let Share { next, end } =
                &self.shares[(self.own + self.finished.get()) % self.shares.len()];
            // Reading first spares an empty share's cache line a write from every thread.
            if next.load(Relaxed) < *end
                && let task = next.fetch_add(1, Relaxed)
                && task < *end
            {
                return Some(task);
            }
            self.finished.set(self.finished.get() + 1);
        }
        None
    }
}
