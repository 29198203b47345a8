//! Random whole numbers, orders and picks. The definitions here are a promise to every later release.

use strida::prelude::*;

use super::random::{SEED, long_words, words};
use crate::common::*;
use crate::numpy::*;

on_every_device!(
    whole_numbers_follow_from_the_words,
    binomials_invert_scipys_distribution,
    orders_and_picks_follow_from_the_words,
    floats_keep_their_bits
);

const LEN: usize = 3000;

fn whole_numbers_follow_from_the_words(device: &AnyDevice) -> Outcome {
    let mut rng = Rng::new(SEED);
    let scaled = |word: u64, count: u64| ((u128::from(word) * u128::from(count)) >> 64) as i64;
    let expected: Vec<i8> =
        long_words(0, LEN).into_iter().map(|word| (scaled(word, 256) - 128) as i8).collect();
    assert_same(&rng.integers([LEN], -128, 128)?.to(device)?.to_vec()?, &expected, "bytes");

    let all: Vec<i64> =
        long_words(0, 4).into_iter().map(|word| i64::MIN.wrapping_add_unsigned(word)).collect();
    assert_eq!(Rng::new(SEED).integers::<i64>([4], i64::MIN, 1_usize << 63)?.to_vec()?, all);
    let count = 0xc000_0000_0000_0001_u64;
    let wide = |pair: &[u64]| {
        let [low, high] = [pair[0], pair[1]].map(|word| u128::from(word) * u128::from(count));
        ((high + (low >> 64)) >> 64) as u64 + 5
    };
    let expected: Vec<u64> = long_words(1, 2 * LEN).chunks(2).map(wide).collect();
    assert_same(
        &rng.integers([LEN], 5, count as usize + 5)?.to(device)?.to_vec()?,
        &expected,
        "wide",
    );

    let expected: Vec<bool> = long_words(2, LEN).into_iter().map(|word| word < 1 << 62).collect();
    assert_same(&rng.bernoulli([LEN], 0.25)?.to(device)?.to_vec()?, &expected, "bernoulli");
    assert_eq!(rng.bernoulli([LEN], 1.0)?.to(device)?.to_vec()?, [true; LEN]);
    assert_eq!(rng.bernoulli([LEN], 0.0)?.to(device)?.to_vec()?, [false; LEN]);

    let expected: Vec<f64> = words(5, LEN)
        .into_iter()
        .map(|word| -3.0 * (f64::from(word | 1) / 2_f64.powi(32)).ln())
        .collect();
    assert_close(
        &doubles(&rng.exponential::<f32>([LEN], 3.0)?.to(device)?),
        &expected,
        1e-6,
        3e-7,
        "exponential",
    );
    Ok(())
}

fn binomials_invert_scipys_distribution(device: &AnyDevice) -> Outcome {
    for (n, p) in [(10, 0.3), (1000, 0.999), (1_000_000_000, 0.25), (1_000_000_000_000, 1e-12)] {
        agrees(&format!("binomial_{n}"), Rng::new(7).binomial([24], n, p)?.to(device));
    }
    for (n, p, count) in [(9, 0.0, 0), (9, 1.0, 9), (0, 0.5, 0)] {
        assert_eq!(Rng::new(7).binomial([3], n, p)?.to(device)?.to_vec()?, [count; 3]);
    }
    Ok(())
}

fn order_of(keys: &[impl PartialOrd]) -> Vec<i64> {
    let mut order: Vec<i64> = (0..keys.len() as i64).collect();
    order.sort_by(|&a, &b| keys[a as usize].partial_cmp(&keys[b as usize]).unwrap());
    order
}

