//! Launches a copy from one GPU straight to another.

use crate::backend::{BackendRef, Buffer, Job, PeerCopy};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;

impl Core {
    /// Copies this tensor to `target` with its `packed` layout. Returns `None` if the host has to help.
    pub(in crate::graph) fn copied_to_peer(
        &self,
        target: BackendRef,
        packed: &Layout,
    ) -> Result<Option<Self>> {
        let both = self.backend().capabilities().concurrency.zip(target.capabilities().concurrency);
        let Some((from, to)) = both.filter(|_| self.numel() > 0) else { return Ok(None) };
        let mut source = self.in_memory()?;
        if !source.layout.steps_like(packed) {
            source = source.copy_as(packed.clone())?;
        }
        let (size, buffer) =
            (self.dtype().size(), Buffer::allocate(target, self.dtype(), self.numel())?);
        let copy = PeerCopy {
            source: source.stored_view()?.memory,
            source_offset: source.layout.offset() * size,
            target: buffer.memory(),
            bytes: self.numel() * size,
        };
        // SAFETY: `source` is dense and stays alive, and the target is new and of the same size.
        to.copy_from_peer(from, &unsafe { Job::new(copy) })?;
        Ok(Some(Self::from_buffer(buffer, packed.clone())))
    }
}

#[cfg(all(test, feature = "cuda"))]
mod cuda {
    use crate::cuda::Stream;
    use crate::device::backend_of;
    use crate::prelude::*;

    /// `to` leaves a tensor on its own GPU alone, so only this test can reach the copy with a single GPU.
    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn a_peer_copy_is_ordered_and_keeps_any_layout() -> crate::Result<()> {
        let gpu = Cuda::new(0)?;
        let host = Tensor::arange(0_i32, 6_000_000, 1)?.reshape([2000, 3000])?.eval()?;
        let x = (host.to(&gpu)? + 1).eval()?;
        fn views<D: Device>(x: &Tensor<i32, D>) -> crate::Result<[Tensor<i32, D>; 4]> {
            Ok([x.clone(), x.t(), x.slice(s![700..])?, x.slice(s![..;-1, 5..;2])?])
        }
        for (view, expected) in views(&x)?.iter().zip(views(&(host + 1))?) {
            let (core, before) = (view.core(), gpu.metrics().bytes_downloaded);
            let copy = Stream::new(&gpu)?
                .run(|| core.copied_to_peer(backend_of(&gpu), &view.layout().packed()))?;
            assert_eq!(gpu.metrics().bytes_downloaded, before);
            assert_eq!(view.wrap::<i32>(copy.expect("both are GPUs")).cpu()?, expected);
        }
        Ok(())
    }
}
