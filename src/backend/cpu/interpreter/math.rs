//! The scalar functions that the table of operations calls on the host.
//!
//! The common transcendental functions are written without calls or real branches, so that loops
//! over them vectorise. They use explicit multiply-adds, so every instruction set, and the scalar
//! tail of a vector loop, gives the same bits.

use crate::base::dtype::Float;

pub(crate) trait FloatMath: Float {
    fn vector_exp(self) -> Self;
    /// `exp(-|x|)`, which needs fewer steps because it cannot overflow.
    fn exp_neg_abs(self) -> Self;
    /// `exp(x) - 1` for `x` up to 64.
    fn bounded_expm1(self) -> Self;
    /// The `n` and `log(m)` of a positive `2^n * m`, where `m` is as near 1 as it can be.
    fn split_log(self) -> (Self, Self);
    /// Like `split_log`, for normal numbers only.
    fn split_normal_log(self) -> (Self, Self);
    /// `vector_log` of a positive, normal number.
    fn normal_log(self) -> Self;
    /// `vector_exp` where the result is a normal number.
    fn normal_exp(self) -> Self;
    /// `exp(x) - 1`, where `exp(x)` is a normal number.
    fn normal_expm1(self) -> Self;
    fn vector_log(self) -> Self;
    /// The next three take numbers below a quarter of `1 / EPSILON`, and the last two whole ones.
    fn nearest_whole(self) -> Self;
    fn has_bit(self, bit: u32) -> bool;
    /// 2 to this power, which must be in the range of normal exponents.
    fn two_to(self) -> Self;
    fn is_positive_normal(self) -> bool;
    /// `x^(-1/3)` to within 4%, for a positive, normal number.
    fn rough_inverse_cbrt(self) -> Self;

    /// The largest normal power of two that does not exceed the magnitude, or 1 for zero and NaN.
    /// The result is clamped so that both it and its reciprocal are normal.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        let min_normal = Self::min_positive_value();
        let mut power = self.abs().max(min_normal).min(min_normal.recip());
        // Infinity has exactly the exponent bits set, so it serves as a mask for them.
        let mask = Self::infinity();
        let bytes = bytemuck::bytes_of_mut(&mut power).iter_mut();
        bytes.zip(bytemuck::bytes_of(&mask)).for_each(|(byte, mask)| *byte &= mask);
        if self.abs() > Self::zero() { power } else { Self::one() }
    }

    #[inline(always)]
    fn vector_log1p(self) -> Self {
        let sum = Self::one() + self;
        let rounding_error = (self - (sum - Self::one())) / sum;
        let log = sum.vector_log()
            + if rounding_error.is_finite() { rounding_error } else { Self::zero() };
        if self.is_zero() { self } else { log }
    }

    #[inline(always)]
    fn vector_tanh(self) -> Self {
        let limit = Self::of(20.0);
        let size = if self.abs() > limit { limit } else { self.abs() };
        let expm1 = (size + size).normal_expm1();
        (expm1 / (expm1 + Self::of(2.0))).copysign(self)
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        let small = self.exp_neg_abs();
        (if self >= Self::zero() { Self::one() } else { small }) / (Self::one() + small)
    }

    #[inline(always)]
    fn logaddexp(self, other: Self) -> Self {
        let larger = if self > other { self } else { other };
        // Subtracting equal infinities would give NaN.
        let gap = if self == other { Self::zero() } else { self - other };
        larger + gap.exp_neg_abs().vector_log1p()
    }

    /// `self * gate`, except that a zero gate gives zero even if `self` is infinite.
    #[inline(always)]
    fn gated_by(self, gate: Self) -> Self {
        if gate.is_zero() { Self::neg_zero() } else { self * gate }
    }

    #[inline(always)]
    fn gelu(self) -> Self {
        let x: f64 = num_traits::cast(self).unwrap_or(f64::NAN);
        Self::of(x.gated_by(0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)))
    }

    /// `(1 + tanh u) / 2` is `sigmoid(2u)`, which neither cancels nor overflows.
    #[inline(always)]
    fn gelu_tanh(self) -> Self {
        let factor = (self * self)
            .mul_add(Self::of(0.071_354_816_272_600_25), Self::of(1.595_769_121_605_730_8));
        self.gated_by((self * factor).sigmoid())
    }

    #[inline(always)]
    fn remainder(self, divisor: Self) -> Self {
        (self % divisor).floored(divisor)
    }

    /// Turns the remainder of a truncated division into that of a floored one.
    #[inline(always)]
    fn floored(self, divisor: Self) -> Self {
        if self.is_zero() {
            Self::zero().copysign(divisor)
        } else if (self < Self::zero()) != (divisor < Self::zero()) {
            self + divisor
        } else {
            self
        }
    }

    /// This uses the exact `%`, because the division in `floor(x / y)` can round up to the next
    /// integer.
    #[inline(always)]
    fn floor_divide(self, divisor: Self) -> Self {
        if divisor.is_zero() {
            self / divisor
        } else {
            self.floor_quotient(divisor, self % divisor)
        }
    }

    #[inline(always)]
    fn floor_quotient(self, divisor: Self, truncated: Self) -> Self {
        let mut quotient = (self - truncated) / divisor;
        if !truncated.is_zero() && (truncated < Self::zero()) != (divisor < Self::zero()) {
            quotient -= Self::one();
        }
        let whole = quotient.floor();
        if quotient.is_zero() {
            Self::zero().copysign(self / divisor)
        } else if quotient - whole > Self::of(0.5) {
            whole + Self::one()
        } else {
            whole
        }
    }
}

