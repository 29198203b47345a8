//! Dense linear algebra for `f32`, `f64` and their complex types.
//!
//! The last two axes of a tensor are the matrix, and any leading axes are a batch. Every function
//! returns [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a 16-bit float, or if `a`
//! has fewer than two axes.
//!
//! Small matrices and tall ones have strida's own methods, on every device. For others, the host builds on
//! faer and CUDA uses cuSOLVER. **OpenCL has no solver, so it copies those to the host and back**, and
//! the device's metrics count the transfers. On a GPU, most calls wait for the device, to learn whether
//! they failed.
//!
//! Where the sign of a factor is arbitrary, this module fixes it, so that every device returns the
//! same factors.
//!
//! For a complex matrix, read "conjugate transpose" for `ᵀ`, "Hermitian" for "symmetric", and "real and
//! positive" for "positive". Singular values, norms and the eigenvalues of `eigh` are real.
//!
//! ```
//! use strida::{linalg, prelude::*};
//!
//! let a = tensor![[2.0, 0.0], [1.0, 4.0]];
//! assert_eq!(linalg::solve(&a, &tensor![2.0, 9.0])?, tensor![1.0, 2.0]);
//! let error = linalg::inv(&tensor![[1.0, 2.0], [2.0, 4.0]]).unwrap_err();
//! assert!(matches!(error, Error::Singular { pivot: 1, .. }));
//! # Ok::<(), strida::Error>(())
//! ```

mod batch;
mod checks;
mod cholesky;
mod eig;
mod elimination;
mod extended;
mod least_squares;
mod lu;
mod norm;
mod orthogonal;
mod pseudo_inverse;
mod qr;
mod retry;
mod small;
mod spectral;
mod tall;
mod triangular;

pub use self::cholesky::{cholesky, cholesky_solve};
pub use self::eig::{Eig, eig, eigvals};
pub use self::least_squares::{
    Lstsq, RankOptions, lstsq, lstsq_with, matrix_rank, matrix_rank_with, pinv, pinv_with,
};
pub use self::lu::{Lu, LuFactor, Slogdet, det, inv, lu, lu_factor, slogdet, solve};
pub use self::norm::{MatrixNorm, matrix_norm};
pub use self::qr::{Qr, qr};
pub use self::spectral::{Eigh, Svd, eigh, eigvalsh, svd, svdvals};
pub use self::triangular::{TriangularOptions, solve_triangular, solve_triangular_with};
