//! Joining tensors, and taking them apart into views.

use std::borrow::Borrow;
use std::ops::Range;

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Indices, Position};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

pub(crate) fn listed<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
) -> Vec<Tensor<T, D>> {
    tensors.into_iter().map(|tensor| tensor.borrow().clone()).collect()
}

/// Fails unless there is at least one tensor, and all are on one device.
pub(crate) fn check_list<T: Element, D: Device>(tensors: &[Tensor<T, D>]) -> Result<()> {
    let first = tensors.first().ok_or_else(|| Error::argument("it needs at least one tensor"))?;
    tensors.iter().try_for_each(|tensor| first.check_same_device(tensor))
}

/// Joins tensors along an existing axis.
///
/// ```
/// # use strida::prelude::*;
/// let (a, b) = (tensor![[1, 2]], tensor![[3, 4]]);
/// assert_eq!(concat([&a, &b], 0)?, tensor![[1, 2], [3, 4]]);
/// assert_eq!(concat([&a, &b], -1)?, tensor![[1, 2, 3, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`] if there are no tensors.
/// - [`Error::ShapeMismatch`] if the tensors differ in rank, or on any axis other than `axis`.
#[doc(alias("concatenate", "cat", "hstack", "vstack", "append"))]
pub fn concat<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
    axis: impl Position,
) -> Result<Tensor<T, D>> {
    let tensors = listed(tensors);
    call("concat", &[&tensors]).run(|| {
        check_list(&tensors)?;
        let (first, axis) = (&tensors[0], tensors[0].axis(axis)?);
        let mut shape = Dims::from_slice(first.shape());
        for tensor in &tensors[1..] {
            let agrees = |other: usize| other == axis || tensor.shape()[other] == shape[other];
            if tensor.rank() != first.rank() || !(0..first.rank()).all(agrees) {
                return Err(Error::shapes(
                    first.shape(),
                    tensor.shape(),
                    "they may differ only on the joined axis",
                ));
            }
            shape[axis] = shape[axis].saturating_add(tensor.shape()[axis]);
        }
        // SAFETY: the loop below writes every element before the tensor is read.
        let mut joined = unsafe { Core::unwritten(first.core.backend(), T::DTYPE, &shape)? };
        let mut start = 0;
        for tensor in &tensors {
            let part = start..start + tensor.shape()[axis];
            joined
                .write(Some(&joined.layout.narrowed(axis, part.clone())), (&tensor.core).into())?;
            start = part.end;
        }
        Ok(first.wrap(joined))
    })
}

