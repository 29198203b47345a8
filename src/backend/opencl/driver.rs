//! Compiling, launching and allocating through OpenCL.

use std::ptr;
use std::sync::Mutex;

use opencl3::command_queue as commands;
use opencl3::context::Context;
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::error_codes::{self, ClError};
use opencl3::kernel::{self, Kernel};
use opencl3::memory::{self, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::{CL_NON_BLOCKING, cl_int, cl_mem};

use super::info::info;
use super::platforms::DeviceIndex;
use super::pool::Pool;
use super::queue::{Queue, failure};
use super::staging::Staging;
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::{Job, Release};
use crate::backend::api::settings::{Settings, reject_unsupported};
use crate::backend::gpu::{Chunks, Compiled, Driver, Health, KernelCall, Limits, THREADS};
use crate::backend::metrics::meter::LaunchShape;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::lock::lock;
use crate::ir::Address;

/// An open OpenCL device. It is never dropped, which matters because opencl3's destructors panic on
/// errors.
pub(super) struct OpenCl {
    name: String,
    index: DeviceIndex,
    device: Device,
    context: Context,
    queue: Queue,
    limits: Limits,
    options: &'static str,
    compiler: String,
    total_bytes: u64,
    pool: Pool,
    staging: Staging,
}

/// One kernel of a program.
pub(super) struct Entry {
    /// The mutex is needed because setting a kernel's arguments is not thread-safe.
    kernel: Mutex<Kernel>,
    max_threads: usize,
}

impl OpenCl {
    pub fn new(index: DeviceIndex) -> Result<Self> {
        let (name, device) = (index.to_string(), index.device()?);
        let failed = |error| failure(&name, error);
        let version = device.version().map_err(failed)?;
        if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
            let reason =
                format!("its driver is too old ({version}); install one for OpenCL 1.2 or later");
            return Err(Error::unavailable(name, reason));
        }
        let group_size = device.max_work_group_size().map_err(failed)?;
        if group_size < THREADS {
            let reason =
                format!("its work-groups hold {group_size} items, and the kernels need {THREADS}");
            return Err(Error::unavailable(name, reason));
        }
        let rounds_correctly =
            device.single_fp_config().map_err(failed)? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let options = if rounds_correctly {
            "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
        } else {
            "-cl-std=CL1.2 -w"
        };
        let versions = [device.name(), device.version(), device.driver_version()];
        let versions = versions.into_iter().collect::<Result<Vec<_>, _>>().map_err(failed)?;
        let limits = Limits {
            multiprocessors: device.max_compute_units().map_err(failed)? as usize,
            parameter_bytes: device.max_parameter_size().map_err(failed)?,
            max_threads: group_size,
            shared_bytes: device.local_mem_size().map_err(failed)? as usize,
            has_f64: info(index, device).supports_f64 == Some(true),
            has_tf32: false,
            has_solver: false,
            blocks_may_wait: false,
        };
        let total_bytes = device.global_mem_size().map_err(failed)?;
        let context = Context::from_device(&device).map_err(failed)?;
        let queue = Queue::new(&name, &context)?;
        let compiler = format!("{versions:?} with {options}");
        let max_buffer_bytes = device.max_mem_alloc_size().map_err(failed)?;
        let pool = Pool::new(total_bytes / 4, max_buffer_bytes);
        Ok(Self {
            name,
            index,
            device,
            context,
            queue,
            limits,
            options,
            compiler,
            total_bytes,
            pool,
            staging: Staging::default(),
        })
    }

    fn check<T>(&self, outcome: Result<T, impl Into<ClError>>) -> Result<T> {
        outcome.map_err(|error| failure(&self.name, error.into()))
    }

    fn build(&self, program: Result<Program, ClError>) -> Result<Program> {
        let mut program = self.check(program)?;
        program.build(&[self.device.id()], self.options).map_err(|error| {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            Error::failure(&self.name, format!("a kernel did not compile ({error}):\n{log}"))
        })?;
        Ok(program)
    }

    fn kernels(&self, program: &Program, names: &[&str]) -> Result<Vec<Entry>> {
        // NVIDIA's driver reports a limit of 256 for every kernel, although it compiles each kernel
        // for the size that the kernel declares.
        let is_nvidia = self.check(self.device.vendor_id())? == 0x10de;
        let create = |name: &&str| {
            let kernel = self.check(Kernel::create(program, name))?;
            let max_threads = match is_nvidia {
                true => self.limits.max_threads,
                false => self.check(kernel.get_work_group_size(self.device.id()))?.max(1),
            };
            Ok(Entry { kernel: Mutex::new(kernel), max_threads })
        };
        names.iter().map(create).collect()
    }

    fn create_buffer(&self, bytes: usize) -> Result<cl_mem, cl_int> {
        // SAFETY: the context is alive, and the source byte is static, so it outlives the
        // asynchronous write.
        unsafe {
            let buffer = memory::create_buffer(
                self.context.get(),
                CL_MEM_READ_WRITE,
                bytes,
                ptr::null_mut(),
            )?;
            // Drivers allocate on first use. Writing a byte now makes this call, instead of a later
            // one, report that the device is out of memory.
            let byte: &'static u8 = &0;
            self.queue
                .enqueue_untimed(|queue| {
                    commands::enqueue_write_buffer(
                        queue,
                        buffer,
                        CL_NON_BLOCKING,
                        0,
                        1,
                        ptr::from_ref(byte).cast(),
                        0,
                        ptr::null(),
                    )
                })
                .inspect_err(|_| _ = memory::release_mem_object(buffer))?;
            Ok(buffer)
        }
    }
}

