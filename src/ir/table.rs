//! Every element-wise operation, one row each.
//!
//! A row gives the documentation and an example, the [`Op`](super::Op) variant, the public method (or `internal`
//! for operators and methods written by hand), the result type and the element bound. Then come a
//! host body and a device expression, for floats and for integers.
//!
//! In both, `T` is the operand type: never a 16-bit float, which is widened first, and `u8` for
//! `bool`. On the device, `U` is an unsigned type at least as wide as `T`, in which arithmetic
//! wraps, and `$` stands for the name of `T`, to pick a helper of `kernels/include/float.h` or
//! `kernels/include/integer.h`. Host helpers are in `backend/cpu/interpreter/math.rs`.
//!
//! A row whose bound admits complex numbers has its formula for them in `complex/functions.rs`.

/// Calls the macro `$callback` with the rows of the table.
macro_rules! elementwise_table {
    ($callback:ident) => { $callback! {
        Add: internal add(x, y) -> T, Number {
            float: x + y, "x + y";
            int: x.wrapping_add(y), "(U)x + (U)y";
        }
        Sub: internal sub(x, y) -> T, Number {
            float: x - y, "x - y";
            int: x.wrapping_sub(y), "(U)x - (U)y";
        }
        Mul: internal mul(x, y) -> T, Number {
            float: x * y, "x * y";
            int: x.wrapping_mul(y), "(U)x * (U)y";
        }
        Div: internal div(x, y) -> T, Number {
            float: x / y, "x / y";
            int: if y == 0 { 0 } else { x.wrapping_div(y) }, "quotient_$(x, y)";
        }
        Rem: internal rem(x, y) -> T, Number {
            float: x % y, "fmod(x, y)";
            int: x.checked_rem(y).unwrap_or(0), "leftover_$(x, y)";
        }
        Neg: internal neg(x) -> T, Number {
            float: -x, "-x";
            int: x.wrapping_neg(), "(U)0 - (U)x";
        }
        And: internal bitand(x, y) -> T, Bitwise { int: x & y, "x & y"; }
        Or: internal bitor(x, y) -> T, Bitwise { int: x | y, "x | y"; }
        Xor: internal bitxor(x, y) -> T, Bitwise { int: x ^ y, "x ^ y"; }
        LeakyRelu: internal leaky_relu(x, y) -> T, Float {
            float: if x < 0.0 { x * y } else { x }, "x < 0 ? x * y : x";
        }
        Elu: internal elu(x, y) -> T, Float {
            float: if x < 0.0 { x.bounded_expm1() * y } else { x }, "x < 0 ? expm1(x) * y : x";
        }
        PowerOfTwo: internal power_of_two(x) -> T, Float { float: x.power_of_two(), "power_of_two_$(x)"; }
        // One step from a float towards a different one, on their bits, so that it serves 16-bit floats too.
        NextBits: internal next_bits(x, y) -> T, Integer { int: x.next_bits(y), "next_bits_$(x, y)"; }

        /// The absolute value. The most negative integer stays as it is.
        #[doc = example!("tensor![-2, 3].abs()" == "[2, 3]")]
        #[doc(alias("absolute", "fabs"))]
        Abs: pub abs(x) -> T, Real {
            float: x.abs(), "fabs(x)";
            int: if x.is_below_zero() { x.wrapping_neg() } else { x }, "x < 0 ? (U)0 - (U)x : (U)x";
        }
        /// -1, 0 or 1 by the sign of each element; NaN for NaN.
        #[doc = example!("tensor![-2, 0, 3].sign()" == "[-1, 0, 1]")]
        #[doc(alias("sgn", "signum"))]
        Sign: pub sign(x) -> T, Real {
            float: if x == 0.0 { 0.0 } else { x.signum() }, "x > 0 ? (T)1 : x < 0 ? (T)-1 : x == 0 ? (T)0 : x";
            int: T::from(x > 0) - T::from(x.is_below_zero()), "(x > 0) - (x < 0)";
        }
        /// Each element times itself.
        #[doc = example!("tensor![-2, 3].square()" == "[4, 9]")]
        Square: pub square(x) -> T, Number {
            float: x * x, "x * x";
            int: x.wrapping_mul(x), "(U)x * (U)x";
        }
        /// `1 / x`.
        #[doc = example!("tensor![4.0].reciprocal()" == "[0.25]")]
        #[doc(alias("recip"))]
        Reciprocal: pub reciprocal(x) -> T, Inexact { float: 1.0 / x, "1 / x"; }
        /// The square root, correctly rounded.
        #[doc = example!("tensor![9.0].sqrt()" == "[3.0]")]
        Sqrt: pub sqrt(x) -> T, Inexact { float: x.sqrt(), "sqrt(x)"; }
        /// `1 / sqrt(x)`.
        #[doc = example!("tensor![4.0].rsqrt()" == "[0.5]")]
        Rsqrt: pub rsqrt(x) -> T, Inexact { float: 1.0 / x.sqrt(), "1 / sqrt(x)"; }
        /// The cube root.
        #[doc = example!("tensor![-8.0].cbrt()" ~ "-2.0")]
        Cbrt: pub cbrt(x) -> T, Float { float: T::of(libm::cbrt(x.into())), "cbrt(x)"; }

        /// Rounds down.
        #[doc = example!("tensor![-1.5, 1.5].floor()" == "[-2.0, 1.0]")]
        Floor: pub floor(x) -> T, Real { float: x.floor(), "floor(x)"; int: x, "x"; }
        /// Rounds up.
        #[doc = example!("tensor![-1.5, 1.5].ceil()" == "[-1.0, 2.0]")]
        Ceil: pub ceil(x) -> T, Real { float: x.ceil(), "ceil(x)"; int: x, "x"; }
        /// Rounds towards zero.
        #[doc = example!("tensor![-1.5, 1.5].trunc()" == "[-1.0, 1.0]")]
        #[doc(alias("fix"))]
        Trunc: pub trunc(x) -> T, Real { float: x.trunc(), "trunc(x)"; int: x, "x"; }
        /// Rounds to the nearest integer, and halves to the even one, as NumPy does.
        #[doc = example!("tensor![1.5, 2.5].round()" == "[2.0, 2.0]")]
        #[doc(alias("rint", "around"))]
        Round: pub round(x) -> T, Real { float: x.round_ties_even(), "rint(x)"; int: x, "x"; }

        /// `e` to the power of each element.
        #[doc = example!("tensor![0.5].exp()" ~ "1.64872")]
        Exp: pub exp(x) -> T, Inexact { float: x.vector_exp(), "exp(x)"; }
        /// 2 to the power of each element.
        #[doc = example!("tensor![3.0].exp2()" ~ "8.0")]
        Exp2: pub exp2(x) -> T, Inexact { float: x.exp2(), "exp2(x)"; }
        /// `exp(x) - 1`, accurate near 0.
        #[doc = example!("tensor![0.5].expm1()" ~ "0.648721")]
        #[doc(alias("exp_m1"))]
        Expm1: pub expm1(x) -> T, Inexact { float: x.exp_m1(), "expm1(x)"; }
        /// The natural logarithm.
        #[doc = example!("tensor![10.0].log()" ~ "2.30259")]
        #[doc(alias("ln"))]
        Log: pub log(x) -> T, Inexact { float: x.vector_log(), "log(x)"; }
        /// `log(1 + x)`, accurate near 0.
        #[doc = example!("tensor![0.5].log1p()" ~ "0.405465")]
        #[doc(alias("ln_1p"))]
        Log1p: pub log1p(x) -> T, Inexact { float: x.vector_log1p(), "log1p(x)"; }
        /// The logarithm to base 2.
        #[doc = example!("tensor![8.0].log2()" ~ "3.0")]
        Log2: pub log2(x) -> T, Inexact { float: x.log2(), "log2(x)"; }
        /// The logarithm to base 10.
        #[doc = example!("tensor![100.0].log10()" ~ "2.0")]
        Log10: pub log10(x) -> T, Inexact { float: x.log10(), "log10(x)"; }

        /// The sine of an angle in radians.
        #[doc = example!("tensor![0.5].sin()" ~ "0.479426")]
        Sin: pub sin(x) -> T, Inexact { float: T::of(libm::sin(x.into())), "sin(x)"; }
        /// The cosine of an angle in radians.
        #[doc = example!("tensor![0.5].cos()" ~ "0.877583")]
        Cos: pub cos(x) -> T, Inexact { float: T::of(libm::cos(x.into())), "cos(x)"; }
        /// The tangent of an angle in radians.
        #[doc = example!("tensor![0.5].tan()" ~ "0.546302")]
        Tan: pub tan(x) -> T, Inexact { float: x.tan(), "tan(x)"; }
        /// The inverse sine, in radians.
        #[doc = example!("tensor![0.5].asin()" ~ "0.523599")]
        #[doc(alias("arcsin"))]
        Asin: pub asin(x) -> T, Inexact { float: x.asin(), "asin(x)"; }
        /// The inverse cosine, in radians.
        #[doc = example!("tensor![0.5].acos()" ~ "1.0472")]
        #[doc(alias("arccos"))]
        Acos: pub acos(x) -> T, Inexact { float: x.acos(), "acos(x)"; }
        /// The inverse tangent, in radians.
        #[doc = example!("tensor![0.5].atan()" ~ "0.463648")]
        #[doc(alias("arctan"))]
        Atan: pub atan(x) -> T, Inexact { float: x.atan(), "atan(x)"; }
        /// The hyperbolic sine.
        #[doc = example!("tensor![0.5].sinh()" ~ "0.521095")]
        Sinh: pub sinh(x) -> T, Inexact { float: x.sinh(), "sinh(x)"; }
        /// The hyperbolic cosine.
        #[doc = example!("tensor![0.5].cosh()" ~ "1.12763")]
        Cosh: pub cosh(x) -> T, Inexact { float: x.cosh(), "cosh(x)"; }
        /// The hyperbolic tangent.
        #[doc = example!("tensor![0.5].tanh()" ~ "0.462117")]
        Tanh: pub tanh(x) -> T, Inexact { float: x.vector_tanh(), "tanh(x)"; }
        /// The inverse hyperbolic sine.
        #[doc = example!("tensor![0.5].asinh()" ~ "0.481212")]
        #[doc(alias("arcsinh"))]
        Asinh: pub asinh(x) -> T, Inexact { float: T::of(libm::asinh(x.into())), "asinh(x)"; }
        /// The inverse hyperbolic cosine.
        #[doc = example!("tensor![2.0].acosh()" ~ "1.31696")]
        #[doc(alias("arccosh"))]
        Acosh: pub acosh(x) -> T, Inexact {
            float: if x < 1.0 { T::NAN } else { T::of(libm::acosh(x.into())) }, "acosh(x)";
        }
        /// The inverse hyperbolic tangent.
        #[doc = example!("tensor![0.5].atanh()" ~ "0.549306")]
        #[doc(alias("arctanh"))]
        Atanh: pub atanh(x) -> T, Inexact { float: T::of(libm::atanh(x.into())), "atanh(x)"; }

        /// The error function.
        #[doc = example!("tensor![0.5].erf()" ~ "0.5205")]
        Erf: pub erf(x) -> T, Float { float: T::of(libm::erf(x.into())), "erf(x)"; }
        /// `1 - erf(x)`, accurate for large `x`. Within 6 ulp, or on OpenCL the 16 that its standard allows.
        #[doc = example!("tensor![0.5].erfc()" ~ "0.4795")]
        Erfc: pub erfc(x) -> T, Float { float: T::of(libm::erfc(x.into())), "erfc(x)"; }
        /// The logarithm of the absolute value of the gamma function.
        ///
        /// Within 6 ulp for positive `x`. For negative `x`, where the function has many zeros,
        /// within 16 ulp of the larger of the result and 4.
        #[doc = example!("tensor![5.0].lgamma()" ~ "3.17805")]
        #[doc(alias("gammaln"))]
        Lgamma: pub lgamma(x) -> T, Float { float: T::of(libm::lgamma(x.into())), "log_gamma_$(x)"; }

        /// `max(x, 0)`. NaN stays NaN.
        #[doc = example!("tensor![-2.0, 3.0].relu()" == "[0.0, 3.0]")]
        Relu: pub relu(x) -> T, Real {
            float: if x <= 0.0 { 0.0 } else { x }, "x <= 0 ? (T)0 : x";
            int: if x.is_below_zero() { 0 } else { x }, "x < 0 ? (T)0 : x";
        }
        /// The logistic function, `1 / (1 + exp(-x))`.
        #[doc = example!("tensor![2.0].sigmoid()" ~ "0.880797")]
        #[doc(alias("expit"))]
        Sigmoid: pub sigmoid(x) -> T, Float { float: x.sigmoid(), "sigmoid_$(x)"; }
        /// `x * sigmoid(x)`.
        ///
        /// Within 5 ulp, or `|x|` ulp where `sigmoid(x)` is subnormal.
        #[doc = example!("tensor![2.0].silu()" ~ "1.76159")]
        #[doc(alias("swish"))]
        Silu: pub silu(x) -> T, Float { float: x.gated_by(x.sigmoid()), "gated_$(x, sigmoid_$(x))"; }
        /// `log(1 + exp(x))`.
        #[doc = example!("tensor![2.0].softplus()" ~ "2.12693")]
        Softplus: pub softplus(x) -> T, Float { float: x.logaddexp(0.0), "logaddexp_$(x, 0)"; }
        /// `x` times the standard normal distribution function of `x`.
        ///
        /// Within 6 ulp for positive `x` and `6 + 2x²` ulp for negative `x`.
        #[doc = example!("tensor![1.0].gelu()" ~ "0.841345")]
        Gelu: pub gelu(x) -> T, Float { float: x.gelu(), "gelu_$(x)"; }
        /// The tanh approximation of [`gelu`](Self::gelu):
        /// `x/2 * (1 + tanh(sqrt(2/π) * (x + 0.044715x³)))`.
        ///
        /// Within 6 ulp of that formula for positive `x` and `6 + 4|x| + |x|³/2` ulp for negative `x`.
        #[doc = example!("tensor![1.0].gelu_tanh()" ~ "0.841192")]
        GeluTanh: pub gelu_tanh(x) -> T, Float { float: x.gelu_tanh(), "gelu_tanh_$(x)"; }

        /// Which elements are NaN.
        #[doc = example!("tensor![1.0, f64::NAN].is_nan()" == "[false, true]")]
        #[doc(alias("isnan"))]
        IsNan: pub is_nan(x) -> bool, Number { float: x.is_nan(), "x != x"; int: { _ = x; false }, "0"; }
        /// Which elements are infinite.
        #[doc = example!("tensor![1.0, f64::INFINITY].is_inf()" == "[false, true]")]
        #[doc(alias("isinf"))]
        IsInf: pub is_inf(x) -> bool, Number {
            float: x.is_infinite(), "fabs(x) == (T)INFINITY";
            int: { _ = x; false }, "0";
        }
        /// Which elements are neither infinite nor NaN.
        #[doc = example!("tensor![1.0, f64::NAN].is_finite()" == "[true, false]")]
        #[doc(alias("isfinite"))]
        IsFinite: pub is_finite(x) -> bool, Number {
            float: x.is_finite(), "fabs(x) < (T)INFINITY";
            int: { _ = x; true }, "1";
        }
        /// Which elements have their sign bit set, as `-0.0` has.
        #[doc = example!("tensor![-0.0, 0.0].signbit()" == "[true, false]")]
        Signbit: pub signbit(x) -> bool, Float { float: x.is_sign_negative(), "sign_bit_$(x)"; }

        /// The larger of each pair. NaN wins.
        #[doc = example!("tensor![1, 5].maximum(3)?" == "[3, 5]")]
        Maximum: pub maximum(x, y) -> T, Real {
            float: if x > y || x.is_nan() { x } else { y }, "x > y || x != x ? x : y";
            int: x.max(y), "x > y ? x : y";
        }
        /// The smaller of each pair. NaN wins.
        #[doc = example!("tensor![1, 5].minimum(3)?" == "[1, 3]")]
        Minimum: pub minimum(x, y) -> T, Real {
            float: if x < y || x.is_nan() { x } else { y }, "x < y || x != x ? x : y";
            int: x.min(y), "x < y ? x : y";
        }
        /// `x`, or `y` where `x` is NaN.
        NanTo: internal nan_to(x, y) -> T, Float { float: if x.is_nan() { y } else { x }, "x != x ? y : x"; }
        /// Each element to the power of `other`.
        ///
        /// Integers wrap, and a negative power truncates as division does: to 0, unless the base is 1 or -1.
        /// A complex number is multiplied out if `other` is a whole scalar from -100 to 100.
        /// On OpenCL, floats are within the 16 ulp that its standard allows.
        #[doc = example!("tensor![2, 3].pow(3)?" == "[8, 27]")]
        #[doc(alias("power", "powf", "powi"))]
        Pow: pub pow(x, y) -> T, Number { float: power(x, y), "power_$(x, y)"; int: x.power(y), "power_$(x, y)"; }
        /// The quotient rounded down, as NumPy's `//`. An integer divided by 0 gives 0.
        #[doc = example!("tensor![-7, 7].floor_divide(2)?" == "[-4, 3]")]
        FloorDivide: pub floor_divide(x, y) -> T, Real {
            float: x.floor_divide(y), "floor_divide_$(x, y)";
            int: x.floor_divide(y), "floor_divide_$(x, y)";
        }
        /// What [`floor_divide`](Self::floor_divide) leaves, with the sign of `other`, as NumPy's `%`.
        #[doc = example!("tensor![-7, 7].remainder(3)?" == "[2, 1]")]
        #[doc(alias("mod"))]
        Remainder: pub remainder(x, y) -> T, Real {
            float: x.remainder(y), "remainder_$(x, y)";
            int: x.remainder(y), "remainder_$(x, y)";
        }
        /// The angle of the point (`other`, `self`), in radians from -π to π.
        #[doc = example!("tensor![1.0].atan2(2.0)?" ~ "0.463648")]
        #[doc(alias("arctan2"))]
        Atan2: pub atan2(x, y) -> T, Float { float: x.atan2(y), "atan2(x, y)"; }
        /// `sqrt(x² + y²)`, without overflow on the way.
        #[doc = example!("tensor![3.0].hypot(4.0)?" ~ "5.0")]
        Hypot: pub hypot(x, y) -> T, Float { float: x.hypot(y), "hypot(x, y)"; }
        /// The magnitude of each element with the sign of `other`.
        #[doc = example!("tensor![2.0].copysign(-1.0)?" == "[-2.0]")]
        Copysign: pub copysign(x, y) -> T, Float { float: x.copysign(y), "copysign(x, y)"; }
        /// `log(exp(x) + exp(y))`, without overflow on the way.
        ///
        /// Within 4 ulp of the larger of the result and 1.
        #[doc = example!("tensor![1.0].logaddexp(2.0)?" ~ "2.31326")]
        Logaddexp: pub logaddexp(x, y) -> T, Float { float: x.logaddexp(y), "logaddexp_$(x, y)"; }
        /// Shifts left by `other` bits. A negative count, or one past the width, gives 0.
        #[doc = example!("tensor![1, 3].bitwise_left_shift(2)?" == "[4, 12]")]
        #[doc(alias("left_shift"))]
        ShiftLeft: pub bitwise_left_shift(x, y) -> T, Integer {
            int: if y.is_shift_count() { x << y } else { 0 }, "(U)y < 8 * sizeof(T) ? (U)x << y : (U)0";
        }
        /// Shifts right by `other` bits, keeping the sign. A negative count, or one past the
        /// width, shifts every bit out.
        #[doc = example!("tensor![-8, 9].bitwise_right_shift(2)?" == "[-2, 2]")]
        #[doc(alias("right_shift"))]
        ShiftRight: pub bitwise_right_shift(x, y) -> T, Integer {
            int: if y.is_shift_count() { x >> y } else { x >> (T::BITS - 1) >> 1 },
                "(U)y < 8 * sizeof(T) ? x >> y : x >> (8 * sizeof(T) - 1) >> 1";
        }

        /// Which elements equal `other`.
        #[doc = example!("tensor![1, 2, 3].equal(2)?" == "[false, true, false]")]
        #[doc(alias("eq"))]
        Equal: pub equal(x, y) -> bool, Element { float: x == y, "x == y"; int: x == y, "x == y"; }
        /// Which elements differ from `other`. NaN differs from everything.
        #[doc = example!("tensor![1, 2, 3].not_equal(2)?" == "[true, false, true]")]
        #[doc(alias("ne"))]
        NotEqual: pub not_equal(x, y) -> bool, Element { float: x != y, "x != y"; int: x != y, "x != y"; }
        /// Which elements are below `other`.
        #[doc = example!("tensor![1, 2, 3].less(2)?" == "[true, false, false]")]
        #[doc(alias("lt"))]
        Less: pub less(x, y) -> bool, Real { float: x < y, "x < y"; int: x < y, "x < y"; }
        /// Which elements are at most `other`.
        #[doc = example!("tensor![1, 2, 3].less_equal(2)?" == "[true, true, false]")]
        #[doc(alias("le"))]
        LessEqual: pub less_equal(x, y) -> bool, Real { float: x <= y, "x <= y"; int: x <= y, "x <= y"; }
        /// Which elements are above `other`.
        #[doc = example!("tensor![1, 2, 3].greater(2)?" == "[false, false, true]")]
        #[doc(alias("gt"))]
        Greater: pub greater(x, y) -> bool, Real { float: x > y, "x > y"; int: x > y, "x > y"; }
        /// Which elements are at least `other`.
        #[doc = example!("tensor![1, 2, 3].greater_equal(2)?" == "[false, true, true]")]
        #[doc(alias("ge"))]
        GreaterEqual: pub greater_equal(x, y) -> bool, Real { float: x >= y, "x >= y"; int: x >= y, "x >= y"; }
    }};
}

pub(crate) use elementwise_table;
