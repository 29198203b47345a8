//! Random numbers as a function of position.
//!
//! The bits come from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which computes any block
//! of a sequence directly from the block's number. The distributions use only integer operations,
//! `+ - * /` and `sqrt`, which round the same way on every device. A device's own `log`, `sin` and
//! `cos` do not, so they are computed from series here.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2};

use crate::base::dtype::{DType, Scalar};
use crate::ir::op::Op;
use crate::ir::program::{Opcode, Program, Value};

/// Identifies one stream, that is, one sequence of random bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PhiloxKey {
    pub key: u64,
    pub number: u64,
}

impl PhiloxKey {
    /// Derives a new stream, whose key and number are taken from this stream's first block.
    pub fn child(self) -> Self {
        let [a, b, c, d] = philox(0, self).map(u64::from);
        Self { key: a | b << 32, number: c | d << 32 }
    }
}

/// Computes block number `block` of a stream. `kernels/include/random.h` does the same on a GPU.
#[inline(always)]
pub(crate) fn philox(block: u64, stream: PhiloxKey) -> [u32; 4] {
    let halves = |word: u64| (word as u32, (word >> 32) as u32);
    let ((mut a, mut b), (mut c, mut d)) = (halves(block), halves(stream.number));
    let (mut key_low, mut key_high) = halves(stream.key);
    for _ in 0..10 {
        let (a_low, a_high) = halves(u64::from(a) * 0xD251_1F53);
        let (c_low, c_high) = halves(u64::from(c) * 0xCD9E_8D57);
        (a, b, c, d) = (c_high ^ b ^ key_low, c_low, a_high ^ d ^ key_high, a_low);
        key_low = key_low.wrapping_add(0x9E37_79B9);
        key_high = key_high.wrapping_add(0xBB67_AE85);
    }
    [a, b, c, d]
}

/// What differs between `f32` and `f64`.
struct Format {
    signed: DType,
    width: i32,
    fraction_bits: i32,
    /// How many terms each series needs to reach the last bit.
    terms: u32,
}

impl Format {
    fn of(dtype: DType) -> Self {
        match dtype {
            DType::F32 => Self { signed: DType::I32, width: 32, fraction_bits: 23, terms: 5 },
            _ => Self { signed: DType::I64, width: 64, fraction_bits: 52, terms: 10 },
        }
    }
}

impl Program {
    /// Word number `position` of the stream, in words of the size of `dtype`.
    pub(super) fn random_words<const N: usize>(
        &mut self,
        stream: PhiloxKey,
        positions: [Value; N],
        dtype: DType,
    ) -> [Value; N] {
        let key = self.scalar(Scalar::new(stream.key));
        let number = self.scalar(Scalar::new(stream.number));
        positions.map(|position| self.push(Opcode::Random([position, key, number]), dtype.bits()))
    }

    /// Uniform on [0, 1): the top 24 or 53 bits of one word.
    pub(super) fn unit_uniform(
        &mut self,
        stream: PhiloxKey,
        position: Value,
        dtype: DType,
    ) -> Value {
        let format = Format::of(dtype);
        let digits = format.fraction_bits + 1;
        let [word] = self.random_words(stream, [position], dtype);
        let top = self.with_bits(Op::ShiftRight, word, (format.width - digits) as u64);
        let top = self.bitcast(top, format.signed);
        let top = self.cast(top, dtype);
        self.with_float(Op::Mul, top, 1.0 / (1_u64 << digits) as f64)
    }

    /// The Box-Muller transform. Positions `2k` and `2k + 1` are the two coordinates of one point.
    /// Its radius comes from word `2k`, and its direction comes from word `2k + 1`.
    pub(super) fn standard_normal(
        &mut self,
        stream: PhiloxKey,
        position: Value,
        dtype: DType,
    ) -> Value {
        let format = Format::of(dtype);
        let word_scale = 1.0 / (1_u128 << format.width) as f64;
        let even = self.with_bits(Op::And, position, !1);
        let odd = self.with_bits(Op::Or, position, 1);
        let [radial, angular] = self.random_words(stream, [even, odd], dtype);

        let log = self.log_of_fraction(radial, dtype);
        let squared_radius = self.with_float(Op::Mul, log, -2.0);
        let radius = self.unary(Op::Sqrt, squared_radius);

        // The angle covers a quarter of the circle, where the series converge fast. The word's
        // two lowest bits mirror it into the other three.
        let turn = self.with_bits(Op::Or, angular, 3);
        let turn = self.bitcast(turn, format.signed);
        let turn = self.cast(turn, dtype);
        let angle = self.with_float(Op::Mul, turn, 2.0 * FRAC_PI_4 * word_scale);
        let (sin, cos) = self.series_sin_cos(angle);
        let is_mirrored = self.has_bit(angular, 2);
        let mirrored = self.unary(Op::Neg, cos);
        let cos = self.select(is_mirrored, mirrored, cos);
        let is_swapped = self.has_bit(angular, 1);
        let is_second = self.has_bit(position, 1);
        let takes_sin = self.binary(Op::Xor, is_swapped, is_second);
        let coordinate = self.select(takes_sin, sin, cos);
        self.binary(Op::Mul, radius, coordinate)
    }

    pub(super) fn standard_exponential(
        &mut self,
        stream: PhiloxKey,
        position: Value,
        dtype: DType,
    ) -> Value {
        let [word] = self.random_words(stream, [position], dtype);
        let log = self.log_of_fraction(word, dtype);
        self.unary(Op::Abs, log)
    }

