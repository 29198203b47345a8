//! A straight-line program that computes one element from the same element of each input.
//!
//! A program is a list of instructions in static single assignment form: each instruction gives one
//! value, and refers to earlier values by their numbers. For example, `(x + 1).exp()` is:
//!
//! ```text
//! 0: Load(0)
//! 1: Scalar(0)
//! 2: Apply(Add, [0, 1])
//! 3: Apply(Exp, [2, 2])
//! ```
//!
//! The host interprets the list, and a GPU back end generates C source from it.

use smallvec::SmallVec;

use super::custom::Custom;
use super::op::Op;
use super::reduction::Reducer;
use super::shift::Shift;
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::{Dims, Layout};

/// Where a buffer starts: a host pointer, or a GPU back end's handle.
///
/// Only the back end that made the address knows which kind it is. An address does not keep its
/// buffer alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address(pub *mut u8);

// SAFETY: an address is plain data. Each use is an `unsafe` call with its own conditions.
unsafe impl Send for Address {}
// SAFETY: a shared reference gives access only to the address, not to the memory behind it.
unsafe impl Sync for Address {}

/// The result of an instruction, by the instruction's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(u16);

impl Value {
    pub fn new(index: usize) -> Self {
        Self(index as u16)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// What an instruction does. Only casts, loads, selections and reductions ever see a 16-bit float.
/// Only loads, pairs, parts, repeats and a user's operations ever see a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Opcode {
    /// Reads the input with this number.
    Load(u16),
    /// The scalar with this number. It is a kernel parameter, so a new value needs no
    /// recompilation.
    Scalar(u16),
    /// A constant with these bits, which is compiled into the kernel.
    Constant(u64),
    /// An operation from the table. A unary operation passes its operand twice.
    Apply(Op, [Value; 2]),
    /// The fast-math version of an operation, on one `f32`.
    Approximate(Op, Value),
    /// A user's operation. If it has fewer than three operands, they are repeated to fill the
    /// array.
    Custom(&'static Custom, [Value; 3]),
    /// The second value where the first is true, else the third.
    Select([Value; 3]),
    /// Rust's `as`. A 16-bit float is only ever cast to or from `f32`.
    Cast(Value),
    /// `f64` to `f32`, on the way to a 16-bit float: see `narrow_to_odd`.
    NarrowToOdd(Value),
    /// The same bits as another type of that size.
    Bitcast(Value),
    /// The complex number with this real and imaginary part.
    Pair([Value; 2]),
    /// One part of a complex number.
    Part { is_imaginary: bool, of: Value },
    /// Random bits, `u32` or `u64`, from a position, a key and a stream number.
    Random([Value; 3]),
    /// The first output of a reduction over each row. See `rows.rs`.
    Reduce(Reducer, Value),
    /// A reduction's second output, such as the variance. It follows the `Reduce`, and its operands are that
    /// instruction, the elements and `ddof`.
    Spread { takes_root: bool, of: [Value; 3] },
    /// A short reduction that one thread computes by itself, for each element of the program. Its
    /// operand has one more axis, the [`Depth`], and the order is that of so many `ways`.
    Fold { reducer: Reducer, of: Value, depth: u16, ways: u16 },
    /// A row's value, repeated for each element. Only the host's interpreter needs this spelled out.
    Repeat(Value),
}

/// The operands of an opcode, borrowed in the same way as the opcode is.
macro_rules! operands {
    ($opcode:expr, $none:expr, $one:path) => {
        match $opcode {
            Self::Load(_) | Self::Scalar(_) | Self::Constant(_) => $none,
            Self::Apply(_, values) | Self::Pair(values) => values,
            Self::Select(values)
            | Self::Random(values)
            | Self::Custom(_, values)
            | Self::Spread { of: values, .. } => values,
            Self::Cast(value)
            | Self::NarrowToOdd(value)
            | Self::Bitcast(value)
            | Self::Approximate(_, value)
            | Self::Reduce(_, value)
            | Self::Fold { of: value, .. }
            | Self::Part { of: value, .. }
            | Self::Repeat(value) => $one(value),
        }
    };
}

impl Opcode {
    pub fn operands(&self) -> &[Value] {
        operands!(self, &[], std::slice::from_ref)
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        operands!(self, &mut [], std::slice::from_mut)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub opcode: Opcode,
    /// The type of the result.
    pub dtype: DType,
}

/// Elements that a program reads. The layout has the program's shape.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// If this is `None`, each element is its own storage position, as a `u64`. Ranges and random
    /// numbers are computed from that position, so a view of them works like a view of a buffer.
    pub memory: Option<Address>,
    pub dtype: DType,
    pub layout: Layout,
}

/// The axis along which a fold reads an input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth {
    pub input: usize,
    pub extent: usize,
    pub stride: isize,
}

/// A list of instructions, with the inputs and scalars that they read. The last instruction gives
/// the program's result.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub shape: Dims,
    pub instructions: Vec<Instruction>,
    pub inputs: Vec<Input>,
    pub scalars: SmallVec<[u64; 4]>,
    pub shifts: Vec<Shift>,
    pub depths: Vec<Depth>,
}

