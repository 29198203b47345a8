//! Macros that declare the functions of NVIDIA's libraries, and call them in the files that `loader`
//! opened. A missing function gives a status, like any other failure.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use super::status::Status;

impl Status {
    /// Formats a driver status with the driver's own name for it.
    pub fn of_driver(self) -> String {
        let mut name = ptr::null();
        // SAFETY: `cuGetErrorName` gives a static C string.
        unsafe {
            if driver!(cuGetErrorName(self, &mut name)).is_ok() && !name.is_null() {
                return format!("{} ({})", CStr::from_ptr(name).to_string_lossy(), self.0);
            }
        }
        format!("the driver {self}")
    }
}

/// The text that a C function writes into a buffer, if it succeeds.
pub(crate) fn text(write: impl FnOnce(*mut c_char, c_int) -> bool) -> Option<String> {
    let mut buffer = [0_u8; 256];
    let is_written = write(buffer.as_mut_ptr().cast(), buffer.len() as c_int);
    Some(
        CStr::from_bytes_until_nul(&buffer)
            .ok()
            .filter(|_| is_written)?
            .to_string_lossy()
            .into_owned(),
    )
}

/// Declares a function pointer type for each name. `a | b` gives several functions one signature.
///
/// After `as in driver;`, the tests compile only if each function of that module of cudarc has as many
/// parameters, of the same sizes.
macro_rules! signatures {
    (as in $module:ident; $($name:ident ($($parameter:ident: $Type:ty),*);)+) => {
        signatures!($($name ($($parameter: $Type),*);)+);
        $(
            #[cfg(test)]
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
            // SAFETY: this is never called.
            const _: fn($($Type),*) = |$($parameter),*| unsafe {
                _ = cudarc::$module::sys::$name($(std::mem::transmute($parameter)),*);
            };
        )+
    };
    ($($first:ident $(| $other:ident)* ($($parameter:ident: $Type:ty),*);)+) => {$(
        pub(crate) type $first =
            unsafe extern "C" fn($($parameter: $Type),*) -> $crate::backend::cuda::driver::status::Status;
        $(pub(crate) type $other = $first;)*
    )+};
}

/// Calls a function of an open library, and returns its [`Status`]. It needs an `unsafe` block.
macro_rules! call {
    ($library:ident, as $Signature:ty, $name:ident $arguments:tt) => {{
        use $crate::backend::cuda::driver::loader::{$library, Symbol};
        static SYMBOL: Symbol = Symbol::new(stringify!($name));
        match std::mem::transmute::<Option<unsafe extern "C" fn()>, Option<$Signature>>(SYMBOL.find(&$library)) {
            Some(function) => function $arguments,
            None => $crate::backend::cuda::driver::status::Status::MISSING,
        }
    }};
}

macro_rules! driver {
    ($name:ident $arguments:tt) => {
        $crate::backend::cuda::driver::call::call!(
            DRIVER, as $crate::backend::cuda::driver::sys::$name, $name $arguments
        )
    };
}

pub(crate) use {call, driver, signatures};
