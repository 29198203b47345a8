//! Factorisations of complex matrices, and eigenvalues of general ones. Each result is checked by the
//! equations that define it, or against values that are known in closed form.

use strida::linalg;
use strida::prelude::*;

use crate::common::{On, Outcome, matrix, message, scaled, vector};
use crate::complex::{C64, assert_near, noisy_complex, numbers};

on_every_device!(
    complex_systems_are_solved,
    rows_of_very_different_sizes_are_eliminated,
    complex_factors_rebuild_their_matrices,
    degenerate_complex_matrices_get_unitary_factors,
    complex_matrices_report_their_faults,
    general_matrices_have_eigenvectors,
);

fn adjoint<T: Inexact>(a: &On<T>) -> On<T> {
    a.conj().swap_axes(-1, -2).unwrap()
}

#[track_caller]
fn assert_unitary<T: Inexact>(q: &On<T>) -> Outcome {
    let gram = adjoint(q).matmul(q)?;
    let identity = Tensor::<T>::eye(gram.shape()[gram.rank() - 1])?.broadcast_to(gram.shape())?;
    assert_near(&gram, &numbers(&identity), 2000.0, "the columns are orthonormal");
    Ok(())
}

fn complex_systems_are_solved(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        for shape @ [batch, n, _] in [[1, 1, 1], [4, 3, 3], [1, 70, 70]] {
            let shift = Tensor::eye(n)?.to(device)? * Complex::new(T::zero(), T::of(n as f64));
            let (a, b) = (
                (noisy_complex::<Complex<T>>(device, &shape, 1) + shift).flip(1)?,
                noisy_complex(device, &[batch, n, 2], 2),
            );
            let definite = a.matmul(&adjoint(&a))?;
            let (lu, lower) = (linalg::lu(&a)?, linalg::cholesky(&definite)?);
            for (matrix, x) in [
                (&a, linalg::solve(&a, &b)?),
                (&a, linalg::inv(&a)?.matmul(&b)?),
                (&a, linalg::lu_factor(&a)?.solve(&b)?),
                (&a, linalg::lstsq(&a, &b)?.solution),
                (&a, linalg::pinv(&a)?.matmul(&b)?),
                (&lu.u, linalg::solve_triangular(&lu.u, &b)?),
                (&definite, linalg::cholesky_solve(&lower, &b)?),
            ] {
                assert_near(&matrix.matmul(&x)?, &numbers(&b), 100.0, "a solution");
            }
            assert_near(&lu.p.matmul(&lu.l)?.matmul(&lu.u)?, &numbers(&a), 100.0, "lu");
            assert_near(&lower.matmul(&adjoint(&lower))?, &numbers(&definite), 100.0, "cholesky");
        }
        let a = noisy_complex::<Complex<T>>(device, &[5, 3, 3], 3);
        let by_cofactors = |m: &[C64]| {
            (0..3)
                .map(|at| {
                    m[at]
                        * (m[3 + (at + 1) % 3] * m[6 + (at + 2) % 3]
                            - m[3 + (at + 2) % 3] * m[6 + (at + 1) % 3])
                })
                .sum()
        };
        let (expected, found): (Vec<C64>, _) =
            (numbers(&a).chunks(9).map(by_cofactors).collect(), linalg::slogdet(&a)?);
        assert_near(&linalg::det(&a)?, &expected, 30.0, "det");
        assert_near(&(found.sign * found.log_abs_det.exp().cast()), &expected, 30.0, "slogdet");
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    Ok(())
}

