//! Opening a device with limits and options.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::any::AnyDevice;
use super::traits::{Device, backend_of};
use crate::backend;
use crate::backend::{Settings, refuse, threads};
use crate::base::call::call;
use crate::base::error::{Error, Result, UNNAMED};

/// Opens a device with limits and options. None is needed: the defaults suit most programs.
///
/// [`tf32`](Self::tf32) and [`fast_math`](Self::fast_math) belong to the handle that
/// [`open`](Self::open) returns. [`host_threads`](Self::host_threads) and
/// [`cache_folder`](Self::cache_folder) are process-wide. The rest belong to the device, and so to
/// all its handles. A setting that is not named stays as it is, and one that the device cannot
/// honour is an error.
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
    /// One that opens [`AnyDevice::best`] and changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a service on this machine: the best device, and all of the host's threads. A GPU is
    /// limited to nine tenths of the memory that this process can have now, and its pool to half of that.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = Config::recommended()?.open()?;
    /// assert_eq!(tensor![1_i64, 2].to(&device)?.sum(..)?.item()?, 3);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn recommended() -> Result<Self> {
        let device = AnyDevice::best()?;
        let config = Self::new().device(&device).host_threads(rayon::current_num_threads());
        if device == AnyDevice::Cpu {
            return Ok(config);
        }
        let (info, ours) = (device.info()?, backend_of(&device).reserved_bytes());
        Ok(match info.free_memory.map(|free| free + ours).or(info.total_memory) {
            Some(bytes) => config.memory_limit(bytes / 10 * 9).pool_size(bytes / 20 * 9),
            None => config,
        })
    }

    /// The device to open: a handle, or a name that [`AnyDevice`] parses. Only its name counts, so a
    /// handle's TF32 and fast math are not carried over.
    pub fn device(self, device: impl ToString) -> Self {
        Self { device: Some(device.to_string()), ..self }
    }

    /// The most bytes that tensors may hold. `u64::MAX` lifts the limit.
    ///
    /// A pool that grows past it is trimmed. The driver's and the libraries' own memory is not
    /// counted, and a `Vec` that becomes a host tensor is counted but never refused.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// The most bytes of dropped tensors that are kept for reuse. The rest has gone back to the system
    /// after the next `synchronize`. By default CUDA keeps all, OpenCL a quarter of the device, and the host 256 MiB.
    pub fn pool_size(mut self, bytes: u64) -> Self {
        self.settings.pool_size = Some(bytes);
        self
    }

    /// The most threads that one operation on the host, or one transfer, uses. They are rayon's, so
    /// there cannot be more than its pool has.
    pub fn host_threads(self, threads: usize) -> Self {
        Self { host_threads: Some(threads), ..self }
    }

    /// The threads in a block of an element-wise kernel or a gather: a power of two from 32 to the
    /// device's limit. The default is 256, which transposes and all other kernels keep, so that no result changes.
    pub fn threads_per_block(mut self, threads: usize) -> Self {
        self.settings.threads_per_block = Some(threads);
        self
    }

    /// Lets `f32` products round their factors to 11 bits and use tensor cores. Off by default.
    ///
    /// The handle of the left factor decides. Moving a tensor between two handles of a device is free.
    pub fn tf32(mut self, is_allowed: bool) -> Self {
        self.settings.precision.tf32 = is_allowed;
        self
    }

    /// Has a GPU compute `exp`, `log`, `log2`, `sin`, `cos`, `tanh`, `sigmoid` and `rsqrt` by its
    /// hardware's approximations, except in `f64`. Off by default.
    ///
    /// A call records its tensor's handle, so it does not matter where a pending result is computed.
    pub fn fast_math(mut self, is_allowed: bool) -> Self {
        self.settings.precision.fast_math = is_allowed;
        self
    }

    /// With `false`, a GPU refuses `f64` as if it had none: most cards compute it 32 or 64 times more slowly.
    pub fn allow_f64(mut self, is_allowed: bool) -> Self {
        self.settings.allow_f64 = Some(is_allowed);
        self
    }

    /// Puts new CUDA tensors in memory that the host can reach through their raw pointers. It is
    /// not pooled, so each allocation and drop is slow. A tensor must still fit the card's free memory.
    pub fn unified_memory(mut self, is_unified: bool) -> Self {
        self.settings.unified_memory = Some(is_unified);
        self
    }

    /// Where every GPU keeps its compiled kernels. It takes the place of `STRIDA_CACHE_DIR`.
    /// Its files are run as code, so only those who may change the program should be able to write there.
    pub fn cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    /// How long [`open`](Self::open) waits for the driver. It cannot stop one: that goes on starting
    /// on its own thread, and a later call finds it ready.
    pub fn init_timeout(self, limit: Duration) -> Self {
        Self { init_timeout: Some(limit), ..self }
    }

    /// How long `synchronize`, a transfer or an event waits for a GPU. `Duration::MAX` lifts the limit.
    ///
    /// It stops the wait, and never the work, so the call can be tried again. It does not bound
    /// calls that block inside a driver: compiling, a factorisation, a launch into a full queue, or
    /// freeing memory that is not pooled.
    pub fn wait_timeout(mut self, limit: Duration) -> Self {
        self.settings.wait_timeout = Some(limit);
        self
    }

    /// Opens the device and applies all of the settings, or on an error none.
    pub fn open(&self) -> Result<AnyDevice> {
        call("open", &[]).run(|| {
            // Asking for the pool's size starts it, after which the program could not set it up.
            if let Some(threads) = self.host_threads {
                let pool = rayon::current_num_threads();
                let range = format!(
                    "it takes 1 to {pool}, the size of rayon's pool, which RAYON_NUM_THREADS sets"
                );
                refuse("cpu", [("host_threads", !(1..=pool).contains(&threads), &range[..])])?;
            }
            let has_kernels = cfg!(any(feature = "cuda", feature = "opencl"));
            refuse(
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
        let (sender, receiver) = mpsc::channel();
        let device = self.device.clone().unwrap_or_else(|| "the best device".into());
        thread::Builder::new().spawn(move || _ = sender.send(connect())).map_err(|error| {
            Error::unavailable(&device, format!("no thread could be started for it: {error}"))
        })?;
        receiver.recv_timeout(limit).map_err(|_| Error::TimedOut { op: UNNAMED, device, limit })?
    }
}
