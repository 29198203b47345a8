//! Giving the same elements, in the same logical order, another shape.

use super::loops::Loops;
use super::{Dims, Layout, Order, Strides, check_size};
use crate::base::error::{Error, Result};

impl Layout {
    /// Fills in a `-1` and checks that the shape holds exactly these elements.
    pub(crate) fn resolve_shape(&self, requested: &[i128]) -> Result<Dims> {
        let reject_unsupported = |why: &str| {
            Error::argument(format!("shape {:?} cannot become {requested:?}: {why}", self.shape()))
        };
        let inferred_axes = requested.iter().filter(|&&extent| extent == -1).count();
        if inferred_axes > 1 || requested.iter().any(|&extent| extent < -1) {
            return Err(reject_unsupported("only one extent may be negative, and it must be -1"));
        }
        let mut shape: Dims =
            requested.iter().map(|extent| extent.unsigned_abs() as usize).collect();
        check_size(&shape)?;
        if let Some(inferred) = requested.iter().position(|&extent| extent == -1) {
            let extent = self.numel().checked_div(shape.iter().product());
            shape[inferred] =
                extent.ok_or_else(|| reject_unsupported("-1 is ambiguous beside an empty axis"))?;
        }
        if shape.iter().product::<usize>() != self.numel() {
            return Err(reject_unsupported("the numbers of elements differ"));
        }
        Ok(shape)
    }

    /// The view with this shape, if strides can describe it.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if self.is_dense(Order::RowMajor) {
            return Some(Self { offset: self.offset, ..Self::row_major(shape) });
        }
        // Each merged loop is an evenly spaced run of elements. A run can be split into several new
        // axes, but no new axis may span two runs.
        let runs = Loops::row_major(self);
        let mut runs = runs.extents.iter().zip(&runs.strides[0]).rev();
        let mut strides = Strides::from_elem(0, shape.len());
        let (mut left, mut stride) = (1, 0);
        for (axis, &extent) in shape.iter().enumerate().rev().filter(|axis| *axis.1 > 1) {
            if left == 1 {
                (left, stride) = runs.next().map(|(&extent, &stride)| (extent, stride))?;
            }
            if left % extent != 0 {
                return None;
            }
            strides[axis] = stride;
            left /= extent;
            stride = stride.wrapping_mul(extent as isize);
        }
        Some(Self::new(shape, &strides, self.offset))
    }
}
