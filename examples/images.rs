//! Takes a folder of photographs to augmented, normalised batches on the best device there is, and
//! draws one batch as a contact sheet.
//!
//!     cargo run --release --features image --example images -- [FOLDER [SHEET.png]]
//!
//! The folder has a folder of JPEG or PNG files for each class. Without one, this draws its own pictures.

#[path = "common/bar.rs"]
mod bar;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use strida::Result;
use strida::datasets::{ImageFolder, Loader};
use strida::prelude::*;
use strida::preprocess::image;

const SIDE: usize = 224;
/// The pictures in a row of the contact sheet, and the rows that a batch fills.
const SHEET: [usize; 2] = [8, 4];
/// ImageNet's statistics, which most pretrained models expect.
const MEAN: [f64; 3] = [0.485, 0.456, 0.406];
const STD: [f64; 3] = [0.229, 0.224, 0.225];

/// A landscape with a disc or a square in its sky.
fn draw(is_disc: bool, rng: &mut Rng) -> Result<Tensor<u8>> {
    let down = Tensor::<f32>::linspace(-1.0, 1.0, 240)?.reshape([240, 1, 1])?;
    let across = Tensor::<f32>::linspace(-1.33, 1.33, 320)?.reshape([1, 320, 1])?;
    let hill = (&across * 2.0 + rng.uniform::<f32>([1], 0.0, 6.0)?).sin() * 0.15 + 0.45;
    let sky = tensor![130.0_f32, 180.0, 240.0] + &down * 60.0;
    let scene = down.greater(hill)?.select(tensor![60.0_f32, 140.0, 60.0], sky)?;
    let (y, x) = (down + 0.2, across + 0.3);
    let distance = if is_disc { x.hypot(y)? } else { x.abs().maximum(y.abs())? };
    Ok(distance.less(0.35)?.select(rng.uniform::<f32>([3], 40.0, 255.0)?, scene)?.cast())
}

fn draw_folder(root: &Path) -> Result<(), Box<dyn Error>> {
    let mut rng = Rng::new(1);
    for class in ["disc", "square"] {
        std::fs::create_dir(root.join(class))?;
        for number in 0..24 {
            let path = root.join(class).join(format!("{number}.png"));
            image::write_png(path, &draw(class == "disc", &mut rng)?)?;
        }
    }
    Ok(())
}

/// Lays a batch of `[images, height, width, 3]` out in rows, with a white margin round each picture.
fn contact_sheet<D: Device>(batch: &Tensor<u8, D>) -> Result<Tensor<u8, D>> {
    let (count, side) = (batch.shape()[0], SIDE + 4);
    let rows = count.div_ceil(SHEET[0]);
    let margins = [(0, rows * SHEET[0] - count), (2, 2), (2, 2), (0, 0)];
    let cells = batch
        .pad_with(margins, PadMode::Constant(255))?
        .reshape([rows, SHEET[0], side, side, 3])?;
    cells.permute([0, 2, 1, 3, 4])?.reshape([rows * side, SHEET[0] * side, 3])
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let (given, own) = (arguments.next(), tempfile::tempdir()?);
    let sheet = arguments.next().unwrap_or(std::env::temp_dir().join("contact_sheet.png"));
    if given.is_none() {
        draw_folder(own.path())?;
    }
    let photos = ImageFolder::list(given.as_deref().unwrap_or(own.path()))?;
    let (count, device) = (photos.paths.len(), AnyDevice::best()?);
    println!("{count} pictures in {} classes", photos.classes.len());

    // The workers keep to bytes, which are a quarter as much to upload as floats.
    let loader =
        Loader::from_fn(count, SHEET[0] * SHEET[1], &device, move |index, rng: &mut Rng| {
            let crop =
                image::random_resized_crop(&image::read(&photos.paths[index])?, [SIDE; 2], rng)?;
            Ok((image::random_flip(&crop, 0.5, rng)?, Tensor::scalar(photos.labels[index])))
        })?;
    let loader = loader.shuffle(7);

    for epoch in 0..2 {
        let (start, mut sums) = (Instant::now(), Tensor::<f32>::zeros([3])?.to(&device)?);
        for batch in loader.clone().on_progress(bar::bar("epoch")).epoch(epoch) {
            // A model would take these floats. Here they are only added up.
            let inputs = image::normalize::<f32, _>(&batch?.features, &MEAN, &STD)?;
            sums += inputs.mean([2, 3])?.sum(0)?;
        }
        let means = (sums / count as f32).cpu()?;
        let rate = count as f64 / start.elapsed().as_secs_f64();
        println!("epoch {epoch} on {device}: {rate:.0} images a second, channel means {means:.3}");
    }

    let first = loader.epoch(0).next().expect("every class has a picture")?;
    image::write_png(&sheet, &contact_sheet(&first.features)?)?;
    println!("the first batch is in {}", sheet.display());
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
