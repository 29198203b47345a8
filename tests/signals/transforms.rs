//! Fourier transforms, against the sums that define them.

use std::f64::consts::TAU;

use strida::fft::{self, FftOptions, Norm};
use strida::prelude::*;

use crate::common::{On, Outcome, assert_same, message};
use crate::complex::{C64, assert_near, noisy_complex, numbers};

on_every_device!(
    any_length_matches_the_plain_sum,
    any_axes_of_any_layout_match_the_plain_sum,
    a_matrix_comes_out_as_on_the_host,
    long_transforms_match_the_plain_sum,
    options_follow_numpy,
    every_path_scales_exactly_once,
    bad_lengths_are_errors_and_the_device_lives_on,
);

fn bin(line: impl Iterator<Item = C64>, k: usize, n: usize) -> C64 {
    line.enumerate().map(|(j, x)| x * C64::cis(-TAU * (j * k % n) as f64 / n as f64)).sum()
}

fn plain<T: Inexact>(x: &On<T>, axes: &[usize]) -> Tensor<C64> {
    let mut all = numbers(x);
    for &axis in axes {
        let (n, inner) = (x.shape()[axis], x.shape()[axis + 1..].iter().product::<usize>());
        let of = |at: usize| {
            bin((0..n).map(|j| all[at - at / inner % n * inner + j * inner]), at / inner % n, n)
        };
        all = (0..all.len()).map(of).collect();
    }
    Tensor::from_vec(all, x.shape()).unwrap()
}

fn check<T: ComplexPart>(z: &On<Complex<T>>, x: &On<T>, axes: &[usize]) -> Outcome {
    let (before, what) = (z.to_vec()?, &format!("axes {axes:?} of {:?}", z.layout()));
    let (spectrum, last) = (fft::fftn(z, axes)?, axes[axes.len() - 1]);
    assert_near(&spectrum, &numbers(&plain(z, axes)), 60.0, what);
    assert_near(
        &fft::ifftn(&spectrum, axes)?,
        &before.iter().map(|z| numbers(&Tensor::scalar(*z))[0]).collect::<Vec<_>>(),
        60.0,
        what,
    );
    assert_same(&z.to_vec()?, &before, "the input");

    let (half, n) = (fft::rfftn(x, axes)?.eval()?, x.shape()[last]);
    let (held, whole) = (half.to_vec()?, plain(x, axes));
    assert_near(&half, &numbers(&whole.split([n / 2 + 1], last)?[0]), 60.0, what);
    assert_near(&fft::irfftn(&half, n, axes)?, &numbers(x), 60.0, what);
    assert_same(&half.to_vec()?, &held, "the input of an inverse");
    Ok(())
}

fn any_length_matches_the_plain_sum(device: &AnyDevice) -> Outcome {
    for n in [1, 2, 3, 4, 6, 8, 30, 131, 400, 1009] {
        check::<f32>(&noisy_complex(device, &[3, n], 1), &noisy_complex(device, &[3, n], 2), &[1])?;
        check::<f64>(&noisy_complex(device, &[n], 1), &noisy_complex(device, &[n], 2), &[0])?;
    }
    Ok(())
}

fn any_axes_of_any_layout_match_the_plain_sum(device: &AnyDevice) -> Outcome {
    fn views<T: Element>(x: On<T>) -> strida::Result<[On<T>; 5]> {
        Ok([
            x.slice(s![1..])?,
            x.t(),
            x.permute([1, 0, 3, 2])?.flip(1)?,
            x.slice(s![.., ..1, ..;2])?.broadcast_to([3, 4, 4, 9])?,
            x.slice(s![.., ..1])?,
        ])
    }
    let shape = [3, 5, 7, 9];
    for (z, x) in views(noisy_complex::<Complex<f32>>(device, &shape, 3))?
        .iter()
        .zip(views(noisy_complex(device, &shape, 4))?)
    {
        for axes in [&[0][..], &[1], &[3], &[2, 3], &[3, 1], &[0, 1], &[0, 1, 2, 3]] {
            check(z, &x, axes)?;
        }
    }
    Ok(())
}

