//! Steps that rescale columns or rows. The column scalers ignore NaN when fitting, and keep NaN
//! when transforming.

mod normalizer;
mod power;
mod quantile;
mod range;
mod robust;
mod standard;
mod wide;

pub use self::normalizer::{FittedNormalizer, Normalizer, RowNorm};
pub use self::power::{FittedPowerTransformer, PowerMethod, PowerTransformer};
pub use self::quantile::{FittedQuantileTransformer, OutputDistribution, QuantileTransformer};
pub use self::range::{FittedMaxAbsScaler, FittedMinMaxScaler, MaxAbsScaler, MinMaxScaler};
pub use self::robust::{FittedRobustScaler, RobustScaler};
pub use self::standard::{FittedStandardScaler, StandardScaler};

use crate::base::dtype::{DType, Float};

/// Returns `spread`, or 1 if the spread is no more than rounding error.
///
/// `size` is the magnitude of the column's values. For a size of 1 or more, the threshold is
/// scikit-learn's. Below 1 it shrinks with the size, so that small values are not mistaken for a
/// constant column.
fn or_one<T: Float>(spread: f64, size: f64) -> f64 {
    let epsilon = if T::DTYPE == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    if spread == 0.0 || spread < 10.0 * epsilon * size.min(1.0) { 1.0 } else { spread }
}
