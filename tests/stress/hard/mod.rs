//! Inputs that well-behaved random numbers never give: singular and badly scaled matrices, and rows
//! far from zero or at the ends of the range. A failure names its case, which replays by itself.

#[cfg(feature = "linalg")]
mod linalg;
#[cfg(feature = "linalg")]
mod matrices;
mod statistics;

use strida::prelude::*;

/// How many cases a device runs. A GPU compiles many kernels for few of them.
fn cases(device: &AnyDevice, slice: usize, full: usize) -> impl Iterator<Item = usize> {
    let share = if *device == AnyDevice::Cpu { 1 } else { 4 };
    crate::share_of(0..crate::rounds(slice, full) / share)
}

fn epsilon<T: Float>() -> f64 {
    crate::common::to_f64(T::epsilon())
}

/// The exponents of the smallest value above zero, and of the first power of two that overflows.
fn exponents<T: Float>() -> [i32; 2] {
    if T::DTYPE == DType::F64 { [-1074, 1024] } else { [-149, 128] }
}
