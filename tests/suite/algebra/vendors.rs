//! Sizes that are too much for one call of cuBLAS or cuSOLVER.

use strida::linalg;
use strida::prelude::*;

use crate::common::*;

on_every_device!(@device cuda, "cuda", [ignore = "needs an NVIDIA GPU with 48 GiB"], vendors_limits_are_kept);

fn random<T: Float>(device: &AnyDevice, shape: &[usize]) -> strida::Result<On<T>> {
    Rng::new(5).uniform(shape, -1.0, 1.0)?.to(device)?.eval()
}

#[track_caller]
fn assert_near<T: Float>(found: On<T>, expected: &On<T>, tolerance: f64, what: &str) {
    let error = to_f64((found - expected).abs().max(..).unwrap().item().unwrap());
    assert!(error <= tolerance, "{what}: off by {error:e}");
}

/// One after another, since each takes much of the memory.
fn vendors_limits_are_kept(device: &AnyDevice) -> Outcome {
    [
        millions_of_small_matrices,
        millions_of_rows_or_columns,
        billions_in_one_matrix,
        billions_in_one_extent,
    ]
    .iter()
    .try_for_each(|case| case(device).and_then(|()| Ok(device.trim()?)))
}

fn millions_of_small_matrices(device: &AnyDevice) -> Outcome {
    let (a, t) = (random::<f32>(device, &[2_200_001, 3, 3])?, |x: &On<f32>| x.swap_axes(1, 2));
    let definite = (a.matmul(&t(&a)?)? + Tensor::eye(3)?.to(device)?).eval()?;
    let eigh = linalg::eigh(&definite)?;
    assert_near(
        (&eigh.vectors * eigh.values.unsqueeze(1)?).matmul(&t(&eigh.vectors)?)?,
        &definite,
        1e-4,
        "eigh",
    );
    let svd = linalg::svd(&a)?;
    assert_near((svd.u * svd.s.unsqueeze(1)?).matmul(&svd.vt)?, &a, 1e-5, "svd");
    assert_near(linalg::svdvals(&a)?, &svd.s, 1e-5, "svdvals");
    let qr = linalg::qr(&a)?;
    assert_near(qr.q.matmul(&qr.r)?, &a, 1e-5, "qr");
    let lower = linalg::cholesky(&definite)?;
    assert_near(lower.matmul(&t(&lower)?)?, &definite, 1e-5, "cholesky");
    assert_near(definite.matmul(&linalg::solve(&definite, &a)?)?, &a, 1e-5, "solve");
    let wide = definite.slice(s![.., ..2])?;
    assert_near(wide.matmul(&linalg::pinv(&wide)?)?, &Tensor::eye(2)?.to(device)?, 1e-5, "pinv");
    Ok(())
}

fn millions_of_rows_or_columns(device: &AnyDevice) -> Outcome {
    let (a, eye) = (random::<f32>(device, &[20_000_000, 8])?, Tensor::<f64>::eye(8)?.to(device)?);
    let svd = linalg::svd(&a)?;
    assert_near((&svd.u * &svd.s).matmul(&svd.vt)?, &a, 1e-5, "svd");
    assert_near(svd.u.cast().t().matmul(&svd.u.cast())?, &eye, 1e-6, "u");
    assert_near(linalg::svdvals(&a.t())?, &svd.s, 1e-2, "svdvals");
    for (a, what) in [(a.clone(), "tall"), (a.t(), "wide")] {
        let (qr, lu) = (linalg::qr(&a)?, linalg::lu(&a)?);
        // A reflection rounds as the length of its column does, which is 2,600 in the tall one.
        assert_near(qr.q.matmul(&qr.r)?, &a, 2e-3, what);
        assert_near(qr.q.cast().t().matmul(&qr.q.cast())?, &eye, 1e-4, what);
        // The permutation matrix is too large to use, and sorting hides the order of the rows.
        assert_near(lu.l.matmul(&lu.u)?.sort(0)?, &a.sort(0)?, 1e-4, what);
    }
    let (three, x) = (a.slice(s![.., ..3])?, vector(device, &[1.0, -2.0, 3.0]));
    assert_near(linalg::lstsq(&three, &three.matmul(&x)?)?.solution, &x, 1e-5, "lstsq");
    // One system, and then a batch of two, with millions of right sides.
    let square = (random::<f32>(device, &[2, 4, 4])? + Tensor::eye(4)?.to(device)? * 5.0).eval()?;
    let sides = a.reshape([2, 4, 20_000_000])?;
    for (square, sides) in [(square.slice(s![0])?, sides.slice(s![0])?), (square, sides)] {
        assert_near(square.matmul(&linalg::solve(&square, &sides)?)?, &sides, 1e-5, "solve");
    }
    Ok(())
}

fn billions_in_one_matrix(device: &AnyDevice) -> Outcome {
    let n = 46_400;
    let a = (random::<f32>(device, &[n, n])? + Tensor::eye(n)?.to(device)? * 2000.0).eval()?;
    assert_near(linalg::solve(&a, &a.sum(1)?)?, &Tensor::ones([n])?.to(device)?, 1e-3, "solve");
    let diagonal = linalg::cholesky(&a)?.square().sum(1)?;
    assert_near(diagonal, &a.diagonal(0, 0, 1)?, 0.1, "cholesky");
    Ok(())
}

fn billions_in_one_extent(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, side: usize, k: usize) -> Outcome {
        let [a, b] =
            [[side, k], [k, side]].map(|shape| Tensor::<T>::ones(shape)?.to(device)?.eval());
        assert_close(
            &doubles(&a?.matmul(&b?)?),
            &vec![k as f64; side * side],
            1e-6,
            0.0,
            "sums of ones",
        );
        Ok(device.trim()?)
    }
    let long = (1 << 31) + 64;
    case::<bf16>(device, 1, long)?;
    case::<f32>(device, 2, long)?;
    case::<f32>(device, 3, 1 << 29)?;
    let (tall, pair) =
        (Tensor::<bf16>::ones([long, 2])?.to(device)?.eval()?, vector(device, &[bf16::ONE; 2]));
    assert_eq!(doubles(&tall.matmul(&pair)?.min(..)?), [2.0]);
    // A batch of more than 2^31 products.
    let products = tall.reshape([long, 1, 2])?.matmul(&tall.reshape([long, 2, 1])?)?;
    assert_eq!([doubles(&products.min(..)?), doubles(&products.max(..)?)], [[2.0]; 2]);
    Ok(())
}