/// Joins tensors of one shape along a new axis, which becomes the result's axis `axis`.
///
/// ```
/// # use strida::prelude::*;
/// assert_eq!(stack([tensor![1, 2], tensor![3, 4]], 1)?, tensor![[1, 3], [2, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`] if there are no tensors.
/// - [`Error::ShapeMismatch`] if their shapes differ.
pub fn stack<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
    axis: impl Position,
) -> Result<Tensor<T, D>> {
    let tensors = listed(tensors);
    call("stack", &[&tensors]).run(|| {
        check_list(&tensors)?;
        let shape = tensors[0].shape();
        if let Some(odd) = tensors.iter().find(|tensor| tensor.shape() != shape) {
            return Err(Error::shapes(shape, odd.shape(), "they must be equal"));
        }
        let parts = tensors.iter().map(|tensor| tensor.unsqueeze(axis)).collect::<Result<Vec<_>>>();
        parts.and_then(|parts| concat(parts, axis))
    })
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Splits the tensor into views along `axis`, as NumPy's `split` does. A single number gives
    /// that many equal pieces, and a list gives the positions to cut at.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![1, 2, 3, 4];
    /// assert_eq!(x.split(2, 0)?, [tensor![1, 2], tensor![3, 4]]);
    /// assert_eq!(x.split([1, -1], 0)?, [tensor![1], tensor![2, 3], tensor![4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a number of pieces is not positive, or does not divide the
    /// extent of `axis`.
    #[doc(alias("tensor_split", "split_at", "hsplit", "vsplit"))]
    pub fn split(&self, pieces_or_cuts: impl Indices, axis: impl Position) -> Result<Vec<Self>> {
        call("split", &[self]).run(|| {
            let (axis, numbers) = (self.axis(axis)?, pieces_or_cuts.positions());
            let extent = self.shape()[axis] as i128;
            let cuts: Vec<i128> = if pieces_or_cuts.is_list() {
                numbers
                    .iter()
                    .map(|&cut| if cut < 0 { cut + extent } else { cut }.clamp(0, extent))
                    .collect()
            } else if numbers[0] > 0 && extent % numbers[0] == 0 {
                self.check_pieces(numbers[0] as usize)?;
                (1..numbers[0]).map(|piece| extent / numbers[0] * piece).collect()
            } else {
                let reason = format!(
                    "axis {axis} of shape {:?} does not have {} equal pieces",
                    self.shape(),
                    numbers[0]
                );
                return Err(Error::argument(reason));
            };
            let ranges = [0].iter().chain(&cuts).zip(cuts.iter().chain([&extent]));
            Ok(ranges
                .map(|(&start, &end)| self.piece(axis, start as usize..end.max(start) as usize))
                .collect())
        })
    }

    /// Splits the tensor into at most `count` views along `axis`, as PyTorch's `chunk` does. All
    /// pieces have the same length, except that the last may be shorter.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].chunk(2, 0)?, [tensor![1, 2], tensor![3]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `count` is 0.
    #[doc(alias = "axis_chunks_iter")]
    pub fn chunk(&self, count: usize, axis: impl Position) -> Result<Vec<Self>> {
        call("chunk", &[self]).run(|| {
            let axis = self.axis(axis)?;
            if count == 0 {
                return Err(Error::argument("it needs at least one piece"));
            }
            let extent = self.shape()[axis];
            let size = extent.div_ceil(count).max(1);
            let starts = (0..extent.max(1)).step_by(size);
            self.check_pieces(starts.len())?;
            Ok(starts.map(|start| self.piece(axis, start..extent.min(start + size))).collect())
        })
    }

    /// A view of each position along `axis`, without that axis: the reverse of [`stack`].
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].unstack(1)?, [tensor![1, 3], tensor![2, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "unbind")]
    pub fn unstack(&self, axis: impl Position) -> Result<Vec<Self>> {
        call("unstack", &[self]).run(|| {
            let axis = self.axis(axis)?;
            let views = (0..self.shape()[axis])
                .map(|at| self.wrap_view(self.core.view(self.layout().indexed(axis, at))));
            self.check_pieces(views.len()).map(|()| views.collect())
        })
    }

    /// One of several views that cover this tensor. Copying them would cost as much as copying the
    /// tensor, so even a small one shares its storage.
    fn piece(&self, axis: usize, range: Range<usize>) -> Self {
        self.wrap_view(self.core.view(self.layout().narrowed(axis, range)))
    }

    /// Checks that a vector of `count` views can be allocated. An empty or broadcast tensor can
    /// have a huge axis without using any memory itself.
    fn check_pieces(&self, count: usize) -> Result<()> {
        let out_of_memory =
            |_| Error::out_of_memory("cpu", count as u128 * size_of::<Self>() as u128);
        Vec::<Self>::new().try_reserve_exact(count).map_err(out_of_memory)
    }

    /// The views of [`unstack`](Self::unstack), one at a time.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2], [3, 4]];
    /// assert_eq!(x.axis_iter(0)?.last(), Some(tensor![3, 4]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "outer_iter")]
    pub fn axis_iter<P: Position>(
        &self,
        axis: P,
    ) -> Result<impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + use<T, D, P>> {
        call("axis_iter", &[self]).run(|| {
            let (axis, whole) = (self.axis(axis)?, self.wrap_view(self.core.clone()));
            Ok((0..self.shape()[axis]).map(move |at| Self {
                lineage: whole.lineage.of_sibling(),
                ..whole.wrap(whole.core.part(whole.layout().indexed(axis, at)))
            }))
        })
    }
}
