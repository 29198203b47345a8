//! What a device counts, and what can be set on it. All threads share that, so these tests take turns.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod config;
#[cfg(feature = "cuda")]
mod contexts;
mod costs;
mod custom;
mod engine;
#[cfg(feature = "cuda")]
mod gate;
#[cfg(feature = "cuda")]
mod graphs;
#[cfg(feature = "cuda")]
mod kernels;
#[cfg(feature = "cuda")]
mod loss;
mod memory;
mod observing;
#[cfg(feature = "cuda")]
mod streams;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use strida::prelude::*;

fn run(test: fn(&AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // Undoes what an earlier test has set.
    let host = on(&Cpu)
        .memory_limit(u64::MAX)
        .pool_size(256 << 20)
        .host_threads(rayon::current_num_threads());
    let mut device: AnyDevice = host.open().and_then(|_| device.parse())?;
    if device != AnyDevice::Cpu {
        let plain = on(&device).threads_per_block(256).allow_f64(true).unified_memory(false);
        device =
            plain.memory_limit(u64::MAX).pool_size(1 << 30).wait_timeout(Duration::MAX).open()?;
    }
    device.set_timing(false);
    test(&device)
}

fn on(device: &impl Device) -> Config {
    Config::new().device(device)
}
