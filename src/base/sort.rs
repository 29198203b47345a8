//! A stable sort for lists whose sorting is never a program's main work.
//!
//! The standard library compiles its large sort again for each type and comparison. This one sorts
//! positions through a `dyn` comparison, so it is compiled once.

use std::cmp::Ordering;

/// The positions `0..len`, in the order that `compare` gives them.
pub(crate) fn argsort(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// The items, in the order that `compare` gives them.
pub(crate) fn sorted_by<T>(
    items: &[T],
    compare: impl Fn(&T, &T) -> Ordering,
) -> impl Iterator<Item = &T> {
    argsort(items.len(), &|a, b| compare(&items[a], &items[b])).into_iter().map(|at| &items[at])
}
