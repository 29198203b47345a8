//! The structs that kernels take by value.
//!
//! Each is written once, here. The macro makes both the Rust type that a plan fills in and the C
//! `typedef` that goes into the kernel's source, so the two cannot disagree. Every field is one or
//! more 64-bit words, which leaves a C compiler no padding to choose.

use smallvec::{Array, SmallVec};

use crate::base::layout::{Dims, Strides};

/// The bytes of one struct, as a driver takes them.
pub(crate) type Words = SmallVec<[u64; 24]>;

/// A value that can be a kernel's parameter, or a field of one.
pub(crate) trait Parameter {
    const C_TYPE: &str;

    fn push_to(&self, words: &mut Words);

    fn to_words(&self) -> Words {
        let mut words = Words::new();
        self.push_to(&mut words);
        words
    }
}

macro_rules! integers {
    ($($Rust:ty as $c:literal),+) => {$(
        impl Parameter for $Rust {
            const C_TYPE: &str = $c;

            fn push_to(&self, words: &mut Words) {
                words.push(*self as u64);
            }
        }
    )+};
}
integers!(usize as "i64", isize as "i64", u32 as "i64", bool as "i64", u64 as "u64");

/// A C array. The field that holds it states its lengths.
impl<A: Array<Item: Parameter>> Parameter for SmallVec<A> {
    const C_TYPE: &str = A::Item::C_TYPE;

    fn push_to(&self, words: &mut Words) {
        self.iter().for_each(|item| item.push_to(words));
    }
}

impl<T: Parameter> Parameter for Vec<T> {
    const C_TYPE: &str = T::C_TYPE;

    fn push_to(&self, words: &mut Words) {
        self.iter().for_each(|item| item.push_to(words));
    }
}

/// Each field is a type and a declarator.
fn typedef(name: &str, fields: &[[&str; 2]]) -> String {
    format!("typedef struct {{ {} }} {name};", fields.as_flattened().join(" "))
}

