//! Convolution and correlation: their modes, and the choice of method.

use super::overlap_save::{self, Blocks};
use crate::base::call::call;
use crate::base::dtype::{DType, Number, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Order, check_size};
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// The direct method works along rows, so narrower matrices are transposed for it.
const MIN_WIDTH: usize = 16;

/// Which results of a convolution are kept. The lengths are for `n` elements and a kernel of `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// All `n + k - 1` positions at which the two overlap.
    #[default]
    Full,
    /// The `n` positions in the middle of those.
    Same,
    /// The `|n - k| + 1` positions at which one lies wholly within the other.
    Valid,
}

/// How a convolution is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Whichever of the other two should be faster. Integers always take the direct one, which is exact.
    #[default]
    Auto,
    /// Sums the products for each result. Its rounding error depends only on that result's own terms.
    Direct,
    /// Multiplies Fourier transforms, which is faster from a few hundred weights on. Its rounding error is
    /// in proportion to the largest elements within several kernels' lengths.
    Fft,
}

/// The options of [`convolve_with`] and [`correlate_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ConvolveOptions {
    method: Method,
}

impl ConvolveOptions {
    /// The default options, which choose the method by size.
    pub fn new() -> Self {
        Self::default()
    }

    /// How the sums are computed.
    pub fn method(self, method: Method) -> Self {
        Self { method }
    }
}

/// One filtered axis: `result[i]` sums `x[i + t - before] * weights[t]` over `t`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub input: usize,
    pub kernel: usize,
    pub output: usize,
    pub before: usize,
}

impl Axis {
    fn new(input: usize, kernel: usize, mode: Mode) -> Self {
        let (skipped, output) = match mode {
            Mode::Full => (0, input + kernel - 1),
            Mode::Same => ((kernel - 1) / 2, input),
            Mode::Valid => (input.min(kernel) - 1, input.abs_diff(kernel) + 1),
        };
        Self { input, kernel, output, before: kernel - 1 - skipped }
    }
}

/// Convolves the last axis of `x` with a vector, or its last two axes with a matrix. Any leading axes are a
/// batch. Elements beyond the edges count as absent, and integers wrap.
///
/// NaN or an infinity reaches only the results whose sums hold it, whichever [`Method`] is used.
///
/// ```
/// # use strida::{prelude::*, signal::{self, Mode}};
/// assert_eq!(signal::convolve(&tensor![1, 2, 3], &tensor![1, 10], Mode::Full)?, tensor![1, 12, 23, 30]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::InvalidArgument`] if the kernel is not a vector or a matrix.
/// - [`Error::ShapeMismatch`] if `x` has fewer axes than the kernel, or a filtered axis of either is empty.
///   [`Mode::Valid`] also needs one of the two to be at least as large as the other on both axes.
#[doc(alias("convolve2d", "fftconvolve", "oaconvolve"))]
pub fn convolve<T: Number, D: Device>(
    x: &Tensor<T, D>,
    kernel: &Tensor<T, D>,
    mode: Mode,
) -> Result<Tensor<T, D>> {
    convolve_with(x, kernel, mode, ConvolveOptions::new())
}

/// [`convolve`] with a chosen method.
///
/// ```
/// # use strida::{prelude::*, signal::{self, ConvolveOptions, Method, Mode}};
/// let by_fft = ConvolveOptions::new().method(Method::Fft);
/// let sums = signal::convolve_with(&tensor![1.0, 2.0, 3.0], &tensor![1.0, 10.0], Mode::Valid, by_fft)?;
/// assert!(sums.all_close(tensor![12.0, 23.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`convolve`], and [`Error::InvalidArgument`] for [`Method::Fft`] on integers.
pub fn convolve_with<T: Number, D: Device>(
    x: &Tensor<T, D>,
    kernel: &Tensor<T, D>,
    mode: Mode,
    options: ConvolveOptions,
) -> Result<Tensor<T, D>> {
    call("convolve", &[x, kernel]).run(|| filter(x, kernel.flip(..)?.core(), mode, options))
}

/// Slides the kernel over `x` as [`convolve`] does, but without reversing it. A complex kernel is conjugated.
///
/// ```
/// # use strida::{prelude::*, signal::{self, Mode}};
/// assert_eq!(signal::correlate(&tensor![1, 2, 3], &tensor![1, 10], Mode::Valid)?, tensor![21, 32]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// The same as for [`convolve`].
#[doc(alias("conv1d", "conv2d"))]
pub fn correlate<T: Number, D: Device>(
    x: &Tensor<T, D>,
    kernel: &Tensor<T, D>,
    mode: Mode,
) -> Result<Tensor<T, D>> {
    correlate_with(x, kernel, mode, ConvolveOptions::new())
}

