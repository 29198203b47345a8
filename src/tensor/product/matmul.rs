//! Matrix and vector products.

use crate::base::call::call;
use crate::base::dtype::{Number, Scalar};
use crate::base::error::{Error, Result};
use crate::device::{Device, precision_of};
use crate::graph::Core;
use crate::tensor::{Destination, Tensor};

impl<T: Number, D: Device> Tensor<T, D> {
    /// The matrix product, by NumPy's rules: leading axes broadcast, and a vector counts as a row
    /// on the left and as a column on the right.
    ///
    /// Integers wrap, and 16-bit floats are summed in `f32`. An `f32` product uses TF32 only if
    /// this tensor's device handle [allows it](crate::Config::tf32).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let a = tensor![[1, 2], [3, 4]];
    /// assert_eq!(a.matmul(&a.t())?, tensor![[5, 11], [11, 25]]);
    /// assert_eq!(a.matmul(&tensor![1, -1])?, tensor![-1, -1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if an operand has rank 0, the inner extents differ, or the leading
    /// axes do not broadcast.
    #[doc(alias("mm", "bmm", "mv"))]
    #[inline]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        if let Some(product) = self.core.try_matmul_eagerly(&other.core) {
            return Ok(self.wrap(product));
        }
        call("matmul", &[self, other]).run(|| {
            Ok(self.wrap(Core::matmul(&self.core, &other.core, precision_of(&self.device))?))
        })
    }

    /// [`matmul`](Self::matmul) for vectors and matrices only.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].dot(&tensor![3, 4])?.item()?, 11);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if an operand is not a vector or a matrix, or the inner extents
    /// differ.
    #[doc(alias = "vdot")]
    #[inline]
    pub fn dot(&self, other: &Self) -> Result<Self> {
        if let Some(product) = self.core.try_matmul_eagerly(&other.core) {
            return Ok(self.wrap(product));
        }
        call("dot", &[self, other]).run(|| {
            if self.rank() > 2 || other.rank() > 2 {
                return Err(Error::shapes(self.shape(), other.shape(), "batches need `matmul`"));
            }
            self.matmul(other)
        })
    }
}

/// `c = alpha * a * b + beta * c` for matrices. If `beta` is zero, the values in `c` are not read.
///
/// ```
/// # use strida::prelude::*;
/// let mut c = tensor![[100.0]];
/// gemm(2.0, &tensor![[1.0, 2.0]], &tensor![[3.0], [4.0]], 1.0, &mut c)?;
/// assert_eq!(c, tensor![[122.0]]);
///
/// let mut x = Tensor::zeros([2, 2])?;
/// gemm(1.0, &c, &c, 0.0, &mut x.slice_mut(s![1.., ..1])?)?;
/// assert_eq!(x, tensor![[0.0, 0.0], [122.0 * 122.0, 0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::ShapeMismatch`] unless the shapes of `a`, `b` and `c` are `[m, k]`, `[k, n]` and
/// `[m, n]`.
#[doc(alias("addmm", "general_mat_mul"))]
pub fn gemm<T: Number, D: Device>(
    alpha: T,
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    beta: T,
    c: &mut impl Destination<T, D>,
) -> Result<()> {
    call("gemm", &[a, b]).run(|| {
        if !(a.is_matrix() && b.is_matrix()) {
            return Err(Error::shapes(a.shape(), b.shape(), "both must be matrices"));
        }
        let (core, region) = c.target()?;
        core.gemm(
            region,
            Scalar::new(alpha),
            &a.core,
            &b.core,
            Scalar::new(beta),
            precision_of(&a.device),
        )
    })
}

/// `y = alpha * a * x + beta * y` for a matrix `a` and vectors `x` and `y`. If `beta` is zero, the
/// values in `y` are not read.
///
/// ```
/// # use strida::prelude::*;
/// let mut y = tensor![1.0, 1.0];
/// gemv(1.0, &tensor![[1.0, 2.0], [3.0, 4.0]], &tensor![1.0, 0.0], -1.0, &mut y)?;
/// assert_eq!(y, tensor![0.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::ShapeMismatch`] unless the shapes of `a`, `x` and `y` are `[m, n]`, `[n]` and `[m]`.
#[doc(alias("addmv", "general_mat_vec_mul"))]
pub fn gemv<T: Number, D: Device>(
    alpha: T,
    a: &Tensor<T, D>,
    x: &Tensor<T, D>,
    beta: T,
    y: &mut impl Destination<T, D>,
) -> Result<()> {
    call("gemv", &[a, x]).run(|| {
        if !(a.is_matrix() && x.is_vector()) {
            return Err(Error::shapes(a.shape(), x.shape(), "they must be a matrix and a vector"));
        }
        let (core, region) = y.target()?;
        core.gemm(
            region,
            Scalar::new(alpha),
            &a.core,
            &x.core,
            Scalar::new(beta),
            precision_of(&a.device),
        )
    })
}
