//! The matrix factorisation primitive that the `linalg` module is built on.
//!
//! A back end's solver may limit the size of a matrix. Larger QR and SVD problems are reduced here
//! to smaller ones.

use crate::backend::Method;
use crate::base::dtype::Inexact;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::shape::join::concat;

/// The outputs of a [`Method`]. Every tensor starts with the input's batch axes, and all but
/// `status` have two matrix axes after those.
pub(crate) struct Factors<T: Inexact, D: Device> {
    pub matrices: Tensor<T, D>,
    pub floats: Vec<Tensor<T, D>>,
    pub integers: Vec<Tensor<i64, D>>,
    pub status: Tensor<i32, D>,
}

impl<T: Inexact, D: Device> Tensor<T, D> {
    pub(crate) fn factorize(
        &self,
        method: Method,
        triangles: Option<&Self>,
    ) -> Result<Factors<T, D>> {
        let [rows, columns] = self.matrix_shape()?;
        let solver = self.core.backend().capabilities().solver;
        let max_height =
            |columns| solver.map_or(usize::MAX, |solver| solver.max_height(method, columns));
        match method {
            _ if self.is_empty() => {}
            Method::Qr if rows > max_height(columns) => {
                return self.qr_in_blocks(max_height(columns));
            }
            Method::Qr if columns > max_height(rows) => {
                return self.qr_by_first_columns();
            }
            Method::Svd { .. } if rows > max_height(columns) => return self.svd_after_qr(method),
            _ => {}
        }
        let factors = self.core.factorize(method, triangles.map(|triangles| &triangles.core))?;
        let of_kind = |is_inexact: bool| {
            factors
                .outputs
                .iter()
                .filter(move |output| output.dtype().is_exact() != is_inexact)
                .cloned()
        };
        Ok(Factors {
            floats: of_kind(true).map(|output| self.wrap(output)).collect(),
            integers: of_kind(false).map(|output| self.wrap(output)).collect(),
            matrices: self.wrap(factors.matrices),
            status: self.wrap(factors.status),
        })
    }

    /// The conjugate transpose of each matrix.
    pub(crate) fn adjoint(&self) -> Result<Self> {
        self.conj().swap_axes(-1, -2)
    }

    /// Whether factorisations run in a GPU vendor's library rather than on the host.
    pub(crate) fn is_factorized_by_vendor(&self) -> bool {
        let backend = self.core.backend();
        !backend.is_host() && backend.capabilities().solver.is_some()
    }

    /// The factors `Q` and `R` of matrices with at least as many rows as columns, so `R` is square.
    fn q_and_r(&self) -> Result<(Self, Self)> {
        let Factors { matrices, mut floats, .. } = self.factorize(Method::Qr, None)?;
        let top = matrices.narrowed(self.rank() - 2, 0..self.shape()[self.rank() - 1]);
        Ok((floats.remove(0), top.triu(0)?.contiguous()?))
    }

    /// QR of matrices that are too tall for one solver call. Each block of rows is factorised, and
    /// then the stack of their `R` factors is. The result's `matrices` have only as many rows as
    /// that stack.
    fn qr_in_blocks(&self, height: usize) -> Result<Factors<T, D>> {
        let (axis, [rows, columns]) = (self.rank() - 2, self.matrix_shape()?);
        let count = rows.div_ceil(height);
        let block =
            |number| self.narrowed(axis, number * rows / count..(number + 1) * rows / count);
        let (qs, rs): (Vec<_>, Vec<_>) =
            (0..count).map(|number| block(number).q_and_r()).collect::<Result<_>>()?;
        let mut factors = concat(rs, axis)?.factorize(Method::Qr, None)?;
        let parts = qs.into_iter().enumerate().map(|(number, q)| {
            q.matmul(&factors.floats[0].narrowed(axis, number * columns..(number + 1) * columns))
        });
        factors.floats[0] = concat(parts.collect::<Result<Vec<_>>>()?, axis)?;
        Ok(factors)
    }

    /// QR of matrices that are too wide for one solver call. The leading square block determines
    /// `Q`, and the rest of `R` is `Qᴴ` times the remaining columns.
    fn qr_by_first_columns(&self) -> Result<Factors<T, D>> {
        let (axis, [rows, columns]) = (self.rank() - 1, self.matrix_shape()?);
        let mut factors = self.narrowed(axis, 0..rows).factorize(Method::Qr, None)?;
        let rest = factors.floats[0].adjoint()?.matmul(&self.narrowed(axis, rows..columns))?;
        factors.matrices = concat([factors.matrices, rest], axis)?;
        Ok(factors)
    }

    /// SVD of matrices that are too tall for one solver call. It factorises `R` from a QR instead,
    /// which has the same singular values and right singular vectors.
    fn svd_after_qr(&self, method: Method) -> Result<Factors<T, D>> {
        let (q, r) = self.cast::<T::Double>().q_and_r()?;
        let Factors { matrices, mut floats, integers, status } = r.factorize(method, None)?;
        if let Some(u) = floats.get_mut(1) {
            *u = q.matmul(u)?;
        }
        let floats = floats.iter().map(Tensor::cast).collect();
        Ok(Factors { matrices: matrices.cast(), floats, integers, status })
    }
}
