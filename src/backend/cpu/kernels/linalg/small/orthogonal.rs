//! The QR factorisation of one small matrix by Householder reflections, and its eigenvalues and
//! singular values by Jacobi rotations. The files of `kernels/linalg/small/` explain the methods.

use super::MAX_JACOBI_COLUMNS;
use super::direct::{MAX_FACTOR_SIDE, set_identity};
use crate::backend::api::small::ordinary_range;
use crate::base::dtype::DType;

/// Squares below this have lost digits.
const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;
const MAX_SWEEPS: usize = 60;

fn column_of(a: &[f64], columns: usize, column: usize) -> impl Iterator<Item = f64> + Clone {
    a.iter().copied().skip(column).step_by(columns)
}

/// The largest magnitude, or `None` if a value is not finite.
fn largest(mut values: impl Iterator<Item = f64>) -> Option<f64> {
    values.try_fold(0.0_f64, |largest, x| x.is_finite().then(|| largest.max(x.abs())))
}

/// The Euclidean length, without overflow or underflow on the way.
fn length(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares: f64 = values.clone().map(|x| x * x).sum();
    if (TINY..f64::INFINITY).contains(&squares) {
        squares.sqrt()
    } else {
        values.fold(0.0, f64::hypot)
    }
}

/// Multiplies the columns of `x` from `first` on by `I - tau v vᵀ`.
fn reflect(x: &mut [f64], columns: usize, first: usize, v: &[f64], tau: f64) {
    let dots = &mut [0.0; MAX_FACTOR_SIDE][first..columns];
    for (row, v) in x.chunks_exact(columns).zip(v) {
        dots.iter_mut().zip(&row[first..]).for_each(|(dot, x)| *dot += v * x);
    }
    for (row, v) in x.chunks_exact_mut(columns).zip(v) {
        row[first..].iter_mut().zip(&*dots).for_each(|(x, dot)| *x -= tau * v * dot);
    }
}

/// Overwrites `a`. The diagonal of `r` has no negative element. `r` may be empty if it is not wanted.
pub(super) fn qr(a: &mut [f64], columns: usize, q: &mut [f64], r: &mut [f64]) -> Option<()> {
    let rows = a.len() / columns;
    let (steps, mut taus) = (rows.min(columns), [0.0; MAX_FACTOR_SIDE]);
    for column in 0..columns {
        largest(column_of(a, columns, column))
            .filter(|size| *size == 0.0 || ordinary_range(DType::F64, 2).contains(size))?;
    }
    // A reflection's vector starts with 1, and its other elements are kept below the diagonal.
    let vector = |rest: &[f64], step: usize| {
        let mut v = [0.0; MAX_FACTOR_SIDE];
        v.iter_mut().zip(column_of(rest, columns, step)).for_each(|(slot, x)| *slot = x);
        v[0] = 1.0;
        v
    };
    for step in 0..steps {
        let rest = &mut a[step * columns..];
        if column_of(rest, columns, step).skip(1).all(|x| x == 0.0) {
            continue;
        }
        let head = rest[step];
        let size = -length(column_of(rest, columns, step)).copysign(head);
        taus[step] = (size.abs() >= TINY).then(|| (size - head) / size)?;
        rest.iter_mut().skip(step).step_by(columns).for_each(|x| *x /= head - size);
        rest[step] = size;
        let v = vector(rest, step);
        reflect(rest, columns, step + 1, &v, taus[step]);
    }
    q.fill(0.0);
    for step in (0..steps).rev() {
        let sign = if a[step * columns + step] < 0.0 { -1.0 } else { 1.0 };
        q[step * steps + step] = sign;
        reflect(
            &mut q[step * steps..],
            steps,
            step,
            &vector(&a[step * columns..], step),
            taus[step],
        );
        for (column, slot) in r.iter_mut().skip(step * columns).take(columns).enumerate() {
            *slot = if column < step { 0.0 } else { sign * a[step * columns + column] };
        }
    }
    Some(())
}

/// Divides a matrix by a power of two near its largest element, and returns that power.
fn normalize(a: &mut [f64]) -> Option<f64> {
    let largest = largest(a.iter().copied())?.max(f64::MIN_POSITIVE);
    let unit = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    a.iter_mut().for_each(|x| *x /= unit);
    Some(unit)
}

/// The tangent and the cosine of the rotation that makes `[[first, off], [off, last]]` diagonal.
fn turn(first: f64, off: f64, last: f64) -> [f64; 2] {
    let gap = (last - first) / 2.0;
    let tangent = off / (gap + length([gap, off].into_iter()).copysign(gap));
    [tangent, (tangent * tangent + 1.0).sqrt().recip()]
}

fn rotate_columns(a: &mut [f64], columns: usize, [p, q]: [usize; 2], [tangent, cosine]: [f64; 2]) {
    for row in a.chunks_exact_mut(columns) {
        (row[p], row[q]) =
            (cosine * (row[p] - tangent * row[q]), cosine * (row[q] + tangent * row[p]));
    }
}

