//! Assembles a kernel's source from the files in `kernels/` and the `#define`s that configure them.

use super::expression::{c_type, wrapping_type};
use super::spec::{
    BANDED_ITEMS, Expression, Family, Ordering, Pattern, SCAN_ITEMS, SEARCH_SAMPLES, Spec,
    TOURNAMENT_SLOTS, join_items, radix_items,
};
use super::text::{Source, include_kernel};
use super::{expression, reductions, rows};
use crate::backend::api::indexing::{CountTrue, Scatter, Tally};
use crate::base::dtype::DType;
use crate::ir::{Opcode, Reducer};

impl Source {
    /// Defines `output_t`, the type that is stored. `NARROW` converts the computed type to
    /// `output_t`, and `WIDEN` converts back.
    fn define_output(&mut self, output: DType) {
        self.line(format_args!("typedef {} output_t;", c_type(output)));
        if output.is_half() {
            self.define("NARROW", format_args!("{output}_from_f32"));
            self.define("WIDEN", format_args!("f32_from_{output}"));
        } else {
            self.define("NARROW", "(output_t)");
            self.define("WIDEN", "(value_t)");
        }
    }
}

pub(crate) fn assemble(spec: &Spec, prelude: &str) -> String {
    let mut source = Source(String::new());
    source.define("THREADS", spec.threads());
    source.define("THREAD_BITS", spec.threads().ilog2());
    source.define("RESIDENT_BLOCKS", spec.resident_blocks());
    source.line(prelude);
    include_kernel!(source, "include/common.h", Divisor);
    match *spec {
        Spec::Fused(ref family, ref expression) => fused(&mut source, family, expression),
        Spec::Gemm { dtype, term, a_dense_in_depth, b_dense_in_depth } => {
            source.define("A_DENSE_IN_DEPTH", u8::from(a_dense_in_depth));
            source.define("B_DENSE_IN_DEPTH", u8::from(b_dense_in_depth));
            source.define(&format!("TERM_{term:?}").to_uppercase(), 1);
            define_products(&mut source, dtype);
            include_kernel!(source, "linalg/gemm.c", Lines, GemmPlan);
        }
        Spec::SmallGemm { dtype, side, items } => {
            source.define("SIDE", side);
            source.define("ITEMS", items);
            define_products(&mut source, dtype);
            include_kernel!(source, "linalg/gemm_small.c", Lines, SmallGemmPlan);
        }
        Spec::DeepGemm { dtype, patches: [down, across], is_symmetric } => {
            source.define("DOWN", down);
            source.define("ACROSS", across);
            source.define("IS_SYMMETRIC", u8::from(is_symmetric));
            define_products(&mut source, dtype);
            include_kernel!(source, "linalg/gemm_deep.c", Lines, GemmPlan);
        }
        Spec::Banded { input, dtype } => {
            source.define("input_t", input);
            source.define("value_t", dtype);
            source.define("ITEMS", BANDED_ITEMS);
            include_kernel!(source, "linalg/banded.c", BandedPlan);
        }
        #[cfg(feature = "fft")]
        Spec::Correlate { dtype, across } => {
            source.define("ACROSS", across);
            define_products(&mut source, dtype);
            include_kernel!(source, "signal/correlate.c", CorrelationPlan);
        }
        Spec::Addresses => include_kernel!(source, "linalg/addresses.c", Lines, AddressPlan),
        Spec::Ordering { kernel, word, is_float } => ordering(&mut source, kernel, word, is_float),
        Spec::Put { word, place } => {
            source.define("value_t", c_type(word));
            source.define("place_t", place);
            source.define("ITEMS", super::spec::PUT_ITEMS);
            include_kernel!(source, "indexing/put.c", PutPlan);
        }
        Spec::Scatter { dtype, place } => {
            source.define("value_t", dtype);
            source.define("place_t", place);
            source.define("CHUNK", Scatter::CHUNK);
            include_kernel!(source, "indexing/scatter.c", ScatterPlan);
        }
        Spec::Compact { word } => {
            source.define("word_t", c_type(word));
            source.define("TILE", CountTrue::TILE);
            include_kernel!(source, "indexing/compact.c", CompactPlan);
        }
        Spec::Join { word_bytes, parts } => join(&mut source, word_bytes, parts),
        #[cfg(all(feature = "cuda", feature = "linalg"))]
        Spec::Pivots => include_kernel!(source, "linalg/pivots.c", PivotsPlan),
        #[cfg(feature = "linalg")]
        Spec::Small(ref kernel) => small(&mut source, kernel),
    }
    source.0
}

