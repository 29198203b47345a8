//! Times the ways in which data gets into a program. `loading.py` makes the files, and runs this beside
//! the peers.
//!
//!     cargo bench --bench loading --features image -- DEVICE WORKERS FOLDER

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use strida::datasets::{Dataset, ImageFolder, Loader};
use strida::prelude::*;
use strida::preprocess::image::{self, Interpolation};
use strida::{Result, io};

const MEAN: [f64; 3] = [0.485, 0.456, 0.406];
const STD: [f64; 3] = [0.229, 0.224, 0.225];

/// Prints the median time of five runs, after one to warm up, in microseconds for each of `count` items.
fn time(name: &str, count: usize, mut work: impl FnMut(u64) -> Result<()>) -> Result<()> {
    let mut run = |number| {
        let start = Instant::now();
        work(number).map(|()| start.elapsed())
    };
    let mut times = (0..6).map(&mut run).collect::<Result<Vec<_>>>()?.split_off(1);
    times.sort();
    println!("{name} {}", times[2].as_secs_f64() * 1e6 / count as f64);
    Ok(())
}

fn recipe(folder: &Path, device: &AnyDevice, workers: usize) -> Result<()> {
    let photos = ImageFolder::list(folder.join("photos"))?;
    let count = photos.paths.len();
    let loader = Loader::from_fn(count, 64, device, move |index, rng: &mut Rng| {
        let crop =
            image::random_resized_crop(&image::read(&photos.paths[index])?, [224, 224], rng)?;
        let planes =
            image::normalize::<f32, _>(&image::random_flip(&crop, 0.5, rng)?, &MEAN, &STD)?;
        Ok((planes, Tensor::scalar(photos.labels[index])))
    })?;
    let loader = loader.workers(workers).shuffle(7);
    time("recipe", count, |epoch| {
        loader.epoch(epoch).try_for_each(|batch| batch.map(drop))?;
        device.synchronize()
    })
}

fn mapped_epochs(folder: &Path) -> Result<()> {
    for name in ["rows", "frames"] {
        time(&format!("mapped_{name}"), 1, |epoch| {
            // SAFETY: nothing changes the file.
            let x: Tensor<f32> = unsafe { io::map_npy(folder.join(format!("{name}.npy")))? };
            let data = Dataset::new(&x, &Tensor::<i64>::zeros([x.shape()[0]])?)?;
            Loader::new(&data, 256, &Cpu)?
                .shuffle(7)
                .epoch(epoch)
                .try_for_each(|batch| batch.map(drop))
        })?;
    }
    Ok(())
}

fn single_images(folder: &Path) -> Result<()> {
    Config::new().device(Cpu).host_threads(1).open()?;
    let path = folder.join("photos/0/0.jpg");
    let photo = image::read(&path)?;
    let repeated = |name, work: &dyn Fn() -> Result<Tensor<u8>>| {
        time(name, 50, |_| (0..50).try_for_each(|_| work()?.eval().map(|x| drop(black_box(x)))))
    };
    repeated("decode", &|| image::read(&path))?;
    repeated("bilinear", &|| image::resize(&photo, [224, 224]))?;
    repeated("bilinear_up", &|| image::resize(&photo, [600, 800]))?;
    repeated("shorter_side", &|| image::resize_shorter_side(&photo, 256))?;
    repeated("bicubic", &|| image::resize_with(&photo, [224, 224], Interpolation::Bicubic))?;
    repeated("nearest", &|| image::resize_with(&photo, [224, 224], Interpolation::NearestExact))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|own| own != "--bench").collect();
    let [device, workers, folder] = &arguments[..] else {
        return Err("the arguments are a device, a number of workers and a folder".into());
    };
    recipe(Path::new(folder), &device.parse()?, workers.parse()?)?;
    mapped_epochs(Path::new(folder))?;
    Ok(single_images(Path::new(folder))?)
}
