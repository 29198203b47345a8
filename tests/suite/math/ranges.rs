//! Statistics and transformers on values far from zero, near the ends of the range, or beside an outlier.
//! `tests/stress/hard/` draws many more of these kinds.

use strida::datasets::{SplitOptions, train_test_split_with};
use strida::prelude::*;
use strida::preprocess::*;

use crate::common::*;

on_every_device!(
    distances_and_correlations_keep_every_digit,
    partial_products_may_leave_the_range,
    partial_sums_may_leave_the_range,
    moments_hold_at_both_ends_of_the_range,
    a_tiny_column_is_not_a_constant_one,
    a_mean_between_two_floats_is_subtracted_whole,
    halves_are_widened_on_the_way,
    a_tap_without_weight_brings_in_nothing,
);

fn distances_and_correlations_keep_every_digit(device: &AnyDevice) -> Outcome {
    let times = [1.7e9, 1.7e9 + 1.0].map(|time| tensor![[time]].to(device).unwrap());
    assert_eq!(times[0].cdist(&times[1])?.to_vec()?, [1.0]);
    let points = tensor![[3.0_f32, 4.0], [1e30, 0.0], [0.0, 1e-30]].to(device)?;
    assert_eq!(tensor![[0.0, 0.0]].to(device)?.cdist(&points)?.to_vec()?, [5.0, 1e30, 1e-30]);
    let rows = matrix::<f32>(device, [2, 5], |row, k| [1.5e9 + 128.0 * k as f64, k as f64][row]);
    assert_close(&doubles(&rows.corrcoef()?), &[1.0; 4], 1e-6, 0.0, "corrcoef");
    Ok(())
}

fn partial_products_may_leave_the_range(device: &AnyDevice) -> Outcome {
    let x = vector(device, &[2.0_f32, 0.5].repeat(1024));
    assert_eq!(x.prod(..)?.item()?, 1.0);
    // Every running product is in range, but that of a block's middle is not.
    let (up, down) = (scaled(1.0, 100) as f32, scaled(1.0, -100) as f32);
    let x = vector(device, &[down, up, up, down].repeat(5000));
    assert_eq!(x.cumprod(0)?.to_vec()?, [down, 1.0, up, 1.0].repeat(5000));
    // These products vanish, or overflow, for thousands of elements before they come back.
    for (step, len) in [(-100, 700), (-1, 30_000), (100, 9000), (-149, 40)] {
        let exponents = [vec![step; len], vec![-step / 2; 2 * len]].concat();
        let factors = exponents.iter().map(|&exponent| -scaled(1.0, exponent) as f32);
        let mut total = 0;
        let expected = exponents.iter().zip([-1.0, 1.0].repeat(2 * len)).map(|(exponent, sign)| {
            total += exponent;
            scaled(sign, total.clamp(-200, 200)) as f32
        });
        let found = vector(device, &Vec::from_iter(factors)).cumprod(0)?.to_vec()?;
        assert_same(&found, &Vec::from_iter(expected), "cumprod");
    }
    Ok(())
}

fn partial_sums_may_leave_the_range(device: &AnyDevice) -> Outcome {
    let top = scaled(1.0, 127) as f32;
    let x = vector(device, &[-top, top, top, -top].repeat(50_000));
    assert_eq!((x.sum(..)?.item()?, x.abs().mean(..)?.item()?), (0.0, top));
    assert_eq!(x.cumsum(0)?.to_vec()?, [-top, 0.0, top, 0.0].repeat(50_000));
    Ok(())
}

fn moments_hold_at_both_ends_of_the_range(device: &AnyDevice) -> Outcome {
    // Of 1, 2, 3 and 10, the central moments are 12.5, 45 and 348.5.
    let (units, std) = ([1e20, 1.0, 1e-30], 12.5_f64.sqrt());
    let x = matrix::<f32>(device, [3, 4], |row, k| [1.0, 2.0, 3.0, 10.0][k] * units[row]);
    assert_close(&doubles(&x.skew(1)?), &[45.0 / std.powi(3); 3], 1e-5, 0.0, "skew");
    assert_close(&doubles(&x.std(1, 0)?), &units.map(|unit| unit * std), 1e-6, 0.0, "std");
    let scores = [-3.0, -2.0, -1.0, 6.0].map(|gap| gap / std).repeat(3);
    assert_close(&doubles(&x.layer_norm(1, 0.0)?), &scores, 1e-5, 0.0, "layer_norm");
    Ok(())
}

