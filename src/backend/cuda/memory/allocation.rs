//! What a CUDA [`Address`] points to: a record on the host of one piece of device memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cudarc::driver::sys::CUdeviceptr;

use crate::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::cuda::streams::history::History;
use crate::base::dtype::DType;
use crate::ir::Address;

/// Who takes the memory back.
pub(crate) enum Origin {
    Pool,
    Driver,
    /// Dropping this.
    Foreign(#[allow(dead_code, reason = "it is only ever dropped")] Box<dyn Send>),
}

pub(crate) struct Allocation {
    pub pointer: CUdeviceptr,
    pub bytes: usize,
    pub origin: Origin,
    /// Whether nothing has written to it yet.
    pub is_blank: AtomicBool,
    pub history: Mutex<History>,
    /// One, and one more for each graph that reads it.
    holders: AtomicUsize,
}

impl Allocation {
    pub fn create(pointer: CUdeviceptr, bytes: usize, origin: Origin) -> Address {
        let is_blank = AtomicBool::new(!matches!(origin, Origin::Foreign(_)));
        let (history, holders) = (Mutex::default(), AtomicUsize::new(1));
        Address(
            Box::into_raw(Box::new(Self { pointer, bytes, origin, is_blank, history, holders }))
                .cast(),
        )
    }

    /// The record, unless the address is null. `Backend`'s conditions keep it alive during a call.
    pub fn at<'a>(memory: Address) -> Option<&'a Self> {
        // SAFETY: this back end is only given addresses from `create` that still have a holder.
        unsafe { memory.0.cast::<Self>().as_ref() }
    }

    pub fn is_shared(&self) -> bool {
        self.holders.load(Ordering::Acquire) > 1
    }

    /// One more holder of the memory, which sees it as `len` elements.
    pub fn share(backend: BackendRef, memory: Address, dtype: DType, len: usize) -> Buffer {
        let Some(allocation) = Self::at(memory) else { return Buffer::empty(backend, dtype) };
        allocation.holders.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the hold has just been taken.
        unsafe { Buffer::from_parts(backend, memory, (dtype, len), allocation.bytes, None) }
    }

    /// Gives up a hold, and returns the record to its last holder.
    ///
    /// # Safety
    ///
    /// The caller must have a hold, and not use the address again.
    pub unsafe fn release(memory: Address) -> Option<Box<Self>> {
        let is_last = Self::at(memory)?.holders.fetch_sub(1, Ordering::AcqRel) == 1;
        // SAFETY: it came from a box, and nobody else has it.
        is_last.then(|| unsafe { Box::from_raw(memory.0.cast()) })
    }
}

pub(crate) fn device_pointer(memory: Address) -> CUdeviceptr {
    Allocation::at(memory).map_or(0, |allocation| allocation.pointer)
}
