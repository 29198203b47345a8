//! Encoders for categorical columns. NaN counts as a category, and sorts last.
//!
//! What an encoder does with a category depends only on counts and sums. That part of each encoder
//! also serves `named`, where the categories are labels instead of numbers.

mod infrequent;
mod one_hot;
mod ordinal;
mod tally;
mod target;
mod target_sums;

pub use self::one_hot::{DropCategory, FittedOneHotEncoder, OneHotEncoder};
pub use self::ordinal::{FittedOrdinalEncoder, OrdinalEncoder};
pub(super) use self::tally::Tally;
pub use self::target::{FittedTargetEncoder, TargetEncoder};
pub(super) use self::target_sums::{Encodings, TargetSums};

/// A category as it appears in the name of an output.
fn category_name<T: crate::Real>(category: &T) -> String {
    if category.to_f64().is_some_and(f64::is_nan) { "nan".into() } else { category.to_string() }
}
