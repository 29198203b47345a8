//! Turns tensors into jobs for a back end.
//!
//! A job refers to memory by raw addresses, and this is the only part of `graph` that handles them.
//! Its functions keep alive what a job reads, and let the job write only to a new buffer, to a
//! [`Writable`] tensor, or to mutably borrowed host memory. The rest of `graph` can therefore
//! launch work without `unsafe`.
//!
//! - `program` defines [`Lowered`], and runs maps, scans and gathers into new buffers.
//! - `reduce` runs programs that have reductions.
//! - `writable` defines [`Writable`], and runs maps in place.
//! - `eager` has the shortcuts for small host tensors.
//! - `host` lends elements as slices, and copies between the host and a device. `peer` copies between
//!   GPUs, and `foreign` wraps memory that others own.
//! - `product`, `factorize`, `order`, `scatter`, `tally`, `compact` and `join` launch matrix products,
//!   factorisations, sorts, indexed writes, sums into bins, selections by a mask, and concatenations.
//! - `banded` launches weighted sums of neighbours along an axis.
//! - `signal` launches Fourier transforms and correlations.
//! - `small` launches whole calls of linear algebra on small matrices.

mod banded;
mod compact;
mod eager;
#[cfg(feature = "linalg")]
mod factorize;
mod foreign;
mod host;
mod join;
mod order;
mod peer;
mod product;
mod program;
mod reduce;
mod scatter;
#[cfg(feature = "fft")]
mod signal;
#[cfg(feature = "linalg")]
mod small;
mod tally;
mod writable;

#[cfg(feature = "linalg")]
pub(crate) use self::factorize::Factors;
pub(crate) use self::host::HostView;
pub(super) use self::product::{Multiplication, split_matrices};
pub(super) use self::program::Lowered;
pub(super) use self::writable::Writable;
