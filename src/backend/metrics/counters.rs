//! What a device has done since the process started.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::counter::Counter;
use super::meter::Meter;

/// A device's counters. The public `Metrics` is a snapshot of them, and documents each field.
pub(crate) struct Counters {
    pub operations: Meter,
    pub launches: Counter,
    pub compiles: Counter,
    pub cache_hits: Counter,
    pub memory_cache_hits: Counter,
    pub allocations: Counter,
    pub bytes_uploaded: Counter,
    pub bytes_downloaded: Counter,
    pub bytes_copied: Counter,
    pub memory_in_use: Counter,
    pub memory_peak: Counter,
    memory_limit: AtomicU64,
}

impl Counters {
    pub const fn new() -> Self {
        Self {
            operations: Meter::new(),
            launches: Counter::new(),
            compiles: Counter::new(),
            cache_hits: Counter::new(),
            memory_cache_hits: Counter::new(),
            allocations: Counter::new(),
            bytes_uploaded: Counter::new(),
            bytes_downloaded: Counter::new(),
            bytes_copied: Counter::new(),
            memory_in_use: Counter::new(),
            memory_peak: Counter::new(),
            memory_limit: AtomicU64::new(u64::MAX),
        }
    }

    pub fn set_memory_limit(&self, bytes: u64) {
        self.memory_limit.store(bytes, Relaxed);
    }

    pub fn memory_limit(&self) -> Option<u64> {
        Some(self.memory_limit.load(Relaxed)).filter(|&limit| limit < u64::MAX)
    }

    /// The bytes that are left under the limit, if there is one.
    pub fn remaining_bytes(&self) -> Option<u64> {
        self.memory_limit().map(|limit| limit.saturating_sub(self.memory_in_use.get()))
    }

    /// Counts memory that is already allocated, without checking the limit.
    pub fn add_in_use(&self, bytes: usize) {
        self.raise_peak(self.memory_in_use.0.fetch_add(bytes as u64, Relaxed) + bytes as u64);
    }

    /// Counts new memory, or returns `false` if that would exceed the limit.
    pub fn try_add_in_use(&self, bytes: usize) -> bool {
        let limit = self.memory_limit.load(Relaxed);
        let add = |in_use: u64| Some(in_use + bytes as u64).filter(|&sum| sum <= limit);
        let before = self.memory_in_use.0.fetch_update(Relaxed, Relaxed, add);
        before.map(|before| self.raise_peak(before + bytes as u64)).is_ok()
    }

    fn raise_peak(&self, in_use: u64) {
        if in_use > self.memory_peak.get() {
            self.memory_peak.0.fetch_max(in_use, Relaxed);
        }
    }

    pub fn remove_in_use(&self, bytes: usize) {
        self.memory_in_use.0.fetch_sub(bytes as u64, Relaxed);
    }

    pub fn reset_peak(&self) {
        self.memory_peak.0.store(self.memory_in_use.get(), Relaxed);
    }
}
