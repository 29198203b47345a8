//! Device memory from a stream-ordered pool of our own.

use std::ffi::c_int;
use std::ptr;

use cudarc::driver::sys::{self, CUmemPool_attribute as Attribute, CUresult};

use super::context::Context;
use crate::error::{Error, Result};

/// `None` on a device without pools, where each allocation goes to the driver.
pub(super) struct Pool(Option<sys::CUmemoryPool>);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// The device's default pool is shared with other libraries, so its settings are not ours to change.
    pub fn new(context: &Context) -> Result<Self> {
        if context
            .card
            .attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?
            == 0
        {
            return Ok(Self(None));
        }
        let mut pool = ptr::null_mut();
        // SAFETY: zeros are valid properties. A location is two C ints in every version of the
        // bindings, though their names differ.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let location =
                [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as c_int, context.card.device];
            (&raw mut properties.location).cast::<[c_int; 2]>().write(location);
            context.check(sys::cuMemPoolCreate(&mut pool, &properties))?;
            // By default a pool gives all free memory back at each synchronisation.
            let mut keep = u64::MAX;
            let threshold = Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            context.check(sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()))?;
        }
        Ok(Self(Some(pool)))
    }

    pub fn allocate(&self, context: &Context, bytes: usize) -> Result<sys::CUdeviceptr> {
        let mut pointer = 0;
        // SAFETY: the context is current, and the pool is never destroyed.
        let status = unsafe {
            match self.0 {
                Some(pool) => {
                    sys::cuMemAllocFromPoolAsync(&mut pointer, bytes, pool, context.stream)
                }
                None => sys::cuMemAlloc_v2(&mut pointer, bytes),
            }
        };
        match status {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                Err(Error::out_of_memory(&context.card.name, bytes as u128))
            }
            _ => context.check(status).map(|()| pointer),
        }
    }

    /// # Safety
    ///
    /// The pointer must be from [`Pool::allocate`], and not be used again.
    pub unsafe fn release(&self, context: &Context, pointer: sys::CUdeviceptr) -> Result<()> {
        if self.0.is_some() {
            // SAFETY: the caller's promise; the stream orders this after the work that uses it.
            return context.check(unsafe { sys::cuMemFreeAsync(pointer, context.stream) });
        }
        context.synchronize()?;
        // SAFETY: the caller's promise, and the device is idle.
        context.check(unsafe { sys::cuMemFree_v2(pointer) })
    }

    pub fn trim(&self, context: &Context) -> Result<()> {
        // SAFETY: the pool is never destroyed.
        self.0.map_or(Ok(()), |pool| context.check(unsafe { sys::cuMemPoolTrimTo(pool, 0) }))
    }

    pub fn reserved_bytes(&self, context: &Context) -> Option<u64> {
        let (mut bytes, reserved) = (0_u64, Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
        // SAFETY: this attribute is a `u64`.
        let status =
            unsafe { sys::cuMemPoolGetAttribute(self.0?, reserved, (&raw mut bytes).cast()) };
        context.check(status).ok().map(|()| bytes)
    }
}
