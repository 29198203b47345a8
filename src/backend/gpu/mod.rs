//! What CUDA and OpenCL share.
//!
//! A job becomes a launch in three steps. A *plan* picks a kernel, its blocks and its arguments.
//! The kernel is described by a `Spec`, which `cache` looks up; on a miss, `codegen` writes its source
//! and the driver compiles it. Then the [`Driver`] starts the kernel.

mod backend;
mod cache;
mod codegen;
mod device;
mod driver;
mod health;
mod launch;
mod plans;
mod registry;

pub(crate) use self::cache::disk::set_cache_folder;
#[cfg(feature = "cuda")]
pub(super) use self::cache::memory::build;
#[cfg(feature = "opencl")]
pub(super) use self::codegen::spec::THREADS;
#[cfg(feature = "cuda")]
pub(super) use self::device::Gpu;
pub(super) use self::driver::{Arguments, Chunks, Compiled, Driver, KernelCall, Limits};
#[cfg(feature = "cuda")]
pub(super) use self::driver::{Use, Uses, reads, writes};
pub(super) use self::health::Health;
#[cfg(all(test, feature = "cuda"))]
pub(super) use self::plans::samples;
pub(super) use self::registry::Registry;
