//! What NVIDIA's functions return.

use std::fmt;

use super::sys;

/// What a library's function returns. Each library has its own numbers, and 0 is success in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub i32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    /// Not an NVIDIA code: `call!` returns this when the library lacks the function.
    pub const MISSING: Self = Self(i32::MIN);
    pub const OUT_OF_MEMORY: Self = Self(sys::CUDA_ERROR_OUT_OF_MEMORY as i32);
    pub const NO_DEVICE: Self = Self(sys::CUDA_ERROR_NO_DEVICE as i32);
    pub const NOT_FOUND: Self = Self(sys::CUDA_ERROR_NOT_FOUND as i32);
    pub const NOT_READY: Self = Self(sys::CUDA_ERROR_NOT_READY as i32);

    pub fn is_ok(self) -> bool {
        self == Self::SUCCESS
    }
}

/// The text is written to follow a library's name, as in "cuBLAS returned status 7".
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::MISSING => f.write_str("lacks a function of CUDA 12"),
            Self(code) => write!(f, "returned status {code}"),
        }
    }
}
