//! The handle of an OpenCL device.

use std::fmt::{self, Debug, Display};

use super::choice::with_most_free_memory;
use super::handle::Handle;
use crate::backend::{DeviceInfo, DeviceKind, opencl as driver};
use crate::base::call::call;
use crate::base::error::Result;

/// A GPU, or any other device, that has an OpenCL 1.2 driver.
///
/// It runs the same kernels as [`Cuda`](crate::Cuda), and our own for products. On a device without
/// `f64`, tensors of that type are an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCl(pub(super) Handle);

impl OpenCl {
    /// Opens a device by its numbers in the loader's lists, which [`devices`](crate::devices) shows.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let x = tensor![1.0_f32, 2.0].to(&OpenCl::new(0, 0)?)?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn new(platform: usize, device: usize) -> Result<Self> {
        call("open", &[])
            .run(|| driver::open(platform, device).map(|backend| Self(Handle::new(backend))))
    }

    /// Whether there is a loader, and it lists a device.
    pub fn is_available() -> bool {
        driver::list().is_ok()
    }

    /// The numbers of the GPU with most free memory. That choice is made once, so that tensors
    /// moved at different times meet on one GPU.
    pub(super) fn preferred_gpu() -> Option<(usize, usize)> {
        static PREFERRED: std::sync::OnceLock<Option<(usize, usize)>> = std::sync::OnceLock::new();
        *PREFERRED.get_or_init(|| {
            with_most_free_memory(
                driver::list().ok()?.into_iter().filter(|device| device.1.kind == DeviceKind::Gpu),
            )
        })
    }

    /// That GPU, or else the first device of any kind.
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
