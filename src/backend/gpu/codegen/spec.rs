//! Describes everything that a kernel's source depends on. A [`Spec`] is therefore the key of the
//! in-memory cache.
//!
//! Scalars, extents, strides and offsets are kernel parameters instead, so changing them needs no
//! new kernel.

use smallvec::SmallVec;

use crate::base::dtype::DType;
use crate::ir::{Instruction, Reducer};

/// The number of threads in a block. Only element-wise kernels can use another number, since the
/// order of additions in a sum depends on the block size.
pub(crate) const THREADS: usize = 256;
/// The warp size that plans assume. A warp's threads load memory and exchange values together.
pub(crate) const WARP: usize = 32;
/// How many fetches a thread of a scan has in flight.
pub(crate) const SCAN_ITEMS: usize = 4;
/// The longest row that is sorted in shared memory.
pub(crate) const SORT_SLOTS: usize = 2048;
/// The largest side of the matrices that `kernels/linalg/householder.c` takes.
#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(crate) const MAX_HOUSEHOLDER_SIDE: usize = 32;

/// The number of elements per thread in a radix sort pass, chosen so that a tile fits in 32 KiB of
/// shared memory.
pub(crate) fn radix_items(word: DType) -> usize {
    if word.size() == 8 { 8 } else { 16 }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
pub(crate) enum Spec {
    Fused(Family, Expression),
    Gemm {
        dtype: DType,
        a_dense_in_depth: bool,
        b_dense_in_depth: bool,
    },
    Ordering {
        kernel: Ordering,
        word: DType,
        is_float: bool,
    },
    Scatter {
        dtype: DType,
    },
    #[cfg(all(feature = "cuda", feature = "linalg"))]
    Pivots,
    #[cfg(all(feature = "cuda", feature = "linalg"))]
    Householder {
        dtype: DType,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ordering {
    SortShort,
    SortLong { with_indices: bool },
    Select,
    Search,
}

/// The kernel that an expression is fused into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    /// An element-wise kernel. `tile` is the side of a tile, if any input is staged.
    Map {
        output_set: u8,
        tile: Option<usize>,
        threads: usize,
        items: usize,
    },
    Reduce {
        reducer: Reducer,
        along_columns: bool,
        lanes: usize,
        lane_gap: usize,
        output: DType,
    },
    Normalize {
        kind: RowKind,
        items: usize,
        output_set: u8,
        output: DType,
    },
    Scan {
        reducer: Reducer,
        along_columns: bool,
        looks_back: bool,
        /// Whether the input is the reducer states that another scan wrote, instead of plain
        /// values.
        takes_states: bool,
        lanes: usize,
        output: DType,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RowKind {
    Softmax,
    LogSoftmax,
    LayerNorm,
}

/// A program, and the access pattern of each of its inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Expression {
    pub instructions: SmallVec<[Instruction; 16]>,
    pub loads: SmallVec<[Load; 8]>,
    pub scalars: usize,
    pub stride_sets: usize,
    pub rank: usize,
    /// How many of the leading axes form the row index. The rest form the column index.
    pub row_rank: usize,
    /// The number of adjacent elements that a thread loads at once.
    pub pack: usize,
    /// Whether indices need 64 bits.
    pub is_wide: bool,
    /// Whether the last load is the indices of a `Gather`.
    pub is_gather: bool,
    /// Whether the `Operands` come in a buffer, because they are too large for an argument.
    pub has_operands_in_memory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    pub dtype: DType,
    pub pattern: Pattern,
    pub stride_set: u8,
}

/// How an input's lanes lie along the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pattern {
    /// Adjacent in memory.
    Dense,
    /// Broadcast: every lane is the same element.
    Repeated,
    Strided,
    /// Transposed, and read through a tile in shared memory.
    Staged,
    /// Not in memory: each element's value is its own position.
    Positions,
    /// Consecutive positions that start at a multiple of the pack length.
    AlignedPositions,
    /// Gathered, with a separate index for each lane.
    Picked,
    /// Gathered like `Picked`, but each element's value is its own position.
    PickedPositions,
}

impl Pattern {
    pub fn reads_memory(self) -> bool {
        !matches!(self, Self::Positions | Self::AlignedPositions | Self::PickedPositions)
    }
}

impl Expression {
    /// Whether the inputs of several fetches fit in registers, so that the fetches can overlap.
    pub fn is_light(&self) -> bool {
        let in_memory = self.loads.iter().filter(|load| load.pattern.reads_memory()).count();
        in_memory <= 2 && self.instructions.len() <= 16
    }
}

impl Spec {
    /// The number of blocks that the compiler should fit on one multiprocessor, or 0 for its
    /// default. By default the compiler saves registers by delaying a reduction's loads.
    pub fn resident_blocks(&self) -> usize {
        match self {
            Self::Fused(Family::Reduce { .. }, expression) if expression.is_light() => 4,
            _ => 0,
        }
    }

    /// The number of threads in a block.
    pub fn threads(&self) -> usize {
        match self {
            Self::Fused(Family::Map { threads, .. }, _) => *threads,
            _ => THREADS,
        }
    }

    /// The names of the module's kernels. A reduction's `finish` is always compiled with `reduce`,
    /// so the first input that is large enough to need `finish` causes no compilation.
    pub fn entries(&self) -> &'static [&'static str] {
        match self {
            Self::Fused(Family::Map { .. }, _) => &["map"],
            Self::Fused(Family::Reduce { .. }, _) => &["reduce", "finish"],
            Self::Fused(Family::Normalize { .. }, _) => &["normalize_rows"],
            Self::Fused(Family::Scan { .. }, _) => &["scan"],
            Self::Gemm { .. } => &["gemm"],
            Self::Ordering { kernel, .. } => match kernel {
                Ordering::SortShort => &["sort_short"],
                Ordering::SortLong { .. } => &["count_digits", "place_digits"],
                Ordering::Select => &["count_candidates", "choose_digit"],
                Ordering::Search => &["search"],
            },
            Self::Scatter { .. } => &["write_runs", "add_runs"],
            #[cfg(all(feature = "cuda", feature = "linalg"))]
            Self::Pivots => &["order_rows"],
            #[cfg(all(feature = "cuda", feature = "linalg"))]
            Self::Householder { .. } => &["householder"],
        }
    }
}
