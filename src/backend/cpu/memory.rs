//! Host allocations, which have the same layout as a `Vec`'s, and a small pool of large blocks.
//!
//! The global allocator returns large blocks straight to the operating system, which then has to
//! map and zero every page of the next result. That takes longer than most operations do, so the
//! pool keeps such blocks for reuse.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard};

use super::interpreter::loops::with_word;
use crate::backend::api::jobs::{Job, Release};
use crate::backend::metrics::counters::Counters;
use crate::base::alloc::ask_for_huge_pages;
use crate::base::dtype::{DType, Element, with_types};
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::ir::Address;

pub(super) static COUNTERS: Counters = Counters::new();

/// The global allocator already reuses blocks smaller than this.
const MIN_POOLED_BYTES: usize = 1 << 20;
const DEFAULT_POOL_BYTES: u64 = 256 << 20;

/// How many requests are remembered.
const MAX_RECENT_REQUESTS: usize = 256;

struct Pool {
    /// The free blocks, oldest first.
    idle: VecDeque<(Address, Layout)>,
    idle_bytes: u64,
    max_idle_bytes: u64,
    /// The latest requests. A freed block is kept only if it matches one of them. Otherwise the
    /// `Vec`s that become tensors would fill the pool with sizes that nobody asks for.
    recent_requests: VecDeque<Layout>,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        idle: VecDeque::new(),
        idle_bytes: 0,
        max_idle_bytes: DEFAULT_POOL_BYTES,
        recent_requests: VecDeque::new(),
    });
    lock(&POOL)
}

impl Pool {
    fn remove(&mut self, at: usize) -> Option<(Address, Layout)> {
        self.idle.remove(at).inspect(|block| self.idle_bytes -= block.1.size() as u64)
    }

    fn shrink_to(&mut self, bytes: u64) {
        while self.idle_bytes > bytes
            && let Some((memory, layout)) = self.remove(0)
        {
            // SAFETY: the pool owns idle blocks.
            unsafe { alloc::dealloc(memory.0, layout) };
        }
    }
}

pub(super) fn set_pool_size(bytes: u64) {
    let mut pool = pool();
    pool.max_idle_bytes = bytes;
    pool.shrink_to(bytes);
}

pub(super) fn shrink_pool_to(bytes: u64) {
    pool().shrink_to(bytes);
}

pub(super) fn pooled_bytes() -> u64 {
    pool().idle_bytes
}

fn layout(dtype: DType, bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, with_word!(dtype.part(), T => align_of::<T>())).ok()
}

#[inline]
pub(super) fn allocate(dtype: DType, bytes: usize) -> Option<Address> {
    assert!(bytes > 0);
    let layout = layout(dtype, bytes)?;
    if bytes >= MIN_POOLED_BYTES {
        let mut pool = pool();
        if pool.recent_requests.len() == MAX_RECENT_REQUESTS {
            pool.recent_requests.pop_front();
        }
        pool.recent_requests.push_back(layout);
        if let Some(at) = pool.idle.iter().rposition(|block| block.1 == layout) {
            return pool.remove(at).map(|block| block.0);
        }
    }
    // SAFETY: the size is not zero.
    let memory = unsafe { alloc::alloc(layout) };
    if memory.is_null() {
        return None;
    }
    ask_for_huge_pages(memory, bytes);
    Some(Address(memory))
}

/// An empty vector with room for exactly `len` elements, for a result that becomes a tensor. Like
/// any other result, it reuses a block of the pool if there is one.
pub(crate) fn result_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    let memory = allocate_or_trim(T::DTYPE, len.saturating_mul(size_of::<T>()))?;
    // SAFETY: the block has the layout of `len` elements, and comes from the global allocator.
    Ok(unsafe { Vec::from_raw_parts(memory.0.cast(), 0, len) })
}

fn allocate_or_trim(dtype: DType, bytes: usize) -> Result<Address> {
    let trim_and_retry = || {
        shrink_pool_to(0);
        allocate(dtype, bytes)
    };
    allocate(dtype, bytes)
        .or_else(trim_and_retry)
        .ok_or_else(|| Error::out_of_memory("cpu", bytes as u128))
}

pub(super) fn release(job: Job<Release>) {
    let Release { memory, dtype, bytes } = *job;
    let layout = layout(dtype, bytes).expect("it was allocated with this layout");
    if bytes >= MIN_POOLED_BYTES {
        let mut pool = pool();
        let request = pool.recent_requests.iter().rposition(|&asked| asked == layout);
        if request.and_then(|at| pool.recent_requests.remove(at)).is_some()
            && let Some(remaining) = pool.max_idle_bytes.checked_sub(bytes as u64)
        {
            pool.shrink_to(remaining);
            pool.idle.push_back((memory, layout));
            pool.idle_bytes += bytes as u64;
            return;
        }
    }
    // SAFETY: host memory comes from `allocate` or a `Vec`, both of which use this layout.
    unsafe { alloc::dealloc(memory.0, layout) }
}

/// Temporary memory for a kernel. It comes from the pool, and does not count as memory in use.
pub(super) struct Scratch<R> {
    memory: Address,
    len: usize,
    item: PhantomData<R>,
}

impl<R: Copy + Default> Scratch<R> {
    pub fn new(len: usize) -> Result<Self> {
        const { assert!(align_of::<R>() <= align_of::<u64>()) };
        let memory = allocate_or_trim(DType::U64, len.saturating_mul(size_of::<R>()))?;
        // SAFETY: the allocation holds `len` items, and its alignment was checked above.
        (0..len).for_each(|at| unsafe { memory.0.cast::<R>().add(at).write(R::default()) });
        Ok(Self { memory, len, item: PhantomData })
    }

    pub fn items(&mut self) -> &mut [R] {
        // SAFETY: `new` initialised all `len` items, and `self` is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.memory.0.cast(), self.len) }
    }
}

impl<R> Drop for Scratch<R> {
    fn drop(&mut self) {
        let (memory, bytes) = (self.memory, self.len * size_of::<R>());
        // SAFETY: `new` allocated it with this type and size.
        release(unsafe { Job::new(Release { memory, dtype: DType::U64, bytes }) });
        if let Some(remaining) = COUNTERS.remaining_bytes() {
            shrink_pool_to(remaining);
        }
    }
}
