//! Triangles and diagonals of matrices.
//!
//! Offset 0 is the main diagonal. A positive offset lies above it, and a negative offset below.

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Position, check_size};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    /// The extents of the last two axes.
    pub(crate) fn matrix_shape(&self) -> Result<[usize; 2]> {
        let too_few =
            || Error::argument(format!("shape {:?} does not hold matrices", self.shape()));
        self.shape().last_chunk().copied().ok_or_else(too_few)
    }

    /// The index of each column, and for each row, the column in which diagonal `offset` crosses
    /// that row.
    fn columns_and_diagonal(&self, offset: i128) -> Result<[Tensor<i64, D>; 2]> {
        let [rows, columns] = self.matrix_shape()?;
        let offset = offset.clamp(-(rows as i128), columns as i128) as i64;
        Ok([self.index_range(0, columns)?, self.index_range(offset, rows)?.along_axis(0, 2)])
    }

    /// The lower triangle of each matrix: elements above diagonal `offset` become zero. A positive
    /// offset lies above the main diagonal. The result is pending, so it fuses.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].tril(0)?, tensor![[1, 0], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor has fewer than two axes.
    pub fn tril(&self, offset: impl Position) -> Result<Self> {
        call("tril", &[self]).run(|| {
            let [column, diagonal] = self.columns_and_diagonal(offset.widen())?;
            column.less_equal(diagonal)?.select(self, T::default())
        })
    }

    /// The upper triangle of each matrix: elements below diagonal `offset` become zero. A positive
    /// offset lies above the main diagonal. The result is pending, so it fuses.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].triu(1)?, tensor![[0, 2], [0, 0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor has fewer than two axes.
    pub fn triu(&self, offset: impl Position) -> Result<Self> {
        call("triu", &[self]).run(|| {
            let [column, diagonal] = self.columns_and_diagonal(offset.widen())?;
            column.greater_equal(diagonal)?.select(self, T::default())
        })
    }

    /// For a vector, builds the square matrix that has the vector on diagonal `offset`. For a
    /// matrix, returns a view of that diagonal.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let matrix = tensor![1, 2].diag(0)?;
    /// assert_eq!(matrix, tensor![[1, 0], [0, 2]]);
    /// assert_eq!(matrix.diag(0)?, tensor![1, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor is neither a vector nor a matrix.
    #[doc(alias = "from_diag")]
    pub fn diag(&self, offset: impl Position) -> Result<Self> {
        call("diag", &[self]).run(|| match *self.shape() {
            [len] => {
                let shape = [len.saturating_add(offset.widen().unsigned_abs() as usize); 2];
                check_size(&shape)?;
                let mut matrix = Core::filled(
                    self.core.backend(),
                    Layout::row_major(&shape),
                    Scalar::zero(T::DTYPE),
                );
                matrix.write(
                    Some(&matrix.layout.diagonal(offset.widen(), 0, 1)),
                    (&self.core).into(),
                )?;
                Ok(self.wrap(matrix))
            }
            [_, _] => self.diagonal(offset, 0, 1),
            _ => Err(Error::argument(format!(
                "shape {:?} is neither a vector nor a matrix",
                self.shape()
            ))),
        })
    }
}
