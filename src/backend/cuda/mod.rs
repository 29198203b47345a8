//! NVIDIA GPUs through the driver API, loaded at run time.
//!
//! Only cudarc's raw bindings are used. Its safe layer records events around every launch, which
//! a single stream does not need, and panics in destructors once a context is lost.

mod device;
mod driver;
mod graphs;
mod libraries;
mod memory;
mod streams;
mod submit;
mod user;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUdeviceptr};

pub(crate) use self::device::Device;
use self::driver::call::driver;
use self::driver::context::Context;
pub(crate) use self::driver::event::Event;
pub(crate) use self::driver::info::info;
use self::driver::module::Function;
use self::driver::physical_device::PhysicalDevice;
pub(crate) use self::driver::physical_device::count;
use self::driver::{loader, module, nvml};
pub(crate) use self::graphs::graph::{Finished, Graph, Recording};
use self::graphs::{graph, tape};
use self::libraries::{blas, nvrtc};
#[cfg(feature = "linalg")]
use self::libraries::{limits, solver};
use self::memory::allocation::{Allocation, device_pointer};
use self::memory::pool::Pool;
use self::memory::staging::Staging;
pub(crate) use self::streams::ordering::Stream;
use self::streams::ordering::Streams;
use self::streams::state::StreamState;
use self::submit::{Grid, Repeatable};
pub(crate) use self::user::{Language, Parameter, UserKernel};
use super::BackendRef;
use super::api::info::DeviceInfo;
use super::api::jobs::Product;
use super::api::pinned::{CopyEvent, DirectCopy};
use super::api::settings::Settings;
use super::gpu::{Arguments, Compiled, Driver, Health, Limits, Registry, Stage, reads, writes};
use super::metrics::meter;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Address;

pub(crate) fn open(ordinal: usize) -> Result<BackendRef> {
    static OPENED: Registry<usize, Cuda> = Registry::new();
    OPENED.open(ordinal, Cuda::new)
}

/// Fails unless NVRTC and cuBLAS are there too, in versions that work with the driver and this GPU.
pub(crate) fn check_libraries(ordinal: usize) -> Result<()> {
    let physical = PhysicalDevice::new(ordinal)?;
    physical.require(&loader::NVRTC)?;
    nvrtc::nearest_architecture(&physical.name, physical.architecture()?)?;
    physical.require(&loader::CUBLAS)
}

struct Cuda {
    context: &'static Context,
    limits: Limits,
    /// The compute capability as one number, such as 90.
    architecture: i32,
    /// The most threads that all multiprocessors hold at once.
    resident_threads: usize,
    pool: Pool,
    staging: Staging,
    streams: Streams,
    tapes: tape::Tapes,
    capture_stream: graph::CaptureStream,
    user_kernels: user::Loaded,
}

