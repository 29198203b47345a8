//! Counting and timing what a device does.

mod counter;
pub(super) mod counters;
pub(super) mod kind;
pub(super) mod meter;
