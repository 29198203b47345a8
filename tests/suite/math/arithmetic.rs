//! Element-wise operations with exact answers, against Rust's own.

use strida::num_traits::{WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};
use strida::prelude::*;

use crate::common::*;

/// A few dense elements skip the planner, which must not show.
#[test]
fn small_results_have_the_layout_and_values_of_large_ones() -> Outcome {
    let x = Tensor::from_vec((0..24_i32).collect(), [2, 3, 4])?;
    for view in [
        x.clone(),
        x.slice(s![1..])?,
        x.slice(s![1, 1, 2])?,
        x.slice(s![..0])?,
        x.t(),
        x.slice(s![.., ..1])?,
    ] {
        let (small, elements) = (100_i32 - (&view * &view).abs(), view.to_vec()?);
        assert_eq!(small.to_vec()?, elements.iter().map(|x| 100 - x * x).collect::<Vec<i32>>());
        assert_eq!(small.layout(), view.cast::<f16>().abs().layout());
        assert_eq!(view.less(13)?.to_vec()?, elements.iter().map(|&x| x < 13).collect::<Vec<_>>());
    }
    Ok(())
}

on_every_device!(
    integer_operations_match_128_bit_arithmetic,
    float_arithmetic_is_correctly_rounded,
    floor_division_and_remainder_follow_numpy,
    nan_spreads_and_can_be_replaced,
    nextafter_steps_by_one_value,
    masks_combine_and_select,
    scalars_stand_on_either_side,
);

/// Every pair of some values, as two vectors.
fn pairs<T: Element>(values: &[T]) -> (Vec<T>, Vec<T>) {
    values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).unzip()
}

/// Checks each `actual => expected` row. In `expected`, `x` and `y` are elements, not tensors.
macro_rules! rows {
    ($device:ident, $xs:ident, $ys:ident, |$x:ident, $y:ident| $($actual:expr => $expected:expr;)+) => {$({
        let actual = {
            let ($x, $y) = (&vector($device, &$xs), &vector($device, &$ys));
            _ = $y;
            $actual.to_vec()?
        };
        let expected: Vec<_> = $xs.iter().zip(&$ys).map(|(&$x, &$y)| { _ = ($x, $y); $expected }).collect();
        assert_same(&actual, &expected, stringify!($actual));
    })+};
}

fn integer_operations_match_128_bit_arithmetic(device: &AnyDevice) -> Outcome {
    fn case<T: Integer + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg>(
        device: &AnyDevice,
    ) -> Outcome {
        let wide = |x: T| x.to_i128().unwrap();
        let wrap =
            |x: i128| strida::bytemuck::pod_read_unaligned::<T>(&x.to_le_bytes()[..size_of::<T>()]);
        let bits = 8 * size_of::<T>() as i128;
        let edges =
            [wide(T::min_value()), wide(T::min_value()) + 1, wide(T::max_value()), bits - 1, bits];
        let values: Vec<T> = [0, 1, -1, 2, -2, 3, 7, -9, 9, 100, 0x5bd1_e995_c6a4_a793]
            .into_iter()
            .chain(edges)
            .chain([5])
            .map(wrap)
            .collect();
        let (xs, ys) = pairs(&values);
        let floor =
            |x: i128, y: i128| if y == 0 { 0 } else { (x * y.signum()).div_euclid(y.abs()) };
        let power = |x: i128, y: i128| match (x, y) {
            (-1, _) => 1 - 2 * (y & 1),
            (_, ..0) => i128::from(x == 1),
            _ => (0..64).rev().fold(1_i128, |p, bit| {
                p.wrapping_mul(p).wrapping_mul(if y >> bit & 1 == 1 { x } else { 1 })
            }),
        };
        let shift = |y: T| (0..bits).contains(&wide(y)).then(|| wide(y));
        let zero = T::zero();
        rows! { device, xs, ys, |x, y|
            x + y => x.wrapping_add(&y);
            x - y => x.wrapping_sub(&y);
            x * y => x.wrapping_mul(&y);
            x / y => wrap(wide(x).checked_div(wide(y)).unwrap_or(0));
            x % y => wrap(wide(x).checked_rem(wide(y)).unwrap_or(0));
            x.floor_divide(y)? => wrap(floor(wide(x), wide(y)));
            x.remainder(y)? => if y == zero { zero } else { wrap(wide(x) - floor(wide(x), wide(y)) * wide(y)) };
            x.pow(y)? => wrap(power(wide(x), wide(y)));
            x.bitwise_left_shift(y)? => shift(y).map_or(zero, |y| wrap(wide(x) << y));
            x.bitwise_right_shift(y)? => wrap(wide(x) >> shift(y).unwrap_or(127));
            (x & y) ^ (!x | -y) => (x & y) ^ (!x | y.wrapping_neg());
            x.maximum(y)? - x.minimum(y)? => x.max(y).wrapping_sub(&x.min(y));
            x.abs() + y.sign() => wrap(wide(x).abs() + wide(y).signum());
            x.square() + y.relu() => x.wrapping_mul(&x).wrapping_add(&y.max(zero));
            x.floor().ceil().round().trunc() => x;
            x.less(y)?.select(x.not_equal(zero)?, x.greater(y)?)? => if x < y { x != zero } else { x > y };
            x.less_equal(y)? ^ x.greater_equal(zero)? ^ x.equal(y)? => (x <= y) ^ (x >= zero) ^ (x == y);
            x.is_finite() & !x.is_nan() & !x.is_inf() => true;
        }
        Ok(())
    }
    for_types!(case(device) for integers);
    Ok(())
}

