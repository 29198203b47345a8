//! The buffers that only the host has: those of vectors, and small ones made in a hurry.

use std::mem::ManuallyDrop;

use super::memory::COUNTERS;
use super::{backend, memory};
use crate::backend::api::buffer::Buffer;
use crate::base::alloc::try_vec;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::ir::Address;

impl Buffer {
    /// Room for a few host elements, with no second try and no error to carry. Under a memory limit
    /// it gives none, since the usual way must trim the pool too.
    #[inline(always)]
    pub fn try_on_host(dtype: DType, len: usize) -> Option<Self> {
        let counters = Some(&COUNTERS).filter(|counters| counters.memory_limit().is_none())?;
        let bytes = len * dtype.size();
        let memory = memory::allocate(dtype, bytes)?;
        counters.add_in_use(bytes);
        counters.allocations.add(1);
        // SAFETY: the memory is the host's, and has just been counted.
        Some(unsafe { Self::from_parts(backend(), memory, (dtype, len), bytes, None) })
    }

    pub fn from_vec<T: Element>(data: Vec<T>) -> Self {
        let mut data = ManuallyDrop::new(data);
        let (memory, bytes) = (Address(data.as_mut_ptr().cast()), data.capacity() * size_of::<T>());
        COUNTERS.add_in_use(bytes);
        // SAFETY: the host frees its memory as a vector would, and this has just been counted.
        unsafe { Self::from_parts(backend(), memory, (T::DTYPE, data.len()), bytes, None) }
    }

    /// Only pinned memory is copied.
    ///
    /// # Safety
    ///
    /// Every element must have been written.
    pub unsafe fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        assert!(self.backend().is_host() && self.dtype() == T::DTYPE);
        let (first, len) = (self.memory().0.cast(), self.len());
        if self.pinned().is_some() {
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
