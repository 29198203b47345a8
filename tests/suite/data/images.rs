//! Image batches against torchvision.

use strida::prelude::*;
use strida::preprocess::image::{self, Interpolation};

use crate::common::*;
use crate::numpy::*;

on_every_device!(as_torchvision_does, each_image_gets_its_own_crop_and_flip);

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
    }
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
    assert!(
        message(image::random_flip(&photos.slice(s![0])?, 0.5, &mut rng))
            .starts_with("random_flip: shape [4, 5, 3] is not")
    );
    assert_eq!(
        image::random_crop(&photos.slice(s![..0])?, [2, 2], &mut rng)?.shape(),
        [0, 2, 2, 3]
    );
    Ok(())
}
