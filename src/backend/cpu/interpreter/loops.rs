//! One vectorised loop for each instruction and type.

use std::mem::MaybeUninit;
use std::slice;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::math::{FloatMath, IntegerMath};
use super::power::power;
use super::quick::loop_for_op;
use super::simd::to_loop;
use crate::base::dtype::{DType, Element, Float, narrow_to_odd, with_types};
use crate::ir::{Loop, LoopArgs, Op, Opcode, PhiloxKey, Word, elementwise_table, philox};

impl LoopArgs {
    #[inline(always)]
    pub(super) fn operand<T>(&self, number: usize) -> &[T] {
        // SAFETY: a loop is only given a call with `len` elements of its own types at each address.
        unsafe { slice::from_raw_parts(self.operands[number].cast(), self.len) }
    }

    /// This and `binary` index their slices, because `zip` would be compiled again for each pair of
    /// types.
    #[inline(always)]
    pub(super) fn unary<T: Element, U>(&self, result: &mut [MaybeUninit<U>], f: impl Fn(T) -> U) {
        let x = &self.operand(0)[..result.len()];
        for at in 0..result.len() {
            result[at].write(f(x[at]));
        }
    }

    #[inline(always)]
    pub(super) fn binary<T: Element, U>(
        &self,
        result: &mut [MaybeUninit<U>],
        f: impl Fn(T, T) -> U,
    ) {
        let (x, y) = (&self.operand(0)[..result.len()], &self.operand(1)[..result.len()]);
        for at in 0..result.len() {
            result[at].write(f(x[at], y[at]));
        }
    }
}

/// The vectorised loop of a function of one element.
#[inline(always)]
fn unary_loop<T: Element, U>(f: impl Fn(T) -> U + Copy) -> Loop {
    to_loop::<true, T, _, _>(
        #[inline(always)]
        move |call, result| call.unary(result, f),
    )
}

macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_types!(if $dtype == DType::Bool { DType::U8 } else { $dtype }, $T => $body;
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64)
    };
}

macro_rules! with_word {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_types!($dtype.bits(), $T => $body; U8 u8, U16 u16, U32 u32, U64 u64)
    };
}

pub(crate) use with_word;

/// Whether wider vectors can speed up `op`. They cannot where each element is a call into the maths
/// library, an integer division or a mere copy, so such a loop is compiled only once. So are the loops
/// of the rarer narrow integers, of which even the narrowest vector holds many.
const fn vectorises(op: Op, dtype: DType) -> bool {
    use Op::*;
    match op {
        Cbrt | Exp2 | Expm1 | Log2 | Log10 | Erf | Erfc | Lgamma | Hypot | Pow | Rem
        | Remainder | FloorDivide | Gelu => false,
        Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Asinh | Acosh | Atanh => false,
        Div | Floor | Ceil | Trunc | Round | IsNan | IsInf | IsFinite => {
            matches!(dtype, DType::F32 | DType::F64)
        }
        _ => !matches!(dtype, DType::I8 | DType::U16 | DType::I16),
    }
}

/// Whether `op` gives the same bits for signed and unsigned integers, which can then share a loop.
const fn ignores_sign(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Neg | Square | And | Or | Xor | Equal | NotEqual | NextBits)
        || matches!(op, Floor | Ceil | Trunc | Round | IsNan | IsInf | IsFinite)
}

