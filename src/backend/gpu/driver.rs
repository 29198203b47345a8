//! What a GPU's programming interface has to supply.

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

/// One launch of a compiled kernel, with the arguments and the threads that it was planned for.
pub(crate) struct KernelCall<'a, K> {
    pub kernel: &'a K,
    pub blocks: usize,
    pub threads: usize,
    pub arguments: Arguments,
}

/// A transfer, which a driver takes through staging memory one range of bytes at a time. Every range
/// but the last must be a multiple of 8 bytes long, so that it holds whole elements.
pub(crate) struct Chunks<'a> {
    pub job: &'a Job<Transfer>,
    host: Walk,
}

impl<'a> Chunks<'a> {
    pub fn new(job: &'a Job<Transfer>) -> Self {
        Self { job, host: Walk::of(&job.host) }
    }

    /// Where in the device's buffer the transfer's first byte lies.
    pub fn device_offset(&self) -> usize {
        self.job.start * self.job.host.dtype.size()
    }

    /// Copies a range of the bytes from the host's elements to `staging` or, in a download, back.
    ///
    /// # Safety
    ///
    /// `staging` must be aligned to 8 bytes and as long as the range. In a download it must hold the
    /// device's bytes, and no other thread may have the same range.
    pub unsafe fn copy_on_host(&self, bytes: Range<usize>, staging: *mut u8) {
        assert!(bytes.end <= self.job.bytes());
        let size = self.job.host.dtype.size();
        let (start, len) = (bytes.start / size, bytes.len() / size);
        // SAFETY: the job covers the host's elements, and the range lies within them.
        unsafe {
            match self.job.is_download {
                true => self.host.scatter(start, len, staging),
                false => self.host.gather(start, len, staging),
            }
        }
    }
}

/// One device. It may run commands later than they are given, but their effects appear in that order.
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

    fn launch(&self, call: Job<KernelCall<Self::Kernel>>) -> Result<()>;

    fn allocate(&self, bytes: usize) -> Result<Address>;

    fn release(&self, job: Job<Release>) -> bool;

    fn is_shared(&self, _memory: Address) -> bool {
        false
    }

    /// Returns when the host's side is done. An upload may then still be on its way.
    fn transfer(&self, chunks: &Chunks) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Waits for the device, and empties its pool.
    fn trim(&self) -> Result<()>;

    /// The bytes that the pool holds, used or not, if there is a pool.
    fn pool_bytes(&self) -> Option<u64>;
}
