//! Generates the folds of a program: short reductions that one thread computes by itself.
//!
//! A fold's result counts as an input, so `fetch` computes it for a whole pack, and every fused kernel
//! can use it. `kernels/fused/fold.h` has the loops.

use super::expression::{c_type, needed, statements};
use super::reductions::Member;
use super::source::word_type;
use super::spec::{Deep, Expression, Load, Pattern};
use super::text::{Source, include_kernel};
use crate::ir::Opcode;

/// Everything that `fold.h` declares, or takes from the generated code.
const FOLD_NAMES: &str = "Starts starts_at Quads load_quads term fold_tile retry_fold";
/// What `fold.h` takes from the reducer.
const REDUCER_NAMES: &str = "value_t State empty push merge first_result scale_for";

/// The number, the depth and the ways of each fold.
fn folds(expression: &Expression) -> impl Iterator<Item = (usize, u16, u16)> {
    expression.instructions.iter().enumerate().filter_map(|(number, own)| match own.opcode {
        Opcode::Fold { depth, ways, .. } => Some((number, depth, ways)),
        _ => None,
    })
}

/// Adds the results to the fields of `Inputs`.
pub(super) fn declare_results(source: &mut Source, expression: &Expression) {
    for (number, ..) in folds(expression) {
        let dtype = c_type(expression.instructions[number].dtype);
        source.line(format_args!("    {dtype} fold{number}[PACK];"));
    }
}

/// The C expression for element `k` of an input of a fold.
pub(super) fn element(number: usize, load: &Load) -> String {
    let Deep { stride, is_aligned } = load.depth.expect("a fold reads it");
    let distance =
        stride.map_or("k".into(), |scalar| format!("k * (index_t)op->scalars[{scalar}]"));
    match (load.pattern, is_aligned) {
        (pattern, _) if !pattern.reads_memory() => format!("starts.in{number} + {distance}"),
        (_, false) => format!("starts.in{number}[{distance}]"),
        (Pattern::Dense, true) => format!(
            "quads && starts.is_whole ? quads->in{number}.of[way + starts.lane] : starts.in{number}[k + starts.lane]"
        ),
        (_, true) => format!("quads ? quads->in{number}.of[way] : starts.in{number}[k]"),
    }
}

/// Defines `Quads`, which has four adjacent elements of each aligned input, each loaded at once. A pack
/// of windows takes the next three too, with one more load if that stays within the input.
fn define_quads(source: &mut Source, inputs: &[(usize, Load)]) {
    let aligned =
        || inputs.iter().filter(|input| input.1.depth.is_some_and(|depth| depth.is_aligned));
    let (mut fields, mut loads) = (String::new(), String::new());
    for &(number, Load { dtype, pattern, .. }) in aligned() {
        let (dtype, bytes) = (c_type(dtype), 4 * dtype.size());
        let (word, words) = (word_type(bytes.min(16)), bytes.div_ceil(16));
        fields += &format!("union {{ {dtype} of[8]; {word} words[{}]; }} in{number}; ", 2 * words);
        let load = |at| {
            format!(
                "quads.in{number}.words[{at}] = ((GLOBAL const {word} *)(starts.in{number} + k))[{at}]; "
            )
        };
        let [first, next] =
            [0..words, words..2 * words].map(|words| words.map(load).collect::<String>());
        loads += &match pattern {
            Pattern::Dense => format!(
                "    if (starts.is_whole) {{ {first}if (has_next) {{ {next}}} else \
                 UNROLLED for (int at = 4; at < 7; at++) quads.in{number}.of[at] = starts.in{number}[k + at]; }}\n"
            ),
            _ => format!("    {first}\n"),
        };
    }
    source.line(format_args!("typedef struct {{ u8 unused; {fields}}} Quads;"));
    source.line("INLINE Quads load_quads(Starts starts, int k, int has_next) {\n    Quads quads;");
    source.line(format_args!("{loads}    return quads;\n}}"));
}

