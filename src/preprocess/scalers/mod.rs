//! Steps that change units. Those of columns skip NaN when they are fitted, and pass it on.

mod normalizer;
mod range;
mod robust;
mod standard;

pub use self::normalizer::{FittedNormalizer, Normalizer, RowNorm};
pub use self::range::{FittedMaxAbsScaler, FittedMinMaxScaler, MaxAbsScaler, MinMaxScaler};
pub use self::robust::{FittedRobustScaler, RobustScaler};
pub use self::standard::{FittedStandardScaler, StandardScaler};

use crate::base::dtype::{DType, Float};

/// The spread to divide by: 1 for a column whose spread is rounding. That is scikit-learn's bound for
/// values of a `size` from 1 on, and shrinks with smaller ones, which are not constant for being small.
fn or_one<T: Float>(spread: f64, size: f64) -> f64 {
    let epsilon = if T::DTYPE == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    if spread == 0.0 || spread < 10.0 * epsilon * size.min(1.0) { 1.0 } else { spread }
}
