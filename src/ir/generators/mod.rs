//! Tensors that are computed from their elements' positions: fills, ranges and random numbers.
//!
//! `generator` lists these tensors and emits their instructions. `random` has the Philox generator
//! and the distributions built on it. `draw` has the random tensors that need more than one kernel.

pub(super) mod draw;
pub(super) mod generator;
pub(super) mod random;
