//! NVIDIA GPUs through the driver API, loaded at run time.
//!
//! Only cudarc's raw bindings are used. Its safe layer records events around every launch, which
//! one stream does not need, and panics in destructors once a context is lost.

mod blas;
mod context;
mod info;
mod libraries;
mod nvrtc;
mod pool;
#[cfg(feature = "linalg")]
mod solver;
mod staging;

use std::ffi::{CString, c_void};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use smallvec::SmallVec;

use self::blas::Blas;
pub(crate) use self::context::count;
use self::context::{Card, Context};
pub(crate) use self::info::info;
use self::pool::Pool;
use self::staging::Staging;
use super::gpu::{Arguments, Driver, Limits, Registry, Stage, THREADS};
use super::{BackendRef, DeviceInfo, Product};
use crate::dtype::DType;
use crate::error::Result;
use crate::expr::Address;
use crate::layout::Layout;

pub(crate) fn open(ordinal: usize) -> Result<BackendRef> {
    static OPENED: Registry<usize> = Registry::new();
    OPENED.open(ordinal, Cuda::new)
}

/// Fails unless NVRTC and cuBLAS are there too, in versions that the driver runs.
pub(crate) fn check_libraries() -> Result<()> {
    let card = Card::new(0)?;
    card.check_supports("NVRTC", nvrtc::version(&card.name)?.0)?;
    blas::check_library(&card)
}

struct Cuda {
    context: Context,
    limits: Limits,
    /// The compute capability as one number, such as 90.
    architecture: i32,
    pool: Pool,
    staging: Staging,
    blas: Blas,
    #[cfg(feature = "linalg")]
    solver: solver::Solver,
}

struct Function(sys::CUfunction);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

fn device_pointer(memory: Address) -> sys::CUdeviceptr {
    memory.0.addr() as sys::CUdeviceptr
}

impl Cuda {
    fn new(ordinal: usize) -> Result<Self> {
        let context = Context::new(ordinal)?;
        let (major, minor) = context.card.compute_capability()?;
        let multiprocessors =
            context.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        Ok(Self {
            limits: Limits { multiprocessors, parameter_bytes: 4096, has_f64: true },
            architecture: (10 * major + minor) as i32,
            pool: Pool::new(&context)?,
            staging: Staging::default(),
            blas: Blas::default(),
            #[cfg(feature = "linalg")]
            solver: Default::default(),
            context,
        })
    }
}

impl Driver for Cuda {
    type Kernel = Function;

    const PRELUDE: &'static str = include_str!("../../../kernels/prelude_cuda.h");

    fn name(&self) -> &str {
        &self.context.card.name
    }

    fn info(&self) -> Result<DeviceInfo> {
        info(self.context.card.ordinal)
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn compiler(&self) -> Result<String> {
        let version = nvrtc::version(self.name())?;
        self.context.card.check_supports("NVRTC", version.0)?;
        Ok(format!("NVRTC {version:?} for {} with {:?}", self.architecture, nvrtc::OPTIONS))
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        nvrtc::compile(self.name(), source, self.architecture)
    }

    fn load(&self, binary: &[u8], entries: &[&str]) -> Result<Vec<Function>> {
        let context = self.context.bind()?;
        let mut module = std::ptr::null_mut();
        // SAFETY: the binary is NVRTC's own output, whole. Modules are never unloaded.
        context.check(unsafe { sys::cuModuleLoadData(&mut module, binary.as_ptr().cast()) })?;
        let function = |&entry: &&str| {
            let (mut function, name) =
                (std::ptr::null_mut(), CString::new(entry).expect("a C identifier"));
            // SAFETY: the module is loaded.
            let status = unsafe { sys::cuModuleGetFunction(&mut function, module, name.as_ptr()) };
            context.check(status).map(|()| Function(function))
        };
        entries.iter().map(function).collect()
    }

    unsafe fn launch(&self, kernel: &Function, blocks: usize, arguments: &Arguments) -> Result<()> {
        let context = self.context.bind()?;
        let blocks = i32::try_from(blocks)
            .map_err(|_| context.failure(format!("{blocks} blocks are too many for one launch")))?;
        let pointers: SmallVec<[sys::CUdeviceptr; 8]> =
            arguments.buffers.iter().map(|buffer| buffer.map_or(0, device_pointer)).collect();
        let values = pointers
            .iter()
            .map(std::ptr::from_ref)
            .chain(arguments.structs.iter().map(|words| words.as_ptr()));
        let mut values: SmallVec<[*mut c_void; 12]> =
            values.map(|value| value.cast_mut().cast()).collect();
        // SAFETY: the arguments were planned for this kernel, and the driver copies them at once.
        context.check(unsafe {
            sys::cuLaunchKernel(
                kernel.0,
                blocks as u32,
                1,
                1,
                THREADS as u32,
                1,
                1,
                0,
                context.stream,
                values.as_mut_ptr(),
                std::ptr::null_mut(),
            )
        })
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let pointer = self.pool.allocate(self.context.bind()?, bytes)?;
        Ok(Address(std::ptr::without_provenance_mut(pointer as usize)))
    }

    unsafe fn release(&self, memory: Address, _bytes: usize) {
        // A drop cannot report anything; a lost context shows in the next call.
        if let Ok(context) = self.context.bind() {
            // SAFETY: the trait's conditions.
            _ = unsafe { self.pool.release(context, device_pointer(memory)) };
        }
    }

    unsafe fn upload(
        &self,
        target: Address,
        offset: usize,
        bytes: usize,
        fill: Stage,
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe {
            self.staging.upload(&self.context, device_pointer(target) + offset as u64, bytes, fill)
        }
    }

    unsafe fn download(
        &self,
        source: Address,
        offset: usize,
        bytes: usize,
        drain: Stage,
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe {
            self.staging.download(
                &self.context,
                device_pointer(source) + offset as u64,
                bytes,
                drain,
            )
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.context.bind()?.synchronize()
    }

    fn trim(&self) -> Result<()> {
        self.pool.trim(self.context.bind()?)
    }

    fn pool_bytes(&self) -> Option<u64> {
        self.pool.reserved_bytes(self.context.bind().ok()?)
    }

    fn has_blas(&self, dtype: DType) -> bool {
        dtype.is_float()
    }

    fn blas_takes(&self, layout: &Layout) -> bool {
        blas::takes(layout)
    }

    unsafe fn blas_gemm(&self, product: &Product) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.blas.gemm(self.context.bind()?, product) }
    }

    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, method: super::Method, dtype: DType) -> Option<DType> {
        Some(solver::working_type(method, dtype))
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&self, job: &super::Factorization, backend: BackendRef) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.solver.factorize(self.context.bind()?, &self.blas, job, backend) }
    }
}
