//! What the matrices must be like. The callers' names replace `OP` in the errors.

use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

const OP: &str = "linalg";

/// The extents of the matrices.
pub(super) fn matrices<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<[usize; 2]> {
    if T::DTYPE.is_half() {
        return Err(Error::invalid(OP, format!("it takes f32 or f64; cast {} first", T::DTYPE)));
    }
    a.matrix_shape(OP)
}

/// The side of the matrices.
pub(super) fn square<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<usize> {
    match matrices(a)? {
        [rows, columns] if rows == columns => Ok(rows),
        _ => {
            Err(Error::invalid(OP, format!("shape {:?} does not hold square matrices", a.shape())))
        }
    }
}

/// The right side of a system as matrices, with a vector as one column.
pub(super) fn right_side<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Result<Tensor<T, D>> {
    a.check_same_device(OP, b)?;
    let columns = if b.is_vector() { b.unsqueeze(1)? } else { b.clone() };
    if columns.matrix_shape(OP)?[0] != matrices(a)?[0] {
        return Err(Error::shapes(OP, a.shape(), b.shape(), "they differ in their number of rows"));
    }
    Ok(columns)
}

/// The largest magnitude of each matrix. Iterations need not end on NaN or an infinity, so those are refused.
pub(super) fn finite<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    let largest = a.vector_norm(f64::INFINITY, Keep([-2, -1]))?;
    if !largest.is_finite().all(..)?.item()? {
        let at = (!a.is_finite()).first_true()?.unwrap_or_default();
        return Err(Error::invalid(OP, format!("element {at:?} is {}", a.get(&at)?)));
    }
    Ok(largest)
}

/// Fails at the first zero on the diagonals of triangular factors.
pub(super) fn pivots<T: Float, D: Device>(diagonals: &Tensor<T, D>) -> Result<()> {
    let Some(mut matrix) = diagonals.equal(T::zero())?.first_true()? else {
        return Ok(());
    };
    Err(Error::Singular { op: OP, pivot: matrix.pop().unwrap_or(0), matrix })
}

pub(super) fn converged<D: Device>(status: &Tensor<i32, D>) -> Result<()> {
    status
        .not_equal(0)?
        .first_true()?
        .map_or(Ok(()), |matrix| Err(Error::NotConverged { op: OP, matrix }))
}
