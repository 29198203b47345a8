//! Any OpenCL 1.2 device, through a loader that is opened at run time.
//!
//! `platforms` lists the devices, and `info` describes one. `driver` implements the GPU layer's
//! `Driver`, using `queue` for commands, `pool` for buffers and `staging` for transfers.

mod driver;
mod info;
mod platforms;
mod pool;
mod queue;
mod staging;

use self::driver::OpenCl;
use self::info::info;
use self::platforms::{DeviceIndex, devices};
use super::api::backend::BackendRef;
use super::api::capabilities::Capabilities;
use super::api::info::DeviceInfo;
use super::gpu::Registry;
use crate::base::error::Result;

pub(crate) fn open(platform: usize, device: usize) -> Result<BackendRef> {
    static OPENED: Registry<DeviceIndex, OpenCl> = Registry::new();
    OPENED.open(DeviceIndex { platform, device }, OpenCl::new, |_| Capabilities::default())
}

/// Every device, with the numbers that open it. Finding none is an error that says why.
pub(crate) fn list() -> Result<Vec<((usize, usize), DeviceInfo)>> {
    let describe =
        |(index, device): (DeviceIndex, _)| ((index.platform, index.device), info(index, device));
    Ok(devices("opencl")?.into_iter().map(describe).collect())
}
