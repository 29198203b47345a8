//! The [`Driver`] trait that CUDA and OpenCL implement, and the types that its methods take.

use std::ops::Range;

use smallvec::SmallVec;

use super::codegen::parameters::Words;
use super::health::Health;
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::{Job, Release, Transfer};
use crate::backend::api::settings::Settings;
use crate::backend::walk::Walk;
use crate::base::error::Result;
use crate::ir::Address;

/// A buffer that a command uses. CUDA streams and graphs find the dependencies between commands
/// from `is_written`.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    /// Null for an optional buffer that is absent.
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
#[derive(Default)]
pub(in crate::backend) struct Limits {
    pub multiprocessors: usize,
    /// The most bytes of arguments that a kernel can take.
    pub parameter_bytes: usize,
    pub max_threads: usize,
    /// The most shared memory that a block can declare.
    #[cfg_attr(
        not(feature = "linalg"),
        allow(dead_code, reason = "other kernels need only the least")
    )]
    pub shared_bytes: usize,
    pub has_f64: bool,
    pub has_tf32: bool,
    /// Whether a library factorises matrices on the device. Otherwise the host does, in `f64`.
    #[cfg_attr(not(feature = "linalg"), allow(dead_code, reason = "only `linalg` factorises"))]
    pub has_solver: bool,
    /// Whether a block can spin on the result of a lower-numbered block without a deadlock.
    pub blocks_may_wait: bool,
}

pub(in crate::backend) struct Compiled<K> {
    pub kernels: Vec<K>,
    pub binary: Option<Vec<u8>>,
}

/// One launch of a compiled kernel, with the arguments and the threads that it was planned for.
pub(crate) struct KernelCall<'a, K> {
    pub kernel: &'a K,
    pub blocks: usize,
    pub threads: usize,
    pub arguments: Arguments,
}

/// A transfer that a driver copies through staging memory, one range of bytes at a time. Every
/// range but the last must be a multiple of 8 bytes long, so that it holds whole elements.
pub(crate) struct Chunks<'a> {
    pub job: &'a Job<Transfer>,
    host: Walk,
}

impl<'a> Chunks<'a> {
    pub fn new(job: &'a Job<Transfer>) -> Self {
        Self { job, host: Walk::of(&job.host) }
    }

    /// The byte offset in the device's buffer at which the transfer starts.
    pub fn device_offset(&self) -> usize {
        self.job.start * self.job.host.dtype.size()
    }

    /// Copies a range of the bytes from the host's elements to `staging` or, in a download, back.
    ///
    /// # Safety
    ///
    /// `staging` must be aligned to 8 bytes and as long as the range. In a download, `staging` must
    /// hold the device's bytes, and no other thread may be copying the same range.
    pub unsafe fn copy_on_host(&self, bytes: Range<usize>, staging: *mut u8) {
        assert!(bytes.end <= self.job.bytes());
        let size = self.job.host.dtype.size();
        let (start, len) = (bytes.start / size, bytes.len() / size);
        // SAFETY: the job guarantees that the host's elements are valid, the assertion keeps the
        // range within them, and the caller guarantees that `staging` is long enough.
        unsafe {
            match self.job.is_download {
                true => self.host.scatter(start, len, staging),
                false => self.host.gather(start, len, staging),
            }
        }
    }
}

/// The interface to one device. Commands may run asynchronously, but their effects appear in the
/// order in which they were submitted.
pub(in crate::backend) trait Driver: Send + Sync + 'static {
    type Kernel: Send + Sync;

    /// The text of the header in `kernels/include/` that adapts the kernels to this driver's C.
    const PRELUDE: &'static str;

    fn name(&self) -> &str;

    fn info(&self) -> Result<DeviceInfo>;

    fn limits(&self) -> &Limits;

    /// The most bytes of arguments for a kernel that gains from more than [`Limits::parameter_bytes`].
    /// Finding that out may load the compiler.
    fn max_parameter_bytes(&self) -> usize {
        self.limits().parameter_bytes
    }

    fn health(&self) -> &Health;

    /// Applies the memory settings. If any of them is refused, none is applied.
    fn configure(&self, settings: &Settings) -> Result<()>;

    fn utilization(&self) -> Option<f64> {
        None
    }

    /// Identifies the compiler, its target and its options, for the key of the disk cache.
    fn compiler(&self) -> Result<String>;

    /// Compiles `source`. Returns the named kernels, and a binary to cache if the driver has one.
    fn compile(&self, source: &str, entries: &[&str]) -> Result<Compiled<Self::Kernel>>;

    /// Loads the named kernels from a binary that [`Driver::compile`] returned.
    fn load(&self, binary: &[u8], entries: &[&str]) -> Result<Vec<Self::Kernel>>;

    /// The largest block size for this kernel, which can be less than the device's limit.
    fn max_threads(&self, _kernel: &Self::Kernel) -> usize {
        self.limits().max_threads
    }

    fn launch(&self, call: Job<KernelCall<Self::Kernel>>) -> Result<()>;

    /// Rounds up to a multiple of four bytes, because kernels may read narrow elements as whole words.
    fn allocate(&self, bytes: usize) -> Result<Address>;

    fn release(&self, job: Job<Release>) -> bool;

    fn is_shared(&self, _memory: Address) -> bool {
        false
    }

    /// Returns once the host's memory is no longer needed. An upload may still be in flight then.
    fn transfer(&self, chunks: &Chunks) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Waits for the device, and empties its pool.
    fn trim(&self) -> Result<()>;

    /// The bytes that the memory pool holds, in use or idle. `None` if there is no pool.
    fn pool_bytes(&self) -> Option<u64>;
}
