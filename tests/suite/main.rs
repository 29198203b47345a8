//! The values that the library computes, on every device.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[macro_use]
#[path = "../common/functions.rs"]
mod functions;

mod accuracy;
#[cfg(feature = "io")]
mod archives;
mod arithmetic;
mod casts;
#[cfg(feature = "linalg")]
mod conditioning;
mod contractions;
#[cfg(feature = "io")]
mod csv;
mod datasets;
mod devices;
mod environment;
mod errors;
mod fusion;
#[cfg(feature = "io")]
mod growth;
mod huge;
mod images;
mod indexing;
mod interop;
mod kernels;
#[cfg(feature = "linalg")]
mod linalg;
mod making;
mod normalize;
#[cfg(feature = "io")]
mod npy;
mod numpy;
mod ordering;
#[cfg(all(feature = "io", feature = "linalg"))]
mod pipelines;
mod printing;
mod products;
mod random;
mod ranges;
mod reductions;
mod sampling;
mod scans;
mod shapes;
mod statistics;
mod strategies;
mod threads;
mod transfers;
#[cfg(feature = "linalg")]
mod transformers;
#[cfg(feature = "linalg")]
mod vendors;
mod views;
mod writes;

fn run(test: fn(&strida::AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    test(&device.parse()?)
}
