//! Jobs that combine the elements along an axis.
//!
//! `reduce`, `scan` and `normalize` run the three jobs, and `short` reduces a few elements without a
//! job. `lanes` has the inner loops of both reductions. `folds` defines the arithmetic of each
//! reducer, and `range` has the scale factors that avoid overflow and underflow.

pub(crate) mod folds;
mod lanes;
pub(crate) mod normalize;
mod outputs;
pub(super) mod range;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod short;
