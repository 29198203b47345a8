//! Describes everything that a kernel's source depends on. A [`Spec`] is therefore the key of the
//! in-memory cache.
//!
//! Scalars, extents, strides and offsets are kernel parameters instead, so changing them needs no
//! new kernel.

use smallvec::SmallVec;

use crate::backend::api::product::Term;
use crate::base::dtype::DType;
use crate::ir::{Border, Instruction, Opcode, Reducer, Value};

/// The number of threads in a block. Of the fused kernels, only element-wise ones can use another, since the
/// order of additions in a sum depends on the block size.
pub(crate) const THREADS: usize = 256;
/// The warp size that plans assume. A warp's threads load memory and exchange values together.
pub(crate) const WARP: usize = 32;
/// How many fetches a thread of a scan has in flight, if they are packs.
pub(crate) const SCAN_ITEMS: usize = 4;
/// How many columns a thread of a put writes.
pub(crate) const PUT_ITEMS: usize = 4;
/// The most entries that a block of a tournament looks at.
pub(crate) const TOURNAMENT_SLOTS: usize = 2048;
/// The matrices of a banded product in which one thread computes an element.
pub(crate) const BANDED_ITEMS: usize = 4;
/// The most keys that a search keeps in shared memory. Halving a power of two would send all its
/// first probes to one bank.
pub(crate) const SEARCH_SAMPLES: usize = 3000;

/// The number of elements per thread in a radix sort pass, chosen so that a tile fits in 32 KiB of
/// shared memory.
pub(crate) fn radix_items(word: DType) -> usize {
    if word.size() == 8 { 8 } else { 16 }
}

/// How many words a thread of a join has in flight.
pub(crate) fn join_items(word_bytes: usize) -> usize {
    if word_bytes >= 8 { 4 } else { 8 }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spec {
    Fused(Family, Box<Expression>),
    Gemm {
        dtype: DType,
        term: Term,
        a_dense_in_depth: bool,
        b_dense_in_depth: bool,
    },
    SmallGemm {
        dtype: DType,
        /// The side of the patch of results that a thread computes.
        side: usize,
        /// How many patches a thread has in flight.
        items: usize,
    },
    DeepGemm {
        dtype: DType,
        /// The patches of 4 by 4 results along each side.
        patches: [usize; 2],
        is_symmetric: bool,
    },
    Addresses,
    Ordering {
        kernel: Ordering,
        word: DType,
        is_float: bool,
    },
    Put {
        word: DType,
        place: DType,
    },
    Scatter {
        dtype: DType,
        place: DType,
    },
    Banded {
        input: DType,
        dtype: DType,
    },
    #[cfg(feature = "fft")]
    Correlate {
        dtype: DType,
        /// The threads along a row of a tile.
        across: usize,
    },
    Compact {
        word: DType,
    },
    Join {
        word_bytes: usize,
        /// The number of buffer arguments for parts, which is a power of two.
        parts: usize,
    },
    #[cfg(all(feature = "cuda", feature = "linalg"))]
    Pivots,
    #[cfg(feature = "linalg")]
    Small(Small),
}

/// A kernel for small matrices. Unlike the others, it is compiled for its extents, which decide how
/// it divides its shared memory.
#[cfg(feature = "linalg")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Small {
    pub kernel: SmallKernel,
    pub dtype: DType,
    pub working: DType,
    pub rows: usize,
    pub columns: usize,
    /// The right-hand sides in one panel.
    pub sides: usize,
    /// The values of shared memory, and the threads, for one matrix.
    pub space: usize,
    pub team: usize,
    pub threads: usize,
}

#[cfg(feature = "linalg")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SmallKernel {
    Eliminate,
    Cholesky,
    Qr,
    Eigh,
    Svd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ordering {
    SortShort { items: usize },
    SortLong { indices: Option<DType>, by_threshold: bool },
    Tournament,
    Select,
    Search { is_long: bool },
}

/// The kernel that an expression is fused into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    /// An element-wise kernel. `tile` is the side of a tile, if any input is staged or the program folds
    /// pairs.
    Map {
        output_set: u8,
        tile: Option<usize>,
        threads: usize,
        items: usize,
        /// Whether each row starts with a short pack, so that its other packs are aligned in the output.
        aligns_rows: bool,
    },
    /// Plain reductions, which store the values in `outputs`.
    Reduce {
        along_columns: bool,
        lanes: usize,
        lane_gap: usize,
        outputs: SmallVec<[Value; 4]>,
    },
    Rows(Box<Rows>),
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
    /// Without `weights`, the keys are counted.
    Tally {
        weights: Option<DType>,
        has_edges: bool,
    },
}

/// The kernel of a row program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rows {
    pub along_columns: bool,
    pub lanes: usize,
    pub team: usize,
    pub items: usize,
    /// Whether there is only one row. The kernel then takes any length that fits.
    pub is_single: bool,
    /// For each value, whether it is the same all along a row.
    pub is_per_row: SmallVec<[bool; 32]>,
    /// The values to store, and whether once for each row. The expression's last inputs are their
    /// positions.
    pub outputs: SmallVec<[(Value, bool); 4]>,
}

