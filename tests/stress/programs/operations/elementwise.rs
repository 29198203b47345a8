use strida::prelude::{CloseOptions, NanToNumOptions};

use super::super::value::{ROUNDINGS, float_range, spacing};
use super::super::variable::ALL_TYPES;
use super::prelude::*;
use crate::functions::bound;

/// Rows for functions of one element, or of a pair.
macro_rules! by_element {
    ($($name:ident($x:ident $(, $y:ident)?): $Class:ident, $call:expr => $reference:expr;)+) => {
        operations! { |p| $(
            $name($x $(, $y)?): $Class, 0 { $(let $y = p.beside(&$x)?;)? }
                $call => zip([&$x $(, &$y)?], |[$x $(, $y)?]| Value::from($reference));
        )+ }
    };
}

pub const ARITHMETIC: &[Operation] = by_element! {
    add(x, y): Real, x + y => x + y;
    sub(x, y): Real, &x - y => x - y;
    mul(x, y): Real, y * &x => x * y;
    div(x, y): Real, &x / &y => x / y;
    rem(x, y): Real, x % y => x % y;
    try_add(x, y): Real, x.try_add(y)? => x + y;
    try_sub(x, y): Real, y.try_sub(x)? => y - x;
    try_mul(x, y): Real, x.try_mul(y)? => x * y;
    try_div(x, y): Real, y.try_div(x)? => y / x;
    try_rem(x, y): Real, y.try_rem(x)? => y % x;
    neg(x): Real, -x => x.either(|x| -x, |x| -x);
    square(x): Real, x.square() => x * x;
    abs(x): Real, x.abs() => x.abs();
    maximum(x, y): Real, x.maximum(y)? => x.max(y);
    minimum(x, y): Real, x.minimum(y)? => x.min(y);
    relu(x): Real, x.relu() => x.max(x.like(0));
    floor(x): Real, x.floor() => x.either(f64::floor, |x| x);
    ceil(x): Real, x.ceil() => x.either(f64::ceil, |x| x);
    trunc(x): Real, x.trunc() => x.either(f64::trunc, |x| x);
    round(x): Real, x.round() => x.either(f64::round_ties_even, |x| x);
    sign(x): Real, x.sign() => x.either(|x| if x == 0.0 { 0.0 } else { x.signum() }, i128::signum);
    reciprocal(x): Float, x.reciprocal() => x.like(1) / x;
    sqrt(x): Float, x.sqrt() => Float(x.float().sqrt());
    bitand(x, y): Bitwise, x & y => Int(x.int() & y.int());
    bitor(x, y): Bitwise, x | y => Int(x.int() | y.int());
    bitxor(x, y): Bitwise, x ^ y => Int(x.int() ^ y.int());
    equal(x, y): Element, x.equal(y)? => x == y;
    not_equal(x, y): Element, x.not_equal(y)? => x != y;
    less(x, y): Real, x.less(y)? => x < y;
    less_equal(x, y): Real, x.less_equal(y)? => x <= y;
    greater(x, y): Real, x.greater(y)? => x > y;
    greater_equal(x, y): Real, x.greater_equal(y)? => x >= y;
    is_nan(x): Real, x.is_nan() => x.is_nan();
    is_inf(x): Real, x.is_inf() => x.float().is_infinite();
    is_finite(x): Real, x.is_finite() => x.float().is_finite();
    // The sign of a NaN is the device's own.
    signbit(x): Float, x.signbit() | x.is_nan() => x.float().is_sign_negative() || x.is_nan();
    copysign(x, y): Float, x.copysign(y.nan_to_num())? => Float(x.float().copysign(if y.is_nan() { 0.0 } else { y.float() }));
};

fn floor_division(x: Value, y: Value) -> [Value; 2] {
    let (left, zero) = (x % y, x.like(0));
    let overshoots = left.is_true() && !left.is_nan() && (left < zero) != (y < zero);
    let (left, back) = if overshoots { (left + y, x.like(1)) } else { (left, zero) };
    match x {
        Int(_) => [x / y - back, left],
        _ if !y.is_true() => [x / y, left],
        _ => {
            let quotient = ((x - x % y) / y - back).float().round();
            let size = if quotient.abs() < 1e4 { 0.0 } else { 1.0 };
            [if_tame(&[x, y], relative(quotient, size)), Float(left.float().copysign(y.float()))]
        }
    }
}

fn integer_power(x: i128, y: i128) -> i128 {
    let step = |power: i128, bit: u32| {
        power.wrapping_mul(power).wrapping_mul(if y >> bit & 1 == 1 { x } else { 1 })
    };
    if y < 0 && x.abs() != 1 { 0 } else { (0..64).rev().fold(1, step) }
}

fn next_after(x: f64, y: f64, dtype: DType) -> f64 {
    let is_inwards = (y < x) == (x > 0.0) && x != 0.0;
    match x {
        _ if x == y || y.is_nan() => y,
        _ if x.is_infinite() => float_range(dtype).0.copysign(x),
        _ if is_inwards => (x.abs() - spacing(x.abs().next_down(), dtype)).copysign(x),
        _ => x + spacing(x, dtype).copysign(y - x),
    }
}

fn replace(x: Value, [nan, high, low]: [f64; 3]) -> Value {
    match x.float() {
        f64::INFINITY => Float(high),
        f64::NEG_INFINITY => Float(low),
        _ if x.is_nan() => Float(nan),
        _ => x,
    }
}

/// With tolerances that are powers of two, or values far from the edge, `f64` decides as any type would.
fn are_close(x: &Variable, y: &Variable, rtol: f64, atol: f64) -> Plain {
    let working = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let round = |x: f64| Float(x).cast(working);
    zip([x, y], |[x, y]| {
        let allowed = ((y.abs() * round(rtol)).cast(working) + round(atol)).cast(working);
        (x == y || (y.float().is_finite() && (x - y).abs().cast(working) <= allowed)).into()
    })
}

