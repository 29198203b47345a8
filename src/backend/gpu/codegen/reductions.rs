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

/// An instruction that reduces.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub number: usize,
    /// Its place among the program's reductions.
    rank: usize,
    pub reducer: Reducer,
    pub operand: Value,
    /// The type in which it combines the elements.
    pub working: DType,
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
        SumOfPowers => "SUM_OF_POWERS",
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

impl Member {
    /// Defines the reducer of the instruction with this number. With `is_centred`, the operand of
    /// moments must have a mean near 0.
    pub fn define(
        source: &mut Source,
        expression: &Expression,
        number: usize,
        is_centred: bool,
    ) -> Self {
        let (Opcode::Reduce(reducer, operand) | Opcode::Fold { reducer, of: operand, .. }) =
            expression.instructions[number].opcode
        else {
            unreachable!("only those instructions reduce")
        };
        let working = reducer.wrapping_type(expression.dtype(operand));
        let state = match state_name(reducer, working) {
            "MOMENTS" if is_centred => "CENTRED_MOMENTS",
            state => state,
        };
        source.line(format_args!("typedef {} value_t{number};", c_type(working)));
        source.define("value_t", c_type(working));
        source.rename(REDUCER_NAMES, number);
        define_reducer(source, reducer, state, reducer.rescales(working));
        source.undefine(&format!("{REDUCER_NAMES} {state} value_t RESCALES LARGEST SKIPS_NAN"));
        Self { number, rank: 0, reducer, operand, working }
    }

    pub fn rescales(&self) -> bool {
        self.reducer.rescales(self.working)
    }

    /// The C expression for the operand, in the working type.
    pub fn widened(&self, expression: &Expression) -> String {
        cast(expression.dtype(self.operand), self.working, &format!("v{}", self.operand.index()))
    }

    /// The C expression for a result, in the instruction's type.
    pub fn narrowed(&self, expression: &Expression, result: &str) -> String {
        let dtype = expression.instructions[self.number].dtype;
        cast(if self.reducer.finds_position() { dtype } else { self.working }, dtype, result)
    }
}

/// Defines the reducer of each `Reduce` instruction, and the plan that the kernel takes.
pub(super) fn define_members(
    source: &mut Source,
    expression: &Expression,
    is_centred: bool,
) -> Vec<Member> {
    let mut members = Vec::new();
    for (number, instruction) in expression.instructions.iter().enumerate() {
        if let Opcode::Reduce(..) = instruction.opcode {
            members.push(Member {
                rank: members.len(),
                ..Member::define(source, expression, number, is_centred)
            });
        }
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
    for member in members {
        source.line(format_args!("    x.of{} = {};", member.number, member.widened(expression)));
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
    source.define("EACH_REDUCTION(M)", each);
    source.define("RESCALES", u8::from(members.iter().any(Member::rescales)));
    include_kernel!(source, "fused/siblings.h");

    source.line(
        "INLINE Values compute(const Operands *op, const Row *row, const Inputs *got, int lane) {",
    );
    let operands: Vec<Value> = members.iter().map(|member| member.operand).collect();
    statements(source, expression, &operands, &|number| is_in_row(number).then_some("row"));
    return_operands(source, expression, members);

    source.line(
        "INLINE void take_results(const ReducePlan *plan, State state, Values scales, Row *row) {",
    );
    for member @ &Member { number, rank, .. } in members {
        let unit = format!("1 / scales.of{number}");
        let first = format!("first_result{number}(state.of{number}, plan->count)");
        let first = if member.rescales() { format!("{first} * ({unit})") } else { first };
        source.line(format_args!("    row->v{number} = {};", member.narrowed(expression, &first)));
        if let Some(Opcode::Spread { takes_root, .. }) =
            expression.instructions.get(number + 1).map(|next| next.opcode)
        {
            let root = u8::from(takes_root);
            let second = format!(
                "second_result{number}(state.of{number}, plan->count, plan->ddof[{rank}], {root}, {unit})"
            );
            source.line(format_args!(
                "    row->v{} = {};",
                number + 1,
                member.narrowed(expression, &second)
            ));
        }
    }
    source.line("}");
}

/// Generates `kernels/fused/reduce.c` for plain reductions.
pub(super) fn generate(source: &mut Source, expression: &Expression, outputs: &[Value]) {
    let members = define_members(source, expression, false);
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
