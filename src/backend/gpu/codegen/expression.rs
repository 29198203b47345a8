//! Generates the part of a fused kernel that depends on the program.
//!
//! The result is two C functions, which the templates in `kernels/fused/` call. `fetch` loads a
//! *pack* (a short vector of adjacent elements) from every input. `compute` evaluates the program
//! for one *lane* (one element) of those packs. Keeping the two apart lets a template issue several
//! loads before it waits for any of them.

use super::folds;
use super::shifts::ShiftedElement;
use super::spec::{Expression, Load, Pattern};
use super::text::Source;
use crate::base::dtype::DType;
use crate::ir::{Instruction, Opcode, Value};

/// The name of a type in kernel source. A `bool` is stored as a `u8`.
pub(super) fn c_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "u8",
        DType::ComplexF32 => "float2",
        DType::ComplexF64 => "double2",
        _ => dtype.name(),
    }
}

/// An unsigned type that C does not promote to a signed one.
pub(super) fn wrapping_type(dtype: DType) -> DType {
    if dtype.size() == 8 { DType::U64 } else { DType::U32 }
}

pub(super) fn define_fetch(source: &mut Source, expression: &Expression, tile: Option<usize>) {
    define_customs(source, &expression.instructions);
    source.line("#line 1 \"expression\"");
    let loads = || expression.loads.iter().enumerate();
    let in_memory = || loads().filter(|(_, load)| load.pattern.reads_memory());
    let parameter = |(number, load): (usize, &Load)| {
        format!("GLOBAL const {} *in{number}, ", c_type(load.dtype))
    };
    source.define("INPUT_PARAMS", in_memory().map(parameter).collect::<String>());
    source.define(
        "INPUT_ARGS",
        in_memory().map(|(number, _)| format!("in{number}, ")).collect::<String>(),
    );
    if let Some(tile) = tile.filter(|_| !expression.has_folds()) {
        stage_inputs(source, expression, tile);
    }

    // C has no empty structs.
    source.line("typedef struct {\n    u8 unused;");
    for (number, load) in loads().filter(|(_, load)| load.depth.is_none()) {
        let is_pack = is_pack(expression, number);
        source.line(format_args!(
            "    {}{} in{number};",
            if is_pack { "Pack_" } else { "" },
            c_type(load.dtype)
        ));
    }
    folds::declare_results(source, expression);
    source.line("} Inputs;");
    folds::generate(source, expression);

    source.line("INLINE Inputs fetch(INPUT_PARAMS const Operands *op, Position at, int count, LOCAL u8 *tiles) {");
    source.line("    Inputs got;");
    // A gather loads its indices first, since the other loads need them.
    let indices = loads().next_back().filter(|_| expression.is_gather);
    let others = loads().take(expression.loads.len() - usize::from(expression.is_gather));
    for (number, _) in indices.into_iter().chain(others).filter(|(_, load)| load.depth.is_none()) {
        let is_staged = expression.loads[number].pattern == Pattern::Staged;
        match ShiftedElement::of(expression, number).filter(|_| !is_staged) {
            None => {
                source.line(format_args!("    got.in{number} = {};", fetched(expression, number)))
            }
            Some(element) => element.fetch(source, expression, number),
        }
    }
    source
        .line("    if (FOLD_ROWS == 1) fetch_folds(INPUT_ARGS op, at, 1, MIN(count, PACK), &got);");
    source.line("    return got;\n}");
}

pub(super) fn define_compute(source: &mut Source, expression: &Expression) {
    let result = Value::new(expression.instructions.len() - 1);
    source.line("INLINE value_t compute(const Operands *op, const Inputs *got, int lane) {");
    statements(source, expression, &[result], &|_| None);
    source.line(format_args!("    return v{};\n}}", result.index()));
}

/// Declares a variable for each of `wanted` and for what they depend on. `held_in` names the struct
/// from which to take a value, if it need not be computed. Returns which values were declared.
pub(super) fn statements(
    source: &mut Source,
    expression: &Expression,
    wanted: &[Value],
    held_in: &dyn Fn(usize) -> Option<&'static str>,
) -> Vec<bool> {
    let is_needed = needed(expression, wanted, &|number| held_in(number).is_some());
    for (number, instruction) in expression.instructions.iter().enumerate() {
        match held_in(number) {
            _ if !is_needed[number] => {}
            None => source.line(format_args!("    {}", statement(expression, number, instruction))),
            Some(holder) => source.line(format_args!(
                "    {} v{number} = {holder}->v{number};",
                c_type(instruction.dtype)
            )),
        }
    }
    is_needed
}

