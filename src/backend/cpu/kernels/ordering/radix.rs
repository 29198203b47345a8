//! A stable radix sort of one row.
//!
//! A long row is first dealt into buckets by its keys' top bits, until a bucket fits in the cache.
//! There, a pass for each remaining digit, from the lowest, finishes it.

use std::sync::Mutex;

use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::ir::Address;

/// The widest digit. Fewer items than `MANY` take bytes, whose table is quicker to add up.
const WIDE_BITS: u32 = 11;
const MANY: usize = 1 << 12;
/// Up to this many items are sorted by comparing them.
const FEW: usize = 64;
/// A bucket and its spare of this many bytes each stay in the L2 cache.
const CACHED_BYTES: usize = 1 << 20;
/// With more digits than this left, dealing once more beats a pass for each.
const MAX_PASSES: u32 = 4;

/// Sorts `items` by `key`, on up to `threads` threads. `spare` is as long.
pub(crate) fn sort<R: Copy + Send + Sync>(
    items: &mut [R],
    spare: &mut [R],
    key: impl Fn(&R) -> u64 + Copy + Sync,
    threads: usize,
) {
    sort_into(items, spare, false, key, threads.min(threads::available()).max(1));
}

/// What `work` gives for each of up to `threads` runs of the items, in their order.
fn for_runs<R: Sync, T: Send>(
    items: &[R],
    threads: usize,
    work: impl Fn(usize, &[R]) -> T + Sync,
) -> Vec<T> {
    let runs: Vec<_> =
        items.chunks(items.len().div_ceil(threads)).map(|run| (run, Mutex::new(None))).collect();
    threads::share(runs.len(), threads, &|tasks| {
        tasks.for_each(|task| {
            *runs[task].1.lock().expect("each has one user") = Some(work(task, runs[task].0))
        });
    });
    runs.into_iter().filter_map(|run| run.1.into_inner().ok()?).collect()
}

/// Leaves the result in `other` if `ends_in_other`, and else in `items`.
fn sort_into<R: Copy + Send + Sync>(
    items: &mut [R],
    other: &mut [R],
    ends_in_other: bool,
    key: impl Fn(&R) -> u64 + Copy + Sync,
    threads: usize,
) {
    let mut is_in_other = false;
    if items.len() <= FEW {
        items.sort_by_key(key);
    } else {
        let first = key(&items[0]);
        let differing_in = |run: &[R]| {
            with_simd(
                #[inline(always)]
                || run.iter().fold(0, |bits, item| bits | (key(item) ^ first)),
            )
        };
        let differing = match threads {
            1 => differing_in(items),
            _ => for_runs(items, threads, |_, run| differing_in(run))
                .into_iter()
                .fold(0, |all, bits| all | bits),
        };
        let bits = u64::BITS - differing.leading_zeros();
        let widest = if items.len() < MANY { 8 } else { WIDE_BITS };
        let digit = move |shift: u32, width: u32| {
            move |item: &R| (key(item) >> shift) as usize & ((1 << width) - 1)
        };
        if bits > widest && (size_of_val(items) > CACHED_BYTES || bits > widest * MAX_PASSES) {
            let ends = deal_on_threads(items, other, widest, digit(bits - widest, widest), threads);
            return sort_buckets(other, items, &ends, !ends_in_other, key, threads);
        }
        let width = bits.div_ceil(bits.div_ceil(widest).max(1)).max(1);
        for shift in (0..bits)
            .step_by(width as usize)
            .filter(|shift| (differing >> shift) & ((1 << width) - 1) != 0)
        {
            let (from, to) =
                if is_in_other { (&*other, &mut *items) } else { (&*items, &mut *other) };
            let mut next = count(from, width, digit(shift, width));
            next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            // SAFETY: the places are those of the counts, which add up to the length of both.
            unsafe { deal(from, to.as_mut_ptr(), &mut next, digit(shift, width)) };
            is_in_other = !is_in_other;
        }
    }
    match (is_in_other, ends_in_other) {
        (false, true) => other.copy_from_slice(items),
        (true, false) => items.copy_from_slice(other),
        _ => {}
    }
}

fn sort_buckets<R: Copy + Send + Sync>(
    mut items: &mut [R],
    mut other: &mut [R],
    ends: &[usize],
    ends_in_other: bool,
    key: impl Fn(&R) -> u64 + Copy + Sync,
    threads: usize,
) {
    let lengths = [0].iter().chain(ends).zip(ends).map(|(start, end)| end - start);
    let buckets = lengths.filter(|&len| len > 0).map(|len| {
        let cut = items.split_off_mut(..len).zip(other.split_off_mut(..len));
        cut.expect("the buckets add up to the row")
    });
    let finish = |(items, other)| sort_into(items, other, ends_in_other, key, 1);
    if threads <= 1 {
        return buckets.for_each(finish);
    }
    let buckets: Vec<_> = buckets.map(|bucket| Mutex::new(Some(bucket))).collect();
    threads::share(buckets.len(), threads, &|tasks| {
        tasks.filter_map(|task| buckets[task].lock().ok()?.take()).for_each(finish);
    });
}

fn count<R>(items: &[R], width: u32, digit: impl Fn(&R) -> usize) -> Vec<usize> {
    let mut counts = vec![0; 1 << width];
    items.iter().for_each(|item| counts[digit(item)] += 1);
    counts
}

/// Copies each item to the next place of its digit.
///
/// # Safety
///
/// Those places must be writable, and nobody else's.
unsafe fn deal<R: Copy>(from: &[R], to: *mut R, next: &mut [usize], digit: impl Fn(&R) -> usize) {
    for item in from {
        let place = &mut next[digit(item)];
        // SAFETY: each place is writable and is used once.
        unsafe { to.add(*place).write(*item) };
        *place += 1;
    }
}

/// Copies the items in the order of their digits, and returns where each digit ends.
fn deal_on_threads<R: Copy + Sync>(
    from: &[R],
    to: &mut [R],
    width: u32,
    digit: impl Fn(&R) -> usize + Copy + Sync,
    threads: usize,
) -> Vec<usize> {
    assert_eq!(from.len(), to.len());
    let (mut starts, mut end) = (for_runs(from, threads, |_, run| count(run, width, digit)), 0);
    let lay_out = |value: usize| {
        starts.iter_mut().for_each(|of_run| {
            let count = std::mem::replace(&mut of_run[value], end);
            end += count;
        });
        end
    };
    let (ends, to) = ((0..1 << width).map(lay_out).collect(), &Address(to.as_mut_ptr().cast()));
    // SAFETY: each run has places of its own for each digit, as many as it has counted.
    for_runs(from, threads, |number, run| unsafe {
        deal(run, to.0.cast(), &mut starts[number].clone(), digit)
    });
    ends
}
