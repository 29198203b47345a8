//! DLPack, the C interface by which NumPy, PyTorch, CuPy and others pass tensors without a copy.
//!
//! [`Tensor::into_dlpack`](crate::Tensor::into_dlpack) and
//! [`Tensor::from_dlpack`](crate::Tensor::from_dlpack) exchange host and CUDA tensors. This module
//! declares the standard's structures, under its names.
//!
//! ```
//! use strida::prelude::*;
//!
//! let x = tensor![1.0_f32, 2.0];
//! let address = x.as_slice()?.as_ptr();
//! let pointer = x.into_dlpack()?;
//! // SAFETY: the structure is valid, and is handed over once.
//! let y: Tensor<f32> = unsafe { Tensor::from_dlpack(pointer, &Cpu)? };
//! assert_eq!(y.as_slice()?.as_ptr(), address);
//! # Ok::<(), strida::Error>(())
//! ```

mod export;
mod import;

use std::ffi::c_void;

use crate::backend::BackendRef;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};

/// The version of the standard that strida writes. It reads every version 1.x.
pub const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 3 };
/// A bit of [`DLManagedTensorVersioned::flags`]: the consumer must not write to the elements.
pub const FLAG_READ_ONLY: u64 = 1;
/// A bit of [`DLManagedTensorVersioned::flags`]: the producer had to copy the elements.
pub const FLAG_IS_COPIED: u64 = 2;

/// A tensor, and the means to release it. The consumer calls `deleter` once when it is done.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    /// The version of the standard that the producer followed.
    pub version: DLPackVersion,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// Releases the elements and this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// Any of [`FLAG_READ_ONLY`] and [`FLAG_IS_COPIED`].
    pub flags: u64,
    /// The tensor itself.
    pub dl_tensor: DLTensor,
}

/// A version of the standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLPackVersion {
    /// Changes when the layout of the structures does.
    pub major: u32,
    /// Changes when devices or types are added.
    pub minor: u32,
}

/// Where a tensor's elements are.
#[derive(Debug)]
#[repr(C)]
pub struct DLTensor {
    /// The first element is `byte_offset` bytes after this address.
    pub data: *mut c_void,
    /// The device that holds the elements.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The element type.
    pub dtype: DLDataType,
    /// The extent of each axis.
    pub shape: *mut i64,
    /// The stride of each axis, in elements. Null stands for row-major order.
    pub strides: *mut i64,
    /// See `data`.
    pub byte_offset: u64,
}

/// A device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    /// The kind of memory, such as [`Self::CPU`] or [`Self::CUDA`].
    pub device_type: i32,
    /// The number of the GPU, or 0.
    pub device_id: i32,
}

impl DLDevice {
    /// Ordinary host memory.
    pub const CPU: i32 = 1;
    /// The memory of an NVIDIA GPU.
    pub const CUDA: i32 = 2;
    /// Pinned host memory.
    pub const CUDA_HOST: i32 = 3;
    /// CUDA's unified memory.
    pub const CUDA_MANAGED: i32 = 13;

    fn of(backend: BackendRef) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if let Some(gpu) = crate::backend::cuda::Device::of(backend) {
            return Ok(Self { device_type: Self::CUDA, device_id: gpu.ordinal() as i32 });
        }
        if backend.is_host() {
            return Ok(Self { device_type: Self::CPU, device_id: 0 });
        }
        Err(Error::unavailable(backend.name(), "DLPack works only on the host and on CUDA"))
    }
}

/// An element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    /// The kind of number.
    pub code: u8,
    /// The width of one number.
    pub bits: u8,
    /// The numbers in one element.
    pub lanes: u16,
}

impl From<DType> for DLDataType {
    fn from(dtype: DType) -> Self {
        use DType::*;
        let code = match dtype {
            I8 | I16 | I32 | I64 => 0,
            U8 | U16 | U32 | U64 => 1,
            F16 | F32 | F64 => 2,
            BF16 => 4,
            ComplexF32 | ComplexF64 => 5,
            Bool => 6,
        };
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }
}

impl std::fmt::Display for DLDataType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { code, bits, lanes } = *self;
        let kinds = ["i", "u", "f", "handle", "bf", "complex"];
        match (code, kinds.get(usize::from(code))) {
            (6, _) if bits == 8 => write!(f, "bool"),
            (_, Some(kind)) => write!(f, "{kind}{bits}"),
            _ => write!(f, "type {code} of {bits} bits"),
        }?;
        if lanes == 1 { Ok(()) } else { write!(f, " in vectors of {lanes}") }
    }
}
