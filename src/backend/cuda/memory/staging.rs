//! Transfers through a bounded set of pinned chunks, filled and drained on several threads.
//!
//! The GPU can only copy directly to and from pinned memory. Given ordinary memory, the driver
//! stages it through its own pinned buffer on one thread, which is several times slower than the
//! bus.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::allocation::device_pointer;
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::event::Event;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::backend::gpu::Chunks;
use crate::backend::metrics::meter::Timestamp;
use crate::backend::threads;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;

const CHUNK_BYTES: usize = 2 << 20;
const MAX_THREADS: usize = 12;
/// With this many idle chunks, a thread waits for the oldest instead of pinning another.
const MAX_IDLE_CHUNKS: usize = 2 * MAX_THREADS;

/// A block of pinned memory, and an event that completes when its last copy ends. It is never
/// freed.
struct Chunk {
    memory: *mut u8,
    done: Event,
}

// SAFETY: one thread at a time owns a chunk, and the driver's handles may be used from any.
unsafe impl Send for Chunk {}

impl Chunk {
    fn new(stream: &RawStream) -> Result<Self> {
        let (mut memory, done) = (ptr::null_mut(), Event::new(stream.context, false)?);
        // SAFETY: the context is current. The flags leave out write-combining, because the host
        // reads such memory very slowly.
        match unsafe { driver!(cuMemHostAlloc(&mut memory, CHUNK_BYTES, 0)) } {
            Status::OUT_OF_MEMORY => Err(Error::out_of_memory("cpu", CHUNK_BYTES as u128)),
            status => stream.check(status).map(|()| Self { memory: memory.cast(), done }),
        }
    }
}

#[derive(Default)]
pub(crate) struct Staging {
    /// The chunks that no thread holds, with the least recently used first.
    idle: Mutex<VecDeque<Chunk>>,
    has_pinned_one: AtomicBool,
}

impl Staging {
    /// Runs a transfer. An upload returns once the host's elements have been read, and the stream
    /// orders the remaining copies before later work.
    pub fn transfer(&self, stream: &RawStream, chunks: &Chunks) -> Result<()> {
        let first = device_pointer(chunks.job.device) + chunks.device_offset() as u64;
        self.for_each_chunk(stream, chunks.job.bytes(), &|range, chunk| {
            let (on_device, pinned, len) =
                (first + range.start as u64, chunk.memory.cast(), range.len());
            // SAFETY: the job's buffer contains this range, and this thread owns the chunk. The
            // chunk's event keeps it from being read or reused while a copy is in flight.
            unsafe {
                if chunks.job.is_download {
                    stream.check(driver!(cuMemcpyDtoHAsync_v2(
                        pinned,
                        on_device,
                        len,
                        stream.handle
                    )))?;
                    stream.record(&chunk.done)?;
                    chunk.done.synchronize()?;
                    chunks.copy_on_host(range, chunk.memory);
                    return Ok(());
                }
                chunks.copy_on_host(range, chunk.memory);
                stream.check(driver!(cuMemcpyHtoDAsync_v2(
                    on_device,
                    pinned,
                    len,
                    stream.handle
                )))?;
            }
            stream.record(&chunk.done)
        })
    }

    fn for_each_chunk(
        &self,
        stream: &RawStream,
        bytes: usize,
        transfer: &(dyn Fn(Range<usize>, &Chunk) -> Result<()> + Sync),
    ) -> Result<()> {
        // Wait for earlier work first, so that a timeout comes before any chunk has been copied.
        if bytes > CHUNK_BYTES && stream.health.has_limit() {
            stream.synchronize()?;
        }
        // Allocate one chunk up front. One is enough to finish, so running out of memory cannot
        // stop a transfer halfway.
        if !self.has_pinned_one.load(Relaxed) {
            let chunk = Chunk::new(stream)?;
            self.idle().push_back(chunk);
            self.has_pinned_one.store(true, Relaxed);
        }
        let first_failure = OnceLock::new();
        threads::parallel_for(bytes.div_ceil(CHUNK_BYTES), MAX_THREADS, &|mut tasks| {
            let outcome = tasks.try_for_each(|number| {
                let _bound = stream.bind()?;
                let chunk = self.take(stream);
                let range = number * CHUNK_BYTES..bytes.min((number + 1) * CHUNK_BYTES);
                let outcome = chunk.done.synchronize().and_then(|()| transfer(range, &chunk));
                self.idle().push_back(chunk);
                outcome
            });
            if let Err(error) = outcome {
                _ = first_failure.set(error);
            }
        });
        first_failure.into_inner().map_or(Ok(()), Err)
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Chunk>> {
        lock(&self.idle)
    }

    /// Takes an idle chunk or allocates one. The caller must still wait for the chunk's event.
    fn take(&self, stream: &RawStream) -> Chunk {
        let mut idle = self.idle();
        let is_done = |chunk: &Chunk| chunk.done.has_passed();
        let reuses = idle.len() >= MAX_IDLE_CHUNKS || idle.front().is_some_and(is_done);
        if let Some(oldest) = reuses.then(|| idle.pop_front()).flatten() {
            return oldest;
        }
        drop(idle);
        Chunk::new(stream).unwrap_or_else(|_| {
            loop {
                if let Some(oldest) = self.idle().pop_front() {
                    break oldest;
                }
                std::thread::yield_now();
            }
        })
    }
}
