//! Batches of small matrices and tall matrices, checked by the equations that define each result.

use strida::linalg;
use strida::ndarray::{Array2, Array3, Axis};
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    small_systems_are_solved,
    small_bases_are_orthonormal_and_rebuild_their_matrix,
    one_bad_matrix_changes_no_other,
    tall_matrices_of_any_condition,
    small_matrices_are_as_accurate_as_large_ones,
);

fn arrays<T: Float>(x: &On<T>) -> Array3<f64> {
    let shape = [x.shape(), &[1, 1]].concat();
    Array3::from_shape_vec([shape[0], shape[1], shape[2]], doubles(x)).unwrap()
}

fn each<T: Float>(x: &On<T>) -> Vec<Array2<f64>> {
    arrays(x).axis_iter(Axis(0)).map(|matrix| matrix.to_owned()).collect()
}

#[track_caller]
fn assert_near<T: Float>(actual: Array2<f64>, expected: &Array2<f64>, ulps: f64, what: &str) {
    let size = expected.iter().fold(0.0_f64, |size, x| size.max(x.abs()));
    let [actual, expected] =
        [&actual, expected].map(|matrix| Vec::from_iter(matrix.iter().copied()));
    assert_close(&actual, &expected, 0.0, ulps * to_f64(T::epsilon()) * size, what);
}

fn small_systems_are_solved(device: &AnyDevice) -> Outcome {
    fn check<T: Float>(device: &AnyDevice, [count, side, sides]: [usize; 3]) -> Outcome {
        // With `l` lower triangular, `l * lᵀ` has a known factor and determinant. Reversing its rows
        // makes the elimination swap.
        let identity = Tensor::<T>::eye(side)?.to(device)?;
        let l = (noisy::<T>(device, &[count, side, side], side).tril(0)?
            * T::of(1.0 / side as f64)
            + identity * T::of(1.5))
        .eval()?;
        let definite = l.matmul(&l.swap_axes(1, 2)?)?;
        let (a, b) = (definite.flip(1)?, noisy::<T>(device, &[count, side, sides], 1));
        let found = [linalg::solve(&a, &b)?, linalg::inv(&a)?, linalg::cholesky(&definite)?];
        let ([x, inverse, factor], [a_all, b, l]) =
            (found.each_ref().map(each), [&a, &b, &l].map(each));
        let (ulps, what) = (8.0 + side as f64, format!("{side} by {side} in {}", T::DTYPE));
        let sign = if side / 2 % 2 == 0 { 1.0 } else { -1.0 };
        for at in 0..count {
            assert_near::<T>(a_all[at].dot(&x[at]), &b[at], ulps, &what);
            assert_near::<T>(a_all[at].dot(&inverse[at]), &Array2::eye(side), ulps, &what);
            assert_near::<T>(factor[at].clone(), &l[at], ulps, &what);
        }
        let dets = Vec::from_iter(l.iter().map(|l| sign * l.diag().product().powi(2)));
        let (tolerance, logs) = (4.0 * ulps * to_f64(T::epsilon()), linalg::slogdet(&a)?);
        assert_close(&doubles(&linalg::det(&a)?), &dets, tolerance, 0.0, &what);
        assert_close(
            &doubles(&logs.log_abs_det),
            &Vec::from_iter(dets.iter().map(|det| det.abs().ln())),
            0.0,
            tolerance,
            &what,
        );
        assert_eq!(doubles(&logs.sign), vec![sign; count]);
        Ok(())
    }
    [[300, 1, 1], [2100, 3, 7], [37, 9, 3], [3, 33, 20]]
        .into_iter()
        .try_for_each(|case| check::<f32>(device, case))?;
    [[130, 2, 2], [5, 32, 33], [2, 64, 63], [2, 65, 2]]
        .into_iter()
        .try_for_each(|case| check::<f64>(device, case))
}

fn check_bases<T: Float>(a: &On<T>, ulps: f64) -> Outcome {
    let (what, steps) = (
        format!("{:?} in {}", a.shape(), T::DTYPE),
        a.shape()[a.rank() - 2].min(a.shape()[a.rank() - 1]),
    );
    let each = |x: &On<T>| each(&if a.rank() == 2 { x.unsqueeze(0).unwrap() } else { x.clone() });
    let (qr, svd) = (linalg::qr(a)?, linalg::svd(a)?);
    let [all, q, r, u, s, vt, alone] =
        [a, &qr.q, &qr.r, &svd.u, &svd.s, &svd.vt, &linalg::svdvals(a)?].map(each);
    for at in 0..all.len() {
        assert_near::<T>(q[at].dot(&r[at]), &all[at], ulps, &what);
        assert_near::<T>(u[at].dot(&(&vt[at] * &s[at])), &all[at], ulps, &what);
        assert_near::<T>(alone[at].clone(), &s[at], ulps, &what);
        for basis in [q[at].view(), u[at].view(), vt[at].t()] {
            assert_near::<T>(basis.t().dot(&basis), &Array2::eye(steps), ulps, &what);
        }
        assert!(
            r[at]
                .indexed_iter()
                .all(|((row, column), &x)| column > row || x == 0.0 || column == row && x > 0.0)
        );
        assert!(s[at].iter().is_sorted_by(|a, b| a >= b) && s[at][[steps - 1, 0]] >= 0.0, "{what}");
    }
    Ok(())
}

