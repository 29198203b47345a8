//! Multiplies a float vector by a matrix that has dense rows, or a matrix that has dense columns by a
//! vector. Either way, the result is a sum of dense *columns*, each times one element of the vector.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::matrix::element;
use crate::backend::api::jobs::{Job, View};
use crate::backend::api::product::Product;
use crate::backend::cpu::interpreter::simd::{has_fma, with_simd};
use crate::backend::threads;
use crate::backend::walk::prefetch;
use crate::base::alloc::try_zeros;
use crate::base::dtype::{DType, Float};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::lock::lock;

/// Columns that are added in one loop. Memory delivers several faster than one after another.
const COLUMNS: usize = 8;
/// This many columns are added into a partial sum, and at most 128 partial sums into a part. The two
/// levels keep the rounding error small.
const RUN: usize = 64;
/// The most results that are summed at once, so that their sums stay in the L1 cache.
const STRIP: usize = 4096;
const NARROW_BYTES: usize = 256;
const AHEAD_BYTES: usize = 1024;
/// Shorter columns would leave most of a SIMD vector idle.
const MIN_LEN: usize = 16;
const WORK_PER_TASK: usize = 1 << 17;

/// Whether [`run`] handles this product.
pub(crate) fn takes(dtype: DType, a: &Layout, b: &Layout) -> bool {
    let axis = |layout: &Layout, back: usize| {
        let axis = layout.rank() - back;
        (layout.shape()[axis], layout.strides()[axis])
    };
    let has_dense_columns = match (axis(a, 2), axis(b, 1)) {
        ((1, _), (len, stride)) | ((len, stride), (1, _)) => len >= MIN_LEN && stride == 1,
        _ => false,
    };
    has_dense_columns
        && matches!(dtype, DType::F32 | DType::F64)
        && axis(a, 1).0 >= COLUMNS
        && has_fma()
}

/// The depth is cut into parts that depend only on the shape, so that threads can share even a
/// narrow matrix and the result does not depend on their number.
pub(crate) fn run<T: Float>(product: &Job<Product>) -> Result<()> {
    assert!(product.c.dtype == T::DTYPE && takes(T::DTYPE, &product.a.layout, &product.b.layout));
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = &**product;
    // `axis` is the axis that numbers the results, both in the matrix and in `c`.
    let (matrix, vector, axis, len) = if n == 1 { (a, b, 1, m) } else { (b, a, 2, n) };
    let at = |view: &View, index: usize, result: usize, depth: usize| {
        element::<T>(view, if axis == 1 { [index, result, depth] } else { [index, depth, result] })
    };
    let steps = [matrix.layout.strides()[3 - axis], vector.layout.strides()[axis]];
    let (width, strips) = (len.min(STRIP), len.div_ceil(STRIP));
    let part_depth = (8 * WORK_PER_TASK / width).clamp(4 * RUN, 128 * RUN).next_multiple_of(RUN);
    let parts = k.div_ceil(part_depth);

    let (alpha, beta) = (T::of(product.alpha.to_f64()), T::of(product.beta.to_f64()));
    let finish = |index: usize, left: usize, totals: &[T]| {
        let first = at(c, index, left, 0);
        let write = |step: isize| {
            for (result, &sum) in (0..).zip(totals) {
                // SAFETY: the result is within `c`, and only this call uses it. It is read only if
                // `beta` is not zero.
                unsafe {
                    let place = first.offset(result * step);
                    place.write(if beta.is_zero() {
                        alpha * sum
                    } else {
                        alpha * sum + beta * *place
                    });
                }
            }
        };
        // A constant step lets the loop vectorise.
        match c.layout.strides()[axis] {
            1 => write(1),
            step => write(step),
        }
    };

    // If there are several parts, each leaves its totals here.
    let partials = Mutex::new(try_zeros::<T>(if parts > 1 { batch * parts * len } else { 0 })?);
    threads::parallel_for(
        batch * parts * strips,
        (batch * len).saturating_mul(k) / WORK_PER_TASK,
        &|tasks| {
            let mut scratch = vec![T::zero(); 2 * width];
            for task in tasks {
                let (index, part, left) =
                    (task / strips / parts, task / strips % parts, task % strips * STRIP);
                let (totals, sums) = scratch.split_at_mut(width);
                let [totals, sums] = [totals, sums].map(|own| &mut own[..width.min(len - left)]);
                let terms = Terms {
                    columns: at(matrix, index, left, 0),
                    factors: at(vector, index, 0, 0),
                    steps,
                };
                // SAFETY: the strip and the part are within the matrix and the vector.
                unsafe {
                    terms.add_up(part * part_depth..k.min((part + 1) * part_depth), totals, sums)
                };
                if parts == 1 {
                    finish(index, left, totals);
                } else {
                    let mut partials = lock(&partials);
                    partials[(index * parts + part) * len + left..][..totals.len()]
                        .copy_from_slice(totals);
                }
            }
        },
    );
    let mut partials = partials.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (index, totals) in partials.chunks_mut(parts * len).enumerate() {
        add_pairwise(totals, len);
        finish(index, 0, &totals[..len]);
    }
    Ok(())
}

