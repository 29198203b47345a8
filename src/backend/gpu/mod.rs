//! The GPU layer that CUDA and OpenCL share.
//!
//! A job becomes a launch in three steps:
//!
//! 1. `plans` picks a kernel, which a `Spec` describes, and its blocks and arguments.
//! 2. `cache` looks the `Spec` up. On a miss, `codegen` writes C source and the driver compiles it.
//! 3. `launch` has the [`Driver`] start the kernel.
//!
//! `device` holds the state of an open GPU, and `backend` implements the back-end traits for it.
//! `driver` is the trait that CUDA and OpenCL implement. `health` tracks device loss and time
//! limits, and `registry` keeps the devices that have been opened.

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
pub(super) use self::codegen::spec::THREADS;
pub(super) use self::device::Gpu;
#[cfg(feature = "cuda")]
pub(super) use self::driver::Arguments;
pub(super) use self::driver::{Chunks, Compiled, Driver, KernelCall, Limits};
#[cfg(feature = "cuda")]
pub(super) use self::driver::{Use, Uses, reads, writes};
pub(super) use self::health::Health;
#[cfg(all(test, feature = "cuda"))]
pub(super) use self::plans::samples;
pub(super) use self::registry::Registry;
