//! Linear algebra on matrices that are singular, badly scaled or at the ends of the range.
//! `tests/stress/hard/` draws many more of these kinds.

use std::f64::consts::TAU;

use strida::linalg::{self, RankOptions, TriangularOptions};
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    rank_deficient_matrices_have_their_singular_values,
    elements_whose_squares_are_subnormal_do_no_harm,
    a_small_eigenvalue_survives_beside_a_large_one,
    partial_products_of_a_determinant_may_leave_the_range,
    pivots_and_multipliers_may_leave_the_range,
    least_squares_ignores_the_columns_units,
    least_squares_reaches_nists_certified_digits,
    deficient_and_wide_problems_get_the_shortest_solution,
);

fn rank_deficient_matrices_have_their_singular_values(device: &AnyDevice) -> Outcome {
    for n in [256, 516] {
        // The real part of the Fourier matrix has the value √n for each even vector, and no other.
        let a = matrix::<f64>(device, [n, n], |i, j| (TAU * (i * j) as f64 / n as f64).cos());
        let expected: Vec<f64> =
            (0..n).map(|k| if k <= n / 2 { (n as f64).sqrt() } else { 0.0 }).collect();
        let svd = linalg::svd(&a)?;
        assert_close(&doubles(&linalg::svdvals(&a)?), &expected, 0.0, 1e-10, "svdvals");
        assert_close(&doubles(&svd.s), &expected, 0.0, 1e-10, "svd");
        assert_close(
            &doubles(&(svd.u * svd.s).matmul(&svd.vt)?),
            &doubles(&a),
            0.0,
            1e-11,
            "rebuilt",
        );
    }
    let a = matrix::<f64>(device, [256; 2], |i, j| if i == j && i >= 128 { i as f64 } else { 0.0 });
    assert_eq!(linalg::matrix_rank(&a)?.item()?, 128);
    let inverse: Vec<f64> =
        doubles(&a).iter().map(|&x| if x == 0.0 { 0.0 } else { 1.0 / x }).collect();
    assert_close(&doubles(&linalg::pinv(&a)?), &inverse, 0.0, 1e-15, "pinv");
    Ok(())
}

fn elements_whose_squares_are_subnormal_do_no_harm(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, tiny: f64, tolerance: f64) -> Outcome {
        // The first row and column hardly touch the rest, whose eigenvalues are those of a string's modes.
        let n = 160;
        let a = matrix::<T>(device, [n; 2], |i, j| match (i.min(j), i.abs_diff(j)) {
            (0, 0) => 0.0,
            (0, gap) => tiny * (gap as f64).cos() * f64::from(gap < 4),
            (_, gap) => [2.0, -1.0, 0.0][gap.min(2)],
        });
        let rising =
            Vec::from_iter((0..n).map(|k| 2.0 - 2.0 * (TAU / 2.0 * k as f64 / n as f64).cos()));
        let batch = stack([Tensor::eye(n)?.to(device)?, a.clone()], 0)?;
        let values = linalg::eigvalsh(&batch)?;
        assert_close(
            &doubles(&values),
            &[vec![1.0; n], rising.clone()].concat(),
            0.0,
            tolerance,
            "eigvalsh",
        );
        assert_close(&doubles(&linalg::svdvals(&a)?.flip(0)?), &rising, 0.0, tolerance, "svdvals");

        // Once the first column is taken out of it, the second is as small.
        let b = matrix::<T>(device, [n; 2], |i, j| match j {
            0 | 1 if i == 0 => 1.0,
            0 => 0.0,
            1 => tiny * (i as f64).cos() * f64::from(i < 4),
            _ => ((i * j) as f64).sin(),
        });
        let qr = linalg::qr(&b)?;
        assert_close(&doubles(&qr.q.matmul(&qr.r)?), &doubles(&b), 0.0, tolerance, "qr");
        for q in [qr.q, linalg::eigh(&a)?.vectors, linalg::svd(&a)?.u] {
            let eye = doubles(&Tensor::<f64>::eye(n)?.to(device)?);
            assert_close(&doubles(&q.t().matmul(&q)?), &eye, 0.0, tolerance, "vectors");
        }
        Ok(())
    }
    for tiny in [1e-21, 2e-22] {
        case::<f32>(device, tiny, 2e-4)?;
    }
    [1e-160, 2e-161].into_iter().try_for_each(|tiny| case::<f64>(device, tiny, 1e-12))
}

