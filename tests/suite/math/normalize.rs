//! Softmax, log-softmax and layer norm, against plain loops.

use strida::ndarray::Axis;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::Pair;

on_every_device!(
    rows_of_every_length,
    every_type_axis_and_layout,
    masked_rows_at_every_length,
    layer_norm_survives_a_large_mean
);

fn check<T: Float>(pair: &Pair<T>, axis: usize) -> Outcome {
    let expected = |transform: &dyn Fn(&[f64]) -> Vec<f64>| {
        let mut array = pair.array.mapv(to_f64);
        for mut row in array.lanes_mut(Axis(axis)) {
            let transformed = transform(&row.to_vec());
            row.iter_mut().zip(transformed).for_each(|(x, value)| *x = value);
        }
        array.iter().copied().collect::<Vec<_>>()
    };
    let total = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>();
    let shifted =
        |row: &[f64], by: f64, scale: f64| row.iter().map(|x| (x - by) * scale).collect::<Vec<_>>();
    let softmax =
        |row: &[f64]| shifted(row, total(row).ln(), 1.0).into_iter().map(f64::exp).collect();
    let layer_norm = |row: &[f64]| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / row.len() as f64;
        shifted(row, mean, (variance + 1e-5).sqrt().recip())
    };
    let tolerance = to_f64(T::epsilon()) * [1.0, 16.0, 256.0][size_of::<T>() / 4];
    let (x, what) =
        (&pair.tensor, format!("{} axis {axis} of {:?}", T::DTYPE, pair.tensor.layout()));
    assert_close(
        &doubles(&x.softmax(axis)?),
        &expected(&softmax),
        tolerance,
        tolerance * to_f64(T::min_positive_value()),
        &what,
    );
    assert_close(
        &doubles(&x.log_softmax(axis)?),
        &expected(&|row| shifted(row, total(row).ln(), 1.0)),
        tolerance,
        tolerance,
        &what,
    );
    assert_close(
        &doubles(&x.layer_norm(axis, 1e-5)?),
        &expected(&layer_norm),
        tolerance,
        tolerance,
        &what,
    );
    Ok(())
}

fn score<T: Float>(bits: u64) -> T {
    T::of(bits as i64 as f64 / 2_f64.powi(61))
}

fn rows_of_every_length(device: &AnyDevice) -> Outcome {
    for columns in [1, 2, 10, 17, 32, 100, 513, 1024, 4097, 8192, 16_384, 16_385, 70_000] {
        check(&Pair::<f32>::scrambled(device, &[3 + 3000 / columns, columns], 0, score), 1)?;
    }
    Ok(())
}

fn every_type_axis_and_layout(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let pair = Pair::<T>::scrambled(device, &[5, 40, 33], 0, score);
        check(&pair, 2)?;
        check(&pair, 1)?;
        check(&Pair { tensor: pair.tensor.t(), array: pair.array.reversed_axes() }, 0)
    }
    for_types!(case(device) for floats);
    (1..4).try_for_each(|scramble| {
        check(&Pair::<f32>::scrambled(device, &[4, 1, 19, 30], scramble, score), scramble as usize)
    })
}

fn masked_rows_at_every_length(device: &AnyDevice) -> Outcome {
    let (inf, nan) = (f32::INFINITY, f64::NAN);
    for columns in [3, 4, 33, 1000, 5000, 20_000, 70_000] {
        let x = Tensor::from_fn([3, columns], |at| match at {
            [0, 1 | 2] => 900.0,
            [2, 2] => f32::NAN,
            _ => -inf,
        })?;
        let x = x.to(device)?;
        assert_same(
            &doubles(&x.softmax(1)?.slice(s![.., ..3])?),
            &[0.0, 0.5, 0.5, nan, nan, nan, nan, nan, nan],
            "softmax",
        );
        assert_close(
            &doubles(&x.logsumexp(1)?),
            &[900.6931, -f64::INFINITY, nan],
            1e-6,
            0.0,
            "logsumexp",
        );
    }
    assert_eq!(vector(device, &[1.0, inf]).logsumexp(..)?.item()?, inf);
    Ok(())
}

fn layer_norm_survives_a_large_mean(device: &AnyDevice) -> Outcome {
    let pair = Pair::<f32>::scrambled(device, &[300, 301], 0, |bits| 30_000.0 + score::<f32>(bits));
    for axis in [0, 1] {
        let expected = (&pair.tensor - 30_000.0).cast::<f64>().layer_norm(axis, 0.0)?;
        assert_close(
            &doubles(&pair.tensor.layer_norm(axis, 0.0)?),
            &doubles(&expected),
            0.0,
            2e-6,
            "shifted",
        );
    }
    Ok(())
}
