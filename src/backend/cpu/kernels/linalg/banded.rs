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
    let (target, per_task) = (job.target, WORK_PER_TASK.div_ceil(columns * width));
    let count = (batch * rows).div_ceil(per_task);
    threads::parallel_for(count, count / 2, &|tasks| {
        for first in tasks.map(|task| task * per_task) {
            let (mut matrix, mut row) = (first / rows, first % rows);
            with_narrow_simd(
                #[inline(always)]
                || {
                    for number in first..(first + per_task).min(batch * rows) {
                        let start = matrix * depth + (starts[row] as usize).min(depth - width);
                        let band = &source[start * columns..][..width * columns];
                        // SAFETY: the row is within the target, and only this task writes it.
                        unsafe {
                            let result = { target }.0.cast::<W>().add(number * columns);
                            weigh_rows(band, columns, &weights[row * width..][..width], result);
                        }
                        (matrix, row) =
                            if row + 1 < rows { (matrix, row + 1) } else { (matrix + 1, 0) };
                    }
                },
            );
        }
    });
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
                    sums = std::array::from_fn(|at| sums[at] + weight * terms[at].as_());
                }
                // SAFETY: the strip ends within the row.
                unsafe { result.add(left).cast::<[W; $len]>().write(sums) };
                left += $len;
            }
        )+};
    }
    // The narrow strips suit the channels of a pixel.
    strips!(32, 4, 3, 1);
}
