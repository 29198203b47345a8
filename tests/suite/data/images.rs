//! Image batches against torchvision.

use strida::ndarray::{Array2, Array4, s as part};
use strida::prelude::*;
use strida::preprocess::image::{self, Interpolation};

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    as_torchvision_does,
    filters_of_any_width,
    one_image_is_like_a_batch_of_one,
    resized_crops_follow_torchvisions_rule,
    each_image_gets_its_own_crop_and_flip
);

fn as_torchvision_does(device: &AnyDevice) -> Outcome {
    let photos = input::<u8>(device, "photos");
    let corner = photos.slice(s![.., ..3, ..4])?;
    agrees(
        "normalized",
        image::normalize::<f32, _>(&corner, &[0.485, 0.456, 0.406], &[0.229, 0.224, 0.225]),
    );
    for size in [[2, 3], [4, 5]] {
        agrees(&format!("center_{}", size[0]), image::center_crop(&photos, size));
    }
    for size in [[3, 4], [9, 3], [1, 23], [7, 6]] {
        agrees(
            &format!("bilinear_{}", size[0]),
            image::resize(&input::<f32>(device, "photos"), size),
        );
        agrees(
            &format!("nearest_{}", size[0]),
            image::resize_with(&photos, size, Interpolation::Nearest),
        );
        let resized = |images, rule| image::resize_with::<u8, _>(images, size, rule);
        agrees(&format!("exact_{}", size[0]), resized(&photos, Interpolation::NearestExact));
        let floats = image::resize_with(&photos.cast::<f32>(), size, Interpolation::Bicubic);
        agrees(&format!("bicubic_{}", size[0]), floats);
        let pillows = doubles(&input::<u8>(device, &format!("pillow_bicubic_{}", size[0])));
        assert_close(
            &doubles(&resized(&photos, Interpolation::Bicubic)?),
            &pillows,
            0.0,
            1.0,
            "bicubic",
        );
    }
    agrees("shorter_side", image::resize_shorter_side(&photos.cast::<f32>(), 4));
    // torchvision rounds bytes after each axis, and we round once.
    let expected = doubles(&input::<u8>(device, "bilinear_bytes"));
    assert_close(&doubles(&image::resize(&photos, [3, 4])?), &expected, 0.0, 1.0, "bytes");
    Ok(())
}

fn each_image_gets_its_own_crop_and_flip(device: &AnyDevice) -> Outcome {
    // Each element is its own position.
    let photos = Tensor::arange(0, 200 * 4 * 5 * 2, 1)?.reshape([200, 4, 5, 2])?;
    let augmented = |device: &AnyDevice| {
        let (mut rng, photos) = (Rng::new(3), photos.to(device)?.eval()?);
        image::random_flip(&image::random_crop(&photos, [3, 3], &mut rng)?, 0.5, &mut rng)?.cpu()
    };
    let (crops, mut seen) = (augmented(device)?, std::collections::HashSet::new());
    assert_eq!(crops, augmented(&AnyDevice::Cpu)?);
    for (crop, photo) in crops.axis_iter(0)?.zip(photos.axis_iter(0)?) {
        let is_flipped = crop[[0, 0, 0]] > crop[[0, 1, 0]];
        let crop = if is_flipped { crop.flip(1)? } else { crop };
        let corner = (crop[[0, 0, 0]] - photo[[0, 0, 0]]) / 2;
        assert_eq!(crop, photo.slice(s![corner / 5..corner / 5 + 3, corner % 5..corner % 5 + 3])?);
        seen.insert((corner, is_flipped));
    }
    assert_eq!(seen.len(), 2 * 3 * 2);
    Ok(())
}

#[test]
fn impossible_requests_are_explained() -> Outcome {
    let (photos, mut rng) = (Tensor::<u8>::zeros([2, 4, 5, 3])?, Rng::new(1));
    assert!(
        message(image::center_crop(&photos, [5, 5]))
            .starts_with("center_crop: a crop of [5, 5] does not fit images of [4, 5]")
    );
    assert!(
        message(image::resize(&photos, [0, 5])).starts_with("resize: [4, 5] cannot become [0, 5]")
    );
    assert!(
        message(image::normalize::<f32, _>(&photos, &[0.5; 2], &[1.0]))
            .starts_with("normalize: mean [0.5, 0.5]")
    );
    for (shape, advice) in
        [(&[3, 9, 8][..], "permute([1, 2, 0])"), (&[9, 8, 8], "unsqueeze(3)"), (&[9, 8], "is not")]
    {
        assert!(
            message(image::random_flip(&Tensor::<u8>::zeros(shape)?, 0.5, &mut rng))
                .contains(advice)
        );
    }
    let options = image::ResizedCropOptions::new().ratio(0.0..=1.0);
    assert!(
        message(image::random_resized_crop_with(&photos, [2, 2], &mut rng, options))
            .contains("ratio 0.0..=1.0")
    );
    assert_eq!(
        image::random_crop(&photos.slice(s![..0])?, [2, 2], &mut rng)?.shape(),
        [0, 2, 2, 3]
    );
    Ok(())
}

