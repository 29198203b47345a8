//! Transfers through host memory of a fixed size, whatever the tensor's.

use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use opencl3::types::CL_BLOCKING;

use super::queue::Queue;
use crate::backend::gpu::Stage;
use crate::base::error::Result;
use crate::ir::Address;

const CHUNK_BYTES: usize = 4 << 20;

/// The chunks that no transfer is using.
#[derive(Default)]
pub(super) struct Staging(Mutex<Vec<Vec<u64>>>);

impl Staging {
    /// # Safety
    ///
    /// `target` must be a buffer that has these bytes.
    pub unsafe fn upload(
        &self,
        queue: &Queue,
        target: Address,
        bytes: Range<usize>,
        fill: Stage,
    ) -> Result<()> {
        self.for_each_chunk(bytes.len(), |range, chunk| {
            let (at, len) = (bytes.start + range.start, range.len());
            fill(range, chunk);
            // SAFETY: the caller's promise, and the call returns only when it has read the chunk.
            queue.transfer(|queue| unsafe {
                enqueue_write_buffer(
                    queue,
                    target.0.cast(),
                    CL_BLOCKING,
                    at,
                    len,
                    chunk.cast(),
                    0,
                    ptr::null(),
                )
            })
        })
    }

    /// # Safety
    ///
    /// `source` must be a buffer that has these bytes.
    pub unsafe fn download(
        &self,
        queue: &Queue,
        source: Address,
        bytes: Range<usize>,
        drain: Stage,
    ) -> Result<()> {
        self.for_each_chunk(bytes.len(), |range, chunk| {
            let (at, len) = (bytes.start + range.start, range.len());
            // SAFETY: the caller's promise, and the call returns only when it has filled the chunk.
            queue.transfer(|queue| unsafe {
                enqueue_read_buffer(
                    queue,
                    source.0.cast(),
                    CL_BLOCKING,
                    at,
                    len,
                    chunk.cast(),
                    0,
                    ptr::null(),
                )
            })?;
            drain(range, chunk);
            Ok(())
        })
    }

    /// Calls `transfer` with each chunk's range and aligned room for it.
    fn for_each_chunk(
        &self,
        bytes: usize,
        transfer: impl Fn(Range<usize>, *mut u8) -> Result<()>,
    ) -> Result<()> {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut chunk = idle().pop().unwrap_or_else(|| Vec::with_capacity(CHUNK_BYTES / 8));
        let outcome = (0..bytes).step_by(CHUNK_BYTES).try_for_each(|start| {
            transfer(start..bytes.min(start + CHUNK_BYTES), chunk.as_mut_ptr().cast())
        });
        idle().push(chunk);
        outcome
    }
}
