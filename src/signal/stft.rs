//! The short-time Fourier transform, which is the spectrum of each overlapping segment, and its inverse.

use num_complex::Complex;

use super::windows::Window;
use super::{frames, half_length};
use crate::base::call::call;
use crate::base::dtype::ComplexPart;
use crate::base::error::{Error, Result};
use crate::base::layout::check_size;
use crate::device::Device;
use crate::fft;
use crate::tensor::{PadMode, Tensor};

/// Where the squared windows add up to less than this, a sample cannot be recovered. SciPy has this limit.
const MIN_ENVELOPE: f64 = 1e-10;

/// How a signal is extended by half a segment at both ends, so that the first segment is centred on the first
/// sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// It is not extended.
    None,
    /// With zeros.
    Zeros,
    /// With its mirror image, as in PyTorch.
    #[doc(alias = "reflect")]
    Even,
    /// With copies of its first and last samples.
    Constant,
}

/// What each spectrum is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scaling {
    /// Nothing, as in librosa and PyTorch.
    None,
    /// The sum of the window, so that a tone of amplitude 1 has a modulus of one half.
    Spectrum,
    /// The norm of the window, so that the squared moduli are a power density at a rate of 1.
    Psd,
}

/// The options of [`stft`] and [`istft`], under SciPy's names.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct StftOptions {
    nperseg: usize,
    hop: Option<usize>,
    nfft: Option<usize>,
    window: Window,
    boundary: Boundary,
    padded: bool,
    scaling: Scaling,
}

impl Default for StftOptions {
    fn default() -> Self {
        Self {
            nperseg: 256,
            hop: None,
            nfft: None,
            window: Window::Hann,
            boundary: Boundary::Zeros,
            padded: true,
            scaling: Scaling::Spectrum,
        }
    }
}

impl StftOptions {
    /// The defaults of `scipy.signal.stft`. Segments have 256 samples and a Hann window, and overlap by half.
    /// The signal is extended and padded with zeros, and the scaling is [`Scaling::Spectrum`]. Unlike SciPy,
    /// strida never shortens the segments for a short signal, so the number of frequencies does not depend on it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The options that give `librosa.stft(x, n_fft=n_fft, hop_length=hop)`. With [`Boundary::Even`], they
    /// give `torch.stft` with a Hann window.
    pub fn librosa(n_fft: usize, hop: usize) -> Self {
        Self::new().nperseg(n_fft).hop(hop).padded(false).scaling(Scaling::None)
    }

    /// The number of samples in a segment.
    pub fn nperseg(self, nperseg: usize) -> Self {
        Self { nperseg, ..self }
    }

    /// The distance between segments. In SciPy's terms, it is `nperseg - noverlap`.
    #[doc(alias("hop_length", "noverlap"))]
    pub fn hop(self, hop: usize) -> Self {
        Self { hop: Some(hop), ..self }
    }

    /// The length of each transform, if zeros are to follow each segment.
    #[doc(alias = "n_fft")]
    pub fn nfft(self, nfft: usize) -> Self {
        Self { nfft: Some(nfft), ..self }
    }

    /// The function that tapers each segment, in its periodic form.
    pub fn window(self, window: Window) -> Self {
        Self { window, ..self }
    }

    /// How the signal is extended at both ends.
    #[doc(alias = "center")]
    pub fn boundary(self, boundary: Boundary) -> Self {
        Self { boundary, ..self }
    }

    /// Whether zeros complete a last segment that the signal does not fill. If not, it is left out.
    pub fn padded(self, padded: bool) -> Self {
        Self { padded, ..self }
    }

    /// What each spectrum is divided by.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    fn checked(self) -> Result<Segments> {
        let len = self.nperseg;
        let (hop, nfft) = (self.hop.unwrap_or(len - len / 2), self.nfft.unwrap_or(len));
        check_size(&[hop])?;
        if len == 0 || hop == 0 || nfft < len {
            let reason = format!(
                "nperseg is {len}, hop {hop} and nfft {nfft}; none may be 0, and nfft may not be below nperseg"
            );
            return Err(Error::argument(reason));
        }
        let window = self.window.values(len, true)?;
        let divisor = match self.scaling {
            Scaling::None => 1.0,
            Scaling::Spectrum => window.iter().sum(),
            Scaling::Psd => window.iter().map(|value| value * value).sum::<f64>().sqrt(),
        };
        let margin = if self.boundary == Boundary::None { 0 } else { len / 2 };
        Ok(Segments { len, hop, nfft, margin, window: Tensor::from_vec(window, [len])?, divisor })
    }
}

struct Segments {
    len: usize,
    hop: usize,
    nfft: usize,
    /// The samples that are added at each end.
    margin: usize,
    window: Tensor<f64>,
    divisor: f64,
}

