//! Factorisations: against NumPy and SciPy, by their defining properties, and on matrices that have none.

use strida::linalg::{self, MatrixNorm, RankOptions, TriangularOptions};
use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    systems_as_numpy_solves_them,
    factors_as_scipy_has_them,
    least_squares_as_numpy_has_them,
    factors_rebuild_their_matrices,
    hard_matrices_stay_accurate,
    failures_name_the_matrix_and_the_pivot,
    nan_never_hangs,
    empty_matrices_and_wrong_shapes,
);

/// OpenCL factorises on the host, where both types are tested, so a second would only compile more kernels.
macro_rules! for_both_types {
    ($case:ident($device:ident)) => {{
        if !matches!($device, AnyDevice::OpenCl(_)) {
            $case::<f32>($device)?;
        }
        $case::<f64>($device)
    }};
}

fn systems_as_numpy_solves_them(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let (a, b) = (input::<T>(device, "square"), input::<T>(device, "sides"));
        agrees("solve", linalg::solve(&a, &b));
        agrees("solve_vector", linalg::solve(&a, &b.slice(s![0, .., 0])?));
        agrees("solve_shared", linalg::solve(&a.slice(s![0])?, &b));
        agrees("solve_upper", linalg::solve_triangular(&a, &b));
        let unit_lower = TriangularOptions::new().lower(true).unit_diagonal(true);
        agrees("solve_unit_lower", linalg::solve_triangular_with(&a, &b, unit_lower));
        agrees("inv", linalg::inv(&a));
        agrees("det", linalg::det(&a.swap_axes(1, 2)?));
        agrees(
            "slogdet",
            linalg::slogdet(&a).and_then(|found| stack([found.sign, found.log_abs_det], 0)),
        );
        Ok(())
    }
    for_both_types!(case(device))
}

fn factors_as_scipy_has_them(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let (square, tall) = (input::<T>(device, "square"), input::<T>(device, "tall"));
        for (name, a) in [("square", &square), ("tall", &tall), ("wide", &tall.t())] {
            let (lu, qr, svd) = (linalg::lu(a)?, linalg::qr(a)?, linalg::svd(a)?);
            let parts = [
                ("lu", "p", lu.p),
                ("lu", "l", lu.l),
                ("lu", "u", lu.u),
                ("qr", "q", qr.q),
                ("qr", "r", qr.r),
            ];
            let more = [
                ("svd", "u", svd.u),
                ("svd", "s", svd.s),
                ("svd", "vt", svd.vt),
                ("svd", "s", linalg::svdvals(a)?),
            ];
            for (method, part, factor) in parts.into_iter().chain(more) {
                agrees(&format!("{method}_{name}_{part}"), Ok(factor));
            }
        }
        agrees("cholesky", linalg::cholesky(&input::<T>(device, "spd")));
        let eigh = linalg::eigh(&square)?;
        agrees("eigh_values", Ok(eigh.values));
        agrees("eigh_vectors", Ok(eigh.vectors));
        agrees("eigh_values", linalg::eigvalsh(&square));
        Ok(())
    }
    for_both_types!(case(device))
}

fn least_squares_as_numpy_has_them(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let (tall, b) = (input::<T>(device, "tall"), input::<T>(device, "targets"));
        let twin = concat([&tall, &(tall.slice(s![.., ..1])? * T::of(2.0))], 1)?;
        let (full, deficient) =
            (linalg::lstsq(&tall, &b)?, linalg::lstsq(&twin, &b.slice(s![.., 0])?)?);
        agrees("lstsq", Ok(full.solution));
        agrees("lstsq_residuals", Ok(full.residuals));
        agrees("svd_tall_s", Ok(full.singular_values));
        agrees("lstsq_deficient", Ok(deficient.solution));
        agrees("lstsq_wide", Ok(linalg::lstsq(&tall.t(), &b.slice(s![..3])?)?.solution));
        agrees("pinv", linalg::pinv(&twin));
        let ranks =
            [deficient.rank, linalg::matrix_rank(&twin)?, linalg::matrix_rank(&twin.zeros_like())?];
        assert_eq!(ranks.map(|rank| rank.item().unwrap()), [3, 3, 0]);
        assert_eq!(linalg::matrix_rank_with(&twin, RankOptions::new().rtol(0.999))?.item()?, 1);
        use MatrixNorm::*;
        let norms = [Frobenius, Nuclear, One, Two, Infinity]
            .map(|norm| linalg::matrix_norm(&input::<T>(device, "sides"), norm).unwrap());
        agrees("matrix_norms", stack(norms, 0));
        Ok(())
    }
    for_both_types!(case(device))
}

