//! The handle of an NVIDIA GPU.

use std::fmt::{self, Debug, Display};
use std::sync::OnceLock;

use super::any::Name;
use super::{Device, Handle, Sealed};
#[cfg(feature = "cuda")]
use crate::backend::cuda as driver;
use crate::error::Result;

#[cfg(not(feature = "cuda"))]
mod driver {
    use super::super::feature_is_off;
    use crate::backend::BackendRef;
    use crate::error::Result;

    pub fn open(_ordinal: usize) -> Result<BackendRef> {
        feature_is_off("cuda")
    }

    pub fn count() -> Result<usize> {
        feature_is_off("cuda")
    }

    pub fn free_bytes(_ordinal: usize) -> Result<usize> {
        feature_is_off("cuda")
    }
}

/// An NVIDIA GPU.
///
/// Opening one needs only the driver. NVRTC is loaded for the first kernel and cuBLAS for the first
/// float product; if one is missing, that call returns an error that says what to install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cuda(Handle);

impl Cuda {
    /// Opens the GPU with this number. All handles of one GPU share its memory and kernels.
    pub fn new(ordinal: usize) -> Result<Self> {
        driver::open(ordinal).map(|backend| Self(Handle(backend)))
    }

    /// Whether there is a driver, and it sees a GPU.
    pub fn is_available() -> bool {
        driver::count().is_ok_and(|count| count > 0)
    }

    /// The GPU that `STRIDA_DEVICE` numbers, or else the one with most free memory. That choice is
    /// made once, so that tensors moved at different times meet on one GPU.
    pub(crate) fn preferred() -> Result<Self> {
        static ROOMIEST: OnceLock<usize> = OnceLock::new();
        if let Some(Name::Cuda(Some(ordinal))) = Name::from_environment()? {
            return Self::new(ordinal);
        }
        let count = driver::count()?;
        let free =
            |&ordinal: &usize| if count > 1 { driver::free_bytes(ordinal).unwrap_or(0) } else { 0 };
        Self::new(*ROOMIEST.get_or_init(|| (0..count).rev().max_by_key(free).unwrap_or(0)))
    }
}

impl Device for Cuda {}

impl Sealed for Cuda {
    fn handle(&self) -> Handle {
        self.0
    }

    fn as_cuda(&self) -> Option<&Cuda> {
        Some(self)
    }
}

impl Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