impl Program {
    pub fn new(shape: &[usize]) -> Self {
        Self {
            shape: Dims::from_slice(shape),
            instructions: Vec::with_capacity(16),
            inputs: Vec::new(),
            scalars: SmallVec::new(),
            shifts: Vec::new(),
            depths: Vec::new(),
        }
    }

    /// A program that only loads the elements of one buffer.
    pub fn reading(memory: Address, dtype: DType, layout: &Layout) -> Self {
        let mut program = Self::new(layout.shape());
        program.load(memory, dtype, layout.clone());
        program
    }

    pub fn result(&self) -> Value {
        Value(self.instructions.len() as u16 - 1)
    }

    pub fn result_type(&self) -> DType {
        self.dtype(self.result())
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.instructions[value.index()].dtype
    }

    /// The bits of a value that is a scalar or a constant, or such a 16-bit float that was widened.
    pub fn uniform_bits(&self, value: Value) -> Option<u64> {
        match self.instructions[value.index()].opcode {
            Opcode::Scalar(number) => Some(self.scalars[usize::from(number)]),
            Opcode::Constant(bits) => Some(bits),
            Opcode::Cast(half) if self.dtype(half).is_half() => {
                Some(Scalar::from_bits(self.dtype(half), self.uniform_bits(half)?).widened().bits)
            }
            _ => None,
        }
    }

    /// The same program with its result converted.
    pub fn cast_to(mut self, dtype: DType) -> Self {
        self.cast_result(dtype);
        self
    }

    pub fn cast_result(&mut self, dtype: DType) {
        self.cast(self.result(), dtype);
    }

