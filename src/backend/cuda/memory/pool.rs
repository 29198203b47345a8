//! Allocates device memory from a private stream-ordered pool. Unified memory, and memory on a
//! device without pools, comes directly from the driver.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use super::allocation::{Allocation, Origin};
use crate::backend::api::settings::{Settings, reject_unsupported};
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::backend::cuda::driver::sys;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::ir::Address;

/// The driver's pool takes a microsecond to free and allocate, which is a large part of a small
/// operation. So up to `MAX_RECENT` recently freed blocks, of at most `MAX_RECENT_BYTES` each, are
/// cached in front of it.
const MAX_RECENT: usize = 16;
const MAX_RECENT_BYTES: usize = 1 << 20;

/// A freed block. New work on `stream` runs after every use of the block, so it can reuse it.
struct Recent {
    pointer: sys::CUdeviceptr,
    bytes: usize,
    stream: &'static RawStream,
}

impl Recent {
    fn free(self) -> Result<()> {
        // SAFETY: the memory has no references left, and the stream orders the free after every
        // use.
        self.stream
            .bind()?
            .check(unsafe { driver!(cuMemFreeAsync(self.pointer, self.stream.handle)) })
    }
}

pub(crate) struct Pool {
    /// `None` on a device without pools.
    handle: Option<sys::CUmemoryPool>,
    recent: Mutex<Vec<Recent>>,
    is_unified: AtomicBool,
    max_idle_bytes: AtomicU64,
    /// The bytes in use that came directly from the driver instead of the pool.
    outside_bytes: AtomicU64,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

/// Creates a private pool. The device's default pool is shared with other libraries, so its
/// settings must be left alone.
fn create(context: &Context) -> Result<sys::CUmemoryPool> {
    let mut pool = ptr::null_mut();
    let properties = sys::CUmemPoolProps {
        allocation_type: sys::CU_MEM_ALLOCATION_TYPE_PINNED,
        location_type: sys::CU_MEM_LOCATION_TYPE_DEVICE,
        location: context.physical.device,
        ..Default::default()
    };
    // SAFETY: the properties are valid, and the threshold is a `u64`.
    unsafe {
        context.check(driver!(cuMemPoolCreate(&mut pool, &properties)))?;
        // By default a pool gives all free memory back at each synchronisation.
        let (threshold, mut all) = (sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        context
            .check(driver!(cuMemPoolSetAttribute(pool, threshold, (&raw mut all).cast())))
            .map(|()| pool)
    }
}

impl Pool {
    pub fn new(context: &Context) -> Result<Self> {
        let has_pools =
            context.physical.attribute(sys::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let handle = has_pools.then(|| create(context)).transpose()?;
        Ok(Self {
            handle,
            recent: Mutex::default(),
            is_unified: false.into(),
            max_idle_bytes: u64::MAX.into(),
            outside_bytes: 0.into(),
        })
    }

    pub fn configure(&self, context: &Context, settings: &Settings) -> Result<()> {
        let has_unified = context.physical.attribute(sys::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)? != 0;
        let refusals = [
            ("pool_size", settings.pool_size.is_some() && self.handle.is_none(), "it has no pool"),
            (
                "unified_memory",
                settings.unified_memory == Some(true) && !has_unified,
                "it has none",
            ),
        ];
        reject_unsupported(&context.physical.name, refusals)?;
        settings.pool_size.inspect(|&bytes| self.max_idle_bytes.store(bytes, Relaxed));
        settings.unified_memory.inspect(|&is_unified| self.is_unified.store(is_unified, Relaxed));
        Ok(())
    }

    /// Lets another GPU read and write the pool's memory, both present and future.
    pub fn share_with(&self, context: &Context, peer: sys::CUdevice) -> Result<()> {
        let Some(pool) = self.handle else { return Ok(()) };
        let access = sys::CUmemAccessDesc {
            location_type: sys::CU_MEM_LOCATION_TYPE_DEVICE,
            location: peer,
            flags: sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: the pool is never destroyed, and the list has one entry.
        context.check(unsafe { driver!(cuMemPoolSetAccess(pool, &access, 1)) })
    }

    fn recent(&self) -> MutexGuard<'_, Vec<Recent>> {
        lock(&self.recent)
    }

    pub fn allocate(&self, stream: &RawStream, wanted: usize) -> Result<Address> {
        let bytes = wanted.next_multiple_of(4);
        if bytes <= MAX_RECENT_BYTES && !self.is_unified.load(Relaxed) {
            let mut recent = self.recent();
            if let Some(at) = recent
                .iter()
                .rposition(|block| block.bytes == bytes && ptr::eq(block.stream, stream))
            {
                return Ok(Allocation::create(recent.remove(at).pointer, bytes, Origin::Pool));
            }
        }
        let _bound = stream.bind()?;
        let (mut pointer, global) = (0, sys::CU_MEM_ATTACH_GLOBAL);
        // SAFETY: the context is current, and the pool is never destroyed.
        let (status, origin) = unsafe {
            match (self.is_unified.load(Relaxed), self.handle) {
                (true, _) if bytes > stream.free_bytes()? => {
                    (Status::OUT_OF_MEMORY, Origin::Driver)
                }
                (true, _) => {
                    (driver!(cuMemAllocManaged(&mut pointer, bytes, global)), Origin::Driver)
                }
                (false, None) => (driver!(cuMemAlloc_v2(&mut pointer, bytes)), Origin::Driver),
                (false, Some(pool)) => (
                    driver!(cuMemAllocFromPoolAsync(&mut pointer, bytes, pool, stream.handle)),
                    Origin::Pool,
                ),
            }
        };
        if status == Status::OUT_OF_MEMORY {
            return Err(Error::out_of_memory(&stream.physical.name, wanted as u128));
        }
        stream.check(status)?;
        if matches!(origin, Origin::Driver) {
            self.outside_bytes.fetch_add(bytes as u64, Relaxed);
        }
        Ok(Allocation::create(pointer, bytes, origin))
    }

    /// Frees an allocation. `stream` must already be ordered after every use of the memory.
    pub fn release(&self, stream: &'static RawStream, allocation: &Allocation) -> Result<()> {
        let Allocation { pointer, bytes, .. } = *allocation;
        match allocation.origin {
            Origin::Pool if bytes <= MAX_RECENT_BYTES => {
                let mut recent = self.recent();
                recent.push(Recent { pointer, bytes, stream });
                if recent.len() > MAX_RECENT { recent.remove(0).free() } else { Ok(()) }
            }
            Origin::Pool => Recent { pointer, bytes, stream }.free(),
            Origin::Foreign { .. } => stream.bind().and_then(|_bound| stream.drain()),
            Origin::Driver => {
                self.outside_bytes.fetch_sub(bytes as u64, Relaxed);
                let _bound = stream.bind()?;
                stream.drain()?;
                // SAFETY: the memory has no references left, and `drain` has waited for the work
                // that used it.
                stream.check(unsafe { driver!(cuMemFree_v2(pointer)) })
            }
        }
    }

    /// Whether idle memory has a limit, so that [`Self::trim_excess`] has anything to do.
    pub fn is_bounded(&self) -> bool {
        self.max_idle_bytes.load(Relaxed) < u64::MAX
    }

    /// Returns the cached blocks to the driver's pool, which can release them after a
    /// synchronisation.
    pub fn flush(&self) -> Result<()> {
        self.recent().drain(..).map(Recent::free).fold(Ok(()), Result::and)
    }

    pub fn trim_to(&self, context: &Context, reserved_bytes: u64) -> Result<()> {
        let Some(pool) = self.handle else { return Ok(()) };
        // SAFETY: the pool is never destroyed.
        context.check(unsafe { driver!(cuMemPoolTrimTo(pool, reserved_bytes as usize)) })
    }

    /// Releases the idle memory above the configured pool size. The driver's own release threshold
    /// cannot do this, because it counts live tensors too.
    pub fn trim_excess(&self, context: &Context) -> Result<()> {
        let used = self.read(context, sys::CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
        used.map_or(Ok(()), |used| {
            self.trim_to(context, used.saturating_add(self.max_idle_bytes.load(Relaxed)))
        })
    }

    pub fn reserved_bytes(&self, context: &Context) -> Option<u64> {
        Some(
            self.read(context, sys::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?
                + self.outside_bytes.load(Relaxed),
        )
    }

    fn read(&self, context: &Context, size: u32) -> Option<u64> {
        let mut bytes = 0_u64;
        // SAFETY: the callers only ask for size attributes, which the driver writes as `u64`.
        let status =
            unsafe { driver!(cuMemPoolGetAttribute(self.handle?, size, (&raw mut bytes).cast())) };
        context.check(status).ok().map(|()| bytes)
    }
}
