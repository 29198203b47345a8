//! `Tensor<T, D>`: a thin typed face over the untyped core, with a file for each topic.

mod create;
mod format;
mod index;
mod interop;
mod math;
mod order;
mod product;
mod shape;
mod stats;

use std::marker::PhantomData;

pub(crate) use self::interop::erased::Erased;
pub use self::interop::group::Tensors;
pub(crate) use self::interop::group::{for_each_core, map_cores};
pub use self::math::close::CloseOptions;
pub use self::math::custom::Elementwise;
pub use self::math::elementwise::NanToNumOptions;
pub use self::math::operand::Operand;
pub use self::order::sets::Mode;
pub use self::order::sort::{Side, SortOptions, TopK};
pub use self::product::einsum::einsum;
#[cfg(feature = "linalg")]
pub(crate) use self::product::factorize::Factors;
pub use self::product::matmul::{gemm, gemv};
pub use self::shape::join::{concat, stack};
pub use self::shape::pad::PadMode;
pub use self::shape::repeat::{GridIndexing, meshgrid, meshgrid_with};
pub use self::stats::histogram::{Histogram, HistogramOptions};
pub use self::stats::norm::Metric;

use crate::base::call::Shaped;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::device::{Cpu, Cuda, Device, OpenCl};
use crate::graph::Core;

/// An n-dimensional array of `T` on the device `D`.
///
/// A tensor is a value. Cloning it and taking views are O(1) and share storage; a write needs
/// `&mut` and copies first if the storage is shared, so it never shows through another tensor.
///
/// Element-wise results are *pending*: they are computed, fused into one pass, when something needs
/// their elements. That never changes a bit of them. Shapes and arguments are checked at once.
///
/// Whatever can fail returns a [`Result`]. Only operators, `==` among them, and `t[[i, j]]` panic.
///
/// Unless a function's page states a bound, it is within 4 ulp of the exact value.
///
/// ```
/// # use strida::prelude::*;
/// let x = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!((x.shape(), x.strides(), x.dtype()), (&[2, 3][..], &[3, 1][..], DType::F64));
/// assert!(x.is_row_major() && x.t().is_col_major());
/// assert_eq!(&x * 2.0 - x.mean(0)?, tensor![[-0.5, 0.5, 1.5], [5.5, 6.5, 7.5]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor<T: Element, D: Device = Cpu> {
    core: Core,
    device: D,
    element: PhantomData<T>,
}

/// A tensor on an NVIDIA GPU.
pub type CudaTensor<T> = Tensor<T, Cuda>;

/// A tensor on an OpenCL device.
pub type OpenClTensor<T> = Tensor<T, OpenCl>;

impl<T: Element, D: Device> Tensor<T, D> {
    pub(crate) fn from_core(core: Core, device: D) -> Self {
        debug_assert_eq!(core.dtype(), T::DTYPE);
        Self { core, device, element: PhantomData }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn core_mut(&mut self) -> &mut Core {
        &mut self.core
    }

    /// A result on the same device.
    fn wrap<U: Element>(&self, core: Core) -> Tensor<U, D> {
        Tensor::from_core(core, self.device.clone())
    }

    pub(crate) fn check_same_device<U: Element>(&self, other: &Tensor<U, D>) -> Result<()> {
        self.core.check_same_device(&other.core)
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.core.shape()
    }

    /// How many elements apart the neighbours along each axis lie.
    pub fn strides(&self) -> &[isize] {
        self.core.layout.strides()
    }

    /// The shape, strides and offset.
    pub fn layout(&self) -> &Layout {
        &self.core.layout
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.core.layout.rank()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.core.numel()
    }

    /// The run-time tag of `T`.
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// Where the tensor lives.
    pub fn device(&self) -> &D {
        &self.device
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.numel() == 0
    }

    /// Whether the rank is 1.
    pub fn is_vector(&self) -> bool {
        self.rank() == 1
    }

    /// Whether the rank is 2.
    pub fn is_matrix(&self) -> bool {
        self.rank() == 2
    }

    /// Whether the rank is 2 and both extents are equal.
    pub fn is_square_matrix(&self) -> bool {
        matches!(self.shape(), [rows, columns] if rows == columns)
    }

    /// Whether the strides shrink from the first axis to the last. Gaps are allowed.
    pub fn is_row_major(&self) -> bool {
        self.core.layout.is_ordered(Order::RowMajor)
    }

    /// Whether the strides grow from the first axis to the last. Gaps are allowed.
    pub fn is_col_major(&self) -> bool {
        self.core.layout.is_ordered(Order::ColMajor)
    }

    /// Whether the elements fill a gapless run of storage, with the last axis fastest.
    pub fn is_row_major_contiguous(&self) -> bool {
        self.core.layout.is_dense(Order::RowMajor)
    }

    /// Whether the elements fill a gapless run of storage, with the first axis fastest.
    pub fn is_col_major_contiguous(&self) -> bool {
        self.core.layout.is_dense(Order::ColMajor)
    }

    /// Whether the tensor is contiguous in either order.
    pub fn is_contiguous(&self) -> bool {
        self.core.layout.is_contiguous()
    }
}

impl<T: Element, D: Device> Shaped for Tensor<T, D> {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        self.core.push_shapes(shapes);
    }
}