/// A factor on the host in `f64`, where checking it adds no error.
fn exact<T: Float>(x: &On<T>) -> Tensor<f64> {
    x.cpu().unwrap().cast()
}

fn transposed(x: &Tensor<f64>) -> Tensor<f64> {
    x.swap_axes(-1, -2).unwrap()
}

/// Within `bound` of the largest element of `expected`.
#[track_caller]
fn assert_near(actual: Tensor<f64>, expected: &Tensor<f64>, bound: f64, what: &str) {
    let largest = |x: Tensor<f64>| x.abs().max(..).unwrap().item().unwrap();
    let (error, size) = (largest(actual - expected), largest(expected.clone()));
    assert!(
        error <= bound * size,
        "{what} of {:?} is off by {:e}, over {bound:e}",
        expected.shape(),
        error / size
    );
}

/// The bound that docs/numbers.md states.
fn bound<T: Float>(a: &On<T>) -> f64 {
    32.0 * to_f64(T::epsilon()) * *a.shape().last_chunk::<2>().unwrap().iter().max().unwrap() as f64
}

fn check_orthogonal_factors<T: Float>(a: &On<T>) -> Outcome {
    let (whole, bound) = (exact(a), bound(a));
    let (qr, svd) = (linalg::qr(a)?, linalg::svd(a)?);
    let (q, u, s, vt) = (exact(&qr.q), exact(&svd.u), exact(&svd.s), exact(&svd.vt));
    assert_near(q.matmul(&exact(&qr.r))?, &whole, bound, "qr");
    assert_near((&u * s.unsqueeze(-2)?).matmul(&vt)?, &whole, bound, "svd");
    assert!(s.diff(-1)?.less_equal(0.0)?.all(..)?.item()? && s.min(..)?.item()? >= 0.0);
    let eye = Tensor::eye(s.shape()[s.rank() - 1])?;
    for (name, columns) in [("q", q), ("u", u), ("v", transposed(&vt))] {
        assert_near(transposed(&columns).matmul(&columns)?, &eye, bound, name);
    }
    if a.shape()[a.rank() - 1] == a.shape()[a.rank() - 2] {
        let eigh = linalg::eigh(a)?;
        let (vectors, symmetric) =
            (exact(&eigh.vectors), whole.tril(0)? + transposed(&whole.tril(-1)?));
        assert!(exact(&eigh.values).diff(-1)?.greater_equal(0.0)?.all(..)?.item()?);
        let rebuilt =
            (&vectors * exact(&eigh.values).unsqueeze(-2)?).matmul(&transposed(&vectors))?;
        assert_near(rebuilt, &symmetric, bound, "eigh");
        assert_near(transposed(&vectors).matmul(&vectors)?, &eye, bound, "eigenvectors");
    }
    Ok(())
}

fn factors_rebuild_their_matrices(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        // On either side of the sizes at which batches take other routines.
        let shapes: [&[usize]; 8] = [
            &[300, 300],
            &[2, 40, 40],
            &[500, 5, 5],
            &[2, 3, 9, 4],
            &[2000, 7],
            &[2, 33, 70],
            &[2, 260, 260],
            &[1, 1],
        ];
        let count = if matches!(device, AnyDevice::OpenCl(_)) { 2 } else { shapes.len() };
        for &shape in &shapes[..count] {
            let a = noisy::<T>(device, shape, shape.len()).flip(-1)?;
            let (whole, bound) = (exact(&a), bound(&a));
            check_orthogonal_factors(&a)?;
            let lu = linalg::lu(&a)?;
            assert_near(
                exact(&lu.p).matmul(&exact(&lu.l))?.matmul(&exact(&lu.u))?,
                &whole,
                bound,
                "lu",
            );
            let side = shape[shape.len() - 1];
            let gram = transposed(&whole).matmul(&whole)? + Tensor::eye(side)?;
            let positive = gram.cast::<T>().to(device)?;
            let l = exact(&linalg::cholesky(&positive)?);
            assert_near(l.matmul(&transposed(&l))?, &gram, bound, "cholesky");
            let logarithm = l.diagonal(0, -2, -1)?.log().sum(-1)? * 2.0;
            assert_near(
                exact(&linalg::slogdet(&positive)?.log_abs_det),
                &logarithm,
                4.0 * bound,
                "slogdet",
            );
            assert_near(
                gram.matmul(&exact(&linalg::inv(&positive)?))?,
                &Tensor::eye(side)?,
                side as f64 * bound,
                "inv",
            );
        }
        Ok(())
    }
    for_both_types!(case(device))
}

