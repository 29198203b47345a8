//! Times data generation, element-wise work and products on every device, at several sizes.
//!
//!     cargo run --release --example compare [LARGEST_SIDE]
//!
//! The data is on the device already, so transfers are not counted.

use std::time::{Duration, Instant};

use strida::prelude::*;

type Matrix = Tensor<f32, AnyDevice>;

struct Workload {
    name: &'static str,
    unit: &'static str,
    /// How many billionths of the unit one call does, for a matrix of this side.
    amount: fn(f64) -> f64,
    run: fn(&Matrix) -> strida::Result<Matrix>,
}

const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "normal numbers",
        unit: "billion/s",
        amount: |side| side * side,
        run: |x| Rng::new(1).normal(x.shape(), 0.0, 1.0)?.to(x.device())?.eval(),
    },
    Workload {
        name: "sigmoid(2x + 1)",
        unit: "GB/s",
        amount: |side| 8.0 * side * side,
        run: |x| (x * 2.0 + 1.0).sigmoid().eval(),
    },
    Workload {
        name: "product",
        unit: "GFLOP/s",
        amount: |side| 2.0 * side.powi(3),
        run: |x| x.matmul(x),
    },
];

/// Seconds a call, over as many calls as take a twentieth of a second.
fn time(device: &AnyDevice, side: usize, workload: &Workload) -> strida::Result<f64> {
    let x = Rng::new(0).uniform([side, side], 0.0, 1.0)?.to(device)?.eval()?;
    let batch = |calls: u32| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| (workload.run)(&x).map(drop))?;
        device.synchronize().map(|()| start.elapsed())
    };
    // The first call compiles.
    batch(1)?;
    let mut calls = 1;
    loop {
        let elapsed = batch(calls)?;
        if elapsed >= Duration::from_millis(50) {
            return Ok(elapsed.as_secs_f64() / f64::from(calls));
        }
        calls *= 4;
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let largest = std::env::args().nth(1).map_or(Ok(2048), |text| {
        text.parse::<usize>().map_err(|_| format!("{text:?} is not a side, such as 2048"))
    })?;
    let found = devices().available;
    for info in &found {
        println!("{:12}{}", info.id, info.name.as_deref().unwrap_or_default());
    }
    for workload in &WORKLOADS {
        println!(
            "\n{}\n{:>6}  {:12}{:>14}{:>12}{:>10}",
            workload.name, "side", "device", "time", workload.unit, "speed-up"
        );
        for side in [64, 8, 1].map(|divisor| (largest / divisor).max(1)) {
            let on_host = time(&AnyDevice::Cpu, side, workload)?;
            for id in found.iter().map(|info| &info.id) {
                let measured = if id == "cpu" {
                    Ok(on_host)
                } else {
                    id.parse().and_then(|device| time(&device, side, workload))
                };
                match measured {
                    Ok(seconds) => {
                        let rate = (workload.amount)(side as f64) / seconds / 1e9;
                        let (time, gain) = (Duration::from_secs_f64(seconds), on_host / seconds);
                        println!("{side:6}  {id:12}{time:>14.1?}{rate:12.2}{gain:10.2}");
                    }
                    Err(error) => println!("{side:6}  {id:12}{error}"),
                }
            }
        }
    }
    Ok(())
}
