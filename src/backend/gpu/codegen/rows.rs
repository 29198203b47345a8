//! Generates the stages of a row program, for `kernels/fused/rows.c`.
//!
//! A value that differs along the row is computed in the first stage that needs it, and held in a
//! register if a later stage does too. The last pass, which computes the stored elements, counts as a
//! stage without reductions.

use super::expression::{c_type, needed, statements};
use super::reductions::{
    define_members, define_outputs, define_stage, define_struct, return_operands,
};
use super::spec::{Expression, Rows};
use super::text::{Source, include_kernel};
use crate::ir::{Opcode, Value, stages_before};

/// Everything that `siblings.h`, `stage.h` and the generated code declare for each stage.
const STAGE_NAMES: &str = "State Values empty push merge merge_team merge_lanes unscaled scale_for \
    is_scaled scaled rescaled compute take_results advance run_stage";

/// The parameters of a function that computes values of one element.
const ELEMENT_PARAMS: &str =
    "const Operands *op, const Row *row, const Inputs *got, int lane, Held *held";

/// When each value that differs along the row is computed.
struct Schedule<'a> {
    expression: &'a Expression,
    is_per_row: &'a [bool],
    stages: Vec<Option<usize>>,
    is_held: Vec<bool>,
}

impl<'a> Schedule<'a> {
    /// `wanted` lists the values that each stage has to give.
    fn new(expression: &'a Expression, is_per_row: &'a [bool], wanted: &[Vec<Value>]) -> Self {
        let (mut stages, mut is_held) =
            (vec![None; is_per_row.len()], vec![false; is_per_row.len()]);
        for (stage, wanted) in wanted.iter().enumerate() {
            let is_needed = needed(expression, wanted, &|number| {
                is_per_row[number] || stages[number].is_some()
            });
            for number in
                (0..stages.len()).filter(|&number| is_needed[number] && !is_per_row[number])
            {
                is_held[number] |= *stages[number].get_or_insert(stage) < stage;
            }
        }
        Self { expression, is_per_row, stages, is_held }
    }

    /// Declares the values of one stage, and saves those that are held.
    fn compute(&self, source: &mut Source, stage: usize, wanted: &[Value]) {
        statements(source, self.expression, wanted, &|number| match self.stages[number] {
            _ if self.is_per_row[number] => Some("row"),
            own => (own < Some(stage)).then_some("held"),
        });
        for number in (0..self.stages.len()).filter(|&number| self.is_held[number]) {
            if self.stages[number] == Some(stage) {
                source.line(format_args!("    held->v{number} = v{number};"));
            }
        }
    }
}

