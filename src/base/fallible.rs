//! Vector and string allocations that return an error when memory runs out, instead of aborting.

use std::io;

use crate::base::error::Error;

/// The size in bytes of a failed allocation. Unlike an [`Error`], this value needs no heap memory,
/// so it can be propagated until some memory has been freed.
#[derive(Clone, Copy, Debug)]
pub(super) struct AllocationFailed(pub usize);

impl AllocationFailed {
    pub fn into_error(self) -> Error {
        Error::out_of_memory("cpu", self.0 as u128)
    }
}

impl From<AllocationFailed> for io::Error {
    fn from(out_of_memory: AllocationFailed) -> Self {
        Self::other(out_of_memory.into_error())
    }
}

/// Returns an empty vector with capacity for `len` items.
pub(super) fn list<T>(len: usize) -> Result<Vec<T>, AllocationFailed> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(len)
        .map_err(|_| AllocationFailed(len.saturating_mul(size_of::<T>())))?;
    Ok(items)
}

#[inline]
pub(super) fn push<T>(items: &mut Vec<T>, item: T) -> Result<(), AllocationFailed> {
    if items.len() == items.capacity() {
        // If doubling the capacity fails, a smaller increase may still fit.
        let small_step = items.len() / 16 + 1;
        let grown = items.try_reserve(1).or_else(|_| items.try_reserve_exact(small_step));
        grown.map_err(|_| AllocationFailed((items.len() + small_step) * size_of::<T>()))?;
    }
    items.push(item);
    Ok(())
}

pub(super) fn text(text: &str) -> Result<String, AllocationFailed> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len()).map_err(|_| AllocationFailed(text.len()))?;
    copy.push_str(text);
    Ok(copy)
}

/// Checks that `bytes` could be allocated now. Call it before many small allocations that would
/// abort on failure.
pub(super) fn check(bytes: usize) -> Result<(), AllocationFailed> {
    list::<u8>(bytes).map(|probe| drop(std::hint::black_box(probe)))
}
