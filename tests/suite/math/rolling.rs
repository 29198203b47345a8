//! Rolling statistics, against each window reduced by a plain loop.

use strida::prelude::*;

use crate::common::{On, Outcome, assert_close, doubles, message, noise, noisy, vector};
use crate::complex::{assert_near, noisy_complex, numbers};

on_every_device!(
    every_window_matches_a_plain_loop,
    a_bad_element_affects_only_its_windows,
    huge_and_tiny_spreads_are_not_lost,
    other_types_roll_too
);

fn compare<T: Float>(x: &On<T>, window: usize, axis: usize, tolerance: f64) -> Outcome {
    let (rolling, all) = (x.rolling(window, axis)?, doubles(&x.cpu()?.windows(window, axis)?));
    let sum = |run: &[f64]| run.iter().sum::<f64>();
    let variance = |run: &[f64]| {
        let centred: Vec<f64> = run.iter().map(|x| x - run[0]).collect();
        let mean = sum(&centred) / window as f64;
        centred.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / window as f64
    };
    let extreme = |run: &[f64], pick: fn(f64, f64) -> f64| {
        if run.iter().any(|x| x.is_nan()) {
            f64::NAN
        } else {
            run.iter().copied().reduce(pick).unwrap()
        }
    };
    let check = |found: On<T>, plain: &dyn Fn(&[f64]) -> f64, absolute: f64, name: &str| {
        let expected: Vec<f64> =
            all.chunks(window).map(|run| crate::common::to_f64(T::of(plain(run)))).collect();
        assert_close(
            &doubles(&found),
            &expected,
            tolerance,
            absolute,
            &format!("{name} of {window} along {axis}"),
        );
    };
    check(rolling.sum()?, &sum, tolerance * window as f64, "sum");
    check(rolling.mean()?, &|run| sum(run) / window as f64, tolerance, "mean");
    check(rolling.var(0)?, &variance, 0.0, "var");
    check(rolling.std(0)?, &|run| variance(run).sqrt(), 0.0, "std");
    check(rolling.min()?, &|run| extreme(run, f64::min), 0.0, "min");
    check(rolling.max()?, &|run| extreme(run, f64::max), 0.0, "max");
    Ok(())
}

fn every_window_matches_a_plain_loop(device: &AnyDevice) -> Outcome {
    for window in [1, 3, 9, 50, 65, 333, 995, 1000] {
        compare(&noisy::<f64>(device, &[1000], 1), window, 0, 1e-12)?;
    }
    let x = noisy::<f32>(device, &[31, 40, 29], 2);
    for axis in 0..3 {
        compare(&x, 10, axis, 1e-5)?;
    }
    compare(&noisy::<f32>(device, &[90, 5], 3), 70, 0, 1e-5)?;
    compare(&(x.t().flip(0)? + 1e4), 12, 1, 1e-5)?;
    assert_eq!(x.slice(s![..0])?.rolling(10, 1)?.std(1)?.shape(), [0, 31, 29]);
    for window in [0, 41] {
        assert!(
            message(x.rolling(window, -2)).contains("does not fit axis 1 of shape [31, 40, 29]")
        );
    }
    Ok(())
}

fn a_bad_element_affects_only_its_windows(device: &AnyDevice) -> Outcome {
    let mut elements = noise::<f64>(700, 3);
    for (at, bad) in [
        (39, 1e15),
        (100, f64::NAN),
        (199, f64::INFINITY),
        (300, f64::NEG_INFINITY),
        (310, f64::INFINITY),
        (420, -1e30),
    ] {
        elements[at] = bad;
    }
    elements[500..600].fill(0.1);
    let x = vector(device, &elements);
    compare(&x, 20, 0, 1e-12)?;
    compare(&x, 70, 0, 1e-12)?;
    compare(&x.cast::<f32>(), 20, 0, 1e-5)?;
    let huge = vector(device, &[f64::MAX; 152]).rolling(128, 0)?;
    assert!(huge.mean()?.all_close(f64::MAX)?);
    assert_eq!(huge.std(1)?.to_vec()?, [0.0; 25]);
    Ok(())
}

fn huge_and_tiny_spreads_are_not_lost(device: &AnyDevice) -> Outcome {
    // Each run alternates between two values, so its windows' deviation is half their distance.
    let sizes = [1e-300, 1.0, 1.7e308, 1e-170, 1e200, 1e100, 0.0];
    let elements =
        Vec::from_iter((0..60 * sizes.len()).map(|at| sizes[at / 60] * [1.0, -1.0][at % 2]));
    let x = vector(device, &elements);
    let inner = |found: On<f64>| Ok::<_, Error>(doubles(&found.slice(s![7..;60])?));
    assert_close(&inner(x.rolling(40, 0)?.std(0)?)?, &sizes, 1e-14, 0.0, "std");
    assert_close(&inner(x.rolling(40, 0)?.var(0)?)?, &sizes.map(|x| x * x), 1e-14, 0.0, "var");
    let z = Tensor::complex(&x.full_like(1e200), &x)?;
    assert_close(&inner(z.rolling(40, 0)?.std(0)?)?, &sizes, 1e-14, 0.0, "complex std");
    Ok(())
}

fn other_types_roll_too(device: &AnyDevice) -> Outcome {
    let bytes: Vec<u8> = (0..300).map(|at| crate::common::hash(at) as u8).collect();
    let rolling = vector(device, &bytes).rolling(17, 0)?;
    let sums: Vec<u64> =
        bytes.windows(17).map(|run| run.iter().copied().map(u64::from).sum()).collect();
    assert_eq!(rolling.sum()?.to_vec()?, sums);
    assert_eq!(
        rolling.min()?.to_vec()?,
        bytes.windows(17).flat_map(|run| run.iter().min().copied()).collect::<Vec<_>>()
    );
    compare(&noisy::<f16>(device, &[300], 4), 30, 0, 2e-3)?;
    let z = noisy_complex::<Complex<f32>>(device, &[100], 5);
    assert_near(&z.rolling(12, 0)?.mean()?, &numbers(&z.windows(12, 0)?.mean(1)?), 10.0, "mean");
    assert_near(&z.rolling(12, 0)?.var(1)?, &numbers(&z.windows(12, 0)?.var(1, 1)?), 10.0, "var");
    Ok(())
}

#[test]
fn a_large_tensor_rolls_in_parts() -> Outcome {
    for shape in [[1, 17_000_000], [170_000, 100]] {
        let found = Tensor::arange(0, 17_000_000, 1)?.reshape(shape)?.rolling(11, 1)?.max()?;
        assert!(
            found
                .equal(Tensor::arange(0, 17_000_000, 1)?.reshape(shape)?.slice(s![.., 10..])?)?
                .all(..)?
                .item()?
        );
    }
    Ok(())
}
