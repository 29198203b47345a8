//! The host-side record of one block of device memory. On CUDA, an [`Address`] points to this
//! record, not to the device memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::cuda::driver::sys::CUdeviceptr;
use crate::backend::cuda::streams::history::History;
use crate::base::dtype::DType;
use crate::ir::Address;

/// Where the memory came from, which decides how it is freed.
pub(crate) enum Origin {
    Pool,
    Driver,
    /// Other code owns the memory, and dropping the box releases it.
    Foreign {
        #[allow(dead_code, reason = "it is only ever dropped")]
        owner: Box<dyn Send>,
        /// Whether that code may still read the memory.
        is_shared: bool,
    },
}

pub(crate) struct Allocation {
    pub pointer: CUdeviceptr,
    pub bytes: usize,
    pub origin: Origin,
    /// True until the first command writes to the memory.
    pub is_unwritten: AtomicBool,
    pub history: Mutex<History>,
    /// The reference count: one for the original buffer, and one for each [`Self::share`].
    references: AtomicUsize,
}

impl Allocation {
    pub fn create(pointer: CUdeviceptr, bytes: usize, origin: Origin) -> Address {
        let is_unwritten = AtomicBool::new(!matches!(origin, Origin::Foreign { .. }));
        let (history, references) = (Mutex::default(), AtomicUsize::new(1));
        Address(
            Box::into_raw(Box::new(Self {
                pointer,
                bytes,
                origin,
                is_unwritten,
                history,
                references,
            }))
            .cast(),
        )
    }

    /// Returns the record at an address, or `None` for null. The caller's buffer or job keeps the
    /// record alive during a back-end call.
    pub fn at<'a>(memory: Address) -> Option<&'a Self> {
        // SAFETY: this back end is only given addresses from `create` that still have a reference.
        unsafe { memory.0.cast::<Self>().as_ref() }
    }

    pub fn is_shared(&self) -> bool {
        self.references.load(Ordering::Acquire) > 1
            || matches!(self.origin, Origin::Foreign { is_shared: true, .. })
    }

    /// Returns a new reference to the memory, as a buffer of `len` elements.
    pub fn share(backend: BackendRef, memory: Address, dtype: DType, len: usize) -> Buffer {
        let Some(allocation) = Self::at(memory) else { return Buffer::empty(backend, dtype) };
        allocation.references.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the buffer owns the reference that was just counted.
        unsafe { Buffer::from_parts(backend, memory, (dtype, len), allocation.bytes, None) }
    }

    /// Drops one reference, and returns the record if that was the last.
    ///
    /// # Safety
    ///
    /// The caller must own a reference, and must not use the address again.
    pub unsafe fn release(memory: Address) -> Option<Box<Self>> {
        let is_last = Self::at(memory)?.references.fetch_sub(1, Ordering::AcqRel) == 1;
        // SAFETY: `create` made the address from a box, and this was the last reference.
        is_last.then(|| unsafe { Box::from_raw(memory.0.cast()) })
    }
}

pub(crate) fn device_pointer(memory: Address) -> CUdeviceptr {
    Allocation::at(memory).map_or(0, |allocation| allocation.pointer)
}
