//! Discrete Fourier transforms, with NumPy's names and conventions.
//!
//! A transform takes any length and any layout, and never changes its input. The forward transform of `n`
//! points is:
//!
//! ```text
//! result[k] = sum over j of x[j] * exp(-2πi * j * k / n)
//! ```
//!
//! The inverse has the opposite sign, and by default divides by `n`.
//!
//! ```
//! use strida::{fft, prelude::*};
//!
//! let wave = (Tensor::arange(0.0, 64.0, 1.0)? * (std::f64::consts::TAU * 5.0 / 64.0)).sin();
//! let spectrum = fft::rfft(&wave, 0)?;
//! assert_eq!(spectrum.modulus().argmax(0)?.item()?, 5);
//! assert!(fft::irfft(&spectrum, 64, 0)?.all_close(&wave)?);
//! # Ok::<(), strida::Error>(())
//! ```
//!
//! The result for a matrix can be column-major, because the transform of a column is written soonest as one
//! dense line. The layout is the same on every device, and [`Tensor::contiguous`] makes it row-major.
//!
//! The host uses rustfft, and CUDA uses cuFFT. **OpenCL has no such library, so it copies the
//! tensor to the host and back**, and the device's metrics count the transfers.
//!
//! # Errors
//!
//! Every transform returns [`Error::InvalidArgument`] if a transformed axis has length 0, or if no axis is
//! given. On CUDA it returns [`Error::Unavailable`] if cuFFT is not installed.

mod frequencies;
mod options;

use num_complex::Complex;

pub use self::frequencies::{fftfreq, fftshift, ifftshift, rfftfreq};
pub use self::options::{FftOptions, Norm};
use crate::backend::TransformKind;
use crate::base::call::call;
use crate::base::dtype::{ComplexPart, Element, Inexact, Scalar};
#[cfg(doc)]
use crate::base::error::Error;
use crate::base::error::Result;
use crate::base::layout::{Axes, Dims, Indices, Position, check_size, resolve_axes};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// The complex tensor that a transform of `T` gives.
type Spectrum<T, D> = Tensor<Complex<<T as Inexact>::Part>, D>;

