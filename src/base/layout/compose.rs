//! Rewriting a view of an element-wise result as a view of each operand.
//!
//! This lets a slice or a transpose of a pending tensor be computed directly from the operands,
//! without storing the whole result first.

use smallvec::SmallVec;

use super::loops::Loops;
use super::{Dims, Layout, Strides};

impl Layout {
    /// Translates a region into the storage of `whole`. `self` must be a slice or a diagonal of a
    /// dense, row-major layout of the same shape as `whole`.
    #[inline]
    pub(crate) fn within(&self, whole: &Self) -> Self {
        if whole.row_major_len().is_some() || self.numel() == 0 {
            return Self { offset: self.offset + whole.offset, ..self.clone() }.anchored();
        }
        self.pushed_down(&Self::row_major(whole.shape()), whole).expect("no axis wraps around")
    }

    /// Returns the layout that reads the elements of `operand` that correspond to this view.
    ///
    /// `self` is a non-empty view of storage whose layout is `result`. `result` is dense and has
    /// the shape of `operand`.
    ///
    /// Returns `None` if one axis of the view crosses from one axis of the operand into the next,
    /// as when the result is flattened but the operand is transposed.
    pub(crate) fn pushed_down(&self, result: &Self, operand: &Self) -> Option<Self> {
        let axes = result.axes_slowest_first();
        let loops = Loops::new(result.shape(), axes, &[result.strides(), operand.strides()]);
        let coordinates = |position: usize| -> Dims {
            let axes = loops.extents.iter().zip(&loops.strides[0]);
            axes.map(|(&extent, &stride)| position / stride as usize % extent).collect()
        };

        // Strides can express the view only if no loop coordinate wraps around, so track the lowest
        // and highest value that each coordinate reaches.
        let origin = coordinates(self.offset);
        let mut reach: SmallVec<[(i128, i128); 4]> =
            origin.iter().map(|&at| (at as i128, at as i128)).collect();
        let mut strides = Strides::from_elem(0, self.rank());
        for axis in (0..self.rank()).filter(|&axis| self.shape[axis] > 1) {
            let next = coordinates(self.offset.wrapping_add_signed(self.strides[axis]));
            for (index, (low, high)) in reach.iter_mut().enumerate() {
                let step = next[index] as isize - origin[index] as isize;
                let travel = step as i128 * (self.shape[axis] - 1) as i128;
                *low += travel.min(0);
                *high += travel.max(0);
                strides[axis] += step * loops.strides[1][index];
            }
        }
        let inside =
            |(&(low, high), &extent): (&(i128, i128), &usize)| low >= 0 && high < extent as i128;
        reach.iter().zip(&loops.extents).all(inside).then(|| {
            let offset = operand.offset.wrapping_add_signed(loops.displacement(1, self.offset));
            Self::new(&self.shape, &strides, offset)
        })
    }
}
