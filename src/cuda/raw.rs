//! Raw handles and pointers, for interoperating with other CUDA code.

use std::ffi::c_void;

use super::driver_of;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Shape, check_size};
use crate::device::{Cuda, backend_of};
use crate::graph::Core;
use crate::tensor::{CudaTensor, Tensor};

impl Cuda {
    /// Returns the `CUcontext`, and makes it current on the calling thread.
    ///
    /// It is the GPU's primary context, which cudarc and the CUDA runtime also use. It stays valid
    /// until the process ends.
    pub fn raw_context(&self) -> Result<*mut c_void> {
        call("raw_context", &[]).run(|| driver_of(self).raw_context())
    }

    /// Returns this thread's current `CUstream`. It stays valid until the process ends.
    #[doc(alias("current_stream", "cuda_stream"))]
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        call("raw_stream", &[]).run(|| driver_of(self).raw_stream())
    }
}

impl<T: Element> CudaTensor<T> {
    /// Calls `work` with the `CUdeviceptr` of the first element, for reading.
    /// [`strides`](Self::strides) locates the other elements. The pointer of an empty tensor is 0.
    ///
    /// Work submitted to [`Cuda::raw_stream`] during the call is ordered like strida's own work. To
    /// use any other stream, synchronise the device first, and synchronise that stream before
    /// `work` returns.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let x = tensor![1.0_f32, 2.0].cuda()?;
    /// let stream = x.device().raw_stream()?;
    /// x.with_device_ptr(|pointer| println!("launch on {stream:?} with {pointer:#x}"))?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "data_ptr")]
    pub fn with_device_ptr<R>(&self, work: impl FnOnce(u64) -> R) -> Result<R> {
        call("with_device_ptr", &[self]).run(|| self.lend(false, work))
    }

    /// Like [`with_device_ptr`](Self::with_device_ptr), but for writing.
    ///
    /// As with any write, shared storage is copied first. The copy can change the strides, unless
    /// the tensor is contiguous. Code that writes through the pointer must stay within the tensor,
    /// and store only 0 or 1 in a `bool`.
    pub fn with_device_ptr_mut<R>(&mut self, work: impl FnOnce(u64) -> R) -> Result<R> {
        call("with_device_ptr_mut", &[self]).run(|| {
            self.core_mut()?.make_writable()?;
            self.lend(true, work)
        })
    }

    fn lend<R>(&self, is_written: bool, work: impl FnOnce(u64) -> R) -> Result<R> {
        let offset = (self.layout().offset() * size_of::<T>()) as u64;
        let first = |start: u64| if self.is_empty() { 0 } else { start + offset };
        driver_of(self.device())
            .lend(self.core().materialize()?, is_written, |start| work(first(start)))
    }

    /// Wraps GPU memory that other code allocated as a row-major tensor, without copying.
    ///
    /// `owner` is dropped once no tensor needs the memory and the GPU has finished with it. If this
    /// call fails, `owner` is dropped at once.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the shape is not empty and `pointer` is null or not aligned to
    /// 16 bytes.
    ///
    /// # Safety
    ///
    /// `pointer` must point to as many valid elements on this GPU as `shape` has, and `owner` must
    /// keep them alive. Nothing else may use them afterwards, because the tensor may write to them.
    /// Any work that fills them must have finished, or be queued in [`Cuda::raw_stream`].
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let mut owner = tensor![1.0_f32, 2.0].cuda()?; // stands for another library's buffer
    /// let (gpu, pointer) = (owner.device().clone(), owner.with_device_ptr_mut(|pointer| pointer)?);
    /// // SAFETY: the owner has two elements there, and is handed over.
    /// let x = unsafe { CudaTensor::<f32>::from_device_ptr(&gpu, pointer, [2], owner)? };
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "from_blob")]
    pub unsafe fn from_device_ptr(
        gpu: &Cuda,
        pointer: u64,
        shape: impl Shape,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        call("from_device_ptr", &[]).run(|| {
            let shape = shape.extents();
            check_size(shape)?;
            backend_of(gpu).check_type(T::DTYPE)?;
            let layout = Layout::row_major(shape);
            if layout.numel() > 0 && (pointer == 0 || !pointer.is_multiple_of(16)) {
                return Err(Error::argument(format!(
                    "{pointer:#x} is null, or not aligned to 16 bytes"
                )));
            }
            // SAFETY: the caller guarantees that `pointer` addresses this many elements on this
            // GPU, and the alignment was checked above.
            let buffer = unsafe {
                driver_of(gpu).adopt(pointer, T::DTYPE, layout.numel(), Box::new(owner), false)?
            };
            Ok(Tensor::from_core(Core::from_buffer(buffer, layout), gpu.clone()))
        })
    }
}
