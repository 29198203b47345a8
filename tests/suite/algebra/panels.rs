//! The host's large factorisations, whose panels of columns depend on the number of threads.

use rayon::ThreadPoolBuilder;
use strida::Order;
use strida::linalg::{self, TriangularOptions};
use strida::prelude::*;

use crate::common::*;
use crate::complex::{C64, assert_near, noisy_complex, numbers};

const HOST: &AnyDevice = &AnyDevice::Cpu;

/// Runs `work` with one thread, and with more threads than most machines have cores for.
fn in_pools(work: impl Fn() -> strida::Result<()> + Sync) -> Outcome {
    for threads in [1, 3, 16] {
        ThreadPoolBuilder::new().num_threads(threads).build()?.install(&work)?;
    }
    Ok(())
}

#[test]
fn factors_rebuild_their_matrix_with_any_number_of_threads() -> Outcome {
    fn case<T: Inexact>([m, n]: [usize; 2]) -> strida::Result<()> {
        let (a, what) = (noisy_complex::<T>(HOST, &[m, n], 1), &format!("{m} by {n}"));
        let (units, eye) = (4.0 * m.max(n) as f64, Tensor::<T>::eye(m.min(n))?.to(HOST)?);
        let lu = linalg::lu(&a)?;
        assert_near(&lu.p.matmul(&lu.l)?.matmul(&lu.u)?, &numbers(&a), units, what);
        // Pivots are chosen by the sum of the sizes of their parts.
        assert!(numbers(&lu.l).iter().all(|z| z.norm_sqr() <= 2.0), "{what}");
        let qr = linalg::qr(&a)?;
        assert_near(&qr.q.matmul(&qr.r)?, &numbers(&a), units, what);
        assert_near(&qr.q.conj().t().matmul(&qr.q)?, &numbers(&eye), units, what);
        let gram = qr.r.matmul(&qr.r.conj().t())? + eye;
        let l = linalg::cholesky(&gram)?;
        assert_near(&l.matmul(&l.conj().t())?, &numbers(&gram), units, what);
        Ok(())
    }
    in_pools(|| {
        let shapes = [[65, 65], [256, 256], [289, 289], [401, 130], [97, 333], [70, 17], [3, 200]];
        shapes.into_iter().try_for_each(case::<f64>)?;
        [[161, 161], [70, 150]].into_iter().try_for_each(case::<C64>)
    })
}

#[test]
fn triangles_in_either_order_are_solved_without_reading_their_other_half() -> Outcome {
    fn case<T: Inexact>([n, sides]: [usize; 2]) -> strida::Result<()> {
        let small = noisy_complex::<C64>(HOST, &[n, n], 1) / C64::from(n as f64);
        let (x, eye) = (noisy_complex::<T>(HOST, &[n, sides], 2), Tensor::<C64>::eye(n)?.to(HOST)?);
        for [is_lower, is_unit] in [[true, true], [true, false], [false, true], [false, false]] {
            let others = if is_lower { small.tril(-1)? } else { small.triu(1)? };
            let a = (others + &eye * C64::from(if is_unit { 1.0 } else { 2.0 })).cast::<T>();
            let b = a.cast::<C64>().matmul(&x.cast())?.cast::<T>();
            let unused = eye.full_like(C64::from(f64::NAN)).cast::<T>();
            let gap = isize::from(!is_unit);
            let a = a + if is_lower { unused.triu(gap)? } else { unused.tril(-gap)? };
            let options = TriangularOptions::new().lower(is_lower).unit_diagonal(is_unit);
            for order in [Order::RowMajor, Order::ColMajor] {
                let found = linalg::solve_triangular_with(&a.to_order(order)?, &b, options)?;
                assert_near(&found, &numbers(&x), 40.0, &format!("{n} by {sides}, {options:?}"));
            }
        }
        Ok(())
    }
    in_pools(|| {
        for shape in [[65, 1], [64, 3], [131, 2], [257, 100], [701, 1], [600, 13]] {
            case::<f32>(shape)?;
            case::<f64>(shape)?;
        }
        case::<f32>([1601, 1])?;
        [[150, 1], [97, 50]].into_iter().try_for_each(case::<Complex<f32>>)?;
        [[150, 1], [97, 50]].into_iter().try_for_each(case::<C64>)
    })
}

#[test]
fn a_failure_in_any_panel_is_reported() -> Outcome {
    in_pools(|| {
        for at in [0, 31, 32, 150, 299] {
            let mut a = Tensor::<f64>::eye(300)?;
            a.set([at, at], 0.0)?;
            let (definite, regular) = (linalg::cholesky(&a), linalg::lu(&a));
            assert!(
                matches!(definite, Err(Error::NotPositiveDefinite { pivot, .. }) if pivot == at)
            );
            assert!(matches!(regular, Err(Error::Singular { pivot, .. }) if pivot == at));
            a.set([at, at], 1.0)?;
            a.set([299, at], f64::NAN)?;
            assert!(linalg::det(&a)?.item()?.is_nan());
        }
        Ok(())
    })
}

#[test]
fn swaps_in_every_panel_count_towards_the_sign() -> Outcome {
    // A cycle of `n` rows takes `n - 1` swaps.
    in_pools(|| {
        for (n, sign) in [(300, -1.0), (301, 1.0)] {
            assert_eq!(linalg::det(&Tensor::<f64>::eye(n)?.roll([1], [0])?)?.item()?, sign);
        }
        Ok(())
    })
}

#[test]
fn repeated_columns_leave_the_factors_orthogonal() -> Outcome {
    in_pools(|| {
        let a = noisy::<f64>(HOST, &[500, 45], 2).tile([1, 4])?;
        let (qr, svd) = (linalg::qr(&a)?, linalg::svd(&a)?);
        assert_near(&qr.q.matmul(&qr.r)?, &numbers(&a), 500.0, "qr");
        assert_near(&(&svd.u * &svd.s).matmul(&svd.vt)?, &numbers(&a), 2000.0, "svd");
        for q in [qr.q, svd.u] {
            assert_near(&q.t().matmul(&q)?, &numbers(&Tensor::<f64>::eye(180)?), 500.0, "columns");
        }
        Ok(())
    })
}
