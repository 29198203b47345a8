//! Vectorised versions of the functions that the table computes by a call into the maths library.
//!
//! Each formula here has no branch, and covers only ordinary arguments. For any other it gives NaN or
//! an infinity, and those few elements are then computed again by the table's own loop. So special
//! values need no thought here, and a result still depends on nothing but its arguments.

use std::f64::consts::{
    FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E, LOG10_2, LOG10_E, SQRT_2,
};
use std::mem::MaybeUninit;
use std::slice;

use super::loops::table_loop;
use super::math::{FloatMath, polynomial};
use super::power::is_small_power;
use super::simd::{to_vector_loop, with_narrow_simd};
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
    macro_rules! loops {
        ($($Op:ident $(if $applies:expr)? => $arity:ident $function:ident($($x:ident),+),)+) => {
            match op {
                $(Op::$Op $(if const { $applies })? => to_vector_loop::<T, T, _>(#[inline(always)] |call, result| {
                    call.$arity::<T, _>(result, #[inline(always)] |$($x),+| $function($($x),+));
                    mend::<T>(call, result, Op::$Op);
                }),)+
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

/// Computes each result that is not finite again, by the table's loop.
#[inline(never)]
fn mend<T: FloatMath>(call: &LoopArgs, results: &mut [MaybeUninit<T>], op: Op) {
    // SAFETY: the quick loop has just written every result.
    let results =
        unsafe { slice::from_raw_parts_mut(results.as_mut_ptr().cast::<T>(), results.len()) };
    if with_narrow_simd(
        #[inline(always)]
        || results.iter().fold(true, |all, x| all & x.is_finite()),
    ) {
        return;
    }
    let exact = table_loop(op, T::DTYPE);
    for (at, result) in results.iter_mut().enumerate().filter(|(_, x)| !x.is_finite()) {
        let operands = call.operands.map(|operand| operand.wrapping_add(at * size_of::<T>()));
        // SAFETY: this is one element of the call, which has the types of this operation.
        unsafe { exact(&LoopArgs { len: 1, operands, result: std::ptr::from_mut(result).cast() }) };
    }
}

const fn is_single<T>() -> bool {
    size_of::<T>() == 4
}

/// `single` for `f32`, and `double` for `f64`.
#[inline(always)]
fn by_type<T: FloatMath>(single: f64, double: f64) -> T {
    T::of(if is_single::<T>() { single } else { double })
}

#[inline(always)]
fn only_if<T: FloatMath>(is_covered: bool, result: T) -> T {
    if is_covered { result } else { T::nan() }
}

/// Evaluates a power series with as many of its terms as the type needs.
macro_rules! series {
    ($x:expr, $single:literal or $double:literal terms of $terms:ident $arguments:tt) => {
        match is_single::<T>() {
            true => polynomial($x, const { $terms::<$single> $arguments }),
            false => polynomial($x, const { $terms::<$double> $arguments }),
        }
    };
}

/// `-1 / first!`, `1 / (first + 2)!` and so on.
const fn sine_terms<const N: usize>(first: usize) -> [f64; N] {
    let (mut terms, mut k) = ([if first == 2 { -0.5 } else { -1.0 / 6.0 }; N], 1);
    while k < N {
        terms[k] = -terms[k - 1] / ((first + 2 * k - 1) * (first + 2 * k)) as f64;
        k += 1;
    }
    terms
}

/// `-1 / 3`, `1 / 5` and so on. Term `k` is also divided by `k!` for the error function.
const fn odd_terms<const N: usize>(is_erf: bool) -> [f64; N] {
    let (mut terms, mut k, mut factor) = ([0.0; N], 1, 1.0);
    while k <= N {
        factor /= if is_erf { -(k as f64) } else { -1.0 };
        terms[k - 1] = factor / (2 * k + 1) as f64;
        k += 1;
    }
    terms
}

#[inline(always)]
fn exp2<T: FloatMath>(x: T) -> T {
    let whole = x.nearest_whole();
    let power = ((x - whole) * T::of(LN_2)).bounded_expm1() + T::one();
    only_if(x.abs() < by_type(126.0, 1022.0), power * whole.two_to())
}

#[inline(always)]
fn expm1<T: FloatMath>(x: T) -> T {
    only_if(x <= T::of(64.0), x.bounded_expm1().copysign(x))
}

#[inline(always)]
fn positive_log<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_log();
    exponent.mul_add(T::of(LN_2), of_mantissa)
}

#[inline(always)]
fn log2<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_log();
    only_if(x > T::zero() && x.is_finite(), of_mantissa.mul_add(T::of(LOG2_E), exponent))
}

#[inline(always)]
fn log10<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_log();
    let log = exponent.mul_add(T::of(LOG10_2), of_mantissa * T::of(LOG10_E));
    // A power of ten must give its exponent exactly.
    let is_clear = (log - log.nearest_whole()).abs() >= log.abs() * T::epsilon() * T::of(4.0);
    only_if(x > T::zero() && x.is_finite() && is_clear, log)
}

