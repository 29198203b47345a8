//! Each result is checked by what it must satisfy, with ndarray's arithmetic in `f64`.

use ndarray::{Array1, Array2, Axis, aview1};
use strida::linalg;
use strida::prelude::*;
use strida::preprocess::Pca;

use super::{cases, epsilon, exponents, matrices};
use crate::common::*;
use crate::dice::Dice;

on_every_device!(
    factors_multiply_back,
    systems_are_solved,
    least_squares_is_least_and_shortest,
    pca_finds_every_direction
);

/// Runs all cases, and fails at the end with those that did.
fn for_cases(
    cases: impl Iterator<Item = usize>,
    device: &AnyDevice,
    by_type: [fn(&AnyDevice, &mut Dice) -> Outcome; 2],
) -> Outcome {
    let run = |case: usize| {
        by_type[case % 2](device, &mut Dice::new(&[case]))
            .err()
            .map(|why| format!("case {case}: {why}"))
    };
    let failures: Vec<String> = cases.filter_map(run).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
    Ok(())
}

/// A stored tensor of these matrices, each element times its power of two.
fn upload<T: Float>(
    device: &AnyDevice,
    a: &Array2<f64>,
    exponent: impl Fn(usize, usize) -> i32,
) -> On<T> {
    matrix(device, [a.nrows(), a.ncols()], |i, j| scaled(a[(i, j)], exponent(i, j)))
}

fn download<T: Float>(x: &On<T>, exponent: impl Fn(usize, usize) -> i32) -> Array2<f64> {
    let (elements, columns) = (doubles(x), x.shape()[x.rank() - 1]);
    Array2::from_shape_fn((elements.len() / columns, columns), |(i, j)| {
        scaled(elements[i * columns + j], exponent(i, j))
    })
}

fn plain<T: Float>(x: &On<T>) -> Array2<f64> {
    download(x, |_, _| 0)
}

fn largest(a: &Array2<f64>) -> f64 {
    a.fold(0.0, |most: f64, x| if x.is_nan() { f64::INFINITY } else { most.max(x.abs()) })
}

fn near(found: &Array2<f64>, expected: &Array2<f64>, tolerance: f64, what: &str) -> Outcome {
    let error = largest(&(found - expected));
    if error <= tolerance {
        Ok(())
    } else {
        Err(format!("{what} is off by {error:e}, past {tolerance:e}").into())
    }
}

/// An exponent that leaves room for `margin` bits at both ends of the range. Most are 0.
fn magnitude<T: Float>(dice: &mut Dice, margin: i32) -> i32 {
    let reach = exponents::<T>()[1] - margin;
    dice.pick(&[0, 0, reach, -reach, reach / 2, -reach / 2])
}

fn factors_multiply_back(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, dice: &mut Dice) -> Outcome {
        let shape @ [m, n] = matrices::shape(dice);
        let ((a, kind), e, k) = (matrices::any(dice, shape), magnitude::<T>(dice, 16), m.min(n));
        // A batch takes other routes. Its other matrices are of another size altogether.
        let count = if m.max(n) <= 33 { dice.pick(&[1, 2, 40]) } else { 1 };
        let beside = |x: &On<T>| {
            let other = noisy::<T>(device, x.shape(), 1) * T::of(1e20);
            stack([vec![other; count - 1], vec![x.clone()]].concat(), 0)
        };
        let own = |x: &On<T>, e: i32| download(&x.slice(s![-1]).unwrap(), |_, _| -e);
        let x = upload::<T>(device, &a, |_, _| e);
        let (a, batch) = (download(&x, |_, _| -e), beside(&x)?);
        let (unit, eye) = (32.0 * m.max(n) as f64 * epsilon::<T>(), Array2::eye(k));
        let what = |name: &str| {
            format!("{name} of {count} of {shape:?} {} of kind {kind} at 2^{e}", T::DTYPE)
        };
        let tolerance = unit * largest(&a);

        let svd = linalg::svd(&batch)?;
        let (u, s, vt) = (own(&svd.u, 0), own(&svd.s, e), own(&svd.vt, 0));
        assert!(s.row(0).iter().rev().is_sorted() && s[(0, k - 1)] >= 0.0, "{}", what("order"));
        near(&(&u * &s).dot(&vt), &a, tolerance, &what("svd"))?;
        near(&u.t().dot(&u), &eye, unit, &what("u"))?;
        near(&vt.dot(&vt.t()), &eye, unit, &what("vt"))?;
        near(&own(&linalg::svdvals(&batch)?, e), &s, unit * largest(&s), &what("svdvals"))?;

        let qr = linalg::qr(&batch)?;
        let (q, r) = (own(&qr.q, 0), own(&qr.r, e));
        near(&q.dot(&r), &a, tolerance, &what("qr"))?;
        near(&q.t().dot(&q), &eye, unit, &what("q"))?;

        let corner = a.slice(ndarray::s![..k, ..k]);
        let x = upload::<T>(device, &(&corner + &corner.t()), |_, _| e);
        let (symmetric, batch) = (download(&x, |_, _| -e), beside(&x)?);
        let eigh = linalg::eigh(&batch)?;
        let (values, vectors) = (own(&eigh.values, e), own(&eigh.vectors, 0));
        near(
            &(&vectors * &values).dot(&vectors.t()),
            &symmetric,
            unit * largest(&symmetric),
            &what("eigh"),
        )?;
        near(&vectors.t().dot(&vectors), &eye, unit, &what("eigenvectors"))?;
        near(
            &own(&linalg::eigvalsh(&batch)?, e),
            &values,
            unit * largest(&values),
            &what("eigvalsh"),
        )
    }
    for_cases(cases(device, 160, 8000), device, [case::<f64>, case::<f32>])
}

