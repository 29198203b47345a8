//! The handle of an NVIDIA GPU.

use std::fmt::{self, Debug, Display};
use std::sync::OnceLock;

use super::choice::with_most_free_memory;
use super::handle::Handle;
use super::name::Name;
use crate::backend::{DeviceInfo, cuda as driver};
use crate::base::call::call;
use crate::base::error::Result;

/// An NVIDIA GPU.
///
/// Opening a GPU needs only the driver. NVRTC is loaded for the first kernel, and cuBLAS for the
/// first floating-point matrix product. If a library is missing, the call that needs it returns an
/// error that says what to install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cuda(pub(super) Handle);

impl Cuda {
    /// Opens the GPU with this index. All handles of one GPU share its memory and kernels.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// if Cuda::is_available() {
    ///     println!("{}", Cuda::new(0)?.info()?);
    /// }
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::Error::Unavailable) if there is no driver or no such GPU, or if the
    /// `cuda` feature is off.
    pub fn new(ordinal: usize) -> Result<Self> {
        call("open", &[]).run(|| driver::open(ordinal).map(|backend| Self(Handle::new(backend))))
    }

    /// Returns whether a CUDA driver is installed and finds at least one GPU.
    pub fn is_available() -> bool {
        driver::count().is_ok()
    }

    /// Opens the GPU whose index `STRIDA_DEVICE` gives, or else the one with the most free memory.
    /// The choice is cached, so that tensors moved at different times end up on the same GPU.
    pub(crate) fn preferred() -> Result<Self> {
        Self::new(Self::preferred_ordinal()?)
    }

    fn preferred_ordinal() -> Result<usize> {
        static PREFERRED: OnceLock<usize> = OnceLock::new();
        if let Some(Name::Cuda(Some(ordinal))) = Name::from_environment()? {
            return Ok(ordinal);
        }
        if driver::count()? == 1 {
            return Ok(0);
        }
        Ok(*PREFERRED.get_or_init(|| {
            // Skip GPUs that report no free memory figure, because no context could be created on
            // them.
            let all = Self::list().into_iter().flatten().enumerate();
            let (working, others): (Vec<_>, _) = all
                .filter(|gpu| gpu.1.free_memory.is_some())
                .partition(|gpu| driver::check_libraries(gpu.0).is_ok());
            with_most_free_memory(working).or(with_most_free_memory(others)).unwrap_or(0)
        }))
    }

    /// Opens the preferred GPU, if the installed NVRTC and cuBLAS support it.
    pub(super) fn working() -> Result<Self> {
        let ordinal = Self::preferred_ordinal()?;
        driver::check_libraries(ordinal).and_then(|()| Self::new(ordinal))
    }

    /// Counts off `index` round the GPUs, and opens that one if the installed NVRTC and cuBLAS support it.
    pub(super) fn in_turn(index: usize) -> Result<Self> {
        let ordinal = index % driver::count()?;
        driver::check_libraries(ordinal).and_then(|()| Self::new(ordinal))
    }

    pub(super) fn list() -> Result<Vec<DeviceInfo>> {
        (0..driver::count()?).map(driver::info).collect()
    }

    pub(super) fn check_libraries() -> Result<()> {
        (0..driver::count()?).try_for_each(driver::check_libraries)
    }
}

impl Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
