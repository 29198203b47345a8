//! Sorting, selecting and searching.

mod radix;
pub(crate) mod search;
pub(crate) mod sort;
