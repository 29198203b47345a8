//! The quick path for batches of small matrices: one job for the whole call.

use crate::backend::Routine;
use crate::base::dtype::Inexact;
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// Gives the results of `routine` if the matrices are small, and those of `general` otherwise.
///
/// If the routine gives up on some matrices, `general` runs too. It reports their errors, or
/// supplies their results. The other matrices keep theirs, so none depends on its neighbours.
pub(super) fn small_or<T: Inexact, D: Device, const N: usize>(
    routine: Routine,
    a: &Tensor<T, D>,
    b: Option<&Tensor<T, D>>,
    general: impl FnOnce() -> Result<[Tensor<T, D>; N]>,
) -> Result<[Tensor<T, D>; N]> {
    let Some((found, has_failed)) = a.core().solve_small(routine, b.map(Tensor::core))? else {
        return general();
    };
    let mut results: [Tensor<T, D>; N] =
        std::array::from_fn(|number| a.wrap(found[number].clone()));
    if has_failed {
        for (result, general) in results.iter_mut().zip(general()?) {
            let own_axes: Vec<usize> = (a.rank() - 2..result.rank()).collect();
            *result = result
                .is_nan()
                .any(Keep(&own_axes[..]))?
                .select(general, &*result)?
                .contiguous()?
                .eval()?;
        }
    }
    Ok(results)
}
