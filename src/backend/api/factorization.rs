//! The dense linear algebra that a back end is asked for.

use smallvec::{SmallVec, smallvec};

use crate::base::dtype::DType;
use crate::ir::Address;

/// What becomes of each `m` by `n` matrix, and what its outputs are. `k` is the smaller extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Becomes `L` below the diagonal and `U` from there on. Gives the order of its rows, and the
    /// number of swaps that led there. Whatever follows a zero pivot is meaningless.
    Lu,
    /// Its lower triangle becomes `L`. A status other than 0 is the failed pivot, counted from 1.
    Cholesky,
    /// Its upper triangle becomes `R`. Gives `Q`.
    Qr,
    /// Gives the singular values, falling, and then `U` and `V`. It needs `m >= n`.
    Svd { with_vectors: bool },
    /// Gives the eigenvalues of its lower triangle, rising, and becomes the eigenvectors.
    Eigh { with_vectors: bool },
    /// Becomes the solution of a system with the job's triangle, whose right side it is.
    Substitute { is_lower: bool, has_unit_diagonal: bool },
}

impl Method {
    /// The same, with vectors if it can give them.
    pub fn with_vectors(self) -> Self {
        match self {
            Self::Svd { .. } => Self::Svd { with_vectors: true },
            Self::Eigh { .. } => Self::Eigh { with_vectors: true },
            other => other,
        }
    }

    /// The type and shape of each output of one matrix.
    pub fn outputs(self, dtype: DType, m: usize, n: usize) -> SmallVec<[(DType, [usize; 2]); 3]> {
        let k = m.min(n);
        match self {
            Self::Lu => smallvec![(DType::I64, [m, 1]), (DType::I64, [1, 1])],
            Self::Qr => smallvec![(dtype, [m, k])],
            Self::Svd { with_vectors: true } => {
                smallvec![(dtype, [k, 1]), (dtype, [m, k]), (dtype, [n, k])]
            }
            Self::Svd { .. } | Self::Eigh { .. } => smallvec![(dtype, [k, 1])],
            Self::Cholesky | Self::Substitute { .. } => smallvec![],
        }
    }
}

/// A batch of `f32` or `f64` matrices. All are dense and column-major, one after another.
#[derive(Clone, Debug)]
pub(crate) struct Factorization {
    pub method: Method,
    pub dtype: DType,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    /// They are overwritten.
    pub matrices: Address,
    /// For [`Method::Substitute`], square matrices with as many rows.
    pub triangles: Option<Address>,
    pub outputs: SmallVec<[Address; 3]>,
    /// An `i32` for each matrix, 0 at first. Iterations that fail to converge set it too.
    pub status: Address,
}
