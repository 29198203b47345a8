//! Steps that change units. Those of columns skip NaN when they are fitted, and pass it on.

mod normalizer;
mod range;
mod robust;
mod standard;

pub use normalizer::{FittedNormalizer, Normalizer, RowNorm};
pub use range::{FittedMaxAbsScaler, FittedMinMaxScaler, MaxAbsScaler, MinMaxScaler};
pub use robust::{FittedRobustScaler, RobustScaler};
pub use standard::{FittedStandardScaler, StandardScaler};

use crate::dtype::{DType, Float};

/// A spread below this is rounding, as in scikit-learn.
fn least_spread<T: Float>() -> f64 {
    10.0 * if T::DTYPE == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// The spread to divide by: 1 for a constant column.
fn or_one<T: Float>(spread: f64) -> f64 {
    if spread < least_spread::<T>() { 1.0 } else { spread }
}
