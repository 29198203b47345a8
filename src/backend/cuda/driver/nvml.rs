//! Queries that only NVML, NVIDIA's management library, can answer. NVML comes with the driver, but
//! a container may lack it.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use libloading::Library;

use super::call::text;

static NVML: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: this is NVML's documented signature, and the library is never unloaded.
    unsafe {
        let nvml =
            Library::new(if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" }).ok()?;
        let status = nvml.get::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2").ok()?();
        (status == 0).then_some(nvml)
    }
});

pub(super) fn driver_release() -> Option<String> {
    type Version = unsafe extern "C" fn(*mut c_char, c_uint) -> c_int;
    // SAFETY: this is NVML's documented signature.
    unsafe {
        let version = NVML.as_ref()?.get::<Version>("nvmlSystemGetDriverVersion").ok()?;
        text(|buffer, len| version(buffer, len as c_uint) == 0)
    }
}

/// The GPU's utilisation, from 0 to 1. NVML numbers GPUs differently from CUDA, so the GPU is
/// identified by its PCI address.
pub(crate) fn utilization(pci_id: &str) -> Option<f64> {
    type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
    type Rates = unsafe extern "C" fn(*mut c_void, *mut [c_uint; 2]) -> c_int;
    let (nvml, pci_id) = (NVML.as_ref()?, CString::new(pci_id).ok()?);
    let (mut handle, mut percentages) = (std::ptr::null_mut(), [0; 2]);
    // SAFETY: these are NVML's documented signatures.
    let is_read = unsafe {
        nvml.get::<Find>("nvmlDeviceGetHandleByPciBusId_v2").ok()?(pci_id.as_ptr(), &mut handle)
            == 0
            && nvml.get::<Rates>("nvmlDeviceGetUtilizationRates").ok()?(handle, &mut percentages)
                == 0
    };
    is_read.then(|| f64::from(percentages[0]) / 100.0)
}