fn awkward_floats<T: Float>() -> Vec<T> {
    let (tiny, huge) = (T::min_positive_value(), <T as strida::num_traits::Float>::max_value());
    let plain = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.5,
        1.5,
        2.5,
        -2.5,
        0.1,
        -7.3,
        3.0,
        1000.7,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    plain
        .map(T::of)
        .into_iter()
        .chain([tiny, tiny * T::epsilon(), -tiny / T::of(3.0), huge, -huge])
        .chain(noise(20, 1))
        .collect()
}

fn float_arithmetic_is_correctly_rounded(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let (xs, ys) = pairs(&awkward_floats::<T>());
        let exact = |x: T, f: fn(f64) -> f64| T::of(f(to_f64(x)));
        let either_nan =
            |x: T, y: T, otherwise: T| if x.is_nan() || y.is_nan() { T::nan() } else { otherwise };
        let zero = T::zero();
        rows! { device, xs, ys, |x, y|
            x + y => x + y;
            x - y => x - y;
            x * y + x => x * y + x;
            x / y => x / y;
            x % y => x % y;
            -x.abs() => -x.abs();
            x.sqrt() => x.sqrt();
            x.square().reciprocal() => T::one() / (x * x);
            x.floor() => exact(x, f64::floor);
            x.ceil() => exact(x, f64::ceil);
            x.trunc() => exact(x, f64::trunc);
            x.round() => exact(x, f64::round_ties_even);
            x.sign() => if x == zero { zero } else { x.signum() };
            x.copysign(y.nan_to_num())? => if y.is_sign_negative() && !y.is_nan() { -x.abs() } else { x.abs() };
            x.maximum(y)? + zero => either_nan(x, y, if x > y { x } else { y }) + zero;
            x.minimum(y)? + zero => either_nan(x, y, if x < y { x } else { y }) + zero;
            x.less(y)?.select(x.is_inf(), x.greater(y)?)? => if x < y { x.is_infinite() } else { x > y };
            x.less_equal(y)? ^ x.greater_equal(zero)? => (x <= y) ^ (x >= zero);
            x.equal(y)? ^ x.not_equal(zero)? => (x == y) ^ (x != zero);
            x.is_nan() | (x.signbit() ^ y.is_finite()) => x.is_nan() | (x.is_sign_negative() ^ y.is_finite());
        }
        Ok(())
    }
    for_types!(case(device) for floats);
    Ok(())
}

fn floor_division_and_remainder_follow_numpy(device: &AnyDevice) -> Outcome {
    const INF: f64 = f64::INFINITY;
    // x, y, np.floor_divide(x, y), np.remainder(x, y)
    let rows = [
        [7.5, 2.0, 3.0, 1.5],
        [-7.5, 2.0, -4.0, 0.5],
        [7.5, -2.0, -4.0, -0.5],
        [-6.0, 3.0, -2.0, 0.0],
        [6.0, -3.0, -2.0, -0.0],
        [1.0, 0.1, 9.0, 0.09999999999999995],
        [0.0, -2.0, -0.0, -0.0],
        [1.0, 0.0, INF, f64::NAN],
        [-1.0, INF, -1.0, INF],
        [INF, 2.0, f64::NAN, f64::NAN],
    ];
    let column = |at: usize| rows.map(|row| row[at]);
    let (x, y) = (vector(device, &column(0)), vector(device, &column(1)));
    assert_same(&x.floor_divide(&y)?.to_vec()?, &column(2), "floor_divide");
    assert_same(&x.remainder(&y)?.to_vec()?, &column(3), "remainder");
    assert_same(
        &x.cast::<f32>().floor_divide(y.cast())?.to_vec()?,
        &column(2).map(|q| q as f32),
        "in f32",
    );
    Ok(())
}

