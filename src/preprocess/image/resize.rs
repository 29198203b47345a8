//! Resizing, one axis at a time.

use super::filter::{Curve, Filter};
use super::{as_batch, extents, in_parts};
use crate::base::call::call;
use crate::base::dtype::{DType, Float, Real};
use crate::base::error::{Error, Result};
use crate::device::{Device, backend_of};
use crate::preprocess::matrix::indices;
use crate::tensor::Tensor;

const MAX_SIDE: usize = 1 << 20;
/// The scratch for a part of a batch, on the host and on a GPU. A GPU needs more to keep busy.
const SCRATCH_BYTES: [usize; 2] = [4 << 20, 64 << 20];

/// How [`resize_with`] computes an output pixel.
#[doc(alias = "InterpolationMode")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Copies the input pixel under the output pixel's top left corner. That is the rule of OpenCV, and
    /// of torchvision's `NEAREST` for tensors. Pillow's is [`NearestExact`](Self::NearestExact).
    Nearest,
    /// Averages with a triangle filter that widens when shrinking, like torchvision's `BILINEAR`
    /// with antialiasing.
    #[default]
    Bilinear,
    /// Like `Bilinear`, with the sharper cubic filter of Pillow's and torchvision's `BICUBIC`. Floats
    /// can overshoot at an edge, and integers are kept within their type's range.
    Bicubic,
    /// Copies the input pixel under the output pixel's centre, like torchvision's `NEAREST_EXACT`.
    /// Pillow's `NEAREST` does too, but may pick the other pixel at a boundary. A mask that is resized this way stays aligned with its image.
    NearestExact,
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
        check_sides([height, width], size)?;
        let picked =
            |images: &_, shift| nearest(&nearest(images, 1, size[0], shift)?, 2, size[1], shift);
        let filtered = |images: &_, curve| match T::DTYPE.size() < 4 || T::DTYPE == DType::F32 {
            true => filtered::<f32, T, D>(images, size, curve),
            false => filtered::<f64, T, D>(images, size, curve),
        };
        as_batch(images, |images| match interpolation {
            Interpolation::Nearest => picked(images, 0.0),
            Interpolation::NearestExact => picked(images, 0.5),
            Interpolation::Bilinear => filtered(images, Curve::Triangle),
            Interpolation::Bicubic => filtered(images, Curve::Cubic),
        })
    })
}

/// Like [`resize`], but makes the shorter side `len` long and keeps the proportions. The longer side is
/// rounded down, as in torchvision.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let photo = Tensor::<u8>::zeros([375, 500, 3])?;
/// assert_eq!(image::resize_shorter_side(&photo, 256)?.shape(), [256, 341, 3]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "Resize")]
pub fn resize_shorter_side<T: Real, D: Device>(
    images: &Tensor<T, D>,
    len: usize,
) -> Result<Tensor<T, D>> {
    resize_shorter_side_with(images, len, Interpolation::Bilinear)
}

/// Like [`resize_shorter_side`], with a choice of interpolation.
pub fn resize_shorter_side_with<T: Real, D: Device>(
    images: &Tensor<T, D>,
    len: usize,
    interpolation: Interpolation,
) -> Result<Tensor<T, D>> {
    call("resize_shorter_side", &[images]).run(|| {
        let [_, height, width, _] = extents(images)?;
        check_sides([height, width], [len; 2])?;
        resize_with(
            images,
            [height, width].map(|side| side * len / height.min(width)),
            interpolation,
        )
    })
}

pub(super) fn check_sides(old: [usize; 2], new: [usize; 2]) -> Result<()> {
    if old.iter().chain(&new).all(|side| (1..=MAX_SIDE).contains(side)) {
        return Ok(());
    }
    Err(Error::argument(format!(
        "{old:?} cannot become {new:?}: each side must be from 1 to {MAX_SIDE}"
    )))
}

fn nearest<T: Real, D: Device>(
    images: &Tensor<T, D>,
    axis: usize,
    new: usize,
    shift: f32,
) -> Result<Tensor<T, D>> {
    // PyTorch computes the source index in `f32`. Doing the same picks the same pixel at a
    // boundary.
    let old = images.shape()[axis];
    let source =
        |place: usize| (((place as f32 + shift) * (old as f32 / new as f32)) as usize).min(old - 1);
    images.take(&indices((0..new).map(source), images.device())?, axis)
}

/// Filters one axis and then the other, in the float type `W`.
fn filtered<W: Float, T: Real, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
    curve: Curve,
) -> Result<Tensor<T, D>> {
    let &[count, height, width, channels] = images.shape() else { unreachable!() };
    // Pillow and torchvision filter bytes across first, and clip what overshoots before they go on.
    // Otherwise going down first is quicker, because that works on whole rows.
    let clips = curve == Curve::Cubic && T::DTYPE == DType::U8;
    let mut filters = Vec::new();
    for axis in if clips { [2, 1] } else { [1, 2] } {
        let sides = [images.shape()[axis], size[axis - 1]];
        if sides[0] != sides[1] {
            filters.push(Filter::<W, D>::new(curve, axis, sides, images.device())?);
        }
    }
    let Some((first, others)) = filters.split_first() else { return Ok(images.clone()) };

    let widest =
        (height.max(size[0]) * width.max(size[1])).saturating_mul(channels * size_of::<W>());
    let budget = SCRATCH_BYTES[usize::from(!backend_of(images.device()).is_host())];
    // The kernels take several images or rows together.
    let step = budget / widest.max(1);
    let step = if step < 8 { step.max(1) } else { step / 8 * 8 };
    in_parts(images, [count, size[0], size[1], channels], step, |_, part| {
        let mut resized = first.apply(part.core())?;
        for filter in others {
            if clips {
                resized = resized.clip(W::zero(), W::of(255.0))?;
            }
            resized = filter.apply(resized.core())?;
        }
        Ok(if T::DTYPE.is_float() { resized } else { resized.round() }.cast())
    })
}
