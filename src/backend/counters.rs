//! What a device has done since the process started.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The live form of the public `Metrics`, which documents each field.
#[derive(Debug)]
pub(crate) struct Counters {
    pub launches: Counter,
    pub compiles: Counter,
    pub cache_hits: Counter,
    pub allocations: Counter,
    pub bytes_uploaded: Counter,
    pub bytes_downloaded: Counter,
    pub bytes_copied: Counter,
    pub memory_in_use: Counter,
    pub memory_peak: Counter,
}

impl Counters {
    pub const fn new() -> Self {
        Self {
            launches: Counter::new(),
            compiles: Counter::new(),
            cache_hits: Counter::new(),
            allocations: Counter::new(),
            bytes_uploaded: Counter::new(),
            bytes_downloaded: Counter::new(),
            bytes_copied: Counter::new(),
            memory_in_use: Counter::new(),
            memory_peak: Counter::new(),
        }
    }

    pub fn hold(&self, bytes: usize) {
        let in_use = self.memory_in_use.0.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        if in_use > self.memory_peak.get() {
            self.memory_peak.0.fetch_max(in_use, Relaxed);
        }
    }

    pub fn let_go(&self, bytes: usize) {
        self.memory_in_use.0.fetch_sub(bytes as u64, Relaxed);
    }

    pub fn reset_peak(&self) {
        self.memory_peak.0.store(self.memory_in_use.get(), Relaxed);
    }
}
