//! The values that the library computes, on every device.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod accuracy;
mod arithmetic;
mod casts;
mod devices;
mod environment;
mod errors;
mod fusion;
mod huge;
mod interop;
mod kernels;
mod making;
mod normalize;
#[cfg(feature = "io")]
mod npy;
mod printing;
mod products;
mod random;
mod reductions;
mod strategies;
mod threads;
mod transfers;
mod views;
mod writes;

fn run(test: fn(&strida::AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    test(&device.parse()?)
}
