//! Host tensors in pinned (page-locked) memory, which a GPU can copy asynchronously.

use super::driver_of;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::device::{Cpu, Cuda, Device};
use crate::graph::Core;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    /// Returns a dense copy in pinned (page-locked) host memory, which every CUDA GPU can access.
    ///
    /// Copies between a GPU and a contiguous part of the result are asynchronous: [`to`](Self::to)
    /// and [`copy_from_tensor`](Self::copy_from_tensor) return once the copy has started. So does
    /// this call, if `self` is on a GPU. A later read on the host waits for unfinished downloads,
    /// and a write waits for all unfinished copies.
    ///
    /// Pinning memory is slow, so each GPU keeps up to 256 MiB of dropped pinned tensors for later
    /// calls, until its [`trim`](Device::trim). A write to shared storage copies it as usual, and that
    /// copy is not pinned.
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
    #[doc(alias("pin_memory", "non_blocking"))]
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
