//! Small whole and half powers, by multiplications and a square root.
//!
//! `powf` costs as much as dozens of multiplications, and does not vectorise. An exponent can be a
//! scalar in a fused program and a stored tensor in an unfused one, so both use the same formula.

use super::quick::loop_for_op;
use super::simd::to_vector_loop;
use crate::base::dtype::{DType, Float, Scalar, with_types};
use crate::ir::{Loop, Op};

/// Twice the largest exponent that is multiplied out. More roundings could add up to over 4 ulp.
const MAX_HALVES: i32 = 8;

#[inline(always)]
pub(super) fn is_small_power<T: Float>(exponent: T) -> bool {
    let twice = exponent + exponent;
    (twice.trunc() == twice) & (twice.abs() <= T::of(MAX_HALVES.into()))
}

/// Twice the exponent, if that is whole and small.
#[inline(always)]
fn halves_in<T: Float>(exponent: T) -> Option<i32> {
    is_small_power(exponent).then(|| (exponent + exponent).to_i32())?
}

/// `x` to the power of `whole`, or with `has_half` of `whole + 0.5`. `whole` is at most 4.
#[inline(always)]
fn positive_power<T: Float>(x: T, whole: u32, has_half: bool) -> T {
    let times = |x: T| {
        let odd = if whole & 1 == 1 { x } else { T::one() };
        match whole {
            0 | 1 => odd,
            2 | 3 => x * x * odd,
            _ => (x * x) * (x * x),
        }
    };
    if !has_half {
        return times(x);
    }
    // Unlike `sqrt`, a half power of -0 is +0, and one of negative infinity is infinity.
    let root = if x == T::neg_infinity() { T::infinity() } else { x.sqrt().abs() };
    times(x.abs()) * root
}

#[inline(always)]
fn small_power<T: Float>(x: T, halves: i32) -> T {
    let (whole, has_half) = (halves.unsigned_abs() / 2, halves & 1 == 1);
    if halves >= 0 {
        return positive_power(x, whole, has_half);
    } else if halves >= -2 {
        return positive_power(x, whole, has_half).recip();
    }
    // The positive power can overflow or be subnormal although its reciprocal fits, so `x` is moved
    // towards 1 first. A power of 4 has an exact root, which makes that exact.
    let root = if T::DTYPE == DType::F64 { (1_u32 << 27).into() } else { f64::from(1 << 13) };
    let [down, up] = [1.0 / root, root].map(|root| [2, -halves].map(|n| T::of(root.powi(n))));
    let [factor, numerator] = if x.abs() > T::one() { down } else { up };
    numerator / positive_power(x * factor, whole, has_half)
}

/// `x` to the power of `y`.
#[inline(always)]
pub(super) fn power<T: Float>(x: T, y: T) -> T {
    // MinGW's own function is off by hundreds of ulp.
    let general = || match cfg!(all(windows, target_env = "gnu")) {
        true => T::of(libm::pow(Scalar::new(x).to_f64(), Scalar::new(y).to_f64())),
        false => x.powf(y),
    };
    halves_in(y).map_or_else(general, |halves| small_power(x, halves))
}

/// The loop of `pow` for an exponent that is the same for all elements, and has these bits.
pub(crate) fn loop_for_exponent(dtype: DType, bits: u64) -> Loop {
    macro_rules! choose {
        ($halves:expr; $($known:literal)+) => {
            with_types!(dtype, T => match $halves {
                $(Some($known) => to_vector_loop::<T, T, _>(#[inline(always)] |call, result| {
                    call.unary(result, #[inline(always)] |x: T| small_power(x, $known))
                }),)+
                _ => None,
            }; F32 f32, F64 f64)
        };
    }
    if !dtype.is_float() {
        return loop_for_op(if bits == 2 { Op::Square } else { Op::Pow }, dtype);
    }
    choose!(halves_in(Scalar::from_bits(dtype, bits).to_f64()); -8 -7 -6 -5 -4 -3 -2 -1 0 1 2 3 4 5 6 7 8)
        .unwrap_or_else(|| loop_for_op(Op::Pow, dtype))
}
