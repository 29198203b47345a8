//! A snapshot of a device's counters.

use crate::backend::BackendRef;

/// What one device has done for this process, on all threads. Subtract two to measure a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// Kernels and library products started. On the host, passes over the data.
    pub launches: u64,
    /// Kernels compiled from source.
    pub compiles: u64,
    /// Kernels loaded from the cache on disk instead.
    pub cache_hits: u64,
    /// Buffers allocated, from the pool or the system.
    pub allocations: u64,
    /// Bytes copied from the host to this device.
    pub bytes_uploaded: u64,
    /// Bytes copied from this device to the host.
    pub bytes_downloaded: u64,
    /// Bytes copied because a write found its storage shared.
    pub bytes_copied: u64,
    /// Bytes that tensors hold now.
    pub memory_in_use: u64,
    /// The most that `memory_in_use` has been.
    pub memory_peak: u64,
    /// Bytes held from the system: those in use, and those that the pool keeps for reuse.
    pub memory_reserved: u64,
}

impl Metrics {
    pub(super) fn read(backend: BackendRef) -> Self {
        let counters = backend.counters();
        Self {
            launches: counters.launches.get(),
            compiles: counters.compiles.get(),
            cache_hits: counters.cache_hits.get(),
            allocations: counters.allocations.get(),
            bytes_uploaded: counters.bytes_uploaded.get(),
            bytes_downloaded: counters.bytes_downloaded.get(),
            bytes_copied: counters.bytes_copied.get(),
            memory_in_use: counters.memory_in_use.get(),
            memory_peak: counters.memory_peak.get(),
            memory_reserved: backend.reserved_bytes(),
        }
    }
}
