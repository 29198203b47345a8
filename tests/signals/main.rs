//! The modules of the feature `fft`, on every device.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/complex.rs"]
mod complex;

mod filters;
mod spectrograms;
mod transforms;

fn run(test: fn(&strida::AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    test(&device.parse()?)
}

/// What SciPy and librosa compute, from `fixtures/generate_signals.py`.
fn scipy<T: strida::Element>(name: &str, device: &strida::AnyDevice) -> common::On<T> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_bytes!("../fixtures/signals.npz")).unwrap();
    strida::io::open_npz(&file).unwrap().read_as(name).unwrap().eval().unwrap().to(device).unwrap()
}