/// Defines `Starts`, which has the address of the first element in each of these inputs.
fn define_starts(source: &mut Source, inputs: &[(usize, Load)]) {
    source.line("typedef struct {\n    int lane, is_whole;");
    for (number, load) in inputs {
        let pointer = format!("GLOBAL const {} *", c_type(load.dtype));
        let field = if load.pattern.reads_memory() { &pointer } else { "u64 " };
        source.line(format_args!("    {field}in{number};"));
    }
    source.line("} Starts;");
    source.line("INLINE Starts starts_at(INPUT_PARAMS const Operands *op, Position at, int row, int lane, int is_whole) {");
    source.line("    Starts starts;\n    starts.lane = lane, starts.is_whole = is_whole;\n    at.axis[MAX(RANK - 2, 0)] += row;");
    for &(number, Load { pattern, stride_set: set, depth, .. }) in inputs {
        let base = if pattern.reads_memory() { format!("in{number} + ") } else { String::new() };
        // Aligned windows keep the start of the pack, and `element` adds the lane.
        let is_packed = pattern == Pattern::Dense && depth.is_some_and(|depth| depth.is_aligned);
        let lane = if is_packed { "0" } else { "lane" };
        let start = format!("{base}place(op, {number}, {set}, at) + {lane} * LANE_STRIDE({set})");
        source.line(format_args!("    starts.in{number} = {start};"));
    }
    source.line("    return starts;\n}");
}

/// Defines `fetch_folds`, which computes every fold for `count` lanes in each of some `rows`.
pub(super) fn generate(source: &mut Source, expression: &Expression) {
    let mut calls = String::new();
    for (number, depth, ways) in folds(expression) {
        let member = Member::define(source, expression, number, false);
        let is_needed = needed(expression, &[member.operand], &|_| false);
        let inputs = expression.instructions.iter().zip(is_needed).filter_map(|own| {
            match (own.0.opcode, own.1) {
                (Opcode::Load(input), true) => {
                    Some((usize::from(input), expression.loads[usize::from(input)]))
                }
                _ => None,
            }
        });
        let inputs: Vec<(usize, Load)> = inputs.collect();
        source.rename(FOLD_NAMES, number);
        source.rename(REDUCER_NAMES, number);
        source.define("DEPTH", depth);
        define_starts(source, &inputs);
        define_quads(source, &inputs);
        source.line("INLINE value_t term(const Operands *op, Starts starts, const Quads *quads, int k, int way) {");
        statements(source, expression, &[member.operand], &|_| None);
        source.line(format_args!("    return {};\n}}", member.widened(expression)));

        let is_shared = inputs.iter().all(|input| input.1.pattern == Pattern::Repeated);
        source.define("FOLD_LANES", if is_shared { "1" } else { "PACK" });
        source.define("result_t", if member.reducer.finds_position() { "i64" } else { "value_t" });
        source.define("FOLD_SCALE", format_args!("SCALE_UP_{}", member.working));
        source.define("LEVELS", (ways / 4).max(1).ilog2());
        source.define("WAYS", ways);
        source.define("RESCALES", u8::from(member.rescales()));
        source.define(
            "KEEP(got, lane, x)",
            format_args!("(got).fold{number}[lane] = {}", member.narrowed(expression, "(x)")),
        );
        include_kernel!(source, "fused/fold.h");
        source.undefine(&format!("{FOLD_NAMES} {REDUCER_NAMES} result_t FOLD_LANES FOLD_SCALE LEVELS DEPTH WAYS RESCALES KEEP"));

        let call = |count| format!("fold_tile{number}(INPUT_ARGS op, at, rows, {count}, got);");
        // Windows share their loads only if the compiler knows that the lanes are neighbours.
        if expression.pack > 1 && inputs.iter().any(|input| input.1.pattern == Pattern::Dense) {
            calls += &format!("    if (count == PACK) {} else\n", call("PACK, 1"));
        }
        calls += &format!("    {}\n", call("count, 0"));
    }
    source.line("INLINE void fetch_folds(INPUT_PARAMS const Operands *op, Position at, int rows, int count, Inputs *got) {");
    source.line(format_args!("{calls}}}"));
}
