//! The traits that a device implements. Every tensor operation is composed from their methods.

use std::any::Any;

use super::capabilities::Capabilities;
use super::indexing::{Compact, CountTrue, Join, Scatter, Tally};
use super::info::DeviceInfo;
use super::jobs::{Job, KthElements, Map, Reduce, Release, Scan, Search, Sort, Take, Transfer};
use super::product::{BandedProduct, Product};
use super::settings::Settings;
#[cfg(feature = "fft")]
use super::signal::Correlation;
#[cfg(feature = "linalg")]
use super::small::{SmallMatrices, SmallShape};
use crate::backend::metrics::counters::Counters;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Grouping, Program};

/// A reference to a back end. Each device that is opened gets one back end, which lives as long as
/// the process.
pub(crate) type BackendRef = &'static dyn Backend;

pub(crate) fn same_backend(a: BackendRef, b: BackendRef) -> bool {
    std::ptr::addr_eq(a, b)
}

/// One device. It may run jobs asynchronously, but their effects appear in the order in which the
/// jobs were submitted.
pub(crate) trait Backend: Allocator + Kernels + Any + Send + Sync {
    /// The name that users open the device by, such as `cuda:0`.
    fn name(&self) -> &str;

    fn info(&self) -> Result<DeviceInfo>;

    fn counters(&self) -> &Counters;

    fn launches(&self) -> u64 {
        self.counters().launches.get()
    }

    /// The fraction of the last second or so in which any process ran a kernel, if the driver
    /// reports it.
    fn utilization(&self) -> Option<f64> {
        None
    }

    /// Applies all of the settings, or none.
    fn configure(&self, settings: &Settings) -> Result<()>;

    /// Whether addresses are host pointers.
    fn is_host(&self) -> bool {
        false
    }

    /// Fails if the device cannot hold or compute this type.
    fn check_type(&self, _dtype: DType) -> Result<()> {
        Ok(())
    }

    /// Waits for all jobs so far.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn capabilities(&'static self) -> Capabilities;
}

/// A device's memory. Only `Buffer` calls the first three methods.
pub(crate) trait Allocator {
    /// Allocates uninitialised memory for elements of `dtype`. `bytes` must not be zero.
    fn allocate(&self, dtype: DType, bytes: usize) -> Result<Address>;

    /// Drops one reference to an allocation, and returns whether it was the last. If so, the memory
    /// is freed once the jobs that use it are done.
    fn release(&self, job: Job<Release>) -> bool;

    /// Whether a CUDA graph refers to the allocation too.
    fn is_shared(&self, _memory: Address) -> bool {
        false
    }

    /// Hands pooled memory that no tensor uses back to the system.
    fn trim(&self) -> Result<()>;

    /// The bytes held from the system, in use or pooled.
    fn reserved_bytes(&self) -> u64;
}

/// The jobs that every device runs, and its limits on them. Each job's type says what it does.
pub(crate) trait Kernels {
    fn transfer(&'static self, job: &Job<Transfer>) -> Result<()>;

    fn map(&'static self, job: &Job<Map>) -> Result<()>;

    fn reduce(&'static self, job: &Job<Reduce>) -> Result<()>;

    fn scan(&'static self, job: &Job<Scan>) -> Result<()>;

    fn gather(&'static self, job: &Job<Take>) -> Result<()>;

    fn scatter(&'static self, job: &Job<Scatter>) -> Result<()>;

    fn tally(&'static self, job: &Job<Tally>) -> Result<()>;

    fn count_true(&'static self, job: &Job<CountTrue>) -> Result<()>;

    fn compact(&'static self, job: &Job<Compact>) -> Result<()>;

    fn join(&'static self, job: &Job<Join>) -> Result<()>;

    fn banded_product(&'static self, job: &Job<BandedProduct>) -> Result<()>;

    #[cfg(feature = "fft")]
    fn correlate(&'static self, job: &Job<Correlation>) -> Result<()>;

    fn sort(&'static self, job: &Job<Sort>) -> Result<()>;

    fn kth_elements(&'static self, job: &Job<KthElements>) -> Result<()>;

    fn search(&'static self, job: &Job<Search>) -> Result<()>;

    fn gemm(&'static self, job: &Job<Product>) -> Result<()>;

    #[cfg(feature = "linalg")]
    fn solve_small(&'static self, job: &Job<SmallMatrices>) -> Result<()>;

    /// How many flags [`Self::solve_small`] writes for this shape, or `None` if it does not take it.
    #[cfg(feature = "linalg")]
    fn small_flags(&'static self, shape: &SmallShape) -> Option<usize>;

    /// Whether a kernel's parameters can describe this program and a few more instructions.
    fn fits(&self, _program: &Program) -> bool {
        true
    }

    /// Whether a row program can keep such a row at hand from one stage to the next.
    fn fuses_rows(&self, grouping: &Grouping) -> bool;

    /// If a program can compute such a reduction as a fold, how many interleaved ways it adds in.
    fn ways_of_fold(&self, grouping: &Grouping) -> Option<usize>;

    /// Whether the product of the last two axes is better done as a fused multiply and sum.
    fn prefers_reduction(&'static self, dtype: DType, a: &Layout, b: &Layout) -> bool;

    /// Whether [`Self::gemm`] takes complex matrices.
    fn multiplies_complex(&'static self) -> bool {
        true
    }

    /// Whether [`Self::gemm`] beats a fused reduction at the distances between `m` and `n` points of
    /// `k` coordinates.
    fn tiles_distances(&self, extents: [usize; 3]) -> bool;

    /// Into how many parts to cut the sums of one product of these `[m, n, k]`, so that a small result
    /// still occupies the whole device.
    fn depth_splits(&'static self, dtype: DType, extents: [usize; 3]) -> usize;

    /// The number of elements that the rows or columns of such a product's matrices should be padded
    /// to a multiple of, because the product would otherwise lose more time than the copies take.
    fn gemm_alignment(&'static self, _dtype: DType, _extents: [usize; 3]) -> usize {
        1
    }

    /// Whether [`Self::gemm`] takes matrices with this layout, so that they need no copy.
    fn gemm_accepts(&'static self, _dtype: DType, _layout: &Layout) -> bool {
        true
    }
}
