//! The dense linear algebra that a back end is asked for.

use crate::base::dtype::DType;
use crate::base::layout::Order;
use crate::ir::Address;

/// A factorisation of an `m` by `n` matrix. Each method overwrites the matrix, and may have further
/// outputs. `k` is the smaller of `m` and `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Overwrites the matrix with `L` below the diagonal and `U` on and above it. The outputs are
    /// the row permutation and the number of row swaps. Results after a zero pivot are meaningless.
    Lu,
    /// Overwrites the lower triangle with `L`. A non-zero status is the number of the pivot that
    /// failed, counted from 1.
    Cholesky,
    /// Overwrites the upper triangle with `R`. The output is `Q`.
    Qr,
    /// The outputs are the singular values in descending order, and then `U` and `V` if requested.
    /// Requires `m >= n`.
    Svd { with_vectors: bool },
    /// Reads the lower triangle of a Hermitian matrix. The output is the eigenvalues in ascending
    /// order. If the eigenvectors are requested, they overwrite the matrix.
    Eigh { with_vectors: bool },
    /// The outputs are the complex eigenvalues of any square matrix, and then its eigenvectors if
    /// requested. Only the host has this method.
    Eig { with_vectors: bool },
    /// Solves a system with the job's triangular matrix. The matrix is the right-hand side, and is
    /// overwritten with the solution.
    Substitute { is_lower: bool, has_unit_diagonal: bool },
}

impl Method {
    /// The same method, with vectors requested if it can compute them.
    pub fn with_vectors(self) -> Self {
        match self {
            Self::Svd { .. } => Self::Svd { with_vectors: true },
            Self::Eigh { .. } => Self::Eigh { with_vectors: true },
            other => other,
        }
    }

    /// Whether the method is defined for an `m` by `n` matrix.
    pub fn accepts(self, m: usize, n: usize) -> bool {
        match self {
            Self::Cholesky | Self::Eigh { .. } | Self::Eig { .. } => m == n,
            Self::Svd { .. } => m >= n,
            Self::Lu | Self::Qr | Self::Substitute { .. } => true,
        }
    }

    pub fn has_triangles(self) -> bool {
        matches!(self, Self::Substitute { .. })
    }

    /// The type and shape of each output of one matrix.
    pub fn outputs(self, dtype: DType, m: usize, n: usize) -> Vec<(DType, [usize; 2])> {
        let k = m.min(n);
        match self {
            Self::Lu => vec![(DType::I64, [m, 1]), (DType::I64, [1, 1])],
            Self::Qr => vec![(dtype, [m, k])],
            Self::Svd { with_vectors: true } => {
                vec![(dtype.part(), [k, 1]), (dtype, [m, k]), (dtype, [n, k])]
            }
            Self::Svd { .. } | Self::Eigh { .. } => vec![(dtype.part(), [k, 1])],
            Self::Eig { with_vectors } => [(dtype.complex(), [n, 1]), (dtype.complex(), [n, n])]
                [..1 + usize::from(with_vectors)]
                .to_vec(),
            Self::Cholesky | Self::Substitute { .. } => vec![],
        }
    }
}

/// A batch of matrices of `f32`, `f64` or their complex types. All are dense, one after another, and
/// only triangles can be other than column-major.
#[derive(Clone, Debug)]
pub(crate) struct Factorization {
    pub method: Method,
    pub dtype: DType,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    /// The input matrices, which the job overwrites.
    pub matrices: Address,
    /// For [`Method::Substitute`], the triangular matrices, each `rows` by `rows`.
    pub triangles: Option<Address>,
    /// These are `dtype` and column-major, unless the solver
    /// [reads any triangles](super::capabilities::Solver::reads_any_triangles).
    pub triangle_type: DType,
    pub triangle_order: Order,
    pub outputs: Vec<Address>,
    /// An `i32` for each matrix, initially 0. It is set if a Cholesky pivot fails or an iteration
    /// does not converge.
    pub status: Address,
}
