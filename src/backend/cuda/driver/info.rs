//! What the driver reports about a GPU.

use super::call::{driver, text};
use super::context::free_bytes;
use super::physical_device::PhysicalDevice;
use super::status::Status;
use super::sys::*;
use crate::backend::api::info::{ComputeMode, DeviceInfo, DeviceKind};
use crate::base::error::Result;

pub(crate) fn info(ordinal: usize) -> Result<DeviceInfo> {
    let physical = PhysicalDevice::new(ordinal)?;
    let number = |attribute| physical.attribute(attribute).ok().map(|value| value as u64);
    let flag = |attribute| number(attribute).map(|value| value != 0);
    let shape = |[x, y, z]: [_; 3]| Some([number(x)?, number(y)?, number(z)?]);
    let capability = physical.compute_capability().ok();
    let memory_rate = number(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
        .zip(number(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
    let mut total = 0;
    // SAFETY: the device exists, and `text` passes a buffer together with its true length.
    let (name, has_total) = unsafe {
        (
            text(|buffer, len| {
                driver!(cuDeviceGetName(buffer, len, physical.device)) == Status::SUCCESS
            }),
            driver!(cuDeviceTotalMem_v2(&mut total, physical.device)) == Status::SUCCESS,
        )
    };
    Ok(DeviceInfo {
        id: physical.name.clone(),
        kind: DeviceKind::Gpu,
        name,
        vendor: Some("NVIDIA".into()),
        total_memory: has_total.then_some(total as u64),
        free_memory: free_bytes(ordinal).ok().map(|bytes| bytes as u64),
        compute_capability: capability,
        multiprocessors: number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        clock_hz: number(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).map(|kilohertz| 1000 * kilohertz),
        // Memory moves data on both edges of its clock.
        memory_bandwidth: memory_rate
            .map(|(kilohertz, bits)| 2 * 1000 * kilohertz * bits / 8)
            .filter(|&rate| rate > 0),
        l2_cache: number(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        shared_memory_per_block: number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        registers_per_block: number(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        constant_memory: number(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
        warp_size: number(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        max_threads_per_block: number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        max_block_shape: shape([
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ]),
        max_grid_shape: shape([
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ]),
        max_threads_per_multiprocessor: number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        // The driver reports these features only through the compute capability. At 7.5, only some
        // GPUs have tensor cores.
        supports_f64: capability.map(|level| level >= (1, 3)),
        supports_f16: capability.map(|level| level >= (5, 3)),
        supports_bf16: capability.map(|level| level >= (8, 0)),
        has_tensor_cores: capability.filter(|&level| level != (7, 5)).map(|level| level >= (7, 0)),
        supports_concurrent_kernels: flag(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS),
        supports_unified_memory: flag(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
        is_integrated: flag(CU_DEVICE_ATTRIBUTE_INTEGRATED),
        compute_mode: number(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE).and_then(|mode| match mode {
            0 => Some(ComputeMode::Shared),
            2 => Some(ComputeMode::Prohibited),
            3 => Some(ComputeMode::ExclusiveProcess),
            _ => None,
        }),
        pci_id: physical.pci_id(),
        driver_version: super::nvml::driver_release(),
        runtime_version: Some(format!(
            "CUDA {}.{}",
            physical.driver_version / 1000,
            physical.driver_version % 1000 / 10
        )),
    })
}
