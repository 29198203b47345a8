//! Complex numbers, transforms, filters and windows. `everyday_signals.py` has the peers' forms.

use strida::signal::{self, Boundary, Mode, StftOptions};
use strida::{Result, Tensor, fft, s};

use crate::timer::{On, Timer, rows};

fn log_mel(waves: &On<f32>, filters: &On<f32>) -> Result<On<f32>> {
    let spectra = signal::stft(waves, StftOptions::librosa(400, 160).boundary(Boundary::Even))?;
    let power = spectra.re().square() + spectra.im().square();
    Ok(filters.matmul(&power)?.maximum(1e-10)?.log10())
}

pub fn run(timer: &mut Timer, odd: usize, a: &On<f32>, x: &On<f32>) -> Result<()> {
    let z = Tensor::complex(x, &timer.normal(x.shape())?)?.eval()?;
    let (prime, series) = (z.slice(s![.., ..4001])?.copy()?, a.slice(s![..a.numel() / 16])?);
    let waves = timer.normal(&[64, 480_000 + odd])?;
    let filters = signal::mel_filters(16_000, 400, 80)?.to(&timer.device)?;
    let (short, long, square) =
        (timer.normal(&[101])?, timer.normal(&[8191])?, timer.normal(&[5, 5])?);
    rows! { timer;
        "complex_chain" => (&z * z.conj() + &z).modulus();
        "fft_rows" => fft::fft(&z, 1);
        "fft_prime" => fft::fft(&prime, 1);
        "rfft2" => fft::rfftn(x, ..);
        "log_mel" => log_mel(&waves, &filters);
        "fir_101" => signal::convolve(a, &short, Mode::Valid);
        "fir_8191" => signal::convolve(a, &long, Mode::Full);
        "blur_5x5" => signal::correlate(x, &square, Mode::Valid);
        "rolling_max" => series.rolling(1000, 0)?.max();
        "rolling_std" => series.rolling(1000, 0)?.std(1);
    }
    Ok(())
}

/// A row for each function of `fft` and `signal`. One with options does the same work as its plain form.
pub fn operations(timer: &mut Timer, x: &On<f32>, y: &On<f32>) -> Result<()> {
    let (z, side, weights) = (Tensor::complex(x, y)?.eval()?, x.shape()[0], timer.normal(&[31])?);
    let options = StftOptions::librosa(256, 128).boundary(Boundary::Even);
    let (half, spectra) = (fft::rfft(x, 1)?, signal::stft(x, options)?);
    let patch = y.slice(s![..9, ..9])?;
    rows! { timer;
        "fft" => fft::fft(&z, 0);
        "ifft" => fft::ifft(&z, 1);
        "fftn" => fft::fftn(&z, ..);
        "ifftn" => fft::ifftn(&z, ..);
        "rfft" => fft::rfft(x, 1);
        "irfft" => fft::irfft(&half, side, 1);
        "rfftn" => fft::rfftn(x, ..);
        "irfftn" => fft::irfftn(&half, [side, side], ..);
        "fftshift" => fft::fftshift(&z, ..);
        "ifftshift" => fft::ifftshift(&z, ..);
        "fftfreq" => fft::fftfreq(x.numel(), 1.0_f32);
        "rfftfreq" => fft::rfftfreq(x.numel(), 1.0_f32);
        "convolve" => signal::convolve(x, &weights, Mode::Same);
        "correlate" => signal::correlate(x, &patch, Mode::Valid);
        "stft" => signal::stft(x, options);
        "istft" => signal::istft(&spectra, options);
    }
    Ok(())
}
