//! Transcendental functions against mpmath, within the bounds that their documentation states.
//!
//! `f64` is checked against `fixtures/functions.txt`. The other types are checked at far more
//! points against the platform's `f64` functions, whose error is nothing at their precision.

use strida::prelude::*;

use crate::common::*;
use crate::functions::bound;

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

fn functions<T: Float>() -> Vec<Function<T>> {
    macro_rules! list {
        ($($name:ident($x:ident $(, $y:ident)?) $call:expr => $reference:expr;)+) => {
            vec![$(Function {
                name: stringify!($name),
                ours: |$x, _second| { $(let $y = _second;)? Ok($call) },
                reference: |$x, _second| { $(let $y = _second;)? $reference },
            }),+]
        };
    }
    function_table!(list)
}

/// A file of far more `f64` points, which also asks for far more in `f32`. See `scripts/accuracy`.
fn dense_points() -> Option<String> {
    std::env::var("STRIDA_DENSE_POINTS").ok()
}

/// The arguments, the exact result rounded to `f64`, and how many of its ulp that rounding left out.
type Row = [f64; 4];

/// The error in ulp. An infinite or NaN answer is either right or infinitely wrong.
fn ulps<T: Float>(actual: f64, [.., exact, rest]: Row, least_size: f64) -> f64 {
    let rounded = to_f64(T::of(exact));
    if (actual == rounded && actual.is_infinite()) || (actual.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let power_of_two =
        |size: f64| f64::from_bits(size.max(to_f64(T::min_positive_value())).to_bits() >> 52 << 52);
    let unit = power_of_two(exact.abs().max(least_size));
    let error = ((actual - exact) / unit / to_f64(T::epsilon())
        - rest * (power_of_two(exact.abs()) / unit))
        .abs();
    if error.is_nan() { f64::INFINITY } else { error }
}

/// Checks every function at its own rows, prints its worst error, and reports all that fail.
fn check<T: Float>(device: &AnyDevice, rows_of: impl Fn(&Function<T>) -> Vec<Row>) -> Outcome {
    let mut failures = Vec::new();
    for function in functions::<T>() {
        let rows = rows_of(&function);
        assert!(rows.len() > 50, "{} has too few points", function.name);
        let [x, y] = [0, 1].map(|column| {
            vector(device, &rows.iter().map(|row| T::of(row[column])).collect::<Vec<_>>())
        });
        let actual = doubles(&(function.ours)(&x, &y)?);
        let is_loose =
            matches!(device, AnyDevice::OpenCl(_)) && ["erfc", "pow"].contains(&function.name);
        let excesses = rows.iter().zip(actual).map(|(&row @ [x, y, exact, _], actual)| {
            let (limit, least_size) = bound::<T>(function.name, x);
            let limit = if is_loose { 16.0 } else { limit };
            let limit = if size_of::<T>() == 2 && limit.is_finite() { 1.0 } else { limit };
            let error = ulps::<T>(actual, row, least_size);
            (if error == 0.0 { 0.0 } else { error / limit.min(1e9) }, error, [x, y, actual, exact])
        });
        // Below zero these bounds grow with the argument, so one figure cannot speak for them there.
        let counts = |x: f64| {
            size_of::<T>() == 2
                || x >= 0.0
                || !["silu", "gelu", "gelu_tanh"].contains(&function.name)
        };
        let worst = excesses
            .clone()
            .filter(|row| counts(row.2[0]))
            .fold(0.0, |worst, row| row.1.max(worst));
        println!("ulp {} {} {worst:.2}", function.name, T::DTYPE);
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
fn reference_rows<T: Float>(function: &Function<T>, points: &[f64]) -> Vec<Row> {
    let shuffled =
        points.iter().enumerate().map(|(at, &x)| (x, points[hash(at) as usize % points.len()]));
    let special = SPECIAL.into_iter().flat_map(|x| SPECIAL.map(|y| (x, y)));
    shuffled.chain(special).map(|(x, y)| [x, y, (function.reference)(x, y), 0.0]).collect()
}

fn f64_is_within_its_bounds_of_mpmath(device: &AnyDevice) -> Outcome {
    let dense = dense_points().map(std::fs::read_to_string).transpose()?;
    let points = dense.as_deref().unwrap_or(include_str!("../../fixtures/functions.txt"));
    check::<f64>(device, |function| {
        let of_function =
            points.lines().filter_map(|line| line.strip_prefix(function.name)?.strip_prefix(' '));
        let parsed = of_function
            .map(|row| row.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<f64>>());
        let rows: Vec<Row> = parsed
            .map(|row| [row[0], row[row.len() - 3], row[row.len() - 2], row[row.len() - 1]])
            .collect();
        assert!(!rows.is_empty(), "{} has no fixture", function.name);
        [rows, reference_rows(function, &[])].concat()
    })
}

fn f32_is_within_its_bounds(device: &AnyDevice) -> Outcome {
    let count = if dense_points().is_some() { 1 << 19 } else { 30_000 };
    let any_bits = (0..2 * count).map(|at| f32::from_bits(hash(at) as u32));
    let moderate = [1.0, 4.0, 16.0, 110.0]
        .into_iter()
        .flat_map(|scale| noise::<f32>(count, 2).into_iter().map(move |x| x * scale));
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

#[test]
fn the_hosts_vector_formulas_keep_exact_results_exact() -> Outcome {
    fn check<T: Float>(tens: i32, twos: i32) -> Outcome {
        let of = |values: &mut dyn Iterator<Item = f64>| {
            vector(&AnyDevice::Cpu, &Vec::from_iter(values.map(T::of))).cpu().unwrap()
        };
        let (decimal, binary) =
            (of(&mut (0..tens).map(f64::from)), of(&mut (-twos..twos).map(f64::from)));
        assert_eq!(of(&mut (0..tens).map(|n| format!("1e{n}").parse().unwrap())).log10(), decimal);
        let powers = of(&mut (-twos..twos).map(|n| scaled(1.0, n)));
        assert_eq!((binary.exp2(), powers.log2()), (powers, binary));
        let whole = of(&mut (-250..250).map(f64::from));
        assert_eq!((&whole * &whole * &whole).cbrt(), whole);
        assert_eq!((&whole * T::of(3.0)).hypot(&whole * T::of(4.0))?, whole.abs() * T::of(5.0));
        assert_eq!(
            whole.abs().clip(T::zero(), T::of(20.0))?.pow(T::of(5.0))?.max(..)?.item()?,
            T::of(3.2e6)
        );

        // These dividends are as near a multiple of their divisors as rounding allows.
        let divisors = Vec::from_iter(noise::<T>(20_000, 1));
        let dividends = Vec::from_iter(
            divisors
                .iter()
                .enumerate()
                .map(|(at, &y)| y * T::of((hash(at) as i64 >> (at % 64)) as f64)),
        );
        let found = vector(&AnyDevice::Cpu, &dividends) % vector(&AnyDevice::Cpu, &divisors);
        assert_same(
            &found.to_vec()?,
            &Vec::from_iter(dividends.iter().zip(&divisors).map(|(&x, &y)| x % y)),
            "%",
        );
        Ok(())
    }
    check::<f32>(11, 128)?;
    check::<f64>(23, 1024)
}
