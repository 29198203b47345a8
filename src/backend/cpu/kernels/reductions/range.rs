//! The powers of two that keep sums and products within a float's range. `kernels/include/common.h` has them too.

use crate::base::dtype::Float;

pub(crate) trait Range: Float {
    /// The smallest value above zero.
    const LEAST: Self;
    /// Large enough that the square of [`LEAST`](Self::LEAST) times this is normal.
    const SCALE_UP: Self;
    /// Small enough that 2^40 squares of the largest values times this have a finite sum.
    const SCALE_DOWN: Self;
    /// A sum of squares below this may have lost terms to underflow.
    const SMALL_SQUARES: Self;
    /// Two numbers between this and its reciprocal have a normal product.
    const LARGE_FRACTION: Self;
}

impl Range for f32 {
    const LEAST: Self = Self::from_bits(1);
    const SCALE_UP: Self = power(90) as Self;
    const SCALE_DOWN: Self = power(-90) as Self;
    const SMALL_SQUARES: Self = power(-80) as Self;
    const LARGE_FRACTION: Self = power(60) as Self;
}

impl Range for f64 {
    const LEAST: Self = Self::from_bits(1);
    const SCALE_UP: Self = power(600);
    const SCALE_DOWN: Self = power(-600);
    const SMALL_SQUARES: Self = power(-900);
    const LARGE_FRACTION: Self = power(500);
}

pub(crate) const fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// What a reduction's elements are multiplied by. Scaling by a power of two rounds nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scale {
    One,
    Down,
    Up,
}

impl Scale {
    pub fn factor<T: Range>(self) -> T {
        match self {
            Self::One => T::one(),
            Self::Down => T::SCALE_DOWN,
            Self::Up => T::SCALE_UP,
        }
    }

    pub fn undo<T: Range>(self, x: T) -> T {
        match self {
            Self::One => x,
            Self::Down => x * T::SCALE_UP,
            Self::Up => x * T::SCALE_DOWN,
        }
    }

    /// The scale at which the terms of this sum are in range.
    pub fn for_sum<T: Range>(sum: T) -> Self {
        if sum.is_finite() { Self::One } else { Self::Down }
    }

    /// The same for a sum of squares, each with its [`trace_of`].
    pub fn for_squares<T: Range>(sum: T) -> Self {
        if sum > T::zero() && sum < T::SMALL_SQUARES { Self::Up } else { Self::for_sum(sum) }
    }
}

/// Added to a sum of squares, this keeps it from underflowing to the zero that means "all were zero".
#[inline(always)]
pub(super) fn trace_of<T: Range>(x: T) -> T {
    if x.is_zero() { T::zero() } else { T::LEAST }
}