fn a_matrix_comes_out_as_on_the_host(device: &AnyDevice) -> Outcome {
    fn views<T: Element>(x: On<T>) -> strida::Result<[On<T>; 3]> {
        Ok([x.t(), x.slice(s![..;2, ..])?.flip(1)?, x])
    }
    fn strides<D: Device>(z: &Tensor<C64, D>, axes: &[usize]) -> strida::Result<[Vec<isize>; 3]> {
        let half = fft::rfftn(&z.re(), axes)?;
        let back = fft::irfftn(&half, z.shape()[axes[axes.len() - 1]], axes)?;
        Ok([fft::fftn(z, axes)?.strides(), half.strides(), back.strides()].map(Vec::from))
    }
    let host = "cpu".parse()?;
    for shape in [[40, 150], [131, 3], [1, 9], [9, 1], [2, 2]] {
        let on_host = views(noisy_complex::<C64>(&host, &shape, 5))?;
        for (z, twin) in views(noisy_complex::<C64>(device, &shape, 5))?.iter().zip(&on_host) {
            for axes in [&[0][..], &[1], &[0, 1], &[1, 0]] {
                check(z, &z.im(), axes)?;
                assert_eq!(strides(z, axes)?, strides(twin, axes)?, "{axes:?} of {shape:?}");
            }
        }
    }
    Ok(())
}

fn long_transforms_match_the_plain_sum(device: &AnyDevice) -> Outcome {
    for n in [1 << 17, 150_150] {
        let (z, x) =
            (noisy_complex::<C64>(device, &[2, n], 7), noisy_complex::<f64>(device, &[2, n], 8));
        let (spectrum, half) = (fft::fft(&z, -1)?, fft::rfft(&x, -1)?);
        for (input, found) in [(numbers(&z), &spectrum), (numbers(&x), &half)] {
            for k in [0, 1, 777, n / 4, n / 2] {
                assert!(
                    (found.get([1, k])? - bin(input[n..].iter().copied(), k, n)).norm() < 1e-9,
                    "bin {k} of {n}"
                );
            }
        }
        assert_near(&fft::ifft(&spectrum, -1)?, &numbers(&z), 60.0, "the inverse");
        assert_near(&fft::irfft(&half, n, -1)?, &numbers(&x), 60.0, "the real inverse");
    }
    Ok(())
}

fn options_follow_numpy(device: &AnyDevice) -> Outcome {
    let z = noisy_complex::<C64>(device, &[6], 9);
    for (norm, divisor) in [(Norm::Backward, 1.0), (Norm::Ortho, 3.0), (Norm::Forward, 9.0)] {
        let (options, longer) = (FftOptions::new().norm(norm).lengths([9]), z.pad([(0, 3)])?);
        let spectrum = fft::fft_with(&z, 0, options.clone())?;
        assert_near(
            &spectrum,
            &numbers(&(plain(&longer, &[0]) / C64::from(divisor))),
            20.0,
            "forward",
        );
        assert_near(&fft::ifft_with(&spectrum, 0, options)?, &numbers(&longer), 20.0, "back");
    }
    assert_near(
        &fft::fft_with(&z, 0, FftOptions::new().lengths([4]))?,
        &numbers(&plain(&z.slice(s![..4])?, &[0])),
        20.0,
        "cut",
    );
    // The imaginary parts of the first and the middle frequency are ignored.
    for n in [10, 11, 4] {
        let bins = numbers(&z);
        let at = |k: usize| if 2 * k <= n { bins[k].conj() } else { bins[n - k] };
        let expected: Vec<C64> =
            (0..n).map(|j| (bin((0..n).map(at), j, n).re / n as f64).into()).collect();
        assert_near(
            &fft::irfft_with(&z, n, 0, FftOptions::new().lengths([n]))?,
            &expected,
            20.0,
            "irfft",
        );
    }
    assert_eq!(fft::fftfreq(5, 0.1_f32)?, tensor![0.0, 2.0, 4.0, -4.0, -2.0]);
    Ok(())
}

fn every_path_scales_exactly_once(device: &AnyDevice) -> Outcome {
    let cases: [(&[usize], &[usize]); 12] = [
        (&[3, 1], &[1]),
        (&[3, 7], &[1]),
        (&[3, 2], &[1]),
        (&[128, 5], &[0]),
        (&[128, 6], &[0, 1]),
        (&[6, 128], &[1, 0]),
        (&[1, 9], &[0, 1]),
        (&[9, 1], &[0, 1]),
        (&[2, 64, 3], &[1]),
        (&[4, 1, 64, 3], &[2, 0, 1]),
        (&[1 << 17], &[0]),
        (&[3_usize.pow(11)], &[0]),
    ];
    for (shape, axes) in cases {
        let (z, what) =
            (noisy_complex::<C64>(device, shape, 11), &format!("{axes:?} of {shape:?}"));
        let count = axes.iter().map(|&axis| shape[axis] as f64).product::<f64>();
        let (x, n) = (z.re(), shape[axes[axes.len() - 1]]);
        let (whole, half) = (fft::fftn(&z, axes)?, fft::rfftn(&x, axes)?);
        if z.numel() < 1000 {
            assert_near(&whole, &numbers(&plain(&z, axes)), 60.0, what);
        }
        for (norm, divisor) in
            [(Norm::Backward, 1.0), (Norm::Ortho, count.sqrt()), (Norm::Forward, count)]
        {
            let (options, divisor) = (|| FftOptions::new().norm(norm), C64::from(divisor));
            let found = fft::fftn_with(&z, axes, options())?;
            assert_near(&found, &numbers(&(&whole / divisor)), 60.0, what);
            assert_near(&fft::ifftn_with(&found, axes, options())?, &numbers(&z), 60.0, what);
            let found = fft::rfftn_with(&x, axes, options())?;
            assert_near(&found, &numbers(&(&half / divisor)), 60.0, what);
            assert_near(&fft::irfftn_with(&found, n, axes, options())?, &numbers(&x), 60.0, what);
        }
    }
    Ok(())
}

