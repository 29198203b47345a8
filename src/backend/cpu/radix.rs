//! A stable radix sort of one row.
//!
//! A long row is first dealt into buckets by its keys' top bits, until a bucket fits in the cache.
//! There, a pass for each remaining byte, from the lowest, finishes it.

use std::sync::Mutex;

use crate::backend::threads;

const DIGITS: usize = 256;
/// Up to this many items are sorted by comparing them.
const FEW: usize = 64;
/// A bucket and its spare of this many bytes each stay in the L2 cache.
const CACHED_BYTES: usize = 1 << 17;
/// With more bytes of key than this left, dealing once more beats a pass for each.
const MOST_PASSES: u32 = 4;

/// Sorts `items` by `key`, on up to `threads` threads. `spare` is as long.
pub(super) fn sort<R: Copy + Send + Sync>(
    items: &mut [R],
    spare: &mut [R],
    key: impl Fn(&R) -> u64 + Copy + Sync,
    threads: usize,
) {
    sort_into(items, spare, false, key, threads);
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
        let differing = super::with_simd(
            #[inline(always)]
            || items.iter().fold(0, |bits, item| bits | (key(item) ^ first)),
        );
        let bits = u64::BITS - differing.leading_zeros();
        if bits > 8 && (size_of_val(items) > CACHED_BYTES || bits > 8 * MOST_PASSES) {
            let ends = deal(items, other, |item| (key(item) >> (bits - 8)) as u8);
            return sort_buckets(other, items, &ends, !ends_in_other, key, threads);
        }
        for shift in (0..bits).step_by(8).filter(|shift| (differing >> shift) as u8 != 0) {
            let (from, to) =
                if is_in_other { (&*other, &mut *items) } else { (&*items, &mut *other) };
            deal(from, to, |item| (key(item) >> shift) as u8);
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
    ends: &[usize; DIGITS],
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

/// Copies the items in the order of their digits, and returns where each digit ends.
fn deal<R: Copy>(from: &[R], to: &mut [R], digit: impl Fn(&R) -> u8) -> [usize; DIGITS] {
    let mut next = [0; DIGITS];
    from.iter().for_each(|item| next[usize::from(digit(item))] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for item in from {
        let slot = &mut next[usize::from(digit(item))];
        to[*slot] = *item;
        *slot += 1;
    }
    next
}
