//! Compiles kernels at run time, so that building the crate needs no toolkit.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use crate::backend::cuda::driver::call::call;
use crate::backend::cuda::driver::status::Status;
use crate::base::error::{Error, Result};

#[allow(non_camel_case_types, reason = "each type has the name of its function")]
mod sys {
    use std::ffi::{c_char, c_int, c_void};

    use crate::backend::cuda::driver::call::signatures;

    type Program = *mut c_void;
    type Texts = *const *const c_char;

    signatures! {
        as in nvrtc;

        nvrtcVersion (major: *mut c_int, minor: *mut c_int);
        nvrtcGetNumSupportedArchs (count: *mut c_int);
        nvrtcGetSupportedArchs (architectures: *mut c_int);
        nvrtcCreateProgram (
            program: *mut Program, source: *const c_char, name: *const c_char, header_count: c_int,
            headers: Texts, header_names: Texts
        );
        nvrtcCompileProgram (program: Program, option_count: c_int, options: Texts);
        nvrtcGetCUBINSize (program: Program, bytes: *mut usize);
        nvrtcGetCUBIN (program: Program, binary: *mut c_char);
        nvrtcGetPTXSize (program: Program, bytes: *mut usize);
        nvrtcGetPTX (program: Program, text: *mut c_char);
        nvrtcGetProgramLogSize (program: Program, bytes: *mut usize);
        nvrtcGetProgramLog (program: Program, text: *mut c_char);
        nvrtcDestroyProgram (program: *mut Program);
    }
}

macro_rules! nvrtc {
    ($name:ident $arguments:tt) => { call!(NVRTC, as sys::$name, $name $arguments) };
}

/// Fusing a multiplication and an addition into an FMA would round differently from the host.
pub(crate) const OPTIONS: [&str; 2] = ["--fmad=false", "--std=c++17"];

fn check(device: &str, status: Status) -> Result<()> {
    if status.is_ok() { Ok(()) } else { Err(Error::failure(device, format!("NVRTC {status}"))) }
}

/// NVRTC's major and minor version. Like every function here, this needs the library to be open.
pub(crate) fn version(device: &str) -> Result<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both arguments point to writable integers.
    check(device, unsafe { nvrtc!(nvrtcVersion(&mut major, &mut minor)) })?;
    Ok((major, minor))
}

/// The newest architecture that this NVRTC knows and that a GPU of `architecture` can run.
pub(crate) fn nearest_architecture(device: &str, architecture: i32) -> Result<i32> {
    let mut count = 0;
    // SAFETY: the argument points to a writable integer.
    check(device, unsafe { nvrtc!(nvrtcGetNumSupportedArchs(&mut count)) })?;
    let mut known = vec![0; count as usize];
    // SAFETY: `known` has as many elements as NVRTC just reported.
    check(device, unsafe { nvrtc!(nvrtcGetSupportedArchs(known.as_mut_ptr())) })?;
    known.into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
        let reason = format!("this NVRTC no longer compiles for sm_{architecture}");
        Error::unavailable(device, reason)
    })
}

/// Compiles `source` to machine code for `architecture`. If this NVRTC does not know that
/// architecture, the result is PTX, which the driver compiles when it loads the module.
pub(crate) fn compile(device: &str, source: &str, architecture: i32) -> Result<Vec<u8>> {
    let nearest = nearest_architecture(device, architecture)?;
    let is_exact = nearest == architecture;
    let target =
        format!("--gpu-architecture={}_{nearest}", if is_exact { "sm" } else { "compute" });
    let in_c = |text: &str| CString::new(text).expect("kernel source holds no NUL");
    let (source, options) = (in_c(source), [OPTIONS[0], OPTIONS[1], &target].map(in_c));
    let options = options.each_ref().map(|option| option.as_ptr());
    let output = |size: &dyn Fn(&mut usize) -> Status, read: &dyn Fn(*mut c_char) -> Status| {
        let mut len = 0;
        check(device, size(&mut len))?;
        let mut bytes = vec![0_u8; len];
        check(device, read(bytes.as_mut_ptr().cast())).map(|()| bytes)
    };
    let (mut program, none) = (ptr::null_mut(), ptr::null());
    // SAFETY: the program lives to the end of this block, and each output buffer has the size that
    // NVRTC reported for it.
    unsafe {
        check(
            device,
            nvrtc!(nvrtcCreateProgram(&mut program, source.as_ptr(), ptr::null(), 0, none, none)),
        )?;
        let binary =
            match nvrtc!(nvrtcCompileProgram(program, options.len() as i32, options.as_ptr())) {
                Status::SUCCESS if is_exact => {
                    output(&|len| nvrtc!(nvrtcGetCUBINSize(program, len)), &|buffer| {
                        nvrtc!(nvrtcGetCUBIN(program, buffer))
                    })
                }
                Status::SUCCESS => {
                    output(&|len| nvrtc!(nvrtcGetPTXSize(program, len)), &|buffer| {
                        nvrtc!(nvrtcGetPTX(program, buffer))
                    })
                }
                status => output(&|len| nvrtc!(nvrtcGetProgramLogSize(program, len)), &|buffer| {
                    nvrtc!(nvrtcGetProgramLog(program, buffer))
                })
                .and_then(|log| {
                    let log =
                        CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                    let message = format!("a kernel did not compile (NVRTC {status}):\n{log}");
                    Err(Error::failure(device, message))
                }),
            };
        check(device, nvrtc!(nvrtcDestroyProgram(&mut program))).and(binary)
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use crate::backend::cuda::gpu::Cuda;
    use crate::backend::gpu::{Driver, samples};

    /// A kernel without `begin_kernel` would race with the previous kernel, and fail only rarely.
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
        crate::backend::cuda::driver::loader::NVRTC.require("nvrtc", &[13, 12]).unwrap();
        samples::sources(Cuda::PRELUDE).par_iter().for_each(|source| {
            for architecture in [75, 90] {
                let binary = super::compile("nvrtc", source, architecture)
                    .unwrap_or_else(|error| panic!("{error}"));
                assert!(binary.starts_with(b"\x7fELF"), "not machine code for sm_{architecture}");
            }
        });
    }
}
