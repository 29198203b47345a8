//! A snapshot of a device's counters.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::backend::{BackendRef, OperationKind, readable_size};

const KINDS: usize = OperationKind::ALL.len();

/// A snapshot of one device's counters, covering all threads of this process. Subtract the fields
/// of two snapshots to measure the work between them.
///
/// A snapshot prints as a table, and serialises with its times in seconds. The times cover only
/// finished operations that started while [timing](crate::Device::set_timing) was on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Metrics {
    /// Operations submitted to the device. A call with invalid arguments submits none.
    pub operations: u64,
    /// Operations that the device accepted.
    pub successful_operations: u64,
    /// Operations that ended in an error, such as a lack of memory.
    pub failed_operations: u64,
    /// Kernels, library matrix products and graphs launched. On the host, this counts passes over
    /// the data.
    pub launches: u64,
    /// Kernels compiled from source.
    pub compiles: u64,
    /// Kernels loaded from the disk cache instead of being compiled.
    pub cache_hits: u64,
    /// Uses of a kernel that was loaded already.
    pub memory_cache_hits: u64,
    /// Buffers allocated, from the pool or the system.
    pub allocations: u64,
    /// Bytes copied from the host to this device.
    pub bytes_uploaded: u64,
    /// Bytes copied from this device to the host.
    pub bytes_downloaded: u64,
    /// Bytes copied because a write found its storage shared.
    pub bytes_copied: u64,
    /// Bytes that tensors and graphs hold now.
    #[doc(alias = "memory_allocated")]
    pub memory_in_use: u64,
    /// The highest value of `memory_in_use` since the start, or since the peak was last reset.
    #[doc(alias = "max_memory_allocated")]
    pub memory_peak: u64,
    /// Bytes held from the system: those in use, and those that the pool keeps for reuse.
    pub memory_reserved: u64,
    /// The total time of all operations except transfers.
    #[cfg_attr(feature = "serde", serde(rename = "compute_seconds", serialize_with = "seconds"))]
    pub compute_time: Duration,
    /// The time of uploads and downloads.
    #[cfg_attr(feature = "serde", serde(rename = "transfer_seconds", serialize_with = "seconds"))]
    pub transfer_time: Duration,
    /// On CUDA, the mean [occupancy](crate::Operation::occupancy) of timed kernels, weighted by
    /// their time.
    pub occupancy: Option<f64>,
    /// The fraction of NVML's last sampling period (up to a second) during which any process ran a
    /// kernel on this GPU.
    pub utilization: Option<f64>,
    #[cfg_attr(feature = "serde", serde(serialize_with = "by_name"))]
    kinds: [KindMetrics; KINDS],
}

/// The part of [`Metrics`] about one [`OperationKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct KindMetrics {
    /// The number of operations of this kind that were submitted.
    pub operations: u64,
    /// The number of operations that failed.
    pub failed: u64,
    /// The number of operations that were timed.
    pub timed: u64,
    /// The total time of the timed operations.
    #[cfg_attr(feature = "serde", serde(rename = "total_seconds", serialize_with = "seconds"))]
    pub total_time: Duration,
    /// The mean time of the timed operations, or zero if there are none.
    #[cfg_attr(feature = "serde", serde(rename = "mean_seconds", serialize_with = "seconds"))]
    pub mean_time: Duration,
}

#[cfg(feature = "serde")]
fn seconds<S: serde::Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

#[cfg(feature = "serde")]
fn by_name<S: serde::Serializer>(kinds: &[KindMetrics], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(OperationKind::ALL.iter().zip(kinds))
}

