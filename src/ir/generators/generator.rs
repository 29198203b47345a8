//! Tensors that are a function of position alone, and so can be made on any device.

use super::random::PhiloxKey;
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;
use crate::ir::op::Op;
use crate::ir::program::{Program, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Generator {
    Fill(Scalar),
    /// The identity matrix with this many columns.
    Eye(usize),
    /// `start + position * step`, wrapping.
    IntegerRange {
        start: Scalar,
        step: Scalar,
    },
    /// `start + position * step` in `f64`, but exactly `end` at position `last`.
    FloatRange {
        start: f64,
        step: f64,
        last: usize,
        end: f64,
    },
    /// `low + width * u` for `u` in [0, 1), rounded and then kept within `bounds`.
    Uniform {
        stream: PhiloxKey,
        low: f64,
        width: f64,
        bounds: [Scalar; 2],
    },
    Normal {
        stream: PhiloxKey,
        mean: f64,
        std: f64,
    },
    Exponential {
        stream: PhiloxKey,
        scale: f64,
    },
    /// One of the `count` integers from `low` on. A count of 0 stands for 2^64.
    Integers {
        stream: PhiloxKey,
        low: Scalar,
        count: u64,
    },
    Bernoulli {
        stream: PhiloxKey,
        chance: f64,
    },
    /// The stream's raw 64-bit words.
    Words(PhiloxKey),
}

impl Generator {
    /// Whether computing an element again is about as cheap as loading it.
    pub fn is_cheap(&self) -> bool {
        matches!(
            self,
            Self::Fill(_) | Self::Eye(_) | Self::IntegerRange { .. } | Self::FloatRange { .. }
        )
    }

    /// Appends the instructions that compute the elements in `view`, which is a view of the
    /// generated row-major tensor.
    pub fn emit(&self, program: &mut Program, dtype: DType, view: &Layout) -> Value {
        let wide = |value: f64| Scalar::float(dtype.computed_as(), value);
        match *self {
            Self::Fill(value) => program.scalar(value),
            Self::Eye(columns) => {
                let position = program.positions(view.clone());
                // A multiple of `step` times this factor wraps round to almost 0 (Lemire's test). That
                // is far quicker than a division, but is exact only while `step` cubed fits.
                let (step, factor) = (columns as u64 + 1, u64::MAX / (columns as u64 + 1));
                let (op, by, most) = match step.checked_pow(3) {
                    Some(_) => (Op::Mul, factor.wrapping_add(1), factor),
                    None => (Op::Rem, step, 0),
                };
                let distance = program.with_scalar(op, position, Scalar::new(by));
                let on_diagonal = program.with_scalar(Op::LessEqual, distance, Scalar::new(most));
                program.cast(on_diagonal, dtype)
            }
            Self::IntegerRange { start, step } => {
                let position = program.positions(view.clone());
                let position = program.cast(position, dtype);
                program.scale_and_shift(position, step, start)
            }
            Self::FloatRange { start, step, last, end } => {
                let position = program.positions(view.clone());
                let is_last = program.with_scalar(Op::Equal, position, Scalar::new(last as u64));
                let position = program.cast(position, DType::F64);
                let value =
                    program.scale_and_shift(position, Scalar::new(step), Scalar::new(start));
                let end = program.scalar(Scalar::new(end));
                let value = program.select(is_last, end, value);
                program.cast(value, dtype)
            }
            Self::Uniform { stream, low, width, bounds } => {
                let position = program.positions(view.clone());
                let unit = program.unit_uniform(stream, position, dtype.computed_as());
                let value = program.scale_and_shift(unit, wide(width), wide(low));
                let value = program.with_scalar(Op::Maximum, value, bounds[0].widened());
                let value = program.with_scalar(Op::Minimum, value, bounds[1].widened());
                program.cast(value, dtype)
            }
            Self::Normal { stream, mean, std } => {
                let position = program.positions(view.clone());
                let standard = program.standard_normal(stream, position, dtype.computed_as());
                let value = program.scale_and_shift(standard, wide(std), wide(mean));
                program.cast(value, dtype)
            }
            Self::Exponential { stream, scale } => {
                let position = program.positions(view.clone());
                let standard = program.standard_exponential(stream, position, dtype.computed_as());
                let value = program.with_scalar(Op::Mul, standard, wide(scale));
                program.cast(value, dtype)
            }
            Self::Integers { stream, low, count } => {
                let position = program.positions(view.clone());
                let steps = program.integer_below(stream, position, count);
                let steps = program.cast(steps, dtype);
                program.with_scalar(Op::Add, steps, low)
            }
            Self::Bernoulli { stream, chance } => {
                let position = program.positions(view.clone());
                let [word] = program.random_words(stream, [position], DType::U64);
                // Only 63 bits are compared, so that the threshold for a probability of 1 fits a
                // `u64`.
                let top = program.with_bits(Op::ShiftRight, word, 1);
                program.with_scalar(
                    Op::Less,
                    top,
                    Scalar::new((chance * (1_u64 << 63) as f64) as u64),
                )
            }
            Self::Words(stream) => {
                let position = program.positions(view.clone());
                program.random_words(stream, [position], DType::U64)[0]
            }
        }
    }
}

impl Program {
    fn scale_and_shift(&mut self, x: Value, scale: Scalar, shift: Scalar) -> Value {
        let scaled = self.with_scalar(Op::Mul, x, scale);
        self.with_scalar(Op::Add, scaled, shift)
    }
}
