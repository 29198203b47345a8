//! Transforms for image batches of shape `[images, height, width, channels]`, with torchvision's
//! results.
//!
//! Crop, flip and resize the `u8` images first, and call [`normalize`] last.
//!
//! Every function here returns [`Error::InvalidArgument`] for a tensor that does not have four
//! axes, or that appears to have its channels first: its height is 1 to 4, and its width and
//! channel count both exceed 4.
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

mod resize;

pub use self::resize::{Interpolation, resize, resize_with};

use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::Tensor;

fn extents<T: Element, D: Device>(images: &Tensor<T, D>) -> Result<[usize; 4]> {
    let reject_unsupported = |advice: &str| {
        let reason =
            format!("shape {:?} is not [images, height, width, channels]{advice}", images.shape());
        Err(Error::argument(reason))
    };
    match *images.shape() {
        [_, 1..=4, width, channels] if width.min(channels) > 4 => reject_unsupported(
            ", but looks like [images, channels, height, width]; `permute([0, 2, 3, 1])` puts the channels last",
        ),
        [count, height, width, channels] => Ok([count, height, width, channels]),
        _ => reject_unsupported(""),
    }
}

/// Computes `(byte / 255 - mean) / std` and reorders the axes to
/// `[images, channels, height, width]`, in one pass.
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
        let floats: Tensor<T, D> = match T::DTYPE {
            DType::F64 => scaled::<f64, D>(images, mean, std)?.cast(),
            _ => scaled::<f32, D>(images, mean, std)?.cast(),
        };
        floats.permute([0, 3, 1, 2])?.contiguous()
    })
}

/// How many rows and columns a crop leaves out.
fn margins<T: Element, D: Device>(images: &Tensor<T, D>, size: [usize; 2]) -> Result<[usize; 2]> {
    let [_, height, width, _] = extents(images)?;
    let too_large = || {
        Error::argument(format!(
            "a crop of {size:?} does not fit images of {:?}; `pad` them first",
            [height, width]
        ))
    };
    height
        .checked_sub(size[0])
        .zip(width.checked_sub(size[1]))
        .map(Into::into)
        .ok_or_else(too_large)
}

/// Returns a view of the central `[height, width]` region of each image.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let one = Tensor::arange(0, 9, 1)?.reshape([1, 3, 3, 1])?;
/// assert_eq!(image::center_crop(&one, [1, 3])?.to_vec()?, [3, 4, 5]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `size` is larger than the images.
#[doc(alias = "CenterCrop")]
pub fn center_crop<T: Element, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
) -> Result<Tensor<T, D>> {
    call("center_crop", &[images]).run(|| {
        // torchvision uses Python's `round`, which rounds halves to even.
        let [top, left] =
            margins(images, size)?.map(|margin| (margin as f64 / 2.0).round_ties_even() as usize);
        Ok(images.narrowed(1, top..top + size[0]).narrowed(2, left..left + size[1]))
    })
}

/// Crops each image to `[height, width]` at its own random position, in one pass.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let photos = Tensor::<u8>::zeros([8, 40, 60, 3])?;
/// assert_eq!(image::random_crop(&photos, [32, 32], &mut Rng::new(1))?.shape(), [8, 32, 32, 3]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `size` is larger than the images.
#[doc(alias = "RandomCrop")]
pub fn random_crop<T: Element, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
    rng: &mut Rng,
) -> Result<Tensor<T, D>> {
    call("random_crop", &[images]).run(|| {
        rng.attempt(|rng| {
            let ([count, height, width, channels], [down, across]) =
                (extents(images)?, margins(images, size)?);
            let mut offsets = |margin: usize| {
                rng.integers::<i64>([count, 1, 1, 1], 0, margin + 1)?.to(images.device())
            };
            let (tops, lefts, shape) =
                (offsets(down)?, offsets(across)?, [count, size[0], size[1], channels]);
            if shape.contains(&0) {
                return center_crop(images, size);
            }
            // Build overlapping windows, one starting at each pixel, and gather one window per
            // image.
            let (row, corners) = (width * channels, down * width + across + 1);
            let views = images.contiguous()?.as_strided(
                [count, corners, size[0], size[1] * channels],
                [height * row, channels, row, 1],
                0,
            )?;
            views
                .take_along_axis(&(tops * width as i64 + lefts).with_index_bound(corners), 1)?
                .reshape(shape)
        })
    })
}

/// Mirrors each image from left to right with probability `p`. The result is pending, so it fuses
/// with [`normalize`].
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
            let flips =
                rng.bernoulli([extents(images)?[0], 1, 1, 1], p)?.to(images.device())?.eval()?;
            flips.select(images.flip(2)?, images)
        })
    })
}
