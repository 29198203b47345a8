//! Sorting, and searching what is sorted.

use crate::base::call::call;
use crate::base::dtype::{Element, Real};
use crate::base::error::{Error, Result};
use crate::base::layout::Position;
use crate::device::Device;
use crate::ir::Direction;
use crate::tensor::Tensor;

/// How [`Tensor::sort_with`] and [`Tensor::argsort_with`] order elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct SortOptions {
    is_descending: bool,
}

impl SortOptions {
    /// The default options, which sort in ascending order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the largest element comes first. Equal elements still keep their order, and NaN
    /// still goes last.
    pub fn descending(self, is_descending: bool) -> Self {
        Self { is_descending }
    }

    fn direction(self) -> Direction {
        if self.is_descending { Direction::Descending } else { Direction::Ascending }
    }
}

/// The result of [`Tensor::top_k`] and [`Tensor::bottom_k`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopK<T: Element, D: Device> {
    /// The elements, the most extreme first.
    pub values: Tensor<T, D>,
    /// Their positions along the axis.
    pub indices: Tensor<i64, D>,
}

/// Where [`Tensor::searchsorted_with`] places a value that equals some of the sorted elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// Before the equal elements.
    #[default]
    Left,
    /// After the equal elements.
    Right,
}

/// Sorts are stable. NaN of either sign goes last, and `-0.0` equals `0.0`.
impl<T: Real, D: Device> Tensor<T, D> {
    /// Sorts the elements along `axis` in ascending order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[3, 1], [2, 4]].sort(0)?, tensor![[2, 1], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn sort(&self, axis: impl Position) -> Result<Self> {
        self.sort_with(axis, SortOptions::new())
    }

    /// [`sort`](Self::sort) in either direction.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = SortOptions::new().descending(true);
    /// assert_eq!(tensor![1, 3, 2].sort_with(0, options)?, tensor![3, 2, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn sort_with(&self, axis: impl Position, options: SortOptions) -> Result<Self> {
        call("sort", &[self]).run(|| {
            let axis = self.axis(axis)?;
            let [values, _] =
                self.core.sort(axis, options.direction(), self.shape()[axis], [true, false])?;
            Ok(self.wrap(values.expect("it was asked for")))
        })
    }

    /// The indices that would [`sort`](Self::sort) the tensor along `axis`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![30, 10, 30, 20].argsort(0)?, tensor![1, 3, 0, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn argsort(&self, axis: impl Position) -> Result<Tensor<i64, D>> {
        self.argsort_with(axis, SortOptions::new())
    }

    /// [`argsort`](Self::argsort) in either direction.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = SortOptions::new().descending(true);
    /// assert_eq!(tensor![20, 30, 10].argsort_with(0, options)?, tensor![1, 0, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn argsort_with(
        &self,
        axis: impl Position,
        options: SortOptions,
    ) -> Result<Tensor<i64, D>> {
        call("argsort", &[self]).run(|| {
            let axis = self.axis(axis)?;
            let [_, indices] =
                self.core.sort(axis, options.direction(), self.shape()[axis], [false, true])?;
            Ok(self.wrap(indices.expect("it was asked for")))
        })
    }

    /// The `k` largest elements along `axis`, with their indices. Of equal elements, the earlier
    /// comes first. NaN counts as the largest value, as in [`argmax`](Self::argmax).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let best = tensor![1, 9, 4, 7].top_k(2, 0)?;
    /// assert_eq!((best.values, best.indices), (tensor![9, 7], tensor![1, 3]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `axis` has fewer than `k` elements.
    #[doc(alias("topk", "argpartition", "partition"))]
    pub fn top_k(&self, k: usize, axis: impl Position) -> Result<TopK<T, D>> {
        call("top_k", &[self]).run(|| self.first_sorted(k, axis, Direction::LargestFirst))
    }

    /// The `k` smallest elements along `axis`, with their indices. They are the first `k` elements
    /// that [`sort`](Self::sort) would return.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 9, 4, 7].bottom_k(2, 0)?.values, tensor![1, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `axis` has fewer than `k` elements.
    #[doc(alias("argpartition", "partition"))]
    pub fn bottom_k(&self, k: usize, axis: impl Position) -> Result<TopK<T, D>> {
        call("bottom_k", &[self]).run(|| self.first_sorted(k, axis, Direction::Ascending))
    }

    fn first_sorted(
        &self,
        k: usize,
        axis: impl Position,
        direction: Direction,
    ) -> Result<TopK<T, D>> {
        let axis = self.axis(axis)?;
        if k > self.shape()[axis] {
            let reason =
                format!("axis {axis} of shape {:?} does not have {k} elements", self.shape());
            return Err(Error::argument(reason));
        }
        let found = self.core.sort(axis, direction, k, [true; 2])?;
        let [values, indices] = found.map(|found| found.expect("it was asked for"));
        Ok(TopK { values: self.wrap(values), indices: self.wrap(indices) })
    }

    /// Finds the index at which each of `values` would be inserted into this sorted vector. That
    /// index is the number of elements below the value.
    ///
    /// If this tensor has more axes, each row is searched for the matching row of `values`, as in
    /// PyTorch. The rows are not checked to be sorted.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![10, 20, 30].searchsorted(&tensor![5, 20, 25])?, tensor![0, 1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if this tensor has several axes, and `values` differs from it in
    ///   rank or on any axis but the last.
    /// - [`Error::AxisOutOfRange`] if this tensor has rank 0.
    #[doc(alias("bucketize", "digitize"))]
    pub fn searchsorted(&self, values: &Self) -> Result<Tensor<i64, D>> {
        self.searchsorted_with(values, Side::Left)
    }

    /// [`searchsorted`](Self::searchsorted) on either side of equal elements.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![10, 20, 30].searchsorted_with(&tensor![20], Side::Right)?, tensor![2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`searchsorted`](Self::searchsorted).
    pub fn searchsorted_with(&self, values: &Self, side: Side) -> Result<Tensor<i64, D>> {
        call("searchsorted", &[self, values]).run(|| {
            self.check_same_device(values)?;
            let last = self.axis(-1)?;
            if last > 0
                && (values.rank() != self.rank() || values.shape()[..last] != self.shape()[..last])
            {
                return Err(Error::shapes(
                    self.shape(),
                    values.shape(),
                    "each sorted row needs a row of values",
                ));
            }
            Ok(self.wrap(self.core.search(&values.core, side == Side::Right)?))
        })
    }
}
