//! Factorisations that serve many right-hand sides, and single small matrices.

use strida::linalg;
use strida::prelude::*;

use crate::common::*;

on_every_device!(factors_solve_for_known_solutions, singular_and_extreme_matrices);

fn factors_solve_for_known_solutions(device: &AnyDevice) -> Outcome {
    let is_host = *device == AnyDevice::Cpu;
    let sides = if is_host { &[1, 2, 3, 4, 9, 32, 33, 64, 65, 70][..] } else { &[9] };
    for (&n, batch) in sides.iter().flat_map(|n| [(n, &[][..]), (n, &[2])]) {
        let root = noisy::<f64>(device, &[batch, &[n, n]].concat(), n);
        let positive = root.matmul(&root.swap_axes(-1, -2)?)? + Tensor::eye(n)?.to(device)?;
        let general = positive.flip(-1)?.tril(n as i64 / 2)? + positive.flip(-1)? * n as f64;
        let (factors, l) = (linalg::lu_factor(&general)?, linalg::cholesky(&positive)?);
        // Only the lower triangle counts.
        let l = &l + l.full_like(f64::NAN).triu(1)?;
        for shape in [&[n, 3][..], &[2, n, 1], &[n, 47], &[n, 70]] {
            let x = noisy::<f64>(device, shape, 7);
            let (b, c) = (general.matmul(&x)?, positive.matmul(&x)?);
            let expected = doubles(&x.broadcast_to(b.shape())?);
            assert_close(&doubles(&factors.solve(&b)?), &expected, 0.0, 1e-9, "lu_factor");
            assert_close(
                &doubles(&linalg::cholesky_solve(&l, &c)?),
                &expected,
                0.0,
                1e-9,
                "cholesky_solve",
            );
        }
        let (single, b) = (general.cast::<f32>(), noisy::<f32>(device, &[n], 8));
        if n > 64 {
            let solution = linalg::lu_factor(&single)?.solve(&b)?;
            assert_eq!(solution.to_vec()?, linalg::solve(&single, &b)?.to_vec()?);
        }
        let b = noisy::<f64>(device, &[n], 8);
        for (a, x) in [(&general, factors.solve(&b)?), (&positive, linalg::cholesky_solve(&l, &b)?)]
        {
            assert_eq!(x.shape(), [batch, &[n]].concat());
            let rebuilt = a.matmul(&x.unsqueeze(-1)?)?.squeeze(-1)?;
            assert_close(
                &doubles(&rebuilt),
                &doubles(&b.broadcast_to(x.shape())?),
                0.0,
                1e-9,
                "a vector",
            );
        }
    }
    Ok(())
}

fn singular_and_extreme_matrices(device: &AnyDevice) -> Outcome {
    let singular = tensor![[1.0, 2.0], [2.0, 4.0]].to(device)?;
    assert_eq!(
        message(linalg::lu_factor(&singular)),
        "lu_factor: the matrix is singular: pivot 1 is zero"
    );
    assert!(linalg::lu_factor(&singular.slice(s![..1])?).is_err());
    let (b, flat) = (vector(device, &[1.0, 2.0]), tensor![[1.0, 0.0], [1.0, 0.0]].to(device)?);
    assert!(
        message(linalg::cholesky_solve(&flat, &b))
            .starts_with("cholesky_solve: the matrix is singular")
    );

    let mut a = tensor![[1e-310, 0.0], [0.0, 2.0]].to(device)?;
    let factors = linalg::lu_factor(&a)?;
    a *= 0.0;
    assert_eq!(factors.solve(&vector(device, &[1e-310, 1.0]))?.to_vec()?, [1.0, 0.5]);
    assert!(factors.solve(&vector(device, &[1.0; 3])).is_err());
    Ok(())
}

/// A matrix of the form `p * l * u` with whole elements has the product of `u`'s diagonal as its
/// determinant, times the sign of `p`.
#[test]
fn one_small_matrix_has_its_exact_determinant_and_inverse() -> Outcome {
    fn case<T: Float>() -> Outcome {
        let host = &AnyDevice::Cpu;
        for n in [1, 2, 3, 4, 5, 8, 15, 16, 31, 32, 33, 64, 65] {
            let l = matrix::<T>(host, [n, n], |i, j| f64::from(i == j) - f64::from(i == j + 1));
            let pivot = |i: usize| [2.0, -1.0, 1.0][i % 3];
            let u =
                matrix::<T>(
                    host,
                    [n, n],
                    |i, j| if i == j { pivot(i) } else { f64::from(j == i + 2) },
                );
            let det = (0..n).map(pivot).product::<f64>() * if n / 2 % 2 == 1 { -1.0 } else { 1.0 };
            let flipped = l.matmul(&u)?.flip(0)?;
            for a in [flipped.t(), flipped.copy()?] {
                assert_close(&doubles(&linalg::det(&a)?), &[det], 1e-4, 0.0, "det");
                let found = linalg::slogdet(&a)?;
                let found = doubles(&stack([found.sign, found.log_abs_det], 0)?);
                assert_close(&found, &[det.signum(), det.abs().ln()], 1e-4, 0.0, "slogdet");
                let identity = doubles(&linalg::inv(&a)?.matmul(&a)?);
                assert_close(&identity, &Tensor::eye(n)?.to_vec()?, 0.0, 1e-4, "inv");
            }
        }
        Ok(())
    }
    for_types!(case() for f32, f64);
    Ok(())
}

#[test]
fn a_matrix_is_singular_alone_if_it_is_in_a_batch() -> Outcome {
    for seed in 0..500 {
        let element = |row: usize, column: usize| (hash(seed * 9 + row * 3 + column) % 10) as f64;
        let a = matrix::<f64>(&AnyDevice::Cpu, [3, 3], |row, column| match row {
            2 => element(0, column) + element(1, column),
            _ => element(row, column),
        });
        let in_batch = linalg::inv(&a.unsqueeze(0)?).is_err();
        assert_eq!(
            [linalg::inv(&a).is_err(), linalg::lu_factor(&a).is_err()],
            [in_batch; 2],
            "{a}"
        );
    }
    Ok(())
}
