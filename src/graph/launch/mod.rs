//! Where tensors become a back end's jobs.
//!
//! A job names memory by raw addresses, so this is the only part of `graph` that handles them. Each
//! function here is safe: it keeps alive what the job reads, and the job writes either a new buffer or
//! a [`Writable`] tensor.

mod eager;
#[cfg(feature = "linalg")]
mod factorize;
mod host;
mod order;
mod product;
mod program;
mod scatter;
mod writable;

pub(crate) use self::eager::Borrowed;
#[cfg(feature = "linalg")]
pub(crate) use self::factorize::Factors;
pub(crate) use self::host::HostView;
pub(super) use self::product::{Multiplication, split_matrices};
pub(super) use self::program::Lowered;
pub(super) use self::writable::Writable;
