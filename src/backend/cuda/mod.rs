//! NVIDIA GPUs, through the driver API, which is loaded at run time.
//!
//! - `driver` wraps the driver's objects.
//! - `memory` and `libraries` allocate, copy and call the toolkit, on a stream that they are given.
//! - `streams` orders commands across streams, and `graphs` records and replays them.
//! - `gpu` owns all of these for one device, and implements the GPU layer's `Driver`.
//! - `capabilities` offers cuBLAS, cuSOLVER, cuFFT and concurrent copies to the rest of the crate.
//! - `device` and `user` support the public `cuda` module, including user-written kernels.

mod capabilities;
mod device;
mod driver;
mod gpu;
mod graphs;
mod libraries;
mod memory;
mod streams;
mod user;

pub(crate) use self::device::Device;
pub(crate) use self::driver::event::Event;
pub(crate) use self::driver::info::info;
use self::driver::loader;
use self::driver::physical_device::PhysicalDevice;
pub(crate) use self::driver::physical_device::count;
use self::gpu::Cuda;
pub(crate) use self::graphs::graph::{Finished, Graph, Recording};
use self::libraries::nvrtc;
pub(crate) use self::streams::ordering::Stream;
pub(crate) use self::user::{Language, Parameter, UserKernel};
use super::api::backend::BackendRef;
use super::gpu::Registry;
use crate::base::error::Result;

pub(crate) fn open(ordinal: usize) -> Result<BackendRef> {
    static OPENED: Registry<usize, Cuda> = Registry::new();
    OPENED.open(ordinal, Cuda::new, capabilities::capabilities)
}

/// Fails unless NVRTC and cuBLAS are installed, in versions that work with the driver and this GPU.
pub(crate) fn check_libraries(ordinal: usize) -> Result<()> {
    let physical = PhysicalDevice::new(ordinal)?;
    physical.require(&loader::NVRTC)?;
    nvrtc::nearest_architecture(&physical.name, physical.architecture()?)?;
    physical.require(&loader::CUBLAS)
}