    /// The names of the distinct operations, in order of first use, for profiles and
    /// `STRIDA_EXPLAIN`.
    pub fn operation_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for instruction in &self.instructions {
            let name = match instruction.opcode {
                Opcode::Apply(op, _) | Opcode::Approximate(op, _) => op.name(),
                Opcode::Custom(..) => "apply",
                Opcode::Select(_) => "select",
                Opcode::Cast(_) => "cast",
                Opcode::Random(_) => "random",
                _ => continue,
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    pub fn input_strides(&self) -> SmallVec<[&[isize]; 8]> {
        self.inputs.iter().map(|input| input.layout.strides()).collect()
    }

    pub fn push(&mut self, opcode: Opcode, dtype: DType) -> Value {
        self.instructions.push(Instruction { opcode, dtype });
        self.result()
    }

    /// Whether each input has one element for each of the program's, where its layout says.
    pub fn reads_in_order(&self) -> bool {
        self.shifts.is_empty() && self.depths.is_empty()
    }

    pub fn depth_of(&self, input: usize) -> Option<&Depth> {
        self.depths.iter().find(|depth| depth.input == input)
    }

    /// If the layout has one more axis than the program, that is the depth of a fold.
    fn read(&mut self, mut input: Input) -> Value {
        let rank = self.shape.len();
        if input.layout.rank() > rank {
            let (extent, stride) = (input.layout.shape()[rank], input.layout.strides()[rank]);
            self.depths.push(Depth { input: self.inputs.len(), extent, stride });
            input.layout = input.layout.select_axes(0..rank);
        }
        let value = self.push(Opcode::Load(self.inputs.len() as u16), input.dtype);
        self.inputs.push(input);
        value
    }

    pub fn load(&mut self, memory: Address, dtype: DType, layout: Layout) -> Value {
        self.read(Input { memory: Some(memory), dtype, layout })
    }

    pub fn positions(&mut self, layout: Layout) -> Value {
        self.read(Input { memory: None, dtype: DType::U64, layout })
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Value {
        if scalar.dtype.is_complex() {
            let [re, im] = scalar.parts().map(|part| self.scalar(part));
            return self.pair(re, im);
        }
        self.scalars.push(scalar.bits);
        self.push(Opcode::Scalar(self.scalars.len() as u16 - 1), scalar.dtype)
    }

    pub fn constant(&mut self, constant: Scalar) -> Value {
        self.push(Opcode::Constant(constant.bits), constant.dtype)
    }

    pub fn unary(&mut self, op: Op, x: Value) -> Value {
        self.binary(op, x, x)
    }

    /// Appends a binary operation. 16-bit floats are widened to `f32`, and the result is rounded
    /// back immediately. That is done here for every back end, so a fused program rounds exactly as
    /// separate operations would.
    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        let dtype = self.dtype(x);
        if dtype.is_complex() {
            return self.binary_complex(op, x, y);
        }
        let wide = dtype.computed_as();
        let wide_x = self.cast(x, wide);
        let wide_y = if y == x { wide_x } else { self.cast(y, wide) };
        let result = self.push(Opcode::Apply(op, [wide_x, wide_y]), op.result_type(wide));
        self.cast(result, op.result_type(dtype))
    }

    pub fn approximate(&mut self, op: Op, x: Value) -> Value {
        let wide = self.cast(x, DType::F32);
        let result = self.push(Opcode::Approximate(op, wide), DType::F32);
        self.cast(result, self.dtype(x))
    }

    pub fn custom(&mut self, custom: &'static Custom, operands: &[Value], result: DType) -> Value {
        self.push(
            Opcode::Custom(custom, std::array::from_fn(|at| operands[at % operands.len()])),
            result,
        )
    }

    /// Applies `op` to `x` and a kernel parameter.
    pub fn with_scalar(&mut self, op: Op, x: Value, y: Scalar) -> Value {
        let y = self.scalar(y);
        self.binary(op, x, y)
    }

    /// Applies `op` to `x` and a constant of its type with these bits.
    pub fn with_bits(&mut self, op: Op, x: Value, bits: u64) -> Value {
        let y = self.constant(Scalar::from_bits(self.dtype(x), bits));
        self.binary(op, x, y)
    }

    /// Applies `op` to the float `x` and a constant.
    pub fn with_float(&mut self, op: Op, x: Value, y: f64) -> Value {
        self.with_bits(op, x, Scalar::float(self.dtype(x), y).bits)
    }

    pub fn select(&mut self, mask: Value, if_true: Value, if_false: Value) -> Value {
        if self.dtype(if_true).is_complex() {
            let (yes, no) = (self.parts(if_true), self.parts(if_false));
            let [re, im] = [0, 1].map(|part| self.select(mask, yes[part], no[part]));
            return self.pair(re, im);
        }
        self.push(Opcode::Select([mask, if_true, if_false]), self.dtype(if_true))
    }

    #[inline]
    pub fn cast(&mut self, x: Value, to: DType) -> Value {
        if self.dtype(x) == to { x } else { self.convert(x, to) }
    }

    fn convert(&mut self, x: Value, to: DType) -> Value {
        let from = self.dtype(x);
        if from.is_complex() || to.is_complex() {
            return self.cast_complex(x, to);
        }
        let x = if from == DType::F64 && to.is_half() {
            self.push(Opcode::NarrowToOdd(x), DType::F32)
        } else if to == DType::BF16 && !from.is_float() && from.size() >= 4 {
            self.integer_to_odd(x)
        } else if (from.is_half() || to.is_half()) && from != DType::F32 && to != DType::F32 {
            self.push(Opcode::Cast(x), DType::F32)
        } else {
            x
        };
        self.push(Opcode::Cast(x), to)
    }

    /// Like `narrow_to_odd`, for a 32-bit or 64-bit integer on its way to `bf16`. A cast to `f16`
    /// does not need this, because `f16` overflows before `f32` loses a bit.
    fn integer_to_odd(&mut self, x: Value) -> Value {
        let nearest = self.cast(x, DType::F32);
        let back = self.cast(nearest, self.dtype(x));
        let is_negative = self.with_float(Op::Less, nearest, 0.0);
        let [is_below, is_above] = [Op::Less, Op::Greater].map(|op| self.binary(op, back, x));
        let is_too_far = self.select(is_negative, is_below, is_above);
        let is_inexact = self.binary(Op::NotEqual, back, x);
        let [too_far, inexact] = [is_too_far, is_inexact].map(|flag| self.cast(flag, DType::U32));
        let bits = self.bitcast(nearest, DType::U32);
        let truncated = self.binary(Op::Sub, bits, too_far);
        let odd = self.binary(Op::Or, truncated, inexact);
        self.bitcast(odd, DType::F32)
    }

    pub fn bitcast(&mut self, x: Value, to: DType) -> Value {
        self.push(Opcode::Bitcast(x), to)
    }
}
