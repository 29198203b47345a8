//! What a GPU's programming interface has to supply.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::health::Health;
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::Product;
use crate::backend::api::pinned::{CopyEvent, DirectCopy};
use crate::backend::api::settings::Settings;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Address;
#[cfg(feature = "linalg")]
use {
    crate::backend::BackendRef, crate::backend::api::factorization::Factorization,
    crate::backend::api::factorization::Method,
};

/// A C struct of 64-bit fields, passed to a kernel by value.
pub(in crate::backend) type Words = SmallVec<[u64; 24]>;

/// A buffer that a command takes. Streams and graphs go by whether it may be written.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    /// Null for a buffer that is left out.
    pub memory: Address,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "OpenCL has one queue"))]
    pub is_written: bool,
}

pub(in crate::backend) type Uses = SmallVec<[Use; 8]>;

pub(in crate::backend) fn reads(memory: impl Into<Option<Address>>) -> Use {
    Use { memory: memory.into().unwrap_or(Address(std::ptr::null_mut())), is_written: false }
}

pub(in crate::backend) fn writes(memory: impl Into<Option<Address>>) -> Use {
    Use { is_written: true, ..reads(memory) }
}

/// A kernel's arguments in order: its buffers, and then its structs.
#[derive(Default)]
pub(in crate::backend) struct Arguments {
    pub buffers: Uses,
    pub structs: SmallVec<[Words; 2]>,
}

impl Arguments {
    pub fn bytes(&self) -> usize {
        8 * (self.buffers.len() + self.structs.iter().map(Words::len).sum::<usize>())
    }
}

/// What the launch plans need to know about a device.
pub(in crate::backend) struct Limits {
    pub multiprocessors: usize,
    /// The most bytes of arguments that a kernel can take.
    pub parameter_bytes: usize,
    pub max_threads: usize,
    pub has_f64: bool,
    pub has_tf32: bool,
    /// Whether a block may wait for those with lower numbers.
    pub blocks_may_wait: bool,
}

pub(in crate::backend) struct Compiled<K> {
    pub kernels: Vec<K>,
    pub binary: Option<Vec<u8>>,
}

/// Fills or drains a staging buffer with this range of a transfer's bytes.
pub(in crate::backend) type Stage<'a> = &'a (dyn Fn(Range<usize>, *mut u8) + Sync);

/// One device, whose work seems to be done in the order of the calls. The
/// `unsafe` methods have the conditions of `Backend`'s.
pub(in crate::backend) trait Driver: Send + Sync + 'static {
    type Kernel: Send + Sync;

    /// The file in `kernels/` that defines this dialect.
    const PRELUDE: &'static str;

    fn name(&self) -> &str;

    fn info(&self) -> Result<DeviceInfo>;

    fn limits(&self) -> &Limits;

    fn health(&self) -> &Health;

    /// Applies the settings about memory: all of them, or none.
    fn configure(&self, settings: &Settings) -> Result<()>;

    fn utilization(&self) -> Option<f64> {
        None
    }

    /// Everything besides the source that decides what [`Driver::compile`] makes.
    fn compiler(&self) -> Result<String>;

    /// The named kernels of a source, and the binary to cache if the driver gives one.
    fn compile(&self, source: &str, entries: &[&str]) -> Result<Compiled<Self::Kernel>>;

    /// The named kernels of a compiled module.
    fn load(&self, binary: &[u8], entries: &[&str]) -> Result<Vec<Self::Kernel>>;

    /// The largest block that this kernel can run in, which can be less than the device's.
    fn max_threads(&self, _kernel: &Self::Kernel) -> usize {
        self.limits().max_threads
    }

    unsafe fn launch(
        &self,
        kernel: &Self::Kernel,
        blocks: usize,
        threads: usize,
        arguments: Arguments,
    ) -> Result<()>;

    fn allocate(&self, bytes: usize) -> Result<Address>;

    unsafe fn release(&self, memory: Address, bytes: usize) -> bool;

    fn is_shared(&self, _memory: Address) -> bool {
        false
    }

    /// Writes `bytes` bytes at `offset`, in chunks that are aligned multiples of 8 but for the last.
    unsafe fn upload(
        &self,
        target: Address,
        offset: usize,
        bytes: usize,
        fill: Stage,
    ) -> Result<()>;

    /// The reverse of [`Driver::upload`]. It waits for the data.
    unsafe fn download(
        &self,
        source: Address,
        offset: usize,
        bytes: usize,
        drain: Stage,
    ) -> Result<()>;

    fn takes_pinned(&self) -> bool {
        false
    }

    unsafe fn start_copy(&self, _copy: DirectCopy) -> Result<Arc<dyn CopyEvent>> {
        unreachable!("{} takes no pinned memory", self.name())
    }

    fn concurrently(&self, work: &mut dyn FnMut()) {
        work();
    }

    fn synchronize(&self) -> Result<()>;

    /// Waits for the device, and empties its pool.
    fn trim(&self) -> Result<()>;

    /// The bytes that the pool holds, used or not, if there is a pool.
    fn pool_bytes(&self) -> Option<u64>;

    /// Whether a vendor's library multiplies this type. If not, the next three are never called.
    fn has_blas(&self, _dtype: DType) -> bool {
        false
    }

    fn blas_takes(&self, _layout: &Layout) -> bool {
        unreachable!("{} has no BLAS", self.name())
    }

    /// Whether a fused multiply and sum does better on a product of these `[m, n, k]`.
    fn blas_is_slow(&self, _extents: [usize; 3]) -> bool {
        false
    }

    unsafe fn blas_gemm(&self, _product: &Product) -> Result<()> {
        unreachable!("{} has no BLAS", self.name())
    }

    /// The type in which a vendor's library factorises. Without one, the next is never called.
    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, _method: Method, _dtype: DType) -> Option<DType> {
        None
    }

    #[cfg(feature = "linalg")]
    fn max_height(&self, _method: Method, _columns: usize) -> usize {
        usize::MAX
    }

    /// An LU has one output here: LAPACK's row swaps, as `i32`. Scratch comes from `backend`.
    #[cfg(feature = "linalg")]
    unsafe fn factorize(&self, _job: &Factorization, _backend: BackendRef) -> Result<()> {
        unreachable!("{} has no solver", self.name())
    }
}