/// A strip of the columns, and their factors.
struct Terms<T> {
    columns: *const T,
    factors: *const T,
    /// The distance from one column to the next, and from one factor to the next.
    steps: [isize; 2],
}

impl<T: Float> Terms<T> {
    /// Sets `totals` to the sum of the terms in `depths`. `sums` is scratch of the same length,
    /// which is zero before and after.
    ///
    /// # Safety
    ///
    /// Those columns must have as many elements as `totals`, and those factors must exist.
    unsafe fn add_up(&self, depths: Range<usize>, totals: &mut [T], sums: &mut [T]) {
        // Narrow columns lie side by side in the cache, so a whole run can be added in registers.
        let group = if size_of_val(totals) <= NARROW_BYTES { RUN } else { COLUMNS };
        totals.fill(T::zero());
        with_simd(
            #[inline(always)]
            || {
                for start in depths.clone().step_by(RUN) {
                    let end = depths.end.min(start + RUN);
                    let target = if start == depths.start { &mut *totals } else { &mut *sums };
                    for first in (start..end).step_by(group) {
                        let (depths, mut done) = (first..end.min(first + group), 0);
                        // SAFETY: the caller guarantees the terms.
                        unsafe {
                            if depths.len() == COLUMNS {
                                self.add_whole::<64>(first, target, &mut done);
                                self.add_whole::<32>(first, target, &mut done);
                            }
                            self.add::<64>(&depths, target, &mut done);
                            self.add::<32>(&depths, target, &mut done);
                            self.add::<16>(&depths, target, &mut done);
                            self.add::<8>(&depths, target, &mut done);
                            self.add::<4>(&depths, target, &mut done);
                            self.add::<1>(&depths, target, &mut done);
                        }
                    }
                    if start != depths.start {
                        for (total, sum) in totals.iter_mut().zip(&mut *sums) {
                            *total += std::mem::replace(sum, T::zero());
                        }
                    }
                }
            },
        );
    }

    /// Like [`Self::add`], for a whole group of columns, whose factors then stay in registers.
    ///
    /// # Safety
    ///
    /// As for [`Self::add_up`].
    #[inline(always)]
    unsafe fn add_whole<const N: usize>(&self, first: usize, sums: &mut [T], done: &mut usize) {
        if size_of::<[T; N]>() == 256 {
            let mut factors = [T::zero(); COLUMNS];
            // SAFETY: the caller guarantees the terms.
            unsafe {
                for (factor, depth) in factors.iter_mut().zip(first as isize..) {
                    *factor = *self.factors.offset(depth * self.steps[1]);
                }
                let columns = self.columns.offset(first as isize * self.steps[0]);
                let group = Self { columns, factors: factors.as_ptr(), steps: [self.steps[0], 1] };
                group.add::<N>(&(0..COLUMNS), sums, done);
            }
        }
    }

    /// Adds the terms to the sums from `done` on, `N` at a time for as long as that many are left.
    ///
    /// # Safety
    ///
    /// As for [`Self::add_up`].
    #[inline(always)]
    unsafe fn add<const N: usize>(&self, depths: &Range<usize>, sums: &mut [T], done: &mut usize) {
        // More than 256 bytes of sums would not fit the registers of every processor.
        if size_of::<[T; N]>() > 256 {
            return;
        }
        for chunk in sums[*done..].as_chunks_mut::<N>().0 {
            let mut own = *chunk;
            for depth in depths.start as isize..depths.end as isize {
                // SAFETY: the chunk is within the strip.
                let (column, factor) = unsafe {
                    let column = self.columns.offset(depth * self.steps[0]).add(*done);
                    (&*column.cast::<[T; N]>(), *self.factors.offset(depth * self.steps[1]))
                };
                prefetch(
                    column.as_ptr().cast::<u8>().wrapping_add(AHEAD_BYTES),
                    size_of::<[T; N]>() / 64 * 64,
                );
                for at in 0..N {
                    own[at] = column[at].mul_add(factor, own[at]);
                }
            }
            (*chunk, *done) = (own, *done + N);
        }
    }
}

/// Adds all parts, each of `len` totals, into the first.
fn add_pairwise<T: Float>(parts: &mut [T], len: usize) {
    if parts.len() > len {
        let (first, second) = parts.split_at_mut(parts.len() / len / 2 * len);
        add_pairwise(first, len);
        add_pairwise(second, len);
        first.iter_mut().zip(&second[..len]).for_each(|(total, &other)| *total += other);
    }
}
