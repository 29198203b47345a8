//! Counts the heap, to see what the library's own metrics do not.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;
static IN_USE: AtomicU64 = AtomicU64::new(0);
static PEAK: AtomicU64 = AtomicU64::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let memory = unsafe { System.alloc(layout) };
        let size = layout.size() as u64;
        let before = IN_USE.fetch_add(if memory.is_null() { 0 } else { size }, Relaxed);
        // A request counts even if it is refused.
        PEAK.fetch_max(before + size, Relaxed);
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

pub fn in_use() -> u64 {
    IN_USE.load(Relaxed)
}

/// The result of `work`, and the most bytes that it asked for at one time.
pub fn peak_of<R>(work: impl FnOnce() -> R) -> (R, u64) {
    let before = in_use();
    PEAK.store(before, Relaxed);
    (work(), PEAK.load(Relaxed) - before)
}
