//! Convolution and correlation, against SciPy and a plain loop.

use strida::prelude::*;
use strida::signal::{self, ConvolveOptions, Method, Mode};

use crate::common::{On, Outcome, assert_close, doubles, message, noise, noisy, vector};
use crate::complex::{C64, assert_near, numbers};
use crate::scipy;

on_every_device!(
    huge_values_leave_distant_results_alone,
    modes_match_scipy,
    batches_of_any_size_match_a_plain_loop,
    values_that_are_not_finite_reach_only_their_own_sums,
    integers_are_exact_and_bad_kernels_are_errors,
);

const METHODS: [Method; 2] = [Method::Direct, Method::Fft];

fn by(method: Method) -> ConvolveOptions {
    ConvolveOptions::new().method(method)
}

fn modes_match_scipy(device: &AnyDevice) -> Outcome {
    fn check<T: Inexact>(x: &On<T>, kernel: &On<T>, case: &str) -> Outcome {
        for (mode, name) in [(Mode::Full, "full"), (Mode::Same, "same"), (Mode::Valid, "valid")] {
            for method in METHODS {
                let found = [
                    signal::convolve_with(x, kernel, mode, by(method))?,
                    signal::correlate_with(x, kernel, mode, by(method))?,
                ];
                for (found, function) in found.iter().zip(["convolve", "correlate"]) {
                    let name = format!("{function} {name} {case}");
                    let expected = scipy::<C64>(&name, x.device());
                    assert_eq!(found.shape(), expected.shape());
                    assert_near(found, &numbers(&expected), 30.0, &format!("{name} by {method:?}"));
                }
            }
        }
        Ok(())
    }
    let (x, z, image) = (
        scipy::<f64>("x", device),
        scipy::<Complex<f32>>("z", device),
        scipy::<f32>("image", device),
    );
    check(&x.slice(s![0])?, &x.slice(s![1, ..4])?, "even")?;
    check(&x.slice(s![0, ..7])?, &x.slice(s![1, ..12])?, "longer")?;
    check(&z, &z.slice(s![..5])?, "complex")?;
    check(&image, &image.slice(s![..2, ..5])?, "image")
}

/// The full convolution of each matrix of a batch.
fn plain(
    x: &[f64],
    [rows, columns]: [usize; 2],
    kernel: &[f64],
    [height, width]: [usize; 2],
) -> Vec<f64> {
    let (down, across) = (rows + height - 1, columns + width - 1);
    let mut sums = vec![0.0; x.len() / (rows * columns) * down * across];
    for (at, x) in x.iter().enumerate() {
        let corner = (at / (rows * columns) * down + at / columns % rows) * across + at % columns;
        for (tap, weight) in kernel.iter().enumerate() {
            sums[corner + tap / width * across + tap % width] += x * weight;
        }
    }
    sums
}

fn batches_of_any_size_match_a_plain_loop(device: &AnyDevice) -> Outcome {
    let cases: [(&[usize], &[usize]); 7] = [
        (&[2, 9001], &[301]),
        (&[3, 70, 33], &[9]),
        (&[1], &[1]),
        (&[30], &[3000]),
        (&[2, 37, 150], &[10, 19]),
        (&[3, 20, 21], &[3, 3]),
        (&[530, 520], &[2, 3]),
    ];
    for (shape, taps) in cases {
        let (x, kernel) = (noisy::<f32>(device, shape, 1).flip(-1)?, noisy::<f32>(device, taps, 2));
        let last_two = |shape: &[usize]| {
            [if taps.len() == 1 { 1 } else { shape[shape.len() - 2] }, shape[shape.len() - 1]]
        };
        let expected = plain(&doubles(&x), last_two(shape), &doubles(&kernel), last_two(taps));
        for method in METHODS {
            let found = signal::convolve_with(&x, &kernel, Mode::Full, by(method))?;
            assert_close(
                &doubles(&found),
                &expected,
                0.0,
                1e-4,
                &format!("{shape:?} with {taps:?} by {method:?}"),
            );
        }
    }
    Ok(())
}

