//! Times everyday calls on one device. `everyday.py` runs this program beside the peers.
//!
//!     cargo bench --features fft --bench everyday -- [--device NAME] [--operations] [--odd] [--only A,B] [--profile] [--json FILE]
//!
//! By default it times the rows of `tasks.rs`, `fused.rs` and `signals.rs`, and with `--operations` one row for each public
//! operation. `--odd` moves every size away from its round value, and `--profile` lists each row's jobs.

mod fused;
mod operations;
mod signals;
mod tasks;
mod timer;

use std::error::Error;

use strida::prelude::*;

use crate::timer::Timer;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut device, mut only, mut json) = (None, Vec::new(), None);
    let (mut is_odd, mut times_operations, mut lists_jobs) = (false, false, false);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--device" => device = Some(value()?.parse()?),
            "--only" => only = value()?.split(',').map(String::from).collect(),
            "--json" => json = Some(value()?),
            "--odd" => is_odd = true,
            "--operations" => times_operations = true,
            "--profile" => lists_jobs = true,
            // Cargo passes this to every benchmark.
            "--bench" => {}
            _ => return Err(format!("unknown argument {argument}").into()),
        }
    }
    let device = device.map_or_else(AnyDevice::best, Ok)?;
    let timer = &mut Timer::new(device, only, if times_operations { 0.002 } else { 0.02 });
    timer.lists_jobs = lists_jobs;
    let run = if times_operations { operations::run } else { tasks::run };
    run(timer, usize::from(is_odd))?;
    if let Some(path) = json {
        std::fs::write(path, timer.report().to_string())?;
    }
    Ok(())
}
