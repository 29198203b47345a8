//! One element of the reference, with the arithmetic of every type done in `i128` or `f64`.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Rem, Sub};

use strida::DType;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value {
    /// An integer or a `bool`.
    Int(i128),
    Float(f64),
    /// A result that a device need not round correctly, and the size that its error is relative to.
    Near(f64, f64),
}

pub use Value::{Float, Int, Near};

/// Any result is right, as when the order of a sum decides whether it overflows.
pub const OPEN: Value = Near(0.0, f64::INFINITY);

/// How many roundings of its scale a [`Near`] result may be off by.
pub const ROUNDINGS: f64 = 32.0;

/// The significant bits of a float type, and the exponent of its largest values.
fn format(dtype: DType) -> Option<(i32, i32)> {
    match dtype {
        DType::F16 => Some((11, 15)),
        DType::BF16 => Some((8, 127)),
        DType::F32 => Some((24, 127)),
        DType::F64 => Some((53, 1023)),
        _ => None,
    }
}

pub fn is_float(dtype: DType) -> bool {
    format(dtype).is_some()
}

pub fn integer_range(dtype: DType) -> (i128, i128) {
    let count = 1_i128 << (8 * dtype.size());
    match dtype {
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => (-count / 2, count / 2 - 1),
        _ => (0, count - 1),
    }
}

/// The largest value of a float type, and the smallest above zero.
pub fn float_range(dtype: DType) -> (f64, f64) {
    let (bits, top) = format(dtype).unwrap();
    (libm::scalbn(2.0 - libm::scalbn(1.0, 1 - bits), top), libm::scalbn(1.0, 2 - top - bits))
}

/// The distance from `x` to the next value away from zero.
pub fn spacing(x: f64, dtype: DType) -> f64 {
    let (bits, top) = format(dtype).unwrap();
    libm::scalbn(1.0, libm::ilogb(x).clamp(1 - top, top) + 1 - bits)
}

fn round(x: f64, dtype: DType) -> f64 {
    let unit = spacing(x, dtype);
    let rounded = (x / unit).round_ties_even() * unit;
    if rounded.abs() > float_range(dtype).0 { f64::INFINITY.copysign(x) } else { rounded }
}

impl Value {
    pub fn float(self) -> f64 {
        match self {
            Int(x) => x as f64,
            Float(x) | Near(x, _) => x,
        }
    }

    pub fn int(self) -> i128 {
        let Int(x) = self else { panic!("{self:?} is not an integer") };
        x
    }

    pub fn is_nan(self) -> bool {
        self.float().is_nan()
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }

    /// `number`, as the same kind of value.
    pub fn like(self, number: i8) -> Self {
        if matches!(self, Int(_)) { Int(number.into()) } else { Float(number.into()) }
    }

    /// One function for floats and another for integers.
    pub fn either(self, float: impl Fn(f64) -> f64, int: impl Fn(i128) -> i128) -> Self {
        if let Int(x) = self { Int(int(x)) } else { Float(float(self.float())) }
    }

    pub fn abs(self) -> Self {
        self.either(f64::abs, i128::abs)
    }

    pub fn max(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }

    pub fn min(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }

    /// The same number, but a zero may have either sign.
    pub fn any_zero(self) -> Self {
        if let Float(x) = self { Near(x, 0.0) } else { self }
    }

    /// The order of a sort: NaN last, and the zeros tied.
    pub fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(self.is_nan().cmp(&other.is_nan()))
    }

    /// As Rust's `as`.
    pub fn cast(self, dtype: DType) -> Self {
        match self {
            Near(..) => self,
            _ if dtype == DType::Bool => self.is_true().into(),
            Float(x) if is_float(dtype) => Float(round(x, dtype)),
            Int(x) if dtype == DType::F64 => Float(x as f64),
            // The last bit remembers whatever `f64` has no room for, so that only one rounding counts.
            Int(x) if is_float(dtype) => {
                let lost = (x.abs() >> 53 != 0).then_some(x.abs() & 0xfff);
                let kept =
                    lost.map_or(x.abs(), |lost| (x.abs() - lost) | i128::from(lost != 0) << 12);
                Float(round((kept * x.signum()) as f64, dtype))
            }
            Float(x) => Int((x as i128).clamp(integer_range(dtype).0, integer_range(dtype).1)),
            Int(x) => {
                let (least, most) = integer_range(dtype);
                Int(x.wrapping_sub(least).rem_euclid(most - least + 1) + least)
            }
        }
    }

    /// Whether a device's answer is right. `None` if any would be.
    pub fn admits(self, actual: Self, dtype: DType) -> Option<bool> {
        let both_nan = self.is_nan() && actual.is_nan();
        let working = if dtype == DType::F64 { dtype } else { DType::F32 };
        Some(match (self, actual) {
            (Float(x), Float(y)) => x.to_bits() == y.to_bits() || both_nan,
            (Near(_, scale), _) if scale > float_range(working).0 / 2.0 => return None,
            (Near(x, scale), Float(y)) if x.is_finite() => {
                let least = if scale > 0.0 { float_range(working).1 } else { 0.0 };
                let slack = ROUNDINGS * (spacing(1.0, working) * scale + least);
                round(x - slack, dtype) <= y && y <= round(x + slack, dtype)
            }
            (Near(x, _), Float(y)) => x == y || both_nan,
            _ => self == actual,
        })
    }
}

impl From<bool> for Value {
    fn from(x: bool) -> Self {
        Int(x.into())
    }
}

impl From<usize> for Value {
    fn from(x: usize) -> Self {
        Int(x as i128)
    }
}

macro_rules! operators {
    ($($Trait:ident $name:ident: $int:expr;)+) => {$(
        impl $Trait for Value {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                self.either(|x| x.$name(other.float()), |x| $int(x, other.int()))
            }
        }
    )+};
}

operators! {
    Add add: i128::wrapping_add;
    Sub sub: i128::wrapping_sub;
    Mul mul: i128::wrapping_mul;
    Div div: |x: i128, y| x.checked_div(y).unwrap_or(0);
    Rem rem: |x: i128, y| x.checked_rem(y).unwrap_or(0);
}
