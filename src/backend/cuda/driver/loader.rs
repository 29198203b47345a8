//! Finds NVIDIA's libraries, in a version that works with the driver.
//!
//! Versioned file names are tried first. The unversioned name can belong to any version, or to the
//! stub that a toolkit provides for linking.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::c_int;
use std::sync::OnceLock;

use super::status::Status;
use crate::base::error::{Error, Result};

/// The oldest CUDA whose driver and libraries have every function that is called.
pub(super) const OLDEST_MAJOR: i32 = 12;
/// The newest CUDA to look for even if the driver cannot run it, so that an error can name the
/// version that was found.
const NEWEST_MAJOR: i32 = 13;

/// A shared library. Once opened, it stays open for the life of the process.
pub(crate) struct Library(OnceLock<libloading::Library>);

impl Library {
    /// # Safety
    ///
    /// `F` must be the function's type.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller guarantees that `F` is the right type, and the library is never
        // closed.
        unsafe { self.0.get()?.get::<F>(name).ok().map(|symbol| *symbol) }
    }
}

/// A function that is looked up when it is first called.
pub(crate) struct Symbol {
    name: &'static str,
    found: OnceLock<Option<unsafe extern "C" fn()>>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, found: OnceLock::new() }
    }

    /// Returns the function's address, which must be cast to its real type before it is called.
    #[inline]
    pub fn find(&self, library: &Library) -> Option<unsafe extern "C" fn()> {
        // SAFETY: all function pointers have one layout, and nothing is called here.
        *self.found.get_or_init(|| unsafe { library.symbol(self.name) })
    }
}

fn open(name: &str) -> Option<libloading::Library> {
    // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
    unsafe { libloading::Library::new(name) }.ok()
}

pub(crate) static DRIVER: Library = Library(OnceLock::new());

/// Opens the driver's library. This must succeed before any call into the driver.
pub(super) fn require_driver(device: &str) -> Result<()> {
    if DRIVER.0.get().is_none() {
        let names: &[&str] =
            if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
        let advice = "the NVIDIA driver (libcuda) was not found; install driver 525 or later";
        let found = names.iter().find_map(|name| open(name));
        _ = DRIVER.0.set(found.ok_or_else(|| Error::unavailable(device, advice))?);
    }
    Ok(())
}

/// A library of the CUDA toolkit, of which several versions can be installed.
pub(crate) struct Toolkit {
    pub name: &'static str,
    stem: &'static str,
    wheel: &'static str,
    /// How far the library's major version is behind CUDA's. For example, CUDA 12 has cuSOLVER 11.
    lag: i32,
    file: Library,
}

pub(crate) static NVRTC: Toolkit = Toolkit::new("NVRTC", "nvrtc", "nvidia-cuda-nvrtc", 0);
pub(crate) static CUBLAS: Toolkit = Toolkit::new("cuBLAS", "cublas", "nvidia-cublas", 0);
#[cfg(feature = "linalg")]
pub(crate) static CUSOLVER: Toolkit = Toolkit::new("cuSOLVER", "cusolver", "nvidia-cusolver", 1);
#[cfg(feature = "fft")]
pub(crate) static CUFFT: Toolkit = Toolkit::new("cuFFT", "cufft", "nvidia-cufft", 1);

impl std::ops::Deref for Toolkit {
    type Target = Library;

    fn deref(&self) -> &Library {
        &self.file
    }
}

impl Toolkit {
    const fn new(name: &'static str, stem: &'static str, wheel: &'static str, lag: i32) -> Self {
        Self { name, stem, wheel, lag, file: Library(OnceLock::new()) }
    }

    fn file_name(&self, major: i32) -> String {
        let (stem, version) = (self.stem, major - self.lag);
        match (cfg!(windows), stem) {
            (true, "nvrtc") => format!("nvrtc64_{version}0_0.dll"),
            (true, _) => format!("{stem}64_{version}.dll"),
            (false, _) => format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}.{version}"),
        }
    }

    /// Asks an opened file which major version of CUDA it belongs to.
    fn major_of(&self, file: &libloading::Library) -> Option<i32> {
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
        type Property = unsafe extern "C" fn(c_int, *mut c_int) -> Status;
        let mut major = 0;
        // SAFETY: the two types are the documented signatures. Property 0 is the major version.
        let status = unsafe {
            match self.stem {
                "nvrtc" => file.get::<Version>("nvrtcVersion").ok()?(&mut major, &mut 0),
                stem => file.get::<Property>(format!("{stem}GetProperty")).ok()?(0, &mut major),
            }
        };
        status.is_ok().then_some(major + self.lag)
    }

    /// Opens the library from the first CUDA version in `majors` that is installed, unless it is
    /// already open, and returns its CUDA version. This must succeed before any call into the
    /// library.
    pub fn require(&self, device: &str, majors: &[i32]) -> Result<i32> {
        if let Some(major) = self.file.0.get().and_then(|file| self.major_of(file)) {
            return Ok(major);
        }
        let Self { name, stem, wheel, .. } = self;
        let others = (OLDEST_MAJOR - 1..=NEWEST_MAJOR).filter(|major| !majors.contains(major));
        let names = (majors.iter().map(|&major| self.file_name(major)))
            .chain([format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}")])
            .chain(others.map(|major| self.file_name(major)));
        let mut reason = format!(
            "{name} (lib{stem}) was not found; install the CUDA toolkit 12 or 13, or the Python wheel \
             {wheel}, and put its library folder on LD_LIBRARY_PATH (PATH on Windows)"
        );
        for file in names.filter_map(|name| open(&name)) {
            let Some(major) = self.major_of(&file) else { continue };
            if majors.contains(&major) {
                tracing::debug!(library = name, cuda = major, "opened");
                _ = self.file.0.set(file);
                return Ok(major);
            }
            let newest = majors.iter().max().unwrap_or(&OLDEST_MAJOR);
            reason = format!(
                "the {name} that was found is from CUDA {major}, but this driver needs one from CUDA \
                 {OLDEST_MAJOR} to {newest}; install that, or a newer driver"
            );
        }
        Err(Error::unavailable(device, reason))
    }
}