/// `1 / k!` for `k` from 2.
const fn inverse_factorials<const N: usize>() -> [f64; N] {
    let mut terms = [0.0; N];
    let (mut k, mut factorial) = (0, 1.0);
    while k < N {
        factorial *= (k + 2) as f64;
        terms[k] = 1.0 / factorial;
        k += 1;
    }
    terms
}

/// `2 / k` for odd `k` from 3.
const fn atanh_terms<const N: usize>() -> [f64; N] {
    let mut terms = [0.0; N];
    let mut k = 0;
    while k < N {
        terms[k] = 2.0 / (2 * k + 3) as f64;
        k += 1;
    }
    terms
}

#[inline(always)]
pub(super) fn polynomial<T: Float, const N: usize>(x: T, coefficients: [f64; N]) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    for k in (0..N - 1).rev() {
        sum = sum.mul_add(x, T::of(coefficients[k]));
    }
    sum
}

/// `log(1 + f)` for `1 + f` from √½ to √2, by a minimax fit. Its even and odd terms are two chains that
/// the processor can run side by side.
#[inline(always)]
fn single_log1p(f: f32) -> f32 {
    let square = f * f;
    let even = polynomial(square, [-0.499999916, -0.250017552, -0.165705086, -0.14307519]);
    let odd = polynomial(square, [0.333339502, 0.199620721, 0.149179747, 0.0873483634]);
    square.mul_add(odd.mul_add(f, even), f)
}

/// A polynomial would need over twenty terms here. So this uses `log(1 + f) = 2 atanh(s)`, where
/// `2s = f - s * f`.
#[inline(always)]
fn double_log1p(f: f64) -> f64 {
    let s = f / (2.0 + f);
    let tail = s * s * polynomial(s * s, const { atanh_terms::<10>() });
    s.mul_add(tail - f, f)
}

