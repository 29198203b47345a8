//! Fourier transforms and correlations. `plans` caches the plans of rustfft, `real` adapts them to real
//! lines, and `long` shares a single long transform among threads.

pub(crate) mod correlate;
mod long;
mod plans;
mod real;
pub(crate) mod transform;
