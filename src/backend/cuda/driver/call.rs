//! Macros that call NVIDIA's libraries. They take the signatures from cudarc, and the symbols from
//! the files that `loader` opened.
//!
//! cudarc's own functions would search for the library again, panic if a symbol is missing, and
//! return a Rust enum, for which a status newer than the bindings is undefined behaviour.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

impl Status {
    /// Formats a driver status with the driver's own name for it.
    pub fn of_driver(self) -> String {
        type Name = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        let mut name = ptr::null();
        // SAFETY: `Name` is the signature of `cuGetErrorName`, which returns a static C string.
        unsafe {
            let ask = super::loader::DRIVER.symbol::<Name>("cuGetErrorName");
            if ask.is_some_and(|ask| ask(self, &mut name).is_ok()) && !name.is_null() {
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

/// Calls a function of an open library, and returns its [`Status`]. It needs an `unsafe` block.
///
/// `call!(DRIVER, driver, cuInit(0))` takes the parameter types from cudarc's function of that
/// name. If the bindings lack the function, give its type: `call!(DRIVER, as unsafe extern "C"
/// fn(u32) -> Status, cuInit(0))`.
macro_rules! call {
    ($library:ident, as $Signature:ty, $name:ident($($value:expr),* $(,)?)) => {
        match $crate::backend::cuda::driver::call::call!(@find $library $name $Signature) {
            Some(function) => function($($value),*),
            None => $crate::backend::cuda::driver::status::Status::MISSING,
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
        match $crate::backend::cuda::driver::call::call!(@find $library $name unsafe extern "C" fn($($Type),*) -> $crate::backend::cuda::driver::status::Status) {
            Some(function) => {
                // This closure is never called. It makes the compiler infer the parameter types of
                // `function` from cudarc's declaration.
                let _ = |$($argument),*| (cudarc::$module::sys::$name($($argument),*), function($($argument),*));
                function($($value),*)
            }
            None => $crate::backend::cuda::driver::status::Status::MISSING,
        }
    };
    (@find $library:ident $name:ident $Signature:ty) => {{
        use $crate::backend::cuda::driver::loader::{$library, Symbol};
        static SYMBOL: Symbol = Symbol::new(stringify!($name));
        std::mem::transmute::<Option<unsafe extern "C" fn()>, Option<$Signature>>(SYMBOL.find(&$library))
    }};
}

macro_rules! driver {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(DRIVER, driver, $($call)+) };
}

macro_rules! nvrtc {
    ($($call:tt)+) => { $crate::backend::cuda::driver::call::call!(NVRTC, nvrtc, $($call)+) };
}

pub(crate) use call;
pub(crate) use driver;
pub(crate) use nvrtc;

use super::status::Status;