pub(super) fn generate(source: &mut Source, expression: &Expression, kernel: &Rows) {
    let Rows { is_per_row, outputs, .. } = kernel;
    let (members, before) = (
        define_members(source, expression, !kernel.is_single),
        stages_before(&expression.instructions),
    );
    let count = usize::from(before.iter().copied().max().unwrap_or(0));
    let of_stage = |stage: usize| -> Vec<_> {
        members.iter().copied().filter(|own| usize::from(before[own.number]) == stage + 1).collect()
    };
    let elements = (!outputs[0].1).then_some(outputs[0].0);
    let operands = |stage| of_stage(stage).iter().map(|member| member.operand).collect();
    let wanted: Vec<Vec<Value>> =
        (0..count).map(operands).chain([elements.into_iter().collect()]).collect();
    let schedule = Schedule::new(expression, is_per_row, &wanted);

    // A thread has about 256 bytes of loads in flight, and less once it holds a row's values.
    let define_batch = |source: &mut Source, stage: usize| {
        let loads = expression.instructions.iter().zip(&schedule.stages);
        let loads =
            loads.filter(|own| matches!(own.0.opcode, Opcode::Load(_)) && *own.1 == Some(stage));
        let bytes: usize = loads.map(|own| own.0.dtype.size().max(4) * kernel.lanes).sum();
        let most = if stage == 0 { 256 } else { 64 } / bytes.next_power_of_two();
        source.define("BATCH", most.clamp(1, kernel.items));
    };
    source.define("TEAM", kernel.team);
    source.define("ITEMS", kernel.items);
    source.define("IS_SINGLE", u8::from(kernel.is_single));
    source.define("STAGES", count);
    source.define(
        "EACH_STAGE(M)",
        (0..count).map(|stage| format!("M({stage}) ")).collect::<String>(),
    );
    define_struct(source, "Row", expression, &|number| is_per_row[number]);
    define_struct(source, "Held", expression, &|number| schedule.is_held[number]);
    include_kernel!(source, "fused/rows.h");

    for (stage, wanted) in wanted[..count].iter().enumerate() {
        define_batch(source, stage);
        source.rename(STAGE_NAMES, format_args!("_{stage}"));
        define_stage(source, expression, &of_stage(stage), &|number| is_per_row[number]);
        source.line(format_args!("INLINE Values advance({ELEMENT_PARAMS}) {{"));
        schedule.compute(source, stage, wanted);
        return_operands(source, expression, &of_stage(stage));
        include_kernel!(source, "fused/stage.h");
        source.undefine(&format!("{STAGE_NAMES} EACH_REDUCTION RESCALES BATCH"));
    }
    let states: String = (0..count).map(|stage| format!("State_{stage} of{stage}; ")).collect();
    source.line(format_args!("typedef union {{ {states}}} AnyState;"));
    // The terms of a fold are not values of the row, even if they are the same all along it.
    let stored: Vec<Value> = outputs.iter().map(|output| output.0).chain(wanted.concat()).collect();
    let is_used = needed(expression, &stored, &|_| false);
    let in_row: Vec<bool> =
        is_per_row.iter().zip(is_used).map(|(own, is_used)| own & is_used).collect();
    (0..=count).for_each(|stage| define_update(source, expression, &in_row, &before, stage));

    if let Some(value) = elements {
        let dtype = c_type(expression.dtype(value));
        source.line(format_args!("INLINE {dtype} compute_output({ELEMENT_PARAMS}) {{"));
        schedule.compute(source, count, &[value]);
        source.line(format_args!("    return v{};\n}}", value.index()));
    }
    define_batch(source, count);
    define_stores(source, expression, outputs);
    include_kernel!(source, "fused/rows.c");
}

/// Defines the function that computes the row's values that can be known before a stage.
fn define_update(
    source: &mut Source,
    expression: &Expression,
    is_per_row: &[bool],
    before: &[u8],
    stage: usize,
) {
    let is_due = |number: usize| {
        let opcode = expression.instructions[number].opcode;
        is_per_row[number]
            && usize::from(before[number]) == stage
            && !matches!(opcode, Opcode::Reduce(..) | Opcode::Spread { .. })
    };
    let due: Vec<Value> =
        (0..before.len()).filter(|&number| is_due(number)).map(Value::new).collect();
    source.line(format_args!(
        "INLINE void update_row_{stage}(const Operands *op, const Inputs *got, Row *row) {{\n    const int lane = 0;"
    ));
    statements(source, expression, &due, &|number| (!is_due(number)).then_some("row"));
    due.iter().for_each(|value| source.line(format_args!("    row->v{0} = v{0};", value.index())));
    source.line("}");
}

/// Defines where the outputs go. Only the first can have an element for each column.
fn define_stores(source: &mut Source, expression: &Expression, outputs: &[(Value, bool)]) {
    define_outputs(source, expression, &outputs.iter().map(|output| output.0).collect::<Vec<_>>());
    source.line(
        "INLINE void store_row(OUTPUT_PARAMS const Operands *op, Position at, const Row *row) {",
    );
    for (number, &(value, is_per_row)) in outputs.iter().enumerate() {
        let input = expression.loads.len() - outputs.len() + number;
        let set = expression.loads[input].stride_set;
        let place = format!("out{number} + place(op, {input}, {set}, at)");
        if is_per_row {
            source.line(format_args!("    *({place}) = row->v{};", value.index()));
        } else {
            source.define("OUTPUT_SET", set);
            source.define("ELEMENTS_AT(at)", place);
        }
    }
    source.line("}");
}
