//! Pushing a view of a result down to the operands that the result is computed from.

use smallvec::SmallVec;

use super::loops::Loops;
use super::{Dims, Layout, Strides};

impl Layout {
    /// `self` is a non-empty view of storage laid out as `result`, which is dense and has the
    /// shape of `operand`. Returns the layout that reads the matching elements of `operand`.
    ///
    /// There is none if a step of the view carries from one of the operand's axes to the next,
    /// as when a result is flattened but its operand is transposed.
    pub(crate) fn pushed_down(&self, result: &Self, operand: &Self) -> Option<Self> {
        let axes = result.axes_slowest_first();
        let loops = Loops::new(result.shape(), axes, &[result.strides(), operand.strides()]);
        let coordinates = |position: usize| -> Dims {
            let axes = loops.extents.iter().zip(&loops.strides[0]);
            axes.map(|(&extent, &stride)| position / stride as usize % extent).collect()
        };

        // The view is linear in the loops' coordinates as long as it stays inside all of them.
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
