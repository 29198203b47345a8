//! Copies between the host and the device through pinned host memory, one chunk at a time.
//!
//! A GPU can only copy directly to and from pinned memory. While the calling thread waits for the
//! device to copy one chunk, the other threads fill or drain a second.

use std::ops::Range;
use std::ptr;
use std::sync::Mutex;

use opencl3::command_queue::{enqueue_map_buffer, enqueue_read_buffer, enqueue_write_buffer};
use opencl3::context::Context;
use opencl3::memory::{self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use super::queue::Queue;
use crate::backend::gpu::Chunks;
use crate::backend::threads;
use crate::base::alloc::try_vec;
use crate::base::error::Result;
use crate::base::lock::lock;
use crate::ir::Address;

const CHUNK_BYTES: usize = 24 << 20;
/// What one thread fills or drains at a time, which is a huge page. A transfer no longer than this is
/// not worth pinning.
const PIECE_BYTES: usize = 2 << 20;

/// The pairs of pinned chunks that no transfer is using. They are never freed.
#[derive(Default)]
pub(super) struct Staging(Mutex<Vec<Address>>);

impl Staging {
    pub fn transfer(&self, context: &Context, queue: &Queue, chunks: &Chunks) -> Result<()> {
        let idle = || lock(&self.0);
        let bytes = chunks.job.bytes();
        let reused = if bytes > PIECE_BYTES { idle().pop() } else { None };
        let Some(pair) = reused.or_else(|| (bytes > PIECE_BYTES).then(|| pin(context, queue))?)
        else {
            let mut plain = try_vec::<u64>(bytes.min(2 * CHUNK_BYTES).div_ceil(8))?;
            // SAFETY: the vector has room for as much of two chunks as this transfer uses.
            return unsafe { copy(queue, chunks, Address(plain.as_mut_ptr().cast())) };
        };
        // SAFETY: the pair is two chunks long, and only this transfer has it.
        let outcome = unsafe { copy(queue, chunks, pair) };
        idle().push(pair);
        outcome
    }
}

/// OpenCL has no call to pin memory, but drivers pin a buffer that is allocated on the host and mapped.
fn pin(context: &Context, queue: &Queue) -> Option<Address> {
    // Mapping waits for earlier work, and could not time out.
    queue.synchronize().ok()?;
    let (bytes, mut mapped) = (2 * CHUNK_BYTES, ptr::null_mut());
    // SAFETY: the context is alive. The buffer is used only through its mapping, or released.
    unsafe {
        let buffer =
            memory::create_buffer(context.get(), CL_MEM_ALLOC_HOST_PTR, bytes, ptr::null_mut())
                .ok()?;
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        let map = |queue| {
            enqueue_map_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                flags,
                0,
                bytes,
                &mut mapped,
                0,
                ptr::null(),
            )
        };
        queue.enqueue_untimed(map).inspect_err(|_| _ = memory::release_mem_object(buffer)).ok()?;
    }
    Some(Address(mapped.cast()))
}

/// # Safety
///
/// `pair` must be aligned to 8 bytes, and as long as two chunks or the transfer.
unsafe fn copy(queue: &Queue, chunks: &Chunks, pair: Address) -> Result<()> {
    let (bytes, is_download) = (chunks.job.bytes(), chunks.job.is_download);
    let range =
        |number: usize| bytes.min(number * CHUNK_BYTES)..bytes.min((number + 1) * CHUNK_BYTES);
    let staged = |start: usize| { pair }.0.wrapping_add(start % (2 * CHUNK_BYTES));
    let on_device = |range: Range<usize>| {
        let (buffer, at, host) = (
            chunks.job.device.0.cast(),
            chunks.device_offset() + range.start,
            staged(range.start).cast(),
        );
        // SAFETY: the range lies within the job's buffer, and within one chunk. Both calls block until
        // they are done with that chunk.
        queue.transfer(|queue| unsafe {
            match is_download {
                true => enqueue_read_buffer(
                    queue,
                    buffer,
                    CL_BLOCKING,
                    at,
                    range.len(),
                    host,
                    0,
                    ptr::null(),
                ),
                false => enqueue_write_buffer(
                    queue,
                    buffer,
                    CL_BLOCKING,
                    at,
                    range.len(),
                    host,
                    0,
                    ptr::null(),
                ),
            }
        })
    };
    // The side that receives the bytes is one chunk behind.
    (0..=bytes.div_ceil(CHUNK_BYTES)).try_for_each(|step| {
        let (ahead, behind) = (range(step), step.checked_sub(1).map_or(0..0, range));
        let (of_device, of_host) = if is_download { (ahead, behind) } else { (behind, ahead) };
        let (pieces, mut outcome) = (of_host.len().div_ceil(PIECE_BYTES), Ok(()));
        let on_host = |tasks: &threads::Tasks| {
            for start in tasks.map(|piece| of_host.start + piece * PIECE_BYTES) {
                // SAFETY: only this thread has this piece, and the device is busy with the other chunk.
                unsafe {
                    chunks.copy_on_host(start..of_host.end.min(start + PIECE_BYTES), staged(start))
                };
            }
        };
        threads::parallel_for_beside(pieces, usize::MAX, &on_host, &mut || {
            if !of_device.is_empty() {
                outcome = on_device(of_device.clone());
            }
        });
        outcome
    })
}
