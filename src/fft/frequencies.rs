//! Which frequency each element of a transform stands for.

use crate::base::call::call;
use crate::base::dtype::{Element, Float, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, resolve_axes};
use crate::device::Device;
use crate::tensor::Tensor;

/// The first `count` frequencies. Those from `first_negative` on wrap round.
fn frequencies<T: Float>(
    n: usize,
    step: T,
    count: usize,
    first_negative: usize,
) -> Result<Tensor<T>> {
    let step = Scalar::new(step).to_f64();
    if n == 0 || step == 0.0 || !step.is_finite() {
        return Err(Error::argument(format!(
            "a length of {n} with a step of {step} has no frequencies"
        )));
    }
    let mut cycles = Tensor::arange(0, i64::try_from(count).unwrap_or(i64::MAX), 1)?;
    if first_negative < count {
        cycles = cycles.less(first_negative as i64)?.select::<i64>(&cycles, &cycles - n as i64)?;
    }
    (cycles.cast::<f64>() * (n as f64 * step).recip()).cast().eval()
}

/// The frequency of each element of an [`fft`](super::fft()) of `n` points that are `step` apart. If `step` is
/// in seconds, the frequencies are in hertz.
///
/// ```
/// # use strida::{fft, prelude::*};
/// assert_eq!(fft::fftfreq(4, 0.25)?, tensor![0.0, 1.0, -2.0, -1.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `n` is 0, or `step` is 0 or not finite.
pub fn fftfreq<T: Float>(n: usize, step: T) -> Result<Tensor<T>> {
    call("fftfreq", &[]).run(|| frequencies(n, step, n, n.div_ceil(2)))
}

/// The frequency of each element of an [`rfft`](super::rfft) of `n` points that are `step` apart.
///
/// ```
/// # use strida::{fft, prelude::*};
/// assert_eq!(fft::rfftfreq(4, 0.25)?, tensor![0.0, 1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`fftfreq`].
pub fn rfftfreq<T: Float>(n: usize, step: T) -> Result<Tensor<T>> {
    call("rfftfreq", &[]).run(|| frequencies(n, step, n / 2 + 1, n))
}

fn shifted<T: Element, D: Device>(
    x: &Tensor<T, D>,
    axes: impl Axes,
    sign: isize,
) -> Result<Tensor<T, D>> {
    let axes = resolve_axes(axes.listed().as_deref(), x.shape())?;
    let distances: Vec<isize> =
        axes.iter().map(|&axis| sign * (x.shape()[axis] / 2) as isize).collect();
    x.roll(distances, &axes[..])
}

/// Moves the zero frequency to the middle of each of `axes`, so that the frequencies ascend.
///
/// ```
/// # use strida::{fft, prelude::*};
/// assert_eq!(fft::fftshift(&tensor![0, 1, 2, -2, -1], ..)?, tensor![-2, -1, 0, 1, 2]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn fftshift<T: Element, D: Device>(x: &Tensor<T, D>, axes: impl Axes) -> Result<Tensor<T, D>> {
    call("fftshift", &[x]).run(|| shifted(x, axes, 1))
}

/// The inverse of [`fftshift`], from which it differs on axes of odd length.
///
/// ```
/// # use strida::{fft, prelude::*};
/// assert_eq!(fft::ifftshift(&tensor![-2, -1, 0, 1, 2], ..)?, tensor![0, 1, 2, -2, -1]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn ifftshift<T: Element, D: Device>(x: &Tensor<T, D>, axes: impl Axes) -> Result<Tensor<T, D>> {
    call("ifftshift", &[x]).run(|| shifted(x, axes, -1))
}