#[cfg(feature = "linalg")]
fn small(source: &mut Source, small: &super::spec::Small) {
    use super::spec::SmallKernel::*;
    source.define("output_t", small.dtype);
    source.define("value_t", small.working);
    source.define("ROWS", small.rows);
    source.define("COLUMNS", small.columns);
    source.define("SIDES", small.sides);
    source.define("SPACE", small.space);
    source.define("TEAM", small.team);
    include_kernel!(source, "linalg/small/team.h", Lines, SmallPlan);
    if matches!(small.kernel, Qr | Svd) {
        include_kernel!(source, "linalg/small/householder.h");
    }
    if matches!(small.kernel, Eigh | Svd) {
        include_kernel!(source, "linalg/small/jacobi.h");
    }
    match small.kernel {
        Eliminate => include_kernel!(source, "linalg/small/eliminate.c"),
        Cholesky => include_kernel!(source, "linalg/small/cholesky.c"),
        Qr => include_kernel!(source, "linalg/small/qr.c"),
        Eigh => include_kernel!(source, "linalg/small/eigh.c"),
        Svd => include_kernel!(source, "linalg/small/svd.c"),
    }
}

fn ordering(source: &mut Source, kernel: Ordering, word: DType, is_float: bool) {
    source.define("word_t", word);
    source.define("IS_FLOAT", u8::from(is_float));
    include_kernel!(source, "ordering/keys.h", KeyOrder);
    match kernel {
        Ordering::SortShort { items } => {
            source.define("ITEMS", items);
            include_kernel!(source, "ordering/sort_short.c", SortShortPlan);
        }
        Ordering::SortLong { indices, by_threshold } => {
            source.define("ITEMS", radix_items(word));
            source.define("WITH_INDICES", u8::from(indices.is_some()));
            source.define("index_t", indices.unwrap_or(DType::U32));
            source.define("BY_THRESHOLD", u8::from(by_threshold));
            include_kernel!(source, "ordering/sort_long.c", SortLongPlan);
        }
        Ordering::Tournament => {
            source.define("SLOTS", TOURNAMENT_SLOTS);
            include_kernel!(source, "ordering/tournament.c", TournamentPlan);
        }
        Ordering::Select => include_kernel!(source, "ordering/select.c", SelectPlan),
        Ordering::Search { is_long } => {
            source.define("IS_LONG", u8::from(is_long));
            source.define("SAMPLES", SEARCH_SAMPLES);
            include_kernel!(source, "ordering/search.c", SearchPlan);
        }
    }
}

/// The type that moves this many bytes at once.
pub(super) fn word_type(bytes: usize) -> &'static str {
    ["u8", "u16", "u32", "uint2", "uint4"][bytes.ilog2() as usize]
}

fn join(source: &mut Source, word_bytes: usize, parts: usize) {
    let (mut parameters, mut cases) = (String::new(), String::new());
    for part in 0..parts {
        parameters += &format!("GLOBAL const word_t *in{part}, ");
        cases += &format!("case {part}: from = in{part}; break; ");
    }
    source.define("word_t", word_type(word_bytes));
    source.define("ITEMS", join_items(word_bytes));
    source.define("PARTS", parts);
    source.define("PART_PARAMS", parameters);
    source.define("PART_CASES", cases);
    include_kernel!(source, "indexing/join.c", JoinPart, JoinPlan);
}

