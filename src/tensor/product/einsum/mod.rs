//! Einstein summation, as a sequence of matrix products.
//!
//! `subscripts` gives each axis a label, and `path` chooses the order in which to contract pairs of
//! operands. Each contraction is one batched product, and sums over the labels that neither the
//! remaining operands nor the output use.

mod path;
mod subscripts;

use std::borrow::Borrow;

use self::subscripts::{Label, Labels, Subscripts, set_of};
use crate::base::call::call;
use crate::base::dtype::Number;
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::shape::join::{check_list, listed};

/// Einstein summation: multiplies the operands along axes that share a letter, and sums over the
/// letters that are not in the result.
///
/// The notation is NumPy's. A letter that repeats within an operand takes its diagonal, `...`
/// stands for any other axes, and axes of length 1 broadcast. Without `->`, the result has the axes
/// of `...` and then the letters that occur once, in alphabetical order.
///
/// Operands are multiplied in pairs by [`matmul`](Tensor::matmul). For up to 10 operands, the order
/// that needs the fewest multiplications is used. For more, the cheapest pair is chosen at each
/// step.
///
/// ```
/// # use strida::prelude::*;
/// let (a, x) = (tensor![[1, 2], [3, 4]], tensor![1, -1]);
/// assert_eq!(einsum("ij,jk->ik", [&a, &a])?, a.matmul(&a)?);
/// assert_eq!(einsum("ii", [&a])?.item()?, 5);
/// assert_eq!(einsum("i,...ij,j", [&x, &a, &x])?.item()?, 0);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if `subscripts` is malformed or does
/// not match the number and ranks of the operands, or if one letter labels axes whose extents do
/// not fit.
pub fn einsum<T: Number, D: Device>(
    subscripts: &str,
    operands: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
) -> Result<Tensor<T, D>> {
    let operands = listed(operands);
    call("einsum", &[&operands]).run(|| {
        check_list(&operands)?;
        let shapes: Vec<&[usize]> = operands.iter().map(Tensor::shape).collect();
        let Subscripts { inputs, output, extents } = Subscripts::parse(subscripts, &shapes)?;
        let terms =
            operands.iter().zip(inputs).map(|(tensor, labels)| Term::new(tensor, labels, &extents));
        let mut terms: Vec<Option<Term<T, D>>> =
            terms.map(|term| term.map(Some)).collect::<Result<_>>()?;
        let sets: Vec<Labels> = terms.iter().flatten().map(|term| set_of(&term.labels)).collect();
        for pair in path::pairs(&sets, set_of(&output), &extents) {
            let [left, right] = pair.map(|at| terms[at].take().expect("a term is used once"));
            let needed = terms
                .iter()
                .flatten()
                .fold(set_of(&output), |set, term| set | set_of(&term.labels));
            terms.push(Some(left.times(right, needed)?));
        }
        let last = terms.pop().flatten().expect("one term is left").summed_to(set_of(&output))?;
        last.tensor.permute(last.axes_of(&output))
    })
}

/// A tensor with a distinct label for each axis.
struct Term<T: Number, D: Device> {
    tensor: Tensor<T, D>,
    labels: Vec<Label>,
}

impl<T: Number, D: Device> Term<T, D> {
    /// Takes the diagonals of repeated labels, and drops the axes that broadcast.
    fn new(tensor: &Tensor<T, D>, mut labels: Vec<Label>, extents: &[usize]) -> Result<Self> {
        let mut tensor = tensor.clone();
        for axis in (0..labels.len()).rev() {
            if tensor.shape()[axis] != extents[labels[axis]] {
                tensor = tensor.squeeze(axis)?;
                labels.remove(axis);
            } else if let Some(duplicate) =
                (axis + 1..labels.len()).find(|&later| labels[later] == labels[axis])
            {
                tensor = tensor.diagonal(0, axis, duplicate)?.move_axis(-1, axis)?;
                labels.remove(duplicate);
            }
        }
        Ok(Self { tensor, labels })
    }

    fn axes_of(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn among(&self, set: Labels) -> Vec<Label> {
        self.labels.iter().copied().filter(|label| set >> label & 1 != 0).collect()
    }

    /// Sums over the labels that are not `needed`.
    fn summed_to(self, needed: Labels) -> Result<Self> {
        let axes = self.axes_of(&self.among(!needed));
        if axes.is_empty() {
            return Ok(self);
        }
        Ok(Self { tensor: self.tensor.sum(axes)?.cast(), labels: self.among(needed) })
    }

    fn times(self, other: Self, needed: Labels) -> Result<Self> {
        let common = set_of(&self.labels) & set_of(&other.labels);
        let (left, right) = (self.summed_to(needed | common)?, other.summed_to(needed | common)?);
        let (shared, summed) = (left.among(common & needed), left.among(common & !needed));
        let tensor = left.tensor.contract(
            &right.tensor,
            [&left.axes_of(&shared), &right.axes_of(&shared)],
            [&left.axes_of(&summed), &right.axes_of(&summed)],
        )?;
        Ok(Self { tensor, labels: [shared, left.among(!common), right.among(!common)].concat() })
    }
}
