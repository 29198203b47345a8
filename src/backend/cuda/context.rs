//! The driver, and one device's context and stream.

use std::ptr;

use cudarc::driver::sys::{self, CUresult};

use super::libraries;
use crate::error::{Error, Result};

/// The oldest CUDA whose driver and libraries have every function that is called.
const OLDEST_MAJOR: i32 = 12;

/// Starts the driver, and returns the newest CUDA that it runs, such as 13000.
fn initialize(name: &str) -> Result<i32> {
    libraries::DRIVER.require(name)?;
    let mut version = 0;
    // SAFETY: the library is there.
    match unsafe { (sys::cuInit(0), sys::cuDriverGetVersion(&mut version)) } {
        (CUresult::CUDA_ERROR_NO_DEVICE, _) => {
            Err(Error::unavailable(name, "the NVIDIA driver sees no GPU"))
        }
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

/// How many GPUs there are.
pub(crate) fn count() -> Result<usize> {
    count_for("cuda")
}

fn count_for(name: &str) -> Result<usize> {
    initialize(name)?;
    let mut count = 0;
    // SAFETY: the driver is initialised.
    check(name, unsafe { sys::cuDeviceGetCount(&mut count) })?;
    Ok(count as usize)
}

/// The memory that no process uses. Leaves no context behind on a device that had none.
pub(crate) fn free_bytes(ordinal: usize) -> Result<usize> {
    let context = Context::retain(ordinal)?;
    let (mut free, mut total) = (0, 0);
    // SAFETY: the context is current, and is released once for this one retain.
    unsafe {
        let outcome =
            context.bind().and_then(|_| context.check(sys::cuMemGetInfo_v2(&mut free, &mut total)));
        context.check(sys::cuCtxSetCurrent(ptr::null_mut()))?;
        context.check(sys::cuDevicePrimaryCtxRelease_v2(context.device))?;
        outcome.map(|()| free)
    }
}

fn check(name: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::failure(name, format!("{status:?} ({})", status as u32))),
    }
}

/// A device's primary context, which other libraries in the process share.
pub(super) struct Context {
    pub name: String,
    pub device: sys::CUdevice,
    /// All work goes through this one stream, so it needs no events to be ordered.
    pub stream: sys::CUstream,
    driver_version: i32,
    handle: sys::CUcontext,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(ordinal: usize) -> Result<Self> {
        let mut context = Self::retain(ordinal)?;
        context.bind()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        let status = unsafe { sys::cuStreamCreate(&mut context.stream, flags) };
        context.check(status)?;
        Ok(context)
    }

    fn retain(ordinal: usize) -> Result<Self> {
        let name = format!("cuda:{ordinal}");
        let (driver_version, count) = (initialize(&name)?, count_for(&name)?);
        if ordinal >= count {
            return Err(Error::unavailable(
                name,
                format!("this machine has {count} CUDA devices, numbered from 0"),
            ));
        }
        let (mut device, mut handle) = (0, ptr::null_mut());
        // SAFETY: the driver is initialised and the ordinal exists.
        unsafe {
            check(&name, sys::cuDeviceGet(&mut device, ordinal as i32))?;
            check(&name, sys::cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        Ok(Self { name, device, stream: ptr::null_mut(), driver_version, handle })
    }

    /// Makes this context the calling thread's. Every entry point starts here, so any thread may
    /// use or drop any tensor.
    pub fn bind(&self) -> Result<&Self> {
        // SAFETY: the context is retained.
        self.check(unsafe { sys::cuCtxSetCurrent(self.handle) })?;
        Ok(self)
    }

    pub fn check(&self, status: CUresult) -> Result<()> {
        check(&self.name, status)
    }

    pub fn failure(&self, message: String) -> Error {
        Error::failure(&self.name, message)
    }

    pub fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the device exists.
        self.check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.device) })?;
        Ok(value)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        self.check(unsafe { sys::cuStreamSynchronize(self.stream) })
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
