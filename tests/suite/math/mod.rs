//! Element-wise functions, reductions, statistics and sorts.

mod accuracy;
mod arithmetic;
mod casts;
mod fusion;
mod normalize;
mod ordering;
mod ranges;
mod reductions;
mod rows;
mod scans;
mod selection;
mod shortcuts;
mod statistics;
