//! The values that the library computes, on every device.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/complex.rs"]
mod complex;
#[macro_use]
#[path = "../common/functions.rs"]
mod functions;

mod algebra;
mod backends;
mod data;
mod math;
mod numpy;
mod strategies;
mod tensors;

fn run(test: fn(&strida::AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    test(&device.parse()?)
}
