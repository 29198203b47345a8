//! Walks over an input that is rolled or padded. Each patch is cut into the rectangles in which the
//! elements are evenly spaced again.

use super::{Walk, copy_patch};
use crate::ir::{Segment, Shift};

/// Evenly spaced elements, which are the fill if they have no first position.
struct Rectangle {
    first: Option<usize>,
    extents: [usize; 2],
    strides: [isize; 2],
}

impl Walk {
    pub fn with_shifts(self, shifts: Vec<(Shift, usize)>) -> Self {
        Self { shifts, ..self }
    }

    /// The largest rectangle of at most these extents that starts at element `start`.
    fn rectangle(&self, start: usize, mut extents: [usize; 2]) -> Rectangle {
        let steps = |operand: usize| match self.loops.strides[operand][..] {
            [.., down, across] => [down, across],
            ref only => [0, only[0]],
        };
        let mut first = Some(self.offset.wrapping_add_signed(self.loops.displacement(0, start)));
        let mut strides = steps(0);
        for (operand, (shift, offset)) in (1..).zip(&self.shifts) {
            let coordinate = offset.wrapping_add_signed(self.loops.displacement(operand, start));
            let steps = steps(operand);
            // Windows move along the shifted axis in both directions.
            if steps[0] != 0 && steps[1] != 0 {
                extents[0] = 1;
            }
            let axis = usize::from(steps[1] != 0);
            let Segment { first: index, step, len } = shift.segment(coordinate, steps[axis]);
            let jump = |index: usize| index.wrapping_sub(coordinate) as isize * shift.stride;
            first = first.zip(index).map(|(first, index)| first.wrapping_add_signed(jump(index)));
            strides[axis] += (step - steps[axis]) * shift.stride;
            extents[axis] = extents[axis].min(len);
        }
        Rectangle { first, extents, strides }
    }

    /// Like `dense_run`, for elements that lie in one step of the innermost loop.
    pub(super) fn shifted_run(&self, start: usize, len: usize) -> Option<*mut u8> {
        let Rectangle { first, extents, strides } = self.rectangle(start, [1, len]);
        first.filter(|_| extents[1] == len && strides[1] == 1).map(|first| self.at(first))
    }

    /// # Safety
    ///
    /// As for [`Walk::gather`].
    pub(super) unsafe fn gather_shifted(&self, start: usize, len: usize, run: *mut u8) {
        let mut fill = [self.shifts[0].0.fill, 0];
        if cfg!(target_endian = "big") {
            fill[0] <<= 64 - 8 * self.size.min(8);
        }
        self.for_each_patch(start, len, |patch| {
            let ([rows, columns], mut row, mut column) = (patch.extents, 0, 0);
            while row < rows {
                let done = patch.done + row * columns + column;
                let Rectangle { first, extents, strides } =
                    self.rectangle(start + done, [rows - row, columns - column]);
                let from =
                    first.map_or(((&raw mut fill).cast(), [0, 0]), |at| (self.at(at), strides));
                let is_one_run = extents[1] == columns && from.1[0] == from.1[1] * columns as isize;
                let shape = if is_one_run { [1, extents[0] * columns] } else { extents };
                let to = (run.wrapping_add(done * self.size), [columns as isize, 1]);
                // SAFETY: a segment stays within its axis, and the rectangle within the run.
                unsafe { copy_patch(self.size, shape, from, to) };
                // The number of rows does not depend on the column.
                column = (column + extents[1]) % columns;
                row += if column == 0 { extents[0] } else { 0 };
            }
        });
    }
}
