//! Values of a program with arithmetic operators, so that a long formula reads like one.

use std::cell::RefCell;
use std::ops;

use crate::base::dtype::{DType, Scalar};
use crate::ir::op::Op;
use crate::ir::program::{Instruction, Opcode, Program, Value};

pub(super) struct Builder {
    pub program: Program,
    /// The number of the formula's first instruction.
    start: usize,
    dtype: DType,
}

impl Builder {
    /// The formula's constants get the type of `operand`.
    pub fn new(program: Program, operand: Value) -> Self {
        Self { start: program.instructions.len(), dtype: program.dtype(operand), program }
    }

    /// Appends an instruction, unless the formula has it already.
    fn push(&mut self, opcode: Opcode, dtype: DType) -> Value {
        let own = &self.program.instructions[self.start..];
        let known = own.iter().position(|own| own == &Instruction { opcode, dtype });
        known.map_or_else(|| self.program.push(opcode, dtype), |at| Value::new(self.start + at))
    }
}

/// A real number, or the result of a comparison.
#[derive(Clone, Copy)]
pub(super) struct Real<'a> {
    builder: &'a RefCell<Builder>,
    pub value: Value,
}

/// A value of the formula, or a constant.
pub(super) trait Term<'a> {
    fn beside(self, other: Real<'a>) -> Real<'a>;
}

impl<'a> Term<'a> for Real<'a> {
    fn beside(self, _other: Self) -> Self {
        self
    }
}

impl<'a> Term<'a> for f64 {
    fn beside(self, other: Real<'a>) -> Real<'a> {
        other.constant(self)
    }
}

macro_rules! methods {
    ($($unary:ident $Unary:ident),+; $($binary:ident $Binary:ident),+) => {
        $(pub fn $unary(self) -> Self { self.apply(Op::$Unary, self) })+
        $(pub fn $binary(self, other: impl Term<'a>) -> Self { self.apply(Op::$Binary, other.beside(self)) })+
    };
}

impl<'a> Real<'a> {
    pub fn new(builder: &'a RefCell<Builder>, value: Value) -> Self {
        Self { builder, value }
    }

    #[inline(never)]
    pub fn constant(self, value: f64) -> Self {
        let builder = &mut *self.builder.borrow_mut();
        let Scalar { dtype, bits, .. } = Scalar::float(builder.dtype, value);
        Self { value: builder.push(Opcode::Constant(bits), dtype), ..self }
    }

    /// `single` in a formula of `f32`, and `double` in one of `f64`.
    pub fn by_type(self, single: f64, double: f64) -> Self {
        let is_single = self.builder.borrow().dtype == DType::F32;
        self.constant(if is_single { single } else { double })
    }

    #[inline(never)]
    fn apply(self, op: Op, other: Self) -> Self {
        let builder = &mut *self.builder.borrow_mut();
        let dtype = op.result_type(builder.program.dtype(self.value));
        Self { value: builder.push(Opcode::Apply(op, [self.value, other.value]), dtype), ..self }
    }

    /// `yes` where this comparison holds, and `no` elsewhere.
    #[inline(never)]
    pub fn select(self, yes: impl Term<'a>, no: impl Term<'a>) -> Self {
        let operands = [self, yes.beside(self), no.beside(self)].map(|own| own.value);
        let builder = &mut *self.builder.borrow_mut();
        Self { value: builder.push(Opcode::Select(operands), builder.dtype), ..self }
    }

    methods! {
        abs Abs, sqrt Sqrt, exp Exp, exp2 Exp2, expm1 Expm1, log Log, log1p Log1p, sin Sin, cos Cos,
        tan Tan, sinh Sinh, cosh Cosh, asinh Asinh, is_inf IsInf;
        max Maximum, min Minimum, hypot Hypot, atan2 Atan2, copysign Copysign, below Less,
        above Greater, equals Equal
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $Op:ident),+) => {$(
        impl<'a, R: Term<'a>> ops::$Trait<R> for Real<'a> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.apply(Op::$Op, other.beside(self))
            }
        }
    )+};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::Neg, self)
    }
}
