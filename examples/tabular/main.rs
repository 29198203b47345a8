//! Imputes, scales, encodes and projects a table, saves that pipeline, and draws the first two components.
//!
//!     cargo run --release --example tabular [-- FILE.csv [FOLDER]]
//!
//! Without a file it makes one up. The results go to FOLDER, or to a new temporary one.

#[path = "../common/bar.rs"]
mod bar;
mod picture;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use strida::datasets;
use strida::io::{self, CsvOptions, Table};
use strida::prelude::*;
use strida::preprocess::*;

use crate::bar::bar;

/// A text column with more labels than this holds names or notes, not categories.
const MOST_LABELS: usize = 20;

fn main() -> ExitCode {
    let outcome = run();
    if let Err(error) = &outcome {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let (source, folder) = (arguments.next(), arguments.next());
    let folder = folder.map_or_else(
        || tempfile::Builder::new().prefix("tabular").tempdir().map(|made| made.keep()),
        Ok,
    )?;
    std::fs::create_dir_all(&folder)?;
    let source = source.map_or_else(|| make_up(&folder.join("made-up.csv")), Ok)?;
    let table = io::read_csv_with(&source, CsvOptions::new().on_progress(bar("reading")))?;

    let is_text = |name: &&String| table.labels(name).is_ok();
    let notes: Vec<&String> = table
        .names()
        .iter()
        .filter(|name| table.labels(name).is_ok_and(|labels| labels.len() > MOST_LABELS))
        .collect();
    let table = table.without(&notes)?;
    let (texts, numbers): (Vec<usize>, Vec<usize>) =
        (0..table.names().len()).partition(|&at| is_text(&&table.names()[at]));
    println!(
        "{} rows: {} columns of numbers, {} of categories, and {notes:?} left out",
        table.n_rows(),
        numbers.len(),
        texts.len()
    );

    let most_frequent = SimpleImputer::new().strategy(ImputeStrategy::MostFrequent);
    let columns = ColumnTransformer::new()
        .columns(&numbers, Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new()))
        .columns(
            &texts,
            Pipeline::new().step(most_frequent).step(OneHotEncoder::new().ignore_unknown(true)),
        );
    let pipeline = Pipeline::new().step(columns).step(Pca::new(2)).on_progress(bar("fitting"));

    let device = AnyDevice::best()?;
    let x = table.encoded::<f32>()?.to(&device)?;
    let (saved, drawn) = (folder.join("pipeline.safetensors"), folder.join("components.svg"));
    pipeline.fit(&x)?.save(&saved)?;
    let points = FittedPipeline::load(&saved, &device)?.transform(&x)?.cpu()?;

    let groups = texts.first().map(|&at| &table.names()[at]);
    let (codes, labels) = match groups {
        Some(name) => (table.codes(name)?.to_vec()?, table.labels(name)?),
        None => (vec![-1; table.n_rows()], &[][..]),
    };
    std::fs::write(&drawn, picture::scatter(&points, &codes, labels)?)?;
    println!("fitted on {device}\npipeline: {}\npicture:  {}", saved.display(), drawn.display());
    Ok(())
}

/// Three kinds of thing, with four measurements of which some are missing.
fn make_up(path: &Path) -> strida::Result<PathBuf> {
    let (data, _) = datasets::make_blobs::<f32, _>(600, 4, 3, 2.0, 3, &Cpu)?;
    let measured = Rng::new(4).bernoulli([600, 4], 0.02)?.select(f32::NAN, data.features)?;
    let kinds = data.targets.to_vec()?.into_iter().map(|kind| ["ash", "elm", "oak"][kind as usize]);
    let mut table = Table::new().with_text("kind", kinds)?;
    for (name, column) in
        ["girth", "height", "leaf", "shade"].into_iter().zip(measured.axis_iter(1)?)
    {
        table = table.with_column(name, &column)?;
    }
    io::write_csv(path, &table).map(|()| path.to_owned())
}
