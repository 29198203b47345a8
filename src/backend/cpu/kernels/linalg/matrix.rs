//! Finding the elements of a batch of matrices.

use crate::backend::api::jobs::View;

/// The address of the element at `[matrix, row, column]`.
pub(crate) fn element<T>(view: &View, index: [usize; 3]) -> *mut T {
    let steps = index.iter().zip(view.layout.strides());
    let displacement: isize = steps.map(|(&at, &stride)| at as isize * stride).sum();
    view.memory.0.cast::<T>().wrapping_add(view.layout.offset()).wrapping_offset(displacement)
}
