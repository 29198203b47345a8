//! Lists the devices of the machine.

use std::fmt::{self, Display};

use super::cuda::Cuda;
use super::opencl::OpenCl;
use crate::backend::{DeviceInfo, cpu};
use crate::base::error::{Error, Result};

/// What [`devices`] found. It prints as a report.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Devices {
    /// The CPU, and then every CUDA and every OpenCL device. A GPU with both drivers is listed
    /// twice.
    pub available: Vec<DeviceInfo>,
    /// The back ends that have no device, or lack a library that their devices need.
    pub unavailable: Vec<Unavailable>,
}

/// A back end that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Unavailable {
    /// `cuda` or `opencl`.
    pub id: String,
    /// Why the back end cannot be used, and what to install.
    pub reason: String,
}

/// Lists the CPU and every CUDA and OpenCL device, and says why a back end has none.
///
/// ```
/// let found = strida::devices();
/// assert_eq!(found.available[0].id, "cpu");
/// println!("{found}");
/// ```
#[doc(alias = "device_count")]
pub fn devices() -> Devices {
    let mut found = Devices { available: vec![cpu::info()], unavailable: Vec::new() };
    found.add("cuda", Cuda::list());
    if let Some(Err(error)) = (found.available.len() > 1).then(Cuda::check_libraries) {
        found.add("cuda", Err(error));
    }
    found.add("opencl", OpenCl::list());
    found
}

impl Devices {
    fn add(&mut self, backend: &str, listed: Result<Vec<DeviceInfo>>) {
        match listed {
            Ok(devices) => self.available.extend(devices),
            Err(Error::Unavailable { reason, .. }) => {
                self.unavailable.push(Unavailable { id: backend.into(), reason })
            }
            Err(error) => {
                self.unavailable.push(Unavailable { id: backend.into(), reason: error.to_string() })
            }
        }
    }
}

impl Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let available = self.available.iter().map(DeviceInfo::to_string);
        let unavailable = self
            .unavailable
            .iter()
            .map(|Unavailable { id, reason }| format!("{id} is unavailable: {reason}"));
        f.write_str(&available.chain(unavailable).collect::<Vec<_>>().join("\n\n"))
    }
}
