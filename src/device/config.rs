//! Opening a device with limits and options.

use std::panic::{catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use super::any::AnyDevice;
use super::traits::{Device, backend_of};
use crate::backend;
use crate::backend::{Settings, reject_unsupported, threads};
use crate::base::call::call;
use crate::base::error::{Error, Result, UNNAMED};

/// A builder that opens a device with limits and options. It is optional, because the defaults suit
/// most programs.
///
/// [`tf32`](Self::tf32) and [`fast_math`](Self::fast_math) apply only to the handle that
/// [`open`](Self::open) returns. [`host_threads`](Self::host_threads) and
/// [`cache_folder`](Self::cache_folder) apply to the whole process. The other settings apply to the
/// device, and so to all its handles. A setting that you do not set keeps its current value. A
/// setting that the device cannot honour makes `open` fail.
///
/// Kernels always coalesce their loads, so there is no setting for that.
///
/// ```
/// use strida::prelude::*;
///
/// let device = Config::new().memory_limit(1 << 20).host_threads(1).open()?;
/// let too_large = Tensor::<f32>::ones([1 << 20])?.to(&device)?.eval();
/// assert!(matches!(too_large, Err(Error::OutOfMemory { .. })));
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Config {
    device: Option<String>,
    memory_limit: Option<u64>,
    host_threads: Option<usize>,
    cache_folder: Option<PathBuf>,
    init_timeout: Option<Duration>,
    settings: Settings,
}

impl Config {
    /// Creates a configuration that opens [`AnyDevice::best`] and changes no settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns settings that suit a long-running service: the best device, and all of rayon's
    /// threads.
    ///
    /// On a GPU, the memory limit is 90% of the memory now available to this process, and the pool
    /// size is half of that limit.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = Config::recommended()?.open()?;
    /// assert_eq!(tensor![1_i64, 2].to(&device)?.sum(..)?.item()?, 3);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn recommended() -> Result<Self> {
        let device = AnyDevice::best()?;
        let config = Self::new().device(&device).host_threads(crate::backend::threads::pool_size());
        if device == AnyDevice::Cpu {
            return Ok(config);
        }
        let (info, ours) = (device.info()?, backend_of(&device).reserved_bytes());
        Ok(match info.free_memory.map(|free| free + ours).or(info.total_memory) {
            Some(bytes) => config.memory_limit(bytes / 10 * 9).pool_size(bytes / 20 * 9),
            None => config,
        })
    }

    /// Sets the device to open, from a handle or from a name that [`AnyDevice`] parses. Only a
    /// handle's name is used, so its TF32 and fast math settings are not carried over.
    pub fn device(self, device: impl ToString) -> Self {
        Self { device: Some(device.to_string()), ..self }
    }

    /// Limits the bytes that tensors may hold on the device. `u64::MAX` removes the limit.
    ///
    /// The memory pool is trimmed if it grows past the limit. Memory used by the driver and vendor
    /// libraries is not counted. A `Vec` that becomes a host tensor is counted, but never refused.
    #[doc(alias = "set_per_process_memory_fraction")]
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Limits the bytes of dropped tensors that are kept for reuse. The excess is returned to the
    /// system by the end of the next `synchronize`.
    ///
    /// By default, CUDA keeps everything, OpenCL keeps a quarter of the device's memory, and the
    /// host keeps 256 MiB.
    pub fn pool_size(mut self, bytes: u64) -> Self {
        self.settings.pool_size = Some(bytes);
        self
    }

    /// Limits the threads that one host operation or one transfer uses. The threads come from
    /// rayon's pool, so the limit cannot exceed the size of that pool.
    #[doc(alias = "set_num_threads")]
    pub fn host_threads(self, threads: usize) -> Self {
        Self { host_threads: Some(threads), ..self }
    }

    /// Sets the block size of element-wise and gather kernels, to a power of two from 32 up to the
    /// device's limit.
    ///
    /// The default is 256. Transposes and all other kernels ignore this setting, so it never
    /// changes a result.
    pub fn threads_per_block(mut self, threads: usize) -> Self {
        self.settings.threads_per_block = Some(threads);
        self
    }

    /// Lets `f32` matrix products round their operands to 11 significant bits and use tensor cores.
    /// Off by default.
    ///
    /// A product uses the setting of its left operand's handle. Moving a tensor between two handles
    /// of one device copies nothing.
    #[doc(alias("allow_tf32", "set_float32_matmul_precision"))]
    pub fn tf32(mut self, is_allowed: bool) -> Self {
        self.settings.precision.tf32 = is_allowed;
        self
    }

    /// Makes a GPU use hardware approximations for `exp`, `log`, `log2`, `sin`, `cos`, `tanh`,
    /// `sigmoid` and `rsqrt`, except in `f64`. Off by default.
    ///
    /// Each operation records the setting of its tensor's handle when it is called, so the result
    /// does not depend on when a pending tensor is computed.
    pub fn fast_math(mut self, is_allowed: bool) -> Self {
        self.settings.precision.fast_math = is_allowed;
        self
    }

    /// With `false`, a GPU rejects `f64` as if it lacked that type. This catches accidental use,
    /// since most GPUs compute `f64` 32 or 64 times more slowly than `f32`.
    pub fn allow_f64(mut self, is_allowed: bool) -> Self {
        self.settings.allow_f64 = Some(is_allowed);
        self
    }

    /// Allocates new CUDA tensors in unified memory, which the host can access through their raw
    /// pointers.
    ///
    /// Unified memory is not pooled, so every allocation and drop is slow. A tensor must still fit
    /// in the GPU's free memory.
    pub fn unified_memory(mut self, is_unified: bool) -> Self {
        self.settings.unified_memory = Some(is_unified);
        self
    }

    /// Sets the folder where compiled kernels are cached for all GPUs, overriding
    /// `STRIDA_CACHE_DIR`.
    ///
    /// The cached files are run as code, so only users trusted to change the program should be able
    /// to write to the folder.
    pub fn cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    /// Limits how long [`open`](Self::open) waits for the driver to initialise. After a timeout,
    /// initialisation continues on a background thread, so a later call may succeed.
    pub fn init_timeout(self, limit: Duration) -> Self {
        Self { init_timeout: Some(limit), ..self }
    }

    /// Limits how long `synchronize`, a transfer or an event waits for a GPU. `Duration::MAX`
    /// removes the limit.
    ///
    /// A timeout ends the wait but not the GPU's work, so the call can be retried. The limit does
    /// not apply to calls that block inside a driver: compiling, a factorisation, a launch into a
    /// full queue, or freeing memory that is not pooled.
    pub fn wait_timeout(mut self, limit: Duration) -> Self {
        self.settings.wait_timeout = Some(limit);
        self
    }

    /// Opens the device and applies the settings. On an error, no setting is applied.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the device name is invalid, or a setting is out of range or
    ///   unsupported on the device.
    /// - [`Error::Unavailable`] if the device is missing.
    /// - [`Error::TimedOut`] if [`init_timeout`](Self::init_timeout) expires.
    pub fn open(&self) -> Result<AnyDevice> {
        call("open", &[]).run(|| {
            // Query rayon only if needed: the query starts its global pool, which the program could
            // then no longer configure.
            if let Some(threads) = self.host_threads {
                let pool = crate::backend::threads::pool_size();
                let range = format!(
                    "it takes 1 to {pool}, the size of rayon's pool, which RAYON_NUM_THREADS sets"
                );
                reject_unsupported(
                    "cpu",
                    [("host_threads", !(1..=pool).contains(&threads), &range[..])],
                )?;
            }
            let has_kernels = cfg!(any(feature = "cuda", feature = "opencl"));
            reject_unsupported(
                "this build",
                [(
                    "cache_folder",
                    self.cache_folder.is_some() && !has_kernels,
                    "it has no GPU feature",
                )],
            )?;

            let device = self.connect()?;
            let backend = backend_of(&device);
            backend.configure(&self.settings)?;
            self.memory_limit.inspect(|&bytes| backend.counters().set_memory_limit(bytes));
            self.host_threads.inspect(|&count| threads::set_limit(count));
            if let Some(folder) = &self.cache_folder {
                backend::set_cache_folder(folder.clone());
            }
            tracing::debug!(%device, config = ?self, "configured a device");
            Ok(device.with_precision(self.settings.precision))
        })
    }

    fn connect(&self) -> Result<AnyDevice> {
        let name = self.device.clone();
        let connect = move || name.map_or_else(AnyDevice::best, |name| name.parse());
        let Some(limit) = self.init_timeout else { return connect() };
        let device = self.device.clone().unwrap_or_else(|| "the best device".into());
        // A channel would do, but it adds far more code to compile than one slot does.
        let shared = Arc::new((Mutex::new(None), Condvar::new()));
        let (slot, is_filled) = &*Arc::clone(&shared);
        let report = move || {
            let outcome = catch_unwind(connect);
            *shared.0.lock().expect("no holder panics") = Some(outcome);
            shared.1.notify_one();
        };
        thread::Builder::new().spawn(report).map_err(|error| {
            Error::unavailable(&device, format!("no thread could be started for it: {error}"))
        })?;
        let slot = slot.lock().expect("no holder panics");
        let waited = is_filled.wait_timeout_while(slot, limit, |slot| slot.is_none());
        let outcome = waited.expect("no holder panics").0.take();
        outcome
            .ok_or(Error::TimedOut { op: UNNAMED, device, limit })?
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
