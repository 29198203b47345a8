//! The spectrum of real numbers from a complex transform of half their length.
//!
//! The even samples serve as real parts and the odd ones as imaginary parts. Each frequency of the real signal is
//! then a weighted sum of two of the result's, one of which is mirrored and conjugated. Libraries work that way
//! too, but for most lengths cuFFT spends a pass over memory on those sums. Here they stay pending, and so fuse
//! into whatever reads the spectrum.

use std::f64::consts::PI;

use num_complex::Complex;

use crate::base::dtype::ComplexPart;
use crate::base::error::Result;
use crate::device::Device;
use crate::fft;
use crate::tensor::{PadMode, Tensor};

/// Whether this is quicker than `rfft` for a spectrum that is read once.
pub(super) fn suits<T: ComplexPart, D: Device>(x: &Tensor<T, D>, len: usize) -> bool {
    let backend = x.core().backend();
    let has_cufft = !backend.is_host() && backend.capabilities().fft.is_some();
    has_cufft && len.is_multiple_of(2) && !len.is_power_of_two()
}

/// `rfft` along the last axis, whose length must be even.
pub(super) fn rfft<T: ComplexPart, D: Device>(x: &Tensor<T, D>) -> Result<Tensor<Complex<T>, D>> {
    let (last, mut shape) = (x.rank() - 1, x.shape().to_vec());
    let half = shape[last] / 2;
    shape.splice(last.., [half, 2]);
    let samples = x.reshape(shape)?.unstack(-1)?;
    let tangled = fft::fft(&Tensor::complex(&samples[0], &samples[1])?, last)?;
    let tangled = tangled.padded_along(last, (0, 1), PadMode::Wrap)?;
    let weight = |at: &[usize]| {
        // Taking the smaller angle makes both ends exactly real.
        let sine = (PI * at[1].min(half - at[1]) as f64 / half as f64).sin();
        let (cosine, sign) = ((PI * at[1] as f64 / half as f64).cos(), [-0.5, 0.5][at[0]]);
        Complex::new(T::of(0.5 + sign * sine), T::of(sign * cosine))
    };
    let weights = Tensor::from_fn([2, half + 1], weight)?.to(x.device())?;
    let [own, mirrored] =
        [0, 1].map(|row| weights.wrap(weights.core().view(weights.layout().indexed(0, row))));
    Ok(&tangled * own + tangled.flip(last)?.conj() * mirrored)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    /// Only CUDA takes this way by itself.
    #[test]
    fn it_matches_the_librarys_real_transform() -> Result<()> {
        for shape in [[3, 6], [1, 10], [40, 400], [0, 12]] {
            let x = Rng::new(1).normal::<f64>(shape, 0.0, 1.0)?;
            assert!(rfft(&x)?.all_close(fft::rfft(&x, 1)?)?);
        }
        Ok(())
    }
}
