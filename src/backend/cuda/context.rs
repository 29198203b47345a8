//! The driver, and one device's context.

use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::event::Downloads;
use super::libraries;
use crate::backend::gpu::Watch;
use crate::error::{Error, Result};

/// The oldest CUDA whose driver and libraries have every function that is called.
const OLDEST_MAJOR: i32 = 12;
/// The errors after which a context takes no more work: faults in a kernel or in the hardware.
const FATAL: [u32; 15] =
    [214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
const NO_GPU: &str = "the NVIDIA driver sees no GPU";

/// Starts the driver, and returns the newest CUDA that it runs, such as 13000.
fn initialize(name: &str) -> Result<i32> {
    libraries::DRIVER.require(name)?;
    let mut version = 0;
    // SAFETY: the library is there.
    match unsafe { (sys::cuInit(0), sys::cuDriverGetVersion(&mut version)) } {
        (CUresult::CUDA_ERROR_NO_DEVICE, _) => Err(Error::unavailable(name, NO_GPU)),
        (CUresult::CUDA_SUCCESS, _) if version >= 1000 * OLDEST_MAJOR => Ok(version),
        (CUresult::CUDA_SUCCESS, _) => {
            let reason = format!(
                "the NVIDIA driver is too old (CUDA {}); install driver 525 or later",
                version / 1000
            );
            Err(Error::unavailable(name, reason))
        }
        (status, _) => Err(Error::unavailable(
            name,
            format!("the NVIDIA driver did not start ({status:?}); reinstall it"),
        )),
    }
}

/// How many GPUs there are. Finding none is an error that says why.
pub(crate) fn count() -> Result<usize> {
    count_for("cuda")
}

fn count_for(name: &str) -> Result<usize> {
    initialize(name)?;
    let mut count = 0;
    // SAFETY: the driver is initialised.
    check(name, unsafe { sys::cuDeviceGetCount(&mut count) })?;
    if count == 0 { Err(Error::unavailable(name, NO_GPU)) } else { Ok(count as usize) }
}

/// The memory that no process uses. Leaves no context behind on a device that had none.
pub(super) fn free_bytes(ordinal: usize) -> Result<usize> {
    let context = Context::retain(ordinal)?;

    // SAFETY: the context is current between the push and the pop, and is released once.
    unsafe {
        let outcome = context.check(sys::cuCtxPushCurrent_v2(context.handle)).and_then(|()| {
            let free = context.free_bytes();
            context.check(sys::cuCtxPopCurrent_v2(&mut ptr::null_mut())).and(free)
        });
        context.check(sys::cuDevicePrimaryCtxRelease_v2(context.card.device))?;
        outcome
    }
}

fn check(name: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::failure(name, format!("{status:?} ({})", status as u32))),
    }
}

/// A GPU, as far as it can be asked about without a context.
pub(super) struct Card {
    pub name: String,
    pub ordinal: usize,
    pub device: sys::CUdevice,
    /// The newest CUDA that the driver runs, such as 13000.
    pub driver_version: i32,
}

impl Card {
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
        check(&name, unsafe { sys::cuDeviceGet(&mut device, ordinal as i32) })?;
        Ok(Self { name, ordinal, device, driver_version })
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the device exists.
        check(&self.name, unsafe {
            sys::cuDeviceGetAttribute(&mut value, attribute, self.device)
        })?;
        Ok(value as u32)
    }

    pub fn pci_id(&self) -> Option<String> {
        let id = super::info::text(|buffer, len| {
            // SAFETY: the device exists, and the buffer has the length that the driver is told.
            unsafe { sys::cuDeviceGetPCIBusId(buffer, len, self.device) == CUresult::CUDA_SUCCESS }
        });
        id.map(|id| id.to_lowercase())
    }

    pub fn compute_capability(&self) -> Result<(u32, u32)> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((major, self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
    }

    /// The first library on the search path wins, even if this driver cannot run it.
    pub fn check_supports(&self, library: &str, major: i32) -> Result<()> {
        let newest = self.driver_version / 1000;
        if (OLDEST_MAJOR..=newest).contains(&major) {
            return Ok(());
        }
        let reason = format!(
            "the {library} that was found is from CUDA {major}, but this driver needs one from CUDA \
             {OLDEST_MAJOR} to {newest}; install that, or a newer driver"
        );
        Err(Error::unavailable(&self.name, reason))
    }
}

/// A device's primary context, which other libraries in the process share.
pub(super) struct Context {
    pub card: Card,
    pub watch: Watch,
    pub downloads: Downloads,
    pub handle: sys::CUcontext,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        Box::leak(Box::new(Self::retain(ordinal)?)).bind()
    }

    fn retain(ordinal: usize) -> Result<Self> {
        let (card, mut handle) = (Card::new(ordinal)?, ptr::null_mut());
        // SAFETY: the device exists.
        check(&card.name, unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, card.device) })?;
        Ok(Self { watch: Watch::new(&card.name), downloads: Downloads::default(), card, handle })
    }

    /// Makes this context the calling thread's. Every entry point starts here, so any thread may
    /// use or drop any tensor.
    pub fn bind(&self) -> Result<&Self> {
        self.watch.check_alive()?;
        // SAFETY: the context is retained.
        self.check(unsafe { sys::cuCtxSetCurrent(self.handle) })?;
        Ok(self)
    }

    pub fn check(&self, status: CUresult) -> Result<()> {
        check(&self.card.name, status).map_err(|error| match &error {
            Error::Device { message, .. } if FATAL.contains(&(status as u32)) => {
                self.watch.lose(message)
            }
            _ => error,
        })
    }

    /// The answer of a query about work that may still be running.
    pub fn check_ready(&self, status: CUresult) -> Result<bool> {
        if status == CUresult::CUDA_ERROR_NOT_READY {
            Ok(false)
        } else {
            self.check(status).map(|()| true)
        }
    }

    pub fn failure(&self, message: String) -> Error {
        Error::failure(&self.card.name, message)
    }

    /// The context must be current.
    pub fn free_bytes(&self) -> Result<usize> {
        let mut free = 0;
        // SAFETY: the driver is initialised.
        self.check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut 0) }).map(|()| free)
    }
}