/// Which values it takes to compute `wanted`, without looking behind those that are known.
pub(super) fn needed(
    expression: &Expression,
    wanted: &[Value],
    is_known: &dyn Fn(usize) -> bool,
) -> Vec<bool> {
    let mut is_needed = vec![false; expression.instructions.len()];
    wanted.iter().for_each(|value| is_needed[value.index()] = true);
    for (number, instruction) in expression.instructions.iter().enumerate().rev() {
        if is_needed[number] && !is_known(number) {
            // A fold is computed when the inputs are fetched.
            let is_fold = matches!(instruction.opcode, Opcode::Fold { .. });
            instruction
                .opcode
                .operands()
                .iter()
                .filter(|_| !is_fold)
                .for_each(|value| is_needed[value.index()] = true);
        }
    }
    is_needed
}

/// Defines a C function for each use of a user's expression. The `#line` directive makes the
/// compiler's errors point into that expression.
fn define_customs(source: &mut Source, instructions: &[Instruction]) {
    for (number, &Instruction { opcode, dtype }) in instructions.iter().enumerate() {
        let Opcode::Custom(custom, [x, ..]) = opcode else { continue };
        let (operand, result) = (c_type(instructions[x.index()].dtype), c_type(dtype));
        source.line(format_args!(
            "INLINE {result} custom{number}({operand} x, {operand} y, {operand} z) {{"
        ));
        // A `bool` must be 0 or 1, whatever the user's expression returns.
        source.line(if dtype == DType::Bool { "    return 0 != (" } else { "    return (" });
        source.line(format_args!(
            "#line 1 \"your expression\"\n{}\n);\n}}",
            custom.device_expression
        ));
    }
}

/// Assigns each staged input a tile of shared memory, and defines the function that fills the
/// tiles.
fn stage_inputs(source: &mut Source, expression: &Expression, tile: usize) {
    let staged =
        || expression.loads.iter().enumerate().filter(|(_, load)| load.pattern == Pattern::Staged);
    let mut bytes = 0;
    for (number, load) in staged() {
        source.define(
            &format!("TILE{number}"),
            format_args!("(LOCAL {} *)(tiles + {bytes})", c_type(load.dtype)),
        );
        bytes += tile * (tile + 1) * load.dtype.size();
    }
    source.define("TILE_BYTES", bytes);
    source.line(
        "INLINE void stage_inputs(INPUT_PARAMS const Operands *op, Position corner, LOCAL u8 *tiles) {",
    );
    for (number, &Load { dtype, stride_set: set, .. }) in staged() {
        let dtype = c_type(dtype);
        match ShiftedElement::of(expression, number) {
            None => source.line(format_args!("    stage_{dtype}(in{number} + place(op, {number}, {set}, corner), op, {set}, corner, TILE{number});")),
            Some(element) => element.stage(source, dtype, number),
        }
    }
    source.line("}");
}

/// The C expression that loads a pack of input `number`.
fn fetched(expression: &Expression, number: usize) -> String {
    let (load, last) = (expression.loads[number], expression.loads.len() - 1);
    let (dtype, set) = (c_type(load.dtype), load.stride_set);
    let mut place = format!("place(op, {number}, {set}, at)");
    let jump = format!("(i64)op->scalars[SCALARS - INPUTS + {number}]");
    let lane_jumps = format!("lane_jumps(op, got.in{last}, {set}, {jump}, count)");
    if expression.is_gather && number != last && expression.loads[last].pattern == Pattern::Repeated
    {
        place += &format!(" + picked(op, got.in{last}) * {jump}");
    }
    match load.pattern {
        Pattern::Picked => format!("load_picked_{dtype}(in{number} + {place}, {lane_jumps})"),
        Pattern::PickedPositions => format!("picked_positions({place}, {lane_jumps})"),
        Pattern::Dense => format!("load_dense_{dtype}(in{number} + {place}, count)"),
        Pattern::Repeated => format!("in{number}[{place}]"),
        Pattern::Strided => {
            format!("load_strided_{dtype}(in{number} + {place}, LANE_STRIDE({set}), count)")
        }
        Pattern::Staged => format!("load_staged_{dtype}(TILE{number}, at)"),
        Pattern::Positions => place,
        // Telling the compiler that the low bits are zero lets it share work between the lanes.
        Pattern::AlignedPositions => format!("({place}) & -(i64)PACK"),
    }
}