fn bad_lengths_are_errors_and_the_device_lives_on(device: &AnyDevice) -> Outcome {
    let z = noisy_complex::<Complex<f32>>(device, &[4, 5], 10);
    assert_eq!(
        message(fft::irfft(&z, 10, 1)),
        "irfft: axis 1 has 5 frequencies, so n must be 8 or 9, not 10"
    );
    assert!(message(fft::irfftn(&z, [3, 8], ..)).contains("[4, 8]"));
    assert!(message(fft::fft(&z.slice(s![..0])?, 0)).contains("length 0"));
    assert!(message(fft::fft_with(&z, 0, FftOptions::new().lengths([0]))).contains("length 0"));
    assert!(message(fft::fftn(&z, [1, -1])).contains("twice"));
    assert!(matches!(fft::fft(&z, 2), Err(Error::AxisOutOfRange { .. })));
    assert!(matches!(
        fft::fft_with(&z, 0, FftOptions::new().lengths([1 << 45])),
        Err(Error::OutOfMemory { .. })
    ));
    assert_eq!(fft::rfft(&z.slice(s![..0])?.re(), 1)?.shape(), [0, 3]);
    check(&z, &z.im(), &[0])
}

#[cfg(feature = "cuda")]
mod cufft {
    use strida::cuda::Graph;
    use strida::signal::{self, ConvolveOptions, Method, Mode};

    use super::*;
    use crate::common::{role, run_child};

    on_cuda!(a_graph_keeps_its_plans, a_missing_library_is_an_error_and_the_device_lives_on);

    fn a_missing_library_is_an_error_and_the_device_lives_on(gpu: &Cuda) -> Outcome {
        if role().is_none() {
            // The system's search ends at a file of the right name, even if it is not a library.
            let folder = tempfile::tempdir()?;
            for version in ["", ".10", ".11", ".12"] {
                std::fs::write(folder.path().join(format!("libcufft.so{version}")), "")?;
            }
            let usual = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
            let path = format!("{}:{usual}", folder.path().display());
            run_child("without cuFFT", &[("LD_LIBRARY_PATH", &path)]);
            return Ok(());
        }
        let x = tensor![1.0_f32, 2.0, 3.0].to(gpu)?;
        assert!(message(fft::rfft(&x, 0)).contains("cuFFT (libcufft) was not found"));
        assert_eq!(signal::convolve(&x, &x, Mode::Valid)?.to_vec()?, [10.0]);
        Ok(())
    }

    fn a_graph_keeps_its_plans(gpu: &Cuda) -> Outcome {
        let input = |seed| Rng::new(seed).normal::<f32>([8, 1009], 0.0, 1.0)?.to(gpu)?.eval();
        let kernel = input(9)?.slice(s![0, ..50])?.copy()?;
        let work = |x: &CudaTensor<f32>| {
            let smooth = signal::convolve_with(
                x,
                &kernel,
                Mode::Same,
                ConvolveOptions::new().method(Method::Fft),
            )?;
            fft::irfft(&fft::rfft(&smooth, 1)?.square(), 1009, 1)
        };
        let mut graph = Graph::capture(gpu, &input(0)?, |x| work(&x))?;
        // These push the graph's plans out of the cache.
        for n in 100..140 {
            fft::fft(&Tensor::<f32>::ones([n])?.to(gpu)?, 0)?;
        }
        for seed in 1..3 {
            assert_near(
                &graph.replay(&input(seed)?)?,
                &numbers(&work(&input(seed)?)?),
                100.0,
                "a replay",
            );
        }
        Ok(())
    }
}
