//! Windows, short-time transforms and mel filters, against SciPy and librosa.

use std::f64::consts::TAU;

use strida::prelude::*;
use strida::signal::{self, Boundary, MelOptions, Scaling, StftOptions, Window};

use crate::common::{Outcome, doubles, message, noisy};
use crate::complex::{C64, assert_near, numbers};
use crate::scipy;

on_every_device!(
    short_time_transforms_match_scipy_and_librosa,
    segments_of_any_length_match_a_plain_sum
);

fn short_time_transforms_match_scipy_and_librosa(device: &AnyDevice) -> Outcome {
    let (x, segments) = (scipy::<f64>("x", device), |len| StftOptions::new().nperseg(len));
    let settings = [
        segments(16),
        segments(15).hop(4).nfft(20).boundary(Boundary::Even).padded(false),
        segments(8).window(Window::Hamming).boundary(Boundary::None).scaling(Scaling::Psd),
        segments(9).boundary(Boundary::Constant),
        StftOptions::librosa(16, 5),
    ];
    for (number, options) in settings.into_iter().enumerate() {
        let (spectra, expected) =
            (signal::stft(&x, options)?, scipy::<C64>(&format!("stft {number}"), device));
        assert_eq!(spectra.shape(), expected.shape());
        assert_near(&spectra, &numbers(&expected), 30.0, &format!("{options:?}"));
        let inverse = signal::istft(&expected.square(), options)?;
        assert_near(
            &inverse,
            &numbers(&scipy::<f64>(&format!("istft {number}"), device)),
            100.0,
            &format!("{options:?} back"),
        );
    }
    let spectra = signal::stft(&x, segments(16).hop(16))?;
    assert!(message(signal::istft(&spectra, segments(16).hop(16))).contains("loses some samples"));
    assert!(message(signal::istft(&spectra, segments(20))).contains("11 frequencies"));
    assert!(message(signal::stft(&x, segments(16).hop(0))).contains("hop 0"));
    assert!(
        message(signal::stft(&x, segments(100).boundary(Boundary::None).padded(false)))
            .contains("does not fill")
    );
    Ok(())
}

fn segments_of_any_length_match_a_plain_sum(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[2, 3, 900], 1).swap_axes(0, 1)?;
    for (len, nfft) in [(6, 6), (5, 10), (30, 30), (101, 202), (400, 400), (64, 64), (35, 35)] {
        let options = StftOptions::new().nperseg(len).nfft(nfft).hop(160).window(Window::Boxcar);
        let options = options.boundary(Boundary::None).padded(false).scaling(Scaling::None);
        let frequency = |segment: &[f64], bin: usize| -> C64 {
            let turn = |at: usize| C64::cis(-TAU * (at * bin) as f64 / nfft as f64);
            segment.iter().enumerate().map(|(at, &sample)| turn(at) * sample).sum()
        };
        let mut expected = Vec::new();
        for signal in doubles(&x).chunks(900) {
            for bin in 0..=nfft / 2 {
                expected.extend(
                    signal.windows(len).step_by(160).map(|segment| frequency(segment, bin)),
                );
            }
        }
        let spectra = signal::stft(&x, options)?;
        assert_near(&spectra, &expected, 30.0, &format!("{nfft} points"));
        assert!(spectra.im().slice(s![.., .., 0])?.equal(0.0)?.all(..)?.item()?);
    }
    Ok(())
}

#[test]
fn windows_match_scipy() -> Outcome {
    use Window::*;
    let windows = [
        Boxcar,
        Bartlett,
        Hann,
        Hamming,
        Blackman,
        BlackmanHarris,
        Nuttall,
        Flattop,
        Tukey(0.5),
        Kaiser(8.6),
        Gaussian(2.0),
    ];
    for len in [1, 8, 9] {
        for (row, window) in windows.into_iter().enumerate() {
            for (form, found) in
                [("periodic", window.periodic::<f64>(len)?), ("symmetric", window.symmetric(len)?)]
            {
                let expected =
                    scipy::<f64>(&format!("{form} {len}"), &Cpu.into()).slice(s![row])?;
                assert_near(
                    &found,
                    &numbers(&expected),
                    20.0,
                    &format!("{form} {window:?} of {len}"),
                );
            }
        }
    }
    assert!(Hann.periodic::<f32>(0).is_err() && Tukey(f64::NAN).symmetric::<f32>(5).is_err());
    Ok(())
}

#[test]
fn mel_filters_match_librosa() -> Outcome {
    let (expected, htk) = (
        |name| numbers(&scipy::<f64>(name, &Cpu.into())),
        MelOptions::new().htk(true).normalize(false),
    );
    assert_near(
        &signal::mel_filters::<f64>(16_000, 65, 8)?,
        &expected("mel"),
        100.0,
        "the defaults",
    );
    assert_near(
        &signal::mel_filters_with::<f64>(22_050.0, 64, 5, htk.fmin(300.0).fmax(8000.0))?,
        &expected("mel htk"),
        100.0,
        "HTK's scale",
    );
    assert!(message(signal::mel_filters::<f32>(0, 64, 5)).contains("rate of 0"));
    Ok(())
}