/// Whether an input is fetched as a pack, and not as one value for all lanes.
fn is_pack(expression: &Expression, number: usize) -> bool {
    use Pattern::*;
    !matches!(expression.loads[number].pattern, Repeated | Positions | AlignedPositions)
        || expression.shifts.iter().any(|shift| shift.input == number)
}

/// The C expression for one lane of an input that has been fetched.
fn lane_of(expression: &Expression, number: usize) -> String {
    let load = &expression.loads[number];
    match load.pattern {
        _ if load.depth.is_some() => folds::element(number, load),
        _ if is_pack(expression, number) => format!("got->in{number}.lanes[lane]"),
        Pattern::Positions => {
            format!("got->in{number} + lane * op->strides[{}][RANK - 1]", load.stride_set)
        }
        Pattern::AlignedPositions => format!("got->in{number} | lane"),
        _ => format!("got->in{number}"),
    }
}

fn statement(expression: &Expression, number: usize, instruction: &Instruction) -> String {
    let result = c_type(instruction.dtype);
    let dtype = |value: Value| expression.instructions[value.index()].dtype;
    let name = |value: Value| format!("v{}", value.index());
    let value = match instruction.opcode {
        Opcode::Load(input) => lane_of(expression, input.into()),
        Opcode::Fold { .. } => format!("got->fold{number}[lane]"),
        Opcode::Scalar(scalar) => from_bits(instruction.dtype, &format!("op->scalars[{scalar}]")),
        Opcode::Constant(bits) => from_bits(instruction.dtype, &format!("{bits:#x}UL")),
        Opcode::Select([mask, yes, no]) => format!("{} ? {} : {}", name(mask), name(yes), name(no)),
        Opcode::Cast(x) => cast(dtype(x), instruction.dtype, &name(x)),
        Opcode::NarrowToOdd(x) => format!("narrow_to_odd({})", name(x)),
        Opcode::Bitcast(x) if matches!(dtype(x), DType::F32 | DType::F64) => {
            format!("{}_to_bits({})", dtype(x), name(x))
        }
        Opcode::Bitcast(x) => from_bits(instruction.dtype, &name(x)),
        Opcode::Pair(parts) => format!("pair_{result}({})", parts.map(name).join(", ")),
        Opcode::Part { is_imaginary, of } => {
            format!("{}.{}", name(of), if is_imaginary { 'y' } else { 'x' })
        }
        Opcode::Random(values) => format!("random_{result}({})", values.map(name).join(", ")),
        Opcode::Approximate(op, x) => {
            let body = op.approximate_expression().expect("only such rows are approximated");
            return format!("f32 v{number}; {{ f32 x = {}; v{number} = {body}; }}", name(x));
        }
        Opcode::Custom(_, values) => format!("custom{number}({})", values.map(name).join(", ")),
        Opcode::Reduce(..) | Opcode::Spread { .. } | Opcode::Repeat(_) => {
            unreachable!("a kernel's template computes values across elements")
        }
        Opcode::Apply(op, [x, y]) => {
            let operand = c_type(dtype(x));
            let body =
                op.device_expression(dtype(x)).expect("the operation's bound admits this type");
            return format!(
                "{result} v{number}; {{ typedef {operand} T; typedef {} U; T x = {}, y = {}; v{number} = ({result})({}); }}",
                wrapping_type(dtype(x)),
                name(x),
                name(y),
                body.replace('$', operand),
            );
        }
    };
    format!("{result} v{number} = {value};")
}

pub(super) fn from_bits(dtype: DType, bits: &str) -> String {
    match dtype {
        DType::F32 | DType::F64 => format!("{dtype}_from_bits(({}){bits})", dtype.bits()),
        _ if dtype.is_complex() => {
            format!("pair_{}({}, 0)", c_type(dtype), from_bits(dtype.part(), bits))
        }
        _ => format!("({}){bits}", c_type(dtype)),
    }
}

pub(super) fn cast(from: DType, to: DType, x: &str) -> String {
    if from == to {
        x.into()
    } else if to == DType::Bool {
        format!("{x} != 0")
    } else if from.is_half() || to.is_half() {
        format!("{to}_from_{from}({x})")
    } else if from.is_float() && !to.is_float() {
        format!("SATURATE({to}, {from}, {x})")
    } else {
        format!("({to}){x}")
    }
}
