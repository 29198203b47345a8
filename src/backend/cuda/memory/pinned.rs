//! A pool of pinned (page-locked) host memory.
//!
//! Pinning a block takes twenty times as long as filling it, and freeing one waits for the GPU. So
//! freed blocks are kept for the next request of about their size.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::sys::CU_MEMHOSTALLOC_PORTABLE;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::ir::Address;

const MAX_IDLE_BYTES: usize = 256 << 20;
const PAGE_BYTES: usize = 4096;

struct Block {
    context: &'static Context,
    memory: Address,
    bytes: usize,
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the memory came from `cuMemHostAlloc`, and no copy uses it any more.
            unsafe { driver!(cuMemFreeHost(self.memory.0.cast())) };
        }
    }
}

/// A block in use, which returns to its pool when it is dropped. Every copy that uses the memory
/// must have finished by then.
pub(crate) struct Lease {
    pool: &'static PinnedPool,
    pub memory: Address,
    block: Option<Block>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(block) = self.block.take().filter(|block| block.bytes <= MAX_IDLE_BYTES) {
            self.pool.idle().push_back(block);
            self.pool.trim_to(MAX_IDLE_BYTES);
        }
    }
}

/// The idle blocks, oldest first.
#[derive(Default)]
pub(crate) struct PinnedPool(Mutex<VecDeque<Block>>);

impl PinnedPool {
    fn idle(&self) -> MutexGuard<'_, VecDeque<Block>> {
        lock(&self.0)
    }

    /// Returns at least `bytes` of uninitialised memory.
    pub fn lease(&'static self, context: &'static Context, bytes: usize) -> Result<Lease> {
        let _bound = context.bind()?;
        let suitable = bytes..=bytes.saturating_add(PAGE_BYTES.max(bytes / 4));
        let mut idle = self.idle();
        let found = idle.iter().rposition(|block| suitable.contains(&block.bytes));
        let found = found.and_then(|at| idle.remove(at));
        drop(idle);
        let block = found.map_or_else(|| self.pin(context, bytes), Ok)?;
        Ok(Lease { pool: self, memory: block.memory, block: Some(block) })
    }

    fn pin(&self, context: &'static Context, bytes: usize) -> Result<Block> {
        let mut memory = ptr::null_mut();
        // SAFETY: `lease` has made the context current. Portable memory is pinned for every GPU.
        match unsafe { driver!(cuMemHostAlloc(&mut memory, bytes, CU_MEMHOSTALLOC_PORTABLE)) } {
            Status::OUT_OF_MEMORY if self.trim_to(0) => self.pin(context, bytes),
            Status::OUT_OF_MEMORY => Err(Error::out_of_memory("cpu", bytes as u128)),
            status => context.check(status).map(|()| Block {
                context,
                memory: Address(memory.cast()),
                bytes,
            }),
        }
    }

    /// Frees the oldest idle blocks until at most `bytes` are left. Returns whether it freed any.
    pub fn trim_to(&self, bytes: usize) -> bool {
        let mut idle = self.idle();
        let mut total = 0;
        let kept = idle.iter().rev().take_while(|block| {
            total += block.bytes;
            total <= bytes
        });
        let excess = idle.len() - kept.count();
        let freed: Vec<Block> = idle.drain(..excess).collect();
        // Freeing waits for the GPU, so it must not hold up other threads.
        drop(idle);
        !freed.is_empty()
    }
}
