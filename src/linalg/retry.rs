//! Picking the matrices of a batch whose results cannot be trusted, and putting better results in their place.

use super::extended::Matrix;
use crate::backend::ordinary_range;
use crate::base::dtype::{Element, Float, Inexact};
use crate::base::error::Result;
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;

/// Marks the elements whose magnitude is so far from 1 that a product of `factors` such elements
/// could leave the normal range. Zero and NaN are marked too.
pub(super) fn is_extreme<T: Inexact, D: Device>(
    x: &Tensor<T, D>,
    factors: i32,
) -> Result<Tensor<bool, D>> {
    let range = ordinary_range(T::DTYPE.part(), factors);
    let [low, high] = [*range.start(), *range.end()].map(T::Part::of);
    Ok(!(x.modulus().greater_equal(low)? & x.modulus().less_equal(high)?))
}

/// The matrices of a batch that have to be recomputed.
pub(super) struct RetrySet<D: Device> {
    batch: Vec<usize>,
    /// The flat position of each selected matrix in the batch.
    positions: Tensor<i64, D>,
}

impl<D: Device> RetrySet<D> {
    pub fn of(mask: &Tensor<bool, D>) -> Result<Option<Self>> {
        let positions = mask.true_positions()?;
        Ok((!positions.is_empty()).then(|| Self { batch: mask.shape().to_vec(), positions }))
    }

    /// Gathers the selected matrices of `all` along one leading axis. The leading axes of `all`
    /// must broadcast to the batch.
    pub fn take<T: Inexact>(&self, all: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let [rows, columns] = all.matrix_shape()?;
        let all = all.broadcast_to([&self.batch[..], &[rows, columns]].concat())?;
        all.reshape((-1, rows, columns))?.take(&self.positions, 0)
    }

    /// Like [`Self::take`], but converts the matrices to extended range on the host.
    pub fn matrices<T: Inexact>(&self, all: &Tensor<T, D>) -> Result<Vec<Matrix>> {
        let [rows, columns] = all.matrix_shape()?;
        let chosen = self.take(all)?.to(&Cpu)?.cast().to_vec()?;
        chosen.chunks(rows * columns).map(|matrix| Matrix::new(matrix, columns)).collect()
    }

    /// The batch index of selected matrix `number`, within a tensor whose leading axes `own`
    /// broadcast to the batch.
    pub fn index(&self, number: usize, own: &[usize]) -> Result<Vec<usize>> {
        let mut position = self.positions.get(number)? as usize;
        let mut index = vec![0; own.len()];
        for ((at, own), extent) in index.iter_mut().zip(own).rev().zip(self.batch.iter().rev()) {
            (*at, position) = (position % extent % own, position / extent);
        }
        Ok(index)
    }

    /// Returns `all`, a result for the whole batch, with the entries of the selected matrices
    /// replaced by `parts`.
    pub fn put<T: Element, E: Device>(
        &self,
        all: &Tensor<T, D>,
        parts: &Tensor<T, E>,
    ) -> Result<Tensor<T, D>> {
        let len: usize = all.shape()[self.batch.len()..].iter().product();
        let mut rows = all.clone().reshape((-1, len))?;
        rows.put(&self.positions, parts.reshape((-1, len))?.to(all.device())?, 0)?;
        rows.reshape(all.shape())
    }

    /// Like [`Self::put`], but takes the elements of the parts in row-major order, and casts them.
    pub fn patch<T: Element>(
        &self,
        all: &Tensor<T, D>,
        parts: impl IntoIterator<Item: Element>,
    ) -> Result<Tensor<T, D>> {
        let parts = Vec::from_iter(parts);
        let len = parts.len();
        self.put(all, &Tensor::from_vec(parts, [len])?.cast())
    }
}
