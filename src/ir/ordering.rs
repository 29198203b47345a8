//! The order that sorts and searches use. Each element maps to an unsigned key of the same size, so
//! one comparison of integers serves every type and direction.

use num_traits::PrimInt;

use crate::base::dtype::{DType, Scalar};

/// Which way a sort goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// Smallest first, with NaN last.
    Ascending,
    /// Largest first, with NaN last.
    Descending,
    /// Largest first, with NaN before every number, as `max` ranks it.
    LargestFirst,
}

/// Turns an element's bits into its key. `kernels/ordering/keys.h` does the same on a GPU.
///
/// `0.0` and `-0.0` share one key, and all NaNs share another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SortKey {
    pub is_float: bool,
    /// The bits to invert.
    pub flip: u64,
    /// A float of greater magnitude than these bits is NaN.
    pub infinity: u64,
    /// The key of NaN.
    pub nan: u64,
    /// Keys differ in no more than this many of their low bits.
    pub bits: u32,
    /// Whether the keys are uniformly random, so that their top bits nearly decide their order.
    pub is_random: bool,
}

impl SortKey {
    pub fn new(dtype: DType, direction: Direction) -> Self {
        // Complex rows are moved but never sorted, so their key only has to exist.
        let bits = 8 * dtype.part().size() as u32;
        let (ones, is_float) = (u64::MAX >> (64 - bits), dtype.is_float());
        let sign = if dtype.is_signed_integer() { 1 << (bits - 1) } else { 0 };
        Self {
            is_float,
            flip: if direction == Direction::Ascending { sign } else { ones ^ sign },
            infinity: if is_float { Scalar::float(dtype, f64::INFINITY).bits } else { 0 },
            nan: if direction == Direction::LargestFirst { 0 } else { ones },
            bits,
            is_random: false,
        }
    }

    #[inline(always)]
    pub fn of<W: Word>(&self, bits: W) -> W {
        let (sign, flip) = (!(W::max_value() >> 1), W::truncating(self.flip));
        if !self.is_float {
            return bits ^ flip;
        }
        let magnitude = bits & !sign;
        let key = if bits >= sign { sign - magnitude } else { sign + magnitude };
        if magnitude > W::truncating(self.infinity) { W::truncating(self.nan) } else { key ^ flip }
    }

    /// An element that has this key.
    pub fn element<W: Word>(&self, key: W) -> W {
        let (sign, bits) = (!(W::max_value() >> 1), key ^ W::truncating(self.flip));
        match self.is_float {
            false => bits,
            true if key == W::truncating(self.nan) => !sign,
            true if bits >= sign => bits - sign,
            true => (sign - bits) | sign,
        }
    }
}

/// An unsigned integer that carries an element's bits.
pub(crate) trait Word: PrimInt + Default + Into<u64> + Send + Sync + 'static {
    fn truncating(bits: u64) -> Self;
}

macro_rules! words {
    ($($W:ty),+) => {$(
        impl Word for $W {
            #[inline(always)]
            fn truncating(bits: u64) -> Self {
                bits as Self
            }
        }
    )+};
}
words!(u8, u16, u32, u64);