/// A program, and the access pattern of each of its inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Expression {
    pub instructions: SmallVec<[Instruction; 16]>,
    pub loads: SmallVec<[Load; 8]>,
    pub shifts: Vec<Shifted>,
    pub scalars: usize,
    pub stride_sets: usize,
    /// The strides that are compiled in as 0, and those as 1. Bit `set * rank + axis` stands for each.
    pub known_strides: [u64; 2],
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
    /// How a fold reads this input, if one does.
    pub depth: Option<Deep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Deep {
    /// The number of the scalar that holds the stride, unless the stride is 1.
    pub stride: Option<u16>,
    /// Whether each fold, or each pack of windows, starts at a multiple of four elements or 16 bytes.
    pub is_aligned: bool,
}

/// A shifted axis of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shifted {
    pub input: usize,
    pub coordinate: usize,
    pub border: Border,
    /// Whether the lanes of a pack have different coordinates.
    pub crosses_lanes: bool,
    /// The first of the scalars that `kernels/fused/shifts.h` reads.
    pub scalars: usize,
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
    pub fn dtype(&self, value: Value) -> DType {
        self.instructions[value.index()].dtype
    }

    pub fn has_folds(&self) -> bool {
        self.instructions.iter().any(|own| matches!(own.opcode, Opcode::Fold { .. }))
    }

    /// Whether the inputs of several fetches fit in registers, so that the fetches can overlap.
    pub fn is_light(&self) -> bool {
        let in_memory = self.loads.iter().filter(|load| load.pattern.reads_memory()).count();
        in_memory <= 2 && self.instructions.len() <= 17 && !self.has_folds()
    }
}

impl Spec {
    /// The number of blocks that the compiler should fit on one multiprocessor, or 0 for its
    /// default. By default the compiler saves registers by delaying a reduction's loads.
    pub fn resident_blocks(&self) -> usize {
        match self {
            Self::Fused(Family::Reduce { .. }, expression) if expression.is_light() => 4,
            Self::DeepGemm { .. } => 2,
            Self::Gemm { dtype, .. } if dtype.size() <= 4 => 2,
            Self::Fused(Family::Map { tile: Some(_), .. }, expression)
                if expression.has_folds()
                    && expression.loads.iter().all(|load| load.dtype.size() <= 4) =>
            {
                2
            }
            _ => 0,
        }
    }

    /// The number of threads in a block.
    pub fn threads(&self) -> usize {
        match self {
            Self::Fused(Family::Map { threads, .. }, _) => *threads,
            #[cfg(feature = "linalg")]
            Self::Small(small) => small.threads,
            _ => THREADS,
        }
    }

    /// The names of the module's kernels. A reduction's `finish` is always compiled with `reduce`,
    /// so the first input that is large enough to need `finish` causes no compilation.
    pub fn entries(&self) -> &'static [&'static str] {
        match self {
            Self::Fused(Family::Map { .. }, _) => &["map"],
            Self::Fused(Family::Reduce { .. }, _) => &["reduce", "finish"],
            Self::Fused(Family::Rows(_), _) => &["run_rows"],
            Self::Fused(Family::Scan { .. }, _) => &["scan"],
            Self::Fused(Family::Tally { weights: Some(DType::F32 | DType::F64), .. }, _) => {
                &["add_weights", "find_exponents", "round_totals"]
            }
            Self::Fused(Family::Tally { .. }, _) => &["add_weights"],
            Self::Gemm { .. } => &["gemm"],
            Self::SmallGemm { .. } => &["gemm_small"],
            Self::DeepGemm { .. } => &["gemm_deep"],
            Self::Banded { .. } => &["banded"],
            #[cfg(feature = "fft")]
            Self::Correlate { .. } => &["correlate"],
            Self::Addresses => &["list_addresses"],
            Self::Ordering { kernel, .. } => match kernel {
                Ordering::SortShort { .. } => &["sort_short"],
                Ordering::SortLong { .. } => &["count_digits", "place_digits", "order_ties"],
                Ordering::Tournament => &["find_winners", "pick_best"],
                Ordering::Select => &["count_candidates", "choose_digit"],
                Ordering::Search { .. } => &["search"],
            },
            Self::Scatter { .. } => &["add_runs", "add_narrow_runs"],
            Self::Put { .. } => &["claim_places", "write_winners"],
            Self::Compact { .. } => &["count_true", "place_true"],
            Self::Join { parts: ..=8, .. } => &["join", "interleave"],
            Self::Join { .. } => &["join"],
            #[cfg(all(feature = "cuda", feature = "linalg"))]
            Self::Pivots => &["order_rows"],
            #[cfg(feature = "linalg")]
            Self::Small(small) => match small.kernel {
                SmallKernel::Eliminate => &["eliminate"],
                SmallKernel::Cholesky => &["cholesky"],
                SmallKernel::Qr => &["qr"],
                SmallKernel::Eigh => &["eigh"],
                SmallKernel::Svd => &["svd"],
            },
        }
    }
}