    /// A uniform integer in `0..count`: a word is read as a fraction in [0, 1), multiplied by
    /// `count` and rounded down. Above 2^32 the fraction has two words, which keeps the bias below
    /// one part in 2^32. A count of 0 stands for 2^64.
    pub(super) fn integer_below(
        &mut self,
        stream: PhiloxKey,
        position: Value,
        count: u64,
    ) -> Value {
        let factor = self.scalar(Scalar::new(count));
        if count <= 1 << 32 {
            let [word] = self.random_words(stream, [position], DType::U64);
            return if count == 0 { word } else { self.high_product(word, factor) };
        }
        let even = self.with_bits(Op::ShiftLeft, position, 1);
        let odd = self.with_bits(Op::Or, even, 1);
        let [low, high] = self.random_words(stream, [even, odd], DType::U64);
        let (from_low, whole) = (self.high_product(low, factor), self.high_product(high, factor));
        let from_high = self.binary(Op::Mul, high, factor);
        let fraction = self.binary(Op::Add, from_high, from_low);
        let carries = self.binary(Op::Less, fraction, from_low);
        let carry = self.cast(carries, DType::U64);
        self.binary(Op::Add, whole, carry)
    }

    /// The top half of the 128-bit product, from 32-bit halves.
    fn high_product(&mut self, x: Value, y: Value) -> Value {
        let mut halves = |word| {
            (
                self.with_bits(Op::And, word, u32::MAX.into()),
                self.with_bits(Op::ShiftRight, word, 32),
            )
        };
        let ((x_low, x_high), (y_low, y_high)) = (halves(x), halves(y));
        let lowest = self.binary(Op::Mul, x_low, y_low);
        let mut plus_top = |a, b, carried| {
            let (product, top) =
                (self.binary(Op::Mul, a, b), self.with_bits(Op::ShiftRight, carried, 32));
            self.binary(Op::Add, product, top)
        };

        let middle = plus_top(x_high, y_low, lowest);
        let highest = plus_top(x_high, y_high, middle);
        let (cross, kept) =
            (self.binary(Op::Mul, x_low, y_high), self.with_bits(Op::And, middle, u32::MAX.into()));
        let cross = self.binary(Op::Add, cross, kept);
        let carry = self.with_bits(Op::ShiftRight, cross, 32);
        self.binary(Op::Add, highest, carry)
    }

    /// The logarithm of a word that is read as a fraction of 1. The word's lowest bit is set first,
    /// so the fraction is never 0.
    fn log_of_fraction(&mut self, word: Value, dtype: DType) -> Value {
        let nonzero = self.with_bits(Op::Or, word, 1);
        let nonzero = self.cast(nonzero, dtype);
        let unit =
            self.with_float(Op::Mul, nonzero, 1.0 / (1_u128 << Format::of(dtype).width) as f64);
        self.series_log(unit)
    }

    fn has_bit(&mut self, word: Value, bit: u64) -> Value {
        let masked = self.with_bits(Op::And, word, bit);
        self.cast(masked, DType::Bool)
    }

    /// The logarithm of a positive, normal float: with `x = m * 2^e` and `m` near 1,
    /// `log x = e log 2 + 2 atanh((m - 1) / (m + 1))`.
    fn series_log(&mut self, x: Value) -> Value {
        let dtype = self.dtype(x);
        let format = Format::of(dtype);
        let bits = self.bitcast(x, format.signed);
        let above_root = self.with_bits(Op::Sub, bits, Scalar::float(dtype, FRAC_1_SQRT_2).bits);
        let exponent = self.with_bits(Op::ShiftRight, above_root, format.fraction_bits as u64);
        let exponent_bits = self.with_bits(Op::ShiftLeft, exponent, format.fraction_bits as u64);
        let mantissa = self.binary(Op::Sub, bits, exponent_bits);
        let mantissa = self.bitcast(mantissa, dtype);

        let below = self.with_float(Op::Sub, mantissa, 1.0);
        let above = self.with_float(Op::Add, mantissa, 1.0);
        let ratio = self.binary(Op::Div, below, above);
        let square = self.unary(Op::Square, ratio);
        let series = self.polynomial(square, format.terms, |k| 2.0 / f64::from(2 * k + 1));
        let of_mantissa = self.binary(Op::Mul, ratio, series);
        let exponent = self.cast(exponent, dtype);
        let of_exponent = self.with_float(Op::Mul, exponent, LN_2);
        self.binary(Op::Add, of_exponent, of_mantissa)
    }

    /// Taylor's series, for angles up to π/4.
    fn series_sin_cos(&mut self, angle: Value) -> (Value, Value) {
        let terms = Format::of(self.dtype(angle)).terms;
        let coefficient = |k: u32, power: u32| {
            let factorial: f64 = (1..=power).map(f64::from).product();
            if k.is_multiple_of(2) { 1.0 / factorial } else { -1.0 / factorial }
        };
        let square = self.unary(Op::Square, angle);
        let sin_over_angle = self.polynomial(square, terms, |k| coefficient(k, 2 * k + 1));
        let cos = self.polynomial(square, terms, |k| coefficient(k, 2 * k));
        (self.binary(Op::Mul, angle, sin_over_angle), cos)
    }

    fn polynomial(&mut self, x: Value, terms: u32, coefficient: impl Fn(u32) -> f64) -> Value {
        let highest = self.constant(Scalar::float(self.dtype(x), coefficient(terms - 1)));
        (0..terms - 1).rev().fold(highest, |sum, k| {
            let scaled = self.binary(Op::Mul, sum, x);
            self.with_float(Op::Add, scaled, coefficient(k))
        })
    }
}
