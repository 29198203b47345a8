//! Vector and string allocations that return an error when memory runs out, instead of aborting.

use std::io;

use super::alloc::try_zeros;
use super::error::Error;

/// The size in bytes of a failed allocation. Unlike an [`Error`], this value needs no heap memory,
/// so it can be propagated until some memory has been freed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AllocationFailed(pub usize);

/// A `From` conversion would do the same, but users' closures rely on [`Error`] having none, for
/// the compiler to infer their error type.
pub(crate) trait OrOutOfMemory<T> {
    fn or_out_of_memory(self) -> Result<T, Error>;
}

impl<T> OrOutOfMemory<T> for Result<T, AllocationFailed> {
    fn or_out_of_memory(self) -> Result<T, Error> {
        self.map_err(AllocationFailed::into_error)
    }
}

impl AllocationFailed {
    fn into_error(self) -> Error {
        Error::out_of_memory("cpu", self.0 as u128)
    }
}

impl From<AllocationFailed> for io::Error {
    fn from(out_of_memory: AllocationFailed) -> Self {
        Self::other(out_of_memory.into_error())
    }
}

pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>, AllocationFailed> {
    try_zeros(len).map_err(|_| AllocationFailed(len.saturating_mul(size_of::<T>())))
}

/// Returns an empty vector with capacity for `len` items.
pub(crate) fn list<T>(len: usize) -> Result<Vec<T>, AllocationFailed> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(len)
        .map_err(|_| AllocationFailed(len.saturating_mul(size_of::<T>())))?;
    Ok(items)
}

#[inline]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Result<(), AllocationFailed> {
    if items.len() == items.capacity() {
        // If doubling the capacity fails, a smaller increase may still fit.
        let small_step = items.len() / 16 + 1;
        let grown = items.try_reserve(1).or_else(|_| items.try_reserve_exact(small_step));
        grown.map_err(|_| AllocationFailed((items.len() + small_step) * size_of::<T>()))?;
    }
    items.push(item);
    Ok(())
}

pub(crate) fn text(text: &str) -> Result<String, AllocationFailed> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len()).map_err(|_| AllocationFailed(text.len()))?;
    copy.push_str(text);
    Ok(copy)
}

/// Checks that `bytes` could be allocated now. Call it before many small allocations that would
/// abort on failure.
#[cfg(feature = "io")]
pub(crate) fn check(bytes: usize) -> Result<(), AllocationFailed> {
    list::<u8>(bytes).map(|probe| drop(std::hint::black_box(probe)))
}
