//! What a back end must provide, and the jobs that it is given.
//!
//! - `backend` has the traits that every device implements.
//! - `capabilities` has the traits that only some devices implement.
//! - `jobs`, `indexing`, `product`, `small`, `factorization` and `signal` describe the work that those traits take.
//! - `buffer` owns an allocation, and `pinned` tracks the copies that use page-locked host memory.
//! - `info` describes a device, and `settings` configures one.

pub(super) mod backend;
pub(super) mod buffer;
pub(super) mod capabilities;
#[cfg(feature = "linalg")]
pub(super) mod factorization;
pub(super) mod indexing;
pub(super) mod info;
pub(super) mod jobs;
pub(super) mod pinned;
pub(super) mod product;
pub(super) mod settings;
#[cfg(feature = "fft")]
pub(super) mod signal;
#[cfg(feature = "linalg")]
pub(super) mod small;