/// Whole numbers with a dominant diagonal, whose rows or columns are scaled to anywhere in the range.
fn systems_are_solved(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, dice: &mut Dice) -> Outcome {
        let ([n, _], [bottom, top]) =
            (matrices::shape(dice).map(|side| side.min(70)), exponents::<T>());
        let a = Array2::from_shape_fn((n, n), |(i, j)| {
            if i == j { 4.0 * n as f64 } else { dice.within(-2..3) as f64 }
        });
        let (of_rows, x) =
            (dice.one_in(2), Array2::from_shape_fn((n, 2), |_| dice.within(-9..10) as f64));
        let choices = if of_rows {
            [bottom, bottom + 20, 0, top - 16]
        } else {
            [bottom / 2, bottom, -20, -60]
        };
        let e: Vec<i32> = (0..n).map(|_| dice.pick(&choices)).collect();
        let (what, tolerance) = (
            format!("{n} rows of {} at {:?}", T::DTYPE, &e[..n.min(8)]),
            1e3 * n as f64 * epsilon::<T>(),
        );
        // Scaled columns scale the solution instead, and the right side keeps that in range.
        let lift = if of_rows { 0 } else { bottom + top - 16 };
        let on_device = upload::<T>(device, &a, |i, j| e[if of_rows { i } else { j }]);
        let check =
            |a: &Array2<f64>, solve: &dyn Fn(&On<T>) -> strida::Result<On<T>>, name: &str| {
                let solution =
                    solve(&upload(device, &a.dot(&x), |i, _| if of_rows { e[i] } else { lift }))?;
                let found = download(&solution, |i, _| if of_rows { 0 } else { e[i] - lift });
                // Partial pivoting goes by size, so among scaled rows it loses some digits to growth.
                near(
                    &found,
                    &x,
                    tolerance * if of_rows { 100.0 * n as f64 } else { 1.0 },
                    &format!("{name} of {what}"),
                )
            };
        let upper = Array2::from_shape_fn((n, n), |(i, j)| if i <= j { a[(i, j)] } else { 0.0 });
        check(&upper, &|b| linalg::solve_triangular(&on_device, b), "solve_triangular")?;
        if !of_rows || n <= 3 {
            check(&a, &|b| linalg::solve(&on_device, b), "solve")?;
        }

        // The determinant of a triangle, in any order of its rows.
        let shuffled =
            upload::<T>(device, &upper, |i, j| e[if of_rows { i } else { j }]).flip(0)?;
        let log2 =
            n as f64 * (4.0 * n as f64).log2() + e.iter().map(|&e| f64::from(e)).sum::<f64>();
        let (found, sign) = (linalg::slogdet(&shuffled)?, if n / 2 % 2 == 0 { 1.0 } else { -1.0 });
        assert_close(&doubles(&found.sign), &[sign], 0.0, 0.0, &what);
        assert_close(
            &doubles(&found.log_abs_det),
            &[log2 * 2_f64.ln()],
            tolerance,
            1e3 * tolerance,
            &what,
        );
        let det = scaled(sign * (4.0 * n as f64).powi(n as i32), e.iter().sum());
        assert_close(
            &doubles(&linalg::det(&shuffled)?),
            &[to_f64(T::of(det))],
            tolerance,
            scaled(2.0, bottom),
            &what,
        );
        Ok(())
    }
    for_cases(cases(device, 200, 8000), device, [case::<f64>, case::<f32>])
}

