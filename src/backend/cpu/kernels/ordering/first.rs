//! Finds the first few elements of each row in sorted order, without sorting the row.
//!
//! Candidates collect in a buffer. Whenever it is full, only the best are kept, and the worst of
//! those becomes a limit that later elements have to beat. Soon whole blocks fail that test, which
//! takes one SIMD comparison for each vector.

use std::ops::Range;
use std::sync::Mutex;

use super::sort::{threads_per_row, write_pairs};
use crate::backend::api::jobs::{Job, Sort};
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::base::error::Result;
use crate::ir::{SortKey, Word};

/// If at most one element in this many is kept, this is faster than sorting the whole row.
pub(super) const MIN_RATIO: usize = 8;
const BLOCK: usize = 64;

/// `P` holds both a key and a position, as in a sort.
pub(super) fn run<W: Word, P: Word>(job: &Job<Sort>) -> Result<()> {
    let (rows, kept) = (&job.rows, job.kept);
    let parts =
        threads_per_row(rows).min(threads::available()).min(rows.length / kept / MIN_RATIO).max(1);
    let capacity = 2 * kept + 2 * BLOCK;
    rows.in_parallel(parts * capacity, &|numbers, pairs: &mut [(P, P)]| {
        for number in numbers {
            // SAFETY: `number` is less than the job's row count, and `W` has the size of an element.
            let row = unsafe { rows.row::<W>(number) };
            if parts == 1 {
                collect(row, 0..row.len(), rows.key, kept, pairs);
            } else {
                let buffers = Mutex::new(pairs.chunks_mut(capacity).enumerate());
                threads::parallel_for(parts, parts, &|tasks| {
                    for (part, buffer) in tasks.filter_map(|_| buffers.lock().ok()?.next()) {
                        let bound =
                            |part: usize| row.len() / parts * part + (row.len() % parts).min(part);
                        collect(row, bound(part)..bound(part + 1), rows.key, kept, buffer);
                    }
                });
                (1..parts).for_each(|part| {
                    pairs.copy_within(part * capacity..part * capacity + kept, part * kept)
                });
                pairs[..parts * kept].select_nth_unstable(kept - 1);
            }
            pairs[..kept].sort_unstable();
            // SAFETY: only this task has this row.
            unsafe { write_pairs(job, number * kept, row, &pairs[..kept]) };
        }
    })
}

/// Leaves the first `kept` of the elements in `range` at the start of `buffer`, in any order.
fn collect<W: Word, P: Word>(
    row: &[W],
    range: Range<usize>,
    key: SortKey,
    kept: usize,
    buffer: &mut [(P, P)],
) {
    let (mut len, mut limit) = (0, None);
    for (block, start) in row[range.clone()].chunks(BLOCK).zip(range.step_by(BLOCK)) {
        // An element that ties with the limit comes later, and so loses.
        if limit.is_some_and(|limit| smallest_key(block, key) >= limit) {
            continue;
        }
        for (&bits, position) in block.iter().zip(start..) {
            let own = key.of(bits);
            buffer[len] = (P::truncating(own.into()), P::truncating(position as u64));
            len += usize::from(limit.is_none_or(|limit| own < limit));
        }
        if len + BLOCK > buffer.len() {
            let worst = buffer[..len].select_nth_unstable(kept - 1).1;
            (len, limit) = (kept, Some(W::truncating(worst.0.into())));
        }
    }
    buffer[..len].select_nth_unstable(kept - 1);
}

fn smallest_key<W: Word>(block: &[W], key: SortKey) -> W {
    with_narrow_simd(
        #[inline(always)]
        || block.iter().fold(W::max_value(), |smallest, &bits| smallest.min(key.of(bits))),
    )
}
