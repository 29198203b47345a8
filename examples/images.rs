//! Takes photos on the host to augmented, normalised batches on the best device there is.
//!
//!     cargo run --release --example images

#[path = "common/bar.rs"]
mod bar;

use std::time::Instant;

use strida::Result;
use strida::datasets::{Dataset, Loader};
use strida::prelude::*;
use strida::preprocess::image;

const PHOTOS: usize = 1024;
/// Those of bytes that are spread evenly.
const MEAN: [f64; 3] = [0.5; 3];
const STD: [f64; 3] = [0.29; 3];

fn augment<D: Device>(photos: &Tensor<u8, D>, rng: &mut Rng) -> Result<Tensor<f32, D>> {
    let cropped = image::random_crop(&image::resize(photos, [72, 96])?, [64, 64], rng)?;
    image::normalize(&image::random_flip(&cropped, 0.5, rng)?, &MEAN, &STD)
}

fn main() -> Result<()> {
    let (device, mut rng) = (AnyDevice::best()?, Rng::new(1));
    // Noise stands in for decoded photos, which `io::read_npy` could supply.
    let photos = rng.integers::<u8>([PHOTOS, 96, 128, 3], 0, 256)?.eval()?;
    let data = Dataset::new(&photos, &rng.integers::<i64>([PHOTOS], 0, 10)?)?;

    for epoch in 0..2 {
        let loader = Loader::new(&data, 128, &device)?.shuffle(7).on_progress(bar::bar("epoch"));
        let (start, mut means) = (Instant::now(), Vec::new());
        for batch in loader.epoch(epoch) {
            means.push(augment(&batch?.features, &mut rng)?.mean([0, 2, 3])?);
        }
        let means = stack(means, 0)?.mean(0)?.cpu()?;
        let rate = PHOTOS as f64 / start.elapsed().as_secs_f64();
        println!("epoch {epoch} on {device}: {rate:.0} images a second, channel means {means:.3}");
    }
    Ok(())
}
