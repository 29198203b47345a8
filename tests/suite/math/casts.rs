//! Casts between all types, against Rust's `as`.

use strida::num_traits::AsPrimitive;
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    casts_are_rusts,
    halves_widen_exactly_and_narrow_to_nearest_even,
    wide_integers_round_to_bf16_once,
    halves_and_masks_cast_to_and_from_all
);

fn casts_are_rusts(device: &AnyDevice) -> Outcome {
    let floats = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -7.9,
        300.5,
        5e9,
        -5e9,
        0.0,
        -0.0,
        0.99,
        1e19,
        2e19,
        1e300,
        1e-300,
    ];
    let edges = [7, 8, 15, 16, 24, 31, 32, 53, 63]
        .into_iter()
        .flat_map(|bits| [-1, 0, 1].map(|by| (1_i128 << bits) + by));
    let integers: Vec<i128> =
        edges.flat_map(|edge| [edge, -edge]).chain((0..300).map(|at| hash(at).into())).collect();
    macro_rules! from {
        ($($From:ty),+) => {$({
            let values: Vec<$From> = floats.iter().map(|&x| x as $From).chain(integers.iter().map(|&x| x as $From)).collect();
            let x = vector(device, &values);
            from!(@to x, values, u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
            assert_same(&x.cast::<bool>().to_vec()?, &values.iter().map(|&x| x != 0 as $From).collect::<Vec<_>>(), "to bool");
        })+};
        (@to $x:ident, $values:ident, $($To:ty),+) => {$(
            let expected: Vec<$To> = $values.iter().map(|x| x.as_()).collect();
            assert_same(&$x.cast::<$To>().to_vec()?, &expected, &format!("from {}", $x.dtype()));
        )+};
    }
    from!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
    Ok(())
}

/// Between each two neighbouring values, the midpoint goes to the even one, and anything off it to the nearer.
fn halves_widen_exactly_and_narrow_to_nearest_even(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let all: Vec<T> = (0..=u16::MAX).map(strida::bytemuck::cast).collect();
        assert_same(
            &vector(device, &all).cast::<f64>().to_vec()?,
            &all.iter().map(|&x| to_f64(x)).collect::<Vec<_>>(),
            "widened",
        );

        let (mut singles, mut doubles, mut expected) = (vec![], vec![], vec![]);
        for (bits, pair) in all.windows(2).enumerate().filter(|(_, pair)| pair[0].is_finite()) {
            let (near, far) = (to_f64(pair[0]), to_f64(pair[1]));
            // Past the largest value, the next would have been one more step away.
            let middle = if far.is_finite() {
                (near + far) / 2.0
            } else {
                near + (near - to_f64(all[bits - 1])) / 2.0
            };
            for (by, nearest) in [(-1, pair[0]), (0, pair[bits % 2]), (1, pair[1])] {
                singles.push(f32::from_bits((middle as f32).to_bits().wrapping_add_signed(by)));
                doubles.push(f64::from_bits(middle.to_bits().wrapping_add_signed(by.into())));
                expected.push(nearest);
            }
        }
        assert_same(&vector(device, &singles).cast::<T>().to_vec()?, &expected, "from f32");
        assert_same(&vector(device, &doubles).cast::<T>().to_vec()?, &expected, "from f64");
        assert_same(&doubles.into_iter().map(T::of).collect::<Vec<_>>(), &expected, "of");
        Ok(())
    }
    for_types!(case(device) for f16, bf16);
    Ok(())
}

/// Just off a midpoint of `bf16`, the nearest `f32` is that midpoint.
fn wide_integers_round_to_bf16_once(device: &AnyDevice) -> Outcome {
    fn case<T: Integer>(device: &AnyDevice) -> Outcome {
        let (mut inputs, mut expected) = (vec![], vec![]);
        for unit in (1..57).flat_map(|shift| [1_i128 << shift, -1 << shift]) {
            for steps in [128, 129, 254, 255] {
                let (middle, to_even) = (steps * unit + unit / 2, steps + steps % 2);
                for (by, nearest) in [(-1, steps), (0, to_even), (1, steps + 1)] {
                    let Some(input) = T::from(middle + by * unit.signum()) else { continue };
                    inputs.push(input);
                    expected.push((nearest * unit) as f32);
                }
            }
        }
        let actual = vector(device, &inputs).cast::<bf16>().cast::<f32>().to_vec()?;
        assert_same(&actual, &expected, T::DTYPE.to_string().as_str());
        Ok(())
    }
    for_types!(case(device) for u32, i32, u64, i64);
    Ok(())
}

fn halves_and_masks_cast_to_and_from_all(device: &AnyDevice) -> Outcome {
    let x = vector(device, &[f32::NAN, -300.0, 2.5, 0.0, 1e9].map(bf16::from_f32));
    assert_eq!(x.cast::<i8>().to_vec()?, [0, -128, 2, 0, 127]);
    assert_eq!(x.cast::<bool>().to_vec()?, [true, true, true, false, true]);
    assert_same(
        &doubles(&x.cast::<f16>()),
        &[f64::NAN, -300.0, 2.5, 0.0, f64::INFINITY],
        "bf16 to f16",
    );
    assert_eq!(
        doubles(&vector(device, &[2049_i64, 2051, -70_000]).cast::<f16>()),
        [2048.0, 2052.0, f64::NEG_INFINITY]
    );
    assert_eq!(doubles(&vector(device, &[true, false]).cast::<bf16>()), [1.0, 0.0]);
    Ok(())
}
