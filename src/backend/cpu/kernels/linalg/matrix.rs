//! Finding the elements of a batch of matrices.

use crate::backend::api::jobs::View;

/// The address of the element at `[matrix, row, column]`.
pub(crate) fn element<T>(view: &View, index: [usize; 3]) -> *mut T {
    let steps = index.iter().zip(view.layout.strides());
    let displacement: isize = steps.map(|(&at, &stride)| at as isize * stride).sum();
    view.memory.0.cast::<T>().wrapping_add(view.layout.offset()).wrapping_offset(displacement)
}

/// One matrix, whose extents and type are known from elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub first: *mut u8,
    pub strides: [isize; 2],
}

impl Matrix {
    #[inline(always)]
    pub(super) fn at<T>(self, row: usize, column: usize) -> *mut T {
        let displacement = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.first.cast::<T>().wrapping_offset(displacement)
    }
}
