//! Reading and writing at the positions that a tensor of indices names.

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::{Dims, Position, broadcast_shapes};
use crate::device::Device;
use crate::graph::{Core, IndexCheck};
use crate::tensor::Tensor;
use crate::tensor::math::operand::{Operand, argument, borrowed};

fn out_of_range(index: i64, axis: usize, shape: &[usize]) -> Error {
    Error::IndexOutOfRange { op: UNNAMED, index: index.into(), axis, shape: shape.to_vec() }
}

impl<D: Device> Tensor<i64, D> {
    /// Promises that every element is in `0..bound`, so that later calls can skip the bounds check.
    pub(crate) fn with_index_bound(self, bound: usize) -> Self {
        Self { core: self.core.with_index_bound(bound), ..self }
    }

    /// Checks that every element is in `lowest..bound`, and passes one that is not to `error`.
    /// `lowest` must not be above 0. While a CUDA graph is being captured, the check is deferred.
    fn check_within(
        &self,
        lowest: i64,
        bound: usize,
        error: impl Fn(i64) -> Error + Send + Sync + 'static,
    ) -> Result<()> {
        if self.is_empty() || self.core.is_known_below(bound) {
            return Ok(());
        }
        // On the host, a first look that settles the usual case costs less than it saves.
        if self.core.backend().is_host() && self.cast::<u64>().max(..)?.item()? < bound as u64 {
            return Ok(());
        }
        // As `u64`, an index below `lowest` is too large as well, so one comparison tests both ends.
        let span = (bound as u64).wrapping_sub(lowest as u64);
        let is_outside = (self - lowest).cast::<u64>().greater_equal(span)?;
        if bound > 0 && IndexCheck::are_deferred(self.core.backend()) {
            let bad_index =
                is_outside.select(self, 0)?.cast::<u64>().max(..)?.cast::<i64>().eval()?;
            IndexCheck::defer(bad_index.core, Box::new(error));
            return Ok(());
        }
        is_outside.first_true()?.map_or(Ok(()), |at| Err(error(self.get(at)?)))
    }

    /// One-hot encodes labels along a new last axis of length `classes`. That axis holds 1 at the
    /// label's position and 0 elsewhere.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![2, 0].one_hot::<f32>(3)?, tensor![[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::IndexOutOfRange`] if a label is not in `0..classes`.
    pub fn one_hot<T: Element>(&self, classes: usize) -> Result<Tensor<T, D>> {
        call("one_hot", &[self]).run(|| {
            let hot = self.unsqueeze(-1)?.equal(self.index_range(0, classes)?)?;
            let (axis, shape) = (self.rank(), Dims::from_slice(hot.shape()));
            self.check_within(0, classes, move |label| out_of_range(label, axis, &shape))?;
            Ok(hot.cast())
        })
    }
}

/// Indexing with a tensor of indices. A negative index counts from the end. If an index is out of
/// range, the call returns an error that names the index, and writes nothing.
///
/// On a GPU, the bounds check waits for the device and downloads one byte. The check is skipped for
/// indices that are known to be in range, such as those from `argsort`, `argmax`, `arange` and
/// `Rng::permutation`.
impl<T: Element, D: Device> Tensor<T, D> {
    pub(super) fn check_indices(&self, indices: &Tensor<i64, D>, axis: usize) -> Result<()> {
        self.check_same_device(indices)?;
        let extent = self.shape()[axis];
        let shape = Dims::from_slice(self.shape());
        indices
            .check_within(-(extent as i64), extent, move |index| out_of_range(index, axis, &shape))
    }

    /// The result shape of `take_along_axis`: the extent of `indices` along `axis`, and the
    /// broadcast of both shapes on the other axes.
    fn shape_along(&self, indices: &Tensor<i64, D>, axis: usize) -> Result<Dims> {
        let mismatch = |reason| Error::shapes(self.shape(), indices.shape(), reason);
        if indices.rank() != self.rank() {
            return Err(mismatch("the indices need as many axes as the tensor"));
        }
        let mut shape = Dims::from_slice(self.shape());
        shape[axis] = indices.shape()[axis];
        broadcast_shapes(&shape, indices.shape())
            .map_err(|_| mismatch("their other axes do not broadcast"))
    }

