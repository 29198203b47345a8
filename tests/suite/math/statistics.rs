//! Quantiles, moments, norms and closeness.

use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    quantiles_as_numpy_has_them,
    long_rows_are_selected_from,
    moments_as_scipy_has_them,
    norms_and_distances_as_scipy_has_them,
    extremes_do_not_overflow,
    closeness,
);

fn quantiles_as_numpy_has_them(device: &AnyDevice) -> Outcome {
    let (x, holed) = (input::<f64>(device, "table"), input::<f64>(device, "holed"));
    agrees("median", x.median(1));
    agrees("median_holed", holed.median(0));
    agrees("quantiles", x.quantiles(&[0.0, 0.3, 0.95, 1.0], Keep([0, 2])));
    agrees("nan_median", holed.t().nan_median([1, 2]));
    agrees("nan_quantile", holed.nan_quantile(0.7, 2));
    assert_same(&x.slice(s![.., ..0, 0])?.median(1)?.to_vec()?, &[f64::NAN; 3], "no elements");
    assert_eq!(Tensor::scalar(2.0).to(device)?.median(..)?.item()?, 2.0);
    assert_eq!(message(x.quantile(1.5, 0)), "quantile: q must be from 0 to 1, not 1.5");
    assert!(x.nan_quantiles(&[f64::NAN], 0).is_err());
    Ok(())
}

fn long_rows_are_selected_from(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let (rows, qs) = (70_002, [0.0, 0.001, 0.5, 0.77, 1.0]);
        // One column is spread out, one is all ties, and one is mostly NaN.
        let element =
            |(at, x): (usize, f64)| [x, x.round(), if x > 0.5 { x } else { f64::NAN }][at % 3];
        let values: Vec<T> =
            noise(3 * rows, 1).into_iter().enumerate().map(element).map(T::of).collect();
        let found = doubles(&vector(device, &values).reshape([rows, 3])?.nan_quantiles(&qs, 0)?);
        let expected = (0..found.len()).map(|at| {
            let mut column: Vec<f64> = values[at % 3..]
                .iter()
                .step_by(3)
                .map(|&x| to_f64(x))
                .filter(|x| !x.is_nan())
                .collect();
            column.sort_by(f64::total_cmp);
            let spot = qs[at / 3] * (column.len() - 1) as f64;
            let (low, high) = (column[spot.floor() as usize], column[spot.ceil() as usize]);
            low + (high - low) * spot.fract()
        });
        assert_close(
            &found,
            &expected.collect::<Vec<_>>(),
            2.0 * to_f64(T::epsilon()),
            1e-17,
            "quantiles",
        );
        Ok(())
    }
    for_types!(case(device) for f32, f64);
    Ok(())
}

fn moments_as_scipy_has_them(device: &AnyDevice) -> Outcome {
    let x = input::<f64>(device, "table");
    let matrix = x.slice(s![0])?;
    agrees("average", x.average(&input(device, "weights").abs(), 1));
    agrees("average_all", x.average(&x.abs(), ..));
    agrees("cov", matrix.cov(1));
    agrees("cov", x.cov(1)?.slice(s![0]));
    agrees("cov_columns", matrix.t().cov(0));
    agrees("cov_vector", matrix.slice(s![0])?.cov(1));
    agrees("corrcoef", matrix.corrcoef());
    agrees("skew", x.skew(2));
    agrees("kurtosis", x.kurtosis(2));
    assert!(message(x.average(&matrix.t(), 1)).starts_with("average: shapes [5, 4] and [3, 4, 5]"));
    Ok(())
}

