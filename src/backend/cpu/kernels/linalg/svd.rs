//! The singular value decomposition of one matrix with at least as many rows as columns.
//!
//! From 128 columns on, faer uses divide and conquer, which silently gives wrong results for some
//! matrices with many equal or zero singular values. Its QR iteration is reliable, but takes over
//! twice as long to find the vectors of a large matrix. So the fast result is checked, and is
//! recomputed by QR iteration if the check fails.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::{Accum, Auto, Conj, Mat, MatMut, MatRef, Par};

use super::field::Field;
use crate::ir::{PhiloxKey, philox};

/// How many test vectors the check uses. A single vector could miss the direction of an error.
const PROBES: usize = 4;

fn divide_and_conquer() -> SvdParams {
    Auto::<f64>::auto()
}

fn qr_iteration() -> SvdParams {
    SvdParams { recursion_threshold: usize::MAX, ..divide_and_conquer() }
}

pub(super) fn scratch<T: Field>(
    rows: usize,
    columns: usize,
    with_vectors: bool,
    par: Par,
) -> StackReq {
    let vectors = if with_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
    let needed = |params: SvdParams| {
        svd::svd_scratch::<T>(rows, columns, vectors, vectors, par, params.into())
    };
    needed(divide_and_conquer()).or(needed(qr_iteration()))
}

/// Writes the singular values in descending order, and `U` and `V` if they are requested. Returns
/// 0, or 1 if the iteration did not converge.
pub(super) fn run<T: Field>(
    a: MatRef<T>,
    values: &mut [T],
    mut vectors: Option<(MatMut<T>, MatMut<T>)>,
    par: Par,
    stack: &mut MemStack,
) -> i32 {
    let mut attempt =
        |values: &mut [T], vectors: Option<(MatMut<T>, MatMut<T>)>, params: SvdParams| {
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
fn is_accurate<T: Field>(a: MatRef<T>, u: MatRef<T>, values: &[T], v: MatRef<T>) -> bool {
    let multiply = |left: MatRef<T>, conj: Conj, right: &Mat<T>| {
        let (mut product, one) = (Mat::zeros(left.nrows(), PROBES), T::of_real(1.0));
        matmul_with_conj(&mut product, Accum::Replace, left, conj, right, Conj::No, one, Par::Seq);
        product
    };
    let times = |left: MatRef<T>, right: &Mat<T>| multiply(left, Conj::No, right);
    let adjoint_times =
        |left: MatRef<T>, right: &Mat<T>| multiply(left.transpose(), Conj::Yes, right);
    let n = values.len();
    let noise = |row: usize, probe: usize| {
        philox(row as u64, PhiloxKey { key: 0, number: 0 })[probe] as i32
    };
    let x = Mat::from_fn(n, PROBES, |row, probe| T::of_real(noise(row, probe).into()));
    let along_v = adjoint_times(v, &x);
    let stretched = Mat::from_fn(n, PROBES, |row, probe| values[row] * along_v[(row, probe)]);
    let size = a.norm_l2() / (n as f64).sqrt();
    let errors = [
        (times(v, &along_v) - &x).norm_l2(),
        (adjoint_times(u, &times(u, &x)) - &x).norm_l2(),
        (times(u, &stretched) - times(a, &x)).norm_l2() / size,
    ];
    // Rounding error stays below this bound, and faer's wrong results are thousands of times above
    // it.
    let allowed = 8.0 * (n as f64).sqrt() * f64::EPSILON * x.norm_l2();
    errors.iter().all(|&error| error <= allowed)
}

/// Sorts the singular values and makes them non-negative. faer may return values as small as the
/// rounding error out of order, or negative.
fn sort_descending<T: Field>(values: &mut [T], mut vectors: Option<(MatMut<T>, MatMut<T>)>) {
    for place in 0..values.len() {
        let size = |at: &usize| std::cmp::Reverse(values[*at].re().abs().to_bits());
        let largest = (place..values.len()).min_by_key(size).unwrap_or(place);
        values.swap(place, largest);
        if let Some((u, v)) = &mut vectors {
            faer::perm::swap_cols_idx(u.as_mut(), place, largest);
            faer::perm::swap_cols_idx(v.as_mut(), place, largest);
            if values[place].re() < 0.0 {
                u.as_mut().col_mut(place).iter_mut().for_each(|x| *x = -*x);
            }
        }
        values[place] = T::of_real(values[place].re().abs());
    }
}
