//! Fourier transforms and correlations. `plans` caches the plans of rustfft and realfft, and `long` shares
//! a single long transform among threads.

pub(crate) mod correlate;
mod long;
mod plans;
pub(crate) mod transform;