#[inline(always)]
fn cbrt<T: FloatMath>(x: T) -> T {
    let root = (positive_log(x.abs()) / T::of(3.0)).vector_exp().copysign(x);
    // One step of Newton's method, on an exact residual, makes the root of a cube exact.
    let square = root * root;
    let residual = (-square).mul_add(root, x) - root.mul_add(root, -square) * root;
    let is_ordinary = x.abs() > by_type(1e-25, 1e-250) && x.abs() < by_type(1e37, 1e307);
    if x.is_zero() { x } else { only_if(is_ordinary, root + residual / (square * T::of(3.0))) }
}

/// Returns the sine and the cosine of what is left of `x` after whole quarter turns, and their number.
#[inline(always)]
fn in_quadrant<T: FloatMath>(x: T) -> [T; 3] {
    // Pi / 2 is subtracted in three parts, each the rounding error of those before.
    let turns = (x * T::of(FRAC_2_PI)).nearest_whole();
    let rest = turns.mul_add(-T::of(FRAC_PI_2), x);
    let rest = turns.mul_add(by_type(4.371_139e-8, -6.123_233_995_736_766e-17), rest);
    let rest = turns.mul_add(by_type(1.715_124_5e-15, 1.497_384_904_859_169_8e-33), rest);
    let rest = only_if(x.abs() < by_type(1e5, 1e9), rest);
    let square = rest * rest;
    let sine = (square * rest).mul_add(series!(square, 4 or 8 terms of sine_terms(3)), rest);
    let cosine = square.mul_add(series!(square, 5 or 8 terms of sine_terms(2)), T::one());
    [if x.is_zero() { x } else { sine }, cosine, turns]
}

/// The sine of `x` plus this many quarter turns.
#[inline(always)]
fn shifted_sine<T: FloatMath>(x: T, quarters: f64) -> T {
    let [sine, cosine, turns] = in_quadrant(x);
    let turns = turns + T::of(quarters);
    let size = if turns.has_bit(0) { cosine } else { sine };
    if turns.has_bit(1) { -size } else { size }
}

#[inline(always)]
fn sin<T: FloatMath>(x: T) -> T {
    shifted_sine(x, 0.0)
}

#[inline(always)]
fn cos<T: FloatMath>(x: T) -> T {
    shifted_sine(x, 1.0)
}

#[inline(always)]
fn tan<T: FloatMath>(x: T) -> T {
    let [sine, cosine, turns] = in_quadrant(x);
    let (above, below) = if turns.has_bit(0) { (-cosine, sine) } else { (sine, cosine) };
    above / below
}

