//! Counting and timing what a device does.

pub(super) mod counters;
pub(super) mod kind;
pub(super) mod meter;
