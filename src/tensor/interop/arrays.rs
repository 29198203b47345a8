//! To and from ndarray's arrays and views, and plain slices.

use ndarray::{
    Array, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, IxDyn,
    ShapeBuilder, Slice, StrideShape,
};

use crate::backend::Buffer;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::device::{Cpu, Device, backend_of};
use crate::graph::{Core, HostView};
use crate::tensor::Tensor;

const FITS: &str = "a layout lies within its storage";

/// Converts a layout to ndarray's form. Also returns the lowest storage position in use, which is
/// where ndarray expects the data to start.
fn stride_shape(layout: &Layout) -> (StrideShape<IxDyn>, usize) {
    if layout.numel() == 0 {
        return (IxDyn(layout.shape()).into(), 0);
    }
    let strides: Vec<usize> = layout.strides().iter().map(|&stride| stride as usize).collect();
    (IxDyn(layout.shape()).strides(IxDyn(&strides)), layout.span().start)
}

/// Gives `view` the tensor's `shape`. The view must have that shape already, or be a vector of the
/// elements in logical order.
fn shaped_as<'a, const IS_MUT: bool>(
    view: HostView<'a, IS_MUT>,
    shape: &[usize],
) -> Result<HostView<'a, IS_MUT>> {
    let given = view.layout().clone();
    if given.shape() == shape {
        return Ok(view);
    }
    let reason = "the view needs the tensor's shape, or one axis with as many elements";
    view.reshaped(shape)
        .filter(|_| given.rank() == 1)
        .ok_or_else(|| Error::shapes(shape, given.shape(), reason))
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Copies a slice or an ndarray view, of any strides, straight to a device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let array = strida::ndarray::array![[1, 2], [3, 4]];
    /// let x = Tensor::from_view(array.column(1), &AnyDevice::best()?)?;
    /// assert_eq!(x.to_vec()?, [2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn from_view<'a, Dim: Dimension>(
        view: impl Into<ArrayView<'a, T, Dim>>,
        device: &D,
    ) -> Result<Self> {
        call("from_view", &[]).run(|| {
            let source = HostView::from(view.into());
            let core = Core::from_host(&source, backend_of(device), source.layout().packed());
            Ok(Self::from_core(core?, device.clone()))
        })
    }

    /// Overwrites every element from an ndarray view of this shape, or a slice in logical order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = Tensor::<i32>::zeros([2, 2])?;
    /// x.copy_from(&[1, 2, 3, 4][..])?;
    /// assert_eq!(x, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] unless the view has this tensor's shape, or is a vector with as
    /// many elements.
    pub fn copy_from<'a, Dim: Dimension>(
        &mut self,
        view: impl Into<ArrayView<'a, T, Dim>>,
    ) -> Result<()> {
        call("copy_from", &[self]).run(|| {
            let source = shaped_as(HostView::from(view.into()), self.shape())?;
            self.core_mut()?.copy_from_host(&source)
        })
    }

    /// Copies every element to an ndarray view of this shape, or to a slice in logical order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut elements = [0; 4];
    /// tensor![[1, 2], [3, 4]].t().copy_to(&mut elements[..])?;
    /// assert_eq!(elements, [1, 3, 2, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] unless the view has this tensor's shape, or is a vector with as
    /// many elements.
    pub fn copy_to<'a, Dim: Dimension>(
        &self,
        view: impl Into<ArrayViewMut<'a, T, Dim>>,
    ) -> Result<()> {
        call("copy_to", &[self]).run(|| {
            let target = shaped_as(HostView::from(view.into()), self.shape())?;
            self.core.copy_to_host(target)
        })
    }
}

