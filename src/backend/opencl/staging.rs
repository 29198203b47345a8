//! Copies between the host and the device through a fixed-size host buffer, one chunk at a time.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use opencl3::types::CL_BLOCKING;

use super::queue::Queue;
use crate::backend::gpu::Chunks;
use crate::base::error::Result;

const CHUNK_BYTES: usize = 4 << 20;

/// The chunks that no transfer is using.
#[derive(Default)]
pub(super) struct Staging(Mutex<Vec<Vec<u64>>>);

impl Staging {
    pub fn transfer(&self, queue: &Queue, chunks: &Chunks) -> Result<()> {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut chunk = idle().pop().unwrap_or_else(|| Vec::with_capacity(CHUNK_BYTES / 8));
        let (staging, bytes) = (chunk.as_mut_ptr(), chunks.job.bytes());
        let (buffer, none) = (chunks.job.device.0.cast(), ptr::null());
        let outcome = (0..bytes).step_by(CHUNK_BYTES).try_for_each(|start| {
            let (at, len) = (chunks.device_offset() + start, CHUNK_BYTES.min(bytes - start));
            // SAFETY: the range lies within the job's buffer, and the chunk has capacity for `len`
            // bytes. Both calls block until they are done with the chunk.
            unsafe {
                if chunks.job.is_download {
                    queue.transfer(|queue| {
                        enqueue_read_buffer(
                            queue,
                            buffer,
                            CL_BLOCKING,
                            at,
                            len,
                            staging.cast(),
                            0,
                            none,
                        )
                    })?;
                    chunks.copy_on_host(start..start + len, staging.cast());
                    return Ok(());
                }
                chunks.copy_on_host(start..start + len, staging.cast());
                queue.transfer(|queue| {
                    enqueue_write_buffer(
                        queue,
                        buffer,
                        CL_BLOCKING,
                        at,
                        len,
                        staging.cast(),
                        0,
                        none,
                    )
                })
            }
        });
        idle().push(chunk);
        outcome
    }
}
