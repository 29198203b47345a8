//! Buffer methods for the host only: conversions to and from `Vec`, and a fast path for small
//! allocations.

use std::mem::ManuallyDrop;

use super::memory::COUNTERS;
use super::{backend, memory};
use crate::backend::api::buffer::{Buffer, Lender, Owner};
use crate::base::alloc::try_vec;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::ir::Address;

/// Frees a vector from [`result_vec`](super::result_vec) that did not become a tensor, so that the
/// pool can reuse its memory.
pub(crate) fn recycle<T: Element>(vector: Vec<T>) {
    drop(Buffer::from_vec(vector));
}

impl Buffer {
    /// Allocates a small host buffer, without retrying and without building an error. Returns
    /// `None` under a memory limit, because [`Buffer::allocate`] must then trim the pool too.
    #[inline(always)]
    pub fn try_on_host(dtype: DType, len: usize) -> Option<Self> {
        let counters = Some(&COUNTERS).filter(|counters| counters.memory_limit().is_none())?;
        let bytes = len * dtype.size();
        let memory = memory::allocate(dtype, bytes)?;
        counters.add_in_use(bytes);
        counters.allocations.add(1);
        // SAFETY: the host's allocator has just returned these `bytes` bytes.
        Some(unsafe { Self::from_parts(backend(), memory, (dtype, len), bytes, None) })
    }

    pub fn from_vec<T: Element>(data: Vec<T>) -> Self {
        let mut data = ManuallyDrop::new(data);
        let (memory, bytes) = (Address(data.as_mut_ptr().cast()), data.capacity() * size_of::<T>());
        COUNTERS.add_in_use(bytes);
        // SAFETY: the host frees memory with the same layout as a `Vec` does, and `data` is never
        // dropped, so the buffer is the only owner.
        unsafe { Self::from_parts(backend(), memory, (T::DTYPE, data.len()), bytes, None) }
    }

    /// Wraps memory that `lender` keeps alive, and counts `bytes` as in use.
    ///
    /// # Safety
    ///
    /// `first` must be aligned, and point to `len` elements that do not change while `lender` lives.
    pub unsafe fn foreign(
        first: *const u8,
        elements: (DType, usize),
        bytes: usize,
        lender: Lender,
    ) -> Self {
        COUNTERS.add_in_use(bytes);
        let owner = Some(Box::new(Owner::Foreign(lender)));
        // SAFETY: the caller guarantees the memory, and nothing writes to a foreign buffer.
        unsafe { Self::from_parts(backend(), Address(first.cast_mut()), elements, bytes, owner) }
    }

    /// Turns the buffer into a vector. The elements are copied only if the memory has another owner.
    ///
    /// # Safety
    ///
    /// Every element must have been written.
    pub unsafe fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        assert!(self.backend().is_host() && self.dtype() == T::DTYPE);
        let (first, len) = (self.memory().0.cast(), self.len());
        if !self.is_own() {
            let mut copy = try_vec(len)?;
            // SAFETY: all `len` elements are initialised, and the buffer outlives the slice.
            copy.extend_from_slice(unsafe { std::slice::from_raw_parts(first, len) });
            return Ok(copy);
        }
        let bytes = self.leak();
        COUNTERS.remove_in_use(bytes);
        // SAFETY: host buffers come from the global allocator, with the layout of `[T]`.
        Ok(unsafe { Vec::from_raw_parts(first, len, bytes / size_of::<T>()) })
    }
}