fn all(mask: Plain) -> Plain {
    Plain::scalar(mask.values.iter().all(|x| x.is_true()).into())
}

pub const EXACT: &[Operation] = operations! { |p|
    cast(x): Element, 0 { let to = p.structure.pick(ALL_TYPES); if to != x.dtype() { return Ok(Some(x.cast(to))); } } x.cast::<T>() => x.plain.clone();
    add(x): Real, 0 { let y = p.scalar(x.dtype()); } x + T::from_value(y) => x.map(|x| x + y);
    sub(x): Real, 0 { let y = p.scalar(x.dtype()); } T::from_value(y) - x => x.map(|x| y - x);
    mul(x): Real, 0 { let y = p.scalar(x.dtype()); } x * T::from_value(y) => x.map(|x| x * y);
    div(x): Real, 0 { let y = p.scalar(x.dtype()); } x / T::from_value(y) => x.map(|x| x / y);
    not(x): Bitwise, 0 { let ones = Int(if x.dtype() == DType::Bool { 1 } else { -1 }); } !x => x.map(|x| ones - x);
    select(x, y): Element, 0 { let (y, mask) = (p.beside(&x)?, p.fitting(DType::Bool, &x.shape)?); }
        mask.typed::<bool>().select(x, y)? => zip([&mask, &x, &y], |[mask, x, y]| if mask.is_true() { x } else { y });
    clip(x, low, high): Real, 0 { let (low, high) = (p.beside(&x)?, p.beside(&x)?); }
        x.clip(low, high)? => zip([&x, &low, &high], |[x, low, high]| x.max(low).min(high));
    floor_divide(x, y): Real, 0 { let y = p.beside(&x)?; } x.floor_divide(y)? => zip([&x, &y], |[x, y]| floor_division(x, y)[0]);
    remainder(x, y): Real, 0 { let y = p.beside(&x)?; } x.remainder(y)? => zip([&x, &y], |[x, y]| floor_division(x, y)[1]);
    pow(x, y): Integer, 0 { let y = p.beside(&x)?; } x.pow(y)? => zip([&x, &y], |[x, y]| Int(integer_power(x.int(), y.int())));
    bitwise_left_shift(x, y): Integer, 0 { let y = p.beside(&x)?; }
        x.bitwise_left_shift(y)? => zip([&x, &y], |[x, y]| Int(x.int() << (y.int() as u128).min(64)));
    bitwise_right_shift(x, y): Integer, 0 { let y = p.beside(&x)?; }
        x.bitwise_right_shift(y)? => zip([&x, &y], |[x, y]| Int(x.int() >> (y.int() as u128).min(64)));
    leaky_relu(x): Float, 0 {} x.leaky_relu(0.375) => x.map(|x| if x.float() < 0.0 { x * Float(0.375) } else { x });
    nextafter(x, y): Float, 0 { let (y, dtype) = (p.beside(&x)?, x.dtype()); }
        x.nextafter(y)? => zip([&x, &y], |[x, y]| Float(next_after(x.float(), y.float(), dtype)));
    nan_to_num(x): Float, 0 { let most = float_range(x.dtype()).0; } x.nan_to_num() => x.map(|x| replace(x, [0.0, most, -most]));
    nan_to_num_with(x): Float, 0 {}
        x.nan_to_num_with(NanToNumOptions::new().nan(1.0).pos_inf(2.0).neg_inf(3.0)) => x.map(|x| replace(x, [1.0, 2.0, 3.0]));
    is_close(x, y): Float, 0 { let y = p.beside(&x)?; } x.is_close(y)? => are_close(&x, &y, 1e-5, 1e-8);
    is_close_with(x, y): Float, 0 { let y = p.beside(&x)?; }
        x.is_close_with(y, CloseOptions::new().rtol(0.5).atol(1.0))? => are_close(&x, &y, 0.5, 1.0);
    all_close(x): Float, 0 {} Tensor::scalar(x.all_close(&x)?).to(p.device)? => all(are_close(&x, &x, 1e-5, 1e-8));
    all_close_with(x, y): Float, 0 { let y = p.beside(&x)?; }
        Tensor::scalar(x.all_close_with(y, CloseOptions::new().atol(7.0))?).to(p.device)? => all(are_close(&x, &y, 1e-5, 7.0));
};

/// Within the bound that its documentation states, and the few ulp of the reference itself.
fn function(name: &str, dtype: DType, [x, y]: [f64; 2], reference: fn(f64, f64) -> f64) -> Value {
    let (ulps, least_size) =
        if dtype == DType::F64 { bound::<f64>(name, x) } else { bound::<f32>(name, x) };
    let (exact, least_normal) = (
        reference(x, y),
        if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() },
    );
    near(exact, exact.abs().max(least_size).max(least_normal) * (2.0 * ulps.min(1e9) / ROUNDINGS))
}

macro_rules! function_rows {
    ($($name:ident($x:ident $(, $y:ident)?) $call:expr => $reference:expr;)+) => {
        operations! { |p| $(
            $name($x $(, $y)?): Float, 0 { let dtype = $x.dtype(); $(let $y = p.beside(&$x)?;)? }
                $call => zip([&$x $(, &$y)?], |operands| {
                    let pair = [operands[0].float(), operands[operands.len() - 1].float()];
                    function(stringify!($name), dtype, pair, |$x, _y| { $(let $y = _y;)? $reference })
                });
        )+ }
    };
}

pub const FUNCTIONS: &[Operation] = function_table!(function_rows);
