//! The handle of an OpenCL device.

use std::fmt::{self, Debug, Display};

use super::{Device, Handle, Sealed};
use crate::backend::opencl as driver;
use crate::error::Result;

/// A GPU, or any other device, that has an OpenCL 1.2 driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCl(Handle);

impl OpenCl {
    /// Opens a device by its numbers in the loader's lists.
    pub fn new(platform: usize, device: usize) -> Result<Self> {
        driver::open(driver::Place { platform, device }).map(|backend| Self(Handle(backend)))
    }

    /// Whether there is a loader, and it lists a device.
    pub fn is_available() -> bool {
        driver::places().is_ok()
    }

    pub(crate) fn preferred() -> Result<Self> {
        let place = driver::places()?[0];
        Self::new(place.platform, place.device)
    }
}

impl Device for OpenCl {}

impl Sealed for OpenCl {
    fn handle(&self) -> Handle {
        self.0
    }
}

impl Display for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
