//! Calls into NVIDIA's libraries, with cudarc's signatures and the files that `libraries` chose.
//!
//! cudarc's own functions would search for the library again, panic if a symbol is missing, and
//! return a Rust enum, for which a status newer than the bindings is undefined behaviour.

use std::ffi::{CStr, c_char};
use std::{fmt, ptr};

use cudarc::driver::sys::CUresult;

/// What a library's function returns. Each library has its own numbers, and 0 is success in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub i32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    /// Our own: the library does not have the function.
    pub const MISSING: Self = Self(i32::MIN);
    pub const OUT_OF_MEMORY: Self = Self(CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32);
    pub const NO_DEVICE: Self = Self(CUresult::CUDA_ERROR_NO_DEVICE as i32);
    pub const NOT_FOUND: Self = Self(CUresult::CUDA_ERROR_NOT_FOUND as i32);
    pub const NOT_READY: Self = Self(CUresult::CUDA_ERROR_NOT_READY as i32);

    pub fn is_ok(self) -> bool {
        self == Self::SUCCESS
    }

    /// A status of the driver, by the name that the driver has for it.
    pub fn of_driver(self) -> String {
        type Name = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        let mut name = ptr::null();
        // SAFETY: that is its signature, and a name is a static string.
        unsafe {
            let ask = super::loader::DRIVER.symbol::<Name>("cuGetErrorName");
            if ask.is_some_and(|ask| ask(self, &mut name).is_ok()) && !name.is_null() {
                return format!("{} ({})", CStr::from_ptr(name).to_string_lossy(), self.0);
            }
        }
        format!("the driver {self}")
    }
}

/// Follows the name of a library in a message.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::MISSING => f.write_str("lacks a function of CUDA 12"),
            Self(code) => write!(f, "returned status {code}"),
        }
    }
}

/// Calls a function of an open library, and gives its [`Status`]. This is `unsafe`.
///
/// `call!(DRIVER, driver, cuInit(0))` takes the parameter types from cudarc's function of that name.
/// For one that older bindings lack, give them instead: `call!(DRIVER, fn(u32), cuInit(0))`.
macro_rules! call {
    ($library:ident, fn($($Type:ty),*), $name:ident($($value:expr),* $(,)?)) => {
        match $crate::backend::cuda::driver::call::call!(@find $library $name $($Type),*) {
            Some(function) => function($($value),*),
            None => $crate::backend::cuda::driver::call::Status::MISSING,
        }
    };
    ($library:ident, $module:ident, $name:ident($($value:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::call::call!(@name $library $module $name [] $($value,)*)
    };
    // Gives each argument a variable and a type to infer.
    (@name $library:ident $module:ident $name:ident [$($named:tt)*] $next:expr, $($rest:expr,)*) => {
        $crate::backend::cuda::driver::call::call!(@name $library $module $name [$($named)* (argument _, $next)] $($rest,)*)
    };
    (@name $library:ident $module:ident $name:ident [$(($argument:ident $Type:ty, $value:expr))*]) => {
        match $crate::backend::cuda::driver::call::call!(@find $library $name $($Type),*) {
            Some(function) => {
                // Never called: it makes the compiler give both functions the same parameters.
                let _ = |$($argument),*| (cudarc::$module::sys::$name($($argument),*), function($($argument),*));
                function($($value),*)
            }
            None => $crate::backend::cuda::driver::call::Status::MISSING,
        }
    };
    (@find $library:ident $name:ident $($Type:ty),*) => {{
        use $crate::backend::cuda::driver::{call::Status, loader::$library};
        static FOUND: std::sync::OnceLock<Option<unsafe extern "C" fn()>> = std::sync::OnceLock::new();
        std::mem::transmute::<Option<unsafe extern "C" fn()>, Option<unsafe extern "C" fn($($Type),*) -> Status>>(
            *FOUND.get_or_init(|| $library.symbol(stringify!($name))),
        )
    }};
}

macro_rules! driver {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(DRIVER, driver, $($call)+) };
}

macro_rules! nvrtc {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(NVRTC, nvrtc, $($call)+) };
}

macro_rules! cublas {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(CUBLAS, cublas, $($call)+) };
}

#[cfg(feature = "linalg")]
macro_rules! cusolver {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(CUSOLVER, cusolver, $($call)+) };
}

pub(crate) use call;
pub(crate) use cublas;
#[cfg(feature = "linalg")]
pub(crate) use cusolver;
pub(crate) use driver;
pub(crate) use nvrtc;
