//! `Tensor<T, D>` and its methods, with one folder for each topic.
//!
//! A tensor is a thin typed wrapper around the untyped `graph::Core`. The methods here check their
//! arguments, and leave the computing to `graph`.

mod create;
mod format;
mod index;
mod interop;
mod lineage;
mod math;
mod order;
mod product;
mod shape;
mod stats;

use std::marker::PhantomData;

pub use self::index::destination::Destination;
pub use self::index::view_mut::TensorMut;
pub(crate) use self::interop::erased::Erased;
pub use self::interop::group::Tensors;
pub(crate) use self::interop::group::{for_each_core, map_cores};
use self::lineage::Lineage;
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
pub use self::stats::rolling::Rolling;

use crate::base::call::Shaped;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::device::{Cpu, Cuda, Device, OpenCl};
use crate::graph::Core;

/// An n-dimensional array of `T` on the device `D`.
///
/// A tensor behaves as a value. Clones and views are cheap, because they share storage. A write needs
/// `&mut`, and never changes another tensor. To change a part of a tensor, use
/// [`slice_mut`](Self::slice_mut). [Writes and views](crate::manual::writes) has the details.
///
/// The result of an element-wise operation is *pending*: it is computed only when something needs
/// its elements, and a chain of pending operations is fused into one pass. Fusion never changes a
/// bit of the result. Shapes and arguments are still checked immediately.
///
/// An element-wise function is within 4 ulp of the exact value, unless its documentation states
/// another bound.
///
/// ```
/// # use strida::prelude::*;
/// let x = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!((x.shape(), x.strides(), x.dtype()), (&[2, 3][..], &[3, 1][..], DType::F64));
/// assert!(x.is_row_major() && x.t().is_col_major());
/// assert_eq!(&x * 2.0 - x.mean(0)?, tensor![[-0.5, 0.5, 1.5], [5.5, 6.5, 7.5]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// Every method that can fail returns a [`Result`]. Any of them can fail because a device does, or
/// because memory runs out. The following errors are also common to many methods, and are not
/// repeated on each:
///
/// - [`Error::AxisOutOfRange`](crate::Error::AxisOutOfRange) if an axis does not exist. A negative
///   axis counts from the end.
/// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) if the operands of an element-wise
///   operation do not broadcast.
/// - [`Error::DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different
///   devices.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if an axis is listed twice, or a
///   shape has more than `isize::MAX` elements.
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the target of a write is a view
///   of a tensor that is still alive, because the write would not reach that tensor.
///
/// # Panics
///
/// Only operators, including `==`, and indexing with `t[[i, j]]` panic. They do so where a method
/// would return an error, for example on shapes that do not broadcast. Use
/// [`try_add`](Self::try_add) and the like, or [`get`](Self::get), to receive the error instead.
#[doc(alias("ndarray", "Array", "ArrayD"))]
#[derive(Clone)]
pub struct Tensor<T: Element, D: Device = Cpu> {
    core: Core,
    device: D,
    lineage: Lineage,
    element: PhantomData<T>,
}

/// A tensor on an NVIDIA GPU.
pub type CudaTensor<T> = Tensor<T, Cuda>;

/// A tensor on an OpenCL device.
pub type OpenClTensor<T> = Tensor<T, OpenCl>;

impl<T: Element, D: Device> Tensor<T, D> {
    #[inline(always)]
    pub(crate) fn from_core(core: Core, device: D) -> Self {
        debug_assert_eq!(core.dtype(), T::DTYPE);
        Self { core, device, lineage: Lineage::default(), element: PhantomData }
    }

    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    pub(crate) fn into_core(self) -> Core {
        self.core
    }

    /// Every write goes through here, so that none to a view is lost.
    #[inline]
    pub(crate) fn core_mut(&mut self) -> Result<&mut Core> {
        self.lineage.check_writable().map(|()| &mut self.core)
    }

    /// Wraps `core` as a tensor on this tensor's device.
    #[inline(always)]
    pub(crate) fn wrap<U: Element>(&self, core: Core) -> Tensor<U, D> {
        Tensor::from_core(core, self.device.clone())
    }

    pub(crate) fn check_same_device<U: Element>(&self, other: &Tensor<U, D>) -> Result<()> {
        self.core.check_same_device(&other.core)
    }

    /// The extent of each axis.
    #[doc(alias = "dim")]
    pub fn shape(&self) -> &[usize] {
        self.core.shape()
    }

    /// The distance between neighbours along each axis, in elements. NumPy counts it in bytes.
    #[doc(alias = "stride")]
    pub fn strides(&self) -> &[isize] {
        self.core.layout.strides()
    }

    /// The shape, strides and offset.
    pub fn layout(&self) -> &Layout {
        &self.core.layout
    }

    /// The number of axes.
    #[doc(alias("ndim", "dim"))]
    pub fn rank(&self) -> usize {
        self.core.layout.rank()
    }

    /// The number of elements.
    #[doc(alias("size", "len", "nelement"))]
    pub fn numel(&self) -> usize {
        self.core.numel()
    }

    /// The run-time tag of `T`.
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// The device that holds the tensor.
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
    #[doc(alias = "is_square")]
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
    #[doc(alias("c_contiguous", "is_standard_layout"))]
    pub fn is_row_major_contiguous(&self) -> bool {
        self.core.layout.is_dense(Order::RowMajor)
    }

    /// Whether the elements fill a gapless run of storage, with the first axis fastest.
    #[doc(alias = "f_contiguous")]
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
