//! Draws the log-mel spectrogram of a sound, which is what most speech and audio models take as input.
//!
//!     cargo run --release --features fft,image --example spectrogram -- [SOUND.wav [PICTURE.png]]
//!
//! Time runs to the right, and pitch upwards. Without a file, this makes up a rising whistle and three notes.

use std::error::Error;
use std::f32::consts::TAU;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use strida::Result;
use strida::prelude::*;
use strida::preprocess::image;
use strida::signal::{self, StftOptions};

const BANDS: usize = 80;
/// Anything this many decibels below the loudest point is black.
const RANGE: f32 = 80.0;

/// The mean of the file's channels, and its number of samples in a second.
fn read_wav(path: &Path) -> Result<(Tensor<f32>, usize), Box<dyn Error>> {
    let reader = hound::WavReader::open(path)?;
    let spec = reader.spec();
    let shape = [reader.duration() as usize, usize::from(spec.channels)];
    let samples: Tensor<f32> = match spec.sample_format {
        hound::SampleFormat::Float => {
            Tensor::from_vec(reader.into_samples().collect::<Result<_, _>>()?, shape)?
        }
        hound::SampleFormat::Int => {
            let whole: Vec<i32> = reader.into_samples().collect::<Result<_, _>>()?;
            Tensor::from_vec(whole, shape)?.cast::<f32>()
                / 2_f32.powi(i32::from(spec.bits_per_sample) - 1)
        }
    };
    Ok((samples.mean(1)?, spec.sample_rate as usize))
}

fn made_up() -> Result<(Tensor<f32>, usize)> {
    let rate = 16_000;
    let time = Tensor::<f32>::arange(0.0, 3.0 * rate as f32, 1.0)? / rate as f32;
    let whistle = ((time.square() * 1000.0 + &time * 500.0) * TAU).sin() * 0.3;
    // A note starts each second, an octave above the last. It has five harmonics, and dies away.
    let (second, harmonics) = (time.floor(), Tensor::arange(1.0, 6.0, 1.0)?.unsqueeze(1)?);
    let notes = ((second.exp2() * 220.0 * TAU * &time * &harmonics).sin() / &harmonics).sum(0)?;
    let hiss = Rng::new(1).normal(time.shape(), 0.0, 0.002)?;
    Ok((whistle + notes * ((second - &time) * 6.0).exp() + hiss, rate))
}

/// The power of each band in decibels, for segments of 25 ms that start 10 ms apart.
fn log_mel<D: Device>(wave: &Tensor<f32, D>, rate: usize) -> Result<Tensor<f32, D>> {
    let (n_fft, hop) = (rate / 40, rate / 100);
    let power = signal::stft(wave, StftOptions::librosa(n_fft, hop))?.modulus().square();
    let filters = signal::mel_filters(rate, n_fft, BANDS)?.to(wave.device())?;
    Ok(filters.matmul(&power)?.maximum(1e-10)?.log10() * 10.0)
}

/// Goes from black through red and yellow to white.
fn colours<D: Device>(decibels: &Tensor<f32, D>) -> Result<Tensor<u8, D>> {
    let level = ((decibels - decibels.max(..)?) / RANGE + 1.0).unsqueeze(2)?;
    let channels = level * 3.0 - tensor![0.0_f32, 1.0, 2.0].to(decibels.device())?;
    (channels.clip(0.0, 1.0)? * 255.0).cast().flip(0)?.repeat(4, 0)?.repeat(2, 1)
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let (wave, rate) = match arguments.next() {
        Some(path) => read_wav(&path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => made_up()?,
    };
    let picture = arguments.next().unwrap_or(std::env::temp_dir().join("spectrogram.png"));
    let device = AnyDevice::best()?;
    let decibels = log_mel(&wave.to(&device)?, rate)?;
    image::write_png(&picture, &colours(&decibels)?)?;
    let (seconds, shape) = (wave.numel() as f32 / rate as f32, decibels.shape());
    println!("{seconds:.1} s of sound became {shape:?} on {device}, in {}", picture.display());
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