fn a_small_eigenvalue_survives_beside_a_large_one(device: &AnyDevice) -> Outcome {
    // The second's determinant is 0.75, and its larger eigenvalue is 1e8 to 16 digits.
    let a = tensor![[[1e8, 0.0], [0.0, 1e-8]], [[1e-8, 0.5], [0.5, 1e8]]].to(device)?;
    let found = linalg::eigh(&a)?;
    assert_close(&doubles(&found.values), &[1e-8, 1e8, 0.75e-8, 1e8], 1e-12, 0.0, "values");
    let sizes = [0.0, 1.0, 1.0, 0.0, 1.0, 5e-9, 5e-9, 1.0];
    assert_close(&doubles(&found.vectors.abs()), &sizes, 0.0, 1e-15, "vectors");
    Ok(())
}

fn partial_products_of_a_determinant_may_leave_the_range(device: &AnyDevice) -> Outcome {
    let a = matrix::<f32>(device, [30; 2], |i, j| if i != j { 0.0 } else { [1e-3, 1e3][i / 15] });
    assert_close(&doubles(&linalg::det(&a)?), &[1.0], 1e-5, 0.0, "det");
    Ok(())
}

fn pivots_and_multipliers_may_leave_the_range(device: &AnyDevice) -> Outcome {
    let a = tensor![[1e-310, 1.0], [1e-311, 1.0]].to(device)?;
    assert_close(&doubles(&linalg::det(&a)?), &[9e-311], 1e-12, 0.0, "det");
    assert_close(
        &doubles(&linalg::slogdet(&a)?.log_abs_det),
        &[9e-311_f64.ln()],
        1e-14,
        0.0,
        "slogdet",
    );
    assert_close(&doubles(&linalg::lu(&a)?.l), &[1.0, 0.0, 0.1, 1.0], 1e-12, 0.0, "lu");
    let b = vector(device, &[1e-300, 1e-301]);
    assert_close(&doubles(&linalg::solve(&a, &b)?)[..1], &[1e10], 1e-12, 0.0, "solve");
    let lower = TriangularOptions::new().lower(true);
    let found = linalg::solve_triangular_with(&a, &vector(device, &[1e-300, 3.0]), lower)?;
    assert_close(&doubles(&found), &[1e10, 3.0], 1e-12, 0.0, "triangular");

    // The second's multiplier underflows. The third is singular, and the first ordinary.
    let batch =
        tensor![[1.0, 2.0, 3.0, 4.0], [1e300, 1e300, 1e-300, 2e-300], [1e-310, 1.0, 1e-310, 1.0]];
    let batch = batch.reshape([3, 2, 2])?.to(device)?;
    assert_close(&doubles(&linalg::det(&batch)?), &[-2.0, 1.0, 0.0], 1e-14, 0.0, "batch");
    let inverses = [-2.0, 1.0, 1.5, -0.5, 2e-300, -1e300, -1e-300, 1e300];
    assert_close(&doubles(&linalg::inv(&batch.slice(s![..2])?)?), &inverses, 1e-14, 0.0, "inv");
    assert!(message(linalg::inv(&batch)).contains("matrix [2] is singular: pivot 1"));
    Ok(())
}

fn least_squares_ignores_the_columns_units(device: &AnyDevice) -> Outcome {
    let a = matrix::<f32>(device, [31, 2], |row, column| [1.0, 1990.0 + row as f64][column]);
    let b = matrix::<f32>(device, [31, 1], |row, _| 2.0 * (1990.0 + row as f64) - 3900.0);
    let fit = linalg::lstsq(&a, &b)?;
    assert_close(&doubles(&fit.solution), &[-3900.0, 2.0], 1e-6, 0.0, "lstsq");
    assert_close(&doubles(&linalg::pinv(&a)?.matmul(&b)?), &[-3900.0, 2.0], 1e-4, 0.0, "pinv");
    assert_eq!(fit.rank.item()?, 2);
    // NumPy's, in `f64`. They and an explicit tolerance are of the matrix as it is.
    assert_close(&doubles(&fit.singular_values), &[11163.480, 0.024837458], 1e-6, 0.0, "values");
    assert_eq!(linalg::lstsq_with(&a, &b, RankOptions::new().rtol(1e-5))?.rank.item()?, 1);
    Ok(())
}

