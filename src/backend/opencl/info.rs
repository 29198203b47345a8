//! What an OpenCL driver reports about a device, through the core API and vendors' extensions.

use opencl3::device::{
    CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device, get_device_data,
};

use super::platforms::DeviceIndex;
use crate::backend::api::info::{DeviceInfo, DeviceKind};

pub(super) fn info(index: DeviceIndex, device: Device) -> DeviceInfo {
    let extensions = device.extensions().ok();
    let has = |wanted: &str| {
        extensions.as_ref().map(|all| all.split_whitespace().any(|name| name == wanted))
    };
    let extended = |extension: &str| Some(&device).filter(|_| has(extension) == Some(true));
    let (nvidia, amd) =
        (extended("cl_nv_device_attribute_query"), extended("cl_amd_device_attribute_query"));
    let text = |text: opencl3::Result<String>| {
        Some(text.ok()?.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let pci_id = extended("cl_khr_pci_bus_info").and_then(|device| {
        let bytes = get_device_data(device.id(), CL_DEVICE_PCI_BUS_INFO_KHR).ok()?;
        let [domain, bus, slot, function]: [u32; 4] =
            bytemuck::try_pod_read_unaligned(&bytes).ok()?;
        Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
    });
    let warp_size = nvidia
        .map(|device| device.wrap_size_nv())
        .or(amd.map(|device| device.wavefront_width_amd()));
    let kind = device.dev_type().unwrap_or_default();
    DeviceInfo {
        id: index.to_string(),
        kind: match (kind & CL_DEVICE_TYPE_CPU, kind & CL_DEVICE_TYPE_GPU) {
            (0, 0) => DeviceKind::Accelerator,
            (0, _) => DeviceKind::Gpu,
            _ => DeviceKind::Cpu,
        },
        name: text(device.name()),
        vendor: text(device.vendor()),
        total_memory: device.global_mem_size().ok(),
        free_memory: amd.and_then(|device| {
            // The query returns two sizes in KiB: all free memory, and the largest free block.
            let bytes =
                get_device_data(device.id(), opencl3::device::CL_DEVICE_GLOBAL_FREE_MEMORY_AMD)
                    .ok()?;
            Some(1024 * usize::from_ne_bytes(*bytes.first_chunk()?) as u64)
        }),
        compute_capability: nvidia.and_then(|device| {
            device.compute_capability_major_nv().ok().zip(device.compute_capability_minor_nv().ok())
        }),
        multiprocessors: device.max_compute_units().ok().map(u64::from),
        clock_hz: device
            .max_clock_frequency()
            .ok()
            .filter(|&clock| clock > 0)
            .map(|megahertz| 1_000_000 * u64::from(megahertz)),
        shared_memory_per_block: device.local_mem_size().ok(),
        registers_per_block: nvidia
            .and_then(|device| device.registers_per_block_nv().ok())
            .map(u64::from),
        constant_memory: device.max_constant_buffer_size().ok(),
        warp_size: warp_size.and_then(Result::ok).map(u64::from),
        max_threads_per_block: device.max_work_group_size().ok().map(|items| items as u64),
        max_block_shape: device
            .max_work_item_sizes()
            .ok()
            .and_then(|sizes| Some(sizes.first_chunk()?.map(|items| items as u64))),
        supports_f64: has("cl_khr_fp64"),
        supports_f16: has("cl_khr_fp16"),
        supports_unified_memory: get_device_data(
            device.id(),
            opencl3::device::CL_DEVICE_SVM_CAPABILITIES,
        )
        .ok()
        .map(|bits| bits.iter().any(|&byte| byte != 0)),
        is_integrated: device.host_unified_memory().ok(),
        pci_id,
        driver_version: text(device.driver_version()),
        runtime_version: text(device.version()),
        // OpenCL reports a cache size without its level, and has no query for the other fields.
        ..DeviceInfo::default()
    }
}
