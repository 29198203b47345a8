//! The functions that are not exactly rounded: how to call each, its value in `f64`, and its bound.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2};

use strida::Float;

/// Its own sine and cosine are wrong for huge arguments.
pub const IS_MINGW: bool = cfg!(all(windows, target_env = "gnu"));

/// Calls the macro `$callback` with rows of `name(operands) call => reference;`.
macro_rules! function_table {
    ($callback:ident) => { $callback! {
        rsqrt(x) x.rsqrt() => x.sqrt().recip();
        cbrt(x) x.cbrt() => x.cbrt();
        exp(x) x.exp() => x.exp();
        exp2(x) x.exp2() => x.exp2();
        expm1(x) x.expm1() => x.exp_m1();
        log(x) x.log() => x.ln();
        log1p(x) x.log1p() => x.ln_1p();
        log2(x) x.log2() => x.log2();
        log10(x) x.log10() => x.log10();
        sin(x) x.sin() => if $crate::functions::IS_MINGW { libm::sin(x) } else { x.sin() };
        cos(x) x.cos() => if $crate::functions::IS_MINGW { libm::cos(x) } else { x.cos() };
        tan(x) x.tan() => x.tan();
        asin(x) x.asin() => x.asin();
        acos(x) x.acos() => x.acos();
        atan(x) x.atan() => x.atan();
        sinh(x) x.sinh() => x.sinh();
        cosh(x) x.cosh() => x.cosh();
        tanh(x) x.tanh() => x.tanh();
        asinh(x) x.asinh() => if x.abs() > 1e300 { (x.abs().ln() + 2_f64.ln()).copysign(x) } else { x.asinh() };
        acosh(x) x.acosh() => if x > 1e150 { x.ln() + 2_f64.ln() } else { (x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()).ln_1p() };
        atanh(x) x.atanh() => (x.ln_1p() - (-x).ln_1p()) / 2.0;
        erf(x) x.erf() => libm::erf(x);
        erfc(x) x.erfc() => libm::erfc(x);
        lgamma(x) x.lgamma() => libm::lgamma(x);
        sigmoid(x) x.sigmoid() => $crate::functions::logistic(x);
        silu(x) x.silu() => $crate::functions::silu(x);
        softplus(x) x.softplus() => $crate::functions::log_add_exp(x, 0.0);
        elu(x) x.elu(1.5) => if x < 0.0 { 1.5 * x.exp_m1() } else { x };
        gelu(x) x.gelu() => $crate::functions::gelu(x);
        gelu_tanh(x) x.gelu_tanh() => $crate::functions::gelu_tanh(x);
        pow(x, y) x.pow(y)? => x.powf(y);
        atan2(x, y) x.atan2(y)? => x.atan2(y);
        hypot(x, y) x.hypot(y)? => x.hypot(y);
        logaddexp(x, y) x.logaddexp(y)? => $crate::functions::log_add_exp(x, y);
    }};
}

pub fn logistic(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

/// The limit at negative infinity is 0, where the product itself is NaN.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { 0.0 } else { x * gate }
}

pub fn silu(x: f64) -> f64 {
    gated(x, logistic(x))
}

pub fn gelu(x: f64) -> f64 {
    gated(x, libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)
}

pub fn gelu_tanh(x: f64) -> f64 {
    gated(x, logistic(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)))
}

pub fn log_add_exp(x: f64, y: f64) -> f64 {
    if x == y { x + LN_2 } else { x.max(y) + (-(x - y).abs()).exp().ln_1p() }
}

/// The documented bound at `x` in ulp, and the least size of result whose ulp it counts in.
pub fn bound<T: Float>(name: &str, x: f64) -> (f64, f64) {
    let below = (-x).max(0.0);
    match name {
        "erfc" => (6.0, 0.0),
        "lgamma" if x > 0.0 => (6.0, 0.0),
        "lgamma" => (16.0, 4.0),
        "silu" if logistic(x) < crate::common::to_f64(T::min_positive_value()) => (below, 0.0),
        "silu" => (5.0, 0.0),
        "gelu" => (6.0 + 2.0 * below * below, 0.0),
        "gelu_tanh" => (6.0 + 4.0 * below + below.powi(3) / 2.0, 0.0),
        "logaddexp" => (4.0, 1.0),
        _ => (4.0, 0.0),
    }
}