/// The antialiased triangle filter as a dense matrix, from its definition.
fn triangle_filter(new: usize, old: usize) -> Array2<f64> {
    let scale = old as f64 / new as f64;
    let mut filter = Array2::from_shape_fn([new, old], |(to, from)| {
        (1.0 - (from as f64 + 0.5 - (to as f64 + 0.5) * scale).abs() / scale.max(1.0)).max(0.0)
    });
    for mut row in filter.rows_mut() {
        row /= row.sum();
    }
    filter
}

fn filters_of_any_width(device: &AnyDevice) -> Outcome {
    fn check<T: Real>(
        device: &AnyDevice,
        shape: [usize; 4],
        size: [usize; 2],
        error: f64,
    ) -> Outcome {
        let [count, height, width, channels] = shape;
        let all = noisy::<f32>(device, &[count + 1, height, width, channels], 0).abs() * 100.0;
        let all = all.cast::<T>().eval()?;
        let (down, across) = (triangle_filter(size[0], height), triangle_filter(size[1], width));
        for images in [all.slice(s![1..])?, all.slice(s![1..])?.flip(2)?] {
            let pixels = Array4::from_shape_vec(shape, doubles(&images))?;
            let mut expected = Array4::zeros([count, size[0], size[1], channels]);
            for (at, channel) in (0..count * channels).map(|at| (at / channels, at % channels)) {
                let plane = down.dot(&pixels.slice(part![at, .., .., channel])).dot(&across.t());
                expected.slice_mut(part![at, .., .., channel]).assign(&plane);
            }
            let (found, expected) = (image::resize(&images, size)?, Vec::from_iter(expected));
            assert_close(
                &doubles(&found),
                &expected,
                0.0,
                error,
                &format!("{shape:?} to {size:?}"),
            );
        }
        Ok(())
    }
    for (shape, size) in [
        ([5, 37, 41, 3], [20, 53]),
        ([2, 9, 1001, 1], [9, 7]),
        ([1, 130, 6, 4], [1, 6]),
        ([3, 1, 1, 2], [2, 3]),
        ([0, 5, 5, 3], [2, 2]),
        ([3, 400, 400, 3], [9, 11]),
    ] {
        check::<u8>(device, shape, size, 0.501)?;
        check::<u16>(device, shape, size, 0.501)?;
        check::<f32>(device, shape, size, 1e-4)?;
        check::<f64>(device, shape, size, 1e-11)?;
    }
    Ok(())
}

fn one_image_is_like_a_batch_of_one(device: &AnyDevice) -> Outcome {
    let photo = Rng::new(1).integers::<u8>([21, 30, 3], 0, 256)?.to(device)?.eval()?;
    for seed in 0..4 {
        let augmented = |images: &On<u8>| {
            let rng = &mut Rng::new(seed);
            let images = image::center_crop(&image::resize_shorter_side(images, 18)?, [16, 20])?;
            let images = image::random_resized_crop(
                &image::random_crop(&images, [15, 17], rng)?,
                [8, 9],
                rng,
            )?;
            image::normalize::<f32, _>(
                &image::random_flip(&images, 0.5, rng)?,
                &[0.1, 0.2, 0.3],
                &[0.5],
            )?
            .cpu()
        };
        assert_eq!(augmented(&photo)?, augmented(&photo.unsqueeze(0)?)?.squeeze(0)?);
    }
    Ok(())
}

fn resized_crops_follow_torchvisions_rule(device: &AnyDevice) -> Outcome {
    // Each pixel holds its row and its column, so the corners of a result give its region.
    let regions = |count: usize, height: usize, width: usize| {
        let places = (0..height * width).flat_map(|at| [(at / width) as i32, (at % width) as i32]);
        let places = Tensor::from_vec(places.collect(), [1, height, width, 2])?.to(device)?;
        let options = image::ResizedCropOptions::new().interpolation(Interpolation::NearestExact);
        let batch = places.broadcast_to([count, height, width, 2])?;
        let crops =
            image::random_resized_crop_with(&batch, [90, 90], &mut Rng::new(1), options)?.cpu()?;
        let first = crops.slice(s![.., 0, 0])?.cast::<f64>();
        let sides = crops.slice(s![.., -1, -1])?.cast::<f64>() - &first + 1.0;
        concat([first, sides], 1)
    };
    // torchvision's means of the top, left, height and width, over 200,000 regions.
    let means = doubles(&regions(600, 60, 80)?.mean(0)?);
    assert_close(&means, &[8.27, 17.28, 43.5, 45.37], 0.0, 1.5, "means");
    assert_eq!(regions(1, 2, 800)?.to_vec()?, [0.0, 398.0, 2.0, 3.0]);
    Ok(())
}