/// `points` are the lengths that the caller gave for a real result.
fn transform<T: Inexact, U: Inexact, D: Device>(
    (name, kind): (&'static str, TransformKind),
    x: &Tensor<T, D>,
    axes: impl Axes,
    points: &[i128],
    options: FftOptions,
) -> Result<Tensor<U, D>> {
    call(name, &[x]).run(|| {
        let axes = resolve_axes(axes.listed().as_deref(), x.shape())?;
        let lengths = options.lengths_of(kind, x.shape(), &axes, points)?;
        let (&last, len) = (axes.last().expect("it was checked"), lengths[lengths.len() - 1]);
        let mut extents = lengths.clone();
        if kind == TransformKind::ToReal {
            extents[axes.len() - 1] = len / 2 + 1;
        }
        let input = with_extents(x, &axes, &extents)?;
        if input.is_empty() {
            let mut shape = Dims::from_slice(input.shape());
            shape[last] = if kind == TransformKind::FromReal { len / 2 + 1 } else { len };
            return check_size(&shape).map(|()| x.filled(&shape[..], Scalar::zero(U::DTYPE)));
        }
        let dtype = if kind == TransformKind::FromReal { T::DTYPE } else { T::DTYPE.complex() };
        let mut factor = options.divisor(kind, &lengths).map(f64::recip);
        let result: Tensor<U, D> = x.wrap(Core::transform(
            input.into_core().deferred_cast(dtype),
            kind,
            &axes,
            len,
            &mut factor,
        )?);
        Ok(factor.map_or_else(|| result.clone(), |factor| result.scaled_by(factor)))
    })
}

fn listed(points: impl Indices) -> Vec<i128> {
    points.positions().to_vec()
}

/// Cuts each of `axes` short, or extends it with zeros.
fn with_extents<T: Element, D: Device>(
    x: &Tensor<T, D>,
    axes: &[usize],
    extents: &[usize],
) -> Result<Tensor<T, D>> {
    let (mut x, mut widths) = (x.clone(), vec![(0, 0); x.rank()]);
    for (&axis, &extent) in axes.iter().zip(extents) {
        widths[axis].1 = extent.saturating_sub(x.shape()[axis]);
        x = x.narrowed(axis, 0..extent.min(x.shape()[axis]));
    }
    if widths.iter().all(|width| width.1 == 0) { Ok(x) } else { x.pad(widths) }
}

/// Defines a transform, and its form that takes options.
macro_rules! transforms {
    ($(
        $(#[$doc:meta])+
        $kind:ident $name:ident $with:ident [$($bound:tt)+] ($Input:ty $(, $n:ident: $N:path)?; $axes:ident: $Axes:path) -> $Output:ty;
    )+) => {$(
        $(#[$doc])+
        pub fn $name<T: $($bound)+, D: Device>(x: &Tensor<$Input, D>, $($n: impl $N,)? $axes: impl $Axes) -> Result<$Output> {
            $with(x, $($n,)? $axes, FftOptions::new())
        }

        #[doc = concat!("[`", stringify!($name), "()`] with [options](FftOptions).")]
        pub fn $with<T: $($bound)+, D: Device>(
            x: &Tensor<$Input, D>,
            $($n: impl $N,)?
            $axes: impl $Axes,
            options: FftOptions,
        ) -> Result<$Output> {
            let points: &[Vec<i128>] = &[$(listed($n))?];
            transform((stringify!($name), TransformKind::$kind), x, $axes, &points.concat(), options)
        }
    )+};
}

transforms! {
    /// The transform of real or complex numbers along one axis.
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::fft(&tensor![1.0, 3.0], 0)?.re(), tensor![4.0, -2.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    Forward fft fft_with [Inexact<Part: ComplexPart>] (T; axis: Position) -> Spectrum<T, D>;

    /// The inverse of [`fft()`].
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::ifft(&tensor![4.0, -2.0], 0)?.re(), tensor![1.0, 3.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    Inverse ifft ifft_with [Inexact<Part: ComplexPart>] (T; axis: Position) -> Spectrum<T, D>;

    /// The transform of real numbers along one axis. For `n` points it returns the first `n / 2 + 1`
    /// frequencies, because the others are their conjugates.
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::rfft(&tensor![1.0, 1.0, 1.0, 1.0], 0)?.re(), tensor![4.0, 0.0, 0.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    FromReal rfft rfft_with [ComplexPart] (T; axis: Position) -> Tensor<Complex<T>, D>;

    /// The inverse of [`rfft`], which gives `n` real points. An even and an odd `n` can have the same number
    /// of frequencies, so you must say which is meant. As in NumPy, the imaginary parts of the first
    /// frequency, and for an even `n` of the last, are ignored.
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// let x = tensor![1.0, 2.0, 4.0];
    /// assert!(fft::irfft(&fft::rfft(&x, 0)?, 3, 0)?.all_close(&x)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] unless the axis has `n / 2 + 1` frequencies. To resample to another length,
    /// also give that length in [`FftOptions::lengths`].
    ToReal irfft irfft_with [ComplexPart] (Complex<T>, n: Position; axis: Position) -> Tensor<T, D>;

    /// The transform along several axes, or with `..` along all.
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::fftn(&tensor![[1.0, 2.0], [3.0, 4.0]], ..)?.re(), tensor![[10.0, -2.0], [-4.0, 0.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "fft2")]
    Forward fftn fftn_with [Inexact<Part: ComplexPart>] (T; axes: Axes) -> Spectrum<T, D>;

    /// The inverse of [`fftn`].
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::ifftn(&tensor![[4.0, 0.0], [0.0, 0.0]], ..)?.re(), Tensor::ones([2, 2])?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "ifft2")]
    Inverse ifftn ifftn_with [Inexact<Part: ComplexPart>] (T; axes: Axes) -> Spectrum<T, D>;

    /// The transform of real numbers along several axes. The last axis in the list is shortened as by
    /// [`rfft`].
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// assert_eq!(fft::rfftn(&Tensor::<f32>::ones([5, 6, 8])?, [1, 2])?.shape(), [5, 6, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "rfft2")]
    FromReal rfftn rfftn_with [ComplexPart] (T; axes: Axes) -> Tensor<Complex<T>, D>;

    /// The inverse of [`rfftn`]. `n` is the result's length along the last axis in the list, or its length
    /// along each of them.
    ///
    /// ```
    /// # use strida::{fft, prelude::*};
    /// let x = tensor![[1.0, 2.0, 4.0], [0.5, 0.0, 3.0]];
    /// assert!(fft::irfftn(&fft::rfftn(&x, ..)?, x.shape(), ..)?.all_close(&x)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `n` does not suit the tensor, as for [`irfft`].
    #[doc(alias = "irfft2")]
    ToReal irfftn irfftn_with [ComplexPart] (Complex<T>, n: Indices; axes: Axes) -> Tensor<T, D>;
}
