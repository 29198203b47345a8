//! The host's implementation of each job.
//!
//! `map` stores a program's elements, with `arithmetic` as its fast path. `indexing` reads and writes
//! at indices.
//! `reductions` has reductions, scans and normalisations. `ordering` has sorts and searches, and
//! `linalg` has matrix products and factorisations. `signal` has Fourier transforms and correlations.

mod arithmetic;
pub(super) mod indexing;
pub(super) mod linalg;
pub(super) mod map;
pub(super) mod ordering;
pub(super) mod reductions;
#[cfg(feature = "fft")]
pub(super) mod signal;

use crate::ir::Address;

/// # Safety
///
/// `target` must have space for the elements from `start` on, and no other thread may use that
/// space.
unsafe fn write_row<T>(target: Address, start: usize, elements: impl Iterator<Item = T>) {
    for (number, element) in elements.enumerate() {
        // SAFETY: the caller guarantees space for each element that the iterator yields.
        unsafe { target.0.cast::<T>().add(start + number).write(element) };
    }
}
