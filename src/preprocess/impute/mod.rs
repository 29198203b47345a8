//! Steps for missing values.

mod imputer;
mod indicator;

pub use self::imputer::{FittedSimpleImputer, ImputeStrategy, SimpleImputer};
pub(super) use self::indicator::Gaps;
pub use self::indicator::{FittedMissingIndicator, MissingIndicator};
