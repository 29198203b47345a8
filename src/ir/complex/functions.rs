//! The arithmetic and the functions of complex numbers, in terms of real ones.
//!
//! The branch cuts are those of C99 and NumPy, where the sign of a zero chooses the side of a cut.
//! Division follows Smith (1962), and the inverse functions follow Kahan, "Branch Cuts for Complex
//! Elementary Functions" (1987). A program has no branches, so a special case is a selection between two
//! results.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, LOG10_E};

use super::formula::Real;
use crate::ir::op::Op;

/// The real and the imaginary part.
#[derive(Clone, Copy)]
pub(super) struct Complex<'a>(pub Real<'a>, pub Real<'a>);

pub(super) fn apply<'a>(op: Op, z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    let Complex(x, y) = z;
    match op {
        Op::Add => Complex(x + w.0, y + w.1),
        Op::Sub => Complex(x - w.0, y - w.1),
        Op::Neg => Complex(-x, -y),
        Op::Mul | Op::Square => z.times(w),
        Op::Div => z.over(w),
        Op::Reciprocal => z.one().over(z),
        Op::Sqrt => z.sqrt(),
        Op::Rsqrt => z.one().over(z.sqrt()),
        Op::Pow => z.power(w),
        Op::Exp => z.exp(),
        Op::Exp2 => Complex(x, y * LN_2).polar(Real::exp2),
        Op::Expm1 => z.expm1(),
        Op::Log => z.log(),
        Op::Log1p => z.log1p(),
        Op::Log2 => z.log().scaled(x.constant(LOG2_E)),
        Op::Log10 => z.log().scaled(x.constant(LOG10_E)),
        Op::Sinh => z.sinh(),
        Op::Cosh => z.cosh(),
        Op::Tanh => z.tanh(),
        Op::Asinh => z.times_i().asin().over_i(),
        Op::Acosh => z.acosh(),
        Op::Atanh => z.atanh(),
        Op::Sin => z.times_i().sinh().over_i(),
        Op::Cos => z.times_i().cosh(),
        Op::Tan => z.times_i().tanh().over_i(),
        Op::Asin => z.asin(),
        Op::Acos => z.acos(),
        Op::Atan => z.times_i().atanh().over_i(),
        _ => unreachable!("{} does not take complex numbers", op.name()),
    }
}

/// The product, except that zero times an infinity is a zero of the product's sign.
fn product<'a>(a: Real<'a>, b: Real<'a>) -> Real<'a> {
    let finite = |own: Real<'a>, other: Real<'a>| {
        (own.is_inf() & other.equals(0.0)).select(own.constant(1.0).copysign(own), own)
    };
    finite(a, b) * finite(b, a)
}

impl<'a> Complex<'a> {
    fn one(self) -> Self {
        Self(self.0.constant(1.0), self.0.constant(0.0))
    }

    fn times_i(self) -> Self {
        Self(-self.1, self.0)
    }

    fn over_i(self) -> Self {
        Self(self.1, -self.0)
    }

    fn scaled(self, factor: Real<'a>) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }

    fn or_else(self, condition: Real<'a>, other: Self) -> Self {
        Self(condition.select(other.0, self.0), condition.select(other.1, self.1))
    }

    fn is_zero(self) -> Real<'a> {
        self.0.equals(0.0) & self.1.equals(0.0)
    }

