//! Moving elements to and from places that the data decides.
//!
//! `gather` reads at indices, `scatter` and `accumulate` write at indices, and `tally` adds into bins, which
//! `edges` finds. `compact` keeps what a mask selects, and `join` puts tensors side by side.

mod accumulate;
pub(crate) mod compact;
mod edges;
pub(crate) mod gather;
pub(crate) mod join;
pub(crate) mod scatter;
pub(crate) mod tally;
