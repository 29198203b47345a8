//! The two types in which the host factorises: `f64` and `Complex<f64>`.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::traits::ComplexField;
use faer::{Mat, MatMut, Par, c64};

use super::eig;
use crate::base::dtype::Inexact;
use crate::base::error::{Error, Result};

type Eig<T> = fn(MatMut<T>, &mut [c64], Option<MatMut<c64>>, Par, &mut MemStack) -> Result<bool>;

pub(super) trait Field: Inexact + ComplexField<Real = f64> {
    /// Finds the eigenvalues and vectors of a general matrix, and returns whether it converged.
    const EIG: Eig<Self>;

    fn re(self) -> f64 {
        Self::real_part_impl(&self)
    }

    fn modulus(self) -> f64 {
        Self::abs_impl(&self)
    }
}

impl Field for f64 {
    const EIG: Eig<Self> = eig::of_real;
}

impl Field for c64 {
    const EIG: Eig<Self> = eig::of_complex;
}

pub(super) fn scratch_memory(needed: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(needed).map_err(|_| Error::out_of_memory("cpu", needed.size_bytes() as u128))
}

pub(super) fn zeros<T: Field>(rows: usize, columns: usize) -> Result<Mat<T>> {
    let (mut matrix, bytes) = (Mat::new(), (rows * columns * size_of::<T>()) as u128);
    matrix.try_reserve(rows, columns).map_err(|_| Error::out_of_memory("cpu", bytes))?;
    matrix.resize_with(rows, columns, |_, _| T::default());
    Ok(matrix)
}
