//! The powers of two that keep sums and products from overflowing or underflowing.
//! `kernels/include/common.h` has the same constants for GPUs.

use super::Float;

pub(crate) trait FloatLimits: Float {
    /// The smallest value above zero.
    const LEAST: Self;
    /// A factor so large that [`LEAST`](Self::LEAST), scaled by it, has a normal square.
    const SCALE_UP: Self;
    /// A factor so small that 2^40 of the largest values, scaled by it, have a finite sum of
    /// squares.
    const SCALE_DOWN: Self;
    /// A sum of squares below this may have lost terms to underflow.
    const SMALL_SQUARES: Self;
    /// Two numbers between this and its reciprocal have a normal product.
    const LARGE_FRACTION: Self;
}

impl FloatLimits for f32 {
    const LEAST: Self = Self::from_bits(1);
    const SCALE_UP: Self = power(90) as Self;
    const SCALE_DOWN: Self = power(-90) as Self;
    const SMALL_SQUARES: Self = power(-80) as Self;
    const LARGE_FRACTION: Self = power(60) as Self;
}

impl FloatLimits for f64 {
    const LEAST: Self = Self::from_bits(1);
    const SCALE_UP: Self = power(600);
    const SCALE_DOWN: Self = power(-600);
    const SMALL_SQUARES: Self = power(-900);
    const LARGE_FRACTION: Self = power(500);
}

pub(crate) const fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