fn least_squares_reaches_nists_certified_digits(device: &AnyDevice) -> Outcome {
    for (name, digits) in [("longley", 12.0), ("pontius", 12.0), ("filip", 7.0)] {
        let lines = include_str!("../../fixtures/regressions.txt")
            .lines()
            .filter_map(|line| line.strip_prefix(name));
        let lists: Vec<Vec<f64>> = lines
            .map(|line| line.split_whitespace().map(|x| x.parse().unwrap()).collect())
            .collect();
        let [certified, y, predictors @ ..] = &lists[..] else { unreachable!() };
        let a = matrix::<f64>(device, [y.len(), certified.len()], |row, column| match predictors {
            [x] => x[row].powf(column as f64),
            _ => column.checked_sub(1).map_or(1.0, |column| predictors[column][row]),
        });
        let found = doubles(&linalg::lstsq(&a, &vector(device, y))?.solution);
        let worst = found
            .iter()
            .zip(certified)
            .map(|(x, right)| (x / right - 1.0).abs())
            .fold(0.0, f64::max);
        println!("{name}: {:.1} digits", -worst.log10());
        assert_close(&found, certified, 10_f64.powf(-digits), 0.0, name);
    }
    Ok(())
}

fn deficient_and_wide_problems_get_the_shortest_solution(device: &AnyDevice) -> Outcome {
    // The year twice, once tripled, shares its slope as 1 to 3. The tiny column keeps its own.
    let a = matrix::<f64>(device, [31, 5], |row, column| {
        let year = 1990.0 + row as f64;
        [1.0, year, 3.0 * year, 0.0, 1e-6 * (row % 2) as f64][column]
    });
    let b = matrix::<f64>(device, [31, 1], |row, _| {
        2.0 * (1990.0 + row as f64) - 3900.0 + (row % 2) as f64
    });
    let fit = linalg::lstsq(&a, &b)?;
    assert_close(&doubles(&fit.solution), &[-3900.0, 0.2, 0.6, 0.0, 1e6], 1e-9, 0.0, "deficient");
    assert_eq!(fit.rank.item()?, 3);

    // A constant, both indicators of a group, and a time in milliseconds or nanoseconds.
    for tick in [1.0, 1e6] {
        let a = matrix::<f64>(device, [10_000, 4], |row, column| {
            let group = (row % 2) as f64;
            [1.0, group, 1.0 - group, (1.7e12 + 3e6 * row as f64) * tick][column]
        });
        let fit = linalg::lstsq(&a, &(a.slice(s![.., 1])? * 10.0))?;
        let shortest = [10.0 / 3.0, 20.0 / 3.0, -10.0 / 3.0, 0.0];
        assert_close(&doubles(&fit.solution), &shortest, 0.0, 1e-6, "indicators");
        assert_eq!(fit.rank.item()?, 3);
    }

    // The middle column is a zero but for rounding, as is the first.
    let sines = matrix::<f64>(device, [16; 2], |i, j| (TAU * (i * j) as f64 / 16.0).sin());
    assert_close(&doubles(&linalg::pinv(&sines)?), &doubles(&(&sines / 16.0)), 0.0, 1e-12, "sines");

    let wide = tensor![[3e20, 4e20, 0.0], [0.0, 0.0, 1e-20]].to(device)?;
    let inverse = [1.2e-21, 0.0, 1.6e-21, 0.0, 0.0, 1e20];
    assert_close(&doubles(&linalg::pinv(&wide)?), &inverse, 1e-14, 0.0, "wide");
    Ok(())
}
