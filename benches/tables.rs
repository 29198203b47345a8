//! Our side of `tables.py`, which makes the files and times polars and scikit-learn on them.
//!
//!     tables csv FILE | parquet FILE | mixed DEVICE FILE RESULT.npy | serve FILE | chunks FILE
//!
//! Each job prints one number: its seconds, or for `chunks` the number of outputs.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use strida::prelude::*;
use strida::preprocess::*;
use strida::{Result, io};

const CHUNK_ROWS: usize = 1 << 16;
const SERVED_ROWS: usize = 1000;

/// The median of five runs after one to warm up, and a result.
fn timed<R>(work: impl Fn() -> Result<R>) -> Result<(f64, R)> {
    let (result, mut seconds) = (work()?, Vec::new());
    for _ in 0..5 {
        let start = Instant::now();
        black_box(work()?);
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok((seconds[2], result))
}

fn mixed() -> TablePipeline<f32> {
    let numbers = (0..8).map(|at| format!("x{at}"));
    TablePipeline::new()
        .columns(numbers, Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new()))
        .columns(["colour", "city"], OneHotEncoder::new())
        .columns(["street"], TargetEncoder::new().shuffle(None))
        .target("price")
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let figure = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["csv", file] => timed(|| io::read_csv(file))?.0,
        ["parquet", file] => timed(|| io::read_parquet(file)?.numeric::<f32>())?.0,
        ["mixed", device, file, result] => {
            let (device, table) = (device.parse::<AnyDevice>()?, io::read_csv(file)?);
            let (seconds, x) = timed(|| {
                let x = mixed().fit_transform(&table, &device)?.eval()?;
                device.synchronize().map(|()| x)
            })?;
            io::write_npy(result, &x)?;
            seconds
        }
        ["serve", file] => {
            let table = io::read_csv(file)?;
            let fitted = mixed().fit(&table, &Cpu)?;
            let rows: Vec<_> =
                (0..SERVED_ROWS).map(|row| table.slice(row..row + 1)).collect::<Result<_>>()?;
            let serve = || rows.iter().try_for_each(|row| fitted.transform(row)?.eval().map(drop));
            timed(serve)?.0 / SERVED_ROWS as f64
        }
        ["chunks", file] => {
            let fitted = mixed()
                .then(Pca::new(8))
                .fit_chunks(|| io::open_csv(file)?.chunks(CHUNK_ROWS), &Cpu)?;
            fitted.output_names().len() as f64
        }
        _ => return Err("run this through benches/tables.py".into()),
    };
    println!("{figure}");
    Ok(())
}
