//! Sorting and selecting from rows.

use std::ops::Range;
use std::slice;

use super::first;
use super::radix::{self, Item};
use crate::backend::api::jobs::{Job, KthElements, Rows, Sort};
use crate::backend::cpu::interpreter::loops::with_word;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::cpu::kernels::write_row;
use crate::backend::cpu::memory::Scratch;
use crate::backend::threads;
use crate::base::dtype::with_types;
use crate::base::error::Result;
use crate::ir::{Address, Word};

/// Fewer elements than this are not worth a thread.
pub(crate) const WORK_PER_THREAD: usize = 1 << 14;

impl Rows {
    /// # Safety
    ///
    /// The row must exist and be readable, with elements of the size of `W`.
    pub(crate) unsafe fn row<'a, W>(&self, number: usize) -> &'a [W] {
        // SAFETY: dense rows lie one after another from `offset` on.
        unsafe {
            let first = self.memory.0.cast::<W>().add(self.offset + number * self.length);
            slice::from_raw_parts(first, self.length)
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.count * self.length / WORK_PER_THREAD
    }

    /// Divides the rows among threads. Each thread gets scratch space for `scratch_len` items.
    pub(super) fn in_parallel<R: Copy + Default>(
        &self,
        scratch_len: usize,
        work: &(dyn Fn(Range<usize>, &mut [R]) + Sync),
    ) -> Result<()> {
        let rows_per_task = WORK_PER_THREAD.div_ceil(self.length);
        threads::try_parallel_for(self.count.div_ceil(rows_per_task), self.threads(), &|tasks| {
            let mut scratch = None;
            for first in tasks.map(|task| task * rows_per_task) {
                let buffer = scratch.take().map_or_else(|| Scratch::new(scratch_len), Ok)?;
                work(first..self.count.min(first + rows_per_task), scratch.insert(buffer).items());
            }
            Ok(())
        })
    }
}

pub(crate) fn sort(job: &Job<Sort>) -> Result<()> {
    let rows = &job.rows;
    with_word!(rows.dtype, W => match **job {
        Sort { values: Some(values), indices: None, kept, .. } if kept == rows.length => {
            sort_values::<W>(job, values)
        }
        _ if const { size_of::<W>() <= 4 } && rows.length <= u32::MAX as usize => sort_positions::<W, u32>(job),
        _ => sort_positions::<W, u64>(job),
    })
}

/// How many threads sort one row together. That is more than one only if there are too few rows to
/// occupy all the threads.
pub(super) fn threads_per_row(rows: &Rows) -> usize {
    if rows.count < threads::available() { rows.length / WORK_PER_THREAD } else { 1 }
}

/// Sorts the keys alone, and converts them back to elements. `0.0` and `-0.0` share a key, as do
/// all NaNs, so their original bits are then copied from the row, in their original order.
fn sort_values<W: Word + Item>(job: &Job<Sort>, target: Address) -> Result<()> {
    let rows = &job.rows;
    assert_eq!(size_of::<W>(), rows.dtype.size());
    let (key, threads) = (rows.key, threads_per_row(rows));
    rows.in_parallel(rows.length, &|numbers, spare: &mut [W]| {
        for number in numbers {
            // SAFETY: the job's target has a whole row for each input row, and only one task uses
            // each row. The row is written before it becomes a slice.
            let (row, keys) = unsafe {
                let (row, start) = (rows.row::<W>(number), number * rows.length);
                threads::for_ranges(row.len(), WORK_PER_THREAD, threads, &|part| {
                    let (first, keys) =
                        (start + part.start, row[part].iter().map(|&bits| key.of(bits)));
                    with_narrow_simd(
                        #[inline(always)]
                        || write_row(target, first, keys),
                    )
                });
                (row, slice::from_raw_parts_mut(target.0.cast::<W>().add(start), row.len()))
            };
            radix::sort(keys, spare, threads);
            let shared = [key.of(W::zero()), W::truncating(key.nan)].map(|shared| {
                let first = keys.partition_point(|&key| key < shared);
                (key.is_float && keys.get(first) == Some(&shared)).then_some((shared, first))
            });
            let sorted = &Address(keys.as_mut_ptr().cast());
            threads::for_ranges(row.len(), WORK_PER_THREAD, threads, &|part| {
                // SAFETY: the parts of the row do not overlap.
                let keys = unsafe {
                    slice::from_raw_parts_mut(sorted.0.cast::<W>().add(part.start), part.len())
                };
                with_narrow_simd(
                    #[inline(always)]
                    || keys.iter_mut().for_each(|slot| *slot = key.element(*slot)),
                )
            });
            for (shared, first) in shared.into_iter().flatten() {
                let originals = row.iter().filter(|&&bits| key.of(bits) == shared);
                keys[first..].iter_mut().zip(originals).for_each(|(slot, &bits)| *slot = bits);
            }
        }
    })
}

/// Sorts pairs of a key and a position. Both are widened to `P`, which padding would cost anyway,
/// so the sort itself is compiled for only two types of pair.
fn sort_positions<W: Word, P: Word + Item>(job: &Job<Sort>) -> Result<()> {
    let rows = &job.rows;
    assert_eq!(size_of::<W>(), rows.dtype.size());
    if job.kept <= rows.length / first::MIN_RATIO {
        return first::run::<W, P>(job);
    }
    let threads = threads_per_row(rows);
    rows.in_parallel(2 * rows.length, &|numbers, scratch: &mut [(P, P)]| {
        let (pairs, spare) = scratch.split_at_mut(rows.length);
        for number in numbers {
            // SAFETY: `number` is less than the job's row count, and `W` has the size of an
            // element.
            let row = unsafe { rows.row::<W>(number) };
            let (key, unsorted) = (rows.key, Address(pairs.as_mut_ptr().cast()));
            let pair = |(position, &bits): (usize, &W)| {
                (P::truncating(key.of(bits).into()), P::truncating(position as u64))
            };
            // SAFETY: there is a pair for each element, and the parts do not overlap.
            threads::for_ranges(row.len(), WORK_PER_THREAD, threads, &|part| unsafe {
                write_row(unsorted, part.start, part.clone().zip(&row[part]).map(pair))
            });
            radix::sort(pairs, spare, threads);
            // SAFETY: only this task has this row, and its parts do not overlap.
            threads::for_ranges(job.kept, WORK_PER_THREAD, threads, &|part| unsafe {
                write_pairs(job, number * job.kept + part.start, row, &pairs[part])
            });
        }
    })
}

/// Writes results from number `start` on, given sorted pairs of a key and a position in `row`.
///
/// # Safety
///
/// The job must have these results, and no other thread may write them.
pub(super) unsafe fn write_pairs<W: Word, P: Word>(
    job: &Job<Sort>,
    start: usize,
    row: &[W],
    pairs: &[(P, P)],
) {
    // SAFETY: the caller guarantees the results.
    unsafe {
        if let Some(values) = job.values {
            // Reading the row again would miss the cache, so only a key that several elements share does.
            let key = job.rows.key;
            let shared = [key.of(W::zero()), W::truncating(key.nan)];
            let element = |&(own, position): &(P, P)| match W::truncating(own.into()) {
                own if key.is_float && shared.contains(&own) => row[position.into() as usize],
                own => key.element(own),
            };
            write_row(values, start, pairs.iter().map(element));
        }
        if let Some(indices) = job.indices {
            write_row::<u64>(indices, start, pairs.iter().map(|pair| pair.1.into()));
        }
    }
}

pub(crate) fn kth_elements(job: &Job<KthElements>) -> Result<()> {
    let rows = &job.rows;
    let count = 2 * job.pairs;
    with_word!(rows.dtype, W => rows.in_parallel(rows.length, &|numbers, keys: &mut [W]| {
        let mut wanted = Vec::new();
        for number in numbers {
            // SAFETY: the job has this row, and `count` ranks for it.
            let (row, ranks) = unsafe {
                let ranks = { job.ranks }.0.cast::<i64>().add(number * count);
                (rows.row::<W>(number), slice::from_raw_parts(ranks, count))
            };
            with_narrow_simd(
                #[inline(always)]
                || keys.iter_mut().zip(row).for_each(|(key, &bits)| *key = rows.key.of(bits)),
            );
            wanted.clear();
            wanted.extend(ranks.iter().map(|&rank| rank as u64));
            wanted.sort_unstable();
            wanted.dedup();
            select_ranks(keys, 0, &wanted);
            let elements = ranks.iter().map(|&rank| rows.key.element(keys[rank as usize]));
            // SAFETY: the job's target has `count` elements for each row, and only one task writes
            // each row.
            unsafe { write_row(job.target, number * count, elements) };
        }
    }))
}

/// Moves the key of each of the ascending `ranks` to its sorted position. `keys` starts at rank
/// `first`.
fn select_ranks<W: Ord>(keys: &mut [W], first: usize, ranks: &[u64]) {
    let Some(middle) = ranks.get(ranks.len() / 2).map(|&rank| rank as usize) else { return };
    let (below, _, above) = keys.select_nth_unstable(middle - first);
    select_ranks(below, first, &ranks[..ranks.len() / 2]);
    select_ranks(above, middle + 1, &ranks[ranks.len() / 2 + 1..]);
}