macro_rules! float_math {
    ($float:ident, $bits:ty, $exp_terms:literal, $log_near_one:ident, $ln2_rest:literal, $exp_limit:literal) => {
        const _: () = {
            use std::$float::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            /// Adding this constant rounds a float to an integer, which ends up in the low bits of
            /// the sum.
            const ROUNDER: $float = (3_u64 << (FRACTION_BITS - 1)) as $float;

            /// 2 to an integer power, which must be in the range of normal exponents.
            #[inline(always)]
            fn two_to(power: $float) -> $float {
                let biased = power + (ROUNDER + ($float::MAX_EXP - 1) as $float);
                $float::from_bits(biased.to_bits() << FRACTION_BITS)
            }

            /// `n` and `q` such that `exp(x) = 2^n * (1 + q)`.
            #[inline(always)]
            fn split_exp(x: $float) -> ($float, $float) {
                let n = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
                let rest = (-n).mul_add($ln2_rest, n.mul_add(-LN_2, x));
                let tail = polynomial(rest, const { inverse_factorials::<$exp_terms>() });
                (n, (rest * rest).mul_add(tail, rest))
            }

            #[inline(always)]
            fn join_log((exponent, of_mantissa): ($float, $float)) -> $float {
                exponent.mul_add(LN_2, exponent.mul_add($ln2_rest, of_mantissa))
            }

            impl FloatMath for $float {
                #[inline(always)]
                fn normal_exp(self) -> Self {
                    let (n, q) = split_exp(self);
                    q.mul_add(two_to(n), two_to(n))
                }

                #[inline(always)]
                fn vector_exp(self) -> Self {
                    let (n, q) = split_exp(self.clamp(-$exp_limit, $exp_limit));
                    // Scaling in two steps lets the result be subnormal or infinite.
                    let half = n.mul_add(0.5, ROUNDER) - ROUNDER;
                    let scale = two_to(half);
                    q.mul_add(scale, scale) * two_to(n - half)
                }

                #[inline(always)]
                fn exp_neg_abs(self) -> Self {
                    let (n, q) =
                        split_exp(-if self.abs() > $exp_limit { $exp_limit } else { self.abs() });
                    // Scaling by a larger power first, and then down, lets the result be subnormal.
                    let scale = two_to(n + 96.0);
                    q.mul_add(scale, scale) * two_to(-96.0)
                }

                #[inline(always)]
                fn bounded_expm1(self) -> Self {
                    self.clamp(-64.0, 64.0).normal_expm1()
                }

                #[inline(always)]
                fn normal_expm1(self) -> Self {
                    let (n, q) = split_exp(self);
                    let scale = two_to(n);
                    q.mul_add(scale, scale - 1.0)
                }

                #[inline(always)]
                fn nearest_whole(self) -> Self {
                    self + ROUNDER - ROUNDER
                }

                #[inline(always)]
                fn has_bit(self, bit: u32) -> bool {
                    (self + ROUNDER).to_bits() >> bit & 1 == 1
                }

                #[inline(always)]
                fn two_to(self) -> Self {
                    two_to(self)
                }

                #[inline(always)]
                fn is_positive_normal(self) -> bool {
                    let (least, end) = (Self::MIN_POSITIVE.to_bits(), Self::INFINITY.to_bits());
                    self.to_bits().wrapping_sub(least) < end - least
                }

                /// A float's bits are nearly a linear function of its logarithm. The top 32 are enough.
                #[inline(always)]
                fn rough_inverse_cbrt(self) -> Self {
                    const LOW_BITS: usize = 8 * size_of::<$float>() - 32;
                    const START: u32 = (<$float>::to_bits(0.9775) >> LOW_BITS) as u32 / 3 * 4;
                    let third = (self.to_bits() >> LOW_BITS) as u32 / 3;
                    Self::from_bits(<$bits>::from(START.wrapping_sub(third)) << LOW_BITS)
                }

                #[inline(always)]
                fn split_log(self) -> (Self, Self) {
                    let is_subnormal = self < Self::MIN_POSITIVE;
                    let normal = if is_subnormal { self * two_to(64.0) } else { self };
                    let (exponent, of_mantissa) = normal.split_normal_log();
                    (if is_subnormal { exponent - 64.0 } else { exponent }, of_mantissa)
                }

                #[inline(always)]
                fn split_normal_log(self) -> (Self, Self) {
                    // This offset makes the exponent change at √2 instead of at 2, which centres
                    // the mantissa on 1.
                    let recentre = Self::to_bits(1.0) - FRAC_1_SQRT_2.to_bits();
                    let bits = self.to_bits().wrapping_add(recentre);
                    let zero = ROUNDER + (Self::MAX_EXP - 1) as Self;
                    let exponent =
                        Self::from_bits(ROUNDER.to_bits() | bits >> FRACTION_BITS) - zero;
                    let fraction = bits & ((1 << FRACTION_BITS) - 1);
                    let f = Self::from_bits(fraction + FRAC_1_SQRT_2.to_bits()) - 1.0;
                    (exponent, $log_near_one(f))
                }

                #[inline(always)]
                fn normal_log(self) -> Self {
                    join_log(self.split_normal_log())
                }

                #[inline(always)]
                fn vector_log(self) -> Self {
                    let log = join_log(self.split_log());
                    let log = if self < Self::INFINITY { log } else { self };
                    let log = if self == 0.0 { Self::NEG_INFINITY } else { log };
                    if self < 0.0 { Self::NAN } else { log }
                }
            }
        };
    };
}

