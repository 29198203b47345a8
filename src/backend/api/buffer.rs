//! Owned memory on any device.

use std::sync::Arc;

use super::jobs::{Job, Release, View};
use super::pinned::Pinned;
use crate::backend::BackendRef;
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::Address;

/// An allocation on a device, which is released when the buffer is dropped.
///
/// Host memory with no other [`Owner`] is allocated as a `Vec`'s is, so a buffer can be made from a `Vec`, and
/// turned into one, without a copy.
pub(crate) struct Buffer {
    backend: BackendRef,
    memory: Address,
    dtype: DType,
    len: usize,
    /// The size of the allocation. It includes any spare capacity if the buffer came from a `Vec`.
    /// A mapped file takes no memory, so it has 0.
    bytes: usize,
    owner: Option<Box<Owner>>,
}

/// What frees host memory that the back end did not allocate.
pub(crate) enum Owner {
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA pins memory"))]
    Pinned(Pinned),
    /// A mapped file, or another library's array. It is never written.
    Foreign(#[allow(dead_code, reason = "it is only ever dropped")] Lender),
}

/// Keeps foreign memory alive until its last clone is dropped.
pub(crate) type Lender = Arc<dyn Send + Sync>;

fn try_allocate(backend: BackendRef, dtype: DType, bytes: u128) -> Result<(Address, usize)> {
    let (counters, out_of_memory) =
        (backend.counters(), || Error::out_of_memory(backend.name(), bytes));
    if bytes > counters.remaining_bytes().unwrap_or(u64::MAX).min(isize::MAX as u64).into() {
        return Err(out_of_memory());
    }
    let memory = backend.allocate(dtype, bytes as usize)?;
    if !counters.try_add_in_use(bytes as usize) {
        // Another thread has used up the limit since the check above.
        // SAFETY: the memory was just allocated with this type and size, and nothing has used it.
        backend.release(unsafe { Job::new(Release { memory, dtype, bytes: bytes as usize }) });
        return Err(out_of_memory());
    }
    Ok((memory, bytes as usize))
}

/// Trims the pool and tries once more. If that fails too, the error reports how much memory is
/// free.
#[cold]
fn trim_and_retry(backend: BackendRef, dtype: DType, bytes: u128) -> Result<(Address, usize)> {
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
    /// Allocates uninitialised memory for `len` elements. The caller must write them before
    /// anything reads them.
    pub fn allocate(backend: BackendRef, dtype: DType, len: usize) -> Result<Self> {
        backend.check_type(dtype)?;
        if len == 0 {
            return Ok(Self::empty(backend, dtype));
        }
        let bytes = len as u128 * dtype.size() as u128;
        let outcome = match try_allocate(backend, dtype, bytes) {
            Err(Error::OutOfMemory { .. }) => trim_and_retry(backend, dtype, bytes),
            outcome => outcome,
        };
        let counters = backend.counters();
        let (memory, bytes) = outcome.inspect_err(|error| {
            counters.operations.count_failure(OperationKind::Allocation, error)
        })?;
        counters.allocations.add(1);
        Ok(Self { backend, memory, dtype, len, bytes, owner: None })
    }

    /// Takes ownership of one reference to an allocation of `len` elements, which the metrics must
    /// already count.
    ///
    /// # Safety
    ///
    /// The memory must belong to `backend`, and be `bytes` bytes long.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(
        backend: BackendRef,
        memory: Address,
        (dtype, len): (DType, usize),
        bytes: usize,
        owner: Option<Box<Owner>>,
    ) -> Self {
        Self { backend, memory, dtype, len, bytes, owner }
    }

    /// The same bits as another type of number, whose parts must have the size of the current elements.
    #[cfg(feature = "io")]
    pub fn reinterpreted(mut self, dtype: DType) -> Self {
        assert!(dtype.part().size() == self.dtype.size() && dtype != DType::Bool);
        assert!(self.bytes.is_multiple_of(dtype.size()));
        (self.len, self.dtype) = (self.len * self.dtype.size() / dtype.size(), dtype);
        self
    }

    /// Gives up ownership without releasing the memory, and returns the allocation's size in bytes.
    pub(crate) fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).bytes
    }

    pub fn empty(backend: BackendRef, dtype: DType) -> Self {
        // On the host, the address must be aligned and not null, so that it can back an empty
        // slice.
        let address = if backend.is_host() { dtype.size() } else { 0 };
        let memory = Address(std::ptr::without_provenance_mut(address));
        Self { backend, memory, dtype, len: 0, bytes: 0, owner: None }
    }

    #[inline]
    pub fn backend(&self) -> BackendRef {
        self.backend
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn memory(&self) -> Address {
        self.memory
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn pinned(&self) -> Option<&Pinned> {
        match self.owner.as_deref()? {
            Owner::Pinned(pinned) => Some(pinned),
            Owner::Foreign(_) => None,
        }
    }

    /// Whether the back end allocated the memory.
    #[inline]
    pub fn is_own(&self) -> bool {
        self.owner.is_none()
    }

    /// The memory that dropping this buffer would free.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// If the memory is pinned, waits for the downloads into it.
    pub fn readable(&self) -> Result<&Self> {
        self.pinned().map_or(Ok(self), |pinned| pinned.wait_for_copies(false).map(|()| self))
    }

    /// If the memory is pinned, waits for every copy that uses it.
    pub fn writable(&self) -> Result<&Self> {
        self.pinned().map_or(Ok(self), |pinned| pinned.wait_for_copies(true).map(|()| self))
    }

    /// Whether the memory is foreign, or a captured CUDA graph also holds it. It must then not be written.
    pub fn is_shared(&self) -> bool {
        matches!(self.owner.as_deref(), Some(Owner::Foreign(_)))
            || self.bytes > 0 && self.backend.is_shared(self.memory)
    }

    pub fn view(&self, layout: Layout) -> View {
        debug_assert!(layout.numel() == 0 || layout.span().end <= self.len);
        View { memory: self.memory, dtype: self.dtype, layout }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { memory, dtype, bytes, .. } = *self;
        let release = || {
            // SAFETY: this buffer owns a reference to the allocation, which has this type and size.
            self.backend.release(unsafe { Job::new(Release { memory, dtype, bytes }) })
        };
        if self.bytes > 0 && (self.owner.is_some() || release()) {
            self.backend.counters().remove_in_use(self.bytes);
        }
    }
}
