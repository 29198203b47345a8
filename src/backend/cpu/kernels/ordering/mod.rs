//! Sorting, selecting and searching.
//!
//! `sort` runs the sort and k-th element jobs, `search` runs the search job, and `radix` is the
//! radix sort that both use. `first` takes the sorts that keep only a few elements.

mod first;
mod radix;
pub(crate) mod search;
pub(crate) mod sort;