fn define_products(source: &mut Source, dtype: DType) {
    source.define_output(dtype);
    if dtype.is_float() {
        source.define("value_t", dtype.computed_as());
        source.define("FROM_BITS", format_args!("{}_from_bits", dtype.computed_as()));
        source.define("MULTIPLY_ADD", "fma");
    } else {
        source.define("value_t", wrapping_type(dtype));
        source.define("FROM_BITS", "(value_t)");
        source.define("MULTIPLY_ADD(a, b, c)", "((a) * (b) + (c))");
    }
}

fn fused(source: &mut Source, family: &Family, expression: &Expression) {
    let value = expression.instructions[expression.instructions.len() - 1].dtype;
    let (output, tile) = match *family {
        Family::Map { tile, .. } => (value, tile),
        Family::Tally { .. } | Family::Reduce { .. } => (value, None),
        Family::Rows(ref rows) => (expression.dtype(rows.outputs[0].0), None),
        Family::Scan { output, .. } => (output, None),
    };
    source.define("index_t", if expression.is_wide { "i64" } else { "i32" });
    source.define("RANK", expression.rank);
    source.define("ROW_RANK", expression.row_rank);
    source.define("INPUTS", expression.loads.len());
    source.define("STRIDE_SETS", expression.stride_sets);
    source.define("ZERO_STRIDES", format_args!("{:#x}UL", expression.known_strides[0]));
    source.define("UNIT_STRIDES", format_args!("{:#x}UL", expression.known_strides[1]));
    source.define("SCALARS", expression.scalars);
    source.define("OPERANDS_IN_MEMORY", u8::from(expression.has_operands_in_memory));
    source.define("PACK", expression.pack);
    source.define_output(output);
    accessors(source, expression, output, tile);
    helpers(source, expression);
    expression::define_fetch(source, expression, tile);
    if !matches!(family, Family::Reduce { .. } | Family::Rows(_)) {
        source.define("value_t", c_type(value));
        expression::define_compute(source, expression);
    }

    source.define("IS_LIGHT", u8::from(expression.is_light()));
    let lane_gap = if let Family::Reduce { lane_gap, .. } = *family { lane_gap } else { 1 };
    source.define("LANE_GAP", lane_gap);
    match *family {
        Family::Map { output_set, items, aligns_rows, .. } => {
            source.define("ALIGNS_ROWS", u8::from(aligns_rows));
            source.define("ITEMS", items);
            source.define("OUTPUT_SET", output_set);
            include_kernel!(source, "fused/map.c", MapPlan, TiledMapPlan);
        }
        Family::Reduce { along_columns, lanes, ref outputs, .. } => {
            define_lanes(source, along_columns, lanes);
            reductions::generate(source, expression, outputs);
        }
        Family::Rows(ref kernel) => {
            define_lanes(source, kernel.along_columns, kernel.lanes);
            rows::generate(source, expression, kernel);
        }
        Family::Scan { reducer, along_columns, lanes, looks_back, takes_states, .. } => {
            let is_float_sum = reducer == Reducer::Sum && value.is_float();
            let state =
                if is_float_sum { "RUNNING_SUM" } else { reductions::state_name(reducer, value) };
            define_lanes(source, along_columns, lanes);
            reductions::define_reducer(source, reducer, state, false);
            source.define("TAKES_STATES", u8::from(takes_states));
            // A thread with one lane needs more loads in flight, as many as its registers hold.
            let is_narrow = value.size() <= 4 && expression.is_light() && !takes_states;
            source.define(
                "ITEMS",
                SCAN_ITEMS
                    * if lanes > 1 {
                        1
                    } else if is_narrow {
                        8
                    } else {
                        4
                    },
            );
            source.define("LOOKS_BACK", u8::from(looks_back));
            if looks_back {
                include_kernel!(source, "fused/look_back.h");
            }
            include_kernel!(source, "fused/scan.c", ScanPlan);
        }
        Family::Tally { weights, has_edges } => {
            let words = weights.map_or(1, |dtype| if dtype.is_float() { 4 } else { 2 });
            source.define("weight_t", weights.unwrap_or(DType::U32));
            source.define("distance_t", if value.is_float() { value } else { DType::U64 });
            source.define("WORDS", words);
            // A float's bin also has its exponent.
            source.define("LOCAL_BINS", Tally::LOCAL_WORDS / (words + words / 4));
            source.define("KEPT_BITS", Tally::KEPT_BITS);
            source.define("HAS_EDGES", u8::from(has_edges));
            include_kernel!(source, "fused/tally.c", TallyPlan);
        }
    }
}

