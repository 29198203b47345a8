//! Sorting, and what is built on it.

mod interpolate;
pub(super) mod quantile;
pub(super) mod sets;
pub(super) mod sort;
