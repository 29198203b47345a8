//! Stubs for the back ends whose cargo features are off. Every call returns an error that names the
//! feature.

use crate::base::error::{Error, Result};

fn off<T>(feature: &str) -> Result<T> {
    Err(Error::unavailable(feature, format!("strida was built without its `{feature}` feature")))
}

#[cfg(not(feature = "cuda"))]
pub(crate) mod cuda {
    use super::{Result, off};
    use crate::backend::api::backend::BackendRef;
    use crate::backend::api::info::DeviceInfo;

    pub fn open(_ordinal: usize) -> Result<BackendRef> {
        off("cuda")
    }

    pub fn count() -> Result<usize> {
        off("cuda")
    }

    pub fn info(_ordinal: usize) -> Result<DeviceInfo> {
        off("cuda")
    }

    pub fn check_libraries(_ordinal: usize) -> Result<()> {
        off("cuda")
    }
}

#[cfg(not(feature = "opencl"))]
pub(crate) mod opencl {
    use super::{Result, off};
    use crate::backend::api::backend::BackendRef;
    use crate::backend::api::info::DeviceInfo;

    pub fn open(_platform: usize, _device: usize) -> Result<BackendRef> {
        off("opencl")
    }

    pub fn list() -> Result<Vec<((usize, usize), DeviceInfo)>> {
        off("opencl")
    }
}