impl Driver for OpenCl {
    type Kernel = Entry;

    const PRELUDE: &'static str = include_str!("../../../kernels/include/prelude_opencl.h");

    fn name(&self) -> &str {
        &self.name
    }

    fn info(&self) -> Result<DeviceInfo> {
        Ok(info(self.index, self.device))
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn health(&self) -> &Health {
        &self.queue.health
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        reject_unsupported(
            &self.name,
            [("unified_memory", settings.unified_memory == Some(true), "only CUDA has that")],
        )?;
        settings.pool_size.inspect(|&bytes| self.pool.set_max_idle_bytes(bytes));
        Ok(())
    }

    fn compiler(&self) -> Result<String> {
        Ok(self.compiler.clone())
    }

    /// The kernels are taken from the program just built, not reloaded from its binary, because
    /// some drivers reject their own binaries.
    fn compile(&self, source: &str, entries: &[&str]) -> Result<Compiled<Entry>> {
        let program = self.build(Program::create_from_source(&self.context, source))?;
        // Some drivers only finish compiling when asked for the binary, so ask before making
        // kernels.
        let binary = program.get_binaries().ok().map(|binaries| binaries.concat());
        let binary = binary.filter(|binary| !binary.is_empty());
        Ok(Compiled { kernels: self.kernels(&program, entries)?, binary })
    }

    fn load(&self, binary: &[u8], entries: &[&str]) -> Result<Vec<Entry>> {
        // SAFETY: the binary comes from the disk cache, which keys it by device and driver,
        // verifies its digest, and only reads files that other users cannot write.
        let program = self.build(unsafe {
            Program::create_from_binary(&self.context, &[self.device.id()], &[binary])
        })?;
        self.kernels(&program, entries)
    }

    fn max_threads(&self, entry: &Entry) -> usize {
        entry.max_threads
    }

    fn launch(&self, call: Job<KernelCall<Entry>>) -> Result<()> {
        let KernelCall { kernel: entry, blocks, threads, arguments } = call.into_inner();
        let kernel = lock(&entry.kernel);
        let mut numbers = 0..;
        // SAFETY: the job promises that the arguments were planned for this kernel. The driver
        // copies them at once, and the lock keeps other threads from changing them before the
        // launch.
        unsafe {
            for (buffer, number) in arguments.buffers.iter().zip(&mut numbers) {
                let buffer: cl_mem = buffer.memory.0.cast();
                self.check(kernel.set_arg(number, &buffer))?;
            }
            for (words, number) in arguments.structs.iter().zip(&mut numbers) {
                self.check(kernel::set_kernel_arg(
                    kernel.get(),
                    number,
                    size_of_val(&words[..]),
                    words.as_ptr().cast(),
                ))?;
            }
            let (items, launch_shape) =
                (blocks * threads, LaunchShape { threads_per_block: threads, occupancy: None });
            self.queue.enqueue(Some(launch_shape), |queue| {
                commands::enqueue_nd_range_kernel(
                    queue,
                    kernel.get(),
                    1,
                    ptr::null(),
                    &items,
                    &threads,
                    0,
                    ptr::null(),
                )
            })
        }
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        use error_codes::{
            CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
            CL_OUT_OF_RESOURCES,
        };
        // NVIDIA's driver allows buffers above its stated maximum, so the maximum is only used to
        // explain a failure.
        let out_of_memory = || Error::OutOfMemory {
            op: UNNAMED,
            device: self.name.clone(),
            bytes: bytes as u128,
            free: None,
            largest: Some(self.pool.max_buffer_bytes).filter(|&largest| largest < bytes as u64),
        };
        self.health().check_alive()?;
        self.pool.take(bytes, |rounded| {
            // Some drivers overcommit memory, so enforce the device's total here.
            if self.pool.reserved_bytes().saturating_add(rounded as u64) > self.total_bytes {
                return Err(out_of_memory());
            }
            match self.create_buffer(rounded) {
                Err(
                    CL_INVALID_BUFFER_SIZE
                    | CL_MEM_OBJECT_ALLOCATION_FAILURE
                    | CL_OUT_OF_RESOURCES
                    | CL_OUT_OF_HOST_MEMORY,
                ) => Err(out_of_memory()),
                Err(code) => Err(self.queue.error(code)),
                Ok(buffer) => Ok(Address(buffer.cast())),
            }
        })
    }

    fn release(&self, job: Job<Release>) -> bool {
        self.pool.give_back(job);
        true
    }

    fn transfer(&self, chunks: &Chunks) -> Result<()> {
        self.staging.transfer(&self.context, &self.queue, chunks)
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    fn trim(&self) -> Result<()> {
        self.synchronize().map(|()| self.pool.trim())
    }

    fn pool_bytes(&self) -> Option<u64> {
        Some(self.pool.reserved_bytes())
    }
}
