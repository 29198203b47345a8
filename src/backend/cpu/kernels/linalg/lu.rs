//! LU factorisation with row pivoting.
//!
//! A panel is factorised as a matrix of narrower panels, and the narrowest a column at a time.

use std::convert::Infallible;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par};

use super::field::Field;
use super::panels::{self, Steps};
use crate::backend::cpu::interpreter::simd::with_simd;

/// Up to this width, plain loops are faster than matrix products.
const NARROW: usize = 16;

/// Leaves `L` and `U` in `a`, whose columns must be dense. Returns the row that each step swapped its own with.
pub(super) fn run<T: Field>(a: MatMut<T>, threads: usize) -> Vec<usize> {
    let width = panels::width_for(&a, threads);
    in_panels(a, width, threads)
}

fn in_panels<T: Field>(mut a: MatMut<T>, width: usize, threads: usize) -> Vec<usize> {
    let Ok(records) = panels::factorize(a.as_mut(), width, threads, &Lu);
    let swaps = records.iter().zip((0..).step_by(width));
    let swaps =
        Vec::from_iter(swaps.flat_map(|(own, first)| own.iter().map(move |row| first + row)));
    // The rows of `L` follow the swaps that came after them.
    let left = a.get_mut(.., ..(records.len() - 1) * width);
    panels::for_each(left, width, threads, &|first, panel| swap_rows(panel, &swaps, first + width));
    swaps
}

struct Lu;

impl<T: Field> Steps<T> for Lu {
    type Record = Vec<usize>;
    type Error = Infallible;

    fn factorize(&self, _: usize, panel: MatMut<T>) -> Result<Vec<usize>, Infallible> {
        Ok(match panel.ncols() {
            ..=NARROW => by_columns(panel),
            width => in_panels(panel, width.next_power_of_two() / 2, 1),
        })
    }

    fn update(
        &self,
        finished: MatRef<T>,
        swaps: &Vec<usize>,
        _: usize,
        mut panel: MatMut<T>,
    ) -> Result<(), Infallible> {
        swap_rows(panel.as_mut(), swaps, 0);
        let (triangle, below) = finished.get(.., ..swaps.len()).split_at_row(swaps.len());
        let (mut top, rest) = panel.split_at_row_mut(swaps.len());
        solve_unit_lower_triangular_in_place(triangle, top.as_mut(), Par::Seq);
        matmul(rest, Accum::Add, below, top.as_ref(), T::of_real(-1.0), Par::Seq);
        Ok(())
    }
}

fn columns_of<T>(a: MatMut<'_, T>) -> impl Iterator<Item = &mut [T]> {
    a.col_iter_mut()
        .map(|column| column.try_as_col_major_mut().expect("it is dense").as_slice_mut())
}

/// Makes the swaps from step `first` on.
fn swap_rows<T>(a: MatMut<T>, swaps: &[usize], first: usize) {
    for column in columns_of(a) {
        swaps.iter().enumerate().skip(first).for_each(|(step, &row)| column.swap(step, row));
    }
}

fn by_columns<T: Field>(panel: MatMut<T>) -> Vec<usize> {
    let (rows, mut columns) = (panel.nrows(), Vec::from_iter(columns_of(panel)));
    let mut swaps = Vec::with_capacity(columns.len());
    with_simd(
        #[inline(always)]
        || {
            for step in 0..columns.len() {
                let (earlier, [own, ..]) = columns.split_at_mut(step) else { unreachable!() };
                eliminate(own, &earlier[..step.min(rows)]);
                if step >= rows {
                    continue;
                }
                let row = step + largest(&own[step..]);
                swaps.push(row);
                columns.iter_mut().for_each(|column| column.swap(step, row));
                let inverse = T::recip_impl(&columns[step][step]);
                columns[step][step + 1..].iter_mut().for_each(|x| *x *= inverse);
            }
        },
    );
    swaps
}

/// Subtracts from `own` the multiples of the earlier columns of `L`.
#[inline(always)]
fn eliminate<T: Field>(own: &mut [T], earlier: &[&mut [T]]) {
    const HELD: usize = 32;
    let count = earlier.len();
    let (factors, rest) = own.split_at_mut(count);
    for (step, column) in earlier.iter().enumerate() {
        for row in step + 1..count {
            factors[row] -= column[row] * factors[step];
        }
    }
    // A run of rows stays in the registers while it takes in every column.
    let (runs, last) = rest.as_chunks_mut::<HELD>();
    let mut first = count;
    for run in runs {
        let mut held = *run;
        for (column, &factor) in earlier.iter().zip(&*factors) {
            let column = &column[first..][..HELD];
            for at in 0..HELD {
                held[at] -= column[at] * factor;
            }
        }
        (*run, first) = (held, first + HELD);
    }
    for (column, &factor) in earlier.iter().zip(&*factors) {
        last.iter_mut().zip(&column[first..]).for_each(|(x, &l)| *x -= l * factor);
    }
}

/// The position of the first element of the largest size. NaN counts as larger than any number.
#[inline(always)]
fn largest<T: Field>(column: &[T]) -> usize {
    const CHUNK: usize = 32;
    // The bits of positive floats have their order, and a maximum of integers vectorises.
    let size = |x: &T| T::abs1_impl(x).to_bits();
    let best = column.iter().map(size).fold(0, u64::max);
    let has_best = |chunk: &[T]| chunk.iter().fold(false, |any, x| any | (size(x) == best));
    let skipped = CHUNK * column.chunks(CHUNK).position(has_best).unwrap_or(0);
    skipped + column[skipped..].iter().position(|x| size(x) == best).unwrap_or(0)
}