    /// Selects the slices at `indices` along `axis`, as NumPy's `x[:, indices]` does for axis 1. In
    /// the result, the axes of `indices` replace `axis`.
    ///
    /// If this tensor is pending, only the selected elements are computed.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2], [3, 4], [5, 6]];
    /// assert_eq!(x.take(&tensor![-1, 0], 0)?, tensor![[5, 6], [1, 2]]);
    /// assert!(x.take(&tensor![3], 0).is_err());
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::IndexOutOfRange`] if an index is outside `axis`.
    #[doc(alias("index_select", "select"))]
    pub fn take(&self, indices: &Tensor<i64, D>, axis: impl Position) -> Result<Self> {
        call("take", &[self, indices]).run(|| {
            let axis = self.axis(axis)?;
            self.check_indices(indices, axis)?;
            Ok(self.wrap(self.core.take(&indices.core, axis)?))
        })
    }

    /// Selects one element along `axis` for each index. For a matrix and axis 1,
    /// `result[i, j] = self[i, indices[i, j]]`. The other axes broadcast.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 9], [8, 3]];
    /// assert_eq!(x.take_along_axis(&x.argmax(Keep(1))?, 1)?, tensor![[9], [8]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if `indices` has another rank, or the other axes do not
    ///   broadcast.
    /// - [`Error::IndexOutOfRange`] if an index is outside `axis`.
    #[doc(alias("gather", "take_along_dim"))]
    pub fn take_along_axis(&self, indices: &Tensor<i64, D>, axis: impl Position) -> Result<Self> {
        call("take_along_axis", &[self, indices]).run(|| {
            let axis = self.axis(axis)?;
            let shape = self.shape_along(indices, axis)?;
            self.check_indices(indices, axis)?;
            Ok(self.wrap(self.core.take_along_axis(&indices.core, axis, &shape)?))
        })
    }

    /// Writes `values` to the positions that [`take`](Self::take) would read. If an index is
    /// repeated, the last value is kept.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![0, 0, 0];
    /// x.put(&tensor![2, 0, 2], tensor![7, 8, 9], 0)?;
    /// assert_eq!(x, tensor![8, 0, 9]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if `values` does not broadcast to the shape that `take` would
    ///   return.
    /// - [`Error::IndexOutOfRange`] if an index is outside `axis`.
    #[doc(alias("index_copy", "index_copy_", "index_fill_"))]
    pub fn put(
        &mut self,
        indices: &Tensor<i64, D>,
        values: impl Operand<T, D>,
        axis: impl Position,
    ) -> Result<()> {
        call("put", &[self, indices, &borrowed(&values)]).run(|| {
            let axis = self.axis(axis)?;
            let (before, after) = (&self.shape()[..axis], &self.shape()[axis + 1..]);
            let values = self
                .core
                .broadcast_value(argument(values), &[before, indices.shape(), after].concat())?;
            let values = { values }.reshaped(&[before, &[indices.numel()], after].concat())?;
            self.scatter(&indices.flatten()?.along_axis(axis, self.rank()), values, axis, false)
        })
    }

    /// Writes `values` to the positions that [`take_along_axis`](Self::take_along_axis) would read.
    /// If an index is repeated, the last value is kept.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 9], [8, 3]];
    /// x.put_along_axis(&x.argmax(Keep(1))?, 0, 1)?;
    /// assert_eq!(x, tensor![[1, 0], [0, 3]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if `indices` has another rank, if its other axes do not broadcast
    ///   to this tensor's, or if `values` does not broadcast to the selected positions.
    /// - [`Error::IndexOutOfRange`] if an index is outside `axis`.
    #[doc(alias("scatter", "scatter_"))]
    pub fn put_along_axis(
        &mut self,
        indices: &Tensor<i64, D>,
        values: impl Operand<T, D>,
        axis: impl Position,
    ) -> Result<()> {
        call("put_along_axis", &[self, indices, &borrowed(&values)])
            .run(|| self.scatter_along(indices, values, axis, false))
    }

    fn scatter_along(
        &mut self,
        indices: &Tensor<i64, D>,
        values: impl Operand<T, D>,
        axis: impl Position,
        adds: bool,
    ) -> Result<()> {
        let axis = self.axis(axis)?;
        let shape = self.shape_along(indices, axis)?;
        if (0..self.rank()).any(|other| other != axis && shape[other] != self.shape()[other]) {
            return Err(Error::shapes(
                self.shape(),
                indices.shape(),
                "a target cannot be broadcast",
            ));
        }
        let values = self.core.broadcast_value(argument(values), &shape)?;
        self.scatter(indices, values, axis, adds)
    }

    fn scatter(
        &mut self,
        indices: &Tensor<i64, D>,
        values: Core,
        axis: usize,
        adds: bool,
    ) -> Result<()> {
        self.check_indices(indices, axis)?;
        self.core_mut()?.scatter(&indices.broadcast_to(values.shape())?.core, values, axis, adds)
    }
}

impl<T: crate::base::dtype::Number, D: Device> Tensor<T, D> {
    /// Adds `values` at the positions that [`put_along_axis`](Self::put_along_axis) would write. If
    /// `indices` is a vector, each index selects a whole slice, as in [`put`](Self::put).
    ///
    /// All the values of a repeated index are added. Their sum is accurate, and has the same bits
    /// on every run and device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut sums = Tensor::zeros([2, 2])?;
    /// sums.scatter_add(&tensor![1, 0, 1], tensor![[1, 2], [3, 4], [5, 6]], 0)?;
    /// assert_eq!(sums, tensor![[3, 4], [6, 8]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`put_along_axis`](Self::put_along_axis).
    #[doc(alias("add.at", "index_add", "index_add_", "scatter_add_"))]
    pub fn scatter_add(
        &mut self,
        indices: &Tensor<i64, D>,
        values: impl Operand<T, D>,
        axis: impl Position,
    ) -> Result<()> {
        call("scatter_add", &[self, indices, &borrowed(&values)]).run(|| {
            let axis = self.axis(axis)?;
            let indices =
                if indices.is_vector() { &indices.along_axis(axis, self.rank()) } else { indices };
            self.scatter_along(indices, values, axis, true)
        })
    }
}
