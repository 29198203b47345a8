//! Gaussian elimination, substitution and the Cholesky factor of one small matrix.

use crate::backend::api::small::ordinary_range;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::base::dtype::DType;

pub(crate) const MAX_SIDE: usize = 64;
/// The limit for the Cholesky factor and the orthogonal methods, whose loops vectorise less well.
pub(crate) const MAX_FACTOR_SIDE: usize = 32;
pub(crate) const MAX_RIGHT_SIDES: usize = 64;
/// A pivot that is a smaller share than this of the terms it came from may be a zero that rounding
/// has disturbed. The general path decides whether such a matrix is singular.
const MIN_PIVOT_SHARE: f64 = 1e-10;

/// For each step of an elimination, the row that was swapped into its place.
pub(crate) type Swaps = [u8; MAX_SIDE];

/// Calls `work` with `side`. The smallest sides are constants there, which unrolls its loops. Long rows
/// get wider vectors.
#[inline(always)]
fn unrolled<R>(side: usize, mut work: impl FnMut(usize) -> R) -> R {
    match side {
        2 => work(2),
        3 => work(3),
        ..16 => work(side),
        _ => with_narrow_simd(
            #[inline(always)]
            || work(side),
        ),
    }
}

#[inline(always)]
fn swap_rows(a: &mut [f64], width: usize, first: usize, second: usize) {
    if first < second {
        let (above, below) = a.split_at_mut(second * width);
        above[first * width..][..width].swap_with_slice(&mut below[..width]);
    }
}

pub(crate) fn set_identity(a: &mut [f64], columns: usize) {
    a.fill(0.0);
    a.iter_mut().step_by(columns + 1).take(columns).for_each(|x| *x = 1.0);
}

#[inline(always)]
pub(crate) fn has_ordinary_diagonal(a: &[f64], side: usize) -> bool {
    (0..side).all(|at| ordinary_range(DType::F64, 2).contains(&a[at * side + at].abs()))
}

/// Overwrites `a` with `L` below the diagonal, and `U` on and above it.
pub(crate) fn eliminate(a: &mut [f64], side: usize) -> Option<Swaps> {
    unrolled(
        side,
        #[inline(always)]
        |side| {
            let (a, mut swaps) = (&mut a[..side * side], [0; MAX_SIDE]);
            for step in 0..side {
                let size = |row: usize| a[row * side + step].abs();
                let best = (step + 1..side)
                    .fold(step, |best, row| if size(row) > size(best) { row } else { best });
                swaps[step] = best as u8;
                swap_rows(a, side, step, best);
                let (above, below) = a.split_at_mut((step + 1) * side);
                let pivot_row = &above[step * side + step..];
                for row in 0..side - step - 1 {
                    let row = &mut below[row * side + step..][..pivot_row.len()];
                    let factor = row[0] / pivot_row[0];
                    row[0] = factor;
                    row[1..].iter_mut().zip(&pivot_row[1..]).for_each(|(x, y)| *x -= factor * y);
                }
            }
            let is_clear = |step: usize| {
                let terms = (0..step).map(|at| (a[step * side + at] * a[at * side + step]).abs());
                a[step * side + step].abs() > MIN_PIVOT_SHARE * terms.sum::<f64>()
            };
            let is_finite = a.iter().fold(true, |all, x| all & x.is_finite());
            (is_finite && has_ordinary_diagonal(a, side) && (1..side).all(is_clear))
                .then_some(swaps)
        },
    )
}

/// Subtracts multiples of `count` rows from `own`, in strips of `N` columns that stay in registers.
#[inline(always)]
fn subtract_rows<const N: usize>(
    own: &mut [f64],
    rows: &[f64],
    count: usize,
    factor: impl Fn(usize) -> f64,
) {
    let width = own.len();
    // The last strip may overlap the one before, so it is read before that one is written.
    let (mut last, mut start) = ([0.0; N], 0);
    last.copy_from_slice(&own[width - N..]);
    loop {
        let (mut held, is_last) = (last, start == width - N);
        if !is_last {
            held.copy_from_slice(&own[start..][..N]);
        }
        for row in 0..count {
            let (factor, terms) = (factor(row), &rows[row * width + start..][..N]);
            (0..N).for_each(|at| held[at] -= factor * terms[at]);
        }
        own[start..][..N].copy_from_slice(&held);
        if is_last {
            return;
        }
        start = (start + N).min(width - N);
    }
}

