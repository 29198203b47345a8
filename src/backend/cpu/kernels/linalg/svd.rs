//! The singular value decomposition of one matrix with at least as many rows as columns.
//!
//! From 128 columns on, faer uses divide and conquer, which silently gives wrong results for some
//! matrices with many equal or zero singular values. Its QR iteration is reliable, but takes over
//! twice as long to find the vectors of a large matrix. So the fast result is checked, and is
//! recomputed by QR iteration if the check fails.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::{Accum, Auto, Mat, MatMut, MatRef, Par};

use crate::ir::{PhiloxKey, philox};

/// How many test vectors the check uses. A single vector could miss the direction of an error.
const PROBES: usize = 4;

fn divide_and_conquer() -> SvdParams {
    Auto::<f64>::auto()
}

fn qr_iteration() -> SvdParams {
    SvdParams { recursion_threshold: usize::MAX, ..divide_and_conquer() }
}

pub(crate) fn scratch(rows: usize, columns: usize, with_vectors: bool, par: Par) -> StackReq {
    let vectors = if with_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
    let needed = |params: SvdParams| {
        svd::svd_scratch::<f64>(rows, columns, vectors, vectors, par, params.into())
    };
    needed(divide_and_conquer()).or(needed(qr_iteration()))
}

/// Writes the singular values in descending order, and `U` and `V` if they are requested. Returns
/// 0, or 1 if the iteration did not converge.
pub(crate) fn run(
    a: MatRef<f64>,
    values: &mut [f64],
    mut vectors: Option<(MatMut<f64>, MatMut<f64>)>,
    par: Par,
    stack: &mut MemStack,
) -> i32 {
    let mut attempt =
        |values: &mut [f64], vectors: Option<(MatMut<f64>, MatMut<f64>)>, params: SvdParams| {
            let (u, v) = vectors.unzip();
            svd::svd(a, DiagMut::from_slice_mut(values), u, v, par, stack, params.into()).is_ok()
        };
    // Without vectors the result cannot be checked, but QR iteration is then just as fast.
    let is_done = a.ncols() >= divide_and_conquer().recursion_threshold
        && vectors.as_mut().is_some_and(|(u, v)| {
            attempt(values, Some((u.as_mut(), v.as_mut())), divide_and_conquer())
                && is_accurate(a, u.as_ref(), values, v.as_ref())
        });
    let borrowed = vectors.as_mut().map(|(u, v)| (u.as_mut(), v.as_mut()));
    let has_converged = is_done || attempt(values, borrowed, qr_iteration());
    sort_descending(values, vectors);
    (!has_converged).into()
}

/// Whether `U` and `V` are orthonormal and the factors multiply back to `a`, tested on a few fixed
/// pseudo-random vectors.
fn is_accurate(a: MatRef<f64>, u: MatRef<f64>, values: &[f64], v: MatRef<f64>) -> bool {
    let times = |left: MatRef<f64>, right: &Mat<f64>| {
        let mut product = Mat::zeros(left.nrows(), PROBES);
        matmul(&mut product, Accum::Replace, left, right, 1.0, Par::Seq);
        product
    };
    let n = values.len();
    let noise = |row: usize, probe: usize| {
        philox(row as u64, PhiloxKey { key: 0, number: 0 })[probe] as i32
    };
    let x = Mat::from_fn(n, PROBES, |row, probe| f64::from(noise(row, probe)));
    let along_v = times(v.transpose(), &x);
    let stretched = Mat::from_fn(n, PROBES, |row, probe| values[row] * along_v[(row, probe)]);
    let size = a.norm_l2() / (n as f64).sqrt();
    let errors = [
        (times(v, &along_v) - &x).norm_l2(),
        (times(u.transpose(), &times(u, &x)) - &x).norm_l2(),
        (times(u, &stretched) - times(a, &x)).norm_l2() / size,
    ];
    // Rounding error stays below this bound, and faer's wrong results are thousands of times above
    // it.
    let allowed = 8.0 * (n as f64).sqrt() * f64::EPSILON * x.norm_l2();
    errors.iter().all(|&error| error <= allowed)
}

/// Sorts the singular values and makes them non-negative. faer may return values as small as the
/// rounding error out of order, or negative.
fn sort_descending(values: &mut [f64], mut vectors: Option<(MatMut<f64>, MatMut<f64>)>) {
    for place in 0..values.len() {
        let size = |at: &usize| std::cmp::Reverse(values[*at].abs().to_bits());
        let largest = (place..values.len()).min_by_key(size).unwrap_or(place);
        values.swap(place, largest);
        if let Some((u, v)) = &mut vectors {
            faer::perm::swap_cols_idx(u.as_mut(), place, largest);
            faer::perm::swap_cols_idx(v.as_mut(), place, largest);
            if values[place] < 0.0 {
                u.as_mut().col_mut(place).iter_mut().for_each(|x| *x = -*x);
            }
        }
        values[place] = values[place].abs();
    }
}
