//! Tensors that are computed from their elements' positions: fills, ranges and random numbers.

pub(super) mod draw;
pub(super) mod generator;
pub(super) mod random;
