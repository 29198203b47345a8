//! Arrow's C stream interface, through which tables pass to and from other libraries in the same
//! process. The three structs are laid out as that specification says.
//!
//! Each struct owns its contents until its `release` callback has run, which sets the callback to
//! null. Moving a struct is allowed, so Rust's moves and `Drop` match those rules.

mod export;
mod import;

use std::ffi::{c_char, c_int, c_void};
use std::fmt;

use crate::base::dtype::DType;

/// Arrow's format string for each type of number.
const NUMBER_FORMATS: [(DType, &str); 11] = [
    (DType::I8, "c"),
    (DType::U8, "C"),
    (DType::I16, "s"),
    (DType::U16, "S"),
    (DType::I32, "i"),
    (DType::U32, "I"),
    (DType::I64, "l"),
    (DType::U64, "L"),
    (DType::F16, "e"),
    (DType::F32, "f"),
    (DType::F64, "g"),
];

#[repr(C)]
struct ArrowSchema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct ArrowArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const c_void,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

/// The struct of Arrow's C stream interface, which pyarrow, polars, DuckDB and arrow-rs all speak.
///
/// Every library declares this struct for itself, with the same layout, so cast a pointer to pass
/// one between them. Dropping a stream that no library has taken releases it.
#[repr(C)]
pub struct ArrowArrayStream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut ArrowSchema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut ArrowArray) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

// SAFETY: the specification lets any one thread at a time use a stream.
unsafe impl Send for ArrowArrayStream {}

macro_rules! owning {
    ($($Struct:ident),+) => {$(
        /// A released struct, for a producer to fill in.
        impl Default for $Struct {
            fn default() -> Self {
                // SAFETY: every field is an integer, a raw pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }
        }

        impl Drop for $Struct {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: the callback is not null, so the struct has not been released.
                    unsafe { release(self) };
                }
            }
        }
    )+};
}
owning!(ArrowSchema, ArrowArray, ArrowArrayStream);

impl fmt::Debug for ArrowArrayStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowArrayStream").field("is_released", &self.release.is_none()).finish()
    }
}
