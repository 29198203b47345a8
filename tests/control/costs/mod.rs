//! What the library launches, compiles, copies and allocates. A dead optimisation keeps every value
//! right, so only these tests would notice.

mod data;
mod drivers;
mod fusion;
mod lifetimes;
mod regions;
mod rows;
#[cfg(feature = "linalg")]
mod scratch;
mod writes;

use strida::prelude::*;

use crate::common::*;

const N: usize = 100_000;
const F32_BYTES: u64 = 4 * N as u64;

#[derive(Debug)]
struct Cost {
    launches: u64,
    allocations: u64,
    /// Compiled, or loaded from the disk cache that an earlier run left.
    new_kernels: u64,
    copied: u64,
    transferred: u64,
    /// Above what was in use at the start.
    peak: u64,
}

fn measure<R>(
    device: &AnyDevice,
    work: impl FnOnce() -> strida::Result<R>,
) -> strida::Result<(R, Cost)> {
    device.reset_memory_peak();
    let before = device.metrics();
    let result = work()?;
    let after = device.metrics();
    let cost = Cost {
        launches: after.launches - before.launches,
        allocations: after.allocations - before.allocations,
        new_kernels: after.compiles + after.cache_hits - before.compiles - before.cache_hits,
        copied: after.bytes_copied - before.bytes_copied,
        transferred: after.bytes_uploaded + after.bytes_downloaded
            - before.bytes_uploaded
            - before.bytes_downloaded,
        peak: after.memory_peak - before.memory_in_use,
    };
    Ok((result, cost))
}
