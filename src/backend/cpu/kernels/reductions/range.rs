//! How a reduction that has overflowed or underflowed is scaled.

use crate::base::dtype::FloatLimits;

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
