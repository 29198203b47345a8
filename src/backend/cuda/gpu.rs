//! An open CUDA device, and its implementation of `Driver`. It owns the memory pool, the streams
//! and the active graph recorders.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::driver::context::Context;
use super::driver::grid::Grid;
use super::driver::info::info;
use super::driver::module::Function;
use super::driver::{loader, module, nvml};
use super::graphs::recorder;
use super::libraries::nvrtc;
use super::memory::allocation::{Allocation, device_pointer};
use super::memory::pinned::PinnedPool;
use super::memory::pool::Pool;
use super::memory::staging::Staging;
use super::streams::command::{Enqueue, Repeatable};
use super::streams::ordering::Streams;
use super::streams::state::StreamState;
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::{Job, Release};
use crate::backend::api::settings::Settings;
use crate::backend::cuda::driver::sys::{self, CUdeviceptr};
use crate::backend::gpu::{
    Arguments, Chunks, Compiled, Driver, Health, KernelCall, Limits, Use, reads, writes,
};
use crate::base::error::Result;
use crate::ir::Address;

pub(super) struct Cuda {
    pub context: &'static Context,
    limits: Limits,
    /// The compute capability as one number, such as 90.
    pub architecture: i32,
    pub pool: Pool,
    /// The ordinals of the GPUs that have been let at this one's memory, or cannot be.
    pub peers: Mutex<Vec<usize>>,
    pub pinned: PinnedPool,
    staging: Staging,
    #[cfg(feature = "fft")]
    pub plans: super::libraries::fft::Plans,
    pub streams: Streams,
    pub recorders: recorder::Recorders,
    /// The stream that graphs are captured on. Nothing else may use it during a capture, so it is
    /// kept out of `streams`.
    pub capture_stream: Mutex<Option<&'static StreamState>>,
}

