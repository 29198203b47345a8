//! The few primitives that a device provides. Every operation is composed from them.

#[cfg(not(all(feature = "cuda", feature = "opencl")))]
mod absent;
mod api;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod gpu;
mod metrics;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
pub(crate) mod threads;
mod walk;

#[cfg(not(feature = "cuda"))]
pub(crate) use self::absent::cuda;
#[cfg(not(feature = "opencl"))]
pub(crate) use self::absent::opencl;
pub(crate) use self::api::buffer::Buffer;
pub(crate) use self::api::info::readable_size;
pub use self::api::info::{ComputeMode, DeviceInfo, DeviceKind};
pub(crate) use self::api::jobs::{KthElements, Product, Rows, Scan, Scatter, Sorted, View};
pub(crate) use self::api::pinned::{CopyEvent, DirectCopy, Pinned};
pub(crate) use self::api::settings::{Precision, Settings, refuse};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use self::gpu::set_cache_folder;
pub(crate) use self::metrics::counters::Counters;
pub use self::metrics::kind::OperationKind;
pub(crate) use self::metrics::meter::Timed;
#[cfg(not(any(feature = "cuda", feature = "opencl")))]
pub(crate) use std::mem::drop as set_cache_folder;
#[cfg(feature = "linalg")]
pub(crate) use {self::api::factorization::Factorization, self::api::factorization::Method};

use std::sync::Arc;

use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Gather, Normalization, Program, Reduction};

/// Back ends live as long as the process: one for each device that was opened.
pub(crate) type BackendRef = &'static dyn Backend;

pub(crate) fn same_backend(a: BackendRef, b: BackendRef) -> bool {
    std::ptr::addr_eq(a, b)
}

/// Calls `work` so that what it asks of the device may overlap with what other threads ask.
pub(crate) fn concurrently<R>(backend: BackendRef, mut work: impl FnMut() -> R) -> R {
    let mut result = None;
    backend.concurrently(&mut || result = Some(work()));
    result.expect("it was called")
}

/// One device. Work is done, or seems to be done, in the order of the calls.
///
/// # Safety
///
/// The `unsafe` methods share their conditions. No shape is empty. Every address is that of a
/// live buffer of this back end, or of host memory where a method says so, and every layout stays
/// within it. What is read has been written. What is written names no element twice, and nobody
/// else uses it during the call.
pub(crate) trait Backend: std::any::Any + Send + Sync {
    /// The name that users open the device by, such as `cuda:0`.
    fn name(&self) -> &str;

    fn info(&self) -> Result<DeviceInfo>;

    fn counters(&self) -> &Counters;

    fn launches(&self) -> u64 {
        self.counters().launches.get()
    }

    /// Applies all of the settings, or none.
    fn configure(&self, settings: &Settings) -> Result<()>;

    /// The share of the last moments in which any process ran a kernel, if the driver reports it.
    fn utilization(&self) -> Option<f64> {
        None
    }

    /// Whether addresses are host pointers.
    fn is_host(&self) -> bool {
        false
    }

    /// Fails if the device cannot hold or compute this type.
    fn check_type(&self, _dtype: DType) -> Result<()> {
        Ok(())
    }

    /// Whether a kernel's parameters can describe this program and a few more instructions.
    fn fits(&self, _program: &Program) -> bool {
        true
    }

    /// Uninitialised memory for more than zero bytes of `dtype`. Use [`Buffer::allocate`].
    fn allocate(&self, dtype: DType, bytes: usize) -> Result<Address>;

    /// Gives up a hold on memory, and says whether it was the last. Then the memory is freed, once
    /// the work already asked for is done with it.
    unsafe fn release(&self, memory: Address, dtype: DType, bytes: usize) -> bool;

    /// Whether the memory has more than one holder.
    fn is_shared(&self, _memory: Address) -> bool {
        false
    }

    /// Copies host elements, in logical order, to the run of `target` that starts at `start`.
    unsafe fn upload(&self, source: &View, target: Address, start: usize) -> Result<()>;

    /// Copies the run of `source` that starts at `start` to host elements, in logical order.
    unsafe fn download(&self, source: Address, start: usize, target: &View) -> Result<()>;

    /// Whether [`Backend::start_copy`] may be called.
    fn takes_pinned(&self) -> bool {
        false
    }

    /// The host's part must stay as it is until the result has passed.
    unsafe fn start_copy(&self, _copy: DirectCopy) -> Result<Arc<dyn CopyEvent>> {
        unreachable!("{} takes no pinned memory", self.name())
    }

    /// Stores a program's elements. An input may overlap `target` only by naming the same places.
    unsafe fn map(&'static self, program: &Program, target: &View) -> Result<()>;

    /// Reduces a program's elements. An output without an address is left out.
    unsafe fn reduce(
        &'static self,
        program: &Program,
        reduction: &Reduction,
        outputs: [Option<Address>; 2],
    ) -> Result<()>;

    /// The longest row that [`Backend::normalize`] takes, dense in the target or not.
    fn max_row_len(&self, dtype: DType, is_dense: bool) -> usize;

    /// Normalises a program's elements along their last axis, into all of a buffer.
    unsafe fn normalize(
        &'static self,
        program: &Program,
        kind: Normalization,
        target: &View,
    ) -> Result<()>;

    unsafe fn scan(&'static self, program: &Program, scan: &Scan) -> Result<()>;

    /// Stores the picked elements in dense row-major memory. No index can make it read astray.
    unsafe fn gather(&'static self, gather: &Gather, target: Address) -> Result<()>;

    unsafe fn scatter(&'static self, scatter: &Scatter) -> Result<()>;

    unsafe fn sort(&'static self, rows: &Rows, sorted: &Sorted) -> Result<()>;

    unsafe fn kth_elements(&'static self, rows: &Rows, kth: &KthElements) -> Result<()>;

    /// For each needle, counts the elements of the matching sorted row that come before it, as `i64`.
    unsafe fn search(
        &'static self,
        sorted: &Rows,
        needles: &Rows,
        is_after_equals: bool,
        target: Address,
    ) -> Result<()>;

    /// Whether the product of the last two axes is better done as a fused multiply and sum.
    fn prefers_reduction(&self, dtype: DType, a: &Layout, b: &Layout) -> bool;

    /// Whether [`Backend::gemm`] takes these matrices, the last two axes, as they lie.
    fn multiplies_in_place(&self, _dtype: DType, _layout: &Layout) -> bool {
        true
    }

    unsafe fn gemm(&'static self, product: &Product) -> Result<()>;

    /// The type in which [`Backend::factorize`] takes such matrices, if it does at all.
    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, method: Method, dtype: DType) -> Option<DType>;

    /// The most rows that a QR factorisation or an SVD of this many columns can have, and the other way round.
    #[cfg(feature = "linalg")]
    fn max_height(&self, _method: Method, _columns: usize) -> usize {
        usize::MAX
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&'static self, job: &Factorization) -> Result<()>;

    /// Calls `work` once. Use [`concurrently`].
    fn concurrently(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Waits for all work asked for so far.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Hands pooled memory that no tensor uses back to the system.
    fn trim(&self) -> Result<()>;

    /// The bytes held from the system, in use or pooled.
    fn reserved_bytes(&self) -> u64;
}
