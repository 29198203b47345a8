//! Copies matrices side by side into one, a block of the result at a time.

use crate::backend::api::indexing::{Join, Part};
use crate::backend::api::jobs::Job;
use crate::backend::threads;
use crate::base::dtype::with_item;

/// A block stays in the cache while the parts fill it in.
const BLOCK_BYTES: usize = 128 << 10;
const BYTES_PER_THREAD: usize = 1 << 20;
/// Shorter rows are copied a column at a time, because a call of `memcpy` would cost more.
const MIN_COPIED_LEN: usize = 6;

pub(crate) fn run(job: &Job<Join>) {
    with_item!(job.dtype.size(), W => run_as::<W>(job));
}

fn run_as<W: Copy>(job: &Job<Join>) {
    let Join { parts, rows, width, .. } = **job;
    let block_width = width.min(BLOCK_BYTES / size_of::<W>());
    let (block_rows, across) =
        (BLOCK_BYTES / size_of::<W>() / block_width, width.div_ceil(block_width));
    let (blocks, threads) =
        (rows.div_ceil(block_rows) * across, rows * width * size_of::<W>() / BYTES_PER_THREAD);
    // Threads that first touch the same huge page wait for each other, so a task is many blocks.
    let per_task = (blocks / 64).clamp(1, 32);
    threads::for_ranges(blocks, per_task, threads, &|own| {
        for block in own {
            let (top, left) = (block / across * block_rows, block % across * block_width);
            let (height, right) = (block_rows.min(rows - top), left + block_width);
            let first = parts.partition_point(|part| part.start + part.width <= left);
            for part in parts[first..].iter().take_while(|part| part.start < right) {
                let Part { memory, offset, row_stride, start, .. } = *part;
                let column = left.max(start);
                let len = right.min(start + part.width) - column;
                // SAFETY: these rows and columns lie within the part and the target, and only this
                // task writes this block.
                unsafe {
                    let from = memory
                        .0
                        .cast::<W>()
                        .add(offset + column - start)
                        .offset(top as isize * row_stride);
                    let to = job.target.0.cast::<W>().add(top * width + column);
                    copy_rows([height, len], (from, row_stride), (to, width));
                }
            }
        }
    });
}

/// # Safety
///
/// Both sides must have these rows, at their own strides, and must not overlap.
unsafe fn copy_rows<W: Copy>(
    [height, len]: [usize; 2],
    (from, from_stride): (*const W, isize),
    (to, to_stride): (*mut W, usize),
) {
    // SAFETY: the caller guarantees each row.
    unsafe {
        let rows = (0..height)
            .map(|row| (from.offset(row as isize * from_stride), to.add(row * to_stride)));
        if len >= MIN_COPIED_LEN {
            return rows.for_each(|(from, to)| to.copy_from_nonoverlapping(from, len));
        }
        for at in 0..len {
            rows.clone().for_each(|(from, to)| to.add(at).write(*from.add(at)));
        }
    }
}
