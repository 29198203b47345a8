//! Standardises a data set and trains a small network on it, on the best device there is.
//!
//!     cargo run --release --example classify
//!     cargo run --release --example classify -- features.npy labels.npy
//!
//! The features are a matrix with one row a sample, and the labels count the classes from 0.
//! `STRIDA_DEVICE` picks another device. On a GPU the host trains too, for comparison.

mod data;
mod network;

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use strida::prelude::*;

use crate::data::Samples;
use crate::network::Network;

const SEED: u64 = 7;
const EPOCHS: usize = 60;
const BATCH: usize = 64;

fn main() -> ExitCode {
    let outcome = run();
    if let Err(error) = &outcome {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn run() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let samples = match &paths[..] {
        [] => Samples::generate(SEED)?,
        [features, labels] => Samples::read(features.as_ref(), labels.as_ref())?,
        _ => return Err("give two .npy files, the features and then the labels, or none".into()),
    };
    let (training, held_out) = samples.split(SEED)?;
    let (features, classes) = (samples.features.shape()[1], samples.classes);
    println!(
        "{} samples to train on and {} held out, {features} features, {classes} classes",
        training.len(),
        held_out.len()
    );

    let device = AnyDevice::best()?;
    let predictions = train_and_predict(&device, &training, &held_out)?;
    if device != AnyDevice::Cpu {
        let on_host = train_and_predict(&AnyDevice::Cpu, &training, &held_out)?;
        println!(
            "{device} and cpu agree on {:.1}% of the predictions",
            percent_equal(&predictions, &on_host)?
        );
    }
    Ok(())
}

fn percent_equal(a: &Tensor<i64>, b: &Tensor<i64>) -> strida::Result<f64> {
    Ok(100.0 * a.equal(b)?.cast::<f64>().mean(..)?.item()?)
}

fn train_and_predict(
    device: &AnyDevice,
    training: &Samples,
    held_out: &Samples,
) -> strida::Result<Tensor<i64>> {
    let start = Instant::now();

    // The scaling comes from the training rows alone. A constant feature is only centred.
    let raw = training.features.to(device)?;
    let (mean, std) = raw.mean_std(0, 0)?;
    let scale = std.greater(0.0)?.select(&std, 1.0)?;
    let x = ((raw - &mean) / &scale).eval()?;
    let classes = Tensor::arange(0, training.classes as i64, 1)?.to(device)?;
    let targets = training.labels.to(device)?.unsqueeze(1)?.equal(classes)?.cast::<f32>().eval()?;

    let mut network = Network::new(x.shape()[1], training.classes, SEED, device)?;
    for epoch in 1..=EPOCHS {
        for first in (0..training.len()).step_by(BATCH) {
            let rows = s![first..first + BATCH];
            network.learn(&x.slice(rows)?, &targets.slice(rows)?)?;
        }
        if epoch % 5 == 0 {
            let bar = "#".repeat(30 * epoch / EPOCHS);
            eprint!("\r[{bar:30}] epoch {epoch}/{EPOCHS}, loss {:.4}", network.loss(&x, &targets)?);
            _ = std::io::stderr().flush();
        }
    }
    eprintln!();

    let unseen = (held_out.features.to(device)? - mean) / scale;
    let predictions = network.predict(&unseen)?.cpu()?;
    let accuracy = percent_equal(&predictions, &held_out.labels)?;
    println!(
        "device {device}, {:.2} s, held-out accuracy {accuracy:.1}%",
        start.elapsed().as_secs_f64()
    );
    Ok(predictions)
}
