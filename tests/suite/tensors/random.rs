//! Random tensors: the published generator, the right distributions, and the same bits everywhere.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use strida::prelude::*;

use crate::common::*;

on_every_device!(
    uniform_bits_are_philox,
    normals_are_box_muller_of_those_bits,
    every_device_and_view_gives_the_hosts_bits,
    uniform_never_reaches_its_upper_bound
);

pub const SEED: u64 = 0x0123_4567_89ab_cdef;

/// The words of the tensor that a generator gives on its call number `call`.
pub fn words(call: u32, len: usize) -> Vec<u32> {
    let key = [SEED as u32, (SEED >> 32) as u32];
    (0..len as u32 / 4)
        .flat_map(|block| rand_philox::philox4x32_10([block, 0, call, 0], key))
        .collect()
}

pub fn long_words(call: u32, len: usize) -> Vec<u64> {
    words(call, 2 * len)
        .chunks(2)
        .map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32)
        .collect()
}

fn uniform_bits_are_philox(device: &AnyDevice) -> Outcome {
    // The first known answer in Random123's kat_vectors: a zero counter and a zero key.
    let known = [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
        .map(|word| (word >> 8) as f32 / 2_f32.powi(24));
    assert_eq!(Rng::new(0).uniform::<f32>([4], 0.0, 1.0)?.to(device)?.to_vec()?, known);

    let mut rng = Rng::new(SEED);
    let expected: Vec<f32> =
        words(0, 4000).into_iter().map(|word| (word >> 8) as f32 / 2_f32.powi(24)).collect();
    assert_same(&rng.uniform([4000], 0.0, 1.0)?.to(device)?.to_vec()?, &expected, "f32");
    assert!(rng.normal::<f32>([4], 0.0, -1.0).is_err());
    let expected: Vec<f64> = long_words(1, 4000)
        .into_iter()
        .map(|word| (word >> 11) as f64 / 2_f64.powi(53) * 8.0 - 3.0)
        .collect();
    assert_same(
        &rng.uniform([40, 100], -3.0, 5.0)?.to(device)?.to_vec()?,
        &expected,
        "f64, after a failed call",
    );
    Ok(())
}

fn normals_are_box_muller_of_those_bits(device: &AnyDevice) -> Outcome {
    let point = |unit: f64, turn: f64, low_bits: u64| {
        let (radius, (sin, cos)) = ((-2.0 * unit.ln()).sqrt(), (turn * FRAC_PI_2).sin_cos());
        let cos = if low_bits & 2 == 0 { cos } else { -cos };
        if low_bits & 1 == 0 { [radius * cos, radius * sin] } else { [radius * sin, radius * cos] }
    };
    let single = |pair: &[u32]| {
        point(
            f64::from((pair[0] | 1) as f32) / 2_f64.powi(32),
            f64::from((pair[1] | 3) as i32) / 2_f64.powi(32),
            pair[1].into(),
        )
    };
    let expected: Vec<f64> = words(0, 20_000).chunks(2).flat_map(single).collect();
    assert_close(
        &doubles(&Rng::new(SEED).normal::<f32>([20_000], 0.0, 1.0)?.to(device)?),
        &expected,
        5e-7,
        0.0,
        "f32",
    );
    let double = |pair: &[u64]| {
        point(
            (pair[0] | 1) as f64 / 2_f64.powi(64),
            (pair[1] | 3) as i64 as f64 / 2_f64.powi(64),
            pair[1],
        )
    };
    let expected: Vec<f64> = long_words(0, 20_000).chunks(2).flat_map(double).collect();
    assert_close(
        &doubles(&Rng::new(SEED).normal::<f64>([20_000], 0.0, 1.0)?.to(device)?),
        &expected,
        1e-15,
        0.0,
        "f64",
    );
    Ok(())
}

fn every_device_and_view_gives_the_hosts_bits(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let draws: [fn() -> strida::Result<Tensor<T>>; 2] = [
            || Rng::new(3).normal([301, 203], 1.5, 0.3),
            || Rng::new(4).uniform([301, 203], -0.1, 7.0),
        ];
        for draw in draws {
            let stored = draw()?.eval()?;
            assert_same(&draw()?.to(device)?.to_vec()?, &stored.to_vec()?, "whole");
            let region = s![1..;3, ..;-1];
            assert_same(
                &draw()?.to(device)?.slice(region)?.to_vec()?,
                &stored.slice(region)?.to_vec()?,
                "view",
            );
        }
        Ok(())
    }
    for_types!(case(device) for floats);
    Ok(())
}

fn uniform_never_reaches_its_upper_bound(device: &AnyDevice) -> Outcome {
    let ends = |x: Vec<f64>| {
        (x.iter().copied().fold(f64::MAX, f64::min), x.iter().copied().fold(f64::MIN, f64::max))
    };
    let mut rng = Rng::new(1);
    assert_eq!(
        ends(doubles(&rng.uniform::<f16>([200_000], 0.0, 1.0)?.to(device)?)).1,
        0.99951171875
    );
    assert_eq!(ends(doubles(&rng.uniform::<bf16>([200_000], 0.0, 1.0)?.to(device)?)).1, 0.99609375);
    assert_eq!(
        ends(doubles(&rng.uniform::<f32>([1000], 16_777_216.0, 16_777_220.0)?.to(device)?)),
        (16_777_216.0, 16_777_218.0)
    );
    assert_eq!(
        ends(doubles(&rng.uniform::<bf16>([1000], -259.0, -250.0)?.to(device)?)),
        (-258.0, -251.0)
    );
    assert_eq!(ends(doubles(&rng.uniform::<f32>([10], 2.0, 2.0)?.to(device)?)), (2.0, 2.0));
    Ok(())
}

/// Kolmogorov and Smirnov's test at the 0.1% level, and no correlation between neighbours or calls.
#[test]
fn samples_have_the_right_distribution() -> Outcome {
    const N: usize = 400_000;
    let normal_cdf = |x: f64| libm::erfc(-(x - 2.0) / 3.0 * FRAC_1_SQRT_2) / 2.0;
    let mut rng = Rng::new(11);
    let samples = [
        doubles(&rng.uniform::<f32>([N], 0.0, 1.0)?),
        doubles(&rng.uniform::<f64>([N], 0.0, 1.0)?),
        doubles(&rng.normal::<f32>([N], 2.0, 3.0)?).into_iter().map(normal_cdf).collect(),
        doubles(&rng.normal::<f64>([N], 2.0, 3.0)?).into_iter().map(normal_cdf).collect(),
    ];
    let correlation = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).map(|(a, b)| 12.0 * (a - 0.5) * (b - 0.5)).sum::<f64>() / (N as f64).sqrt()
    };
    for (number, sample) in samples.iter().enumerate() {
        assert!(
            correlation(sample, &sample[1..]).abs() < 4.0
                && correlation(sample, &samples[(number + 1) % 4]).abs() < 4.0
        );
        let mut sorted = sample.clone();
        sorted.sort_by(f64::total_cmp);
        let distance = sorted
            .iter()
            .enumerate()
            .map(|(rank, x)| (x - rank as f64 / N as f64).abs())
            .fold(0.0, f64::max);
        assert!(
            distance * (N as f64).sqrt() < 1.95,
            "sample {number} is {distance} from its distribution"
        );
    }
    Ok(())
}
