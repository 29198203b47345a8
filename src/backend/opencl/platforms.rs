//! The devices that the OpenCL loader knows.

use std::fmt;
use std::sync::Mutex;

use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

use crate::base::error::{Error, Result};
use crate::base::lock::lock;

/// Identifies a device by the index of its platform, and its index within that platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DeviceIndex {
    pub platform: usize,
    pub device: usize,
}

impl fmt::Display for DeviceIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "opencl:{}:{}", self.platform, self.device)
    }
}

impl DeviceIndex {
    pub(super) fn device(self) -> Result<Device> {
        let all = devices(&self.to_string())?;
        all.iter().find(|entry| entry.0 == self).map(|entry| entry.1).ok_or_else(|| {
            let names: Vec<String> = all.iter().map(|entry| entry.0.to_string()).collect();
            Error::unavailable(
                self.to_string(),
                format!("this machine has only {}", names.join(", ")),
            )
        })
    }
}

/// Every device of every platform. Finding none is an error that says why.
pub(super) fn devices(name: &str) -> Result<Vec<(DeviceIndex, Device)>> {
    // Some loaders and drivers report no devices to a thread while another is initialising them.
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = lock(&STARTING);
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            let reason = "the OpenCL loader (libOpenCL) was not found; install it and your device's OpenCL driver";
            return Err(Error::unavailable(name, reason));
        }
        outcome => outcome.unwrap_or_default(),
    };
    let mut found = Vec::new();
    for (platform, handle) in platforms.iter().enumerate() {
        // One broken driver must not hide the others.
        let ids = handle.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        found.extend(
            ids.into_iter()
                .enumerate()
                .map(|(device, id)| (DeviceIndex { platform, device }, Device::new(id))),
        );
    }
    if found.is_empty() {
        let reason = "the OpenCL loader lists no device; install your GPU's OpenCL driver, or PoCL to use the CPU";
        return Err(Error::unavailable(name, reason));
    }
    Ok(found)
}
