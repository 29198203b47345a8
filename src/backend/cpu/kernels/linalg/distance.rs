//! Distances between the rows of one matrix and the columns of another, from exact differences.
//!
//! As in a matrix product, columns are packed into panels so that SIMD lanes run across them, and the
//! sums of a few rows with one panel stay in registers.

use super::matrix::element;
use crate::backend::api::jobs::Job;
use crate::backend::api::product::{Product, Term};
use crate::backend::cpu::interpreter::simd::{has_fma, with_simd};
use crate::backend::threads;
use crate::base::dtype::FloatLimits;

const LANES: usize = 16;
const ROWS: usize = 4;
/// The rows and columns of one task. A panel is packed once for this many rows.
const TASK: [usize; 2] = [256, 128];
/// Short panels are packed together up to this size, so that each row's results are written in long runs.
const PACKED_BYTES: usize = 32 << 10;
const WORK_PER_THREAD: usize = 1 << 20;

/// For each of a few rows, its sums with the packed columns.
type Sums<T> = [[T; TASK[1]]; ROWS];

/// Some columns, as panels that each have `depth` sets of lanes.
struct Packed<T> {
    panels: Vec<[T; LANES]>,
    depth: usize,
    width: usize,
}

pub(super) fn run<T: FloatLimits>(job: &Job<Product>) {
    assert_eq!(job.c.dtype, T::DTYPE);
    let [batch, m, n, k] = job.extents();
    let (down, across) = (m.div_ceil(TASK[0]), n.div_ceil(TASK[1]));
    let [a_step, b_step, c_step] =
        [job.a.layout.strides()[2], job.b.layout.strides()[1], job.c.layout.strides()[2]];
    let panels = (PACKED_BYTES / size_of::<[T; LANES]>() / k.max(1))
        .clamp(1, n.min(TASK[1]).div_ceil(LANES).max(1));
    threads::parallel_for(
        batch * down * across,
        (batch * m * n).saturating_mul(k.max(8)) / WORK_PER_THREAD,
        &|tasks| {
            let mut packed =
                Packed { panels: vec![[T::zero(); LANES]; panels * k], depth: k, width: 0 };
            let mut sums = [[T::zero(); TASK[1]]; ROWS];
            for task in tasks {
                let (index, top, left) =
                    (task / across / down, task / across % down * TASK[0], task % across * TASK[1]);
                let right = n.min(left + TASK[1]);
                for left in (left..right).step_by(panels * LANES) {
                    packed.width = (panels * LANES).min(right - left);
                    for at in 0..packed.width {
                        let column = element::<T>(&job.b, [index, 0, left + at]);
                        for (depth, lanes) in (0..).zip(&mut packed.panels[at / LANES * k..][..k]) {
                            // SAFETY: the column is within `b`.
                            lanes[at % LANES] = unsafe { *column.offset(depth * b_step) };
                        }
                    }
                    for top in (top..m.min(top + TASK[0])).step_by(ROWS) {
                        let rows = std::array::from_fn(|row| {
                            element::<T>(&job.a, [index, (top + row).min(m - 1), 0]).cast_const()
                        });
                        // SAFETY: the rows are within `a`, and only this task writes these elements of `c`.
                        unsafe {
                            packed.distances(job.term, rows, a_step, &mut sums);
                            for (row, sums) in (top..m).zip(&sums) {
                                let first = element::<T>(&job.c, [index, row, left]);
                                match c_step {
                                    1 => {
                                        first.copy_from_nonoverlapping(sums.as_ptr(), packed.width)
                                    }
                                    _ => (0..).zip(&sums[..packed.width]).for_each(|(at, &sum)| {
                                        first.offset(at * c_step).write(sum)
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

impl<T: FloatLimits> Packed<T> {
    fn panel(&self, number: usize) -> &[[T; LANES]] {
        &self.panels[number * self.depth..][..self.depth]
    }

    /// Only the first `width` sums of each row mean anything.
    ///
    /// # Safety
    ///
    /// Each row must have `depth` elements, `step` apart.
    unsafe fn distances(
        &self,
        term: Term,
        rows: [*const T; ROWS],
        step: isize,
        sums: &mut Sums<T>,
    ) {
        // SAFETY: the caller guarantees the rows.
        let at = move |row: usize, depth: isize| unsafe { *rows[row].offset(depth * step) };
        match term {
            Term::Manhattan => self.fold(sums, at, |sum, gap| sum + gap.abs()),
            Term::Chebyshev => self.fold(sums, at, |most, gap| {
                if (gap.abs() > most) | gap.is_nan() { gap.abs() } else { most }
            }),
            _ if has_fma() => self.fold(sums, at, |sum, gap| gap.mul_add(gap, sum)),
            _ => self.fold(sums, at, |sum, gap| sum + gap * gap),
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            if term != Term::Euclidean || take_roots(sums, self.width) {
                continue;
            }
            // Repeat the sums that overflowed or underflowed, from scaled differences.
            for (column, root) in sums[..self.width].iter_mut().enumerate() {
                let scale = match *root {
                    root if root.is_infinite() => T::SCALE_DOWN,
                    root if root <= T::SMALL_SQUARES.sqrt() => T::SCALE_UP,
                    _ => continue,
                };
                let gaps = (0..)
                    .zip(self.panel(column / LANES))
                    .map(|(depth, lanes)| (at(row, depth) - lanes[column % LANES]) * scale);
                *root = gaps.fold(T::zero(), |sum, gap| sum + gap * gap).sqrt() / scale;
            }
        }
    }

    #[inline(never)]
    fn fold(&self, sums: &mut Sums<T>, at: impl Fn(usize, isize) -> T, push: impl Fn(T, T) -> T) {
        with_simd(
            #[inline(always)]
            move || {
                for panel in 0..self.width.div_ceil(LANES) {
                    // The rows are spelled out. Given a loop over them, the compiler would vectorise that one.
                    let [mut first, mut second, mut third, mut fourth] = [[T::zero(); LANES]; ROWS];
                    for (depth, lanes) in (0..).zip(self.panel(panel)) {
                        let x = [at(0, depth), at(1, depth), at(2, depth), at(3, depth)];
                        for lane in 0..LANES {
                            first[lane] = push(first[lane], x[0] - lanes[lane]);
                            second[lane] = push(second[lane], x[1] - lanes[lane]);
                            third[lane] = push(third[lane], x[2] - lanes[lane]);
                            fourth[lane] = push(fourth[lane], x[3] - lanes[lane]);
                        }
                    }
                    for (sums, own) in sums.iter_mut().zip([first, second, third, fourth]) {
                        sums.as_chunks_mut().0[panel] = own;
                    }
                }
            },
        );
    }
}

/// Returns whether none of the first `width` sums has overflowed or underflowed.
#[inline(never)]
fn take_roots<T: FloatLimits>(sums: &mut [T], width: usize) -> bool {
    with_simd(
        #[inline(always)]
        || {
            // Whole panels need no scalar tail.
            let all = sums[..width.next_multiple_of(LANES)].iter_mut().zip(0..);
            all.fold(true, |is_in_range, (sum, at)| {
                let square = std::mem::replace(sum, sum.sqrt());
                let is_normal = (square >= T::SMALL_SQUARES) & (square < T::infinity());
                is_in_range & (is_normal | (at >= width as u32))
            })
        },
    )
}
