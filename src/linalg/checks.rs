//! Checks on the inputs and results of factorisations.

use crate::base::dtype::Inexact;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// Returns the numbers of rows and columns. Rejects 16-bit floats, and ranks below 2.
pub(super) fn matrices<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<[usize; 2]> {
    if T::DTYPE.is_half() {
        return Err(Error::argument(format!("it takes f32 or f64; cast {} first", T::DTYPE)));
    }
    a.matrix_shape()
}

/// Returns the size of the matrices, which must be square.
pub(super) fn square<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<usize> {
    match matrices(a)? {
        [rows, columns] if rows == columns => Ok(rows),
        _ => Err(Error::argument(format!("shape {:?} does not hold square matrices", a.shape()))),
    }
}

/// Checks the right-hand side `b` against `a`, and returns it as matrices. A vector becomes one
/// column.
pub(super) fn right_side<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Result<Tensor<T, D>> {
    a.check_same_device(b)?;
    let columns = if b.is_vector() { b.unsqueeze(1)? } else { b.clone() };
    if columns.matrix_shape()?[0] != matrices(a)?[0] {
        return Err(Error::shapes(a.shape(), b.shape(), "they differ in their number of rows"));
    }
    Ok(columns)
}

/// Rejects NaN and infinities, on which an iterative solver might never stop. Returns the largest
/// magnitude of a real or imaginary part in each matrix.
pub(super) fn finite<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T::Part, D>> {
    let parts = if T::DTYPE.is_complex() { a.re().abs().maximum(a.im().abs())? } else { a.re() };
    let largest = parts.vector_norm(f64::INFINITY, Keep([-2, -1]))?;
    if !largest.is_finite().all(..)?.item()? {
        let at = (!a.is_finite()).first_true()?.unwrap_or_default();
        return Err(Error::argument(format!("element {at:?} is {}", a.get(&at)?)));
    }
    Ok(largest)
}

/// Fails at the first zero on the diagonals of triangular factors.
pub(super) fn pivots<T: Inexact, D: Device>(diagonals: &Tensor<T, D>) -> Result<()> {
    let Some(mut matrix) = diagonals.equal(T::zero())?.first_true()? else {
        return Ok(());
    };
    Err(Error::Singular { op: UNNAMED, pivot: matrix.pop().unwrap_or(0), matrix })
}

pub(super) fn converged<D: Device>(status: &Tensor<i32, D>) -> Result<()> {
    status
        .not_equal(0)?
        .first_true()?
        .map_or(Ok(()), |matrix| Err(Error::NotConverged { op: UNNAMED, matrix }))
}

/// The lower triangle, without the imaginary parts of the diagonal, which LAPACK ignores too.
pub(super) fn lower_triangle<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    if !T::DTYPE.is_complex() {
        return a.tril(0);
    }
    let mut diagonals = [0, -1].into_iter();
    a.map_parts(|part| part.tril(diagonals.next().expect("there are two parts")))
}
