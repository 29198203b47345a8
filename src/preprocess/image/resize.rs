//! Resizing, one axis at a time.

use super::extents;
use crate::base::call::call;
use crate::base::dtype::{DType, Float, Real};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::matrix::indices;
use crate::tensor::Tensor;

const MAX_SIDE: usize = 1 << 20;
/// A wider filter is applied in parts, whose sums are added as a tree.
const MAX_TAPS: usize = 64;

/// How [`resize_with`] computes an output pixel.
#[doc(alias = "InterpolationMode")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Copies one input pixel, like torchvision's `NEAREST`.
    Nearest,
    /// Averages with a triangle filter that widens when shrinking, like torchvision's `BILINEAR`
    /// with antialiasing.
    #[default]
    Bilinear,
}

/// Resizes each image to `[height, width]` with [`Interpolation::Bilinear`]. Integer results are
/// rounded to the nearest value.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let row = tensor![0_u8, 100].reshape([1, 1, 2, 1])?;
/// assert_eq!(image::resize(&row, [1, 4])?.to_vec()?, [0, 25, 75, 100]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if an old or new height or width is 0 or exceeds 2^20.
#[doc(alias = "interpolate")]
pub fn resize<T: Real, D: Device>(images: &Tensor<T, D>, size: [usize; 2]) -> Result<Tensor<T, D>> {
    resize_with(images, size, Interpolation::Bilinear)
}

/// Like [`resize`], with a choice of interpolation. It fails in the same cases.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let row = tensor![0_u8, 100].reshape([1, 1, 2, 1])?;
/// let wide = image::resize_with(&row, [1, 4], image::Interpolation::Nearest)?;
/// assert_eq!(wide.to_vec()?, [0, 0, 100, 100]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn resize_with<T: Real, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
    interpolation: Interpolation,
) -> Result<Tensor<T, D>> {
    call("resize", &[images]).run(|| {
        let [_, height, width, _] = extents(images)?;
        if ![height, width, size[0], size[1]].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            let reason = format!(
                "{:?} cannot become {size:?}: each side must be from 1 to {MAX_SIDE}",
                [height, width]
            );
            return Err(Error::argument(reason));
        }
        match interpolation {
            Interpolation::Nearest => nearest(&nearest(images, 1, size[0])?, 2, size[1]),
            Interpolation::Bilinear if T::DTYPE.size() < 4 || T::DTYPE == DType::F32 => {
                bilinear::<f32, T, D>(images, size)
            }
            Interpolation::Bilinear => bilinear::<f64, T, D>(images, size),
        }
    })
}

fn nearest<T: Real, D: Device>(
    images: &Tensor<T, D>,
    axis: usize,
    new: usize,
) -> Result<Tensor<T, D>> {
    // PyTorch computes the source index in `f32`. Doing the same picks the same pixel at a
    // boundary.
    let old = images.shape()[axis];
    let source = |place: usize| ((place as f32 * (old as f32 / new as f32)) as usize).min(old - 1);
    images.take(&indices((0..new).map(source), images.device())?, axis)
}

fn bilinear<W: Float, T: Real, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
) -> Result<Tensor<T, D>> {
    let resized = match [1, 2].map(|axis| images.shape()[axis] == size[axis - 1]) {
        [true, true] => images.cast(),
        [true, false] => blend::<W, T, D>(images, 2, size[1])?,
        [false, true] => blend(images, 1, size[0])?,
        [false, false] => blend::<W, W, D>(&blend(images, 1, size[0])?, 2, size[1])?,
    };
    Ok(if T::DTYPE.is_float() { resized } else { resized.round() }.cast())
}

/// Resizes one axis. Each output position is a weighted sum of a few input positions, called taps.
fn blend<W: Float, T: Real, D: Device>(
    images: &Tensor<T, D>,
    axis: usize,
    new: usize,
) -> Result<Tensor<W, D>> {
    let old = images.shape()[axis];
    let scale = old as f64 / new as f64;
    let radius = scale.max(1.0);
    let taps = ((2.0 * radius).ceil() as usize).min(old);
    let (parts, width) = (taps.div_ceil(MAX_TAPS), taps.min(MAX_TAPS));
    let (mut starts, mut weights) = (Vec::new(), Vec::new());
    for place in 0..new {
        let first = (((place as f64 + 0.5) * scale - radius + 0.5) as usize).min(old - taps);
        // Integer arithmetic gives a tap at the edge of the triangle a weight of exactly zero.
        let distance = |source: usize| ((2 * source + 1) * new).abs_diff((2 * place + 1) * old);
        let share = |source: usize| (2 * old.max(new)).saturating_sub(distance(source)) as f64;
        let total: f64 = (first..first + taps).map(share).sum();
        for own in (first..first + taps).step_by(width) {
            // The last part may overlap the one before it, and gives those taps no weight.
            let start = own.min(first + taps - width);
            let weight = |source| if source < own { 0.0 } else { share(source) / total };
            starts.push(start as u32);
            weights.extend((start..start + width).map(weight).map(W::of));
        }
    }
    let starts = Tensor::from_vec(starts, [new * parts])?.to(images.device())?;
    let weights = Tensor::from_vec(weights, [new * parts, width])?.to(images.device())?;
    let sums = images.wrap(images.core().banded_product(axis, starts.core(), weights.core())?);
    if parts == 1 {
        return Ok(sums);
    }
    let shape = images.shape();
    sums.reshape([&shape[..axis], &[new, parts], &shape[axis + 1..]].concat())?.sum(axis + 1)
}
