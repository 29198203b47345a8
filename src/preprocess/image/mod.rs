//! Transforms for images, with torchvision's results. With the `image` feature, this module also
//! reads JPEG and PNG files.
//!
//! Each transform takes one image of shape `[height, width, channels]`, or a batch of shape
//! `[images, height, width, channels]`. Crop, flip and resize the `u8` images first, and call
//! [`normalize`] last.
//!
//! A tensor whose axes seem to be in another order is an [`Error::InvalidArgument`]. That is a single
//! image with more than 4 channels, or a batch whose height is 1 to 4 while its width and channel
//! count both exceed 4.
//!
//! ```
//! use strida::{preprocess::image, prelude::*};
//!
//! let mut rng = Rng::new(1);
//! let photos = rng.integers::<u8>([8, 40, 60, 3], 0, 256)?;
//! let cropped = image::random_crop(&photos, [32, 32], &mut rng)?;
//! let flipped = image::random_flip(&cropped, 0.5, &mut rng)?;
//! let batch = image::normalize::<f32, _>(&flipped, &[0.5], &[0.25])?;
//! assert_eq!(batch.shape(), [8, 3, 32, 32]);
//! # Ok::<(), strida::Error>(())
//! ```

mod crop;
#[cfg(feature = "image")]
mod files;
mod filter;
mod resize;

pub use self::crop::{
    ResizedCropOptions, center_crop, random_crop, random_resized_crop, random_resized_crop_with,
};
#[cfg(feature = "image")]
pub use self::files::{MAX_PIXELS, decode, read, write_png};
pub use self::resize::{
    Interpolation, resize, resize_shorter_side, resize_shorter_side_with, resize_with,
};

use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::s;
use crate::tensor::Tensor;

/// The extents as those of a batch.
fn extents<T: Element, D: Device>(images: &Tensor<T, D>) -> Result<[usize; 4]> {
    let refuse =
        |reason: &str| Err(Error::argument(format!("shape {:?} is not {reason}", images.shape())));
    match *images.shape() {
        [_, 1..=4, width, channels] if width.min(channels) > 4 => refuse(
            "[images, height, width, channels], but looks like [images, channels, height, width]; `permute([0, 2, 3, 1])` puts the channels last",
        ),
        [count, height, width, channels] => Ok([count, height, width, channels]),
        [height, width, channels @ ..=4] => Ok([1, height, width, channels]),
        [1..=4, _, _] => refuse(
            "[height, width, channels], but looks like [channels, height, width]; `permute([1, 2, 0])` puts the channels last",
        ),
        [_, _, _] => refuse(
            "[height, width, channels] with at most 4 channels; use `unsqueeze(3)` on a batch of grey images, or `unsqueeze(0)` on one image of many channels",
        ),
        [_, _] => refuse("[height, width, channels]; use `unsqueeze(2)` on a grey image"),
        _ => refuse("[height, width, channels] or [images, height, width, channels]"),
    }
}

/// Calls `work` with a batch. A single image becomes a batch of one, and so does not need code of its own.
fn as_batch<T: Element, U: Element, D: Device>(
    images: &Tensor<T, D>,
    work: impl FnOnce(&Tensor<T, D>) -> Result<Tensor<U, D>>,
) -> Result<Tensor<U, D>> {
    extents(images)?;
    if images.rank() == 4 {
        return work(images);
    }
    let result = work(&images.viewed(images.layout().unsqueezed(0)))?;
    Ok(result.viewed(result.layout().indexed(0, 0)))
}

/// Makes a batch of this `shape` from `step` images at a time, so that only those need scratch. `work`
/// gets the number of the first one too.
fn in_parts<T: Element, D: Device>(
    images: &Tensor<T, D>,
    shape: [usize; 4],
    step: usize,
    work: impl Fn(usize, &Tensor<T, D>) -> Result<Tensor<T, D>>,
) -> Result<Tensor<T, D>> {
    if (1..=step).contains(&shape[0]) {
        return work(0, images);
    }
    let mut result = Tensor::zeros(shape)?.to(images.device())?;
    for first in (0..shape[0]).step_by(step) {
        let part = first..shape[0].min(first + step);
        result.assign(s![part.clone()], work(first, &images.narrowed(0, part))?)?;
    }
    Ok(result)
}

/// Computes `(byte / 255 - mean) / std` and puts the channels before the height and the width, in one
/// pass. A batch becomes `[images, channels, height, width]`.
///
/// `mean` and `std` have a value for each channel, or one for all.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let pixel = tensor![0_u8, 255].reshape([1, 1, 1, 2])?;
/// let normalized = image::normalize::<f32, _>(&pixel, &[0.5], &[0.5])?;
/// assert!(normalized.flatten()?.all_close(tensor![-1.0, 1.0])?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `mean` or `std` has the wrong length or a value that is not
/// finite, or if `std` contains 0.
#[doc(alias = "ToTensor")]
pub fn normalize<T: Float, D: Device>(
    images: &Tensor<u8, D>,
    mean: &[f64],
    std: &[f64],
) -> Result<Tensor<T, D>> {
    call("normalize", &[images]).run(|| {
        fn scaled<W: Float, D: Device>(
            images: &Tensor<u8, D>,
            mean: &[f64],
            std: &[f64],
        ) -> Result<Tensor<W, D>> {
            let on_device = |values: &[f64]| {
                Tensor::from_slice(values, [values.len()])?.cast::<W>().to(images.device())
            };
            Ok((images.cast::<W>() / W::of(255.0) - on_device(mean)?) / on_device(std)?)
        }
        let [.., channels] = extents(images)?;
        let is_usable = |values: &[f64]| {
            [1, channels].contains(&values.len()) && values.iter().all(|value| value.is_finite())
        };
        if !is_usable(mean) || !is_usable(std) || std.contains(&0.0) {
            let reason = format!(
                "mean {mean:?} and std {std:?} must be finite, with 1 or {channels} values each and no std of 0"
            );
            return Err(Error::argument(reason));
        }
        as_batch(images, |images| {
            let floats: Tensor<T, D> = match T::DTYPE {
                DType::F64 => scaled::<f64, D>(images, mean, std)?.cast(),
                _ => scaled::<f32, D>(images, mean, std)?.cast(),
            };
            floats.permute([0, 3, 1, 2])?.contiguous()
        })
    })
}

/// Mirrors each image from left to right with probability `p`. This takes no pass of its own,
/// because it fuses with [`normalize`].
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let row = tensor![1_u8, 2, 3].reshape([1, 1, 3, 1])?;
/// assert_eq!(image::random_flip(&row, 1.0, &mut Rng::new(1))?.to_vec()?, [3, 2, 1]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `p` is not between 0 and 1.
#[doc(alias = "RandomHorizontalFlip")]
pub fn random_flip<T: Element, D: Device>(
    images: &Tensor<T, D>,
    p: f64,
    rng: &mut Rng,
) -> Result<Tensor<T, D>> {
    call("random_flip", &[images]).run(|| {
        rng.attempt(|rng| {
            let flips = rng.bernoulli([extents(images)?[0], 1, 1, 1], p)?;
            if images.rank() == 3 {
                let axes: &[usize] = if flips.item()? { &[1] } else { &[] };
                return Ok(images.viewed(images.layout().flipped(axes)));
            }
            flips.to(images.device())?.eval()?.select(images.flip(2)?, images)
        })
    })
}
