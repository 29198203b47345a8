//! Jobs that combine the elements along an axis.
//!
//! `reduce` runs plain reductions, `rows` runs row programs and `scan` running totals. `short`
//! reduces a few elements without a job, and `dense` rows that are in the cache.
//!
//! `source` gets a reduction's elements, `stack` holds its states, `lanes` and `long` have the inner
//! loops, and `outputs` writes the results. `folds` and `totals` define the arithmetic of each reducer,
//! and `range` has the scale factors that avoid overflow and underflow.

pub(crate) mod dense;
pub(crate) mod folds;
mod lanes;
mod long;
mod outputs;
mod range;
pub(crate) mod reduce;
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod short;
mod source;
mod stack;
mod totals;
