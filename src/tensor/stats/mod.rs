//! Reductions, running totals and statistics.

pub(super) mod histogram;
pub(super) mod moments;
mod nan;
pub(super) mod norm;
pub(super) mod reduce;
pub(super) mod rolling;
pub(super) mod scan;
