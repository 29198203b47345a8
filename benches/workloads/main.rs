//! Times everyday workloads on one device, with ndarray beside them on the host.
//!
//!     cargo bench -- [--device NAME] [--only add,softmax] [--json FILE]
//!
//! Each workload uses the public API, makes a fresh output, and is checked before it is timed.

mod gpu;
mod harness;
mod host;
#[cfg(feature = "linalg")]
mod linalg;
mod workloads;

use std::error::Error;

use strida::prelude::*;

use crate::harness::Bench;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut device, mut only, mut json) = (None, Vec::new(), None);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--device" => device = Some(value()?.parse()?),
            "--only" => only = value()?.split(',').map(String::from).collect(),
            "--json" => json = Some(value()?),
            // Cargo passes this to every benchmark.
            "--bench" => {}
            _ => {
                return Err(
                    format!("unknown argument {argument}; use --device, --only or --json").into()
                );
            }
        }
    }
    let mut bench = Bench::new(device.map_or_else(AnyDevice::best, Ok)?, only);
    if bench.device == AnyDevice::Cpu {
        host::run(&mut bench)?
    } else {
        gpu::run(&mut bench)?
    }
    #[cfg(feature = "linalg")]
    linalg::run(&mut bench)?;
    let report = bench.finish()?;
    if let Some(path) = json {
        std::fs::write(path, report.to_string())?;
    }
    Ok(())
}