/// [`correlate`] with a chosen method, as in [`convolve_with`].
///
/// # Errors
///
/// The same as for [`convolve_with`].
pub fn correlate_with<T: Number, D: Device>(
    x: &Tensor<T, D>,
    kernel: &Tensor<T, D>,
    mode: Mode,
    options: ConvolveOptions,
) -> Result<Tensor<T, D>> {
    call("correlate", &[x, kernel]).run(|| filter(x, &kernel.core().conjugated(), mode, options))
}

fn axes_of(shape: &[usize], kernel: &[usize], mode: Mode) -> Result<Vec<Axis>> {
    let mismatch = |reason| Err(Error::shapes(shape, kernel, reason));
    if !(1..=2).contains(&kernel.len()) {
        return Err(Error::argument(format!(
            "the kernel has shape {kernel:?}, but its rank must be 1 or 2"
        )));
    }
    let Some(input) = shape.len().checked_sub(kernel.len()).map(|batch| &shape[batch..]) else {
        return mismatch("the kernel has a higher rank than the signal");
    };
    let is_within = |inner: &[usize], outer: &[usize]| {
        inner.iter().zip(outer).all(|(inner, outer)| inner <= outer)
    };
    if input.contains(&0) || kernel.contains(&0) {
        return mismatch("a filtered axis has length 0");
    } else if mode == Mode::Valid && !is_within(input, kernel) && !is_within(kernel, input) {
        return mismatch("in the valid mode, one must lie within the other");
    }
    Ok(input.iter().zip(kernel).map(|(&input, &kernel)| Axis::new(input, kernel, mode)).collect())
}

fn filter<T: Number, D: Device>(
    x: &Tensor<T, D>,
    weights: &Core,
    mode: Mode,
    options: ConvolveOptions,
) -> Result<Tensor<T, D>> {
    x.core().check_same_device(weights)?;
    let axes = axes_of(x.shape(), weights.shape(), mode)?;
    let batch = &x.shape()[..x.rank() - axes.len()];
    if batch.is_empty() && mode != Mode::Same && weights.numel() > x.numel() {
        // Both methods want the shorter one as the kernel.
        let longer = x.wrap::<T>(weights.clone()).flip(..)?;
        return filter(&longer, x.flip(..)?.core(), mode, options);
    }
    let shape: Vec<usize> =
        batch.iter().copied().chain(axes.iter().map(|axis| axis.output)).collect();
    check_size(&shape)?;
    if T::DTYPE.is_exact() && options.method == Method::Fft {
        return Err(Error::argument(format!(
            "the FFT would round {}; cast to a float first",
            T::DTYPE
        )));
    } else if x.is_empty() {
        return Ok(x.filled(shape, Scalar::zero(T::DTYPE)));
    }
    let working = if T::DTYPE.is_exact() { DType::I64 } else { T::DTYPE.computed_as() };
    let [signal, weights] = [x.core(), weights].map(|core| core.clone().deferred_cast(working));
    let blocks = Blocks::new(&axes);
    let is_by_fft = match options.method {
        Method::Auto => !working.is_exact() && blocks.are_faster(batch.iter().product(), &signal),
        method => method == Method::Fft,
    };
    let sums = match working.part() {
        DType::F32 if is_by_fft => {
            overlap_save::filter::<f32, D>(&signal, &weights, &blocks, x.device())?
        }
        DType::F64 if is_by_fft => {
            overlap_save::filter::<f64, D>(&signal, &weights, &blocks, x.device())?
        }
        _ if working.is_complex() => {
            signal.multiply_parts(&weights, &mut |x, w| direct(x, w, &axes))?
        }
        _ => direct(&signal, &weights, &axes)?,
    };
    Ok(x.wrap(sums.reshaped(&shape)?.deferred_cast(T::DTYPE).in_order(Order::RowMajor)?))
}

/// A batch of vectors is filtered as the rows of one matrix.
fn direct(x: &Core, weights: &Core, axes: &[Axis]) -> Result<Core> {
    let (down, across) = match *axes {
        [down, across] => (down, across),
        _ => (Axis::new(x.numel() / axes[0].input, 1, Mode::Same), axes[0]),
    };
    if across.output < MIN_WIDTH && down.output > across.output {
        let swapped = |matrices: &Core| {
            matrices
                .view(matrices.layout.moved(matrices.shape().len() - 1, matrices.shape().len() - 2))
        };
        let x = x.reshaped(&[x.numel() / (down.input * across.input), down.input, across.input])?;
        let weights = weights.reshaped(&[down.kernel, across.kernel])?;
        return direct(&swapped(&x), &swapped(&weights), &[across, down])
            .map(|sums| swapped(&sums));
    }
    let (x, weights) =
        (x.in_order(Order::RowMajor)?, weights.reshaped(&[down.kernel, across.kernel])?);
    let matrices =
        Layout::row_major(&[x.numel() / (down.input * across.input), down.input, across.input]);
    x.reshaped(matrices.shape())?.correlate(
        &weights,
        [down.before, across.before],
        [down.output, across.output],
    )
}
