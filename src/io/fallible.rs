//! Growing lists and text so that a lack of memory is an error, and does not end the process.

use std::io;

use crate::base::error::Error;

/// So many bytes could not be had. Unlike an error it needs no memory itself, so it can be passed up
/// until something has been freed.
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

/// An empty list with room for `len` items.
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
        // Near the end of memory, a smaller step may still fit.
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

/// Checks that this much could be had now, before many small allocations that cannot fail gently.
pub(super) fn check(bytes: usize) -> Result<(), AllocationFailed> {
    list::<u8>(bytes).map(|room| drop(std::hint::black_box(room)))
}
