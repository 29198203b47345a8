//! Random tensors that need a sort or a search, and so cannot be part of a program.

use super::random::PhiloxKey;

/// A random tensor of `i64`. Like a generator, it is computed on whichever device first needs it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Draw {
    /// The permutation that sorts the stream's 64-bit words.
    Permutation(PhiloxKey),
    /// Inverse transform sampling: each word is looked up in the cumulative distribution.
    Binomial { stream: PhiloxKey, trials: u64, chance: f64 },
}

/// Tabulates the cumulative binomial distribution, scaled to 64-bit words. Returns the smallest
/// number of successes that a word can give, and the thresholds at each of which it gives one more.
///
/// The weights are computed outwards from the mode with `+ - * /` alone, so every host gets the
/// same table.
pub(crate) fn binomial_thresholds(trials: u64, chance: f64) -> (u64, Vec<u64>) {
    const WORDS: f64 = (1_u128 << 64) as f64;
    let (n, odds) = (trials as f64, chance / (1.0 - chance));
    let mode = (((n + 1.0) * chance) as u64).min(trials);
    let weights_from = |ratios: &mut dyn Iterator<Item = f64>| -> Vec<f64> {
        let weights = ratios.scan(1.0, |weight, ratio| {
            *weight *= ratio;
            Some(*weight)
        });
        weights.take_while(|&weight| weight * WORDS >= 1.0).collect()
    };
    // The ratio of the weight of `k + 1` successes to the weight of `k` successes.
    let ratio_at = |k: u64| (n - k as f64) / (k as f64 + 1.0) * odds;
    let below = weights_from(&mut (0..mode).rev().map(|k| 1.0 / ratio_at(k)));
    let above = weights_from(&mut (mode..trials).map(ratio_at));

    let weights = below.iter().rev().chain(&[1.0]).chain(&above);
    let mut sums: Vec<f64> = weights
        .scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        })
        .collect();
    let total = sums.pop().expect("the likeliest count has a weight");
    (mode - below.len() as u64, sums.iter().map(|sum| (sum / total * WORDS) as u64).collect())
}
