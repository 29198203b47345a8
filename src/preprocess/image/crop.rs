//! Cutting out a part of each image.

use std::ops::{Range, RangeInclusive};

use super::resize::check_sides;
use super::{Interpolation, as_batch, extents, in_parts, resize_with};
use crate::base::call::call;
use crate::base::dtype::{Element, Real};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::random::Rng;
use crate::tensor::Tensor;

/// How many regions [`random_resized_crop`] tries for an image.
const TRIES: usize = 10;
/// The uniform numbers for one image: two for its region's place, and two for each try.
const DICE: usize = 2 + 2 * TRIES;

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
        let rows = images.rank() - 3;
        Ok(images.narrowed(rows, top..top + size[0]).narrowed(rows + 1, left..left + size[1]))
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
            as_batch(images, |images| {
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
    })
}

/// How [`random_resized_crop_with`] chooses and resizes a region.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ResizedCropOptions {
    scale: RangeInclusive<f64>,
    ratio: RangeInclusive<f64>,
    interpolation: Interpolation,
}

impl Default for ResizedCropOptions {
    fn default() -> Self {
        Self { scale: 0.08..=1.0, ratio: 0.75..=4.0 / 3.0, interpolation: Interpolation::Bilinear }
    }
}

impl ResizedCropOptions {
    /// Creates the options of the usual ImageNet recipe.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the region's share of the image's area. The default is `0.08..=1.0`.
    pub fn scale(self, scale: RangeInclusive<f64>) -> Self {
        Self { scale, ..self }
    }

    /// Sets the region's width divided by its height. The default is from 3/4 to 4/3.
    pub fn ratio(self, ratio: RangeInclusive<f64>) -> Self {
        Self { ratio, ..self }
    }

    /// Sets how the region is resized. The default is bilinear.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    fn check(&self) -> Result<()> {
        let Self { scale, ratio, .. } = self;
        let rises = |range: &RangeInclusive<f64>| !range.is_empty() && range.end().is_finite();
        if rises(scale) && rises(ratio) && *scale.start() >= 0.0 && *ratio.start() > 0.0 {
            return Ok(());
        }
        Err(Error::argument(format!(
            "scale {scale:?} and ratio {ratio:?} must be rising ranges of positive numbers"
        )))
    }

    /// The rows and columns of a region.
    fn region(&self, sides: [usize; 2], dice: &[f64]) -> [Range<usize>; 2] {
        let (scale, ratio) = (self.scale.clone().into_inner(), self.ratio.clone().into_inner());
        let [height, width] = sides.map(|side| side as f64);
        let mut tried = dice[2..].chunks(2).map(|dice| {
            let area = height * width * (scale.0 + (scale.1 - scale.0) * dice[0]);
            let ratio = ratio.0 * libm::pow(ratio.1 / ratio.0, dice[1]);
            [area / ratio, area * ratio].map(|square| square.sqrt().round_ties_even() as usize)
        });
        let fits = |size: &[usize; 2]| (0..2).all(|axis| (1..=sides[axis]).contains(&size[axis]));
        let found = tried.find(fits);
        let central = [height.min(width / ratio.0), width.min(height * ratio.1)];
        let size = found.unwrap_or(central.map(|side| (side.round_ties_even() as usize).max(1)));
        [0, 1].map(|axis| {
            let margin = sides[axis] - size[axis];
            let random = (dice[axis] * (margin + 1) as f64) as usize;
            let start = if found.is_some() { random.min(margin) } else { margin / 2 };
            start..start + size[axis]
        })
    }
}

/// Cuts a random region out of each image, and resizes it to `[height, width]`.
///
/// As in torchvision, the region has 8% to 100% of the image's area, and its width is 3/4 to 4/3 of
/// its height. If ten such regions in a row do not fit, the largest central one is taken. The images
/// of a batch are resized one after another.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// let photo = Tensor::<u8>::zeros([375, 500, 3])?;
/// let crop = image::random_resized_crop(&photo, [224, 224], &mut Rng::new(1))?;
/// assert_eq!(crop.shape(), [224, 224, 3]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`resize`](super::resize).
#[doc(alias = "RandomResizedCrop")]
pub fn random_resized_crop<T: Real, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
    rng: &mut Rng,
) -> Result<Tensor<T, D>> {
    random_resized_crop_with(images, size, rng, ResizedCropOptions::new())
}

/// Like [`random_resized_crop`], with options.
///
/// # Errors
///
/// Also [`Error::InvalidArgument`] if a range of the options is empty, negative or not finite.
pub fn random_resized_crop_with<T: Real, D: Device>(
    images: &Tensor<T, D>,
    size: [usize; 2],
    rng: &mut Rng,
    options: ResizedCropOptions,
) -> Result<Tensor<T, D>> {
    call("random_resized_crop", &[images]).run(|| {
        let [count, height, width, channels] = extents(images)?;
        check_sides([height, width], size).and(options.check())?;
        rng.attempt(|rng| {
            let dice = rng.uniform::<f64>([count, DICE], 0.0, 1.0)?.to_vec()?;
            as_batch(images, |batch| {
                in_parts(batch, [count, size[0], size[1], channels], 1, |at, image| {
                    let [rows, columns] =
                        options.region([height, width], &dice[at * (DICE)..][..DICE]);
                    resize_with(
                        &image.narrowed(1, rows).narrowed(2, columns),
                        size,
                        options.interpolation,
                    )
                })
            })
        })
    })
}
