//! Handles for other CUDA code.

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
    /// The `CUcontext`, which this makes current on the calling thread. It is the GPU's primary
    /// context, which cudarc and the CUDA runtime use too, and it lives as long as the process.
    pub fn raw_context(&self) -> Result<*mut c_void> {
        call("raw_context", &[]).run(|| driver_of(self).raw_context())
    }

    /// The `CUstream` that this thread's work goes to now. It lives as long as the process.
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        call("raw_stream", &[]).run(|| driver_of(self).raw_stream())
    }
}

impl<T: Element> CudaTensor<T> {
    /// Calls `work` with the `CUdeviceptr` of the first element, to read. [`strides`](Self::strides)
    /// says where the others are. An empty tensor gives 0.
    ///
    /// Work that is put into [`Cuda::raw_stream`] during the call is ordered like our own. For any
    /// other stream, synchronise the device first, and that stream before returning.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let x = tensor![1.0_f32, 2.0].cuda()?;
    /// let stream = x.device().raw_stream()?;
    /// x.with_device_ptr(|pointer| println!("launch on {stream:?} with {pointer:#x}"))?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn with_device_ptr<R>(&self, work: impl FnOnce(u64) -> R) -> Result<R> {
        call("with_device_ptr", &[self]).run(|| self.lend(false, work))
    }

    /// The same, to write. Like any write this copies shared storage first, which can change the
    /// strides: a contiguous tensor keeps them. Code that writes through the pointer must stay within
    /// the tensor, and leave only 0 or 1 in a `bool`.
    pub fn with_device_ptr_mut<R>(&mut self, work: impl FnOnce(u64) -> R) -> Result<R> {
        call("with_device_ptr_mut", &[self]).run(|| {
            self.core_mut().make_writable()?;
            self.lend(true, work)
        })
    }

    fn lend<R>(&self, is_written: bool, work: impl FnOnce(u64) -> R) -> Result<R> {
        let offset = (self.layout().offset() * size_of::<T>()) as u64;
        let first = |start: u64| if self.is_empty() { 0 } else { start + offset };
        driver_of(self.device())
            .lend(self.core().materialize()?, is_written, |start| work(first(start)))
    }

    /// A row-major tensor on other code's memory, with no copy. `owner` is dropped when no tensor
    /// needs the memory any more and the GPU is done with it. If this call fails, that is at once.
    /// A pointer that is not aligned to 16 bytes is an error.
    ///
    /// # Safety
    ///
    /// `pointer` must be that of so many valid elements on this GPU, which `owner` keeps alive and
    /// nothing else uses from now on: the tensor may write to them. Work that fills them must be
    /// done, or be in [`Cuda::raw_stream`].
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let mut owner = tensor![1.0_f32, 2.0].cuda()?; // stands for another library's buffer
    /// let (gpu, pointer) = (owner.device().clone(), owner.with_device_ptr_mut(|pointer| pointer)?);
    /// // SAFETY: the owner has two elements there, and is handed over.
    /// let x = unsafe { CudaTensor::<f32>::from_device_ptr(&gpu, pointer, [2], owner)? };
    /// # Ok::<(), strida::Error>(())
    /// ```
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
            // SAFETY: the user vouches for the memory, and its alignment was checked above.
            let buffer = unsafe {
                driver_of(gpu).adopt(pointer, T::DTYPE, layout.numel(), Box::new(owner))?
            };
            Ok(Tensor::from_core(Core::from_buffer(buffer, layout), gpu.clone()))
        })
    }
}
