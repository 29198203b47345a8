//! Element-wise functions, reductions, statistics and sorts.

mod accuracy;
mod arithmetic;
mod casts;
mod complex;
mod fusion;
mod normalize;
mod ordering;
mod ranges;
mod reductions;
mod rolling;
mod rows;
mod scans;
mod selection;
mod shortcuts;
mod statistics;
