//! Finds NVIDIA's libraries before cudarc does, because cudarc panics when one is missing.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::sync::OnceLock;

use crate::error::{Error, Result};

/// The major version of CUDA that cudarc's bindings were built for.
const BOUND_MAJOR: u32 = cudarc::driver::sys::CUDA_VERSION / 1000;

pub(super) struct Library {
    stems: &'static [&'static str],
    advice: &'static str,
    /// Kept open, so that cudarc's own search finds the same file.
    opened: OnceLock<libloading::Library>,
}

pub(super) static DRIVER: Library = Library::new(
    &["cuda", "nvcuda"],
    "the NVIDIA driver (libcuda) was not found; install driver 525 or later",
);

pub(super) static NVRTC: Library = Library::new(
    &["nvrtc"],
    "NVRTC (libnvrtc) was not found; install the CUDA toolkit 12 or 13, or the Python wheel \
     nvidia-cuda-nvrtc, and put its library folder on LD_LIBRARY_PATH (PATH on Windows)",
);

pub(super) static CUBLAS: Library = Library::new(
    &["cublas"],
    "cuBLAS (libcublas) was not found; install the CUDA toolkit 12 or 13, or the Python wheel \
     nvidia-cublas, and put its library folder on LD_LIBRARY_PATH (PATH on Windows)",
);

#[cfg(feature = "linalg")]
pub(super) static CUSOLVER: Library = Library::new(
    &["cusolver"],
    "cuSOLVER (libcusolver) was not found; install the CUDA toolkit 12 or 13, or the Python wheel \
     nvidia-cusolver, and put its library folder on LD_LIBRARY_PATH (PATH on Windows)",
);

impl Library {
    const fn new(stems: &'static [&'static str], advice: &'static str) -> Self {
        Self { stems, advice, opened: OnceLock::new() }
    }

    /// Must succeed before any call into the library.
    pub fn require(&self, device: &str) -> Result<()> {
        if self.opened.get().is_none() {
            let mut names = self.stems.iter().flat_map(|stem| file_names(stem));
            // SAFETY: these are NVIDIA's libraries, whose initialisers have no conditions.
            let found = names.find_map(|name| unsafe { libloading::Library::new(name) }.ok());
            _ = self.opened.set(found.ok_or_else(|| Error::unavailable(device, self.advice))?);
        }
        Ok(())
    }

    /// A function that the bindings lack, or that an older library may.
    ///
    /// # Safety
    ///
    /// `F` must be its type.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise, and the library stays open.
        unsafe { self.opened.get()?.get::<F>(name).ok().map(|symbol| *symbol) }
    }
}

/// Names that cudarc tries too, in its order.
fn file_names(stem: &str) -> impl Iterator<Item = String> {
    let on_windows = [
        format!("64_{BOUND_MAJOR}"),
        "64_11".into(),
        "64_12".into(),
        format!("64_{BOUND_MAJOR}0_0"),
    ];
    let plain = [String::new()]
        .into_iter()
        .chain(on_windows)
        .map(move |tag| format!("{DLL_PREFIX}{stem}{tag}{DLL_SUFFIX}"));
    plain.chain(
        [BOUND_MAJOR, 12, 11, 1].map(|version| format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}.{version}")),
    )
}
