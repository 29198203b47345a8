//! Filters that group the frequencies of a spectrum into bands of the mel scale, which follows pitch as
//! people hear it.

use num_traits::ToPrimitive;

use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::fft::rfftfreq;
use crate::tensor::Tensor;

/// Slaney's scale is linear up to this frequency, which is 15 mels, and logarithmic above it.
const KNEE_HERTZ: f64 = 1000.0;
const KNEE_MELS: f64 = 15.0;

/// The options of [`mel_filters_with`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct MelOptions {
    fmin: f64,
    fmax: Option<f64>,
    htk: bool,
    normalize: bool,
}

impl Default for MelOptions {
    fn default() -> Self {
        Self { fmin: 0.0, fmax: None, htk: false, normalize: true }
    }
}

impl MelOptions {
    /// librosa's defaults: Slaney's scale from 0 to half the rate, and filters of equal area.
    pub fn new() -> Self {
        Self::default()
    }

    /// The lowest frequency, in hertz.
    pub fn fmin(self, fmin: f64) -> Self {
        Self { fmin, ..self }
    }

    /// The highest frequency, in hertz.
    pub fn fmax(self, fmax: f64) -> Self {
        Self { fmax: Some(fmax), ..self }
    }

    /// Whether to use HTK's scale, `2595 * log10(1 + f / 700)`, as torchaudio does.
    pub fn htk(self, htk: bool) -> Self {
        Self { htk, ..self }
    }

    /// Whether each filter has an area of 1. If not, it has a peak of 1, as in torchaudio.
    #[doc(alias = "norm")]
    pub fn normalize(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// Above the knee, 27 mels are a factor of 6.4.
    fn mels(self, hertz: f64) -> f64 {
        match self.htk {
            true => 2595.0 * (1.0 + hertz / 700.0).log10(),
            false if hertz < KNEE_HERTZ => hertz / KNEE_HERTZ * KNEE_MELS,
            false => KNEE_MELS + 27.0 * (hertz / KNEE_HERTZ).log(6.4),
        }
    }

    fn hertz(self, mels: f64) -> f64 {
        match self.htk {
            true => 700.0 * (10_f64.powf(mels / 2595.0) - 1.0),
            false if mels < KNEE_MELS => mels / KNEE_MELS * KNEE_HERTZ,
            false => KNEE_HERTZ * 6.4_f64.powf((mels - KNEE_MELS) / 27.0),
        }
    }

    fn filters(self, rate: f64, n_fft: usize, bands: usize) -> Result<Tensor<f64>> {
        let (fmin, fmax) = (self.fmin, self.fmax.unwrap_or(rate / 2.0));
        if n_fft == 0 || bands == 0 {
            return Err(Error::argument(format!(
                "n_fft is {n_fft} and there are {bands} bands, but neither may be 0"
            )));
        } else if !(0.0 <= fmin && fmin < fmax && fmax <= rate / 2.0 && rate.is_finite()) {
            return Err(Error::argument(format!(
                "{fmin} to {fmax} Hz is not a range within half the rate of {rate} Hz"
            )));
        }
        let corners = Tensor::linspace(self.mels(fmin), self.mels(fmax), bands.saturating_add(2))?;
        let corners = corners.map(|mels| self.hertz(mels))?.unsqueeze(1)?;
        let [low, peak, high] = [0, 1, 2].map(|first| corners.narrowed(0, first..first + bands));
        let hertz = rfftfreq(n_fft, rate.recip())?;
        let triangles =
            ((&hertz - &low) / (&peak - &low)).minimum((&high - &hertz) / (&high - &peak))?.relu();
        Ok(if self.normalize { triangles * 2.0 / (high - low) } else { triangles })
    }
}

/// The matrix that turns a spectrum into `bands` mel bands, as `librosa.filters.mel` does. Its shape is
/// `[bands, n_fft / 2 + 1]`, for a transform of `n_fft` samples at `rate` samples a second.
///
/// Each row is a triangle over the frequencies. If the bands are narrower than the spectrum resolves, some
/// rows are all zero.
///
/// ```
/// # use strida::{prelude::*, signal};
/// let filters: Tensor<f32> = signal::mel_filters(16_000, 400, 80)?;
/// let power = Tensor::ones([201, 7])?;
/// assert_eq!(filters.matmul(&power)?.shape(), [80, 7]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `rate` is not positive, or `n_fft` or `bands` is 0.
#[doc(alias("mel", "melscale_fbanks"))]
pub fn mel_filters<T: Float>(
    rate: impl ToPrimitive,
    n_fft: usize,
    bands: usize,
) -> Result<Tensor<T>> {
    mel_filters_with(rate, n_fft, bands, MelOptions::new())
}

/// [`mel_filters`] with another range or scale.
///
/// ```
/// # use strida::{prelude::*, signal::{self, MelOptions}};
/// let filters = signal::mel_filters_with::<f64>(8_000, 256, 20, MelOptions::new().fmin(300.0))?;
/// assert_eq!(filters.slice(s![.., ..9])?.sum(..)?.item()?, 0.0);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`mel_filters`], and [`Error::InvalidArgument`] if the range is not between 0 and half the
/// rate.
pub fn mel_filters_with<T: Float>(
    rate: impl ToPrimitive,
    n_fft: usize,
    bands: usize,
    options: MelOptions,
) -> Result<Tensor<T>> {
    call("mel_filters", &[])
        .run(|| options.filters(rate.to_f64().unwrap_or(f64::NAN), n_fft, bands)?.cast().eval())
}
