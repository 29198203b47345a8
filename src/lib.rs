//! N-dimensional tensors with fused kernels, on the host or the GPU.
//!
//! Code looks eager, but element-wise work is deferred and runs as one pass over the data. The
//! same methods serve every device, and nothing needs a CUDA toolkit to build.
//! [Numbers](manual::numbers) says which operations give the same bits on every device.
//!
//! ```
//! use strida::prelude::*;
//!
//! let device = AnyDevice::best()?;
//! let x = tensor![[1.0_f32, -2.0], [3.0, 4.0]].to(&device)?;
//! let w = Rng::new(7).normal([2, 8], 0.0, 1.0)?.to(&device)?; // generated on the device
//! let y = (x.matmul(&w)? * 0.5 + 1.0).relu().sigmoid(); // a product, then one fused kernel
//! let z = (&y - y.mean(Keep(1))?) / y.std(Keep(1), 0)?;
//! println!("{}", z.slice(s![.., ..;-1])?.cpu()?);
//! # Ok::<(), strida::Error>(())
//! ```
//!
//! The [`manual`] explains the ideas, starting with the [guide](manual::guide). If you know NumPy,
//! PyTorch or ndarray, search these pages for their names. Most methods are on [`Tensor`].

#![cfg_attr(docsrs, feature(doc_cfg))]

mod backend;
mod base;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod datasets;
mod device;
pub mod dlpack;
mod engine;
#[cfg(feature = "fft")]
pub mod fft;
mod graph;
#[cfg(feature = "io")]
pub mod io;
/// Tables. The `io` feature adds the functions that read and write files.
#[cfg(not(feature = "io"))]
pub mod io {
    pub use crate::table::{ArrowArrayStream, ColumnKind, Table};
}
mod ir;
#[cfg(feature = "linalg")]
pub mod linalg;
#[cfg(any(doc, doctest))]
pub mod manual;
pub mod preprocess;
mod random;
#[cfg(feature = "fft")]
pub mod signal;
#[cfg_attr(not(feature = "io"), allow(dead_code, reason = "some of it serves only files"))]
mod table;
mod tensor;

pub use approx;
pub use bytemuck;
pub use half;
pub use ndarray;
pub use num_complex;
pub use num_traits;

pub use crate::backend::{ComputeMode, DeviceInfo, DeviceKind, OperationKind};
pub use crate::base::dtype::{
    Bitwise, ComplexPart, DType, Element, Float, Inexact, Integer, Number, Real,
};
pub use crate::base::error::{Error, Result};
pub use crate::base::layout::{
    Axes, Indices, Keep, Layout, NewAxis, NewShape, Order, Position, Region, Shape, SliceItem,
    SliceRange,
};
pub use crate::base::progress::Progress;
pub use crate::device::{
    AnyDevice, CallTotal, Config, Cpu, Cuda, Device, Devices, KindMetrics, Metrics, OpenCl,
    Operation, Profile, Unavailable, devices,
};
pub use crate::engine::{Engine, Tuning, VectorOp};
pub use crate::random::{ChoiceOptions, Rng};
pub use crate::tensor::{
    CloseOptions, CudaTensor, Destination, Elementwise, GridIndexing, Histogram, HistogramOptions,
    Metric, Mode, NanToNumOptions, OpenClTensor, Operand, PadMode, Rolling, Side, SortOptions,
    Tensor, TensorMut, Tensors, TopK, concat, einsum, gemm, gemv, meshgrid, meshgrid_with, stack,
};

/// The types, traits, macros and free functions of everyday use. `Result` and the modules are not here.
pub mod prelude {
    pub use half::{bf16, f16};
    pub use num_complex::Complex;

    pub use crate::{
        AnyDevice, Axes, Bitwise, ChoiceOptions, CloseOptions, ComplexPart, Config, Cpu, Cuda,
        CudaTensor, DType, Device, DeviceInfo, Element, Engine, Error, Float, GridIndexing,
        HistogramOptions, Indices, Inexact, Integer, Keep, Layout, Metric, Metrics,
        NanToNumOptions, NewAxis, Number, OpenCl, OpenClTensor, Operand, Order, PadMode, Real,
        Region, Rng, Shape, Side, SortOptions, Tensor, TensorMut, concat, devices, einsum, gemm,
        gemv, meshgrid, meshgrid_with, s, stack, tensor,
    };
}
