//! Jobs that combine the elements along an axis.
//!
//! `reduce` runs plain reductions, `rows` runs row programs and `scan` running totals. `short`
//! reduces a few elements without a job, and `dense` rows that are in the cache. `stack` holds the states of a reduction under way, `lanes`
//! has the inner loops, and `outputs` writes the results. `folds` and `totals` define the arithmetic
//! of each reducer, and `range` has the scale factors that avoid overflow and underflow.

pub(crate) mod dense;
pub(crate) mod folds;
mod lanes;
mod outputs;
mod range;
pub(crate) mod reduce;
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod short;
mod stack;
mod totals;
