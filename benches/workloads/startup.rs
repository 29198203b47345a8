//! The time from the start of a process to its first result on an NVIDIA GPU.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use strida::prelude::*;

/// Does what is timed, in a process of its own, and says so.
pub fn child(goal: &str) -> strida::Result<()> {
    let device = if goal == "best" { AnyDevice::best()? } else { Cuda::new(0)?.into() };
    if goal != "context" {
        // A much smaller product would not need cuBLAS.
        let x = Tensor::from_vec(vec![1.0_f32; 128 * 128], [128, 128])?.to(&device)?;
        let y = if goal == "product" { x.matmul(&x)? } else { x * 120.0 + 8.0 };
        assert_eq!(y.to_vec()?[0], 128.0);
    }
    println!("done");
    Ok(())
}

fn seconds(goal: &str, cache: &Path) -> Result<f64, Box<dyn Error>> {
    let (start, mut command) = (Instant::now(), Command::new(std::env::current_exe()?));
    // NVRTC has a cache of its own.
    command.env("CUDA_CACHE_DISABLE", "1");
    let mut child = command
        .args(["--start", goal])
        .env("STRIDA_CACHE_DIR", cache)
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().ok_or("it has no output")?);
    output.read_line(&mut String::new())?;
    let elapsed = start.elapsed();
    if child.wait()?.success() {
        Ok(elapsed.as_secs_f64())
    } else {
        Err(format!("{goal} failed").into())
    }
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let rows = [
        ("the context alone", "context", false),
        ("an element-wise result, empty kernel cache", "result", true),
        ("an element-wise result, full kernel cache", "result", false),
        ("the same through `AnyDevice::best()`", "best", false),
        ("a product", "product", false),
    ];
    let (full, mut samples) = (tempfile::tempdir()?, [[0.0; 5]; 5]);
    seconds("result", full.path())?;
    for round in 0..5 {
        for ((_, goal, is_empty), samples) in rows.iter().zip(&mut samples) {
            let empty = tempfile::tempdir()?;
            samples[round] = seconds(goal, if *is_empty { empty.path() } else { full.path() })?;
        }
    }
    println!("| from process start to | median of 5, s | least |\n|---|--:|--:|");
    for ((name, ..), mut samples) in rows.into_iter().zip(samples) {
        samples.sort_by(f64::total_cmp);
        println!("| {name} | {:.2} | {:.2} |", samples[2], samples[0]);
    }
    Ok(())
}
