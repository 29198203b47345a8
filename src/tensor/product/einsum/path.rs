//! Choosing the order in which `einsum` multiplies its terms.
//!
//! The cost of a product is its number of multiplications. For a few terms, dynamic programming
//! over all subsets finds the cheapest order. For more, a greedy search is used.

use super::subscripts::Labels;

/// The largest number of terms for an exhaustive search. Beyond it, the search would take longer
/// than most products do.
const MAX_SEARCHED: usize = 10;

/// The pairs of terms to multiply, in order. The inputs are numbered from 0, and each product
/// becomes a new term with the next number.
pub(super) fn pairs(terms: &[Labels], output: Labels, extents: &[usize]) -> Vec<[usize; 2]> {
    let size = |labels: Labels| -> f64 {
        let rest = std::iter::successors(Some(labels), |rest| Some(rest & rest.wrapping_sub(1)));
        rest.take_while(|&rest| rest != 0)
            .map(|rest| extents[rest.trailing_zeros() as usize] as f64)
            .product()
    };
    if terms.len() <= MAX_SEARCHED {
        cheapest(terms, output, size)
    } else {
        greedy(terms, output, size)
    }
}

/// Finds the best way to split each subset of the terms in two, from the small subsets up.
fn cheapest(terms: &[Labels], output: Labels, size: impl Fn(Labels) -> f64) -> Vec<[usize; 2]> {
    let all = (1_usize << terms.len()) - 1;
    let mut used = vec![0; all + 1];
    for subset in 1..=all {
        used[subset] = used[subset & (subset - 1)] | terms[subset.trailing_zeros() as usize];
    }
    let kept = |subset: usize| used[subset] & (used[all ^ subset] | output);
    let mut best = vec![(0.0, 0); all + 1];
    for subset in (1..=all).filter(|subset| !subset.is_power_of_two()) {
        let parts = std::iter::successors(Some(subset), |part| Some(part.checked_sub(1)? & subset));
        let splits = parts.filter(|&part| part != 0 && part < subset ^ part).map(|part| {
            let rest = subset ^ part;
            (best[part].0 + best[rest].0 + size(kept(part) | kept(rest)), part)
        });
        best[subset] = splits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("two terms can be split");
    }

    /// Appends the steps of a subset, and returns the number of its product.
    fn unfold(
        subset: usize,
        best: &[(f64, usize)],
        terms: usize,
        steps: &mut Vec<[usize; 2]>,
    ) -> usize {
        if subset.is_power_of_two() {
            return subset.trailing_zeros() as usize;
        }
        let pair =
            [best[subset].1, subset ^ best[subset].1].map(|part| unfold(part, best, terms, steps));
        steps.push(pair);
        terms + steps.len() - 1
    }
    let mut steps = Vec::new();
    unfold(all, &best, terms.len(), &mut steps);
    steps
}

/// At each step, multiplies the cheapest pair that shares a label, or the cheapest of all pairs if
/// none does.
fn greedy(terms: &[Labels], output: Labels, size: impl Fn(Labels) -> f64) -> Vec<[usize; 2]> {
    let mut left: Vec<(usize, Labels)> = terms.iter().copied().enumerate().collect();
    let mut steps = Vec::new();
    loop {
        let cost = |&(a, b): &(usize, usize)| {
            (left[a].1 & left[b].1 == 0, size(left[a].1 | left[b].1).to_bits())
        };
        let pairs = (0..left.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let Some((a, b)) = pairs.min_by_key(cost) else { return steps };
        let (second, first) = (left.remove(b), left.remove(a));
        let needed = left.iter().fold(output, |set, term| set | term.1);
        left.push((terms.len() + steps.len(), (first.1 | second.1) & needed));
        steps.push([first.0, second.0]);
    }
}

#[cfg(test)]
mod tests {
    use super::pairs;

    #[test]
    fn a_chain_is_bracketed_as_the_textbook_does() {
        // Cormen, Leiserson, Rivest and Stein's six matrices: ((0 (1 2)) ((3 4) 5)).
        let chain: Vec<u128> = (0..6).map(|matrix| 0b11 << matrix).collect();
        let steps = pairs(&chain, 0b100_0001, &[30, 35, 15, 5, 10, 20, 25]);
        assert_eq!(steps, [[1, 2], [0, 6], [3, 4], [8, 5], [7, 9]]);
    }

    #[test]
    fn a_long_chain_starts_from_its_vector() {
        let chain: Vec<u128> = (0..12).map(|matrix| 0b11 << matrix).chain([1 << 12]).collect();
        let expected: Vec<[usize; 2]> = (0..12).map(|step| [11 - step, 12 + step]).collect();
        assert_eq!(pairs(&chain, 1, &[100; 13]), expected);
    }
}