fn small_bases_are_orthonormal_and_rebuild_their_matrix(device: &AnyDevice) -> Outcome {
    fn check<T: Float>(device: &AnyDevice, shape @ [count, rows, columns]: [usize; 3]) -> Outcome {
        // Beside ordinary matrices there are one of zeros, one of rank 1, and one with a single row.
        let mut a = noisy::<T>(device, &shape, rows);
        a.assign(s![0], T::zero())?;
        a.assign(s![1], T::one())?;
        a.assign(s![2, 1..], T::zero())?;
        let ulps = 16.0 + 6.0 * rows.max(columns) as f64;
        check_bases(&a, ulps)?;
        if rows == columns {
            let (found, symmetric) = (linalg::eigh(&a)?, a.tril(0)? + a.tril(-1)?.swap_axes(1, 2)?);
            let [all, v, values, alone] =
                [&symmetric, &found.vectors, &found.values, &linalg::eigvalsh(&a)?].map(each);
            for at in 0..count {
                assert_near::<T>(v[at].dot(&(&v[at].t() * &values[at])), &all[at], ulps, "eigh");
                assert_near::<T>(v[at].t().dot(&v[at]), &Array2::eye(rows), ulps, "eigenvectors");
                assert_near::<T>(alone[at].clone(), &values[at], ulps, "eigvalsh");
                assert!(values[at].iter().is_sorted());
            }
        }
        Ok(())
    }
    [[5, 1, 1], [150, 3, 3], [20, 5, 12], [4, 17, 17]]
        .into_iter()
        .try_for_each(|case| check::<f32>(device, case))?;
    [[19, 8, 8], [4, 32, 32], [4, 40, 7]]
        .into_iter()
        .try_for_each(|case| check::<f64>(device, case))
}

fn one_bad_matrix_changes_no_other(device: &AnyDevice) -> Outcome {
    let good = noisy::<f32>(device, &[150, 3, 3], 0);
    let spoilt = |matrix: Tensor<f32>| {
        let mut a = good.copy()?;
        a.assign(s![140], matrix.to(device)?).map(|()| a)
    };
    let a = spoilt(tensor![[1.0, f32::NAN, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])?;
    for call in [linalg::inv, linalg::det] {
        let (found, mut expected) = (call(&a)?, call(&good)?);
        expected.assign(s![140], f32::NAN)?;
        assert_same(&found.to_vec()?, &expected.to_vec()?, "beside NaN");
    }
    assert!(message(linalg::svd(&a)).contains("element [140, 0, 1] is NaN"));
    let a = spoilt(tensor![[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [0.0, 1.0, 5.0]])?;
    assert_same(&[linalg::det(&a)?.get(140)?], &[0.0], "singular");
    assert!(message(linalg::inv(&a)).contains("matrix [140]"));
    Ok(())
}

fn tall_matrices_of_any_condition(device: &AnyDevice) -> Outcome {
    fn check<T: Float>(device: &AnyDevice, offset: f64) -> Outcome {
        // The columns hold small integers in very different units. A common offset makes them nearly
        // parallel.
        let whole = |row: usize, column: usize| (hash(row * 9 + column) % 17) as f64 - 8.0 + offset;
        let a = matrix::<T>(device, [9001, 5], |row, column| {
            scaled(whole(row, column), 3 * column as i32)
        });
        check_bases(&a, 400.0)?;
        let b = matrix::<T>(device, [9001, 1], |row, _| {
            (0..5).map(|column| whole(row, column) * (column as f64 - 1.5)).sum()
        });
        let found = linalg::lstsq(&a, &b.squeeze(1)?)?;
        let expected =
            Vec::from_iter((0..5).map(|column| scaled(f64::from(column) - 1.5, -3 * column)));
        let by_inverse = linalg::pinv(&a)?.cast::<f64>().matmul(&b.cast())?;
        let tolerance = (100.0 + 10.0 * offset) * to_f64(T::epsilon());
        assert_close(&doubles(&by_inverse), &expected, tolerance, 0.0, "pinv");
        let coarse = linalg::pinv_with(&a, linalg::RankOptions::new().rtol(0.5))?;
        assert_close(&doubles(&coarse.matmul(&a)?.trace()?), &[1.0], 1e-3, 0.0, "a rank of 1");
        assert_close(
            &doubles(&found.solution),
            &expected,
            (4.0 + offset) * to_f64(T::epsilon()),
            0.0,
            "solution",
        );
        assert!(
            found.rank.item()? == 5
                && found.residuals.rank() == 0
                && to_f64(found.residuals.item()?) < 1e-6
        );
        assert_close(
            &doubles(&found.singular_values),
            &doubles(&linalg::svdvals(&a)?),
            1e-4,
            0.0,
            "values",
        );
        Ok(())
    }
    for offset in [0.0, 300.0, 1e5] {
        for_types!(check(device, offset) for f32, f64);
    }
    Ok(())
}

/// The inverse of a Pascal matrix is whole, and at this size `f32` arithmetic loses most of its digits.
fn small_matrices_are_as_accurate_as_large_ones(device: &AnyDevice) -> Outcome {
    let choose =
        |n: usize, k: usize| (0..k).fold(1.0, |c, at| c * (n as f64 - at as f64) / (at + 1) as f64);
    let a = matrix::<f32>(device, [8, 8], |row, column| choose(row + column, row));
    let exact = Array2::from_shape_fn([8, 8], |(row, column)| {
        let sign = if (row + column) % 2 == 0 { 1.0 } else { -1.0 };
        sign * (0..8).map(|k| choose(k, row) * choose(k, column)).sum::<f64>()
    });
    // cuSOLVER works in `f32`, and the condition number is 2e7.
    let ulps = if device.to_string().starts_with("cuda") { 2e6 } else { 2.0 };
    assert_near::<f32>(each(&linalg::inv(&a.unsqueeze(0)?)?).remove(0), &exact, ulps, "inverse");
    Ok(())
}