fn orders_and_picks_follow_from_the_words(device: &AnyDevice) -> Outcome {
    let (mut rng, mut x) = (Rng::new(SEED), vector(device, &(0..LEN as i64).collect::<Vec<_>>()));
    assert_eq!(rng.permutation(LEN)?.to(device)?.to_vec()?, order_of(&long_words(0, LEN)));
    let distinct = ChoiceOptions::new().replace(false);
    assert!(rng.choice_with(&x, LEN + 1, distinct.clone()).is_err());
    assert_eq!(
        rng.choice_with(&x, 9, distinct.clone())?.to_vec()?,
        order_of(&long_words(1, LEN))[..9]
    );
    let expected: Vec<i64> = long_words(2, 8)
        .into_iter()
        .map(|word| ((u128::from(word) * LEN as u128) >> 64) as i64)
        .collect();
    assert_eq!(rng.choice(&x, 8)?.to_vec()?, expected);

    let (four, weights) = (x.slice(s![..4])?, vector(device, &[1.0, 0.0, 2.0, 1.0]));
    let expected: Vec<i64> =
        long_words(3, 2 * LEN).chunks(2).map(|pair| [0, 2, 2, 3][pair[1] as usize >> 62]).collect();
    assert_eq!(
        rng.choice_with(&four, LEN, ChoiceOptions::new().weights(&weights))?.to_vec()?,
        expected
    );
    let times = long_words(4, 4)
        .into_iter()
        .zip(weights.to_vec()?)
        .map(|(word, weight)| -(word as f64 / 2_f64.powi(64)).ln() / weight);
    let weighted = distinct.weights(&weights);
    assert_eq!(
        rng.choice_with(&four, 3, weighted.clone())?.to_vec()?,
        order_of(&times.collect::<Vec<_>>())[..3]
    );
    let exhausted = message(rng.choice_with(&four, 4, weighted));
    assert_eq!(exhausted, "choice: 4 cannot be picked from 3 possible slices without replacement");
    assert_eq!(
        message(rng.choice_with(&four, 1, ChoiceOptions::new().weights(&-weights))),
        "choice: weight 0 is -1"
    );

    rng.shuffle(&mut x, 0)?;
    assert_eq!(x.to_vec()?, order_of(&long_words(5, LEN)), "failed calls use up nothing");
    Ok(())
}

/// Other tests hold these to their formulas within a tolerance. This one holds their last bits still.
fn floats_keep_their_bits(device: &AnyDevice) -> Outcome {
    fn digest<T: Float>(x: strida::Result<Tensor<T>>, device: &AnyDevice) -> u64 {
        let values = doubles(&x.unwrap().to(device).unwrap());
        values.into_iter().fold(0, |digest, x| hash((digest ^ x.to_bits()) as usize))
    }
    let digests = [
        digest(Rng::new(7).normal::<f32>([LEN], 1.0, 2.0), device),
        digest(Rng::new(7).normal::<f64>([LEN], 1.0, 2.0), device),
        digest(Rng::new(7).exponential::<f32>([LEN], 3.0), device),
        digest(Rng::new(7).exponential::<f64>([LEN], 3.0), device),
    ];
    assert_eq!(
        digests,
        [
            0x29bb_8b4b_98bc_1985,
            0x76c9_ca53_f691_62e2,
            0x2b91_d8f3_c49f_5233,
            0x35e7_4d42_fffa_5cac
        ]
    );
    Ok(())
}

#[test]
fn a_child_is_keyed_by_its_parents_next_block() -> Outcome {
    let mut parent = Rng::new(SEED);
    for call in 0..2 {
        let [key_low, key_high, number_low, number_high] = words(call, 4)[..] else {
            unreachable!()
        };
        let block =
            rand_philox::philox4x32_10([0, 0, number_low, number_high], [key_low, key_high]);
        let expected = block.map(|word| (word >> 8) as f32 / 2_f32.powi(24));
        assert_eq!(parent.spawn().uniform::<f32>([4], 0.0, 1.0)?.to_vec()?, expected);
    }
    let mut streams = [parent.spawn(), parent.spawn(), parent.spawn().spawn(), parent];
    let samples =
        stack(streams.iter_mut().map(|rng| rng.normal::<f64>([100_000], 0.0, 1.0).unwrap()), 0)?;
    let largest = samples.corrcoef()?.triu(1)?.abs().max(..)?.item()?;
    assert!(largest < 4.0 / 100_000_f64.sqrt(), "{largest}");
    Ok(())
}