fn a_tiny_column_is_not_a_constant_one(device: &AnyDevice) -> Outcome {
    // The last column's range is past the largest `f32`.
    let x =
        matrix::<f32>(device, [5, 3], |k, column| (k as f64 - 2.0) * [1e-8, 1e-41, 1.5e38][column]);
    let check = |found: Tensor<f32, AnyDevice>, expected: [f64; 5], what| {
        assert_close(&doubles(&found), &expected.map(|z| [z; 3]).concat(), 0.0, 1e-3, what);
    };
    check(RobustScaler::new().fit_transform(&x)?, [-1.0, -0.5, 0.0, 0.5, 1.0], "robust");
    check(MaxAbsScaler::new().fit_transform(&x)?, [-1.0, -0.5, 0.0, 0.5, 1.0], "max abs");
    check(MinMaxScaler::new().fit_transform(&x)?, [0.0, 0.25, 0.5, 0.75, 1.0], "min max");
    let scores = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|k| k / 2_f64.sqrt());
    check(StandardScaler::new().fit_transform(&x)?, scores, "standard");
    check(
        Normalizer::new().fit_transform(&x.t())?.t(),
        scores.map(|z| z / 5_f64.sqrt()),
        "normalizer",
    );
    let bins = KBinsDiscretizer::new().encode(BinEncoding::Ordinal);
    check(bins.fit_transform(&x)?, [0.0, 1.0, 2.0, 3.0, 4.0], "bins");
    Ok(())
}

fn a_mean_between_two_floats_is_subtracted_whole(device: &AnyDevice) -> Outcome {
    let x = matrix::<f32>(device, [4, 1], |k, _| 1.7e9 + 128.0 * k as f64);
    let (fitted, gaps) = (StandardScaler::new().fit(&x)?, [-1.5, -0.5, 0.5, 1.5]);
    let scores = fitted.transform(&x)?;
    assert_close(&doubles(&scores), &gaps.map(|gap| gap / 1.25_f64.sqrt()), 1e-6, 0.0, "scores");
    assert_eq!(doubles(&fitted.inverse_transform(&scores)?), doubles(&x));
    #[cfg(feature = "linalg")]
    assert_eq!(doubles(&Pca::new(1).fit_transform(&x)?), gaps.map(|gap| gap * 128.0));
    Ok(())
}

fn halves_are_widened_on_the_way(device: &AnyDevice) -> Outcome {
    let [a, b] = [300.0, 301.0].map(|y| tensor![300.0, y, 0.0].cast::<f16>().to(device).unwrap());
    assert_eq!(doubles(&a.cross(&b)?), [0.0, 0.0, 300.0]);
    let row = matrix::<f16>(device, [1, 1 << 16], |_, _| 1.5);
    let shares = Normalizer::new().norm(RowNorm::L1).fit_transform(&row)?;
    assert_eq!(doubles(&shares), vec![scaled(1.0, -16); 1 << 16]);
    Ok(())
}

#[test]
fn a_fit_in_pieces_holds_at_both_ends_of_f64() -> Outcome {
    let (x, mut fit) =
        (tensor![[1e-200, -1e308], [3e-200, 1e308]], StandardScaler::new().partial());
    x.chunk(2, 0)?.iter().try_for_each(|row| fit.update(row))?;
    let scores = doubles(&fit.finish(&Cpu)?.transform(&x)?);
    assert_close(&scores, &[-1.0, -1.0, 1.0, 1.0], 1e-14, 0.0, "scores");
    Ok(())
}

#[cfg(feature = "linalg")]
mod components {
    use super::*;

    on_every_device!(pca_keeps_a_faint_direction, pca_holds_at_the_top_of_the_range);