fn hard_matrices_stay_accurate(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let on_device = |x: Tensor<f64>| x.cast::<T>().eval()?.to(device);
        let plain = noisy::<f64>(&AnyDevice::Cpu, &[130, 130], 3).cpu()?;
        let hilbert = Tensor::from_fn([130, 130], |at| 1.0 / (at[0] + at[1] + 1) as f64)?;
        let thin = plain.slice(s![.., ..4])?;
        let huge = to_f64(<T as strida::num_traits::Float>::max_value()).powf(0.9);
        let low_rank = thin.matmul(&thin.t())?;
        for a in [
            hilbert.clone(),
            low_rank.clone(),
            Tensor::ones([130, 130])?,
            Tensor::eye(130)?,
            &plain * huge,
            &plain / huge,
            plain.zeros_like(),
        ] {
            check_orthogonal_factors(&on_device(a.clone())?)?;
            if !matches!(device, AnyDevice::OpenCl(_)) {
                check_orthogonal_factors(&on_device(a.slice(s![..9, ..9])?.tile([2, 1, 1])?)?)?;
            }
        }
        assert_eq!(linalg::matrix_rank(&on_device(low_rank)?)?.item()?, 4);

        // However ill-conditioned the matrix is, pivoting leaves a small residual.
        let (a, b) = (on_device(hilbert.slice(s![..5, ..5])?)?, on_device(Tensor::ones([5])?)?);
        let x = exact(&linalg::solve(&a, &b)?);
        assert_near(
            exact(&a).matmul(&x)?,
            &exact(&b),
            bound(&a) * x.abs().max(..)?.item()?,
            "residual",
        );
        let swing = on_device(tensor![huge, huge, -1.0 / huge, 1.0 / huge].diag(0)?)?;
        assert_close(
            &doubles(&linalg::det(&swing)?),
            &[-1.0],
            1e3 * to_f64(T::epsilon()),
            0.0,
            "det",
        );
        Ok(())
    }
    for_both_types!(case(device))
}

#[test]
fn a_faint_column_of_a_tall_matrix_is_kept() -> Outcome {
    let mut a = Tensor::<f64>::ones([10_000, 2])?.to(&AnyDevice::Cpu)?;
    a.set([5000, 1], 1.0 + 1e-9)?;
    check_orthogonal_factors(&a)?;
    let solution = linalg::lstsq(&a, &a.slice(s![.., 1])?)?.solution;
    assert_close(&doubles(&solution), &[0.0, 1.0], 0.0, 1e-2, "solution");
    Ok(())
}

fn failures_name_the_matrix_and_the_pivot(device: &AnyDevice) -> Outcome {
    let bad = tensor![[4.0, 2.0, 1.0], [2.0, 1.0, 3.0], [8.0, 4.0, 9.0]];
    let batch = stack([Tensor::eye(3)?, bad.clone()], 0)?.to(device)?;
    let (bad, b) = (bad.to(device)?, vector(device, &[1.0; 3]));
    assert!(
        matches!(linalg::solve(&batch, &b), Err(Error::Singular { matrix, pivot: 1, .. }) if matrix == [1])
    );
    assert_eq!(message(linalg::inv(&bad)), "inv: the matrix is singular: pivot 1 is zero");
    assert_eq!(message(linalg::lu(&batch)), "lu: matrix [1] is singular: pivot 1 is zero");
    assert!(matches!(
        linalg::solve_triangular(&(&bad - 9.0), &b),
        Err(Error::Singular { pivot: 2, .. })
    ));
    assert!(matches!(linalg::cholesky(&bad), Err(Error::NotPositiveDefinite { pivot: 1, .. })));
    assert_eq!(
        message(linalg::cholesky(&batch)),
        "cholesky: matrix [1] is not positive definite: pivot 1 is not positive"
    );
    assert_eq!(linalg::det(&batch)?.to_vec()?, [1.0, 0.0]);
    let found = linalg::slogdet(&batch)?;
    assert_eq!(
        (found.sign.to_vec()?, found.log_abs_det.to_vec()?),
        (vec![1.0, 0.0], vec![0.0, f64::NEG_INFINITY])
    );

    // Far into a blocked factorisation.
    let mut late = Tensor::<f64>::eye(300)?;
    late.set([277, 277], 0.0)?;
    assert!(matches!(
        linalg::cholesky(&late.to(device)?),
        Err(Error::NotPositiveDefinite { pivot: 277, .. })
    ));
    assert!(matches!(linalg::inv(&late.to(device)?), Err(Error::Singular { pivot: 277, .. })));
    Ok(())
}