/// Scaling the rows of a system leaves its solution alone, and these scales multiply to 1.
fn rows_of_very_different_sizes_are_eliminated(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice, exponent: i32) -> Outcome {
        let a = noisy_complex::<Complex<T>>(device, &[2, 4, 4], 1);
        let b = noisy_complex::<Complex<T>>(device, &[2, 4, 1], 2);
        let scales =
            matrix::<T>(device, [4, 1], |row, _| scaled(1.0, [exponent, -exponent][row % 2]))
                .cast();
        let uneven = &a * &scales;
        assert_near(&linalg::det(&uneven)?, &numbers(&linalg::det(&a)?), 300.0, "det");
        assert_near(
            &linalg::slogdet(&uneven)?.sign,
            &numbers(&linalg::slogdet(&a)?.sign),
            300.0,
            "sign",
        );
        let solution = linalg::solve(&uneven, &(&b * &scales))?;
        assert_near(&a.matmul(&solution)?, &numbers(&b), 1000.0, "solve");
        Ok(())
    }
    check::<f32>(device, 100).and(check::<f64>(device, 900))
}

fn rebuild<T: ComplexPart>(a: &On<Complex<T>>) -> Outcome {
    let (qr, svd) = (linalg::qr(a)?, linalg::svd(a)?);
    assert_near(&qr.q.matmul(&qr.r)?, &numbers(a), 500.0, "qr");
    assert!(numbers(&qr.r.diagonal(0, -2, -1)?).iter().all(|z| z.re >= 0.0 && z.im == 0.0));
    assert_near(
        &(&svd.u * svd.s.unsqueeze(-2)?.cast()).matmul(&svd.vt)?,
        &numbers(a),
        2000.0,
        "svd",
    );
    assert_near(&linalg::svdvals(a)?, &numbers(&svd.s), 500.0, "svdvals");
    let hermitian = a.matmul(&adjoint(a))?;
    // The upper triangle, and the imaginary parts of the diagonal, must not be read.
    let eigh = linalg::eigh(&(hermitian.tril(0)? + hermitian.ones_like().triu(0)? * Complex::i()))?;
    let scaled = &eigh.vectors * eigh.values.unsqueeze(-2)?.cast();
    assert_near(&scaled.matmul(&adjoint(&eigh.vectors))?, &numbers(&hermitian), 2000.0, "eigh");
    assert_near(&linalg::eigvalsh(&hermitian)?, &numbers(&eigh.values), 500.0, "eigvalsh");
    [qr.q, svd.u, adjoint(&svd.vt), eigh.vectors].iter().try_for_each(assert_unitary)
}

fn complex_factors_rebuild_their_matrices(device: &AnyDevice) -> Outcome {
    for shape in [&[1, 1][..], &[2, 2], &[3, 4, 6], &[50, 7], &[140, 135]] {
        rebuild::<f32>(&noisy_complex(device, shape, 4))?;
        rebuild::<f64>(&noisy_complex(device, shape, 4))?;
    }
    Ok(())
}

fn degenerate_complex_matrices_get_unitary_factors(device: &AnyDevice) -> Outcome {
    for n in [6, 130] {
        let thin = noisy_complex::<C64>(device, &[n, 2], 5);
        let low_rank = thin.matmul(&adjoint(&thin))? * C64::i();
        assert_eq!(
            (
                linalg::matrix_rank(&low_rank)?.item()?,
                linalg::lstsq(&low_rank, &thin)?.rank.item()?
            ),
            (2, 2)
        );
        for a in
            [low_rank.zeros_like(), linalg::qr(&noisy_complex(device, &[n, n], 6))?.q, low_rank]
        {
            rebuild(&a)?;
        }
    }
    Ok(())
}

fn complex_matrices_report_their_faults(device: &AnyDevice) -> Outcome {
    let (one, i) = (C64::from(1.0), C64::i());
    let singular = vector(device, &[one, i, i, -one]).reshape([2, 2])?;
    assert!(matches!(linalg::inv(&singular), Err(Error::Singular { pivot: 1, .. })));
    assert_eq!(linalg::det(&singular)?.item()?, 0.0.into());
    assert!(matches!(
        linalg::cholesky(&singular),
        Err(Error::NotPositiveDefinite { pivot: 1, .. })
    ));
    let spoilt = &singular * C64::new(1.0, f64::NAN);
    assert!(
        message(linalg::svd(&spoilt)).contains("NaN")
            && message(linalg::eig(&spoilt)).contains("NaN")
    );
    assert!(linalg::solve(&spoilt, &singular)?.is_nan().all(..)?.item()?);
    for size in [1e-200, 1e200] {
        let a = noisy_complex::<C64>(device, &[3, 3], 7);
        assert_near(
            &(linalg::inv(&(&a * C64::from(size)))? * C64::from(size)),
            &numbers(&linalg::inv(&a)?),
            100.0,
            "a scaled inverse",
        );
    }
    Ok(())
}