/// Pearson's test, at about four standard deviations of its statistic.
#[track_caller]
fn assert_fits(outcomes: impl IntoIterator<Item = i64>, chances: &[f64]) {
    let mut counts = vec![0.0; chances.len()];
    outcomes.into_iter().for_each(|outcome| counts[outcome as usize] += 1.0);
    let (total, freedom) = (counts.iter().sum::<f64>(), chances.len() as f64 - 1.0);
    let statistic: f64 = counts
        .iter()
        .zip(chances)
        .map(|(count, p)| (count - total * p).powi(2) / (total * p))
        .sum();
    assert!(statistic < freedom + 4.0 * (2.0 * freedom).sqrt() + 4.0, "{statistic} for {counts:?}");
}

#[test]
fn samples_have_the_right_distribution() -> Outcome {
    let (mut rng, n) = (Rng::new(11), 200_000);
    assert_fits(rng.integers([n], 0, 37)?.to_vec()?, &[1.0 / 37.0; 37]);
    let huge = rng.integers::<u64>([n], 0, 3_usize << 62)?.to_vec()?;
    assert_fits(huge.into_iter().map(|x| ((x >> 62) * 3 + x % 3) as i64), &[1.0 / 9.0; 9]);
    assert_fits(rng.bernoulli([n], 0.03)?.to_vec()?.into_iter().map(i64::from), &[0.97, 0.03]);
    let waits = rng.exponential::<f64>([n], 2.0)?.to_vec()?;
    assert_fits(waits.into_iter().map(|x| ((-x / 2.0).exp() * 50.0) as i64), &[0.02; 50]);
    let ways = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0];
    let chances: Vec<f64> =
        (0..7).map(|k| ways[k as usize] * 0.3_f64.powi(k) * 0.7_f64.powi(6 - k)).collect();
    assert_fits(rng.binomial([n], 6, 0.3)?.to_vec()?, &chances);

    let mut orders = |draw: &mut dyn FnMut(&mut Rng) -> strida::Result<Tensor<i64>>| -> Vec<i64> {
        let number = |picks: Vec<i64>| 2 * picks[0] + picks[1] - i64::from(picks[1] > picks[0]);
        (0..6000).map(|_| number(draw(&mut rng).unwrap().to_vec().unwrap())).collect()
    };
    assert_fits(orders(&mut |rng| rng.permutation(3)), &[1.0 / 6.0; 6]);
    let options = ChoiceOptions::new().weights(&tensor![0.5_f32, 0.3, 0.2]);
    let pairs =
        orders(&mut |rng| rng.choice_with(&tensor![0, 1, 2], 2, options.clone().replace(false)));
    assert_fits(pairs, &[0.3, 0.2, 0.15 / 0.7, 0.06 / 0.7, 0.125, 0.075]);
    assert_fits(rng.choice_with(&tensor![0, 1, 2], n, options)?.to_vec()?, &[0.5, 0.3, 0.2]);
    Ok(())
}

#[test]
fn bounds_may_be_of_any_integer_type() -> Outcome {
    let top = Rng::new(1).integers::<u64>([100], u64::MAX - 1, 1_u128 << 64)?;
    assert_eq!(top.unique()?, tensor![u64::MAX - 1, u64::MAX]);
    let words = Rng::new(SEED).integers::<u64>([4], 0_u8, 1_u128 << 64)?;
    assert_eq!(words.to_vec()?, long_words(0, 4));
    assert!(message(Rng::new(1).integers::<u64>([1], 0_u8, u128::MAX)).contains("not a range"));
    Ok(())
}

#[test]
fn impossible_distributions_are_refused() {
    let mut rng = Rng::new(0);
    assert_eq!(
        message(rng.integers::<u8>([1], 0, 257)),
        "integers: 0 up to 257 is not a range of u8 with something in it"
    );
    assert!(rng.integers::<u8>([1], -1, 3).is_err() && rng.integers::<i32>([1], 3, 3).is_err());
    assert_eq!(message(rng.bernoulli([1], 1.1)), "bernoulli: p must be from 0 to 1, not 1.1");
    assert!(rng.binomial([1], 5, f64::NAN).is_err() && rng.exponential::<f32>([1], -1.0).is_err());
    assert!(message(rng.binomial([1], 1 << 50, 0.5)).contains("past the limits"));
    assert!(
        message(rng.choice(&Tensor::<u8>::zeros([0]).unwrap(), 1))
            .starts_with("choice: 1 cannot be picked from 0")
    );
}
