//! Host tensors that a GPU copies without the host's help.

use super::driver_of;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::device::{Cpu, Cuda, Device};
use crate::graph::Core;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    /// A dense copy in pinned host memory, which every CUDA GPU can reach.
    ///
    /// Between a contiguous part of it and a GPU, [`to`](Self::to) and
    /// [`copy_from_tensor`](Self::copy_from_tensor) only start the copy. So does this call, for a
    /// tensor on a GPU. A read on the host then waits for downloads by itself, and a write for all copies.
    ///
    /// Pinning and freeing are slow, and freeing waits for the GPU, so write to one such tensor
    /// again and again. As always, a write to shared storage copies it, here to ordinary memory.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let gpu = Cuda::new(0)?;
    /// let mut host = Tensor::<f32>::ones([1 << 24])?.pinned(&gpu)?;
    /// let y = host.to(&gpu)?.exp();
    /// host.copy_from_tensor(&y)?;
    /// println!("{}", host[0]); // waits
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn pinned(&self, gpu: &Cuda) -> Result<Tensor<T, Cpu>> {
        call("pinned", &[self]).run(|| {
            let buffer = driver_of(gpu).allocate_pinned(T::DTYPE, self.numel())?;
            let mut pinned = Core::from_buffer(buffer, self.layout().packed());
            pinned.overwrite(self.core())?;
            Ok(Tensor::from_core(pinned, Cpu))
        })
    }
}

impl<T: Element> Tensor<T, Cpu> {
    /// Whether the elements are in [`pinned`](Self::pinned) memory.
    pub fn is_pinned(&self) -> bool {
        self.core().buffer().is_some_and(|buffer| buffer.pinned().is_some())
    }
}
