//! Transcendental functions against mpmath, within the bounds that their documentation states.
//!
//! `f64` is checked against `fixtures/functions.txt`. The other types are checked at far more
//! points against the platform's `f64` functions, whose error is nothing at their precision.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use strida::prelude::*;

use crate::common::*;

on_every_device!(
    f64_is_within_its_bounds_of_mpmath,
    f32_is_within_its_bounds,
    every_half_is_within_one_ulp,
    activations_do_not_overflow_on_the_way
);

type OnDevice<T> = Tensor<T, AnyDevice>;

struct Function<T: Float> {
    name: &'static str,
    ours: fn(&OnDevice<T>, &OnDevice<T>) -> strida::Result<OnDevice<T>>,
    reference: fn(f64, f64) -> f64,
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The limit at negative infinity is 0, where the product itself is NaN.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { 0.0 } else { x * gate }
}

fn log_add_exp(x: f64, y: f64) -> f64 {
    if x == y { x + std::f64::consts::LN_2 } else { x.max(y) + (-(x - y).abs()).exp().ln_1p() }
}

fn functions<T: Float>() -> Vec<Function<T>> {
    macro_rules! unary {
        ($($name:ident $(($setting:expr))? => $reference:expr;)+) => {
            [$(Function { name: stringify!($name), ours: |x, _| Ok(x.$name($($setting)?)), reference: |x, _| $reference(x) }),+]
        };
    }
    macro_rules! binary {
        ($($name:ident => $reference:expr;)+) => {
            [$(Function { name: stringify!($name), ours: |x, y| x.$name(y), reference: $reference }),+]
        };
    }
    let unary = unary! {
        rsqrt => |x: f64| x.sqrt().recip(); cbrt => f64::cbrt;
        exp => f64::exp; exp2 => f64::exp2; expm1 => f64::exp_m1;
        log => f64::ln; log1p => f64::ln_1p; log2 => f64::log2; log10 => f64::log10;
        sin => f64::sin; cos => f64::cos; tan => f64::tan; asin => f64::asin; acos => f64::acos; atan => f64::atan;
        sinh => f64::sinh; cosh => f64::cosh; tanh => f64::tanh; asinh => f64::asinh; acosh => f64::acosh;
        atanh => |x: f64| (x.ln_1p() - (-x).ln_1p()) / 2.0;
        erf => libm::erf; erfc => libm::erfc; lgamma => libm::lgamma;
        sigmoid => logistic;
        silu => |x| gated(x, logistic(x));
        softplus => |x| log_add_exp(x, 0.0);
        elu(1.5) => |x: f64| if x < 0.0 { 1.5 * x.exp_m1() } else { x };
        gelu => |x: f64| gated(x, libm::erfc(-x * FRAC_1_SQRT_2) / 2.0);
        gelu_tanh => |x: f64| gated(x, logistic(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)));
    };
    let binary = binary! { pow => f64::powf; atan2 => f64::atan2; hypot => f64::hypot; logaddexp => log_add_exp; };
    unary.into_iter().chain(binary).collect()
}

/// The documented bound at `x`, and the least size of result whose ulp it counts in.
fn bound<T: Float>(name: &str, x: f64) -> (f64, f64) {
    let below = (-x).max(0.0);
    match name {
        "erfc" => (6.0, 0.0),
        "lgamma" if x > 0.0 => (6.0, 0.0),
        "lgamma" => (16.0, 4.0),
        "silu" if logistic(x) < to_f64(T::min_positive_value()) => (below, 0.0),
        "silu" => (5.0, 0.0),
        "gelu" => (6.0 + 2.0 * below * below, 0.0),
        "gelu_tanh" => (6.0 + 4.0 * below + below.powi(3) / 2.0, 0.0),
        "logaddexp" => (4.0, 1.0),
        _ => (4.0, 0.0),
    }
}

