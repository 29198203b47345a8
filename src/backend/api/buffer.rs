//! Owned memory on any device.

use super::jobs::{Job, Release, View};
use super::pinned::Pinned;
use crate::backend::BackendRef;
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::Address;

/// On the host, unless it is pinned, this is a `Vec`'s allocation, so
/// it can come from one and become one again.
pub(crate) struct Buffer {
    backend: BackendRef,
    memory: Address,
    dtype: DType,
    len: usize,
    /// The size of the allocation, which for an adopted `Vec` may exceed its elements'.
    bytes: usize,
    pinned: Option<Box<Pinned>>,
}

fn try_allocate(backend: BackendRef, dtype: DType, bytes: u128) -> Result<(Address, usize)> {
    let (counters, out_of_memory) =
        (backend.counters(), || Error::out_of_memory(backend.name(), bytes));
    if bytes > counters.remaining_bytes().unwrap_or(u64::MAX).min(isize::MAX as u64).into() {
        return Err(out_of_memory());
    }
    let memory = backend.allocate(dtype, bytes as usize)?;
    if !counters.try_add_in_use(bytes as usize) {
        // SAFETY: nobody has seen the address. Another thread reached the limit since the check above.
        backend.release(unsafe { Job::new(Release { memory, dtype, bytes: bytes as usize }) });
        return Err(out_of_memory());
    }
    Ok((memory, bytes as usize))
}

/// Trims the pool and tries once more. A second refusal says what is free.
#[cold]
fn allocate_again(backend: BackendRef, dtype: DType, bytes: u128) -> Result<(Address, usize)> {
    tracing::debug!(device = backend.name(), bytes, "out of memory; trimming the pool");
    backend.trim()?;
    let mut outcome = try_allocate(backend, dtype, bytes);
    if let Err(Error::OutOfMemory { free, .. }) = &mut outcome {
        let info = backend.info()?;
        let unreserved = || Some(info.total_memory?.saturating_sub(backend.reserved_bytes()));
        *free = info
            .free_memory
            .or_else(unreserved)
            .into_iter()
            .chain(backend.counters().remaining_bytes())
            .min();
    }
    outcome
}

impl Buffer {
    /// Uninitialised room for `len` elements.
    pub fn allocate(backend: BackendRef, dtype: DType, len: usize) -> Result<Self> {
        backend.check_type(dtype)?;
        if len == 0 {
            return Ok(Self::empty(backend, dtype));
        }
        let bytes = len as u128 * dtype.size() as u128;
        let outcome = match try_allocate(backend, dtype, bytes) {
            Err(Error::OutOfMemory { .. }) => allocate_again(backend, dtype, bytes),
            outcome => outcome,
        };
        let counters = backend.counters();
        let (memory, bytes) = outcome
            .inspect_err(|error| counters.operations.refuse(OperationKind::Allocation, error))?;
        counters.allocations.add(1);
        Ok(Self { backend, memory, dtype, len, bytes, pinned: None })
    }

    /// Takes over one hold on `len` elements of memory that the metrics count already.
    ///
    /// # Safety
    ///
    /// The memory must be `backend`'s, and have `bytes` bytes.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(
        backend: BackendRef,
        memory: Address,
        (dtype, len): (DType, usize),
        bytes: usize,
        pinned: Option<Box<Pinned>>,
    ) -> Self {
        Self { backend, memory, dtype, len, bytes, pinned }
    }

    /// Gives up the hold without releasing the memory, and says how many bytes that has.
    pub(crate) fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).bytes
    }

    pub fn empty(backend: BackendRef, dtype: DType) -> Self {
        // On the host, aligned and not null, so that an empty slice can be made of it.
        let address = if backend.is_host() { dtype.size() } else { 0 };
        let memory = Address(std::ptr::without_provenance_mut(address));
        Self { backend, memory, dtype, len: 0, bytes: 0, pinned: None }
    }

    #[inline]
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

    #[inline]
    pub fn pinned(&self) -> Option<&Pinned> {
        self.pinned.as_deref()
    }

    /// Waits until the elements of pinned memory have arrived.
    pub fn readable(&self) -> Result<&Self> {
        self.pinned().map_or(Ok(self), |pinned| pinned.wait_for_copies(false).map(|()| self))
    }

    /// Waits until no copy uses pinned memory.
    pub fn writable(&self) -> Result<&Self> {
        self.pinned().map_or(Ok(self), |pinned| pinned.wait_for_copies(true).map(|()| self))
    }

    /// Whether a graph holds this memory too, so that it must not be written.
    pub fn is_shared(&self) -> bool {
        self.bytes > 0 && self.backend.is_shared(self.memory)
    }

    pub fn view(&self, layout: Layout) -> View {
        debug_assert!(layout.numel() == 0 || layout.span().end <= self.len);
        View { memory: self.memory, dtype: self.dtype, layout }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { memory, dtype, bytes, .. } = *self;
        // SAFETY: this buffer has a reference to the allocation, which has this type and size.
        let release =
            || self.backend.release(unsafe { Job::new(Release { memory, dtype, bytes }) });
        if self.bytes > 0 && (self.pinned.is_some() || release()) {
            self.backend.counters().remove_in_use(self.bytes);
        }
    }
}