macro_rules! define_loops {
    ($(
        $(#[$doc:meta])*
        $Op:ident: $exposure:ident $name:ident $args:tt -> $Out:ident, $Bound:ident {
            $(float: $float_host:expr, $float_device:literal;)?
            $(int: $int_host:expr, $int_device:literal;)?
        }
    )+) => {
        #[allow(clippy::useless_conversion, reason = "one body serves both `f32` and `f64`")]
        pub(super) fn table_loop(op: Op, dtype: DType) -> Loop {
            match op {
                $(
                    $(Op::$Op if dtype.is_float() => {
                        with_types!(dtype, T => define_loops!(@loop $Op, T, $args, $float_host); F32 f32, F64 f64)
                    })?
                    $(Op::$Op if !dtype.is_float() => {
                        if const { ignores_sign(Op::$Op) } {
                            with_word!(dtype, T => define_loops!(@loop $Op, T, $args, $int_host))
                        } else {
                            with_integer!(dtype, T => define_loops!(@loop $Op, T, $args, $int_host))
                        }
                    })?
                )+
                _ => unreachable!("{} does not take {dtype}", op.name()),
            }
        }
    };
    (@loop $Op:ident, $T:ident, ($x:ident), $body:expr) => {
        to_loop::<{ vectorises(Op::$Op, $T::DTYPE) }, $T, _, _>(
            #[inline(always)] |call, result| call.unary(result, #[inline(always)] |$x: $T| $body)
        )
    };
    (@loop $Op:ident, $T:ident, ($x:ident, $y:ident), $body:expr) => {
        to_loop::<{ vectorises(Op::$Op, $T::DTYPE) }, $T, _, _>(
            #[inline(always)] |call, result| call.binary(result, #[inline(always)] |$x: $T, $y: $T| $body)
        )
    };
}

elementwise_table!(define_loops);

pub(crate) fn cast_loop(from: DType, to: DType) -> Loop {
    macro_rules! convert {
        ($T:ty, $U:ty) => {
            unary_loop(|x: $T| x as $U)
        };
    }
    // The test is constant, so no loop is compiled for a pair that cannot occur.
    macro_rules! resize {
        ($T:ty, $U:ty, $applies:tt) => {
            if const { size_of::<$T>() $applies size_of::<$U>() } { convert!($T, $U) } else { unreachable!() }
        };
    }
    match (from, to) {
        (DType::F16, _) => |call| {
            // SAFETY: the result is writable, and zeros are valid floats.
            call.operand::<f16>(0).convert_to_f32_slice(unsafe { zeroed_result(call) });
        },
        (_, DType::F16) => |call| {
            // SAFETY: as above.
            unsafe { zeroed_result::<f16>(call) }.convert_from_f32_slice(call.operand(0));
        },
        (DType::BF16, _) => unary_loop(|bits: u16| f32::from_bits(u32::from(bits) << 16)),
        (_, DType::BF16) => unary_loop(bf16::from_f32),
        (_, DType::Bool) => {
            if from.is_float() {
                with_types!(from, T => unary_loop(|x: T| x != 0.0); F32 f32, F64 f64)
            } else {
                with_word!(from, T => unary_loop(|x: T| x != 0))
            }
        }
        (DType::F32 | DType::F64, DType::F32 | DType::F64) => {
            with_types!(from, T => with_types!(to, U => convert!(T, U); F32 f32, F64 f64); F32 f32, F64 f64)
        }
        // `as` would convert one element at a time, whatever the instruction set.
        (DType::F32 | DType::F64, _) => with_types!(from, T => with_integer!(to, U => {
            unary_loop(#[inline(always)] |x: T| {
                let (is_above, is_within) = (x >= U::MAX as T, (x > U::MIN as T) & (x < U::MAX as T));
                let inside = if is_within { x } else if x < 0.0 { U::MIN as T } else { 0.0 };
                // SAFETY: `inside` is within the range of `U`, whose smallest value is exact as a float.
                if is_above { U::MAX } else { unsafe { inside.to_int_unchecked() } }
            })
        }); F32 f32, F64 f64),
        (_, DType::F32) => with_integer!(from, T => convert!(T, f32)),
        (_, DType::F64) => with_integer!(from, T => convert!(T, f64)),
        // Between integers, the target's sign changes no bit.
        _ if to.size() == from.size() => copy_loop(to),
        // Nor does the source's sign, unless it is extended.
        _ if to.size() < from.size() || !from.is_signed_integer() => {
            with_word!(from, T => with_word!(to, U => resize!(T, U, !=)))
        }
        _ => with_types!(from, T => with_word!(to, U => resize!(T, U, <)); I8 i8, I16 i16, I32 i32),
    }
}

fn copy_loop(dtype: DType) -> Loop {
    with_word!(dtype, T => to_loop::<false, T, _, _>(|call, result| call.unary(result, |x: T| x)))
}

