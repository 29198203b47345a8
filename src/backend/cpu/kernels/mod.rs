//! The host's implementation of each job.
//!
//! `map` stores a program's elements, with `arithmetic` as its fast path. `indexing` reads and writes
//! at indices.
//! `reductions` has reductions, scans and normalisations. `ordering` has sorts and searches, and
//! `linalg` has matrix products and factorisations.

mod arithmetic;
pub(super) mod indexing;
pub(super) mod linalg;
pub(super) mod map;
pub(super) mod ordering;
pub(super) mod reductions;
#[cfg(feature = "fft")]
pub(super) mod signal;