fn general_matrices_have_eigenvectors(device: &AnyDevice) -> Outcome {
    fn check<T: Inexact<Part: ComplexPart>>(a: &On<T>) -> Outcome {
        let eig = linalg::eig(a)?;
        let residual = a.cast().matmul(&eig.vectors)? - &eig.vectors * eig.values.unsqueeze(-2)?;
        let allowed = 200.0
            * crate::complex::epsilon::<T>()
            * numbers(a).iter().map(|z| z.norm()).fold(0.0, f64::hypot);
        let wrong = numbers(&residual).into_iter().find(|z| z.is_nan() || z.norm() > allowed);
        assert_eq!(wrong, None, "{a}");
        assert_near(&eig.vectors.norm(-2)?, &vec![1.0.into(); eig.values.numel()], 10.0, "lengths");
        assert_near(&linalg::eigvals(a)?.sum(-1)?, &numbers(&a.trace()?), 1e5, "the trace");
        Ok(())
    }
    for shape in [&[1, 1][..], &[20, 2, 2], &[6, 5, 5], &[90, 90], &[170, 170], &[0, 3, 3]] {
        check::<f32>(&noisy_complex(device, shape, 8))?;
        check::<f64>(&noisy_complex(device, shape, 8))?;
        check::<C64>(&noisy_complex(device, shape, 8))?;
    }
    for n in [4, 100, 160] {
        let hard: [&dyn Fn(usize, usize) -> bool; 7] = [
            &|i, j| i == j + 1,
            &|i, j| i < j || (i, j) == (n - 1, n - 3),
            &|i, j| i == j,
            &|_, _| true,
            &|i, j| i == j || i + 1 == j,
            &|i, j| (i + 1) % n == j,
            &|i, j| i + j + 1 == n,
        ];
        for is_one in hard {
            let a = matrix::<f64>(device, [n, n], |i, j| {
                f64::from(u8::from(is_one(i, j)) + 2 * u8::from(i == j))
            });
            check(&a)?;
            check(&(a.cast::<C64>() * C64::i()))?;
        }
        check(&matrix::<f64>(device, [n, n], |_, _| 0.0))?;
    }
    // Sparse graphs have repeated eigenvalues of every kind.
    for (side, share) in [(5, 0.3), (8, 0.2), (20, 0.08)] {
        let edges = Rng::new(3).bernoulli([400, side, side], share)?.cast::<f64>().to(device)?;
        let eig = linalg::eig(&edges)?;
        let gaps = edges.cast().matmul(&eig.vectors)? - eig.vectors * eig.values.unsqueeze(-2)?;
        assert!(gaps.modulus().max(..)?.item()? < 1e-12);
    }
    // This is similar to a matrix with 1 beside a zero diagonal, so only balancing can find these values.
    let graded = matrix::<f64>(device, [3, 3], |i, j| {
        if i.abs_diff(j) == 1 { 1e20_f64.powi(i as i32 - j as i32) } else { 0.0 }
    });
    let values = linalg::eigvals(&graded)?;
    assert_eq!(values.im().to_vec()?, [0.0; 3]);
    assert_near(
        &values.re().sort(0)?,
        &[-(2_f64.sqrt()), 0.0, 2_f64.sqrt()].map(C64::from),
        20.0,
        "a graded matrix",
    );
    Ok(())
}
