//! Loading compiled code, and finding its kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use super::call::driver;
use super::context::Context;
use super::loader;
use super::status::Status;
use super::sys;
use crate::base::error::{Error, Result};

/// A loaded kernel. Modules are never unloaded, so the handle stays valid.
#[derive(Clone, Copy)]
pub(crate) struct Function(sys::CUfunction);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

/// Loads a module and finds the named kernels. `image` must be NVRTC's complete output, or PTX that
/// ends in a NUL.
pub(crate) fn load(context: &Context, image: &[u8], entries: &[&str]) -> Result<Vec<Function>> {
    let (mut module, mut log) = (ptr::null_mut(), vec![0_u8; 1 << 14]);
    let mut options = [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values =
        [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the image is complete, and `log` is longer than the size that the driver is given.
    let status = unsafe {
        driver!(cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        ))
    };
    context.check(status).map_err(|error| match error {
        Error::Device { message, .. } => {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            context.failure(format!("a kernel did not load: {message}\n{log}"))
        }
        other => other,
    })?;
    let find = |&entry: &&str| {
        let (mut function, name) = (ptr::null_mut(), CString::new(entry).expect("it holds no NUL"));
        // SAFETY: the module is loaded.
        match unsafe { driver!(cuModuleGetFunction(&mut function, module, name.as_ptr())) } {
            Status::NOT_FOUND => {
                let reason = format!(
                    "there is no kernel named {entry:?}; in C++ it must be `extern \"C\" __global__`"
                );
                Err(Error::argument(reason))
            }
            status => context.check(status).map(|()| Function(function)),
        }
    };
    let functions: Result<_> = entries.iter().map(find).collect();
    // SAFETY: none of the module's functions has been handed out.
    functions.inspect_err(|_| _ = unsafe { driver!(cuModuleUnload(module)) })
}

impl Function {
    pub(crate) fn handle(self) -> sys::CUfunction {
        self.0
    }

    /// Raises the kernel's limit on shared memory from the default 48 KiB to the device's maximum.
    pub(crate) fn allow_all_shared_memory(self, context: &Context) -> Result<()> {
        use sys::{
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_DYNAMIC,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC,
        };
        let limit = sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        let (limit, mut declared) = (context.physical.attribute(limit)? as i32, 0);
        // SAFETY: the function is loaded.
        unsafe {
            context.check(driver!(cuFuncGetAttribute(&mut declared, STATIC, self.0)))?;
            context.check(driver!(cuFuncSetAttribute(self.0, MAX_DYNAMIC, limit - declared)))
        }
    }

    /// The size in bytes of each parameter, or `None` with a driver before 550, which cannot tell.
    pub(crate) fn parameter_sizes(self) -> Option<Vec<usize>> {
        // SAFETY: the type is the function's signature, and the kernel is loaded.
        unsafe {
            let ask = loader::DRIVER.symbol::<sys::cuFuncGetParamInfo>("cuFuncGetParamInfo")?;
            let size = |number| {
                let mut size = 0;
                ask(self.0, number, &mut 0, &mut size).is_ok().then_some(size)
            };
            Some((0..).map_while(size).collect())
        }
    }
}
