//! Keeps freed buffers for the next tensor of their size. OpenCL has no pool of its own.
//!
//! The queue is in order, so a buffer can be handed out while earlier work still uses it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use crate::backend::api::jobs::{Job, Release};
use crate::base::error::Result;
use crate::base::lock::lock;
use crate::ir::Address;

pub(super) struct Pool {
    max_idle_bytes: AtomicU64,
    /// `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
    pub max_buffer_bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: FxHashMap<usize, Vec<Address>>,
    idle_bytes: u64,
    reserved_bytes: u64,
}

impl Pool {
    pub fn new(max_idle_bytes: u64, max_buffer_bytes: u64) -> Self {
        Self { max_idle_bytes: max_idle_bytes.into(), max_buffer_bytes, state: Mutex::default() }
    }

    /// Large sizes are rounded up by at most a sixteenth, so that nearby ones share buffers.
    fn size_class(&self, bytes: usize) -> usize {
        let bytes = bytes.next_multiple_of(4);
        if bytes <= 1 << 16 {
            return bytes;
        }
        let rounded = bytes.next_multiple_of(1 << (bytes.ilog2() - 4));
        if rounded as u64 <= self.max_buffer_bytes { rounded } else { bytes }
    }

    pub fn set_max_idle_bytes(&self, bytes: u64) {
        self.max_idle_bytes.store(bytes, Relaxed);
        self.trim_excess(&mut self.state());
    }

    /// Frees every idle buffer if their total is over the limit. Emptying the whole pool also drops
    /// the sizes that the program no longer uses.
    fn trim_excess(&self, state: &mut State) {
        if state.idle_bytes > self.max_idle_bytes.load(Relaxed) {
            state.free_idle();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Returns an idle buffer of the right size class, or else a new one from `create`.
    pub fn take(
        &self,
        bytes: usize,
        create: impl FnOnce(usize) -> Result<Address>,
    ) -> Result<Address> {
        let class = self.size_class(bytes);
        let mut state = self.state();
        if let Some(buffer) = state.idle.get_mut(&class).and_then(Vec::pop) {
            state.idle_bytes -= class as u64;
            return Ok(buffer);
        }
        drop(state);
        create(class).inspect(|_| self.state().reserved_bytes += class as u64)
    }

    pub fn give_back(&self, job: Job<Release>) {
        let Release { memory: buffer, bytes, .. } = *job;
        let class = self.size_class(bytes);
        let mut state = self.state();

        state.idle.entry(class).or_default().push(buffer);
        state.idle_bytes += class as u64;
        self.trim_excess(&mut state);
    }

    pub fn trim(&self) {
        self.state().free_idle();
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.state().reserved_bytes
    }
}

impl State {
    fn free_idle(&mut self) {
        for buffer in self.idle.drain().flat_map(|(_, buffers)| buffers) {
            // SAFETY: the pool owns idle buffers, and the driver keeps one that queued work still uses.
            _ = unsafe { opencl3::memory::release_mem_object(buffer.0.cast()) };
        }
        self.reserved_bytes -= std::mem::take(&mut self.idle_bytes);
    }
}