fn values_that_are_not_finite_reach_only_their_own_sums(device: &AnyDevice) -> Outcome {
    let (mut x, mut kernel) = (noise::<f64>(400, 3), noise::<f64>(21, 4));
    (x[3], x[100], x[200], x[210], x[300], kernel[7]) =
        (f64::NAN, f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0);
    for spoilt in [0.5, f64::INFINITY] {
        kernel[2] = spoilt;
        for (shape, taps) in [([1, 400], [1, 21]), ([20, 20], [3, 7])] {
            let expected = plain(&x, shape, &kernel, taps);
            let (x, kernel) =
                (vector(device, &x).reshape(shape)?, vector(device, &kernel).reshape(taps)?);
            for method in METHODS {
                let found = signal::convolve_with(&x, &kernel, Mode::Full, by(method))?;
                assert_close(&found.to_vec()?, &expected, 0.0, 1e-12, &format!("{method:?}"));
            }
        }
    }
    let (huge, halves) = (vector(device, &[3e38_f32; 100]), vector(device, &[0.5_f32; 2]));
    let sums = signal::convolve_with(&huge, &halves, Mode::Valid, by(Method::Fft))?;
    assert_close(
        &doubles(&sums),
        &[3e38; 99],
        1e-5,
        0.0,
        "elements whose transform would overflow",
    );
    let z = vector(device, &x).cast::<C64>();
    let [direct, by_fft] = METHODS.map(|method| {
        signal::correlate_with(&z, &z.slice(s![10..19])?, Mode::Same, by(method))?
            .is_finite()
            .to_vec()
    });
    assert_eq!(direct?, by_fft?);
    Ok(())
}

fn integers_are_exact_and_bad_kernels_are_errors(device: &AnyDevice) -> Outcome {
    let (large, bytes) = (vector(device, &[1_i64 << 60, 1, -1]), vector(device, &[200_u8, 100]));
    assert_eq!(
        signal::convolve(&large, &vector(device, &[1, -3]), Mode::Full)?.to_vec()?,
        [1 << 60, 1 - (3 << 60), -4, 3]
    );
    assert_eq!(signal::correlate(&bytes, &bytes.ones_like(), Mode::Valid)?.to_vec()?, [44]);
    assert!(
        message(signal::convolve_with(&large, &large, Mode::Full, by(Method::Fft)))
            .contains("would round")
    );
    let x = noisy::<f16>(device, &[2, 3, 4], 5);
    assert!(message(signal::convolve(&x, &x, Mode::Full)).contains("rank must be 1 or 2"));
    assert!(
        message(signal::convolve(&x.flatten()?, &x.slice(s![0])?, Mode::Full))
            .contains("higher rank")
    );
    assert!(
        message(signal::convolve(&x, &x.slice(s![0, 0, ..0])?, Mode::Full)).contains("length 0")
    );
    assert!(
        message(signal::convolve(&x, &x.slice(s![0])?.t(), Mode::Valid))
            .contains("within the other")
    );
    assert_eq!(
        signal::convolve(&x.slice(s![..0])?, &x.slice(s![0, 0])?, Mode::Full)?.shape(),
        [0, 3, 7]
    );
    Ok(())
}

fn huge_values_leave_distant_results_alone(device: &AnyDevice) -> Outcome {
    let mut x = Tensor::full([100_000], 1e-9_f32)?;
    x.assign(s![..2], tensor![f32::MAX, f32::NAN])?;
    let kernel = Tensor::full([2048], 1.0 / 2048.0)?.to(device)?;
    let means = signal::convolve_with(&x.to(device)?, &kernel, Mode::Valid, by(Method::Fft))?;
    assert_near(&means.slice(s![50_000..50_100])?, &[1e-9.into(); 100], 30.0, "quiet results");
    Ok(())
}