impl Metrics {
    pub(super) fn read(backend: BackendRef) -> Self {
        let counters = backend.counters();
        let (meter, times) = (&counters.operations, counters.operations.times());
        let kinds: [KindMetrics; KINDS] = std::array::from_fn(|kind| {
            let (failed, (timed, total_time)) = (meter.failed[kind].get(), times.kinds[kind]);
            let mean_time = total_time.div_f64(timed.max(1) as f64);
            KindMetrics {
                operations: meter.succeeded[kind].get() + failed,
                failed,
                timed,
                total_time,
                mean_time,
            }
        });
        let time_of = |is_transfer: bool| {
            let wanted = OperationKind::ALL.iter().filter(|kind| kind.is_transfer() == is_transfer);
            wanted.map(|&kind| kinds[kind as usize].total_time).sum()
        };
        let operations = kinds.iter().map(|kind| kind.operations).sum();
        let failed_operations = kinds.iter().map(|kind| kind.failed).sum();
        Self {
            operations,
            successful_operations: operations - failed_operations,
            failed_operations,
            launches: backend.launches(),
            compiles: counters.compiles.get(),
            cache_hits: counters.cache_hits.get(),
            memory_cache_hits: counters.memory_cache_hits.get(),
            allocations: counters.allocations.get(),
            bytes_uploaded: counters.bytes_uploaded.get(),
            bytes_downloaded: counters.bytes_downloaded.get(),
            bytes_copied: counters.bytes_copied.get(),
            memory_in_use: counters.memory_in_use.get(),
            memory_peak: counters.memory_peak.get(),
            memory_reserved: backend.reserved_bytes(),
            compute_time: time_of(false),
            transfer_time: time_of(true),
            occupancy: (times.kernel_seconds > 0.0)
                .then(|| times.occupied_seconds / times.kernel_seconds),
            utilization: backend.utilization(),
            kinds,
        }
    }

    /// The counts and times of one kind of operation.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// tensor![1, 2].sum(..)?;
    /// assert_eq!(Cpu.metrics().of(strida::OperationKind::Reduction).failed, 0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn of(&self, kind: OperationKind) -> KindMetrics {
        self.kinds[kind as usize]
    }

    /// This snapshot as a JSON object.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(Cpu.metrics().to_json().contains("\"launches\""));
    /// ```
    #[cfg(feature = "serde")]
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is text")
    }
}

/// A row for each kind of operation that was used, and then the totals.
impl Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:14}{:>11}{:>8}{:>12}{:>12}",
            "kind", "operations", "failed", "total time", "mean time"
        )?;
        for (kind, row) in
            OperationKind::ALL.iter().zip(self.kinds).filter(|row| row.1.operations > 0)
        {
            let time =
                |time: Duration| if row.timed > 0 { format!("{time:.1?}") } else { "-".into() };
            let (total, mean) = (time(row.total_time), time(row.mean_time));
            writeln!(f, "{kind:14}{:11}{:8}{total:>12}{mean:>12}", row.operations, row.failed)?;
        }
        writeln!(f, "{:14}{:11}{:8}", "all", self.operations, self.failed_operations)?;
        let count = |count: u64| Some(count.to_string());
        let size = |bytes: u64| Some(readable_size(bytes));
        let percent = |share: Option<f64>| share.map(|share| format!("{:.0}%", 100.0 * share));
        let is_timed = self.kinds.iter().any(|kind| kind.timed > 0);
        let time = |time: Duration| is_timed.then(|| format!("{time:.1?}"));
        let rows = [
            ("launches", count(self.launches)),
            ("compiles", count(self.compiles)),
            ("cache hits on disk", count(self.cache_hits)),
            ("cache hits in memory", count(self.memory_cache_hits)),
            ("uploaded", size(self.bytes_uploaded)),
            ("downloaded", size(self.bytes_downloaded)),
            ("copied for writes", size(self.bytes_copied)),
            ("compute time", time(self.compute_time)),
            ("transfer time", time(self.transfer_time)),
            ("allocations", count(self.allocations)),
            ("memory in use", size(self.memory_in_use)),
            ("memory peak", size(self.memory_peak)),
            ("memory reserved", size(self.memory_reserved)),
            ("occupancy", percent(self.occupancy)),
            ("utilization", percent(self.utilization)),
        ];
        rows.iter().try_for_each(|(label, value)| {
            value.as_ref().map_or(Ok(()), |value| write!(f, "\n{label:21}{value:>12}"))
        })
    }
}
