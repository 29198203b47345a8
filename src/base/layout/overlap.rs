//! Whether two views of one storage have an element in common.
//!
//! Comparing their spans is not enough: two columns of a matrix interleave, but share nothing. Count
//! the steps of one view up from its lowest element, and those of the other down from its highest.
//! The views meet if these steps, times their strides, can add up to the distance between those two
//! elements. That is a knapsack problem, but the strides of slices differ so much in size that a
//! search from the largest stride has few choices.

use smallvec::SmallVec;

use super::Layout;

/// A search that has tried this many choices gives up, and reports an overlap.
const MAX_CHOICES: usize = 4096;

/// A stride, and the most steps that can be taken with it.
type Term = (usize, usize);

impl Layout {
    /// False only if these two layouts have no storage position in common.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        if self.numel() == 0 || other.numel() == 0 {
            return false;
        }
        let (mine, theirs) = (self.span(), other.span());
        if mine.end <= theirs.start || theirs.end <= mine.start {
            return false;
        }
        let mut terms = SmallVec::<[Term; 8]>::new();
        for (extent, stride) in self.moving_axes().chain(other.moving_axes()) {
            let (stride, steps) = (stride.unsigned_abs(), extent - 1);
            let at = terms.partition_point(|term| term.0 > stride);
            match terms.get_mut(at) {
                _ if stride == 0 => {}
                Some(term) if term.0 == stride => term.1 += steps,
                _ => terms.insert(at, (stride, steps)),
            }
        }
        may_add_up(&terms, theirs.end - 1 - mine.start, &mut { MAX_CHOICES })
    }
}

/// `terms` are sorted from the largest stride to the smallest.
fn may_add_up(terms: &[Term], distance: usize, choices: &mut usize) -> bool {
    let Some((&(stride, steps), rest)) = terms.split_first() else { return distance == 0 };
    let reach: usize = rest.iter().map(|(stride, steps)| stride * steps).sum();
    let fewest = distance.saturating_sub(reach).div_ceil(stride);
    (fewest..=steps.min(distance / stride)).any(|taken| {
        *choices = choices.saturating_sub(1);
        *choices == 0 || may_add_up(rest, distance - taken * stride, choices)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::Layout;
    use crate::base::layout::Loops;

    fn layouts() -> impl Strategy<Value = Layout> {
        (prop::collection::vec((1..6_usize, -12..13_isize), 0..4), 200..230_usize).prop_map(
            |(axes, offset)| {
                let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
                Layout::new(&shape, &strides, offset)
            },
        )
    }

    fn positions(layout: &Layout) -> BTreeSet<isize> {
        let loops = Loops::row_major(layout);
        (0..loops.len()).map(|at| layout.offset() as isize + loops.displacement(0, at)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn overlap_matches_a_list_of_all_positions(a in layouts(), b in layouts()) {
            prop_assert_eq!(a.may_overlap(&b), !positions(&a).is_disjoint(&positions(&b)));
        }
    }
}