/// Overwrites the right-hand sides `x` with the solution of a triangular system of this side.
#[inline(always)]
fn substitute(
    x: &mut [f64],
    side: usize,
    is_lower: bool,
    has_unit_diagonal: bool,
    triangle: impl Fn(usize, usize) -> f64,
) {
    let width = x.len() / side;
    for step in 0..side {
        let row = if is_lower { step } else { side - 1 - step };
        let (above, rest) = x.split_at_mut(row * width);
        let (own, below) = rest.split_at_mut(width);
        let (solved, first) = if is_lower { (&*above, 0) } else { (&*below, row + 1) };
        let factor = |other| triangle(row, first + other);
        match width {
            _ if step == 0 => {}
            32.. => subtract_rows::<32>(own, solved, step, factor),
            8.. => subtract_rows::<8>(own, solved, step, factor),
            2.. => subtract_rows::<2>(own, solved, step, factor),
            _ => subtract_rows::<1>(own, solved, step, factor),
        }
        if !has_unit_diagonal {
            let pivot = triangle(row, row);
            own.iter_mut().for_each(|x| *x /= pivot);
        }
    }
}

/// Like [`substitute`], for a triangle whose elements are `down` and `across` apart.
pub(crate) fn solve_triangular(
    x: &mut [f64],
    side: usize,
    is_lower: bool,
    has_unit_diagonal: bool,
    triangle: &[f64],
    [down, across]: [usize; 2],
) {
    let element = |row: usize, column: usize| triangle[row * down + column * across];
    unrolled(
        side,
        #[inline(always)]
        |side| substitute(x, side, is_lower, has_unit_diagonal, element),
    );
}

/// Overwrites the right-hand sides `x` with the solution, given the results of [`eliminate`].
pub(crate) fn solve(packed: &[f64], swaps: &[u8], x: &mut [f64]) {
    let (side, width) = (swaps.len(), x.len() / swaps.len());
    unrolled(
        side,
        #[inline(always)]
        |side| {
            (0..side).for_each(|row| swap_rows(x, width, row, swaps[row].into()));
            substitute(x, side, true, true, |row, column| packed[row * side + column]);
            substitute(x, side, false, false, |row, column| packed[row * side + column]);
        },
    );
}

/// Overwrites `a`, as [`eliminate`] does.
pub(crate) fn determinant(a: &mut [f64], side: usize) -> Option<f64> {
    let swaps = eliminate(a, side)?;
    (0..side).try_fold(1.0, |product: f64, row| {
        let sign = if usize::from(swaps[row]) == row { 1.0 } else { -1.0 };
        Some(product * sign * a[row * side + row]).filter(|product| product.is_normal())
    })
}

pub(crate) fn sign_and_log(determinant: f64) -> [f64; 2] {
    [determinant.signum(), determinant.abs().ln()]
}

/// Overwrites `a` with its Cholesky factor, reading only its lower triangle.
pub(crate) fn cholesky(a: &mut [f64], side: usize) -> Option<()> {
    for row in 0..side {
        let (above, own) = a.split_at_mut(row * side);
        for (column, earlier) in above.chunks_exact(side).enumerate() {
            let terms = own[..column].iter().zip(earlier);
            own[column] = terms.fold(own[column], |rest, (x, y)| rest - x * y) / earlier[column];
        }
        let rest = own[..row].iter().fold(own[row], |rest, x| rest - x * x);
        if rest <= MIN_PIVOT_SHARE * own[row] {
            return None;
        }
        own[row] = rest.sqrt();
        own[row + 1..side].fill(0.0);
    }
    has_ordinary_diagonal(a, side).then_some(())
}
