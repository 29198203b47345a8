//! Our side of `preprocess.py`, which makes the files and times scikit-learn on them.
//!
//!     preprocess pipeline DEVICE TABLE.npy RESULT.npy | fit TABLE.npy | fit TABLE.csv
//!
//! Each job prints one number: its seconds, or for `fit` the first explained variance.

use std::error::Error;
use std::time::Instant;

use strida::prelude::*;
use strida::preprocess::*;
use strida::{Result, io};

const CHUNK_ROWS: usize = 1 << 14;

/// The median of five runs after one to warm up, and a result.
fn timed<R>(work: impl Fn() -> Result<R>) -> Result<(f64, R)> {
    let (result, mut seconds) = (work()?, Vec::new());
    for _ in 0..5 {
        let start = Instant::now();
        work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok((seconds[2], result))
}

fn fit(chunks: impl Iterator<Item = Result<Tensor<f32>>>) -> Result<f64> {
    let mut partial = Pca::new(8).partial();
    for chunk in chunks {
        partial.update(&chunk?)?;
    }
    partial.finish::<f64, _>(&Cpu)?.explained_variance().get(0)
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let figure = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["pipeline", device, table, result] => {
            let (device, x) = (device.parse::<AnyDevice>()?, io::read_npy::<f32>(table)?);
            let pipeline = Pipeline::new()
                .step(SimpleImputer::new())
                .step(StandardScaler::new())
                .step(Pca::new(8));
            let (seconds, z) = timed(|| pipeline.fit_transform(&x.to(&device)?)?.cpu()?.eval())?;
            io::write_npy(result, &z)?;
            seconds
        }
        ["fit", table] if table.ends_with(".npy") => fit(io::open_npy(table)?.chunks(CHUNK_ROWS)?)?,
        ["fit", table] => {
            fit(io::open_csv(table)?.chunks(CHUNK_ROWS)?.map(|chunk| chunk?.numeric()))?
        }
        _ => return Err("run this through benches/preprocess.py".into()),
    };
    println!("{figure}");
    Ok(())
}
