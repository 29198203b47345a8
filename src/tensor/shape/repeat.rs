//! Tensors made of copies of another's elements.

use std::borrow::Borrow;

use super::join::{check_list, listed};
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Indices, Position, Shape, resolve_axis};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::order::sort::Side;

impl<T: Element, D: Device> Tensor<T, D> {
    /// Repeats the whole tensor `times[i]` times along axis `i`. If the shape and `times` differ in
    /// length, the shorter is extended with leading ones.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].tile([2, 2])?, tensor![[1, 2, 1, 2], [1, 2, 1, 2]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn tile(&self, times: impl Shape) -> Result<Self> {
        call("tile", &[self]).run(|| {
            let rank = self.rank().max(times.extents().len());
            let [shape, times] =
                [self.shape(), times.extents()].map(|short| with_leading_ones(short, rank));
            let spaced: Dims = shape.iter().flat_map(|&extent| [1, extent]).collect();
            let pairs: Dims =
                times.iter().zip(&shape).flat_map(|(&times, &extent)| [times, extent]).collect();
            self.clone().reshape(&spaced[..])?.broadcast_to(&pairs[..])?.merge_pairs()
        })
    }

    /// Merges axes 0 and 1 into one axis, axes 2 and 3 into the next, and so on.
    pub(crate) fn merge_pairs(&self) -> Result<Self> {
        self.reshape(self.shape().chunks(2).map(|pair| pair[0] * pair[1]).collect::<Vec<_>>())
    }

    /// Repeats each slice along `axis` `times` times in a row, as NumPy's `repeat` does. For
    /// PyTorch's `repeat`, see [`tile`](Self::tile).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].repeat(2, 0)?, tensor![1, 1, 2, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "repeat_interleave")]
    pub fn repeat(&self, times: usize, axis: impl Position) -> Result<Self> {
        call("repeat", &[self]).run(|| {
            let (axis, mut shape) = (self.axis(axis)?, self.shape().to_vec());
            shape.insert(axis + 1, times);
            let copies = self.clone().unsqueeze(axis + 1)?.broadcast_to(&shape)?;
            shape[axis] *= shape.remove(axis + 1);
            copies.reshape(shape)
        })
    }

    /// Repeats slice `i` along `axis` `counts[i]` times. On a GPU, this call waits for the device
    /// to add up the counts.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![7, 8, 9].repeat_each(&tensor![2, 0, 1], 0)?, tensor![7, 7, 9]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if `counts` is not a vector with one count for each slice.
    /// - [`Error::InvalidArgument`] if a count is negative, or the total overflows.
    #[doc(alias = "repeat_interleave")]
    pub fn repeat_each(&self, counts: &Tensor<i64, D>, axis: impl Position) -> Result<Self> {
        call("repeat_each", &[self, counts]).run(|| {
            let axis = self.axis(axis)?;
            self.check_same_device(counts)?;
            if counts.shape() != [self.shape()[axis]] {
                return Err(Error::shapes(
                    self.shape(),
                    counts.shape(),
                    "each position on the axis needs one count",
                ));
            }
            let ends = counts.cumsum(0)?;
            if let Some(at) = (counts.less(0)? | ends.less(0)?).first_true()? {
                let reason = format!(
                    "count {} at position {} is negative or too large",
                    counts.get(&at)?,
                    at[0]
                );
                return Err(Error::argument(reason));
            }
            let total = if ends.is_empty() { 0 } else { ends.get(-1)? as usize };
            let sources = ends.searchsorted_with(&self.index_range(0, total)?, Side::Right)?;
            self.take(&sources.with_index_bound(counts.numel()), axis)
        })
    }

    /// Shifts the elements along each of `axes`, wrapping around at the ends. A positive shift
    /// moves elements to higher indices.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].roll(1, 0)?, tensor![3, 1, 2]);
    /// assert_eq!(tensor![[1, 2], [3, 4]].roll([1, -1], [0, 1])?, tensor![[4, 3], [2, 1]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `shifts` has neither one value nor one for each of `axes`.
    pub fn roll(&self, shifts: impl Indices, axes: impl Indices) -> Result<Self> {
        call("roll", &[self]).run(|| {
            let (shifts, axes) = (shifts.positions(), axes.positions());
            if shifts.len() != 1 && shifts.len() != axes.len() {
                let reason = format!("shifts {:?} do not match axes {:?}", &shifts[..], &axes[..]);
                return Err(Error::argument(reason));
            }
            let mut distances = Dims::from_elem(0, self.rank());
            for (&axis, shift) in axes.iter().zip(shifts.iter().cycle()) {
                let axis = resolve_axis(axis, self.shape())?;
                let extent = self.shape()[axis].max(1) as i128;
                distances[axis] = (distances[axis] as i128 + shift).rem_euclid(extent) as usize;
            }
            let moves = !self.is_empty() && distances.iter().any(|&distance| distance > 0);
            Ok(if moves { self.wrap(self.core.rolled(&distances)) } else { self.clone() })
        })
    }
}

pub(crate) fn with_leading_ones(shape: &[usize], rank: usize) -> Dims {
    std::iter::repeat_n(1, rank - shape.len()).chain(shape.iter().copied()).collect()
}

/// Which axis of a grid each coordinate runs along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GridIndexing {
    /// The first coordinate runs along the columns and the second along the rows, as on a plot.
    #[default]
    Xy,
    /// Coordinate `i` runs along axis `i`, as in a matrix.
    Ij,
}

/// Makes coordinate grids from coordinate vectors. Grid `i` holds coordinate `i` of every point.
/// The grids are broadcast views, and use [`GridIndexing::Xy`].
///
/// ```
/// # use strida::prelude::*;
/// let grid = meshgrid([tensor![1, 2, 3], tensor![8, 9]])?;
/// assert_eq!(grid, [tensor![[1, 2, 3], [1, 2, 3]], tensor![[8, 8, 8], [9, 9, 9]]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if there are no coordinates.
pub fn meshgrid<T: Element, D: Device>(
    coordinates: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
) -> Result<Vec<Tensor<T, D>>> {
    meshgrid_with(coordinates, GridIndexing::Xy)
}

/// [`meshgrid`] with a choice of axes.
///
/// ```
/// # use strida::prelude::*;
/// let grids = meshgrid_with([tensor![1, 2], tensor![7, 8, 9]], GridIndexing::Ij)?;
/// assert_eq!(grids[0], tensor![[1, 1, 1], [2, 2, 2]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if there are no coordinates.
pub fn meshgrid_with<T: Element, D: Device>(
    coordinates: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
    indexing: GridIndexing,
) -> Result<Vec<Tensor<T, D>>> {
    let coordinates = listed(coordinates);
    call("meshgrid", &[&coordinates]).run(|| {
        check_list(&coordinates)?;
        let shape: Vec<usize> = coordinates.iter().map(Tensor::numel).collect();
        let is_swapped = indexing == GridIndexing::Xy && shape.len() > 1;
        let spread = |(axis, coordinate): (usize, &Tensor<T, D>)| {
            let grid = coordinate.flatten()?.along_axis(axis, shape.len()).broadcast_to(&shape)?;
            if is_swapped { grid.swap_axes(0, 1) } else { Ok(grid) }
        };
        coordinates.iter().enumerate().map(spread).collect()
    })
}