/// The angle is measured from the nearest multiple of 45 degrees, where the series converges quickly.
#[inline(always)]
fn atan2<T: FloatMath>(y: T, x: T) -> T {
    let (up, along, limit) = (y.abs(), x.abs(), T::of(SQRT_2 - 1.0));
    let (eighths, above, below) = match (up <= along * limit, along <= up * limit) {
        (true, _) => (T::zero(), up, along),
        (_, true) => (T::of(2.0), -along, up),
        _ => (T::one(), up - along, up + along),
    };
    let ratio = above / below;
    let square = ratio * ratio;
    let rest = (square * ratio).mul_add(series!(square, 8 or 19 terms of odd_terms(false)), ratio);
    let (eighths, rest) =
        if x.is_sign_negative() { (T::of(4.0) - eighths, -rest) } else { (eighths, rest) };
    let rest = eighths.mul_add(by_type(-4.371_139e-8 / 2.0, 6.123_233_995_736_766e-17 / 2.0), rest);
    only_if(is_ordinary(up + along), eighths.mul_add(T::of(FRAC_PI_2 / 2.0), rest).copysign(y))
}

/// Whether a positive number is finite, and so far from subnormal that it has lost no digits.
#[inline(always)]
fn is_ordinary<T: FloatMath>(x: T) -> bool {
    x >= T::min_positive_value() / T::epsilon() && x.is_finite()
}

#[inline(always)]
fn atan<T: FloatMath>(x: T) -> T {
    atan2(x, T::one())
}

#[inline(always)]
fn asin<T: FloatMath>(x: T) -> T {
    atan2(x, x.mul_add(-x, T::one()).sqrt())
}

#[inline(always)]
fn acos<T: FloatMath>(x: T) -> T {
    atan2(x.mul_add(-x, T::one()).sqrt(), x)
}

#[inline(always)]
fn sinh<T: FloatMath>(x: T) -> T {
    let growth = expm1(x.abs());
    ((growth + growth / (growth + T::one())) * T::of(0.5)).copysign(x)
}

#[inline(always)]
fn cosh<T: FloatMath>(x: T) -> T {
    let power = x.abs().vector_exp();
    (power + power.recip()) * T::of(0.5)
}

#[inline(always)]
fn asinh<T: FloatMath>(x: T) -> T {
    (x.abs() + x * x / (T::one() + x.mul_add(x, T::one()).sqrt())).vector_log1p().copysign(x)
}

#[inline(always)]
fn acosh<T: FloatMath>(x: T) -> T {
    let excess = x - T::one();
    only_if(x >= T::one(), (excess + excess.mul_add(excess, excess + excess).sqrt()).vector_log1p())
}

#[inline(always)]
fn atanh<T: FloatMath>(x: T) -> T {
    let log = ((x.abs() + x.abs()) / (T::one() - x.abs())).vector_log1p();
    only_if(x.abs() < T::one(), (log * T::of(0.5)).copysign(x))
}

/// `erfc(z)` for `z` from 0 on, given `z * z` as the sum of a float and its rounding error.
///
/// `erfc(z) * exp(z * z) * (z + 3)` is nearly a polynomial in `(z - 3) / (z + 3)`. The coefficients
/// are those of a Chebyshev fit for `z` up to 10.1 or 27.3, where `erfc` underflows.
#[inline(always)]
fn upper_tail<T: FloatMath>(z: T, square: T, error: T) -> T {
    #[rustfmt::skip]
    const SINGLE: [f64; 10] = [
        1.074006906, -0.8833944605, 0.5902284178, -0.3104666346, 0.1195272764, -0.02683644237,
        -0.001216917807, 0.003077569155, -0.000499675943, -0.0003340298028,
    ];
    #[rustfmt::skip]
    const DOUBLE: [f64; 23] = [
        1.0740069070883398, -0.8833944531698837, 0.5902283571041006, -0.31046726190055346,
        0.11952776128737619, -0.0268272346249335, -0.0012124166294624522, 0.0030340620078566547,
        -0.0005483096620976395, -0.00027677789850941934, 0.00010756126400259214,
        3.0398397482557782e-05, -1.746954617697305e-05, -4.749821356946932e-06,
        2.7624471754654947e-06, 9.9961194370367e-07, -4.026121016190961e-07, -2.33364576118013e-07,
        4.0160562323627874e-08, 4.8962859146095685e-08, 2.4937761649110026e-09,
        -6.436529032964784e-09, -1.631694506743905e-09,
    ];
    let z = if z > by_type(10.1, 27.3) { by_type(10.1, 27.3) } else { z };
    let inverse = (z + T::of(3.0)).recip();
    let ratio = (z + z).mul_add(inverse, -T::one());
    let scaled =
        if is_single::<T>() { polynomial(ratio, SINGLE) } else { polynomial(ratio, DOUBLE) }
            * inverse;
    scaled.mul_add(-error, scaled) * square.exp_neg_abs()
}

