//! Devices. A back end owns a device's memory and runs a small set of jobs on it.
//!
//! - `api` defines the traits that a back end implements, and the jobs.
//! - `cpu` interprets programs on the host.
//! - `gpu` generates and launches kernels, on top of one of two drivers: `cuda` or `opencl`.
//! - `absent` replaces a driver whose cargo feature is off.
//! - `metrics` counts and times the work of each device.
//! - `threads` runs a loop on several host threads.
//! - `walk` copies between strided and dense host memory.

#[cfg(not(all(feature = "cuda", feature = "opencl")))]
mod absent;
mod api;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod gpu;
mod metrics;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
pub(crate) mod threads;
mod walk;

#[cfg(not(any(feature = "cuda", feature = "opencl")))]
pub(crate) use std::mem::drop as set_cache_folder;

#[cfg(not(feature = "cuda"))]
pub(crate) use self::absent::cuda;
#[cfg(not(feature = "opencl"))]
pub(crate) use self::absent::opencl;
pub(crate) use self::api::backend::{BackendRef, same_backend};
pub(crate) use self::api::buffer::{Buffer, Lender};
#[cfg(feature = "linalg")]
pub(crate) use self::api::capabilities::Solver;
#[cfg(feature = "linalg")]
pub(crate) use self::api::factorization::{Factorization, Method};
pub(crate) use self::api::indexing::{Compact, CountTrue, Join, Part, Scatter, Tally};
pub(crate) use self::api::info::readable_size;
pub use self::api::info::{ComputeMode, DeviceInfo, DeviceKind};
pub(crate) use self::api::jobs::{
    DirectCopy, Job, KthElements, Map, Output, PeerCopy, Reduce, Rows, Scan, Search, Sort, Sought,
    Take, Transfer, View,
};
pub(crate) use self::api::pinned::Pinned;
pub(crate) use self::api::product::{BandedProduct, Product, Term};
pub(crate) use self::api::settings::{Precision, Settings, reject_unsupported};
#[cfg(feature = "linalg")]
pub(crate) use self::api::small::{Routine, SmallMatrices, SmallShape, ordinary_range};
#[cfg(feature = "fft")]
pub(crate) use self::api::{
    capabilities::Fft,
    signal::{Correlation, Transform, TransformKind, TransformShape},
};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use self::gpu::set_cache_folder;
pub use self::metrics::kind::OperationKind;
pub(crate) use self::metrics::meter::Timed;
