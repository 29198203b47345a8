//! Distances between the rows of one matrix and the columns of another, from exact differences.
//!
//! As in a matrix product, a panel of columns is packed so that SIMD lanes run across it, and the
//! sums of a few rows with that panel stay in registers.

use super::matrix::element;
use crate::backend::api::jobs::Job;
use crate::backend::api::product::{Product, Term};
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::base::dtype::FloatLimits;

const LANES: usize = 16;
const ROWS: usize = 4;
/// The rows and columns of one task. A panel is packed once for this many rows.
const TASK: [usize; 2] = [128, 128];
const WORK_PER_THREAD: usize = 1 << 20;

type Sums<T> = [[T; LANES]; ROWS];

pub(super) fn run<T: FloatLimits>(job: &Job<Product>) {
    assert_eq!(job.c.dtype, T::DTYPE);
    let [batch, m, n, k] = job.extents();
    let (down, across) = (m.div_ceil(TASK[0]), n.div_ceil(TASK[1]));
    let [a_step, b_step, c_step] =
        [job.a.layout.strides()[2], job.b.layout.strides()[1], job.c.layout.strides()[2]];
    threads::parallel_for(
        batch * down * across,
        (batch * m * n).saturating_mul(k) / WORK_PER_THREAD,
        &|tasks| {
            let mut panel = vec![[T::zero(); LANES]; k];
            for task in tasks {
                let (index, top, left) =
                    (task / across / down, task / across % down * TASK[0], task % across * TASK[1]);
                for left in (left..n.min(left + TASK[1])).step_by(LANES) {
                    let width = LANES.min(n - left);
                    for lane in 0..width {
                        let column = element::<T>(&job.b, [index, 0, left + lane]);
                        for (depth, lanes) in (0..).zip(&mut panel) {
                            // SAFETY: the column is within `b`.
                            lanes[lane] = unsafe { *column.offset(depth * b_step) };
                        }
                    }
                    for top in (top..m.min(top + TASK[0])).step_by(ROWS) {
                        let rows = std::array::from_fn(|row| {
                            element::<T>(&job.a, [index, (top + row).min(m - 1), 0]).cast_const()
                        });
                        // SAFETY: the rows are within `a`, and only this task writes these elements of `c`.
                        unsafe {
                            let sums = distances(job.term, rows, a_step, &panel, width);
                            for (row, sums) in (top..m).zip(&sums) {
                                let first = element::<T>(&job.c, [index, row, left]);
                                match (c_step, width) {
                                    (1, LANES) => first.cast::<[T; LANES]>().write(*sums),
                                    _ => (0..).zip(&sums[..width]).for_each(|(lane, &sum)| {
                                        first.offset(lane * c_step).write(sum)
                                    }),
                                }
                            }
                        }
                    }
                }
            }
        },
    );
}

/// Only the first `width` lanes of the result mean anything.
///
/// # Safety
///
/// Each row must have as many elements as the panel, `step` apart.
unsafe fn distances<T: FloatLimits>(
    term: Term,
    rows: [*const T; ROWS],
    step: isize,
    panel: &[[T; LANES]],
    width: usize,
) -> Sums<T> {
    // SAFETY: the caller guarantees the rows.
    let at = |row: usize, depth: isize| unsafe { *rows[row].offset(depth * step) };
    let mut sums = [[T::zero(); LANES]; ROWS];
    match term {
        Term::Manhattan => fold(&mut sums, at, panel, |sum, gap| sum + gap.abs()),
        Term::Chebyshev => fold(&mut sums, at, panel, |most, gap| {
            if (gap.abs() > most) | gap.is_nan() { gap.abs() } else { most }
        }),
        _ => fold(&mut sums, at, panel, |sum, gap| sum + gap * gap),
    }
    let is_in_range = term != Term::Euclidean || take_roots(sums.as_flattened_mut());
    if !is_in_range {
        // Repeat the sums that overflowed or underflowed, from scaled differences.
        for (row, lane) in (0..ROWS).flat_map(|row| (0..width).map(move |lane| (row, lane))) {
            let scale = match sums[row][lane] {
                root if root.is_infinite() => T::SCALE_DOWN,
                root if root <= T::SMALL_SQUARES.sqrt() => T::SCALE_UP,
                _ => continue,
            };
            let gaps =
                (0..).zip(panel).map(|(depth, lanes)| (at(row, depth) - lanes[lane]) * scale);
            sums[row][lane] = gaps.fold(T::zero(), |sum, gap| sum + gap * gap).sqrt() / scale;
        }
    }
    sums
}

#[inline(never)]
fn fold<T: FloatLimits>(
    sums: &mut Sums<T>,
    at: impl Fn(usize, isize) -> T,
    panel: &[[T; LANES]],
    push: impl Fn(T, T) -> T,
) {
    with_simd(
        #[inline(always)]
        || {
            // The rows are spelled out. Given a loop over them, the compiler would vectorise that one.
            let [mut first, mut second, mut third, mut fourth] = *sums;
            for (depth, lanes) in (0..).zip(panel) {
                let x = [at(0, depth), at(1, depth), at(2, depth), at(3, depth)];
                for lane in 0..LANES {
                    first[lane] = push(first[lane], x[0] - lanes[lane]);
                    second[lane] = push(second[lane], x[1] - lanes[lane]);
                    third[lane] = push(third[lane], x[2] - lanes[lane]);
                    fourth[lane] = push(fourth[lane], x[3] - lanes[lane]);
                }
            }
            *sums = [first, second, third, fourth];
        },
    );
}

/// Returns whether no sum has overflowed or underflowed.
#[inline(never)]
fn take_roots<T: FloatLimits>(sums: &mut [T]) -> bool {
    with_simd(
        #[inline(always)]
        || {
            sums.iter_mut().fold(true, |is_in_range, sum| {
                let square = std::mem::replace(sum, sum.sqrt());
                is_in_range & (square >= T::SMALL_SQUARES) & (square < T::infinity())
            })
        },
    )
}