impl Cuda {
    fn new(ordinal: usize) -> Result<Self> {
        let context = Context::open(ordinal)?;
        let _bound = context.bind()?;
        let architecture = context.physical.architecture()?;
        let number = |attribute| context.physical.attribute(attribute).map(|value| value as usize);
        let multiprocessors = number(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let max_threads = number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        Ok(Self {
            context,
            limits: Limits {
                multiprocessors,
                parameter_bytes: 4096,
                max_threads,
                has_f64: true,
                has_tf32: architecture >= 80,
                blocks_may_wait: true,
            },
            architecture,
            resident_threads: multiprocessors
                * number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            pool: Pool::new(context)?,
            staging: Staging::default(),
            streams: Streams::new(context)?,
            tapes: Default::default(),
            capture_stream: Default::default(),
            user_kernels: Default::default(),
        })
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

    unsafe fn launch(
        &self,
        &function: &Function,
        blocks: usize,
        threads: usize,
        Arguments { buffers, structs }: Arguments,
    ) -> Result<()> {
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
                // SAFETY: the arguments were planned for this kernel.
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

    unsafe fn release(&self, memory: Address, _bytes: usize) -> bool {
        // SAFETY: the trait's conditions.
        let Some(allocation) = (unsafe { Allocation::release(memory) }) else { return false };
        // No tape knows memory that was never written, and a tape itself may be what frees such.
        if !allocation.is_blank.load(Relaxed) {
            self.tapes.forget(memory);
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

    unsafe fn upload(
        &self,
        target: Address,
        offset: usize,
        bytes: usize,
        fill: Stage,
    ) -> Result<()> {
        let first = device_pointer(target) + offset as u64;
        // SAFETY: the trait's conditions.
        self.submit_once(&[writes(target)], "an upload over the elements", |stream| unsafe {
            self.staging.upload(stream, first, bytes, fill)
        })
    }

    unsafe fn download(
        &self,
        source: Address,
        offset: usize,
        bytes: usize,
        drain: Stage,
    ) -> Result<()> {
        let first = device_pointer(source) + offset as u64;
        // SAFETY: the trait's conditions.
        self.submit_once(&[reads(source)], "the host's read", |stream| unsafe {
            self.staging.download(stream, first, bytes, drain)
        })
    }

    fn takes_pinned(&self) -> bool {
        true
    }

    unsafe fn start_copy(&self, copy: DirectCopy) -> Result<Arc<dyn CopyEvent>> {
        let (host, device) =
            (copy.host.0.cast(), device_pointer(copy.device) + copy.device_offset as u64);
        let used = if copy.is_download { reads(copy.device) } else { writes(copy.device) };
        self.submit_once(&[used], "a transfer", |stream| {
            let end = Arc::new(Event::new(stream.context, false)?);
            // SAFETY: the trait's conditions.
            stream.check(unsafe {
                match copy.is_download {
                    true => driver!(cuMemcpyDtoHAsync_v2(host, device, copy.bytes, stream.handle)),
                    false => driver!(cuMemcpyHtoDAsync_v2(device, host, copy.bytes, stream.handle)),
                }
            })?;
            // Without its event, nothing would keep the host's memory alive for the copy.
            end.record(stream).inspect_err(|_| _ = stream.drain())?;
            if copy.is_download {
                stream.downloads.expect(&end);
            }
            Ok(end as Arc<dyn CopyEvent>)
        })
    }

    fn concurrently(&self, work: &mut dyn FnMut()) {
        match self.streams.open() {
            Ok(stream) => stream.run(work),
            // What keeps a stream from opening will be reported by the work, if that needs the device.
            Err(_) => work(),
        }
    }

    fn synchronize(&self) -> Result<()> {
        if !self.pool.is_bounded() {
            return self.streams.synchronize();
        }
        self.pool.flush()?;
        self.streams.synchronize()?;
        self.pool.shed(&*self.context.bind()?)
    }

    fn trim(&self) -> Result<()> {
        self.pool.flush()?;
        self.streams.synchronize()?;
        self.pool.trim_to(&*self.context.bind()?, 0)
    }

    fn pool_bytes(&self) -> Option<u64> {
        self.pool.reserved_bytes(&*self.context.bind().ok()?)
    }

    fn has_blas(&self, dtype: DType) -> bool {
        dtype.is_float()
    }

    fn blas_takes(&self, layout: &Layout) -> bool {
        blas::takes(layout)
    }

    fn blas_is_slow(&self, extents: [usize; 3]) -> bool {
        blas::is_slow(extents)
    }

    unsafe fn blas_gemm(&self, product: &Product) -> Result<()> {
        let uses = [reads(product.a.memory), reads(product.b.memory), writes(product.c.memory)];
        let product = product.clone();
        if meter::is_timed() {
            // Making the handle takes most of a second, which is not the product's.
            let (_bound, stream) = (self.context.bind()?, self.streams.current());
            stream.blas.prepare(stream)?;
        }
        // SAFETY: the trait's conditions.
        self.submit(
            &uses,
            Repeatable::Blas,
            move |stream: &StreamState, pointers: &[CUdeviceptr]| unsafe {
                stream.blas.gemm(stream, &product, pointers)
            },
        )
    }

    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, method: super::Method, dtype: DType) -> Option<DType> {
        Some(solver::working_type(method, dtype))
    }

    #[cfg(feature = "linalg")]
    fn max_height(&self, method: super::Method, columns: usize) -> usize {
        limits::max_height(method, columns)
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&self, job: &super::Factorization, backend: BackendRef) -> Result<()> {
        let written = job.outputs.iter().copied().chain([job.matrices, job.status]);
        let uses: Vec<_> = written.map(writes).chain([reads(job.triangles)]).collect();
        // SAFETY: the trait's conditions.
        self.submit_once(&uses, "a factorisation", |stream| unsafe {
            stream.solver.factorize(stream, job, backend)
        })
    }
}