fn nan_spreads_and_can_be_replaced(device: &AnyDevice) -> Outcome {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    for copies in [1, 100] {
        let x = vector(device, &[-2.0, nan, 3.0, -inf, inf].repeat(copies));
        let check = |actual: Tensor<f32, AnyDevice>, expected: [f32; 5]| {
            assert_same(&actual.to_vec().unwrap(), &expected.repeat(copies), "")
        };
        check(x.relu(), [0.0, nan, 3.0, 0.0, inf]);
        check(x.clip(-1.0, 1.0)?, [-1.0, nan, 1.0, -1.0, 1.0]);
        check(x.leaky_relu(0.25), [-0.5, nan, 3.0, -inf, inf]);
        check(x.nan_to_num(), [-2.0, 0.0, 3.0, f32::MIN, f32::MAX]);
        check(
            x.nan_to_num_with(NanToNumOptions::new().nan(7.0).pos_inf(8.0).neg_inf(9.0)),
            [-2.0, 7.0, 3.0, 9.0, 8.0],
        );
    }
    Ok(())
}

fn nextafter_steps_by_one_value(device: &AnyDevice) -> Outcome {
    let (xs, ys) = pairs(&awkward_floats::<f32>());
    rows!(device, xs, ys, |x, y| x.nextafter(y)? => libm::nextafterf(x, y););
    let (xs, ys) = pairs(&awkward_floats::<f64>());
    rows!(device, xs, ys, |x, y| x.nextafter(y)? => libm::nextafter(x, y););
    assert_eq!(
        doubles(&vector(device, &[f16::ONE, f16::ZERO]).nextafter(-f16::ONE)?),
        [0.99951171875, -(0.5_f64.powi(24))]
    );
    assert_eq!(doubles(&vector(device, &[bf16::ONE]).nextafter(bf16::ZERO)?), [0.99609375]);
    let all = Vec::from_iter((0..=u16::MAX).map(f16::from_bits).filter(|x| x.is_finite()));
    let mut sorted = Vec::from_iter(all.iter().map(|x| x.to_f64()));
    sorted.sort_by(f64::total_cmp);
    let above = |x: &f16| sorted.get(sorted.partition_point(|&other| other <= x.to_f64())).copied();
    let expected = Vec::from_iter(all.iter().map(|x| above(x).unwrap_or(f64::INFINITY)));
    assert_eq!(doubles(&vector(device, &all).nextafter(f16::INFINITY)?), expected);
    Ok(())
}

fn masks_combine_and_select(device: &AnyDevice) -> Outcome {
    let (xs, ys) = pairs(&[false, true].repeat(10));
    rows! { device, xs, ys, |x, y|
        (x & y) | (!x & !y) => x == y;
        x.equal(y)? ^ true => x != y;
        x.select(3_i16, y.cast())? => if x { 3 } else { i16::from(y) };
    }
    let mask = tensor![[true], [false]].to(device)?;
    assert_eq!(
        mask.select(vector(device, &[1.0, 2.0]), -1.0)?.cpu()?,
        tensor![[1.0, 2.0], [-1.0, -1.0]]
    );
    Ok(())
}

fn scalars_stand_on_either_side(device: &AnyDevice) -> Outcome {
    let x = vector(device, &[1.0_f32, 4.0]);
    assert_eq!((1.0 - 2.0 / &x * 3.0).to_vec()?, [-5.0, -0.5]);
    assert_eq!(((7 % vector(device, &[2_u8, 4])) | 8).to_vec()?, [9, 11]);
    assert_eq!(
        x.try_sub(1.0)?.try_mul(&x)?.try_div(2.0)?.try_rem(4.0)?.try_add(x)?.to_vec()?,
        [1.0, 6.0]
    );
    Ok(())
}