fn least_squares_is_least_and_shortest(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, dice: &mut Dice) -> Outcome {
        let shape @ [m, n] = matrices::shape(dice);
        let rank = if dice.one_in(2) { m.min(n) } else { 1 + dice.below(m.min(n)) };
        let values = Array1::from_shape_fn(rank, |k| 10_f64.powf(-2.0 * k as f64 / rank as f64));
        let dense = |dice: &mut Dice, rows| {
            matrices::orthonormal(dice, rows, rows).dot(&matrices::orthonormal(dice, rows, rank))
        };
        let (u, v) = (dense(dice, m), dense(dice, n));
        // Units scale the columns of a tall matrix of full rank and the rows of a wide one. Otherwise
        // they would change the answer, so all share one.
        let (reach, shared) = (exponents::<T>()[1] - 48, magnitude::<T>(dice, 48));
        let mut units = |len: usize, are_free: bool| {
            Vec::from_iter((0..len).map(|_| {
                if are_free {
                    dice.within(-reach as isize..reach as isize) as i32
                } else {
                    shared / 2
                }
            }))
        };
        let (mut rows, mut columns) = (units(m, rank == m && m < n), units(n, rank == n));
        if rank == n {
            rows.fill(0);
        } else if rank == m {
            columns.fill(0);
        }
        let a = upload::<T>(device, &(&u * &values).dot(&v.t()), |i, j| rows[i] + columns[j]);
        let (inverse, b) =
            ((&v / &values).dot(&u.t()), Array2::from_shape_fn((m, 2), |_| dice.fraction()));
        let what = format!("{shape:?} {} of rank {rank} at 2^{shared}", T::DTYPE);
        let tolerance = 1e5 * epsilon::<T>() * (m.max(n) as f64).sqrt();

        let fit = linalg::lstsq(&a, &upload(device, &b, |i, _| rows[i]))?;
        if fit.rank.item()? != rank as i64 {
            return Err(format!("{what} has rank {}", fit.rank).into());
        }
        near(
            &download(&fit.solution, |j, _| columns[j]),
            &inverse.dot(&b),
            tolerance,
            &format!("lstsq of {what}"),
        )?;
        near(
            &download(&linalg::pinv(&a)?, |j, i| columns[j] + rows[i]),
            &inverse,
            tolerance,
            &format!("pinv of {what}"),
        )?;
        let expected = plain(&linalg::svdvals(&a)?);
        near(
            &plain(&fit.singular_values),
            &expected,
            tolerance * largest(&expected),
            &format!("values of {what}"),
        )
    }
    // Case 1969 is a wide matrix whose null vector has an element near zero.
    for_cases(cases(device, 100, 4000).chain([1969]), device, [case::<f64>, case::<f32>])
}

fn pca_finds_every_direction(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, dice: &mut Dice) -> Outcome {
        // From ten rows a column, a fit sums products.
        let (width, ratio) = (dice.pick(&[1, 2, 3, 8, 33, 130]), dice.pick(&[2, 9, 10, 11, 40]));
        let (half, values) = (width * ratio / 2 + 1, matrices::spectrum(dice, width));
        // Each row comes with its negative, so the mean is the offset.
        let part = matrices::with_spectrum(dice, [half, width], &values) / 2_f64.sqrt();
        let (offset, e) = (dice.pick(&[0.0, 100.0]), magnitude::<T>(dice, 64));
        let table = ndarray::concatenate![Axis(0), part, -&part] + offset;
        let x = upload::<T>(device, &table, |_, _| e);
        let (pca, mut pieces) =
            (Pca::new(width).whiten(true), Pca::new(width).whiten(true).partial());
        x.chunk(dice.pick(&[2, 7, 30]), 0)?.iter().try_for_each(|rows| pieces.update(rows))?;
        let tolerance = 32.0 * epsilon::<T>() * (1.0 + offset) * (2.0 * half as f64).sqrt();
        for (fitted, how) in [(pca.fit(&x)?, "whole"), (pieces.finish(device)?, "in pieces")] {
            let what = format!("{:?} {} at {offset} and 2^{e}, {how}", x.shape(), T::DTYPE);
            let expected = aview1(&values).insert_axis(Axis(0)).to_owned();
            near(&download(fitted.singular_values(), |_, _| -e), &expected, tolerance, &what)?;
            let spreads = plain(&fitted.transform(&x)?).std_axis(Axis(0), 1.0);
            for (spread, value) in spreads.iter().zip(&values) {
                // A direction that is only rounding is not blown up.
                let is_right = if *value > 100.0 * tolerance {
                    (spread - 1.0).abs() < 0.02
                } else {
                    *spread < 30.0
                };
                if !is_right {
                    return Err(
                        format!("{what}: the value {value:e} is whitened to {spread:e}").into()
                    );
                }
            }
        }
        Ok(())
    }
    for_cases(cases(device, 80, 3000), device, [case::<f64>, case::<f32>])
}
