//! Tensors made from elements that the caller supplies.

use crate::backend::Buffer;
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Order, Shape, check_size};
use crate::device::Cpu;
use crate::graph::Core;
use crate::tensor::Tensor;

/// Makes a host tensor from nested lists, up to rank 6.
///
/// ```
/// use strida::prelude::*;
///
/// let x = tensor![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!(x.shape(), [2, 3]);
/// ```
#[doc(alias = "array")]
#[macro_export]
macro_rules! tensor {
    ($($elements:tt)*) => {
        $crate::Tensor::<_, $crate::Cpu>::from($crate::ndarray::array![$($elements)*])
    };
}

impl<T: Element> Tensor<T, Cpu> {
    /// Takes over a vector of elements in row-major order, without copying.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the length of `data` is not the number of elements in `shape`.
    #[doc(alias = "from_shape_vec")]
    pub fn from_vec(data: Vec<T>, shape: impl Shape) -> Result<Self> {
        call("from_vec", &[]).run(|| Self::from_vec_in(data, shape, Order::RowMajor))
    }

    /// Takes over a vector of elements in the given order, without copying.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::from_vec_in(vec![1, 2, 3, 4], [2, 2], Order::ColMajor)?;
    /// assert_eq!(x, tensor![[1, 3], [2, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the length of `data` is not the number of elements in `shape`.
    pub fn from_vec_in(data: Vec<T>, shape: impl Shape, order: Order) -> Result<Self> {
        let core = shaped(Buffer::from_vec(data), shape.extents(), order)?;
        Ok(Self::from_core(core, Cpu))
    }

    /// Copies a slice of elements in row-major order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::from_slice(&[1, 2, 3, 4], [2, 2])?, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the length of `data` is not the number of elements in `shape`.
    pub fn from_slice(data: &[T], shape: impl Shape) -> Result<Self> {
        call("from_slice", &[]).run(|| {
            let mut elements = try_vec(data.len())?;
            elements.extend_from_slice(data);
            Self::from_vec(elements, shape)
        })
    }

    /// Builds a tensor by calling `element` with each index, in row-major order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::from_fn([2, 2], |index| (10 * index[0] + index[1]) as u8)?;
    /// assert_eq!(x, tensor![[0, 1], [10, 11]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("fromfunction", "from_shape_fn"))]
    pub fn from_fn(shape: impl Shape, mut element: impl FnMut(&[usize]) -> T) -> Result<Self> {
        call("from_fn", &[]).run(|| {
            let shape = shape.extents();
            check_size(shape)?;
            let len = shape.iter().product();
            let mut elements = try_vec(len)?;
            let mut index = Dims::from_elem(0, shape.len());
            let index = &mut index[..];
            let Some((&columns, outer)) = shape.split_last() else {
                return Self::from_vec(vec![element(index)], shape);
            };
            while elements.len() < len {
                elements.extend((0..columns).map(|column| {
                    index[outer.len()] = column;
                    element(index)
                }));
                for (position, &extent) in index.iter_mut().zip(outer).rev() {
                    *position += 1;
                    if *position < extent {
                        break;
                    }
                    *position = 0;
                }
            }
            Self::from_vec(elements, shape)
        })
    }
}

/// The part of [`Tensor::from_vec_in`] that is the same for every type.
pub(in crate::tensor) fn shaped(data: Buffer, shape: &[usize], order: Order) -> Result<Core> {
    call("from_vec_in", &[]).run(|| {
        check_size(shape)?;
        let layout = Layout::dense(shape, order);
        if layout.numel() != data.len() {
            let (wanted, found) = (layout.numel(), data.len());
            let reason = format!("shape {shape:?} has {wanted} elements, but the data has {found}");
            return Err(Error::argument(reason));
        }
        Ok(Core::from_buffer(data, layout))
    })
}
