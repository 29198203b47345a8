//! Joining tensors.

use std::borrow::Borrow;

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Position};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

pub(crate) fn listed<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
) -> Vec<Tensor<T, D>> {
    tensors.into_iter().map(|tensor| tensor.borrow().clone()).collect()
}

/// Fails unless there is at least one tensor, and all are on one device.
pub(crate) fn check_list<T: Element, D: Device>(tensors: &[Tensor<T, D>]) -> Result<()> {
    let first = tensors.first().ok_or_else(|| Error::argument("it needs at least one tensor"))?;
    tensors.iter().try_for_each(|tensor| first.check_same_device(tensor))
}

/// Joins tensors along an existing axis.
///
/// ```
/// # use strida::prelude::*;
/// let (a, b) = (tensor![[1, 2]], tensor![[3, 4]]);
/// assert_eq!(concat([&a, &b], 0)?, tensor![[1, 2], [3, 4]]);
/// assert_eq!(concat([&a, &b], -1)?, tensor![[1, 2, 3, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`] if there are no tensors.
/// - [`Error::ShapeMismatch`] if the tensors differ in rank, or on any axis other than `axis`.
#[doc(alias("concatenate", "cat", "hstack", "vstack", "append"))]
pub fn concat<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
    axis: impl Position,
) -> Result<Tensor<T, D>> {
    let tensors = listed(tensors);
    call("concat", &[&tensors]).run(|| {
        check_list(&tensors)?;
        let (first, axis) = (&tensors[0], tensors[0].axis(axis)?);
        let mut shape = Dims::from_slice(first.shape());
        for tensor in &tensors[1..] {
            let agrees = |other: usize| other == axis || tensor.shape()[other] == shape[other];
            if tensor.rank() != first.rank() || !(0..first.rank()).all(agrees) {
                return Err(Error::shapes(
                    first.shape(),
                    tensor.shape(),
                    "they may differ only on the joined axis",
                ));
            }
            shape[axis] = shape[axis].saturating_add(tensor.shape()[axis]);
        }
        joined(&tensors, &shape, axis, false)
    })
}

/// Joins tensors of one shape along a new axis, which becomes the result's axis `axis`.
///
/// ```
/// # use strida::prelude::*;
/// assert_eq!(stack([tensor![1, 2], tensor![3, 4]], 1)?, tensor![[1, 3], [2, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`] if there are no tensors.
/// - [`Error::ShapeMismatch`] if their shapes differ.
pub fn stack<T: Element, D: Device>(
    tensors: impl IntoIterator<Item: Borrow<Tensor<T, D>>>,
    axis: impl Position,
) -> Result<Tensor<T, D>> {
    let tensors = listed(tensors);
    call("stack", &[&tensors]).run(|| {
        check_list(&tensors)?;
        let shape = tensors[0].shape();
        if let Some(odd) = tensors.iter().find(|tensor| tensor.shape() != shape) {
            return Err(Error::shapes(shape, odd.shape(), "they must be equal"));
        }
        let first = tensors[0].unsqueeze(axis)?;
        let (mut shape, axis) = (Dims::from_slice(first.shape()), first.axis(axis)?);
        shape[axis] = tensors.len();
        joined(&tensors, &shape, axis, true)
    })
}

fn joined<T: Element, D: Device>(
    tensors: &[Tensor<T, D>],
    shape: &[usize],
    axis: usize,
    is_new_axis: bool,
) -> Result<Tensor<T, D>> {
    let cores: Vec<&Core> = tensors.iter().map(|tensor| &tensor.core).collect();
    Ok(tensors[0].wrap(Core::join(&cores, shape, axis, is_new_axis)?))
}
