//! Translates a program into steps for one accumulator.

use smallvec::SmallVec;

use crate::base::dtype::Scalar;
use crate::ir::{Op, Opcode, Program, Value};

pub(super) const MAX_SPILLS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Load,
    Add,
    Sub,
    /// The operand minus the accumulator.
    SubFrom,
    Mul,
    Div,
    /// The operand divided by the accumulator.
    DivInto,
    Maximum,
    Minimum,
    NanTo,
    Square,
    Cube,
    Fourth,
    Neg,
    /// Saves the accumulator to the operand, for a step that does not follow at once.
    Spill,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Input(usize),
    Scalar(usize),
    Spilled(usize),
}

pub(super) type Steps = SmallVec<[(Action, Operand); 16]>;

/// Returns `None` unless the program is arithmetic on floats of one type.
pub(super) fn translate(program: &Program) -> Option<Steps> {
    let (dtype, instructions) = (program.result_type(), &program.instructions);
    let mut places = SmallVec::<[Option<Operand>; 16]>::new();
    let (mut steps, mut held, mut spills) = (Steps::new(), None::<usize>, 0);
    for (index, instruction) in instructions.iter().enumerate() {
        let (op, operands) = match instruction.opcode {
            _ if instruction.dtype != dtype => return None,
            Opcode::Load(number) => {
                program.inputs[usize::from(number)].memory?;
                places.push(Some(Operand::Input(number.into())));
                continue;
            }
            Opcode::Scalar(number) => {
                places.push(Some(Operand::Scalar(number.into())));
                continue;
            }
            Opcode::Apply(op, operands) => (op, operands),
            _ => return None,
        };
        let [x, y] = operands.map(Value::index);
        let exponent = || {
            program.uniform_bits(operands[1]).map(|bits| Scalar::from_bits(dtype, bits).to_f64())
        };
        let [direct, reversed] = match op {
            // These multiply in the same order as `interpreter::power`.
            Op::Pow if exponent() == Some(2.0) => [Action::Square; 2],
            Op::Pow if exponent() == Some(3.0) => [Action::Cube; 2],
            Op::Pow if exponent() == Some(4.0) => [Action::Fourth; 2],
            Op::Square | Op::Mul if x == y => [Action::Square; 2],
            Op::Neg => [Action::Neg; 2],
            Op::Add => [Action::Add; 2],
            Op::Mul => [Action::Mul; 2],
            Op::Sub => [Action::Sub, Action::SubFrom],
            Op::Div => [Action::Div, Action::DivInto],
            // The order of these operands shows in NaN and the sign of zero, and the other order is rare.
            _ if held == Some(y) => return None,
            Op::Maximum => [Action::Maximum; 2],
            Op::Minimum => [Action::Minimum; 2],
            Op::NanTo => [Action::NanTo; 2],
            _ => return None,
        };
        let is_unary =
            matches!(direct, Action::Square | Action::Cube | Action::Fourth | Action::Neg);
        if let Some(held) = held {
            let mut later =
                instructions[index + 1..].iter().flat_map(|later| later.opcode.operands());
            let is_needed =
                (x == y && x == held && !is_unary) || later.any(|value| value.index() == held);
            if is_needed {
                places[held] = Some(Operand::Spilled(spills));
                steps.push((Action::Spill, Operand::Spilled(spills)));
                spills += 1;
            }
        }
        let (action, other) = if held == Some(y) { (reversed, x) } else { (direct, y) };
        if held != Some(x) && held != Some(y) {
            steps.push((Action::Load, places[x]?));
        }
        steps.push((action, if is_unary { Operand::Spilled(0) } else { places[other]? }));
        places.push(None);
        held = Some(index);
    }
    (held == Some(instructions.len() - 1) && spills <= MAX_SPILLS).then_some(steps)
}