/// The spectra of overlapping segments of the last axis, as `scipy.signal.stft` gives them. That axis becomes
/// two: the `nfft / 2 + 1` frequencies, and then the segments.
///
/// ```
/// # use strida::{prelude::*, signal::{self, StftOptions}};
/// let tone = (Tensor::arange(0.0, 1000.0, 1.0)? * (std::f64::consts::TAU / 8.0)).sin();
/// let spectra = signal::stft(&tone, StftOptions::new().nperseg(64))?;
/// assert_eq!(spectra.shape(), [33, 33]);
/// assert_eq!(spectra.modulus().argmax(0)?.get(5)?, 8);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if a length is 0, `nfft` is below `nperseg`, or the signal does not fill one
/// segment even after it has been extended and padded.
#[doc(alias = "spectrogram")]
pub fn stft<T: ComplexPart, D: Device>(
    x: &Tensor<T, D>,
    options: StftOptions,
) -> Result<Tensor<Complex<T>, D>> {
    call("stft", &[x]).run(|| {
        let (Segments { len, hop, nfft, margin, window, divisor }, last) =
            (options.checked()?, x.axis(-1)?);
        let samples = x.shape()[last] + 2 * margin;
        let rest = match samples.checked_sub(len) {
            _ if !options.padded => 0,
            Some(beyond) => beyond.next_multiple_of(hop) - beyond,
            None => len - samples,
        };
        if x.shape()[last] == 0 || samples + rest < len {
            return Err(Error::argument(format!(
                "a signal of length {} does not fill a segment of {len}",
                x.shape()[last]
            )));
        }
        let zeros = PadMode::Constant(T::zero());
        let extended = |mode| {
            x.padded_along(last, (margin, margin), mode)?.padded_along(last, (0, rest), zeros)
        };
        let signal = match options.boundary {
            Boundary::Even => extended(PadMode::Reflect)?,
            Boundary::Constant => extended(PadMode::Edge)?,
            _ => x.padded_along(last, (margin, margin + rest), zeros)?,
        };
        let segments =
            frames(&signal, last, len, hop)? * (window / divisor).cast::<T>().to(x.device())?;
        let segments = segments.padded_along(last + 1, (0, nfft - len), zeros)?;
        let spectra = match half_length::suits(x, nfft) {
            true => half_length::rfft(&segments)?,
            false => fft::rfft(&segments, -1)?,
        };
        Ok(x.wrap(spectra.swap_axes(-1, -2)?.into_core()))
    })
}

/// Adds up the segments in the last two axes, each `hop` samples after the one before.
fn overlap_add<T: ComplexPart, D: Device>(
    segments: &Tensor<T, D>,
    hop: usize,
) -> Result<Tensor<T, D>> {
    let ([count, len], axis) = (segments.matrix_shape()?, segments.rank() - 2);
    let (pieces, batch) = (len.div_ceil(hop), &segments.shape()[..axis]);
    let mut widths = vec![(0, 0); axis];
    widths.extend([(pieces - 1, pieces - 1), (0, pieces * hop - len)]);
    let cut = segments
        .pad(widths)?
        .eval()?
        .reshape([batch, &[count + 2 * pieces - 2, pieces, hop]].concat())?;
    // Each run of `hop` results adds piece 0 of one segment, piece 1 of the segment before it, and so on.
    let terms = cut.windows(pieces, axis)?.flip(-1)?.diagonal(0, axis + 1, -1)?;
    let sums = terms.sum(-1)?.reshape([batch, &[(count + pieces - 1) * hop]].concat())?;
    Ok(sums.narrowed(axis, 0..(count - 1) * hop + len))
}

/// The inverse of [`stft`] with the same options, as `scipy.signal.istft` gives it. If the signal was padded,
/// the result ends with that padding.
///
/// ```
/// # use strida::{prelude::*, signal::{self, StftOptions}};
/// let (x, options) = (Rng::new(1).normal::<f64>([1000], 0.0, 1.0)?, StftOptions::new());
/// let again = signal::istft(&signal::stft(&x, options)?, options)?;
/// assert!(again.slice(s![..1000])?.all_close(&x)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if the last two axes are not `nfft / 2 + 1` frequencies by at least one segment.
/// It is also an error if the windows leave gaps between the segments, in which samples were lost.
pub fn istft<T: ComplexPart, D: Device>(
    spectra: &Tensor<Complex<T>, D>,
    options: StftOptions,
) -> Result<Tensor<T, D>> {
    call("istft", &[spectra]).run(|| {
        let (Segments { len, hop, nfft, margin, window, divisor }, [bins, count]) = (options.checked()?, spectra.matrix_shape()?);
        if bins != nfft / 2 + 1 || count == 0 {
            let reason = format!("shape {:?} does not end in {} frequencies by at least one segment", spectra.shape(), nfft / 2 + 1);
            return Err(Error::argument(reason));
        }
        let covers = |squares: Tensor<f64>| squares.reshape((-1, hop))?.sum(0)?.greater(MIN_ENVELOPE)?.all(..)?.item();
        if hop > len || !covers(window.square().pad([(0, len.next_multiple_of(hop) - len)])?)? {
            let reason = format!("a {:?} window of {len} samples loses some samples at a hop of {hop}; use a shorter hop", options.window);
            return Err(Error::argument(reason));
        }
        let on_device = |values: Tensor<f64>| values.cast::<T>().to(spectra.device());
        let segments = fft::irfft(&spectra.swap_axes(-1, -2)?, nfft, -1)?.narrowed(spectra.rank() - 1, 0..len);
        let sums = overlap_add(&(segments * on_device(&window * divisor)?), hop)?;
        let envelope = overlap_add(&on_device(window.square())?.broadcast_to([count, len])?, hop)?;
        let signal = sums / envelope.greater(T::of(MIN_ENVELOPE))?.select(&envelope, T::one())?;
        signal.narrowed(signal.rank() - 1, margin..envelope.numel() - margin).copy_row_major()
    })
}
