//! The formulas of the `quick` loops.
//!
//! Each has no branch, and covers only ordinary arguments. For any other it gives NaN or an infinity.

use std::f64::consts::{
    FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E, LOG10_2, LOG10_E, SQRT_2,
};

use super::math::{FloatMath, polynomial};
use super::power::is_small_power;

pub(super) const fn is_single<T>() -> bool {
    size_of::<T>() == 4
}

/// `single` for `f32`, and `double` for `f64`.
#[inline(always)]
pub(super) fn by_type<T: FloatMath>(single: f64, double: f64) -> T {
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

/// The coefficients fit `(2^t - 1) / t` for `t` within a half of zero.
#[inline(always)]
fn normal_exp2<T: FloatMath>(x: T) -> T {
    #[rustfmt::skip]
    const SINGLE: [f64; 6] =
        [LN_2, 0.2402265076, 0.05550357114, 0.009618082557, 0.001339086336, 0.0001545316295];
    #[rustfmt::skip]
    const DOUBLE: [f64; 11] = [
        LN_2, 0.24022650695910097, 0.0555041086648216, 0.009618129107606888, 0.0013333558146416936,
        0.0001540353044173605, 1.525273382983612e-05, 1.321544258792169e-06, 1.0178062445845774e-07,
        7.072585949269223e-09, 4.4549605981865186e-10,
    ];
    let whole = x.nearest_whole();
    (x - whole).mul_add(fitted(x - whole, SINGLE, DOUBLE), T::one()) * whole.two_to()
}

#[inline(always)]
pub(super) fn exp2<T: FloatMath>(x: T) -> T {
    only_if(x.abs() < by_type(126.0, 1022.0), normal_exp2(x))
}

#[inline(always)]
pub(super) fn expm1<T: FloatMath>(x: T) -> T {
    only_if(x <= T::of(64.0), x.bounded_expm1().copysign(x))
}

#[inline(always)]
fn positive_log<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_log();
    exponent.mul_add(T::of(LN_2), of_mantissa)
}

#[inline(always)]
pub(super) fn log2<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_normal_log();
    only_if(x.is_positive_normal(), of_mantissa.mul_add(T::of(LOG2_E), exponent))
}

#[inline(always)]
pub(super) fn log10<T: FloatMath>(x: T) -> T {
    let (exponent, of_mantissa) = x.split_normal_log();
    let log = exponent.mul_add(T::of(LOG10_2), of_mantissa * T::of(LOG10_E));
    // A power of ten must give its exponent exactly.
    let is_clear = (log - log.nearest_whole()).abs() >= log.abs() * T::epsilon() * T::of(4.0);
    only_if(x.is_positive_normal() && is_clear, log)
}

