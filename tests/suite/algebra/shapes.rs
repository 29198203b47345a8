//! Products and distances in the shapes that get kernels of their own, against plain loops.

use strida::Metric;
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    products_of_special_shapes,
    distances_are_exact_at_any_scale,
    distances_by_product
);

/// Small whole numbers, whose products and sums are exact.
fn whole<T: Real>(device: &AnyDevice, shape: &[usize], seed: usize) -> strida::Result<On<T>> {
    (noisy::<f32>(device, shape, seed) * 1.9).trunc().cast().eval()
}

fn check_product<T: Real>(a: &On<T>, b: &On<T>) -> Outcome {
    let found = a.matmul(b)?;
    let (&[m, k], n) = (a.shape().last_chunk().unwrap(), b.shape()[b.rank() - 1]);
    let (x, y, actual) = (doubles(a), doubles(b), doubles(&found));
    assert!(found.is_row_major_contiguous());
    for at in (0..actual.len()).step_by(1 + actual.len() * k / 3_000_000).chain([actual.len() - 1])
    {
        let (x, y) = (&x[at / n * k % x.len()..], &y[at / n / m * k * n % y.len() + at % n..]);
        let expected: f64 = (0..k).map(|depth| x[depth] * y[depth * n]).sum();
        assert_eq!(
            actual[at],
            expected,
            "{:?} times {:?} in {}, at {at}",
            a.shape(),
            b.shape(),
            T::DTYPE
        );
    }
    Ok(())
}

fn products_of_special_shapes(device: &AnyDevice) -> Outcome {
    fn check<T: Real>(device: &AnyDevice) -> Outcome {
        for [count, m, k, n] in
            [[3001, 3, 3, 3], [70, 9, 5, 10], [9, 17, 17, 17], [5, 16, 32, 31], [2, 9001, 3, 2]]
        {
            check_product(
                &whole::<T>(device, &[count, m, k], 0)?,
                &whole(device, &[count, k, n], 1)?,
            )?;
        }
        // The heads of attention have two batch axes that cannot be merged.
        for depth in [8, 40, 41] {
            let heads = whole::<T>(device, &[3, 37, 4, depth], 2)?;
            check_product(&heads.permute([0, 2, 1, 3])?, &heads.permute([0, 2, 3, 1])?)?;
        }
        Ok(())
    }
    for_types!(check(device) for f32, f16, i32);
    let long = whole::<f32>(device, &[70_001, 33], 3)?;
    check_product(&long.t(), &long)?;
    if let AnyDevice::Cuda(_) = device {
        // These are large enough to be copied into aligned rows.
        let (a, b) =
            (whole::<f16>(device, &[901, 901], 4)?, whole::<f16>(device, &[2, 777, 901], 5)?);
        check_product(&a, &a)?;
        check_product(&a.t(), &b.swap_axes(1, 2)?)?;
    }
    Ok(())
}

fn distances_are_exact_at_any_scale(device: &AnyDevice) -> Outcome {
    fn check<T: Float>(device: &AnyDevice, exponent: i32) -> Outcome {
        // The first points of both sets are huge, tiny, zero, infinite and NaN, and the next are equal.
        let scales = [scaled(1.0, exponent), scaled(1.0, -exponent), 0.0, f64::INFINITY, f64::NAN];
        let points = |count: usize, seed: usize| {
            matrix::<T>(device, [count, 19], |row, column| {
                noise::<f64>(1, row * 19 + column + usize::from(row != 5) * seed)[0]
                    * scales.get(row).unwrap_or(&1.0)
            })
        };
        let (a, b) = (points(131, 0), points(70, 9999));
        let (x, y) = (doubles(&a), doubles(&b));
        let largest = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) };
        type Fold<'a> = &'a dyn Fn(f64, f64) -> f64;
        let folds: [(Metric, Fold); 4] = [
            (Metric::Euclidean, &|sum, gap| {
                if (sum + gap).is_nan() { f64::NAN } else { sum.hypot(gap) }
            }),
            (Metric::SquaredEuclidean, &|sum, gap| to_f64(T::of(sum + gap * gap))),
            (Metric::Manhattan, &|sum, gap| sum + gap),
            (Metric::Chebyshev, &largest),
        ];
        for (metric, fold) in folds {
            let pairs = x.chunks(19).flat_map(|x| y.chunks(19).map(move |y| x.iter().zip(y)));
            let expected =
                Vec::from_iter(pairs.map(|pair| pair.map(|(x, y)| (x - y).abs()).fold(0.0, fold)));
            let found =
                a.t().contiguous()?.t().broadcast_to([2, 131, 19])?.cdist_with(&b, metric)?;
            assert_close(
                &doubles(&found.slice(s![1])?),
                &expected,
                8.0 * to_f64(T::epsilon()),
                0.0,
                &format!("{metric:?}"),
            );
        }
        Ok(())
    }
    check::<f32>(device, 100)?;
    check::<f64>(device, 900)
}

fn distances_by_product(device: &AnyDevice) -> Outcome {
    for (scale, offset) in [(1.0, 0.0), (1.0, 1000.0), (1e30, 0.0), (1e-30, 0.0)] {
        let mut a = (noisy::<f32>(device, &[40, 50], 0) + offset) * scale;
        a.set([3, 3], f32::NAN)?;
        a.set([5, 0], 1e37)?;
        let b = (noisy::<f32>(device, &[30, 50], 1) + offset) * scale;
        let (x, y) = (doubles(&a), doubles(&b));
        let pairs = x.chunks(50).flat_map(|x| y.chunks(50).map(move |y| x.iter().zip(y)));
        let expected = Vec::from_iter(
            pairs.map(|pair| pair.map(|(x, y)| (x - y).powi(2)).sum::<f64>().sqrt()),
        );
        assert_close(
            &doubles(&a.cdist_with(&b, Metric::EuclideanByProduct)?),
            &expected,
            1e-5,
            0.0,
            "by product",
        );
    }
    Ok(())
}
