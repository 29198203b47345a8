//! Initialises the driver, and makes the queries about a GPU that need no context.

use super::call::{driver, text};
use super::loader;
use super::loader::{OLDEST_MAJOR, Toolkit};
use super::status::Status;
use super::sys;
use crate::base::error::{Error, Result};

const NO_GPU: &str = "the NVIDIA driver sees no GPU";
/// CUDA 13's libraries have no code for a compute capability below this.
const OLDEST_FOR_CUDA_13: (u32, u32) = (7, 5);

/// Explains a failure of `cuInit`, and how to fix it.
fn why_not_started(status: Status) -> &'static str {
    match status.0 {
        2 => "the process is short of memory or of address space",
        3 => "CUDA cannot be used in a process that was forked after it started",
        34 => {
            "the libcuda that was found is a toolkit's stub; install the driver, and take `stubs` off the library path"
        }
        101 => "CUDA_VISIBLE_DEVICES names a GPU twice, or one that cannot be used",
        802 => {
            "the system is not ready; with NVSwitch, start the nvidia-fabricmanager service of the driver's version"
        }
        803 => {
            "libcuda and the kernel module are of different versions; reboot after a driver update, or take a cuda-compat folder off the library path"
        }
        804 => {
            "libcuda is from a forward-compatibility package, which this GPU does not support; take cuda-compat off the library path"
        }
        999 => "its nvidia-uvm kernel module may need loading again, as after a suspend",
        _ => "see what nvidia-smi reports",
    }
}

/// Starts the driver, and returns the newest CUDA that it runs, such as 13000.
fn initialize(name: &str) -> Result<i32> {
    loader::require_driver(name)?;
    let mut version = 0;
    // SAFETY: `require_driver` has opened the library, and `version` is writable.
    let reason = match unsafe { (driver!(cuInit(0)), driver!(cuDriverGetVersion(&mut version))).0 }
    {
        Status::SUCCESS if version >= 1000 * OLDEST_MAJOR => return Ok(version),
        Status::SUCCESS => format!(
            "the NVIDIA driver is too old (CUDA {}); install driver 525 or later",
            version / 1000
        ),
        Status::NO_DEVICE => NO_GPU.into(),
        status => format!(
            "the NVIDIA driver did not start: {}; {}",
            status.of_driver(),
            why_not_started(status)
        ),
    };
    Err(Error::unavailable(name, reason))
}

/// How many GPUs there are. Finding none is an error that says why.
pub(crate) fn count() -> Result<usize> {
    count_for("cuda")
}

fn count_for(name: &str) -> Result<usize> {
    initialize(name)?;
    let mut count = 0;
    // SAFETY: the driver is initialised.
    check(name, unsafe { driver!(cuDeviceGetCount(&mut count)) })?;
    if count == 0 { Err(Error::unavailable(name, NO_GPU)) } else { Ok(count as usize) }
}

pub(crate) fn check(name: &str, status: Status) -> Result<()> {
    if status.is_ok() { Ok(()) } else { Err(Error::failure(name, status.of_driver())) }
}

/// A GPU, with the properties that can be queried without a context.
pub(crate) struct PhysicalDevice {
    pub name: String,
    pub ordinal: usize,
    pub device: sys::CUdevice,
    /// The newest CUDA that the driver runs, such as 13000.
    pub driver_version: i32,
}

impl PhysicalDevice {
    pub fn new(ordinal: usize) -> Result<Self> {
        let name = format!("cuda:{ordinal}");
        let (driver_version, count) = (initialize(&name)?, count_for(&name)?);
        if ordinal >= count {
            return Err(Error::unavailable(
                name,
                format!("the last CUDA device of this machine is cuda:{}", count - 1),
            ));
        }
        let mut device = 0;
        // SAFETY: the driver is initialised and the ordinal exists.
        check(&name, unsafe { driver!(cuDeviceGet(&mut device, ordinal as i32)) })?;
        Ok(Self { name, ordinal, device, driver_version })
    }

    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the device exists.
        check(&self.name, unsafe {
            driver!(cuDeviceGetAttribute(&mut value, attribute, self.device))
        })?;
        Ok(value as u32)
    }

    pub fn pci_id(&self) -> Option<String> {
        let id = text(|buffer, len| {
            // SAFETY: the device exists, and the buffer has the length that the driver is told.
            unsafe { driver!(cuDeviceGetPCIBusId(buffer, len, self.device)) == Status::SUCCESS }
        });
        id.map(|id| id.to_lowercase())
    }

    pub fn compute_capability(&self) -> Result<(u32, u32)> {
        let major = self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((major, self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
    }

    /// The compute capability as one number, such as 90.
    pub fn architecture(&self) -> Result<i32> {
        self.compute_capability().map(|(major, minor)| (10 * major + minor) as i32)
    }

    fn is_too_old_for_cuda_13(&self) -> bool {
        self.compute_capability().is_ok_and(|level| level < OLDEST_FOR_CUDA_13)
    }

    /// Opens a library of the toolkit, in a version that runs with this driver and on this GPU.
    pub fn require(&self, library: &Toolkit) -> Result<()> {
        let mut majors: Vec<i32> = (OLDEST_MAJOR..=self.driver_version / 1000).collect();
        // The process loads one version for all its GPUs, so prefer the newest only if it supports
        // every one of them.
        if !(0..count()?).flat_map(Self::new).any(|physical| physical.is_too_old_for_cuda_13()) {
            majors.reverse();
        }
        let major = library.require(&self.name, &majors)?;
        if major >= 13 && self.is_too_old_for_cuda_13() {
            let ((high, low), name) = (self.compute_capability()?, library.name);
            let reason = format!(
                "the {name} of CUDA {major} no longer supports sm_{high}{low}; install the one from CUDA 12"
            );
            return Err(Error::unavailable(&self.name, reason));
        }
        Ok(())
    }
}