#[inline(always)]
pub(super) fn cbrt<T: FloatMath>(x: T) -> T {
    // The inverse root can be refined without a division, by the series of `(1 - error)^(-1/3)`.
    let refined = |inverse: T| {
        let error = (x * inverse).mul_add(-(inverse * inverse), T::one());
        (inverse * error).mul_add(polynomial(error, [1.0 / 3.0, 2.0 / 9.0, 14.0 / 81.0]), inverse)
    };
    let inverse = refined(x.abs().rough_inverse_cbrt().copysign(x));
    let inverse = if is_single::<T>() { inverse } else { refined(inverse) };
    let root = x * (inverse * inverse);
    // One step of Newton's method, on an exact residual, makes the root of a cube exact.
    let square = root * root;
    let residual = (-square).mul_add(root, x) - root.mul_add(root, -square) * root;
    let is_ordinary = x.abs() > by_type(1e-25, 1e-250) && x.abs() < by_type(1e37, 1e307);
    if x.is_zero() {
        x
    } else {
        only_if(is_ordinary, residual.mul_add(inverse * inverse * T::of(1.0 / 3.0), root))
    }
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
pub(super) fn sin<T: FloatMath>(x: T) -> T {
    shifted_sine(x, 0.0)
}

#[inline(always)]
pub(super) fn cos<T: FloatMath>(x: T) -> T {
    shifted_sine(x, 1.0)
}

#[inline(always)]
pub(super) fn tan<T: FloatMath>(x: T) -> T {
    let [sine, cosine, turns] = in_quadrant(x);
    let (above, below) = if turns.has_bit(0) { (-cosine, sine) } else { (sine, cosine) };
    above / below
}

/// The angle is measured from the nearest multiple of 45 degrees, where the series converges quickly.
#[inline(always)]
pub(super) fn atan2<T: FloatMath>(y: T, x: T) -> T {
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
    only_if(is_ordinary(up + along), turned(eighths * T::of(0.5), rest).copysign(y))
}

/// Whether a positive number is finite, and so far from subnormal that it has lost no digits.
#[inline(always)]
fn is_ordinary<T: FloatMath>(x: T) -> bool {
    x >= T::min_positive_value() / T::epsilon() && x.is_finite()
}

/// Evaluates a Chebyshev fit, with the coefficients for this type.
#[inline(always)]
fn fitted<T: FloatMath, const M: usize, const N: usize>(
    x: T,
    single: [f64; M],
    double: [f64; N],
) -> T {
    if is_single::<T>() { polynomial(x, single) } else { polynomial(x, double) }
}

/// `quarters` quarter turns plus an angle.
#[inline(always)]
fn turned<T: FloatMath>(quarters: T, angle: T) -> T {
    let angle = quarters.mul_add(by_type(-4.371_139e-8, 6.123_233_995_736_766e-17), angle);
    quarters.mul_add(T::of(FRAC_PI_2), angle)
}

/// The coefficients fit `(atan(t) - t) / t³` in `t²`, up to 1.
#[inline(always)]
pub(super) fn atan<T: FloatMath>(x: T) -> T {
    #[rustfmt::skip]
    const SINGLE: [f64; 9] = [
        -0.3333333173, 0.1999973933, -0.1427856875, 0.1103376412, -0.0865688043, 0.06250169445,
        -0.03587153898, 0.01350777143, -0.002386997317,
    ];
    #[rustfmt::skip]
    const DOUBLE: [f64; 20] = [
        -0.3333333333333333, 0.1999999999999753, -0.14285714285384132, 0.11111111093490827,
        -0.09090908590891934, 0.07692298971033217, -0.06666564699289104, 0.05881506877793656,
        -0.052579733342841106, 0.04737749579527779, -0.04260356632601652, 0.03749486812535247,
        -0.031277189066996385, 0.023696731580048622, -0.015535152475414177, 0.008368931178450162,
        -0.0034958859739163094, 0.0010496035084968515, -0.00019996189377901382, 1.806195461861215e-05,
    ];
    let is_steep = x.abs() > T::one();
    let t = if is_steep { x.abs().recip() } else { x.abs() };
    let angle = (t * t * t).mul_add(fitted(t * t, SINGLE, DOUBLE), t);
    (if is_steep { turned(T::one(), -angle) } else { angle }).copysign(x)
}

/// Returns whether `|x|` is above a half, and `asin(|x|)` if it is not, or else `acos(|x|)`. The coefficients
/// fit `(asin(s) - s) / s³` in `s²`, up to a quarter.
#[inline(always)]
fn small_arc<T: FloatMath>(x: T) -> (bool, T) {
    #[rustfmt::skip]
    const SINGLE: [f64; 6] =
        [0.1666666634, 0.07500094543, 0.04459940153, 0.03110066274, 0.01714923836, 0.0336908472];
    #[rustfmt::skip]
    const DOUBLE: [f64; 13] = [
        0.16666666666666669, 0.07499999999998433, 0.04464285714635543, 0.030381944138531247,
        0.02237217294214989, 0.017352392720869973, 0.013971212973552933, 0.011479177415184906,
        0.01032281435018578, 0.005457506718640358, 0.01740087944269402, -0.014851887071247204,
        0.028757851367421566,
    ];
    let half = T::of(0.5);
    let is_large = x.abs() > half;
    let square = if is_large { x.abs().mul_add(-half, half) } else { x * x };
    let s = if is_large { (square * T::of(4.0)).sqrt() } else { x.abs() };
    (is_large, (s * square).mul_add(fitted(square, SINGLE, DOUBLE), s))
}

#[inline(always)]
pub(super) fn asin<T: FloatMath>(x: T) -> T {
    let (is_large, arc) = small_arc(x);
    (if is_large { turned(T::one(), -arc) } else { arc }).copysign(x)
}

#[inline(always)]
pub(super) fn acos<T: FloatMath>(x: T) -> T {
    let (is_large, arc) = small_arc(x);
    let far = if x < T::zero() { T::of(2.0) } else { T::zero() };
    turned(if is_large { far } else { T::one() }, arc.copysign(if is_large { x } else { -x }))
}

#[inline(always)]
pub(super) fn sinh<T: FloatMath>(x: T) -> T {
    let growth = expm1(x.abs());
    ((growth + growth / (growth + T::one())) * T::of(0.5)).copysign(x)
}

#[inline(always)]
pub(super) fn cosh<T: FloatMath>(x: T) -> T {
    let power = x.abs().vector_exp();
    (power + power.recip()) * T::of(0.5)
}

#[inline(always)]
pub(super) fn asinh<T: FloatMath>(x: T) -> T {
    (x.abs() + x * x / (T::one() + x.mul_add(x, T::one()).sqrt())).vector_log1p().copysign(x)
}

#[inline(always)]
pub(super) fn acosh<T: FloatMath>(x: T) -> T {
    let excess = x - T::one();
    only_if(x >= T::one(), (excess + excess.mul_add(excess, excess + excess).sqrt()).vector_log1p())
}

#[inline(always)]
pub(super) fn atanh<T: FloatMath>(x: T) -> T {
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
    let scaled = fitted(ratio, SINGLE, DOUBLE) * inverse;
    scaled.mul_add(-error, scaled) * square.exp_neg_abs()
}

#[inline(always)]
pub(super) fn erf<T: FloatMath>(x: T) -> T {
    if is_single::<T>() {
        return single_erf(x);
    }
    let square = x * x;
    let scaled = x * T::of(FRAC_2_SQRT_PI);
    let near_zero =
        (scaled * square).mul_add(polynomial(square, const { odd_terms::<14>(true) }), scaled);
    let far = T::one() - upper_tail(x.abs(), square, T::zero());
    (if x.abs() < T::of(0.7) { near_zero } else { far }).copysign(x)
}

/// `f32` needs so few digits of `erfc` that a fit of its logarithm will do, for `x` from 1 to 4.
#[inline(always)]
fn single_erf<T: FloatMath>(x: T) -> T {
    #[rustfmt::skip]
    const NEAR: [f64; 7] = [
        0.1283791658, -0.3761262667, 0.1128359472, -0.02685421201, 0.005189087423, -0.0008016864287,
        7.875875063e-05,
    ];
    #[rustfmt::skip]
    const FAR: [f64; 8] = [
        -2.668417173, -3.807205088, -1.216486453, -0.05959965766, 0.01404108432, -0.002610482874,
        0.0003232076767, -1.914797057e-05,
    ];
    let size = if x.abs() > T::of(4.0) { T::of(4.0) } else { x.abs() };
    let far = T::one() - normal_exp2(polynomial(size - T::one(), FAR));
    (if size < T::one() { size.mul_add(polynomial(x * x, NEAR), size) } else { far }).copysign(x)
}

#[inline(always)]
pub(super) fn erfc<T: FloatMath>(x: T) -> T {
    let tail = upper_tail(x.abs(), x * x, x.mul_add(x, -(x * x)));
    only_if(
        !x.is_zero() && x.abs() < T::of(1e3),
        if x < T::zero() { T::of(2.0) - tail } else { tail },
    )
}

#[inline(always)]
pub(super) fn gelu<T: FloatMath>(x: T) -> T {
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
pub(super) fn lgamma<T: FloatMath>(x: T) -> T {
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
pub(super) fn hypot<T: FloatMath>(x: T, y: T) -> T {
    let squares = x.mul_add(x, y * y);
    only_if(is_ordinary(squares) || (x.is_zero() && y.is_zero()), squares.sqrt())
}

/// The remainder is exact if the quotient is a small enough whole number. The division may have
/// rounded that up by one, which leaves a remainder of the wrong sign.
#[inline(always)]
pub(super) fn rem<T: FloatMath>(x: T, y: T) -> T {
    let quotient = (x.abs() / y.abs()).trunc();
    let rest = quotient.mul_add(-y.abs(), x.abs());
    let rest = if rest < T::zero() { rest + y.abs() } else { rest };
    only_if(quotient < T::epsilon().recip(), rest.copysign(x))
}

#[inline(always)]
pub(super) fn remainder<T: FloatMath>(x: T, y: T) -> T {
    rem(x, y).floored(y)
}

#[inline(always)]
pub(super) fn floor_divide<T: FloatMath>(x: T, y: T) -> T {
    let truncated = rem(x, y);
    only_if(!truncated.is_nan(), x.floor_quotient(y, truncated))
}

/// In `f64`, the error of the logarithm stays far below the precision of an `f32`.
#[inline(always)]
pub(super) fn pow<T: FloatMath>(x: T, y: T) -> T {
    let [base, exponent] = [x, y].map(|own| own.to_f64().unwrap_or(f64::NAN));
    let power = (positive_log(base) * exponent).vector_exp();
    // Small powers have a formula of their own, which must not depend on how the exponent is given.
    only_if(x > T::zero() && x.is_finite() && !is_small_power(y), T::of(power))
}