impl Cuda {
    pub fn new(ordinal: usize) -> Result<Self> {
        let context = Context::open(ordinal)?;
        let _bound = context.bind()?;
        let architecture = context.physical.architecture()?;
        let number = |attribute| context.physical.attribute(attribute).map(|value| value as usize);
        let multiprocessors = number(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let max_threads = number(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        Ok(Self {
            context,
            limits: Limits {
                multiprocessors,
                parameter_bytes: 4096,
                max_threads,
                shared_bytes: 48 << 10,
                has_f64: true,
                has_tf32: architecture >= 80,
                has_solver: true,
                blocks_may_wait: true,
            },
            architecture,
            pool: Pool::new(context)?,
            peers: Mutex::default(),
            pinned: PinnedPool::default(),
            staging: Staging::default(),
            #[cfg(feature = "fft")]
            plans: Default::default(),
            streams: Streams::new(context)?,
            recorders: Default::default(),
            capture_stream: Default::default(),
        })
    }

    /// Submits a command that a graph can replay.
    pub fn submit(&self, uses: &[Use], what: Repeatable, enqueue: impl Enqueue) -> Result<()> {
        let pointers: SmallVec<[_; 8]> =
            uses.iter().map(|used| device_pointer(used.memory)).collect();
        let grid = if let Repeatable::Kernel(grid) = &what { Some(grid) } else { None };
        if !self.recorders.are_running() {
            return self.streams.in_order(uses, grid, |stream| enqueue(stream, &pointers));
        }
        let enqueue: Arc<dyn Enqueue> = Arc::new(enqueue);
        self.recorders.observe(&self.streams, uses, Ok((&enqueue, what)))?;
        self.streams.in_order(uses, grid, |stream| enqueue(stream, &pointers))
    }

    /// Submits a command that a graph cannot replay. If a graph would need it, this fails, and
    /// `what` names the command in the error.
    pub fn submit_once<R>(
        &self,
        uses: &[Use],
        what: &str,
        enqueue: impl FnOnce(&'static StreamState) -> Result<R>,
    ) -> Result<R> {
        if self.recorders.are_running() {
            self.recorders.observe(&self.streams, uses, Err(what))?;
        }
        self.streams.in_order(uses, None, enqueue)
    }
}

impl Driver for Cuda {
    type Kernel = Function;

    const PRELUDE: &'static str = include_str!("../../../kernels/include/prelude_cuda.h");

    fn name(&self) -> &str {
        &self.context.physical.name
    }

    fn info(&self) -> Result<DeviceInfo> {
        info(self.context.physical.ordinal)
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    /// CUDA 12.1 raised the limit, from Volta on.
    fn max_parameter_bytes(&self) -> usize {
        let physical = &self.context.physical;
        let nvrtc = physical.require(&loader::NVRTC).and_then(|()| nvrtc::version(self.name()));
        let is_raised = nvrtc.is_ok_and(|version| version >= (12, 1))
            && physical.driver_version >= 12_010
            && self.architecture >= 70;
        if is_raised { 32_764 } else { self.limits.parameter_bytes }
    }

    fn health(&self) -> &Health {
        &self.context.health
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        self.pool.configure(&*self.context.bind()?, settings)
    }

    fn utilization(&self) -> Option<f64> {
        nvml::utilization(&self.context.physical.pci_id()?)
    }

    fn compiler(&self) -> Result<String> {
        self.context.physical.require(&loader::NVRTC)?;
        let version = nvrtc::version(self.name())?;
        Ok(format!("NVRTC {version:?} for {} with {:?}", self.architecture, nvrtc::OPTIONS))
    }

    fn compile(&self, source: &str, entries: &[&str]) -> Result<Compiled<Function>> {
        let binary = nvrtc::compile(self.name(), source, self.architecture)?;
        Ok(Compiled { kernels: self.load(&binary, entries)?, binary: Some(binary) })
    }

    fn load(&self, binary: &[u8], entries: &[&str]) -> Result<Vec<Function>> {
        module::load(&*self.context.bind()?, binary, entries)
    }

    fn launch(&self, call: Job<KernelCall<Function>>) -> Result<()> {
        let KernelCall { kernel: &function, blocks, threads, arguments } = call.into_inner();
        let Arguments { buffers, structs } = arguments;
        let too_many =
            |_| self.context.failure(format!("{blocks} blocks are too many for one launch"));
        let blocks = [i32::try_from(blocks).map_err(too_many)? as u32, 1, 1];
        let grid = Grid {
            function,
            blocks,
            threads: [threads as u32, 1, 1],
            shared_bytes: 0,
            starts_early: self.architecture >= 90,
        };
        self.submit(
            &buffers,
            Repeatable::Kernel(grid),
            move |stream: &StreamState, pointers: &[CUdeviceptr]| {
                let values = pointers
                    .iter()
                    .map(std::ptr::from_ref)
                    .chain(structs.iter().map(|words| words.as_ptr()));
                // SAFETY: the job promises that the arguments were planned for this kernel. A graph
                // only swaps the pointers for those of its own buffers, which have the same sizes.
                unsafe { grid.launch(stream, values) }
            },
        )
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let stream = self.streams.current();
        self.pool
            .allocate(stream, bytes)
            .inspect(|&memory| self.streams.allocated(stream, writes(memory)))
    }

    fn release(&self, job: Job<Release>) -> bool {
        let memory = job.memory;
        // SAFETY: the job gives up one reference, and the address is not used again.
        let Some(allocation) = (unsafe { Allocation::release(memory) }) else { return false };
        // Recorders do not track memory that was never written. Skipping it also avoids a deadlock,
        // because a recorder may free such memory while it holds the lock.
        if !allocation.is_unwritten.load(Relaxed) {
            self.recorders.forget(memory);
        }
        // A drop cannot report anything; a lost context shows in the next call.
        _ = self
            .streams
            .last_user(&allocation)
            .and_then(|stream| self.pool.release(stream, &allocation));
        true
    }

    fn is_shared(&self, memory: Address) -> bool {
        Allocation::at(memory).is_some_and(Allocation::is_shared)
    }

    fn transfer(&self, chunks: &Chunks) -> Result<()> {
        let (used, what) = match chunks.job.is_download {
            true => (reads(chunks.job.device), "the host's read"),
            false => (writes(chunks.job.device), "an upload over the elements"),
        };
        self.submit_once(&[used], what, |stream| self.staging.transfer(stream, chunks))
    }

    fn synchronize(&self) -> Result<()> {
        if !self.pool.is_bounded() {
            return self.streams.synchronize();
        }
        self.pool.flush()?;
        self.streams.synchronize()?;
        self.pool.trim_excess(&*self.context.bind()?)
    }

    fn trim(&self) -> Result<()> {
        self.pool.flush()?;
        self.streams.synchronize()?;
        self.pinned.trim_to(0);
        #[cfg(feature = "fft")]
        self.plans.clear();
        self.pool.trim_to(&*self.context.bind()?, 0)
    }

    fn pool_bytes(&self) -> Option<u64> {
        self.pool.reserved_bytes(&*self.context.bind().ok()?)
    }
}
