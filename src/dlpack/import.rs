//! Takes a tensor from another library.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use super::{DLDevice, DLManagedTensorVersioned, DLPackVersion, DLTensor, VERSION};
use crate::backend::{BackendRef, Buffer, Lender};
use crate::base::call::call;
use crate::base::dtype::{DType, Element};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, MAX_AXES, check_size};
use crate::device::{Device, backend_of};
use crate::graph::Core;
use crate::tensor::Tensor;

/// Calls the deleter when it is dropped.
struct Managed(NonNull<DLManagedTensorVersioned>);

// SAFETY: DLPack lets any thread call the deleter.
unsafe impl Send for Managed {}
// SAFETY: a shared reference gives no access to the structure.
unsafe impl Sync for Managed {}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: every version has the deleter in this place, and only this drop calls it.
        unsafe { (*self.0.as_ptr()).deleter.inspect(|deleter| deleter(self.0.as_ptr())) };
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Takes a tensor that another library exported through [DLPack](crate::dlpack), without copying.
    /// It may have any strides.
    ///
    /// The storage counts as shared, so a write copies the tensor and never reaches the producer. The
    /// deleter is called once nothing needs the elements any more, or at once if this call fails.
    /// Pending results need them too. The deleter runs on the thread that lets go last, within any call.
    ///
    /// # Errors
    ///
    /// - [`Error::DeviceMismatch`] if the elements are not on `device`.
    /// - [`Error::InvalidArgument`] if they are not of type `T` or not aligned, or if the structure is of
    ///   another major version or describes an impossible shape.
    /// - [`Error::Unavailable`] for an OpenCL device.
    ///
    /// # Safety
    ///
    /// `managed` must be valid, and the caller must not use it again. Nothing may write to the memory
    /// from its lowest element to its highest until the deleter is called. On CUDA, the work that fills
    /// it must have finished, or the stream `Cuda::raw_stream` must wait for it.
    pub unsafe fn from_dlpack(
        managed: NonNull<DLManagedTensorVersioned>,
        device: &D,
    ) -> Result<Self> {
        call("from_dlpack", &[]).run(|| {
            // SAFETY: the caller guarantees the structure and its elements.
            let core = unsafe { import(Managed(managed), T::DTYPE, backend_of(device))? };
            Ok(Self::from_core(core, device.clone()))
        })
    }
}

/// # Safety
///
/// As for [`Tensor::from_dlpack`].
unsafe fn import(managed: Managed, dtype: DType, backend: BackendRef) -> Result<Core> {
    // SAFETY: every version begins with its number.
    let DLPackVersion { major, minor } = unsafe { (*managed.0.as_ptr()).version };
    if major != VERSION.major {
        return Err(Error::argument(format!("DLPack {major}.{minor} is not of version 1")));
    }
    // SAFETY: the version is known, and `tensor` is not used after `managed` is given away.
    let tensor = unsafe { &(*managed.0.as_ptr()).dl_tensor };
    check_device(tensor.device, backend)?;
    if tensor.dtype != dtype.into() {
        return Err(Error::argument(format!("the tensor holds {}, not {dtype}", tensor.dtype)));
    }
    // SAFETY: the caller guarantees the structure.
    let layout = unsafe { layout_of(tensor, dtype.size())? };
    if layout.numel() == 0 {
        return Ok(Core::from_buffer(Buffer::empty(backend, dtype), layout));
    }
    let (size, len) = (dtype.size(), layout.span().end);
    let first = tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize);
    // A GPU loads both parts of a complex number at once.
    let alignment = if backend.is_host() { dtype.part().size() } else { size };
    if tensor.data.is_null() || !first.addr().is_multiple_of(alignment) {
        return Err(Error::argument(format!("{first:?} is null, or not aligned for {dtype}")));
    }
    let (lowest, lender): (_, Lender) =
        (first.wrapping_sub(layout.offset() * size), Arc::new(managed));

    #[cfg(feature = "cuda")]
    if let Some(gpu) = crate::backend::cuda::Device::of(backend) {
        // Kernels count on a buffer that starts at a multiple of 16 bytes, as every allocation does.
        let (start, skipped) = (lowest.addr() as u64 / 16 * 16, lowest.addr() % 16 / size);
        let layout = Layout::new(layout.shape(), layout.strides(), layout.offset() + skipped);
        // SAFETY: the caller guarantees the elements, and those that are skipped are never used.
        let wrap = |dtype| unsafe {
            gpu.adopt(start, dtype, skipped + len, Box::new(lender.clone()), true)
        };
        return Core::from_foreign(dtype, layout, &wrap);
    }
    // SAFETY: the caller guarantees the elements, and their alignment was checked.
    let wrap =
        |dtype| Ok(unsafe { Buffer::foreign(lowest, (dtype, len), len * size, lender.clone()) });
    Core::from_foreign(dtype, layout, &wrap)
}

fn check_device(found: DLDevice, backend: BackendRef) -> Result<()> {
    let (wanted, id) = (DLDevice::of(backend)?, found.device_id);
    let (is_wanted, name) = match found.device_type {
        DLDevice::CPU | DLDevice::CUDA_HOST => (backend.is_host(), "cpu".into()),
        DLDevice::CUDA | DLDevice::CUDA_MANAGED => {
            (!backend.is_host() && id == wanted.device_id, format!("cuda:{id}"))
        }
        other => (false, format!("a device of DLPack's type {other}")),
    };
    if is_wanted { Ok(()) } else { Err(Error::device_mismatch(&name, backend.name())) }
}

/// The layout, counted from the element with the lowest address.
///
/// # Safety
///
/// The shape, and the strides if there are any, must have `ndim` entries.
unsafe fn layout_of(tensor: &DLTensor, element_bytes: usize) -> Result<Layout> {
    let Some(rank) = usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MAX_AXES) else {
        let reason = format!("the tensor has {} axes, and the limit is {MAX_AXES}", tensor.ndim);
        return Err(Error::argument(reason));
    };
    let list = |first: *mut i64| match rank {
        0 => Some(&[][..]),
        // SAFETY: the caller guarantees the entries.
        _ => (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, rank) }),
    };
    let (extents, steps) = (list(tensor.shape), list(tensor.strides));
    let impossible = || {
        let [extents, steps] = [extents, steps].map(Option::unwrap_or_default);
        Error::argument(format!("no tensor has the shape {extents:?} with the strides {steps:?}"))
    };
    let shape = extents.and_then(|all| all.iter().map(|&extent| extent.try_into().ok()).collect());
    let shape: Vec<usize> = shape.ok_or_else(impossible)?;
    check_size(&shape)?;
    let mut strides = Layout::row_major(&shape).strides().to_vec();
    let mut reach = 1_u128;
    // The stride of an axis of length 1 means nothing, and producers leave anything there.
    for axis in (0..rank).filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
        strides[axis] = steps.map_or(strides[axis], |steps| steps[axis] as isize);
        reach += strides[axis].unsigned_abs() as u128 * (shape[axis] as u128 - 1);
    }
    if reach > (isize::MAX as usize / element_bytes) as u128 {
        return Err(impossible());
    }
    Ok(Layout::from_lowest(&shape, &strides))
}