impl<T: Element> Tensor<T, Cpu> {
    /// Borrows the elements as an ndarray view, without copying. Pending work is computed first.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].as_array()?[[1, 0]], 3);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "view")]
    pub fn as_array(&self) -> Result<ArrayViewD<'_, T>> {
        call("as_array", &[self]).run(|| {
            let (shape, lowest) = stride_shape(&self.core.layout);
            Ok(ArrayView::from_shape(shape, &self.core.host_storage()?[lowest..]).expect(FITS))
        })
    }

    /// Borrows the elements as a mutable ndarray view. If the storage is shared, it is copied
    /// first, as for any write.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![1, 2];
    /// x.as_array_mut()?.mapv_inplace(|x| x * 10);
    /// assert_eq!(x, tensor![10, 20]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "view_mut")]
    pub fn as_array_mut(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        call("as_array_mut", &[self]).run(|| {
            let target = self.core_mut()?.make_writable()?;
            let (shape, lowest) = stride_shape(&target.tensor().layout);
            Ok(ArrayViewMut::from_shape(shape, &mut target.into_host_storage()[lowest..])
                .expect(FITS))
        })
    }

    /// Converts the tensor to an ndarray array. The storage is copied only if another tensor shares
    /// it.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].into_array()?, strida::ndarray::array![1, 2].into_dyn());
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn into_array(self) -> Result<ArrayD<T>> {
        call("into_array", &[]).run(|| {
            let (mut storage, layout) = self.core.into_host_storage()?;
            let (shape, lowest) = stride_shape(&layout);
            let Some((parent, starts)) = (lowest > 0).then(|| layout.extended_to_start()).flatten()
            else {
                storage.drain(..lowest);
                storage.truncate(if layout.numel() == 0 { 0 } else { storage.len() });
                return Ok(Array::from_shape_vec(shape, storage).expect(FITS));
            };
            // ndarray builds an array from the start of a vector. To keep the offset, build a
            // larger array and slice it.
            let mut array = Array::from_shape_vec(stride_shape(&parent).0, storage).expect(FITS);
            for (axis, &start) in starts.iter().enumerate() {
                let is_reversed = layout.strides().get(axis).is_some_and(|&stride| stride < 0);
                array.slice_axis_inplace(
                    Axis(axis),
                    Slice::new(start as isize, None, if is_reversed { -1 } else { 1 }),
                );
            }
            Ok(array.remove_axis(Axis(layout.rank())))
        })
    }
}

/// Takes over an array of any strides, without copying.
impl<T: Element, Dim: Dimension> From<Array<T, Dim>> for Tensor<T, Cpu> {
    fn from(array: Array<T, Dim>) -> Self {
        let layout = Layout::from_lowest(array.shape(), array.strides());
        let (storage, first) = array.into_raw_vec_and_offset();
        let layout = Layout::new(layout.shape(), layout.strides(), first.unwrap_or(0));
        Self::from_core(Core::from_buffer(Buffer::from_vec(storage), layout), Cpu)
    }
}

/// Copies a view.
impl<T: Element, Dim: Dimension> From<ArrayView<'_, T, Dim>> for Tensor<T, Cpu> {
    fn from(view: ArrayView<'_, T, Dim>) -> Self {
        view.to_owned().into()
    }
}

fn check_rank<Dim: Dimension>(shape: &[usize]) -> Result<()> {
    call("try_from", &[]).run(|| match Dim::NDIM {
        Some(rank) if rank != shape.len() => {
            Err(Error::argument(format!("shape {shape:?} does not have rank {rank}")))
        }
        _ => Ok(()),
    })
}

/// [`Tensor::into_array`] for a fixed rank. Another rank is an [`Error::InvalidArgument`].
impl<T: Element, Dim: Dimension> TryFrom<Tensor<T, Cpu>> for Array<T, Dim> {
    type Error = Error;

    fn try_from(tensor: Tensor<T, Cpu>) -> Result<Self> {
        check_rank::<Dim>(tensor.shape())?;
        Ok(tensor.into_array()?.into_dimensionality().expect("the rank was checked"))
    }
}

/// [`Tensor::as_array`] for a fixed rank. Another rank is an [`Error::InvalidArgument`].
impl<'a, T: Element, Dim: Dimension> TryFrom<&'a Tensor<T, Cpu>> for ArrayView<'a, T, Dim> {
    type Error = Error;

    fn try_from(tensor: &'a Tensor<T, Cpu>) -> Result<Self> {
        check_rank::<Dim>(tensor.shape())?;
        Ok(tensor.as_array()?.into_dimensionality().expect("the rank was checked"))
    }
}
