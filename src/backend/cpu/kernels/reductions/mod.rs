//! Jobs that combine the elements along an axis.

pub(crate) mod folds;
pub(crate) mod normalize;
mod range;
pub(crate) mod reduce;
pub(crate) mod scan;