/// The error in ulp. An infinite or NaN answer is either right or infinitely wrong.
fn ulps<T: Float>(actual: f64, exact: f64, least_size: f64) -> f64 {
    let rounded = to_f64(T::of(exact));
    if actual == rounded || (actual.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let size = exact.abs().max(least_size).max(to_f64(T::min_positive_value()));
    let error =
        (actual - exact).abs() / f64::from_bits(size.to_bits() >> 52 << 52) / to_f64(T::epsilon());
    if error.is_nan() { f64::INFINITY } else { error }
}

/// Checks every function at its own rows of `x`, `y` and the exact result, and reports all that fail.
fn check<T: Float>(device: &AnyDevice, rows_of: impl Fn(&Function<T>) -> Vec<[f64; 3]>) -> Outcome {
    let mut failures = Vec::new();
    for function in functions::<T>() {
        let rows = rows_of(&function);
        assert!(rows.len() > 50, "{} has too few points", function.name);
        let [x, y] = [0, 1].map(|column| {
            vector(device, &rows.iter().map(|row| T::of(row[column])).collect::<Vec<_>>())
        });
        let actual = doubles(&(function.ours)(&x, &y)?);
        let excesses = rows.iter().zip(actual).map(|(&[x, y, exact], actual)| {
            let (limit, least_size) = bound::<T>(function.name, x);
            let limit = if size_of::<T>() == 2 && limit.is_finite() { 1.0 } else { limit };
            let error = ulps::<T>(actual, exact, least_size);
            (if error == 0.0 { 0.0 } else { error / limit.min(1e9) }, error, [x, y, actual, exact])
        });
        let (excess, error, [x, y, actual, exact]) =
            excesses.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if excess > 1.0 {
            failures.push(format!(
                "{}({x:e}, {y:e}) is {actual:e}, {error:.1} ulp from {exact:e}",
                function.name
            ));
        }
    }
    assert!(failures.is_empty(), "in {}:\n{}", T::DTYPE, failures.join("\n"));
    Ok(())
}

const SPECIAL: [f64; 9] =
    [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// These points against a shuffle of themselves, and every pair of special values.
fn reference_rows<T: Float>(function: &Function<T>, points: &[f64]) -> Vec<[f64; 3]> {
    let shuffled =
        points.iter().enumerate().map(|(at, &x)| (x, points[hash(at) as usize % points.len()]));
    let special = SPECIAL.into_iter().flat_map(|x| SPECIAL.map(|y| (x, y)));
    shuffled.chain(special).map(|(x, y)| [x, y, (function.reference)(x, y)]).collect()
}

fn f64_is_within_its_bounds_of_mpmath(device: &AnyDevice) -> Outcome {
    check::<f64>(device, |function| {
        let of_function = include_str!("../fixtures/functions.txt")
            .lines()
            .filter_map(|line| line.strip_prefix(function.name)?.strip_prefix(' '));
        let parsed = of_function
            .map(|row| row.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<f64>>());
        let rows: Vec<[f64; 3]> =
            parsed.map(|row| [row[0], row[row.len() - 2], row[row.len() - 1]]).collect();
        assert!(!rows.is_empty(), "{} has no fixture", function.name);
        [rows, reference_rows(function, &[])].concat()
    })
}

fn f32_is_within_its_bounds(device: &AnyDevice) -> Outcome {
    let any_bits = (0..60_000).map(|at| f32::from_bits(hash(at) as u32));
    let moderate = [1.0, 4.0, 16.0, 110.0]
        .into_iter()
        .flat_map(|scale| noise::<f32>(30_000, 2).into_iter().map(move |x| x * scale));
    let points: Vec<f64> = any_bits.chain(moderate).map(f64::from).collect();
    check::<f32>(device, |function| reference_rows(function, &points))
}

fn every_half_is_within_one_ulp(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let points: Vec<f64> =
            (0..=u16::MAX).map(|bits| to_f64::<T>(strida::bytemuck::cast(bits))).collect();
        check::<T>(device, |function| reference_rows(function, &points))
    }
    for_types!(case(device) for f16, bf16);
    Ok(())
}

fn activations_do_not_overflow_on_the_way(device: &AnyDevice) -> Outcome {
    let x = vector(device, &[-120.0_f32, 0.0, 95.0]);
    let ln_2 = std::f64::consts::LN_2;
    assert_close(&doubles(&x.softplus()), &[0.0, ln_2, 95.0], 1e-6, 1e-37, "softplus");
    assert_close(&doubles(&-(-&x).softplus()), &[-120.0, -ln_2, 0.0], 1e-6, 1e-37, "log-sigmoid");
    assert_close(&doubles(&x.sigmoid()), &[0.0, 0.5, 1.0], 1e-6, 1e-37, "sigmoid");
    let x = vector(device, &[-40.0_f32, 1.0, 17.0, 300.0]);
    assert_close(&doubles(&x.gelu_tanh()), &[0.0, 0.841192, 17.0, 300.0], 1e-6, 0.0, "gelu_tanh");
    assert_close(
        &doubles(&x.cast::<f16>().gelu_tanh()),
        &[0.0, 0.841192, 17.0, 300.0],
        1e-3,
        0.0,
        "in f16",
    );
    Ok(())
}
