//! Compiles kernels at run time, so that building the crate needs no toolkit.

use std::ffi::{CStr, CString, c_char};

use cudarc::nvrtc::result;
use cudarc::nvrtc::sys::{self, nvrtcResult};

use super::libraries;
use crate::error::{Error, Result};

/// A multiply-add formed across two operations would round differently from the host.
pub(super) const OPTIONS: [&str; 2] = ["--fmad=false", "--std=c++17"];

fn check(device: &str, status: nvrtcResult) -> Result<()> {
    status.result().map_err(|_| Error::failure(device, format!("{status:?}")))
}

pub(super) fn version(device: &str) -> Result<(i32, i32)> {
    libraries::NVRTC.require(device)?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is there.
    check(device, unsafe { sys::nvrtcVersion(&mut major, &mut minor) })?;
    Ok((major, minor))
}

/// Machine code for the architecture. For a GPU newer than this NVRTC, PTX for the driver to finish.
pub(super) fn compile(device: &str, source: &str, architecture: i32) -> Result<Vec<u8>> {
    let known = architectures(device)?;
    let Some(&nearest) = known.iter().filter(|&&known| known <= architecture).max() else {
        let reason = format!(
            "this NVRTC no longer compiles for sm_{architecture}; install the one from CUDA 12"
        );
        return Err(Error::unavailable(device, reason));
    };
    let is_exact = nearest == architecture;
    let target =
        format!("--gpu-architecture={}_{nearest}", if is_exact { "sm" } else { "compute" });
    let options: Vec<&str> = OPTIONS.into_iter().chain([target.as_str()]).collect();
    let source = CString::new(source).expect("kernel source holds no NUL");
    let failed = |error: result::NvrtcError| Error::failure(device, format!("{:?}", error.0));
    let program = result::create_program(&source, None).map_err(failed)?;

    type Size = unsafe fn(sys::nvrtcProgram, *mut usize) -> nvrtcResult;
    type Read = unsafe fn(sys::nvrtcProgram, *mut c_char) -> nvrtcResult;
    // SAFETY: the program lives to the end of this block, and each output gets the room it asks for.
    unsafe {
        let output = |size: Size, read: Read| {
            let mut len = 0;
            check(device, size(program, &mut len))?;
            let mut bytes = vec![0_u8; len];
            check(device, read(program, bytes.as_mut_ptr().cast())).map(|()| bytes)
        };
        let binary = match result::compile_program(program, &options) {
            Ok(()) if is_exact => output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN),
            Ok(()) => output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
            Err(error) => {
                output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog).and_then(|log| {
                    let log =
                        CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                    Err(Error::failure(
                        device,
                        format!("a kernel did not compile ({:?}):\n{log}", error.0),
                    ))
                })
            }
        };
        result::destroy_program(program).map_err(failed)?;
        binary
    }
}

fn architectures(device: &str) -> Result<Vec<i32>> {
    libraries::NVRTC.require(device)?;
    let mut count = 0;
    // SAFETY: the library is there, and the list has the room it asks for.
    unsafe {
        check(device, sys::nvrtcGetNumSupportedArchs(&mut count))?;
        let mut architectures = vec![0; count as usize];
        check(device, sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr()))
            .map(|()| architectures)
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::super::Cuda;
    use crate::backend::gpu::{Driver, samples};

    /// A kernel that forgot would race with the one before it, and only now and then.
    #[test]
    fn every_kernel_begins_by_waiting_for_the_one_before() {
        for source in samples::sources(Cuda::PRELUDE) {
            let mut bodies = source
                .split("\nKERNEL ")
                .skip(1)
                .map(|kernel| kernel.split_once('{').unwrap().1)
                .peekable();
            assert!(
                bodies.peek().is_some()
                    && bodies.all(|body| body.starts_with("\n    begin_kernel();"))
            );
        }
    }

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_family_compiles_to_machine_code() {
        samples::sources(Cuda::PRELUDE).par_iter().for_each(|source| {
            for architecture in [75, 90] {
                let binary = super::compile("nvrtc", source, architecture)
                    .unwrap_or_else(|error| panic!("{error}"));
                assert!(binary.starts_with(b"\x7fELF"), "not machine code for sm_{architecture}");
            }
        });
    }
}
