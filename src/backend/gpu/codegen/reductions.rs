//! Generates the code for a program's reductions.
//!
//! Each reduction gets its own copy of `kernels/fused/reducers.h`, in which the names end in the
//! number of its instruction. `siblings.h` then joins those of one stage into one reducer.

use super::expression::{c_type, cast, statements};
use super::spec::Expression;
use super::text::{Source, include_kernel};
use crate::base::dtype::DType;
use crate::ir::{Opcode, Reducer, Value};

/// Everything that `reducers.h` declares.
const REDUCER_NAMES: &str = "State empty push merge first_result second_result scale_for rescaled \
    state_of trace_of scale_for_squares reciprocal balanced wins Quick quick_of join quick_result \
    shortened widened";

/// A `Reduce` instruction.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub number: usize,
    /// Its place among the program's reductions.
    rank: usize,
    reducer: Reducer,
    pub operand: Value,
    /// The type in which it combines the elements.
    working: DType,
}

/// The type in which a kernel combines elements. Signed overflow is undefined in C, and unsigned sums
/// and products have the same bits.
pub(crate) fn working_type(reducer: Reducer, input: DType) -> DType {
    let wraps = matches!(reducer, Reducer::Sum | Reducer::Prod) && !input.is_float();
    if wraps { DType::U64 } else { reducer.working_type(input) }
}

/// The macro that selects a reducer's section of `kernels/fused/reducers.h`.
pub(super) fn state_name(reducer: Reducer, value: DType) -> &'static str {
    use Reducer::*;
    match reducer {
        Sum | BoundedSum => "SUM",
        Mean => "MEAN",
        Prod if value.is_float() => "FLOAT_PROD",
        Prod => "PROD",
        Norm => "NORM",
        Min | Max | NanMin | NanMax => "EXTREME",
        ArgMin | ArgMax => "ARG_EXTREME",
        Moments | NanMoments => "MOMENTS",
    }
}

pub(super) fn define_reducer(source: &mut Source, reducer: Reducer, state: &str, rescales: bool) {
    use Reducer::*;
    source.define(state, 1);
    source.define("RESCALES", u8::from(rescales));
    source.define("LARGEST", u8::from(matches!(reducer, Max | NanMax | ArgMax)));
    source.define("SKIPS_NAN", u8::from(matches!(reducer, NanMin | NanMax | NanMoments)));
    include_kernel!(source, "fused/reducers.h");
}

/// Defines the reducer of each `Reduce` instruction, and the plan that the kernel takes.
pub(super) fn define_members(source: &mut Source, expression: &Expression) -> Vec<Member> {
    let mut members = Vec::new();
    for (number, instruction) in expression.instructions.iter().enumerate() {
        let Opcode::Reduce(reducer, operand) = instruction.opcode else { continue };
        let working = working_type(reducer, expression.dtype(operand));
        let state = state_name(reducer, working);
        source.line(format_args!("typedef {} value_t{number};", c_type(working)));
        source.define("value_t", c_type(working));
        source.rename(REDUCER_NAMES, number);
        define_reducer(source, reducer, state, reducer.rescales(working));
        source.undefine(&format!("{REDUCER_NAMES} {state} value_t RESCALES LARGEST SKIPS_NAN"));
        members.push(Member { number, rank: members.len(), reducer, operand, working });
    }
    source.define("REDUCTIONS", members.len());
    source.line(super::parameters::ReducePlan::typedef());
    members
}

/// Defines a struct with a field for each value that `has_field`.
pub(super) fn define_struct(
    source: &mut Source,
    name: &str,
    expression: &Expression,
    has_field: &dyn Fn(usize) -> bool,
) {
    // C has no empty structs.
    source.line("typedef struct {\n    u8 unused;");
    for (number, own) in expression.instructions.iter().enumerate().filter(|own| has_field(own.0)) {
        source.line(format_args!("    {} v{number};", c_type(own.dtype)));
    }
    source.line(format_args!("}} {name};"));
}

/// Defines the kernel's parameters for the buffers of these values.
pub(super) fn define_outputs(source: &mut Source, expression: &Expression, outputs: &[Value]) {
    let (mut parameters, mut arguments) = (String::new(), String::new());
    for (number, &value) in outputs.iter().enumerate() {
        parameters += &format!("GLOBAL {} *out{number}, ", c_type(expression.dtype(value)));
        arguments += &format!("out{number}, ");
    }
    source.define("OUTPUT_PARAMS", parameters);
    source.define("OUTPUT_ARGS", arguments);
}

/// Ends a function that has declared the operands of `members`, by returning them as `Values`.
pub(super) fn return_operands(source: &mut Source, expression: &Expression, members: &[Member]) {
    source.line("    Values x;");
    for &Member { number, operand, working, .. } in members {
        let value = cast(expression.dtype(operand), working, &format!("v{}", operand.index()));
        source.line(format_args!("    x.of{number} = {value};"));
    }
    source.line("    return x;\n}");
}

/// Joins the reductions of one stage, and defines two functions for them. `compute` gives their
/// operands at one element, and `take_results` puts their results in a `Row`.
pub(super) fn define_stage(
    source: &mut Source,
    expression: &Expression,
    members: &[Member],
    is_in_row: &dyn Fn(usize) -> bool,
) {
    let each: String = members.iter().map(|member| format!("M({}) ", member.number)).collect();
    let rescales = |member: &Member| member.reducer.rescales(member.working);
    source.define("EACH_REDUCTION(M)", each);
    source.define("RESCALES", u8::from(members.iter().any(rescales)));
    include_kernel!(source, "fused/siblings.h");

    source.line("INLINE Values compute(const Operands *op, const Row *row, const Inputs *got, int lane) {");
    let operands: Vec<Value> = members.iter().map(|member| member.operand).collect();
    statements(source, expression, &operands, &|number| is_in_row(number).then_some("row"));
    return_operands(source, expression, members);

    source.line("INLINE void take_results(const ReducePlan *plan, State state, Values scales, Row *row) {");
    for member @ &Member { number, rank, reducer, working, .. } in members {
        let dtype = expression.instructions[number].dtype;
        let computed = if reducer.finds_position() { dtype } else { working };
        let unit = format!("1 / scales.of{number}");
        let first = format!("first_result{number}(state.of{number}, plan->count)");
        let first = if rescales(member) { format!("{first} * ({unit})") } else { first };
        source.line(format_args!("    row->v{number} = {};", cast(computed, dtype, &first)));
        if let Some(Opcode::Spread { takes_root, .. }) =
            expression.instructions.get(number + 1).map(|next| next.opcode)
        {
            let root = u8::from(takes_root);
            let second = format!("second_result{number}(state.of{number}, plan->ddof[{rank}], {root}, {unit})");
            source.line(format_args!("    row->v{} = {};", number + 1, cast(computed, dtype, &second)));
        }
    }
    source.line("}");
}

/// Generates `kernels/fused/reduce.c` for plain reductions.
pub(super) fn generate(source: &mut Source, expression: &Expression, outputs: &[Value]) {
    let members = define_members(source, expression);
    define_struct(source, "Row", expression, &|number| {
        matches!(expression.instructions[number].opcode, Opcode::Reduce(..) | Opcode::Spread { .. })
    });
    define_stage(source, expression, &members, &|_| false);
    define_outputs(source, expression, outputs);
    source.line("INLINE void store_results(OUTPUT_PARAMS index_t output, const Row *row) {");
    for (number, value) in outputs.iter().enumerate() {
        source.line(format_args!("    out{number}[output] = row->v{};", value.index()));
    }
    source.line("}");
    include_kernel!(source, "fused/reduce.c");
}