// The second number is the rounding error of `LN_2`: the true ln 2 minus the constant.
float_math!(f32, u32, 6, single_log1p, -1.904_654_2e-9, 110.0);
float_math!(f64, u64, 12, double_log1p, 2.319_046_813_846_299_6e-17, 760.0);

pub(super) trait IntegerMath: Sized {
    fn is_below_zero(&self) -> bool;
    fn is_shift_count(&self) -> bool;
    fn next_bits(self, towards: Self) -> Self;
    fn power(self, exponent: Self) -> Self;
    fn floor_divide(self, divisor: Self) -> Self;
    fn remainder(self, divisor: Self) -> Self;
}

macro_rules! integer_math {
    ($($integer:ty),+) => {$(
        impl IntegerMath for $integer {
            #[inline(always)]
            fn is_below_zero(&self) -> bool {
                *self < Self::default()
            }

            #[inline(always)]
            fn is_shift_count(&self) -> bool {
                (0..Self::BITS as Self).contains(self)
            }

            #[inline(always)]
            fn next_bits(self, towards: Self) -> Self {
                let sign = 1 << (Self::BITS - 1);
                let grows = (towards > self) & ((self ^ towards) & sign == 0);
                let next = if grows { self.wrapping_add(1) } else { self.wrapping_sub(1) };
                if self & !sign == 0 { towards & sign | 1 } else { next }
            }

            fn power(self, exponent: Self) -> Self {
                if exponent.is_below_zero() {
                    let is_unit = self == 1 || self.wrapping_neg() == 1;
                    return if !is_unit { 0 } else if exponent & 1 == 0 { 1 } else { self };
                }
                let (mut result, mut square, mut bits): (Self, Self, Self) = (1, self, exponent);
                while bits != 0 {
                    if bits & 1 == 1 {
                        result = result.wrapping_mul(square);
                    }
                    square = square.wrapping_mul(square);
                    bits >>= 1;
                }
                result
            }

            fn floor_divide(self, divisor: Self) -> Self {
                if divisor == 0 {
                    return 0;
                }
                let rounded_up = self.remainder(divisor) != self.wrapping_rem(divisor);
                self.wrapping_div(divisor) - Self::from(rounded_up)
            }

            fn remainder(self, divisor: Self) -> Self {
                let truncated = self.checked_rem(divisor).unwrap_or(0);
                let signs_differ = truncated.is_below_zero() != divisor.is_below_zero();
                if truncated != 0 && signs_differ { truncated + divisor } else { truncated }
            }
        }
    )+};
}
integer_math!(u8, i8, u16, i16, u32, i32, u64, i64);
