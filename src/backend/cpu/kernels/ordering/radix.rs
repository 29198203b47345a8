//! A stable radix sort of one row.
//!
//! A long row is first partitioned into buckets by the top bits of its keys, recursively, until
//! each bucket fits in the cache. Each bucket is then sorted with one counting pass for each
//! remaining digit, starting from the least significant. Digits on which all the keys agree are
//! skipped.

use std::ops::Range;
use std::sync::Mutex;

use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::ir::Address;

/// The number of bits in the widest digit.
const WIDE_BITS: u32 = 11;
/// Fewer items than this use 8-bit digits, whose smaller table of counts is quicker to add up.
const MIN_LEN_FOR_WIDE_DIGITS: usize = 1 << 12;
/// Up to this many items are sorted by comparing them.
const MAX_COMPARISON_SORT_LEN: usize = 64;
/// A bucket of this many bytes stays in the L2 cache, together with its scratch space.
const CACHED_BYTES: usize = 1 << 20;
/// With more digits than this left, partitioning once more is faster than a pass for each digit.
const MAX_PASSES: u32 = 4;

/// Something that is sorted by an unsigned key: a key alone, or a key with its position. The
/// position breaks ties, so even an unstable sort keeps equal keys in their order.
pub(crate) trait Item: Copy + Ord + Send + Sync {
    fn key(&self) -> u64;
}

macro_rules! items {
    ($($Word:ty),+) => {$(
        impl Item for $Word {
            #[inline(always)]
            fn key(&self) -> u64 {
                (*self).into()
            }
        }
    )+};
}

items!(u8, u16, u32, u64);

impl<K: Item> Item for (K, K) {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.0.key()
    }
}

/// Sorts `items` by their keys, on up to `threads` threads. `scratch` must be as long as `items`.
pub(crate) fn sort<R: Item>(items: &mut [R], scratch: &mut [R], threads: usize) {
    sort_into(items, scratch, false, threads.min(threads::available()).max(1));
}

/// Splits `0..len` into at most `threads` chunks, calls `work` on each chunk and its number in
/// parallel, and returns the results in order.
fn map_chunks<T: Send>(
    len: usize,
    threads: usize,
    work: &(dyn Fn(usize, Range<usize>) -> T + Sync),
) -> Vec<T> {
    let size = len.div_ceil(threads);
    let of_chunk = |number| work(number, number * size..len.min((number + 1) * size));
    threads::map((0..len.div_ceil(size)).collect(), of_chunk)
}

/// Leaves the result in `other` if `ends_in_other`, and else in `items`.
fn sort_into<R: Item>(items: &mut [R], other: &mut [R], ends_in_other: bool, threads: usize) {
    let (key, mut is_in_other) = (R::key, false);
    if items.len() <= MAX_COMPARISON_SORT_LEN {
        items.sort_unstable();
    } else {
        let first = key(&items[0]);
        let differing_in = |chunk: &[R]| {
            with_narrow_simd(
                #[inline(always)]
                || chunk.iter().fold(0, |bits, item| bits | (key(item) ^ first)),
            )
        };
        let differing = match threads {
            1 => differing_in(items),
            _ => map_chunks(items.len(), threads, &|_, chunk| differing_in(&items[chunk]))
                .into_iter()
                .fold(0, |all, bits| all | bits),
        };
        let bits = u64::BITS - differing.leading_zeros();
        let widest = if items.len() < MIN_LEN_FOR_WIDE_DIGITS { 8 } else { WIDE_BITS };
        let digit = move |shift: u32, width: u32| {
            move |item: &R| (key(item) >> shift) as usize & ((1 << width) - 1)
        };
        if bits > widest && (size_of_val(items) > CACHED_BYTES || bits > widest * MAX_PASSES) {
            let ends =
                distribute_on_threads(items, other, widest, digit(bits - widest, widest), threads);
            return sort_buckets(other, items, &ends, !ends_in_other, threads);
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
            // SAFETY: `next` holds the prefix sums of the counts, which add up to the length of
            // both slices.
            unsafe { distribute(from, to.as_mut_ptr(), &mut next, digit(shift, width)) };
            is_in_other = !is_in_other;
        }
    }
    match (is_in_other, ends_in_other) {
        (false, true) => other.copy_from_slice(items),
        (true, false) => items.copy_from_slice(other),
        _ => {}
    }
}

fn sort_buckets<R: Item>(
    mut items: &mut [R],
    mut other: &mut [R],
    ends: &[usize],
    ends_in_other: bool,
    threads: usize,
) {
    let lengths = [0].iter().chain(ends).zip(ends).map(|(start, end)| end - start);
    let buckets = lengths.filter(|&len| len > 0).map(|len| {
        let cut = items.split_off_mut(..len).zip(other.split_off_mut(..len));
        cut.expect("the buckets add up to the row")
    });
    let finish = |(items, other)| sort_into(items, other, ends_in_other, 1);
    if threads <= 1 {
        return buckets.for_each(finish);
    }
    let buckets: Vec<_> = buckets.map(|bucket| Mutex::new(Some(bucket))).collect();
    threads::parallel_for(buckets.len(), threads, &|tasks| {
        tasks.filter_map(|task| buckets[task].lock().ok()?.take()).for_each(finish);
    });
}

fn count<R>(items: &[R], width: u32, digit: impl Fn(&R) -> usize) -> Vec<usize> {
    let mut counts = vec![0; 1 << width];
    items.iter().for_each(|item| counts[digit(item)] += 1);
    counts
}

/// Copies each item to the next free position for its digit, which `next` holds.
///
/// # Safety
///
/// Those positions of `to` must be writable, and no other thread may use them.
unsafe fn distribute<R: Copy>(
    from: &[R],
    to: *mut R,
    next: &mut [usize],
    digit: impl Fn(&R) -> usize,
) {
    for item in from {
        let place = &mut next[digit(item)];
        // SAFETY: the caller guarantees that the position is writable, and it is used only once.
        unsafe { to.add(*place).write(*item) };
        *place += 1;
    }
}

/// Copies the items in the order of their digits, and returns where each digit ends.
fn distribute_on_threads<R: Copy + Sync>(
    from: &[R],
    to: &mut [R],
    width: u32,
    digit: impl Fn(&R) -> usize + Copy + Sync,
    threads: usize,
) -> Vec<usize> {
    assert_eq!(from.len(), to.len());
    let (mut starts, mut end) =
        (map_chunks(from.len(), threads, &|_, chunk| count(&from[chunk], width, digit)), 0);
    let lay_out = |value: usize| {
        starts.iter_mut().for_each(|of_chunk| {
            let count = std::mem::replace(&mut of_chunk[value], end);
            end += count;
        });
        end
    };
    let (ends, to) = ((0..1 << width).map(lay_out).collect(), &Address(to.as_mut_ptr().cast()));
    // SAFETY: for each digit, each chunk has its own range of `to`, as long as its count.
    map_chunks(from.len(), threads, &|number, chunk| unsafe {
        distribute(&from[chunk], to.0.cast(), &mut starts[number].clone(), digit)
    });
    ends
}
