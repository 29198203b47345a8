//! Complex numbers in a program.
//!
//! Back ends only load, store, split and pair complex elements. Every operation on them is expanded here
//! into real instructions, so it has one formula on all devices, and fuses as real arithmetic does.
//!
//! `formula` lets those expansions be written with operators, and `functions` has them.

mod formula;
mod functions;

use std::cell::RefCell;

use self::formula::{Builder, Real};
use self::functions::Complex;
use super::op::Op;
use super::program::{Instruction, Opcode, Program, Value};
use crate::base::dtype::{DType, Scalar};

/// Whole powers up to this one are multiplied out, as in NumPy.
const MAX_MULTIPLIED_POWER: f64 = 100.0;

/// An operation that only complex numbers have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ComplexOp {
    /// A complex number from its two parts.
    Pair,
    Re,
    Im,
    Conj,
    Modulus,
    Arg,
}

impl Program {
    pub fn pair(&mut self, re: Value, im: Value) -> Value {
        self.push(Opcode::Pair([re, im]), self.dtype(re).complex())
    }

    /// The real and the imaginary part. A number that the program has just paired is not split again.
    pub(super) fn parts(&mut self, z: Value) -> [Value; 2] {
        if let Opcode::Pair(parts) = self.instructions[z.index()].opcode {
            return parts;
        }
        [false, true].map(|is_imaginary| {
            let (opcode, dtype) = (Opcode::Part { is_imaginary, of: z }, self.dtype(z).part());
            let known =
                self.instructions.iter().position(|own| own == &Instruction { opcode, dtype });
            known.map(Value::new).unwrap_or_else(|| self.push(opcode, dtype))
        })
    }

    /// Makes a value the latest instruction, which a program's result has to be.
    fn latest(&mut self, value: Value) -> Value {
        if value == self.result() {
            value
        } else {
            self.push(Opcode::Cast(value), self.dtype(value))
        }
    }

    /// A unary operation passes its operand twice.
    pub fn complex(&mut self, op: ComplexOp, x: Value, y: Value) -> Value {
        if op == ComplexOp::Pair {
            return self.pair(x, y);
        }
        let [re, im] = self.parts(x);
        match op {
            ComplexOp::Re => self.latest(re),
            ComplexOp::Im => self.latest(im),
            ComplexOp::Modulus => self.binary(Op::Hypot, re, im),
            ComplexOp::Arg => self.binary(Op::Atan2, im, re),
            _ => {
                let im = self.unary(Op::Neg, im);
                self.pair(re, im)
            }
        }
    }

    /// Converts to or from a complex type. A real type gets the real part, as in NumPy.
    pub(super) fn cast_complex(&mut self, x: Value, to: DType) -> Value {
        if !self.dtype(x).is_complex() {
            let (re, im) = (self.cast(x, to.part()), self.constant(Scalar::zero(to.part())));
            return self.pair(re, im);
        }
        let parts = self.parts(x);
        if to.is_complex() || to == DType::Bool {
            let [re, im] = parts.map(|part| self.cast(part, to.part()));
            return if to.is_complex() { self.pair(re, im) } else { self.binary(Op::Or, re, im) };
        }
        let converted = self.cast(parts[0], to);
        self.latest(converted)
    }

    /// Applies an operation from the table to complex operands.
    pub(super) fn binary_complex(&mut self, op: Op, z: Value, w: Value) -> Value {
        let ([a, b], [c, d]) = (self.parts(z), self.parts(w));
        let joined_by = match op {
            Op::Equal | Op::IsFinite => Op::And,
            Op::NotEqual | Op::IsNan | Op::IsInf => Op::Or,
            _ => return self.expand([z, w], &|[z, w]| functions::apply(op, z, w)),
        };
        let [re, im] = [self.binary(op, a, c), self.binary(op, b, d)];
        self.binary(joined_by, re, im)
    }

    /// Multiplies out the power, if the exponent is a small whole number. That is exact where the general
    /// formula is not, so that `i` squared is -1.
    pub fn whole_power(&mut self, z: Value, exponent: Scalar) -> Option<Value> {
        let [re, im] = exponent.parts().map(Scalar::to_f64);
        (im == 0.0 && re.fract() == 0.0 && re.abs() <= MAX_MULTIPLIED_POWER)
            .then(|| self.expand([z, z], &|[z, _]| z.whole_power(re as i32)))
    }

    fn expand(
        &mut self,
        operands: [Value; 2],
        formula: &dyn for<'a> Fn([Complex<'a>; 2]) -> Complex<'a>,
    ) -> Value {
        let parts = operands.map(|z| self.parts(z));
        let builder =
            RefCell::new(Builder::new(std::mem::replace(self, Self::new(&[])), parts[0][0]));
        let Complex(re, im) = formula(parts.map(|parts| {
            let [re, im] = parts.map(|value| Real::new(&builder, value));
            Complex(re, im)
        }));
        let parts = [re.value, im.value];
        *self = builder.into_inner().program;
        self.pair(parts[0], parts[1])
    }
}