#[test]
fn narrow_types_keep_their_digits() -> Outcome {
    let x = input::<f16>(&AnyDevice::Cpu, "table");
    agrees("median", x.median(1));
    agrees("skew", (&x * f16::of(1024.0)).skew(2));
    agrees("kurtosis", (&x * f16::of(1024.0)).kurtosis(2));
    agrees("corrcoef", (&x * f16::of(1024.0)).slice(s![0])?.corrcoef());
    agrees("norm_2", (&x * f16::of(1024.0)).norm(2).map(|norm| norm / f16::of(1024.0)));
    // A mean that dwarfs the spread. SciPy's skewness of 1, 2, 3, 6 and NumPy's variance.
    let far = tensor![3_000_001.0_f32, 3_000_002.0, 3_000_003.0, 3_000_006.0];
    assert_close(
        &doubles(&stack([far.skew(0)?, far.cov(0)?], 0)?),
        &[0.687_243_193, 3.5],
        1e-6,
        0.0,
        "far",
    );
    let vast = tensor![[1e20_f32, 2e20, 3e20], [3e20, 1e20, 2e20]];
    assert_close(&doubles(&vast.corrcoef()?), &[1.0, -0.5, -0.5, 1.0], 1e-6, 0.0, "corrcoef");
    assert_close(&doubles(&vast.cdist(&vast)?)[..2], &[0.0, 6e40_f64.sqrt()], 1e-6, 0.0, "cdist");
    assert!(tensor![0.1_f32, 0.1, 0.1].skew(0)?.item()?.is_nan());
    Ok(())
}

fn norms_and_distances_as_scipy_has_them(device: &AnyDevice) -> Outcome {
    let x = input::<f32>(device, "table");
    for p in [0.0, 1.0, 2.0, 3.0, -1.5, f64::INFINITY, f64::NEG_INFINITY] {
        agrees(&format!("norm_{p}"), x.vector_norm(p, 2));
    }
    let metrics = [
        ("euclidean", Metric::Euclidean),
        ("sqeuclidean", Metric::SquaredEuclidean),
        ("cityblock", Metric::Manhattan),
        ("chebyshev", Metric::Chebyshev),
        ("cosine", Metric::Cosine),
    ];
    for (name, metric) in metrics {
        agrees(name, x.slice(s![0])?.cdist_with(&x.slice(s![1, ..3])?, metric));
    }
    assert_eq!(x.slice(s![.., .., ..0])?.norm([1, 2])?.to_vec()?, [0.0; 3]);
    assert!(message(x.cdist(&x.t())).starts_with("cdist: shapes [3, 4, 5] and [5, 4, 3]"));
    Ok(())
}

fn extremes_do_not_overflow(device: &AnyDevice) -> Outcome {
    let (inf, most) = (f32::INFINITY, f32::MAX);
    let x = tensor![[3e30, 4e30], [3e-30, -4e-30], [inf, 1.0], [0.0, 0.0], [f32::NAN, 1.0]]
        .to(device)?;
    assert_close(
        &doubles(&x.norm(1)?),
        &[5e30, 5e-30, inf.into(), 0.0, f64::NAN],
        1e-6,
        0.0,
        "norm",
    );
    let x = tensor![[most, most], [-most, most], [inf, inf], [1.0, inf], [-inf, inf]].to(device)?;
    assert_same(&x.median(1)?.to_vec()?, &[most, 0.0, inf, inf, f32::NAN], "median");
    assert_same(&x.quantile(0.0, 1)?.to_vec()?, &[most, -most, inf, 1.0, -inf], "least");
    Ok(())
}

fn closeness(device: &AnyDevice) -> Outcome {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let a = vector(device, &[1.0, 1.0, 1e-9, inf, inf, 1.0, nan]);
    let b = vector(device, &[1.000_009, 1.000_011, 0.0, inf, -inf, inf, nan]);
    assert_eq!(a.is_close(&b)?.to_vec()?, [true, false, true, true, false, false, false]);
    let options = CloseOptions::new().rtol(1e-4).atol(0.0).equal_nan(true);
    assert_eq!(
        a.is_close_with(&b, options)?.to_vec()?,
        [true, true, false, true, false, false, true]
    );
    assert!(a.all_close_with(&a, options)? && !a.all_close(&a)?);
    assert!(message(a.all_close(b.slice(s![1..])?)).starts_with("all_close: shapes [7] and [6]"));
    Ok(())
}
