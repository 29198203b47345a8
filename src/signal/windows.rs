//! Window functions, which taper a segment so that its ends leak less into its spectrum.

use std::f64::consts::PI;

use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::tensor::Tensor;

/// A window function, under its name in `scipy.signal.windows`.
///
/// ```
/// # use strida::{prelude::*, signal::Window};
/// assert!(Window::Hann.symmetric::<f64>(5)?.all_close(tensor![0.0, 0.5, 1.0, 0.5, 0.0])?);
/// assert!(Window::Hann.periodic::<f64>(4)?.all_close(tensor![0.0, 0.5, 1.0, 0.5])?);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias("get_window", "hann_window", "hanning"))]
pub enum Window {
    /// All ones.
    Boxcar,
    /// A triangle with zeros at its ends.
    Bartlett,
    /// A raised cosine with zeros at its ends, and the usual choice.
    #[default]
    Hann,
    /// A raised cosine that cancels its nearest side lobe.
    Hamming,
    /// Three cosine terms, with lower side lobes than Hann's.
    Blackman,
    /// Four cosine terms, with side lobes below -92 dB.
    BlackmanHarris,
    /// Nuttall's four cosine terms, with side lobes below -98 dB.
    Nuttall,
    /// Five cosine terms, which measure a tone's amplitude well at any frequency.
    Flattop,
    /// Flat in the middle, with this fraction of its length in two cosine tapers.
    Tukey(f64),
    /// Kaiser's window with this `beta`. A larger one gives lower side lobes and a wider main lobe.
    Kaiser(f64),
    /// A bell curve with this standard deviation, in samples.
    Gaussian(f64),
}

/// The series of the Bessel function I₀ overflows a little above this.
const MAX_BETA: f64 = 700.0;

fn bessel_i0(x: f64) -> f64 {
    let (mut sum, mut term, mut k) = (1.0, 1.0, 1.0);
    while term > sum * f64::EPSILON {
        term *= (x / (2.0 * k)).powi(2);
        (sum, k) = (sum + term, k + 1.0);
    }
    sum
}

impl Window {
    /// The window whose first and last values are equal, which is the form for designing filters.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `len` is 0, or the window's parameter is out of range. A Tukey window
    /// takes 0 to 1, a Kaiser window 0 to 700, and a Gaussian one any positive number.
    pub fn symmetric<T: Float>(self, len: usize) -> Result<Tensor<T>> {
        call("symmetric", &[])
            .run(|| Tensor::from_vec(self.values(len, false)?, [len])?.cast().eval())
    }

    /// A symmetric window of `len + 1` values without its last, which is the form for spectra. SciPy's
    /// `get_window` and PyTorch give this one.
    ///
    /// # Errors
    ///
    /// The same as for [`symmetric`](Self::symmetric).
    pub fn periodic<T: Float>(self, len: usize) -> Result<Tensor<T>> {
        call("periodic", &[])
            .run(|| Tensor::from_vec(self.values(len, true)?, [len])?.cast().eval())
    }

    pub(super) fn values(self, len: usize, is_periodic: bool) -> Result<Vec<f64>> {
        let is_valid = match self {
            Self::Tukey(fraction) => (0.0..=1.0).contains(&fraction),
            Self::Kaiser(beta) => (0.0..=MAX_BETA).contains(&beta),
            Self::Gaussian(std) => std > 0.0,
            _ => true,
        };
        if len == 0 || !is_valid {
            return Err(Error::argument(format!("there is no window {self:?} of length {len}")));
        }
        let (mut values, half) = (try_vec(len)?, (len - usize::from(!is_periodic)) as f64 / 2.0);
        values.extend(
            (0..len).map(|at| {
                if len == 1 { 1.0 } else { self.at((at as f64 - half).abs() / half, half) }
            }),
        );
        Ok(values)
    }

    /// The value at a `distance` from the middle, which is 1 at the ends. Those are `half` samples away.
    fn at(self, distance: f64, half: f64) -> f64 {
        let cosines = |terms: &[f64]| {
            (0..).zip(terms).map(|(k, term)| term * (f64::from(k) * PI * distance).cos()).sum()
        };
        match self {
            Self::Boxcar => 1.0,
            Self::Bartlett => 1.0 - distance,
            Self::Hann => cosines(&[0.5, 0.5]),
            Self::Hamming => cosines(&[0.54, 0.46]),
            Self::Blackman => cosines(&[0.42, 0.5, 0.08]),
            Self::BlackmanHarris => cosines(&[0.35875, 0.48829, 0.14128, 0.01168]),
            Self::Nuttall => cosines(&[0.3635819, 0.4891775, 0.1365995, 0.0106411]),
            Self::Flattop => {
                cosines(&[0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368])
            }
            Self::Tukey(fraction) if distance <= 1.0 - fraction => 1.0,
            Self::Tukey(fraction) => Self::Hann.at((distance - 1.0) / fraction + 1.0, half),
            Self::Kaiser(beta) => {
                bessel_i0(beta * (1.0 - distance * distance).sqrt()) / bessel_i0(beta)
            }
            Self::Gaussian(std) => (-0.5 * (distance * half / std).powi(2)).exp(),
        }
    }
}
