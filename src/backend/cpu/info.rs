//! What the operating system reports about the host.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::backend::api::info::{DeviceInfo, DeviceKind};

pub(crate) fn info() -> DeviceInfo {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_frequency());
    let system =
        System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()));
    let core = system.cpus().first();
    // sysinfo gives 0 or an empty text for what it could not read.
    let text = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let number = |number: u64| Some(number).filter(|&number| number > 0);
    DeviceInfo {
        id: "cpu".into(),
        kind: DeviceKind::Cpu,
        name: core.and_then(|core| text(core.brand())),
        vendor: core.and_then(|core| text(core.vendor_id())),
        total_memory: number(system.total_memory()),
        free_memory: number(system.available_memory()),
        multiprocessors: std::thread::available_parallelism().ok().map(|cores| cores.get() as u64),
        clock_hz: core.and_then(|core| number(core.frequency() * 1_000_000)),
        supports_f64: Some(true),
        ..DeviceInfo::default()
    }
}
