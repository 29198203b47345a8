//! Counting and timing what a device does.
//!
//! `counters` holds all the statistics of one device, and `counter` is the atomic count that they
//! are made of. `meter` counts and times operations, which `kind` classifies.

mod counter;
pub(super) mod counters;
pub(super) mod kind;
pub(super) mod meter;
