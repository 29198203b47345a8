//! Sorting, and what is built on it.

pub(super) mod quantile;
pub(super) mod sets;
pub(super) mod sort;
