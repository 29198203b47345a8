//! Random tensors that take a sort or a search, and so cannot be part of a program.

use super::random::PhiloxKey;

/// Like a recipe, it is made on whichever device first needs it. The elements are `i64`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Draw {
    /// The order that sorts the stream's 64-bit words.
    Permutation(PhiloxKey),
    /// For each word, the count whose share of the distribution holds it.
    Binomial { stream: PhiloxKey, trials: u64, chance: f64 },
}

/// The fewest successes that a 64-bit word can give, and the words from which it gives one more.
///
/// The weights spread out from the most likely count by `+ - * /` alone, so every host gets the same.
pub(crate) fn binomial_thresholds(trials: u64, chance: f64) -> (u64, Vec<u64>) {
    const WORDS: f64 = (1_u128 << 64) as f64;
    let (n, odds) = (trials as f64, chance / (1.0 - chance));
    let likeliest = (((n + 1.0) * chance) as u64).min(trials);
    let spread = |ratios: &mut dyn Iterator<Item = f64>| -> Vec<f64> {
        let weights = ratios.scan(1.0, |weight, ratio| {
            *weight *= ratio;
            Some(*weight)
        });
        weights.take_while(|&weight| weight * WORDS >= 1.0).collect()
    };
    // The weight of `k + 1` successes over that of `k`.
    let rise = |k: u64| (n - k as f64) / (k as f64 + 1.0) * odds;
    let below = spread(&mut (0..likeliest).rev().map(|k| 1.0 / rise(k)));
    let above = spread(&mut (likeliest..trials).map(rise));

    let weights = below.iter().rev().chain(&[1.0]).chain(&above);
    let mut sums: Vec<f64> = weights
        .scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        })
        .collect();
    let total = sums.pop().expect("the likeliest count has a weight");
    (likeliest - below.len() as u64, sums.iter().map(|sum| (sum / total * WORDS) as u64).collect())
}