#[inline(always)]
fn erf<T: FloatMath>(x: T) -> T {
    let square = x * x;
    let scaled = x * T::of(FRAC_2_SQRT_PI);
    let near_zero =
        (scaled * square).mul_add(series!(square, 7 or 14 terms of odd_terms(true)), scaled);
    let far = T::one() - upper_tail(x.abs(), square, T::zero());
    (if x.abs() < T::of(0.7) { near_zero } else { far }).copysign(x)
}

#[inline(always)]
fn erfc<T: FloatMath>(x: T) -> T {
    let tail = upper_tail(x.abs(), x * x, x.mul_add(x, -(x * x)));
    only_if(
        !x.is_zero() && x.abs() < T::of(1e3),
        if x < T::zero() { T::of(2.0) - tail } else { tail },
    )
}

#[inline(always)]
fn gelu<T: FloatMath>(x: T) -> T {
    let half = x * T::of(0.5);
    let tail = upper_tail(x.abs() * T::of(FRAC_1_SQRT_2), half * x, half.mul_add(x, -(half * x)));
    // Below this, the tail is subnormal before the result is.
    only_if(
        x > by_type(-12.5, -37.0),
        if x < T::zero() { half * tail } else { half.mul_add(-tail, x).copysign(x) },
    )
}

/// Stirling's series at `x + 6`, less the logarithm of the six factors between. They cancel near 1 and 2,
/// so this works in `f64`, and leaves out results that are too close to zero even for that.
#[inline(always)]
fn lgamma<T: FloatMath>(x: T) -> T {
    const SERIES: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];
    const HALF_LOG_TAU: f64 = 0.918_938_533_204_672_7;
    let x = x.to_f64().unwrap_or(f64::NAN);
    let (far, ends) = (x + 6.0, x * (x + 5.0));
    let rest = polynomial((far * far).recip(), SERIES) / far + HALF_LOG_TAU - far;
    let result = (far - 0.5).mul_add(positive_log(far), rest)
        - positive_log(ends * (ends + 4.0) * (ends + 6.0));
    only_if(x > 0.0 && x.is_finite() && result.abs() > 2e-4, T::of(result))
}

#[inline(always)]
fn hypot<T: FloatMath>(x: T, y: T) -> T {
    let squares = x.mul_add(x, y * y);
    only_if(is_ordinary(squares) || (x.is_zero() && y.is_zero()), squares.sqrt())
}

/// The remainder is exact if the quotient is a small enough whole number. The division may have
/// rounded that up by one, which leaves a remainder of the wrong sign.
#[inline(always)]
fn rem<T: FloatMath>(x: T, y: T) -> T {
    let quotient = (x.abs() / y.abs()).trunc();
    let rest = quotient.mul_add(-y.abs(), x.abs());
    let rest = if rest < T::zero() { rest + y.abs() } else { rest };
    only_if(quotient < T::epsilon().recip(), rest.copysign(x))
}

#[inline(always)]
fn remainder<T: FloatMath>(x: T, y: T) -> T {
    rem(x, y).floored(y)
}

#[inline(always)]
fn floor_divide<T: FloatMath>(x: T, y: T) -> T {
    let truncated = rem(x, y);
    only_if(!truncated.is_nan(), x.floor_quotient(y, truncated))
}

/// In `f64`, the error of the logarithm stays far below the precision of an `f32`.
#[inline(always)]
fn pow<T: FloatMath>(x: T, y: T) -> T {
    let [base, exponent] = [x, y].map(|own| own.to_f64().unwrap_or(f64::NAN));
    let power = (positive_log(base) * exponent).vector_exp();
    // Small powers have a formula of their own, which must not depend on how the exponent is given.
    only_if(x > T::zero() && x.is_finite() && !is_small_power(y), T::of(power))
}
