//! The powers of two that keep sums and products from overflowing or underflowing.
//! `kernels/include/common.h` has the same constants for GPUs.

use crate::base::dtype::Float;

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

/// What a reduction's elements are multiplied by. Scaling by a power of two is exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scale {
    One,
    Down,
    Up,
}

impl Scale {
    pub fn factor<T: FloatLimits>(self) -> T {
        match self {
            Self::One => T::one(),
            Self::Down => T::SCALE_DOWN,
            Self::Up => T::SCALE_UP,
        }
    }

    pub fn undo<T: FloatLimits>(self, x: T) -> T {
        match self {
            Self::One => x,
            Self::Down => x * T::SCALE_UP,
            Self::Up => x * T::SCALE_DOWN,
        }
    }

    /// The scale at which to recompute this sum, or `One` if it did not overflow.
    pub fn for_sum<T: FloatLimits>(sum: T) -> Self {
        if sum.is_finite() { Self::One } else { Self::Down }
    }

    /// Like [`Self::for_sum`], for a sum of squares, which can also underflow. Each term must
    /// include its [`trace_of`].
    pub fn for_squares<T: FloatLimits>(sum: T) -> Self {
        if sum > T::zero() && sum < T::SMALL_SQUARES { Self::Up } else { Self::for_sum(sum) }
    }
}

/// The smallest positive float, or zero if `x` is zero. Adding this to each square keeps a sum that
/// has underflowed distinct from a sum of zeros.
#[inline(always)]
pub(super) fn trace_of<T: FloatLimits>(x: T) -> T {
    if x.is_zero() { T::zero() } else { T::LEAST }
}
