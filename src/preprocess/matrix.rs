//! Input checks and small helpers that all transformers share.

use crate::backend::same_backend;
use crate::base::dtype::{Element, Float, Real};
use crate::base::error::{Error, Result, UNNAMED};
use crate::device::{Device, backend_of};
pub(super) use crate::table::convert::filled;
use crate::tensor::Tensor;

/// What passes between the steps of a pipeline.
pub(super) type Matrix<T> = Tensor<T, crate::AnyDevice>;

/// Returns the numbers of rows and columns, or an error if `x` is not a matrix.
pub(super) fn extents<T: Element, D: Device>(x: &Tensor<T, D>) -> Result<[usize; 2]> {
    x.shape().try_into().map_err(|_| {
        let advice = "it needs a row for each sample; `unsqueeze(1)` makes a vector one column";
        Error::argument(format!("shape {:?} is not a table's: {advice}", x.shape()))
    })
}

/// Like [`extents`], but also rejects an empty table, which cannot be fitted.
pub(super) fn to_fit<T: Element, D: Device>(x: &Tensor<T, D>) -> Result<[usize; 2]> {
    let extents = extents(x)?;
    if x.is_empty() {
        return Err(Error::argument(format!("there is nothing to learn from shape {extents:?}")));
    }
    Ok(extents)
}

/// Fails unless `x` is a table of `width` columns on `device`.
pub(super) fn check<T: Element, D: Device>(
    x: &Tensor<T, D>,
    width: usize,
    device: &D,
) -> Result<()> {
    if !same_backend(backend_of(x.device()), backend_of(device)) {
        return Err(Error::DeviceMismatch {
            op: UNNAMED,
            left: x.device().to_string(),
            right: device.to_string(),
        });
    }
    match extents(x)? {
        [_, columns] if columns == width => Ok(()),
        _ => Err(Error::argument(format!(
            "shape {:?} does not have the {width} columns that were fitted",
            x.shape()
        ))),
    }
}

/// Fails if `is_bad` is true anywhere. The message names the first such element, followed by `why`.
pub(super) fn reject_unsupported<T: Real, D: Device>(
    x: &Tensor<T, D>,
    is_bad: Tensor<bool, D>,
    why: &str,
) -> Result<()> {
    let Some(at) = is_bad.first_true()? else { return Ok(()) };
    Err(Error::argument(format!("row {}, column {} is {}, {why}", at[0], at[1], x.get(&at)?)))
}

/// Fails if a statistic is infinite. The message names the first such column, followed by `why`.
pub(super) fn refuse_infinite(statistics: &[f64], why: &str) -> Result<()> {
    let column = statistics.iter().position(|value| value.is_infinite());
    column.map_or(Ok(()), |column| Err(Error::argument(format!("column {column} {why}"))))
}

/// Downloads per-column statistics to the host as `f64`.
pub(super) fn downloaded<T: Real, D: Device>(statistics: Result<Tensor<T, D>>) -> Result<Vec<f64>> {
    Ok(statistics?.to_vec()?.into_iter().map(|x| x.to_f64().unwrap_or(f64::NAN)).collect())
}

/// Returns the error that explains why the statistics of `x` are not finite: an infinity, a NaN
/// (unless the step `skips_nan`), or else overflow.
pub(super) fn explain_non_finite<T: Real, D: Device, R>(
    x: &Tensor<T, D>,
    skips_nan: bool,
) -> Result<R> {
    reject_unsupported(x, x.is_inf(), "which cannot be fitted")?;
    if !skips_nan {
        reject_unsupported(x, x.is_nan(), "which cannot be fitted; impute it first")?;
    }
    Err(Error::argument("the table's values are so large that its statistics overflow"))
}

/// Uploads indices and records their upper bound, so that a gather can skip its bounds check.
pub(super) fn indices<D: Device>(
    positions: impl IntoIterator<Item = usize>,
    device: &D,
) -> Result<Tensor<i64, D>> {
    let positions: Vec<i64> = positions.into_iter().map(|position| position as i64).collect();
    let (len, largest) =
        (positions.len(), positions.iter().map(|&position| position as usize).max());
    Tensor::from_vec(positions, [len])?
        .with_index_bound(largest.map_or(0, |largest| largest.saturating_add(1)))
        .to(device)
}

/// Makes a host matrix in which each of `columns` columns becomes the `each` values that `outputs`
/// returns for that column and row.
pub(super) fn looked_up<'a, T: Float>(
    rows: usize,
    columns: usize,
    each: usize,
    outputs: impl Fn(usize, usize) -> &'a [f64] + Sync,
) -> Result<Tensor<T>> {
    filled(rows, columns * each, |start, tile| {
        for (row, slots) in (start..).zip(tile.chunks_exact_mut(columns * each)) {
            for (column, slots) in slots.chunks_exact_mut(each).enumerate() {
                slots
                    .iter_mut()
                    .zip(outputs(column, row))
                    .for_each(|(slot, &value)| *slot = T::of(value));
            }
        }
        Ok(())
    })
}

/// Calls a generic function with `f64` if the table's device supports it, and with `f32` otherwise.
macro_rules! widest {
    ($x:expr, $function:ident $(, $more:expr)*) => {
        if $x.has_f64() { $function::<f64, _, _>($x $(, $more)*) } else { $function::<f32, _, _>($x $(, $more)*) }
    };
}

pub(super) use widest;
