//! Multiplies by a banded matrix, one row of the result at a time. `kernels/linalg/banded.c` is the
//! GPU version.

use std::slice;

use num_traits::AsPrimitive;

use crate::backend::api::jobs::Job;
use crate::backend::api::product::BandedProduct;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::base::dtype::{DType, Element, Float};

/// The multiplications in one task.
const WORK_PER_TASK: usize = 1 << 16;
/// Rows of up to this many columns fit one short vector, and this many matrices share their weights.
const LANES: usize = 4;
const GROUP: usize = 8;

pub(crate) fn run(job: &Job<BandedProduct>) {
    match (job.source.dtype, job.dtype) {
        (DType::U8, DType::F32) => multiply::<u8, f32>(job),
        (DType::F32, DType::F32) => multiply::<f32, f32>(job),
        (DType::F64, DType::F64) => multiply::<f64, f64>(job),
        types => unreachable!("a banded product has no loop for {types:?}"),
    }
}

/// `T` and `W` must be the types of the job's source and weights.
fn multiply<T: Element + AsPrimitive<W>, W: Float>(job: &Job<BandedProduct>) {
    let ([batch, rows, columns, depth], width) = (job.extents, job.width);
    // SAFETY: the job guarantees buffers of these types and lengths.
    let (source, starts, weights) = unsafe {
        (
            job.source.row::<T>(0),
            slice::from_raw_parts(job.starts.0.cast::<u32>(), rows),
            slice::from_raw_parts(job.weights.0.cast::<W>(), rows * width),
        )
    };
    // A group reads a few elements past its end, so the last matrices are left to the general loop.
    let grouped = match columns {
        ..=LANES => source.len().saturating_sub(LANES) / (GROUP * depth * columns) * GROUP,
        _ => 0,
    };
    let unit = if grouped > 0 { GROUP * rows } else { 1 };
    let (target, per_task) =
        (job.target, WORK_PER_TASK.div_ceil(columns * width).next_multiple_of(unit));
    let count = (batch * rows).div_ceil(per_task);
    let band = |matrix: usize, row: usize| {
        let start = matrix * depth + (starts[row] as usize).min(depth - width);
        (&source[start * columns..], &weights[row * width..][..width])
    };
    threads::parallel_for(count, count / 2, &|tasks| {
        for task in tasks {
            let (mut number, end) = (task * per_task, (batch * rows).min((task + 1) * per_task));
            let place = |number: usize| { target }.0.cast::<W>().wrapping_add(number * columns);
            with_narrow_simd(
                #[inline(always)]
                || {
                    while number < end.min(grouped * rows) {
                        let matrix = number / rows;
                        for row in 0..rows {
                            let ((band, weights), steps) =
                                (band(matrix, row), [depth * columns, rows * columns]);
                            // SAFETY: the group's rows are within the target, and only this task writes them.
                            unsafe {
                                weigh_group(band, columns, steps, weights, place(number + row))
                            };
                        }
                        number += GROUP * rows;
                    }
                    let (mut matrix, mut row) = (number / rows, number % rows);
                    for number in number..end {
                        let (band, weights) = band(matrix, row);
                        // SAFETY: the row is within the target, and only this task writes it.
                        unsafe { weigh_rows(band, columns, weights, place(number)) };
                        (matrix, row) =
                            if row + 1 < rows { (matrix, row + 1) } else { (matrix + 1, 0) };
                    }
                },
            );
        }
    });
}

/// Like [`weigh_rows`], for the same row of [`GROUP`] matrices that have at most [`LANES`] columns, such
/// as the channels of pixels. `steps` are the distances between the matrices of the source and the result.
///
/// # Safety
///
/// `result` must have space for that row of each matrix.
#[inline(always)]
unsafe fn weigh_group<T: AsPrimitive<W>, W: Float>(
    band: &[T],
    columns: usize,
    steps: [usize; 2],
    weights: &[W],
    result: *mut W,
) {
    assert!((GROUP - 1) * steps[0] + (weights.len() - 1) * columns + LANES <= band.len());
    let mut sums = [[W::zero(); LANES]; GROUP];
    for (tap, &weight) in weights.iter().enumerate() {
        if weight.is_zero() {
            continue;
        }
        for (matrix, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the assertion covers the last of these.
            let terms = unsafe {
                band.as_ptr().add(matrix * steps[0] + tap * columns).cast::<[T; LANES]>().read()
            };
            for lane in 0..LANES {
                sums[lane] += weight * terms[lane].as_();
            }
        }
    }
    for (matrix, sums) in sums.iter().enumerate() {
        for (lane, &sum) in sums.iter().enumerate() {
            if lane < columns {
                // SAFETY: the caller guarantees the row.
                unsafe { result.add(matrix * steps[1] + lane).write(sum) };
            }
        }
    }
}

/// Writes the weighted sum of the band's rows, in strips whose sums stay in registers.
///
/// # Safety
///
/// `result` must have space for one row.
#[inline(always)]
unsafe fn weigh_rows<T: AsPrimitive<W>, W: Float>(
    band: &[T],
    columns: usize,
    weights: &[W],
    result: *mut W,
) {
    let mut left = 0;
    macro_rules! strips {
        ($($len:literal),+) => {$(
            for _ in 0..(columns - left) / $len {
                let mut sums = [W::zero(); $len];
                for (tap, &weight) in weights.iter().enumerate().filter(|(_, weight)| !weight.is_zero()) {
                    let terms = &band[tap * columns + left..][..$len];
                    for at in 0..$len {
                        sums[at] += weight * terms[at].as_();
                    }
                }
                // SAFETY: the strip ends within the row.
                unsafe { result.add(left).cast::<[W; $len]>().write(sums) };
                left += $len;
            }
        )+};
    }
    strips!(64, 8, 1);
}