/// `half` converts with the processor's instructions, but only into initialised slices.
///
/// # Safety
///
/// The call's result must be of `T`, and not be used otherwise meanwhile.
unsafe fn zeroed_result<'a, T: bytemuck::Zeroable>(call: &LoopArgs) -> &'a mut [T] {
    // SAFETY: the result has `len` elements of `T`, for which zero bits are valid.
    unsafe {
        call.result.cast::<T>().write_bytes(0, call.len);
        slice::from_raw_parts_mut(call.result.cast(), call.len)
    }
}

#[inline(always)]
fn select<T: Element + Word>(call: &LoopArgs, result: &mut [MaybeUninit<T>]) {
    let mask = &call.operand::<u8>(0)[..result.len()];
    let (yes, no) = (&call.operand::<T>(1)[..result.len()], &call.operand::<T>(2)[..result.len()]);
    for at in 0..result.len() {
        // With `if`, the compiler would choose between the two addresses, one element at a time.
        let all_bits = T::truncating(u64::from(mask[at] != 0).wrapping_neg());
        result[at].write(no[at] ^ ((yes[at] ^ no[at]) & all_bits));
    }
}

fn part_loop<T: Element, const PART: usize>() -> Loop {
    to_loop::<true, T, _, _>(
        #[inline(always)]
        |call, result| {
            let numbers = &call.operand::<[T; 2]>(0)[..result.len()];
            for at in 0..result.len() {
                result[at].write(numbers[at][PART]);
            }
        },
    )
}

/// A block of the generator holds `WORDS` words, and neighbouring positions share it.
fn random_loop<T, const WORDS: u64>(word: impl Fn([u32; 4], usize) -> T + Copy) -> Loop {
    to_loop::<true, u64, _, _>(
        #[inline(always)]
        move |call, result| {
            let stream = PhiloxKey { key: call.operand(1)[0], number: call.operand(2)[0] };
            let (mut held, mut block) = (u64::MAX, [0; 4]);
            for (slot, &position) in result.iter_mut().zip(call.operand::<u64>(0)) {
                if held != position / WORDS {
                    held = position / WORDS;
                    block = philox(held, stream);
                }
                slot.write(word(block, (position % WORDS) as usize));
            }
        },
    )
}

/// The loop of a user's function, which is inlined into it.
pub(crate) fn custom_loop<T: Element, U, const N: usize, F: Fn([T; N]) -> U + Copy>(
    function: F,
) -> Loop {
    to_loop::<true, T, _, _>(
        #[inline(always)]
        move |call, result| {
            let operands: [&[T]; N] =
                std::array::from_fn(|number| &call.operand(number)[..result.len()]);
            for (index, slot) in result.iter_mut().enumerate() {
                slot.write(function(std::array::from_fn(|number| operands[number][index])));
            }
        },
    )
}

/// The loop of an instruction that computes: one with operands, the first of type `operand`.
pub(super) fn loop_for(opcode: Opcode, operand: DType, result: DType) -> Loop {
    match opcode {
        Opcode::Apply(op, _) | Opcode::Approximate(op, _) => loop_for_op(op, operand),
        Opcode::Custom(custom, _) => custom.host_loop,
        Opcode::Select(_) => with_word!(result, T => to_loop::<true, T, _, _>(select::<T>)),
        Opcode::Cast(_) => cast_loop(operand, result),
        Opcode::NarrowToOdd(_) => unary_loop(narrow_to_odd),
        Opcode::Pair(_) => with_types!(operand, T => to_loop::<true, T, _, _>(
            #[inline(always)] |call, result| call.binary(result, |re: T, im| [re, im])
        ); F32 f32, F64 f64),
        Opcode::Part { is_imaginary: false, .. } => {
            with_types!(result, T => part_loop::<T, 0>(); F32 f32, F64 f64)
        }
        Opcode::Part { .. } => with_types!(result, T => part_loop::<T, 1>(); F32 f32, F64 f64),
        Opcode::Bitcast(_) => copy_loop(result),
        Opcode::Random(_) if result == DType::U32 => random_loop::<u32, 4>(|block, at| block[at]),
        Opcode::Random(_) => random_loop::<u64, 2>(|block, at| {
            u64::from(block[2 * at]) | u64::from(block[2 * at + 1]) << 32
        }),
        _ => unreachable!("only element-wise instructions have loops"),
    }
}
