//! The handle of an OpenCL device.

use std::fmt::{self, Debug, Display};

use super::choice::with_most_free_memory;
use super::handle::Handle;
use crate::backend::{DeviceInfo, DeviceKind, opencl as driver};
use crate::base::call::call;
use crate::base::error::Result;

/// A GPU, or any other device, that has an OpenCL 1.2 driver.
///
/// It runs the same kernels as [`Cuda`](crate::Cuda), and uses strida's own kernels for matrix
/// products. On a device without `f64` support, using an `f64` tensor is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCl(pub(super) Handle);

impl OpenCl {
    /// Opens a device by its platform and device indices, which [`devices`](crate::devices) shows.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let x = tensor![1.0_f32, 2.0].to(&OpenCl::new(0, 0)?)?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::Error::Unavailable) if there is no OpenCL loader or no such device,
    /// or if the `opencl` feature is off.
    pub fn new(platform: usize, device: usize) -> Result<Self> {
        call("open", &[])
            .run(|| driver::open(platform, device).map(|backend| Self(Handle::new(backend))))
    }

    /// Returns whether an OpenCL loader is installed and lists at least one device.
    pub fn is_available() -> bool {
        driver::list().is_ok()
    }

    /// Returns the indices of the GPU with the most free memory. The choice is cached, so that
    /// tensors moved at different times end up on the same GPU.
    pub(super) fn preferred_gpu() -> Option<(usize, usize)> {
        static PREFERRED: std::sync::OnceLock<Option<(usize, usize)>> = std::sync::OnceLock::new();
        *PREFERRED.get_or_init(|| {
            with_most_free_memory(
                driver::list().ok()?.into_iter().filter(|device| device.1.kind == DeviceKind::Gpu),
            )
        })
    }

    /// Opens the preferred GPU, or the first device of any kind if there is no GPU.
    pub(super) fn preferred() -> Result<Self> {
        let (platform, device) =
            Self::preferred_gpu().map_or_else(|| driver::list().map(|all| all[0].0), Ok)?;
        Self::new(platform, device)
    }

    pub(super) fn list() -> Result<Vec<DeviceInfo>> {
        Ok(driver::list()?.into_iter().map(|device| device.1).collect())
    }
}

impl Display for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
