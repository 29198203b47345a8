//! Owned memory on any device.

use std::mem::ManuallyDrop;

use super::{BackendRef, View, cpu};
use crate::dtype::{DType, Element};
use crate::error::{Error, Result};
use crate::expr::Address;
use crate::layout::Layout;

/// On the host this is a `Vec`'s allocation, so it can come from one and become one again.
pub(crate) struct Buffer {
    backend: BackendRef,
    memory: Address,
    dtype: DType,
    len: usize,
    /// The size of the allocation, which for an adopted `Vec` may exceed its elements'.
    bytes: usize,
}

impl Buffer {
    /// Uninitialised room for `len` elements.
    pub fn allocate(backend: BackendRef, dtype: DType, len: usize) -> Result<Self> {
        backend.check_type(dtype)?;
        if len == 0 {
            return Ok(Self::empty(backend, dtype));
        }
        let bytes = len as u128 * dtype.size() as u128;
        let bytes = isize::try_from(bytes)
            .map_err(|_| Error::out_of_memory(backend.name(), bytes))? as usize;
        let memory = backend.allocate(dtype, bytes)?;
        backend.counters().allocations.add(1);
        backend.counters().hold(bytes);
        Ok(Self { backend, memory, dtype, len, bytes })
    }

    pub fn empty(backend: BackendRef, dtype: DType) -> Self {
        // Aligned and not null, so that the host can make an empty slice of it.
        let memory = Address(std::ptr::without_provenance_mut(dtype.size()));
        Self { backend, memory, dtype, len: 0, bytes: 0 }
    }

    pub fn from_vec<T: Element>(data: Vec<T>) -> Self {
        let mut data = ManuallyDrop::new(data);
        let backend = cpu::backend();
        let bytes = data.capacity() * size_of::<T>();
        backend.counters().hold(bytes);
        let memory = Address(data.as_mut_ptr().cast());
        Self { backend, memory, dtype: T::DTYPE, len: data.len(), bytes }
    }

    /// # Safety
    ///
    /// Every element must have been written.
    pub unsafe fn into_vec<T: Element>(self) -> Vec<T> {
        assert!(self.backend.is_host() && self.dtype == T::DTYPE);
        let buffer = ManuallyDrop::new(self);
        buffer.backend.counters().let_go(buffer.bytes);
        // SAFETY: host buffers come from the global allocator, with the layout of `[T]`.
        unsafe {
            Vec::from_raw_parts(buffer.memory.0.cast(), buffer.len, buffer.bytes / size_of::<T>())
        }
    }

    pub fn backend(&self) -> BackendRef {
        self.backend
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn memory(&self) -> Address {
        self.memory
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn view(&self, layout: Layout) -> View {
        debug_assert!(layout.numel() == 0 || layout.span().end <= self.len);
        View { memory: self.memory, dtype: self.dtype, layout }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.backend.counters().let_go(self.bytes);
            // SAFETY: this buffer owns the allocation, which has this type and size.
            unsafe { self.backend.release(self.memory, self.dtype, self.bytes) };
        }
    }
}
