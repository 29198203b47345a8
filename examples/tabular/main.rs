//! Fits a pipeline to one CSV file, and applies it to another in a later run.
//!
//!     cargo run --release --example tabular -- train FILE.csv FOLDER
//!     cargo run --release --example tabular -- serve NEW.csv FOLDER
//!
//! `train` imputes, scales, encodes and projects the table. It saves the pipeline in FOLDER, with a
//! picture of the first two components. `serve` needs only that pipeline, and prints the components
//! of each new row. Without arguments, the example does both with a made-up table.

#[path = "../common/bar.rs"]
mod bar;
mod picture;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use strida::datasets;
use strida::io::{self, ColumnKind, CsvOptions, Table};
use strida::prelude::*;
use strida::preprocess::*;

use crate::bar::bar;

type Outcome = Result<(), Box<dyn Error>>;

/// A text column with more labels than this holds names or notes, not categories.
const MAX_LABELS: usize = 20;
const PIPELINE: &str = "pipeline.safetensors";

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &arguments[..] {
        [] => demonstrate(),
        [job, file, folder] if job == Path::new("train") => train(file, folder),
        [job, file, folder] if job == Path::new("serve") => serve(file, folder),
        _ => Err("the arguments are `train FILE.csv FOLDER` or `serve NEW.csv FOLDER`".into()),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn train(file: &Path, folder: &Path) -> Outcome {
    let table = io::read_csv_with(file, CsvOptions::new().on_progress(bar("reading")))?;
    let (mut numbers, mut categories) = (Vec::new(), Vec::new());
    for name in table.names() {
        match table.kind(name)? {
            ColumnKind::Number | ColumnKind::Time => numbers.push(name),
            _ if table.labels(name)?.len() <= MAX_LABELS => categories.push(name),
            _ => println!("{name} has too many labels, and is left out"),
        }
    }

    let most_frequent = SimpleImputer::new().strategy(ImputeStrategy::MostFrequent);
    let (fitted, points) = TablePipeline::<f32>::new()
        .columns(&numbers, Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new()))
        .columns(&categories, Pipeline::new().step(most_frequent).step(OneHotEncoder::new()))
        .then(Pca::new(2))
        .on_progress(bar("fitting"))
        .fit_and_transform(&table, &AnyDevice::best()?)?;
    std::fs::create_dir_all(folder)?;
    fitted.save(folder.join(PIPELINE))?;

    let (codes, labels) = match categories.first() {
        Some(name) => (table.codes(name)?.to_vec()?, table.labels(name)?),
        None => (vec![-1; table.n_rows()], &[][..]),
    };
    std::fs::write(
        folder.join("components.svg"),
        picture::scatter(&points.cpu()?, &codes, labels)?,
    )?;
    println!("{fitted}\nThe pipeline and a picture are in {}", folder.display());
    Ok(())
}

fn serve(file: &Path, folder: &Path) -> Outcome {
    let fitted = FittedTablePipeline::<f32, _>::load(folder.join(PIPELINE), &AnyDevice::best()?)?;
    let points = fitted.transform(&io::read_csv_with(file, fitted.csv_options())?)?;
    println!("{}", fitted.output_names().join(","));
    for point in points.to_vec()?.chunks(2) {
        println!("{},{}", point[0], point[1]);
    }
    Ok(())
}

/// Trains on three kinds of tree, and serves one row whose columns are in another order.
fn demonstrate() -> Outcome {
    let (data, _) = datasets::make_blobs::<f32, _>(600, 4, 3, 2.0, 3, &Cpu)?;
    let measured = Rng::new(4).bernoulli([600, 4], 0.02)?.select(f32::NAN, data.features)?;
    let kinds = data.targets.to_vec()?.into_iter().map(|kind| ["ash", "elm", "oak"][kind as usize]);
    let mut table = Table::new().with_text("kind", kinds)?;
    for (name, column) in
        ["girth", "height", "leaf", "shade"].into_iter().zip(measured.axis_iter(1)?)
    {
        table = table.with_column(name, &column)?;
    }
    let folder = tempfile::Builder::new().prefix("tabular").tempdir()?.keep();
    io::write_csv(folder.join("trees.csv"), &table)?;
    std::fs::write(folder.join("new.csv"), "shade,leaf,height,girth,kind\n1.5,,7,-2,oak\n")?;
    train(&folder.join("trees.csv"), &folder)?;
    serve(&folder.join("new.csv"), &folder)
}
