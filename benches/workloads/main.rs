//! Times everyday workloads on one device, with ndarray beside them on the host.
//!
//!     cargo bench -- [--device NAME] [--only add,softmax] [--json FILE] [--sweep]
//!     cargo bench -- --startup
//!
//! Each workload uses the public API, makes a fresh output, and is checked before it is timed.

mod gpu;
mod harness;
mod host;
#[cfg(feature = "linalg")]
mod linalg;
mod startup;
mod sweep;
mod timing;
mod workloads;

use std::error::Error;

use strida::prelude::*;

use crate::harness::Bench;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut device, mut only, mut json) = (None, Vec::new(), None);
    let mut is_sweep = false;
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--device" => device = Some(value()?.parse()?),
            "--only" => only = value()?.split(',').map(String::from).collect(),
            "--json" => json = Some(value()?),
            "--sweep" => is_sweep = true,
            "--startup" => return startup::run(),
            "--start" => return Ok(startup::child(&value()?)?),
            // Cargo passes this to every benchmark.
            "--bench" => {}
            _ => {
                return Err(
                    format!("unknown argument {argument}; use --device, --only, --json, --sweep or --startup").into()
                );
            }
        }
    }
    let mut bench = Bench::new(
        device.map_or_else(AnyDevice::best, Ok)?,
        only,
        if is_sweep { 0.002 } else { 0.02 },
    );
    match (is_sweep, &bench.device) {
        (true, _) => sweep::run(&mut bench)?,
        (false, AnyDevice::Cpu) => host::run(&mut bench)?,
        (false, _) => gpu::run(&mut bench)?,
    }
    #[cfg(feature = "linalg")]
    if !is_sweep {
        linalg::run(&mut bench)?;
    }
    let report = bench.finish(is_sweep)?;
    if let Some(path) = json {
        std::fs::write(path, report.to_string())?;
    }
    Ok(())
}
