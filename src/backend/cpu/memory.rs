//! Host allocations, laid out as a `Vec`'s are.

use std::alloc::{self, Layout};

use crate::dtype::{DType, with_element};
use crate::expr::Address;

fn layout(dtype: DType, bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, with_element!(dtype, T => align_of::<T>())).ok()
}

pub(super) fn allocate(dtype: DType, bytes: usize) -> Option<Address> {
    assert!(bytes > 0);
    // SAFETY: the size is not zero.
    let memory = unsafe { alloc::alloc(layout(dtype, bytes)?) };
    if memory.is_null() {
        return None;
    }
    ask_for_huge_pages(std::ptr::slice_from_raw_parts_mut(memory, bytes));
    Some(Address(memory))
}

/// # Safety
///
/// The memory must come from [`allocate`] or a `Vec`, with this type and size.
pub(super) unsafe fn release(memory: Address, dtype: DType, bytes: usize) {
    let layout = layout(dtype, bytes).expect("it was allocated with this layout");
    // SAFETY: the caller's promise.
    unsafe { alloc::dealloc(memory.0, layout) }
}

/// Faulting in 4 KiB pages is most of the time that a large fresh result takes.
#[cfg(target_os = "linux")]
pub(super) fn ask_for_huge_pages<T>(room: *mut [T]) {
    let (memory, bytes) = (room.cast::<u8>(), room.len() * size_of::<T>());
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let skipped = memory.addr().next_multiple_of(HUGE_PAGE) - memory.addr();
        let whole_pages = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is ours, and this advice changes no contents. A refusal only costs time.
        unsafe { libc::madvise(memory.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn ask_for_huge_pages<T>(_room: *mut [T]) {}
