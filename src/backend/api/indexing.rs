//! The jobs that move elements to places that depend on the data: scatters, tallies, compactions
//! and joins.

use super::jobs::{Rows, View};
use crate::base::dtype::DType;
use crate::ir::{Address, Program};

/// Writes or adds rows of values at given positions in a buffer. Each row is an *entry*, and its
/// position is its *place*.
///
/// Every place, plus any column's offset, must lie within the target. Several entries may have the
/// same place. The last of them is then written, or all of them are added in a fixed order.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub target: Address,
    /// The number of elements in the target's buffer.
    pub target_len: usize,
    /// For each entry, the storage position of its first column, as a [`Scatter::place_type`].
    pub destinations: Address,
    /// For each column, its `i64` offset from the first column. This is `None` if there is only one
    /// column.
    pub columns: Option<Address>,
    /// The values, of shape `[entries, columns]`.
    pub values: View,
    /// For each entry, the `i64` number of its row in `values`. If this is `None`, entry `i` uses
    /// row `i`.
    pub order: Option<Address>,
    /// The entries come in groups of this many, and no two groups have a place in common.
    pub group_len: usize,
    pub adds: bool,
    /// Whether the places ascend within each group. Entries must be sorted to be added, unless they
    /// are integers on the host or [`Scatter::adds_unsorted`] allows it.
    pub is_sorted: bool,
}

impl Scatter {
    /// How many entries are added sequentially before their sum moves up a level. Every back end
    /// uses the same chunks, so all of them get the same bits.
    pub const CHUNK: usize = 32;

    /// Whether the host adds this many rows of floats without sorting them. It then passes over the whole target,
    /// which must be made of such rows, and of which each group must own an equal and consecutive part. The rows
    /// of values must be dense, and each destination is the number of a row.
    pub fn adds_unsorted([entries, width]: [usize; 2], target_len: usize) -> bool {
        // Beside wider rows or a larger target, the sort takes little of the time.
        let gains = if width == 1 {
            target_len / 8 <= entries
        } else {
            width <= 128 && target_len / width <= entries / 2
        };
        gains && i32::try_from(entries.max(target_len)).is_ok()
    }

    /// The narrowest type that holds every position in a buffer of this length, with a bit to spare.
    pub fn place_type(target_len: usize) -> DType {
        if i32::try_from(target_len).is_ok() { DType::U32 } else { DType::U64 }
    }
}

/// Adds a weight to a bin for each element of a program, and writes each bin's sum.
///
/// All sums are of integers, so the order of the additions does not matter. For float weights, a
/// first pass finds the largest exponent in each bin. Each weight then becomes a fixed-point number
/// with [`Tally::KEPT_BITS`] bits below that exponent, and the 128-bit sum is rounded once. A bin
/// that gets no weight is `-0.0`, which changes nothing that it is added to.
#[derive(Clone, Copy)]
pub(crate) struct Tally<'a> {
    /// Without `edges`, each element is the `i64` number of its bin. One outside all bins is skipped.
    pub keys: &'a Program,
    /// One row of `bins + 1` ascending edges. They have the keys' type, which is `f32`, `f64`, `i64`
    /// or `u64`. Each bin includes its left edge, and the last bin also includes its right edge.
    pub edges: Option<Rows>,
    /// One row with a weight for each key, in row-major order: `f32`, `f64` or a 64-bit integer.
    /// Without it, the keys are counted as `i64`.
    pub weights: Option<Rows>,
    pub bins: usize,
    pub target: Address,
}

impl Tally<'_> {
    /// This leaves room for the sum of 2^40 weights.
    pub const KEPT_BITS: u32 = 87;
    /// The 32-bit words that a GPU's block has for its bins. Every device has this much shared memory.
    pub const LOCAL_WORDS: usize = 7680;

    /// The most bins that a tally of such weights can have. A float's bin needs five words in shared
    /// memory. The host has the same limit, so that it gets the same bits.
    pub fn max_bins(weights: DType) -> usize {
        if weights.is_float() { Self::LOCAL_WORDS / 5 } else { i32::MAX as usize - 1 }
    }
}

/// Counts the true elements in each tile of one row of `bool`, as `u32`.
#[derive(Clone, Copy)]
pub(crate) struct CountTrue {
    pub mask: Rows,
    pub target: Address,
}

impl CountTrue {
    pub const TILE: usize = 4096;
}

/// Stores the elements at which one row of `bool` is true, in order.
#[derive(Clone, Copy)]
pub(crate) struct Compact {
    pub mask: Rows,
    /// For each tile of [`CountTrue`], the `i64` number of true elements up to its end.
    pub ends: Address,
    /// A row as long as the mask. Without it, each element is its own position, as `i64`.
    pub source: Option<Rows>,
    pub target: Address,
}

/// Copies matrices into ranges of the columns of a dense row-major matrix.
#[derive(Clone, Copy)]
pub(crate) struct Join<'a> {
    pub parts: &'a [Part],
    pub dtype: DType,
    pub rows: usize,
    pub width: usize,
    pub target: Address,
}

/// A matrix with dense rows, and the column of a [`Join`]'s target at which it starts.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub memory: Address,
    pub offset: usize,
    pub row_stride: isize,
    pub width: usize,
    pub start: usize,
}
