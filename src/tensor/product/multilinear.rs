//! Products of vectors and tensors other than the matrix product.

use crate::base::call::call;
use crate::base::dtype::Number;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Indices, resolve_axes};
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::shape::join::stack;
use crate::tensor::shape::repeat::with_leading_ones;

impl<T: Number, D: Device> Tensor<T, D> {
    /// The outer product, `result[i, j] = self[i] * other[j]`. Both operands are flattened first,
    /// and the result is pending.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2].outer(&tensor![1, 10])?, tensor![[1, 10], [2, 20]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "ger")]
    pub fn outer(&self, other: &Self) -> Result<Self> {
        call("outer", &[self, other])
            .run(|| self.flatten()?.unsqueeze(1)?.try_mul(other.flatten()?))
    }

    /// The cross products of vectors of length 3 along the last axis. The other axes broadcast.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 0, 0].cross(&tensor![0, 1, 0])?, tensor![0, 0, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if a last axis does not have length 3, or the other axes do not
    /// broadcast.
    pub fn cross(&self, other: &Self) -> Result<Self> {
        call("cross", &[self, other]).run(|| {
            if self.shape().last() != Some(&3) || other.shape().last() != Some(&3) {
                return Err(Error::shapes(
                    self.shape(),
                    other.shape(),
                    "both must end in an axis of length 3",
                ));
            }
            if T::DTYPE.is_half() {
                return self.cast::<f32>().cross(&other.cast())?.cast().eval();
            }
            // Three launches would each write a third of every cache line, which a GPU cannot afford.
            if !self.core.backend().is_host() {
                let product = |by: isize| self.roll([-by], [-1])?.try_mul(other.roll([by], [-1])?);
                return (product(1)? - product(-1)?).contiguous()?.eval();
            }
            let (a, b) = (self.unstack(-1)?, other.unstack(-1)?);
            let component =
                |[i, j]: [usize; 2]| a[i].try_mul(&b[j]).map(|plus| plus - &a[j] * &b[i]);
            stack([component([1, 2])?, component([2, 0])?, component([0, 1])?], -1)
        })
    }

    /// The Kronecker product: a block tensor in which each block is `other` times one element of
    /// this tensor.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 10]].kron(&tensor![[1], [2]])?, tensor![[1, 10], [2, 20]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn kron(&self, other: &Self) -> Result<Self> {
        call("kron", &[self, other]).run(|| {
            let rank = self.rank().max(other.rank());
            let spaced = |factor: &Self, pair: fn(usize) -> [usize; 2]| {
                factor.reshape(
                    with_leading_ones(factor.shape(), rank)
                        .into_iter()
                        .flat_map(pair)
                        .collect::<Vec<_>>(),
                )
            };
            let blocks = spaced(self, |extent| [extent, 1])?
                .try_mul(spaced(other, |extent| [1, extent])?)?;
            blocks.contiguous()?.merge_pairs()
        })
    }

    /// The sum of the diagonal of each matrix in the last two axes.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1_i32, 2], [3, 4]].trace()?.item()?, 5);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor has fewer than two axes.
    pub fn trace(&self) -> Result<Tensor<T::Sum, D>> {
        call("trace", &[self]).run(|| {
            self.matrix_shape()?;
            self.diagonal(0, -2, -1)?.sum(-1)
        })
    }

    /// Contracts `axes` of this tensor with `other_axes` of `other`, as one matrix product. The
    /// result has the remaining axes of this tensor, followed by those of `other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (a, b) = (Tensor::<f32>::ones([2, 3, 4])?, Tensor::ones([4, 5, 3])?);
    /// assert_eq!(a.tensordot(&b, [1, 2], [2, 0])?, Tensor::full([2, 5], 12.0)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if the two lists differ in length, or two paired axes differ in
    /// extent.
    pub fn tensordot(
        &self,
        other: &Self,
        axes: impl Indices,
        other_axes: impl Indices,
    ) -> Result<Self> {
        call("tensordot", &[self, other]).run(|| {
            let axes = resolve_axes(Some(&axes.positions()), self.shape())?;
            let other_axes = resolve_axes(Some(&other_axes.positions()), other.shape())?;
            if self.extents_of(&axes) != other.extents_of(&other_axes) {
                return Err(Error::shapes(self.shape(), other.shape(), "the paired axes differ"));
            }
            self.contract(other, [&[], &[]], [&axes, &other_axes])
        })
    }

    fn extents_of(&self, axes: &[usize]) -> Vec<usize> {
        axes.iter().map(|&axis| self.shape()[axis]).collect()
    }

    /// A batched contraction: `summed` lists the contracted axes of each operand, and `shared`
    /// lists the batch axes. The result has the batch axes, then the remaining axes of this tensor,
    /// then those of `other`.
    pub(super) fn contract(
        &self,
        other: &Self,
        shared: [&[usize]; 2],
        summed: [&[usize]; 2],
    ) -> Result<Self> {
        let matrices = |operand: &Self, side: usize| {
            let is_free =
                |axis: &usize| !shared[side].contains(axis) && !summed[side].contains(axis);
            let free: Dims = (0..operand.rank()).filter(is_free).collect();
            let groups = [shared[side], &free, summed[side]];
            let shape = groups.map(|axes| operand.extents_of(axes).iter().product());
            Ok::<_, Error>((
                operand.permute(groups.concat())?.reshape(shape)?,
                operand.extents_of(&free),
            ))
        };
        let ((left, rows), (right, columns)) = (matrices(self, 0)?, matrices(other, 1)?);
        let right = right.swap_axes(1, 2)?;
        let product = match (left.shape(), right.shape()[2]) {
            ([_, _, 1], _) => left.try_mul(right)?,
            // A batched matrix product would spend a whole tile on each of these dot products.
            (&[batch, 1, depth], 1) if batch > 1 && depth > 0 => {
                self.wrap(left.core.dot_products(&right.core)?)
            }
            _ => left.matmul(&right)?,
        };
        product.reshape([self.extents_of(shared[0]), rows, columns].concat())
    }
}
