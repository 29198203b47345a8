//! Any OpenCL 1.2 device, through a loader that is opened at run time.

mod driver;
mod info;
mod platforms;
mod pool;
mod queue;
mod staging;

use self::driver::OpenCl;
use self::info::info;
use self::platforms::{Place, devices};
use super::api::backend::BackendRef;
use super::api::capabilities::Capabilities;
use super::api::info::DeviceInfo;
use super::gpu::Registry;
use crate::base::error::Result;

pub(crate) fn open(platform: usize, device: usize) -> Result<BackendRef> {
    static OPENED: Registry<Place, OpenCl> = Registry::new();
    OPENED.open(Place { platform, device }, OpenCl::new, |_| Capabilities::default())
}

/// Every device, with the numbers that open it. Finding none is an error that says why.
pub(crate) fn list() -> Result<Vec<((usize, usize), DeviceInfo)>> {
    let describe =
        |(place, device): (Place, _)| ((place.platform, place.device), info(place, device));
    Ok(devices("opencl")?.into_iter().map(describe).collect())
}