/// Visits every pair of columns until `rotate` has found nothing to do for any.
fn until_converged(columns: usize, mut rotate: impl FnMut([usize; 2]) -> bool) -> Option<()> {
    let pairs = (1..columns).flat_map(|q| (0..q).map(move |p| [p, q]));
    (0..MAX_SWEEPS)
        .any(|_| !pairs.clone().fold(false, |any, pair| any | rotate(pair)))
        .then_some(())
}

/// Sorts `values`, and returns where each came from.
fn sort(values: &mut [f64], precedes: fn(&f64, &f64) -> bool) -> [usize; MAX_JACOBI_COLUMNS] {
    let mut order = std::array::from_fn(|at| at);
    for next in 1..values.len() {
        let place = values[..next].partition_point(|earlier| !precedes(&values[next], earlier));
        for at in (place..next).rev() {
            values.swap(at, at + 1);
            order.swap(at, at + 1);
        }
    }
    order
}

/// The sign of a vector's first element that is about its largest.
fn sign_of(vector: impl Iterator<Item = f64> + Clone) -> f64 {
    let threshold = 0.999 * largest(vector.clone()).unwrap_or(0.0);
    { vector }.find(|x| x.abs() >= threshold).map_or(1.0, f64::signum)
}

/// Reads the lower triangle of `a`, and overwrites it. `vectors` is empty if they are not wanted.
pub(super) fn eigh(
    a: &mut [f64],
    values: &mut [f64],
    vectors: &mut [f64],
    scratch: &mut [f64],
) -> Option<()> {
    let (side, v) = (values.len(), &mut scratch[..vectors.len()]);
    (0..side).for_each(|row| {
        (0..row).for_each(|column| a[column * side + row] = a[row * side + column])
    });
    let unit = normalize(a)?;
    set_identity(v, side);
    until_converged(side, |[p, q]| {
        let (low, off, high) = (a[p * side + p], a[q * side + p], a[q * side + q]);
        // Comparing with the diagonal keeps small eigenvalues accurate beside large ones.
        if off.abs() <= TINY.max(f64::EPSILON / 2.0 * low.abs().sqrt() * high.abs().sqrt()) {
            return false;
        }
        let turn = turn(low, off, high);
        rotate_columns(a, side, [p, q], turn);
        rotate_columns(v, side, [p, q], turn);
        [a[p * side + p], a[q * side + q]] = [low - turn[0] * off, high + turn[0] * off];
        [a[p * side + q], a[q * side + p]] = [0.0; 2];
        (0..side).for_each(|at| {
            [a[p * side + at], a[q * side + at]] = [a[at * side + p], a[at * side + q]]
        });
        true
    })?;
    (0..side).for_each(|at| values[at] = a[at * side + at] * unit);
    for (rank, &from) in sort(values, f64::lt)[..side].iter().enumerate() {
        let (vector, slots) =
            (column_of(v, side, from), vectors.iter_mut().skip(rank).step_by(side));
        let sign = sign_of(vector.clone());
        slots.zip(vector).for_each(|(slot, x)| *slot = sign * x + 0.0);
    }
    Some(())
}

/// Overwrites `a`. `u` and `vt` are empty if they are not wanted.
pub(super) fn svd(
    a: &mut [f64],
    values: &mut [f64],
    u: &mut [f64],
    vt: &mut [f64],
    scratch: &mut [f64],
) -> Option<()> {
    let (columns, unit, v) = (values.len(), normalize(a)?, &mut scratch[..vt.len()]);
    let tolerance = f64::EPSILON * ((a.len() / columns) as f64).sqrt();
    set_identity(v, columns);
    until_converged(columns, |[p, q]| {
        let add = |[low, off, high]: [f64; 3], row: &[f64]| {
            [low + row[p] * row[p], off + row[p] * row[q], high + row[q] * row[q]]
        };
        let [low, off, high] = a.chunks_exact(columns).fold([0.0; 3], add);
        if low.min(high) < TINY || off.abs() <= tolerance * low.sqrt() * high.sqrt() {
            return false;
        }
        let turn = turn(low, off, high);
        rotate_columns(a, columns, [p, q], turn);
        rotate_columns(v, columns, [p, q], turn);
        true
    })?;
    (0..columns).for_each(|column| values[column] = length(column_of(a, columns, column)));
    let order = sort(values, f64::gt);
    for (rank, (row, &from)) in vt.chunks_exact_mut(columns).zip(&order).enumerate() {
        let sign = sign_of(column_of(v, columns, from));
        row.iter_mut()
            .zip(column_of(v, columns, from))
            .for_each(|(slot, x)| *slot = sign * x + 0.0);
        // A column that is too short to have been rotated has no direction worth keeping.
        let scale = if values[rank] * values[rank] >= TINY { sign / values[rank] } else { 0.0 };
        u.iter_mut()
            .skip(rank)
            .step_by(columns)
            .zip(column_of(a, columns, from))
            .for_each(|(slot, x)| *slot = scale * x);
    }
    values.iter_mut().for_each(|value| *value *= unit);
    if u.is_empty() {
        return Some(());
    }
    a.copy_from_slice(u);
    qr(a, columns, u, &mut [])
}