fn nan_never_hangs(device: &AnyDevice) -> Outcome {
    for poison in [f64::NAN, f64::INFINITY] {
        let mut a = noisy::<f64>(&AnyDevice::Cpu, &[70, 70], 1);
        a.set([40, 2], poison)?;
        let (a, b) = (a.to(device)?, vector(device, &[1.0; 70]));
        let refusals = [
            ("svd", message(linalg::svd(&a))),
            ("eigh", message(linalg::eigh(&a))),
            ("qr", message(linalg::qr(&a))),
            ("lu", message(linalg::lu(&a))),
            ("cholesky", message(linalg::cholesky(&a))),
            ("lstsq", message(linalg::lstsq(&a, &b))),
            ("pinv", message(linalg::pinv(&a))),
            ("matrix_rank", message(linalg::matrix_rank(&a))),
        ];
        refusals.iter().for_each(|(op, message)| {
            assert_eq!(*message, format!("{op}: element [40, 2] is {poison}"))
        });
        assert!(linalg::eigh(&a.t()).is_ok(), "the upper triangle is not read");
        assert_same(&linalg::solve(&a, &b)?.to_vec()?, &[f64::NAN; 70], "solve");
        assert_same(&linalg::inv(&a.full_like(poison))?.to_vec()?, &[f64::NAN; 4900], "inv");
        let batch = stack([a, Tensor::eye(70)?.to(device)?], 0)?;
        assert_same(&linalg::det(&batch)?.to_vec()?, &[f64::NAN, 1.0], "det");
    }
    Ok(())
}

fn empty_matrices_and_wrong_shapes(device: &AnyDevice) -> Outcome {
    let zeros = |shape: &[usize]| Tensor::<f64>::zeros(shape).unwrap().to(device).unwrap();
    assert_eq!(linalg::det(&zeros(&[0, 0]))?.item()?, 1.0);
    assert_eq!(linalg::inv(&zeros(&[0, 3, 3]))?.shape(), [0, 3, 3]);
    assert_eq!(linalg::solve(&zeros(&[0, 0]), &zeros(&[0, 2]))?.shape(), [0, 2]);
    assert_eq!(linalg::svd(&zeros(&[0, 3]))?.vt.shape(), [0, 3]);
    assert_eq!(linalg::eigh(&zeros(&[2, 0, 0]))?.values.shape(), [2, 0]);
    assert_eq!(linalg::qr(&zeros(&[3, 0]))?.q.shape(), [3, 0]);
    assert_eq!(linalg::cholesky(&zeros(&[0, 0]))?.shape(), [0, 0]);
    assert_eq!(linalg::lu(&zeros(&[2, 0]))?.p.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(linalg::lstsq(&zeros(&[0, 2]), &zeros(&[0]))?.solution.to_vec()?, [0.0; 2]);
    assert_eq!(linalg::pinv(&zeros(&[3, 0]))?.shape(), [0, 3]);

    assert_eq!(
        message(linalg::det(&zeros(&[2, 3]))),
        "det: shape [2, 3] does not hold square matrices"
    );
    assert_eq!(message(linalg::svd(&zeros(&[3]))), "svd: shape [3] does not hold matrices");
    assert!(
        message(linalg::solve(&zeros(&[2, 2]), &zeros(&[3])))
            .starts_with("solve: shapes [2, 2] and [3]")
    );
    assert!(
        message(linalg::solve(&zeros(&[2, 1, 1]), &zeros(&[3, 1, 1]))).contains("leading axes")
    );
    assert_eq!(
        message(linalg::inv(&zeros(&[1, 1]).cast::<f16>())),
        "inv: it takes f32 or f64; cast f16 first"
    );
    Ok(())
}