macro_rules! structs {
    ($(
        $(#[doc = $doc:literal])* $(#[cfg($condition:meta)])?
        struct $Name:ident {
            $($(#[doc = $field_doc:literal])* $field:ident: $Type:ty $(= $lengths:literal)?,)+
        }
    )+) => {$(
        $(#[doc = $doc])* $(#[cfg($condition)])?
        #[derive(Clone)]
        pub(crate) struct $Name {
            $($(#[doc = $field_doc])* pub $field: $Type,)+
        }

        $(#[cfg($condition)])?
        impl Parameter for $Name {
            const C_TYPE: &str = stringify!($Name);

            fn push_to(&self, words: &mut Words) {
                $(self.$field.push_to(words);)+
            }
        }

        $(#[cfg($condition)])?
        impl $Name {
            pub fn typedef() -> String {
                typedef(Self::C_TYPE, &[$([<$Type>::C_TYPE, concat!(stringify!($field), $($lengths,)? ";")]),+])
            }
        }
    )+};
}

structs! {
    /// A number that a kernel divides by. See [`Divisor::new`].
    struct Divisor {
        value: usize,
        /// A multiplier in the low 32 bits, and a shift in the high ones.
        magic: u64,
    }

    /// Describes where a fused kernel finds the elements of its inputs and its output.
    struct Operands {
        extents: SmallVec<[Divisor; 4]> = "[RANK]",
        /// Operands with equal strides share one set, so the kernel computes their index once.
        strides: SmallVec<[Strides; 4]> = "[STRIDE_SETS][RANK]",
        /// The offset of each input, followed by the offset of the output.
        offsets: Dims = "[INPUTS + 1]",
        /// The last word is unused. It is there because C has no empty arrays.
        scalars: SmallVec<[u64; 8]> = "[SCALARS + 1]",
        /// Whether every pack of every dense input starts on a multiple of its size.
        is_aligned: bool,
    }

    struct MapPlan {
        packs: usize,
        packs_per_row: Divisor,
    }

    struct TiledMapPlan {
        tiles_down: Divisor,
        tiles_across: Divisor,
    }

    struct ReducePlan {
        outputs: usize,
        /// The number of elements that are reduced into each output.
        count: usize,
        /// The number of rows, or of runs of `LANES` columns, that cover those elements.
        steps: usize,
        /// How many members of a larger team each thread stands for.
        ways: usize,
        /// How many blocks share the steps of one output.
        splits: usize,
        steps_per_split: usize,
        /// How many blocks cover all outputs once.
        groups: Divisor,
        /// A team has `1 << team_bits` threads.
        team_bits: u32,
        /// The `ddof` of each reduction.
        ddof: Dims = "[REDUCTIONS]",
    }

    /// The shape is `[outer, count, inner]`, and the scan runs along `count`.
    struct ScanPlan {
        outer: usize,
        count: usize,
        inner: usize,
        splits: Divisor,
        /// For a scan down rows, the number of runs of `LANES` columns in a row.
        runs: Divisor,
        /// The length of a split.
        steps: usize,
        /// For a scan along columns, a team of `1 << team_bits` threads takes one split.
        team_bits: u32,
        /// The size of one row's look-back table, in which blocks publish their totals.
        table_words: usize,
        /// How many splits the blocks that compute totals run ahead of the blocks that write
        /// results.
        lead: usize,
    }

    struct PutPlan {
        /// This round's first entry, and its number of entries.
        first: usize,
        entries: usize,
        width: usize,
        slots: usize,
        /// How far a hash is shifted to give a slot, or 0 if each place is its own slot.
        hash_shift: u32,
        team_bits: u32,
        strips: Divisor,
        /// These three describe the layout of the values.
        offset: usize,
        entry_stride: isize,
        column_stride: isize,
    }

    struct ScatterPlan {
        entries: usize,
        width: usize,
        /// These three describe the layout of the values.
        offset: usize,
        entry_stride: isize,
        column_stride: isize,
    }

    struct TallyPlan {
        length: usize,
        bins: usize,
        edge_offset: usize,
        weight_offset: usize,
    }

    struct BandedPlan {
        offset: usize,
        batch: usize,
        rows: usize,
        columns: usize,
        depth: usize,
        width: usize,
    }

    #[cfg(feature = "fft")]
    struct CorrelationPlan {
        source_offset: usize,
        weight_offset: usize,
        input_rows: usize,
        input_columns: usize,
        kernel_rows: usize,
        kernel_columns: usize,
        output_rows: usize,
        output_columns: usize,
        rows_before: usize,
        columns_before: usize,
        tiles_down: Divisor,
        tiles_across: Divisor,
    }

    struct CompactPlan {
        length: usize,
        mask_offset: usize,
        source_offset: usize,
    }

    /// A `Part`, measured in the kernel's words.
    struct JoinPart {
        offset: usize,
        row_stride: isize,
        width: usize,
        start: usize,
        /// The number of chunks that the earlier parts have in one band.
        first_chunk: usize,
    }

    struct JoinPlan {
        rows: usize,
        width: Divisor,
        band_rows: usize,
        chunks_per_band: Divisor,
        parts: Vec<JoinPart> = "[PARTS]",
    }

    /// The fields of a `SortKey` that are not compiled into the kernel.
    struct KeyOrder {
        flip: u64,
        infinity: u64,
        nan: u64,
    }

    struct SortShortPlan {
        order: KeyOrder,
        offset: usize,
        rows: usize,
        rows_per_block: usize,
        length: Divisor,
        /// The number of threads that share a row.
        team: Divisor,
        /// The number of results per row: its first elements, or those that `ranks` names.
        kept: Divisor,
    }

    struct SortLongPlan {
        order: KeyOrder,
        offset: usize,
        length: usize,
        tiles: usize,
        /// The position of this pass's digit in the key, in bits.
        shift: usize,
        /// How many elements of each row are written.
        kept: usize,
        is_last: bool,
    }

    /// One level of a tournament.
    struct TournamentPlan {
        order: KeyOrder,
        offset: usize,
        rows: usize,
        /// The entries in a row of this level, and of the level above it.
        length: usize,
        groups: usize,
        kept: usize,
    }

    struct SelectPlan {
        order: KeyOrder,
        offset: usize,
        length: usize,
        /// The number of pairs of ranks per row.
        pairs: usize,
        /// The number of blocks that share a row.
        splits: usize,
        split_length: usize,
        /// The position of this pass's digit in the key, in bits.
        shift: usize,
    }

    struct SearchPlan {
        order: KeyOrder,
        offset: usize,
        length: usize,
        /// The distance between the keys that are copied to shared memory.
        step: usize,
        needle_offset: usize,
        needles_per_row: usize,
        /// No block takes needles from two segments. A segment is one row of needles, or all of them.
        segment_length: usize,
        blocks_per_segment: usize,
        per_block: usize,
        is_right_side: bool,
    }

    /// An operand of a matrix product, seen as lines that run along the summed axis. The lines are
    /// the rows of `a` and the columns of `b`.
    struct Lines {
        offset: usize,
        outer_stride: isize,
        batch_stride: isize,
        line_stride: isize,
        depth_stride: isize,
    }

    struct GemmPlan {
        batch: usize,
        m: usize,
        n: usize,
        k: usize,
        tiles_down: usize,
        tiles_across: usize,
        a: Lines,
        b: Lines,
        /// For the result, `line_stride` is the row stride and `depth_stride` the column stride.
        c: Lines,
        /// The bit patterns of the two scale factors.
        alpha: u64,
        beta: u64,
    }

    struct SmallGemmPlan {
        patches: usize,
        batch: Divisor,
        /// The number of patches along each side of one result.
        down: Divisor,
        across: Divisor,
        m: usize,
        n: usize,
        k: usize,
        a: Lines,
        b: Lines,
        c: Lines,
        alpha: u64,
        beta: u64,
    }

    struct AddressPlan {
        matrices: usize,
        batch: usize,
        element_bytes: usize,
        a: Lines,
        b: Lines,
        c: Lines,
    }

    #[cfg(feature = "linalg")]
    struct SmallPlan {
        tasks: usize,
        panels: Divisor,
        /// The right-hand sides of all panels together.
        sides: usize,
        /// Here `line_stride` is the row stride, and `depth_stride` the column stride.
        a: Lines,
        b: Lines,
    }

    #[cfg(all(feature = "cuda", feature = "linalg"))]
    struct PivotsPlan {
        matrices: usize,
        rows: usize,
        swaps: usize,
    }
}

impl Divisor {
    /// Works out the constants that turn a 31-bit division into a multiplication and a shift, by the
    /// method of Granlund and Montgomery. Kernels with 64-bit indices divide by `value` itself.
    pub fn new(value: usize) -> Self {
        let wide = value as u64;
        if wide > 1 << 31 {
            return Self { value, magic: 0 };
        }
        let shift = wide.next_power_of_two().ilog2();
        let multiplier = (((1 << shift) - wide) << 32) / wide + 1;
        Self { value, magic: multiplier | u64::from(shift) << 32 }
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn multiplying_by_a_divisor_s_constants_divides() {
        let edges = [1, 2, 3, 7, 255, 256, 641, 65_537, 1 << 30, (1 << 31) - 1];
        for by in edges {
            let constants = Divisor::new(by).magic;
            let (multiplier, shift) = (constants & 0xffff_ffff, constants >> 32);
            for n in edges.into_iter().flat_map(|edge| [edge - 1, edge, edge / by * by]) {
                let high = (n as u64 * multiplier) >> 32;
                assert_eq!(((high + n as u64) as u32 >> shift) as usize, n / by, "{n} / {by}");
            }
        }
    }
}
