//! Copies between two GPUs.

use super::allocation::device_pointer;
use crate::backend::api::jobs::{Job, PeerCopy};
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::sys;
use crate::backend::cuda::gpu::Cuda;
use crate::backend::gpu::{reads, writes};
use crate::base::error::Result;
use crate::base::lock::lock;

impl Cuda {
    /// Maps this GPU's memory into `peer`, the first time that they meet. Without that, the driver passes
    /// every copy through the host, so a refusal costs only time.
    fn open_to(&self, peer: &Self) {
        let (own, theirs) = (&self.context.physical, &peer.context.physical);
        let mut known = lock(&self.peers);
        if known.contains(&theirs.ordinal) {
            return;
        }
        known.push(theirs.ordinal);
        let outcome = peer.context.bind().and_then(|bound| {
            // SAFETY: the peer's context is current, and both are retained.
            let status = unsafe { driver!(cuCtxEnablePeerAccess(self.context.handle, 0)) };
            if status != Status(sys::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED as _) {
                bound.check(status)?;
            }
            self.pool.share_with(self.context, theirs.device)
        });
        if let Err(error) = outcome {
            tracing::info!(from = own.name, to = theirs.name, %error, "the GPUs have no direct path");
        }
    }

    /// The copy runs in this GPU's stream. The source's stream waits for it, so that the source's memory is
    /// neither written nor reused too early.
    pub fn copy_from(&self, source: &Self, job: &Job<PeerCopy>) -> Result<()> {
        source.open_to(self);
        self.open_to(source);
        let from = device_pointer(job.source) + job.source_offset as u64;
        let (to, contexts) =
            (device_pointer(job.target), [self, source].map(|gpu| gpu.context.handle));
        source.submit_once(&[reads(job.source)], "a transfer", |theirs| {
            let ready = theirs.record_new(false)?;
            let done = self.submit_once(&[writes(job.target)], "a transfer", |own| {
                own.wait_for(&ready)?;
                // SAFETY: both sides have the job's bytes, each in its own context.
                own.check(unsafe {
                    driver!(cuMemcpyPeerAsync(
                        to,
                        contexts[0],
                        from,
                        contexts[1],
                        job.bytes,
                        own.handle
                    ))
                })?;
                own.record_new(false).inspect_err(|_| _ = own.drain())
            })?;
            theirs.wait_for(&done)
        })
    }
}
