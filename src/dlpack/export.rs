//! Hands a tensor to another library.
//!
//! The consumer may write to the elements, and PyTorch does so even if they are marked read-only. So
//! an export takes the tensor by value, and needs the same exclusive storage as a write does.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::{DLDevice, DLManagedTensorVersioned, DLTensor, FLAG_IS_COPIED, VERSION};
use crate::backend::Buffer;
#[cfg(feature = "cuda")]
use crate::backend::cuda;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// What `manager_ctx` points to.
struct Export {
    buffer: Buffer,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Hands this tensor to another library, through [DLPack](crate::dlpack).
    ///
    /// Nothing is copied, unless the storage is shared, a stride is negative, or the tensor is a
    /// broadcast or a [small view](crate::manual::writes). The consumer may
    /// therefore write to the elements, and no other tensor will see it. On CUDA this call waits until the
    /// elements are ready, so the consumer may use any stream.
    ///
    /// The consumer must call the deleter once, and may do so on any thread. On CUDA, the deleter waits for
    /// the GPU, because the consumer's kernels may still be using the memory.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`](crate::Error::Unavailable) on an OpenCL device.
    #[doc(alias("to_dlpack", "__dlpack__"))]
    pub fn into_dlpack(self) -> Result<NonNull<DLManagedTensorVersioned>> {
        // SAFETY: there is no stream.
        call("into_dlpack", &[&self]).run(|| unsafe { export(self.into_core(), None) })
    }

    /// Like [`into_dlpack`](Self::into_dlpack), but makes the consumer's CUDA `stream` wait for the
    /// elements, and returns at once. A host tensor is always ready.
    ///
    /// # Safety
    ///
    /// For a CUDA tensor, `stream` must be a `CUstream` of its GPU. As in Python's `__dlpack__`, 1 is
    /// the legacy default stream and 2 is the calling thread's.
    pub unsafe fn into_dlpack_on(
        self,
        stream: *mut c_void,
    ) -> Result<NonNull<DLManagedTensorVersioned>> {
        // SAFETY: the caller guarantees the stream.
        call("into_dlpack_on", &[&self]).run(|| unsafe { export(self.into_core(), Some(stream)) })
    }
}

/// # Safety
///
/// `stream` must be a stream of the tensor's GPU, if it is on one.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables, reason = "only CUDA has streams"))]
unsafe fn export(
    mut tensor: Core,
    stream: Option<*mut c_void>,
) -> Result<NonNull<DLManagedTensorVersioned>> {
    let (device, before) = (DLDevice::of(tensor.backend())?, tensor.buffer().map(Buffer::memory));
    // PyTorch aborts the process on a negative stride.
    if tensor.layout.moving_axes().any(|(_, stride)| stride < 0) {
        tensor = tensor.copy_as(tensor.layout.packed())?;
    }
    let (buffer, layout) = tensor.into_buffer()?;
    let is_copied = before.is_some_and(|memory| memory != buffer.memory());
    let start = buffer.memory().0;
    #[cfg(feature = "cuda")]
    let start = match cuda::Device::of(buffer.backend()) {
        Some(gpu) => {
            // SAFETY: the caller guarantees the stream.
            let pointer = unsafe { gpu.hand_over(&buffer, stream)? };
            ptr::without_provenance_mut(pointer as usize)
        }
        None => start,
    };
    let first = start.wrapping_add(layout.offset() * buffer.dtype().size());

    let dtype = buffer.dtype().into();
    let mut shape = Vec::from_iter(layout.shape().iter().map(|&extent| extent as i64));
    let mut strides = Vec::from_iter(layout.strides().iter().map(|&stride| stride.abs() as i64));
    let dl_tensor = DLTensor {
        data: if layout.numel() == 0 { ptr::null_mut() } else { first.cast() },
        device,
        ndim: layout.rank() as i32,
        dtype,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    Ok(NonNull::from(Box::leak(Box::new(DLManagedTensorVersioned {
        version: VERSION,
        manager_ctx: Box::into_raw(Box::new(Export { buffer, shape, strides })).cast(),
        deleter: Some(delete),
        flags: if is_copied { FLAG_IS_COPIED } else { 0 },
        dl_tensor,
    }))))
}

/// # Safety
///
/// `managed` must come from [`export`], and must not be used again.
unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: `export` made both pointers from boxes.
    let export = unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Export>()) };
    let Export { buffer, shape, strides } = *export;
    #[cfg(feature = "cuda")]
    if let Some(gpu) = cuda::Device::of(buffer.backend()) {
        // A deleter cannot report anything; a lost device shows in the next call.
        _ = gpu.synchronize_context();
    }
    drop((buffer, shape, strides));
}