fn define_lanes(source: &mut Source, along_columns: bool, lanes: usize) {
    source.define("LANES", lanes);
    source.define("ALONG_COLUMNS", u8::from(along_columns));
    include_kernel!(source, "fused/lanes.h");
}

fn distinct(types: impl Iterator<Item = DType>) -> Vec<DType> {
    let mut distinct = Vec::new();
    for dtype in types.map(|dtype| if dtype == DType::Bool { DType::U8 } else { dtype }) {
        if !distinct.contains(&dtype) {
            distinct.push(dtype);
        }
    }
    distinct
}

/// Defines the pack and tile functions for each type that the kernel loads or stores.
fn accessors(source: &mut Source, expression: &Expression, output: DType, tile: Option<usize>) {
    include_kernel!(source, "include/access.h", Operands);
    let jumps = expression.is_gather.then_some(DType::U64);
    let types =
        distinct(expression.loads.iter().map(|load| load.dtype).chain([output]).chain(jumps));
    for &dtype in &types {
        let word = word_type(((1 << expression.pack.trailing_zeros()) * dtype.size()).min(16));
        source.line(format_args!("DEFINE_PACK({}, {word})", c_type(dtype)));
    }
    if expression.is_gather {
        include_kernel!(source, "fused/picks.h");
        types.iter().for_each(|&dtype| source.line(format_args!("DEFINE_PICK({})", c_type(dtype))));
    }
    source.define("OutputPack", format_args!("Pack_{}", c_type(output)));
    source.define("store_output", format_args!("store_{}", c_type(output)));
    if !expression.shifts.is_empty() {
        include_kernel!(source, "fused/shifts.h");
        types
            .iter()
            .for_each(|&dtype| source.line(format_args!("DEFINE_SHIFTED({})", c_type(dtype))));
    }
    source.define("HAS_FOLDS", u8::from(expression.has_folds()));
    source.define("FOLD_ROWS", if tile.is_some() && expression.has_folds() { 4 } else { 1 });
    if let Some(tile) = tile {
        source.define("TILE", tile);
        include_kernel!(source, "fused/tiles.h");
        let staged = expression.loads.iter().filter(|load| load.pattern == Pattern::Staged);
        for dtype in distinct(staged.map(|load| load.dtype)) {
            source.line(format_args!("DEFINE_TILE({})", c_type(dtype)));
        }
    }
}

/// Includes the helper functions that the program's instructions call.
fn helpers(source: &mut Source, expression: &Expression) {
    let instructions = &expression.instructions;
    let types_with_helpers = instructions.iter().filter_map(|instruction| {
        let Opcode::Apply(op, [x, _]) = instruction.opcode else { return None };
        let dtype = instructions[x.index()].dtype;
        op.device_expression(dtype)?.contains('$').then_some(dtype)
    });
    for dtype in distinct(types_with_helpers) {
        source.define("T", dtype);
        source.define("U", wrapping_type(dtype));
        if dtype.is_float() {
            include_kernel!(source, "include/float.h");
        } else {
            include_kernel!(source, "include/integer.h");
        }
        source.line("#undef T\n#undef U");
    }
    if instructions.iter().any(|instruction| matches!(instruction.opcode, Opcode::Random(_))) {
        include_kernel!(source, "include/random.h");
    }
}
