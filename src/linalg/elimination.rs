//! The LU factors of a batch of matrices, and the check of whether they are reliable.
//!
//! A back end's elimination can overflow or underflow on a badly scaled matrix. Very large or very
//! small pivots are the sign of that, and such matrices are factorised again in the extended range
//! of `extended.rs`.

use num_complex::Complex64;

use super::checks;
use super::extended::{Extended, Matrix};
use super::retry::{RetrySet, is_extreme};
use super::triangular::{TriangularOptions, is_ordinary, overflowed, substitute};
use crate::backend::Method;
use crate::base::dtype::Inexact;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

#[derive(Clone, Debug)]
pub(super) struct Elimination<T: Inexact, D: Device> {
    a: Tensor<T, D>,
    /// `L` below the diagonal, and `U` on and above it.
    pub packed: Tensor<T, D>,
    /// The row of the input that each row came from, as a column.
    pub order: Tensor<i64, D>,
    swaps: Tensor<i64, D>,
    /// Whether each input matrix is finite, with two trailing axes of length 1. A pivot search can
    /// skip over NaN, so this mask is used to put NaN back into the results.
    is_finite: Tensor<bool, D>,
}

impl<T: Inexact, D: Device> Elimination<T, D> {
    pub fn of(a: &Tensor<T, D>) -> Result<Self> {
        let ([rows, _], factors) = (checks::matrices(a)?, a.factorize(Method::Lu, None)?);
        let mut order = factors.integers[0].clone().with_index_bound(rows);
        if a.is_empty() {
            order = a.index_range(0, rows)?.unsqueeze(1)?.broadcast_to(order.shape())?;
        }
        Ok(Self {
            a: a.clone(),
            packed: factors.matrices,
            order,
            swaps: factors.integers[1].squeeze([-2, -1])?,
            is_finite: a.is_finite().all(Keep([-2, -1]))?,
        })
    }

    /// Fails if a matrix is singular. Also stores the factors, for solutions that come later.
    pub fn checked(self) -> Result<Self> {
        self.packed.eval()?;
        let mut pivots = self.pivots()?;
        if let Some(retries) = self.unreliable_matrices()? {
            self.refactorize(&retries)?;
            pivots = self.is_unreliable()?.unsqueeze(-1)?.select(T::one(), pivots)?;
        }
        checks::pivots(&pivots).map(|()| self)
    }

    pub fn pivots(&self) -> Result<Tensor<T, D>> {
        self.is_finite.squeeze(-1)?.select(self.packed.diagonal(0, -2, -1)?, T::of_real(f64::NAN))
    }

    pub fn solve(&self, columns: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let order =
            self.order.broadcast_to([&columns.shape()[..columns.rank() - 1], &[1]].concat())?;
        let lower = TriangularOptions::new().lower(true).unit_diagonal(true);
        let intermediate = substitute(&self.packed, &columns.take_along_axis(&order, -2)?, lower)?;
        let solution = substitute(&self.packed, &intermediate, TriangularOptions::new())?;
        // Check the pivots last, so that all the work is queued on a GPU before the host waits.
        let pivots = self.pivots()?;
        if is_ordinary(&pivots, &solution)? {
            return Ok(solution);
        }
        let is_unreliable = self.is_unreliable()?;
        checks::pivots(&is_unreliable.unsqueeze(-1)?.select(T::one(), pivots)?)?;
        let overflowed = overflowed(columns, &solution)? & self.is_finite.squeeze([-2, -1])?;
        let solution = self.is_finite.select(solution, T::of_real(f64::NAN))?;
        let Some(retries) =
            RetrySet::of(&(is_unreliable | overflowed))?.filter(|_| !columns.is_empty())
        else {
            return Ok(solution);
        };
        let mut solutions = retries.matrices(columns)?;
        for ((factors, order), b) in self.refactorize(&retries)?.iter().zip(&mut solutions) {
            *b = b.in_order(order);
            b.substitute(factors, true, true);
            b.substitute(factors, false, false);
        }
        retries.patch(&solution, solutions.iter().flat_map(Matrix::rounded))
    }

    /// The pivots, with every pivot after the first zero replaced by 1, since those are
    /// meaningless.
    pub fn determinant_factors(&self) -> Result<Tensor<T, D>> {
        let pivots = self.pivots()?;
        let is_zero = pivots.equal(T::zero())?;
        is_zero.cumsum(-1)?.greater(is_zero.cast())?.select(T::one(), pivots)
    }

    /// Marks the finite matrices whose elimination may have overflowed or underflowed. A zero pivot
    /// is trusted unless some element is extreme enough to have caused it by underflow.
    pub fn is_unreliable(&self) -> Result<Tensor<bool, D>> {
        let pivots = self.determinant_factors()?;
        let has_extremes =
            (is_extreme(&self.a, 4)? & self.a.not_equal(T::zero())?).any([-2, -1])?;
        let is_suspect = is_extreme(&pivots, 2)?
            & (pivots.not_equal(T::zero())? | has_extremes.unsqueeze(-1)?);
        Ok(is_suspect.any(-1)? & self.is_finite.squeeze([-2, -1])?)
    }

    pub fn unreliable_matrices(&self) -> Result<Option<RetrySet<D>>> {
        if is_extreme(&self.pivots()?, 2)?.any(..)?.item()? {
            RetrySet::of(&self.is_unreliable()?)
        } else {
            Ok(None)
        }
    }

    /// Factorises the selected matrices in extended range, and returns the packed factors and the
    /// row order of each. A singular matrix is an error.
    pub fn refactorize(&self, retries: &RetrySet<D>) -> Result<Vec<(Matrix, Vec<usize>)>> {
        let eliminate = |(number, mut matrix): (usize, Matrix)| {
            let pivoting = matrix.eliminate();
            let Some(pivot) = pivoting.zero_pivot else { return Ok((matrix, pivoting.order)) };
            let matrix = retries.index(number, &self.a.shape()[..self.a.rank() - 2])?;
            Err(Error::Singular { op: UNNAMED, matrix, pivot })
        };
        retries.matrices(&self.a)?.into_iter().enumerate().map(eliminate).collect()
    }

    /// The sign of each matrix's row permutation.
    pub fn parity(&self) -> Result<Tensor<T, D>> {
        (&self.swaps & 1).equal(0)?.select(T::one(), T::of_real(-1.0))
    }

    /// Recomputes the determinants of unreliable matrices in extended range, and replaces their
    /// entries in `results` with `read(determinant)`.
    pub fn correct_determinants<const N: usize>(
        &self,
        mut results: [Tensor<T, D>; N],
        read: impl Fn(Extended) -> [Complex64; N],
    ) -> Result<[Tensor<T, D>; N]> {
        let Some(retries) = self.unreliable_matrices()? else { return Ok(results) };
        let matrices = retries.matrices(&self.a)?.into_iter();
        let found: Vec<_> =
            matrices.map(|mut matrix| read(matrix.eliminate().determinant)).collect();
        for (number, result) in results.iter_mut().enumerate() {
            *result = retries.patch(result, found.iter().map(|found| found[number]))?;
        }
        Ok(results)
    }
}