    fn pca_holds_at_the_top_of_the_range(device: &AnyDevice) -> Outcome {
        fn case<T: Float>(device: &AnyDevice, top: f64) -> Outcome {
            // The last row's distance from the mean is past the range, and so is its projection.
            let x = matrix::<T>(device, [4, 2], |row, _| if row < 3 { -top } else { top });
            let fitted = Pca::new(1).whiten(true).fit(&x)?;
            let z = fitted.transform(&x)?;
            assert_close(&doubles(&z), &[-0.5, -0.5, -0.5, 1.5], 3e-3, 0.0, "whitened");
            assert_close(&doubles(&fitted.inverse_transform(&z)?), &doubles(&x), 5e-3, 0.0, "back");
            Ok(())
        }
        case::<f16>(device, 6e4).and(case::<f32>(device, 3e38))?;
        let x = matrix::<f64>(device, [4, 2], |row, _| [-1e308, 1e308][row % 2]);
        assert!(message(Pca::new(1).whiten(true).fit(&x)).contains("too wide"));
        Ok(())
    }

    fn pca_keeps_a_faint_direction(device: &AnyDevice) -> Outcome {
        let x = matrix::<f64>(device, [20, 2], |k, column| {
            (k as f64).sin() + column as f64 * 1e-9 * (3.0 * k as f64).cos()
        });
        let (pca, mut pieces) = (Pca::new(2).whiten(true), Pca::new(2).whiten(true).partial());
        x.chunk(4, 0)?.iter().try_for_each(|rows| pieces.update(rows))?;
        for fitted in [pca.fit(&x)?, pieces.finish(device)?] {
            assert_close(&doubles(&fitted.transform(&x)?.std(0, 1)?), &[1.0; 2], 1e-5, 0.0, "std");
        }
        Ok(())
    }
}

#[test]
fn the_seed_breaks_a_stratified_splits_ties() -> Outcome {
    let (labels, options) = (Tensor::<i64>::arange(0, 20, 1)?, SplitOptions::new().stratify(true));
    let (fours, mut tested) = (&labels % 4, Tensor::<i64>::zeros([4])?);
    for seed in 0..100 {
        tested +=
            train_test_split_with(&labels, &fours, 0.3, seed, options)?.test.targets.bincount(4)?;
    }
    // Each class has one test row, and a second with the chance of a half.
    assert!(tested.iter()?.all(|count| (130..170).contains(count)), "{tested}");
    for share in [0.2, 0.8] {
        let refusal = message(train_test_split_with(&labels, &(&labels % 10), share, 1, options));
        assert!(refusal.contains("4 samples cannot hold all 10 classes"), "{refusal}");
    }
    Ok(())
}

#[test]
fn bins_that_the_type_cannot_tell_apart_are_an_error() {
    assert!(
        message(tensor![10.0_f32, 10.000001].histogram(10))
            .contains("f32 cannot tell their edges apart")
    );
    assert!(tensor![10.0_f64, 10.000001].histogram(10).is_ok());
}

fn a_tap_without_weight_brings_in_nothing(device: &AnyDevice) -> Outcome {
    let row = vector(device, &[1.0, f32::INFINITY, 3.0, 4.0]);
    let expected = [[1.0].as_slice(), &[f32::INFINITY; 4], &[3.25, 3.75, 4.0]].concat();
    assert_eq!(image::resize(&row.reshape([1, 1, 4, 1])?, [1, 8])?.to_vec()?, expected);
    assert_eq!(image::resize(&row.reshape([1, 4, 1, 1])?, [8, 1])?.to_vec()?, expected);
    Ok(())
}

#[test]
fn images_with_their_channels_first_are_an_error() -> Outcome {
    let photos = Tensor::<u8>::zeros([1, 3, 375, 500])?;
    let refusals = [
        message(image::resize(&photos, [224, 224])),
        message(image::center_crop(&photos, [2, 2])),
        message(image::random_flip(&photos, 0.5, &mut Rng::new(1))),
        message(image::normalize::<f32, _>(&photos, &[0.5], &[0.5])),
    ];
    assert!(
        refusals.iter().all(|text| text.contains("[images, channels, height, width]")),
        "{refusals:?}"
    );
    Ok(())
}