    fn larger_part(self) -> Real<'a> {
        self.0.abs().max(self.1.abs())
    }

    /// An even power of two that moves a number away from the ends of the range. It is 1 for all others.
    fn safe_scale(self) -> Real<'a> {
        let size = self.larger_part();
        let up = size.below(size.by_type(1e-30, 1e-290));
        let up = up.select(size.by_type(2_f64.powi(48), 2_f64.powi(106)), 1.0);
        size.above(size.by_type(8e37, 4e307)).select(0.25, up)
    }

    fn times(self, Self(c, d): Self) -> Self {
        let Self(a, b) = self;
        Self(a * c - b * d, a * d + b * c)
    }

    /// Dividing by the divisor's larger part first takes no squares, which could overflow.
    fn over(self, divisor: Self) -> Self {
        let (above, below) = (self.safe_scale(), divisor.safe_scale());
        let (Self(a, b), Self(c, d)) = (self.scaled(above), divisor.scaled(below));
        let swaps = d.abs().above(c.abs());
        let (Self(large, small), Self(u, v)) =
            (Self(c, d).or_else(swaps, Self(d, c)), Self(a, b).or_else(swaps, Self(b, a)));
        let ratio = small.equals(0.0).select(0.0, small / large);
        let (size, turned) = (large + small * ratio, u * ratio);
        Self((u + v * ratio) / size, swaps.select(turned - v, v - turned) / size)
            .scaled(below / above)
    }

    pub fn whole_power(self, exponent: i32) -> Self {
        match exponent {
            0 => self.one(),
            1 => self,
            ..0 => self.one().over(self).whole_power(-exponent),
            _ => {
                let half = self.whole_power(exponent / 2);
                if exponent % 2 == 0 { half.times(half) } else { half.times(half).times(self) }
            }
        }
    }

    fn power(self, exponent: Self) -> Self {
        let zero = self.0.constant(0.0);
        let general = self.log().times(exponent).exp();
        let general = general.or_else(self.is_zero() & exponent.0.above(0.0), Self(zero, zero));
        general.or_else(exponent.is_zero(), self.one())
    }

    fn sqrt(self) -> Self {
        let (scale, Self(x, y)) = (self.safe_scale(), self);
        let Self(a, b) = self.scaled(scale);
        let large =
            y.is_inf().select(f64::INFINITY, ((a.abs() + a.hypot(b)) * 0.5).sqrt() / scale.sqrt());
        let small = (y.is_inf() | y.equals(0.0)).select(y.abs(), y.abs() / (large + large));
        let (on_left, small) =
            (x.below(0.0), (y.is_inf() | large.equals(large)).select(small, large));
        Self(on_left.select(small, large), on_left.select(large, small).copysign(y))
    }

    /// `power(re) * (cos(im) + i sin(im))`. A large power is applied in two halves, because a small sine
    /// can bring it back into range.
    fn polar(self, power: fn(Real<'a>) -> Real<'a>) -> Self {
        let Self(x, y) = self;
        let y = (x.equals(f64::NEG_INFINITY) & y.is_inf()).select(0.0, y);
        let is_large = x.above(x.by_type(80.0, 700.0));
        let first = power(is_large.select(x * 0.5, x));
        let Self(re, im) = Self(y.cos(), y.sin()).scaled(first).scaled(is_large.select(first, 1.0));
        Self((x.equals(f64::INFINITY) & y.is_inf()).select(x, re), y.equals(0.0).select(y, im))
    }

    fn exp(self) -> Self {
        self.polar(Real::exp)
    }

    fn expm1(self) -> Self {
        let (Self(x, y), Self(re, im)) = (self, self.exp());
        let sine = (y * 0.5).sin();
        Self(x.abs().below(1.0).select(x.expm1() * y.cos() - sine * sine * 2.0, re - 1.0), im)
    }

    fn log(self) -> Self {
        let (Self(x, y), scale) = (self, self.safe_scale());
        let modulus = (x * scale).hypot(y * scale);
        // Near the unit circle, the rounding of the modulus would be all that is left of its logarithm.
        let (large, small) = (self.larger_part(), x.abs().min(y.abs()));
        let near = ((large - 1.0) * (large + 1.0) + small * small).log1p() * 0.5;
        let is_near = modulus.above(0.7) & modulus.below(1.5);
        Self(is_near.select(near, modulus.log() - scale.log()), y.atan2(x))
    }

    fn log1p(self) -> Self {
        let Self(x, y) = self;
        let (Self(re, im), near) = (Self(x + 1.0, y).log(), (x * (x + 2.0) + y * y).log1p() * 0.5);
        Self(self.larger_part().below(0.4).select(near, re), im)
    }

    /// `sinh(re)` and `cosh(re)`, and a factor that both still lack, as in [`Self::polar`].
    fn hyperbolic(self) -> [Real<'a>; 3] {
        let x = self.0;
        let (is_large, root) = (x.abs().above(x.by_type(80.0, 700.0)), (x.abs() * 0.5).exp());
        let (sinh, cosh) = ((root * 0.5).copysign(x), root * 0.5);
        [
            is_large.select(sinh, x.sinh()),
            is_large.select(cosh, x.cosh()),
            is_large.select(root, 1.0),
        ]
    }

    fn sinh(self) -> Self {
        let ([sinh, cosh, rest], y) = (self.hyperbolic(), self.1);
        Self(sinh * y.cos() * rest, y.equals(0.0).select(y, cosh * y.sin() * rest))
    }

    fn cosh(self) -> Self {
        let ([sinh, cosh, rest], Self(x, y)) = (self.hyperbolic(), self);
        let zero = y * x.constant(1.0).copysign(x);
        Self(cosh * y.cos() * rest, y.equals(0.0).select(zero, sinh * y.sin() * rest))
    }

    fn tanh(self) -> Self {
        let Self(x, y) = self;
        let y = (x.is_inf() & y.is_inf()).select(0.0, y);
        let (tan, sinh) = (y.tan(), x.sinh());
        let secant_squared = tan * tan + 1.0;
        let below = secant_squared * sinh * sinh + 1.0;
        let near = Self(secant_squared * (sinh * sinh + 1.0).sqrt() * sinh / below, tan / below);
        let far =
            Self(x.constant(1.0).copysign(x), tan / secant_squared * 4.0 * (x.abs() * -2.0).exp());
        near.or_else(x.abs().above(20.0), far)
    }

    /// `sqrt(1 - z)` and `sqrt(1 + z)`.
    fn roots(self) -> [Self; 2] {
        let Self(x, y) = self;
        [Self(-x + 1.0, -y).sqrt(), Self(x + 1.0, y).sqrt()]
    }

    /// `asinh(a * b + c * d)`, where both products have one sign. Their sum can pass the largest float.
    fn asinh_of_products([a, b, c, d]: [Real<'a>; 4]) -> Real<'a> {
        let (whole, quarter) =
            (product(a, b) + product(c, d), product(a * 0.25, b) + product(c * 0.25, d));
        whole.is_inf().select((quarter.abs().log() + 3.0 * LN_2).copysign(quarter), whole.asinh())
    }

    fn asin(self) -> Self {
        let [Self(a, b), Self(c, d)] = self.roots();
        let re = (self.0).atan2(product(a, c) - product(b, d));
        let re = (self.0.is_inf() & self.1.is_inf()).select(self.0.atan2(self.1.abs()), re);
        Self(re, Self::asinh_of_products([a, d, -b, c]))
    }

    fn acos(self) -> Self {
        let [Self(a, b), Self(c, d)] = self.roots();
        let re = (self.0.is_inf() & self.1.is_inf())
            .select(self.1.abs().atan2(self.0), a.atan2(c) * 2.0);
        Self(re, Self::asinh_of_products([b, c, -a, d]))
    }

    fn acosh(self) -> Self {
        let Self(re, im) = self.acos();
        Self(im.abs(), re.copysign(self.1))
    }

    fn atanh(self) -> Self {
        let (x, y) = (self.0.abs(), self.1);
        let distance = (-x + 1.0).hypot(y);
        let near_one = ((x + 1.0).hypot(y).log() - distance.log()) * 0.5;
        let re =
            distance.below(0.5).select(near_one, (x / distance / distance * 4.0).log1p() * 0.25);
        let im = y.atan2(((-x + 1.0) * (x + 1.0) - y * y) * 0.5) * 0.5;
        let im = (x.equals(1.0) & y.abs().above(0.0))
            .select(x.atan2(y.abs() * -0.5).copysign(y) * 0.5, im);
        let far = Self(x.constant(0.0), x.constant(FRAC_PI_2).copysign(y));
        let Self(re, im) = Self(re, im).or_else(distance.is_inf(), far);
        Self(re.copysign(self.0), im)
    }
}
