//! Host allocations that return an error when memory runs out, where a plain `Vec` would abort.

use super::error::{Error, Result};

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux is asked for them"))]
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// An empty vector with capacity for `len` items.
pub(crate) fn try_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(len) {
        Ok(()) => Ok(items),
        Err(_) => Err(Error::out_of_memory("cpu", len as u128 * size_of::<T>() as u128)),
    }
}

/// Allocates a zeroed vector. Fresh pages from the operating system are already
/// zero, so a large vector needs no writes here.
pub(crate) fn try_zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let out_of_memory = |()| Error::out_of_memory("cpu", len as u128 * size_of::<T>() as u128);
    let mut zeros = bytemuck::try_zeroed_vec::<T>(len).map_err(out_of_memory)?;
    ask_for_huge_pages(zeros.as_mut_ptr().cast(), size_of_val(&zeros[..]));
    Ok(zeros)
}

/// Asks Linux to back a large allocation with huge pages. Page faults on 4 KiB pages would
/// otherwise take most of the time needed to fill it.
#[cfg(target_os = "linux")]
pub(crate) fn ask_for_huge_pages(memory: *mut u8, bytes: usize) {
    if bytes >= 2 * HUGE_PAGE {
        let skipped = memory.addr().next_multiple_of(HUGE_PAGE) - memory.addr();
        let whole_pages = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: callers pass an allocation of `bytes` bytes, and the rounded range lies within
        // it. `MADV_HUGEPAGE` changes no contents, so a failure can be ignored.
        unsafe {
            libc::madvise(memory.wrapping_add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn ask_for_huge_pages(_memory: *mut u8, _bytes: usize) {}
