//! Finding where needles belong in sorted rows.

use std::hint::select_unpredictable;

use super::radix::{self, Item};
use super::sort::WORK_PER_THREAD;
use crate::backend::api::jobs::{Job, Search, Sought};
use crate::backend::cpu::interpreter::loops::with_word;
use crate::backend::cpu::memory::Scratch;
use crate::backend::threads;
use crate::base::dtype::with_types;
use crate::base::error::Result;
use crate::ir::Word;

/// A row of this size stays in the cache while it is searched.
const CACHED_BYTES: usize = 1 << 19;
/// The binary searches that advance together, so that their loads overlap.
const IN_FLIGHT: usize = 16;
/// A galloping search pays off only with at least one needle for this many elements of the row.
const MAX_ELEMENTS_PER_NEEDLE: usize = 32;

pub(crate) fn run(job: &Job<Search>) -> Result<()> {
    let Search { sorted, needles, .. } = &**job;
    with_word!(sorted.dtype, W => {
        let is_long = sorted.length * size_of::<W>() > CACHED_BYTES;
        if is_long && needles.length >= sorted.length / MAX_ELEMENTS_PER_NEEDLE {
            return if const { size_of::<W>() <= 4 } { gallop::<W, u32>(job) } else { gallop::<W, u64>(job) };
        }
        binary_search::<W>(job);
    });
    Ok(())
}

fn is_before<W: Word>(key: W, needle: W, is_right_side: bool) -> bool {
    (key < needle) | (is_right_side & (key == needle))
}

/// # Safety
///
/// The job must have a needle with this number, and no other thread may write its result.
#[inline(always)]
unsafe fn write_result<W: Word>(
    job: &Job<Search>,
    number: usize,
    row: &[W],
    needle: W,
    place: usize,
) {
    let key = job.sorted.key;
    // SAFETY: the job's target has a result of this type for each needle.
    unsafe {
        if job.sought != Sought::Presence {
            return job.target.0.cast::<i64>().add(number).write(place as i64);
        }
        let is_nan = key.is_float && needle == W::truncating(key.nan);
        let is_found = !is_nan && row.get(place).is_some_and(|&bits| key.of(bits) == needle);
        job.target.0.add(number).write(is_found.into());
    }
}

fn binary_search<W: Word>(job: &Job<Search>) {
    let Search { ref sorted, ref needles, sought, .. } = **job;
    let is_right_side = sought == Sought::LastPlace;
    assert_eq!(size_of::<W>(), sorted.dtype.size());
    let (key, len) = (sorted.key, needles.count * needles.length);
    threads::for_ranges(len, WORK_PER_THREAD, needles.threads(), &|part| {
        let (mut number, end) = (part.start, part.end);
        while number < end {
            let (row, column) = (number / needles.length, number % needles.length);
            // SAFETY: the job guarantees that these rows exist.
            let (row, own) = unsafe { (sorted.row::<W>(row), &needles.row::<W>(row)[column..]) };
            let count = own.len().min(end - number).min(IN_FLIGHT);
            let mut searches = [(W::zero(), 0); IN_FLIGHT];
            let searches = &mut searches[..count];
            searches.iter_mut().zip(own).for_each(|(search, &bits)| search.0 = key.of(bits));
            // `options` counts the places that are still possible.
            let mut options = row.len() + 1;
            while options > 1 {
                let half = options / 2;
                for (needle, place) in &mut *searches {
                    let is_past = is_before(key.of(row[*place + half - 1]), *needle, is_right_side);
                    *place = select_unpredictable(is_past, *place + half, *place);
                }
                options -= half;
            }
            for &(needle, place) in &*searches {
                // SAFETY: only this task has this needle.
                unsafe { write_result(job, number, row, needle, place) };
                number += 1;
            }
        }
    });
}

/// Sorts a block of needles, and finds each by a galloping search from the position of the previous
/// one. In a row that is larger than the cache, nearly every step of a plain binary search would
/// wait for memory. `P` holds both a key and a position, as in a sort.
fn gallop<W: Word, P: Word + Item>(job: &Job<Search>) -> Result<()> {
    let Search { ref sorted, ref needles, sought, .. } = **job;
    let is_right_side = sought == Sought::LastPlace;
    assert_eq!(size_of::<W>(), sorted.dtype.size());
    let key = sorted.key;
    let block = (sorted.length / MAX_ELEMENTS_PER_NEEDLE)
        .clamp(WORK_PER_THREAD, u32::MAX as usize)
        .min(needles.length);
    let blocks = needles.length.div_ceil(block);
    threads::try_parallel_for(needles.count * blocks, needles.threads(), &|tasks| {
        let mut scratch = Scratch::<(P, P)>::new(2 * block)?;
        for (number, first) in tasks.map(|task| (task / blocks, task % blocks * block)) {
            // SAFETY: `number` is less than the count of both sets of rows, and `W` has the size of
            // an element.
            let (row, own) =
                unsafe { (sorted.row::<W>(number), &needles.row::<W>(number)[first..]) };
            let len = block.min(own.len());
            let (pairs, spare) = scratch.items()[..2 * len].split_at_mut(len);
            for ((pair, &bits), position) in pairs.iter_mut().zip(own).zip(0..) {
                *pair = (P::truncating(key.of(bits).into()), P::truncating(position));
            }
            radix::sort(pairs, spare, 1);
            let mut place = 0;
            for &(needle, position) in &*pairs {
                let (needle, position): (W, u64) = (W::truncating(needle.into()), position.into());
                let is_before = |&bits: &W| is_before(key.of(bits), needle, is_right_side);
                let mut step = MAX_ELEMENTS_PER_NEEDLE;
                while row.get(place + step).is_some_and(is_before) {
                    (place, step) = (place + step, 2 * step);
                }
                place += row[place..row.len().min(place + step)].partition_point(is_before);
                let output = number * needles.length + first + position as usize;
                // SAFETY: only this task has this needle.
                unsafe { write_result(job, output, row, needle, place) };
            }
        }
        Ok(())
    })
}
