//! A batch's LU factors as a back end leaves them, and the test of whether they can be believed.

use super::checks;
use super::extended::{Extended, Matrix, Redone, is_extreme};
use super::triangular::{TriangularOptions, overflowed, substitute};
use crate::backend::Method;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

pub(super) struct Elimination<T: Float, D: Device> {
    a: Tensor<T, D>,
    /// `L` below the diagonal, and `U` from there on.
    pub packed: Tensor<T, D>,
    /// The row of the input that each row came from, as a column.
    pub order: Tensor<i64, D>,
    swaps: Tensor<i64, D>,
    /// For each matrix, with two axes of length 1. A pivot search can lose NaN, so this puts it back.
    is_finite: Tensor<bool, D>,
}

impl<T: Float, D: Device> Elimination<T, D> {
    pub fn of(a: &Tensor<T, D>) -> Result<Self> {
        let ([rows, _], factors) = (checks::matrices(a)?, a.factorize(Method::Lu, None)?);
        let mut order = factors.integers[0].clone().known_below(rows);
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

    pub fn pivots(&self) -> Result<Tensor<T, D>> {
        self.is_finite.squeeze(-1)?.select(self.packed.diagonal(0, -2, -1)?, T::nan())
    }

    pub fn solve(&self, columns: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let order =
            self.order.broadcast_to([&columns.shape()[..columns.rank() - 1], &[1]].concat())?;
        let lower = TriangularOptions::new().lower(true).unit_diagonal(true);
        let halfway = substitute(&self.packed, &columns.take_along_axis(&order, -2)?, lower)?;
        let solution = substitute(&self.packed, &halfway, TriangularOptions::new())?;
        // Last, so that a GPU has all its work before this waits for it.
        let pivots = self.pivots()?;
        if !(is_extreme(&pivots, 2)?.any(..)? | (!solution.is_finite()).any(..)?).item()? {
            return Ok(solution);
        }
        let is_doubtful = self.is_doubtful()?;
        checks::pivots(&is_doubtful.unsqueeze(-1)?.select(T::one(), pivots)?)?;
        let overflowed = overflowed(columns, &solution)? & self.is_finite.squeeze([-2, -1])?;
        let solution = self.is_finite.select(solution, T::nan())?;
        let Some(redone) = Redone::of(&(is_doubtful | overflowed))?.filter(|_| !columns.is_empty())
        else {
            return Ok(solution);
        };
        let mut solutions = redone.matrices(columns)?;
        for ((factors, order), b) in self.redo(&redone)?.iter().zip(&mut solutions) {
            *b = b.in_order(order);
            b.substitute(factors, true, true);
            b.substitute(factors, false, false);
        }
        redone.patch(&solution, solutions.iter().flat_map(Matrix::rounded))
    }

    /// The pivots, with all that follow a zero as ones.
    pub fn determinant_factors(&self) -> Result<Tensor<T, D>> {
        let pivots = self.pivots()?;
        let is_zero = pivots.equal(T::zero())?;
        is_zero.cumsum(-1)?.greater(is_zero.cast())?.select(T::one(), pivots)
    }

    /// Which finite matrices may have left the type's range on the way to their factors. A zero pivot
    /// is believed unless some element is small or large enough to have made it by underflow.
    pub fn is_doubtful(&self) -> Result<Tensor<bool, D>> {
        let pivots = self.determinant_factors()?;
        let has_extremes =
            (is_extreme(&self.a, 4)? & self.a.not_equal(T::zero())?).any([-2, -1])?;
        let is_odd = is_extreme(&pivots, 2)?
            & (pivots.not_equal(T::zero())? | has_extremes.unsqueeze(-1)?);
        Ok(is_odd.any(-1)? & self.is_finite.squeeze([-2, -1])?)
    }

    pub fn doubtful(&self) -> Result<Option<Redone<D>>> {
        if is_extreme(&self.pivots()?, 2)?.any(..)?.item()? {
            Redone::of(&self.is_doubtful()?)
        } else {
            Ok(None)
        }
    }

    /// The packed factors and the row order of some matrices, in extended range. A singular one is an error.
    pub fn redo(&self, redone: &Redone<D>) -> Result<Vec<(Matrix, Vec<usize>)>> {
        let eliminate = |(number, mut matrix): (usize, Matrix)| {
            let pivoting = matrix.eliminate();
            let Some(pivot) = pivoting.zero_pivot else { return Ok((matrix, pivoting.order)) };
            let matrix = redone.index(number, &self.a.shape()[..self.a.rank() - 2])?;
            Err(Error::Singular { op: UNNAMED, matrix, pivot })
        };
        redone.matrices(&self.a)?.into_iter().enumerate().map(eliminate).collect()
    }

    /// The sign of each row order.
    pub fn parity(&self) -> Result<Tensor<T, D>> {
        (&self.swaps & 1).equal(0)?.select(T::one(), -T::one())
    }

    /// Replaces the `results` of doubtful matrices with what `read` makes of their determinants.
    pub fn mend<const N: usize>(
        &self,
        mut results: [Tensor<T, D>; N],
        read: impl Fn(Extended) -> [f64; N],
    ) -> Result<[Tensor<T, D>; N]> {
        let Some(redone) = self.doubtful()? else { return Ok(results) };
        let matrices = redone.matrices(&self.a)?.into_iter();
        let found: Vec<_> =
            matrices.map(|mut matrix| read(matrix.eliminate().determinant)).collect();
        for (number, result) in results.iter_mut().enumerate() {
            *result = redone.patch(result, found.iter().map(|found| T::of(found[number])))?;
        }
        Ok(results)
    }
}
