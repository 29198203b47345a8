//! Vectorised loops for the functions that the table computes by a call into the maths library.
//!
//! The `formulas` cover only ordinary arguments, and the few other elements are then computed again by
//! the table's own loop. So special values need no thought in a formula, and a result still depends on
//! nothing but its arguments.

use std::slice;

use super::formulas::{self, by_type, is_single};
use super::loops::table_loop;
use super::math::FloatMath;
use super::simd::to_vector_loop;
use crate::base::dtype::DType;
use crate::ir::{Loop, LoopArgs, Op};

/// The loop of an operation: the quick one if it has one, and else the table's. A processor without
/// fused multiply-add has none, because the maths library is faster there.
pub(crate) fn loop_for_op(op: Op, dtype: DType) -> Loop {
    match dtype {
        DType::F32 => quick_loop::<f32>(op),
        DType::F64 => quick_loop::<f64>(op),
        _ => None,
    }
    .unwrap_or_else(|| table_loop(op, dtype))
}

fn quick_loop<T: FloatMath>(op: Op) -> Option<Loop> {
    // The table's own loop is vectorised too, and gives the same bits. So it takes a whole block that
    // has an unusual argument.
    macro_rules! shortcut {
        ($Op:ident, $function:ident if $is_covered:expr) => {
            to_vector_loop::<T, T, _>(#[inline(always)] |call, result| {
                if all(call.operand(0), $is_covered) {
                    call.unary(result, #[inline(always)] |x: T| x.$function());
                } else {
                    // SAFETY: the call has the types of this operation, and `result` is its result.
                    unsafe { table_loop(Op::$Op, T::DTYPE)(&LoopArgs { result: result.as_mut_ptr().cast(), ..*call }) };
                }
            })
        };
    }
    macro_rules! loops {
        ($($Op:ident $(if $applies:expr)? => $arity:ident $function:ident($($x:ident),+),)+) => {
            match op {
                $(Op::$Op $(if const { $applies })? => to_vector_loop::<T, T, _>(#[inline(always)] |call, result| {
                    call.$arity::<T, _>(result, #[inline(always)] |$($x),+| formulas::$function($($x),+));
                    // SAFETY: the loop has just written every result.
                    let results = unsafe { slice::from_raw_parts_mut(result.as_mut_ptr().cast::<T>(), result.len()) };
                    if !all(results, T::is_finite) {
                        mend(call, results, Op::$Op);
                    }
                }),)+
                Op::Exp => shortcut!(Exp, normal_exp if |x: T| x.abs() < by_type(86.0, 707.0)),
                Op::Log => shortcut!(Log, normal_log if T::is_positive_normal),
                _ => None,
            }
        };
    }
    loops! {
        Exp2 => unary exp2(x),
        Expm1 => unary expm1(x),
        Log2 => unary log2(x),
        Log10 => unary log10(x),
        Cbrt => unary cbrt(x),
        Sin => unary sin(x),
        Cos => unary cos(x),
        Tan => unary tan(x),
        Asin => unary asin(x),
        Acos => unary acos(x),
        Atan => unary atan(x),
        Sinh => unary sinh(x),
        Cosh => unary cosh(x),
        Asinh => unary asinh(x),
        Acosh => unary acosh(x),
        Atanh => unary atanh(x),
        Erf => unary erf(x),
        Erfc => unary erfc(x),
        Gelu => unary gelu(x),
        Lgamma if is_single::<T>() => unary lgamma(x),
        Atan2 => binary atan2(x, y),
        Hypot => binary hypot(x, y),
        Rem => binary rem(x, y),
        Remainder => binary remainder(x, y),
        FloorDivide => binary floor_divide(x, y),
        Pow if is_single::<T>() => binary pow(x, y),
    }
}

/// Does not stop early, so that it vectorises.
#[inline(always)]
fn all<T: Copy>(elements: &[T], test: impl Fn(T) -> bool) -> bool {
    elements.iter().fold(true, |all, &x| all & test(x))
}

/// Computes each result that is not finite again, by the table's loop.
#[inline(never)]
fn mend<T: FloatMath>(call: &LoopArgs, results: &mut [T], op: Op) {
    let exact = table_loop(op, T::DTYPE);
    for (at, result) in results.iter_mut().enumerate().filter(|(_, x)| !x.is_finite()) {
        let operands = call.operands.map(|operand| operand.wrapping_add(at * size_of::<T>()));
        // SAFETY: this is one element of the call, which has the types of this operation.
        unsafe { exact(&LoopArgs { len: 1, operands, result: std::ptr::from_mut(result).cast() }) };
    }
}
