//! Adds floats at their places without sorting them, and gets the sums that a sort would give.
//!
//! Sorted entries are summed in chunks of [`Scatter::CHUNK`], as `scatter` describes. All that decides
//! an entry's chunk is its position in the sorted list, and counting the entries of each place gives
//! that. So each place keeps a position and a running sum, and the entries stay where they are.
//!
//! Here a place is the number of a row of the target, and a single float is a row of width 1.
//!
//! A thread takes a *part* of the target that is small enough for its cache. A part is some whole
//! groups or, if there are too few of those, a region whose entries were dealt out first.

use std::ops::Range;
use std::slice;

use crate::backend::api::indexing::Scatter;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::backend::walk::prefetch;
use crate::base::alloc::{try_vec, try_zeros};
use crate::base::dtype::{Float, Real};
use crate::base::error::Result;
use crate::ir::Address;

/// Fewer values than this are not worth a thread.
const WORK_PER_THREAD: usize = 1 << 15;
/// A part has at least this many entries, if its groups are small.
const MIN_PART_LEN: usize = 1 << 11;
/// This many sums fit the L2 cache, with their positions.
const CACHED_SUMS: usize = 1 << 16;
/// The entries that one thread deals out at a time.
const BLOCK: usize = 1 << 16;
const MAX_REGIONS: usize = 256;
/// How many rows ahead to prefetch.
const LOOKAHEAD: usize = 16;

/// Some entries, in their original order. Each has its value, or for wider rows its own number.
#[derive(Clone, Copy)]
struct List<'a, T> {
    places: &'a [u32],
    values: &'a [T],
}

struct Part<'a, T> {
    places: Range<usize>,
    /// The position of its first entry in the sorted list.
    start: usize,
    lists: Vec<List<'a, T>>,
}

/// Adds the runs that end within a chunk to the target. The last run of each chunk becomes an entry
/// of `next`, if there is one. The target is unchanged if this fails.
///
/// # Safety
///
/// `job` must be a job of `T` that [is unsorted](Scatter::is_sorted), and `next` must have writable space
/// for an entry for each chunk.
pub(super) unsafe fn add_unsorted<T: Float>(job: &Scatter, next: Option<&Scatter>) -> Result<()> {
    let layout = &job.values.layout;
    let (len, width, stride) = (layout.shape()[0], layout.shape()[1], layout.strides()[0]);
    // SAFETY: such a job has dense rows of values, which are adjacent if they are single floats. Only one thread
    // has a part's places, and each chunk ends in one part.
    unsafe {
        let first = Address(job.values.memory.0.add(layout.offset() * size_of::<T>()));
        let row =
            move |entry: u32| { first }.0.cast::<T>().offset(entry as isize * stride).cast_const();
        if width == 1 {
            let values = slice::from_raw_parts(row(0), len);
            return add_entries(job, values, &|part, positions, sums: &mut [T]| {
                part.add(job, next, (1, |value| value), positions, sums)
            });
        }
        let mut numbers = try_vec(len)?;
        numbers.extend(0..len as u32);
        add_entries(job, &numbers, &|part, positions, sums| {
            with_narrow_simd(
                #[inline(always)]
                || part.add(job, next, (width, move |&entry| row(entry)), positions, sums),
            )
        })
    }
}

type AddPart<'a, T, V> = &'a (dyn Fn(&Part<V>, &mut [u32], &mut [T]) + Sync);

/// Divides the entries into parts, and calls `add` on each with its scratch space.
///
/// # Safety
///
/// As for [`add_unsorted`].
unsafe fn add_entries<T: Float, V: Real>(
    job: &Scatter,
    values: &[V],
    add: AddPart<T, V>,
) -> Result<()> {
    let (len, width) = (values.len(), job.values.layout.shape()[1]);
    // SAFETY: such a job has a `u32` place for each entry.
    let places = unsafe { slice::from_raw_parts(job.destinations.0.cast(), len) };
    let all = List { places, values };
    let (groups, threads) = (len / job.group_len, threads::at_most(len * width / WORK_PER_THREAD));
    let rows = job.target_len / width;
    let group_places = rows / groups;
    let (mut places, mut values);
    let parts = if group_places * width <= CACHED_SUMS && (groups >= threads || threads < 4) {
        let step = MIN_PART_LEN.div_ceil(job.group_len);
        let part = |first: usize| {
            let end = groups.min(first + step);
            let entries = first * job.group_len..end * job.group_len;
            let places = first * group_places..end * group_places;
            Part { places, start: entries.start, lists: vec![all.cut(entries)] }
        };
        (0..groups).step_by(step).map(part).collect()
    } else {
        (places, values) = (try_zeros(len)?, try_zeros(len)?);
        let wanted = (job.target_len / CACHED_SUMS).max(4 * threads).min(MAX_REGIONS);
        let shift = rows.div_ceil(wanted).next_power_of_two().ilog2();
        deal(all, rows, shift, &mut places, &mut values)
    };

    let widest = parts.iter().map(|part| part.places.len()).max().unwrap_or(0);
    let states =
        (0..threads.min(parts.len())).map(|_| Ok((try_zeros(widest)?, try_zeros(widest * width)?)));
    let states = std::sync::Mutex::new(states.collect::<Result<Vec<(Vec<u32>, Vec<T>)>>>()?);
    threads::parallel_for(parts.len(), threads, &|tasks| {
        let own = states.lock().ok().and_then(|mut states| states.pop());
        let (mut positions, mut sums) = own.expect("there is one for each thread");
        for part in tasks.map(|task| &parts[task]) {
            let count = part.places.len();
            add(part, &mut positions[..count], &mut sums[..count * width]);
        }
    });
    Ok(())
}

impl<T> List<'_, T> {
    fn cut(&self, range: Range<usize>) -> Self {
        Self { places: &self.places[range.clone()], values: &self.values[range] }
    }
}

/// Copies each block of entries to `places` and `values`, ordered by their regions of `1 << shift` places.
fn deal<'a, T: Real>(
    all: List<T>,
    rows: usize,
    shift: u32,
    places: &'a mut [u32],
    values: &'a mut [T],
) -> Vec<Part<'a, T>> {
    let blocks = places.chunks_mut(BLOCK).zip(values.chunks_mut(BLOCK)).enumerate().collect();
    let dealt = threads::map(blocks, |(number, (places, values))| {
        let own = all.cut(number * BLOCK..number * BLOCK + places.len());
        let region = |place: u32| (place as usize >> shift) % MAX_REGIONS;
        let mut ends = [0_u32; MAX_REGIONS];
        own.places.iter().for_each(|&place| ends[region(place)] += 1);
        count_to_starts(&mut ends, 0);
        for (&place, &value) in own.places.iter().zip(own.values) {
            let at = &mut ends[region(place)];
            (places[*at as usize], values[*at as usize]) = (place, value);
            *at += 1;
        }
        (List { places, values }, ends)
    });
    let mut end = 0;
    let part = |region: usize| {
        let cut = |(block, ends): &(List<'a, T>, [u32; MAX_REGIONS])| {
            let first = region.checked_sub(1).map_or(0, |before| ends[before]);
            block.cut(first as usize..ends[region] as usize)
        };
        let (start, lists) = (end, dealt.iter().map(cut).collect::<Vec<_>>());
        end += lists.iter().map(|list| list.places.len()).sum::<usize>();
        Part { places: region << shift..rows.min((region + 1) << shift), start, lists }
    };
    (0..rows.div_ceil(1 << shift)).map(part).collect()
}

fn count_to_starts(counts: &mut [u32], start: u32) {
    counts.iter_mut().fold(start, |start, count| start + std::mem::replace(count, start));
}

impl<V> Part<'_, V> {
    /// `row` finds the `width` values of an entry. `positions` and `sums` are scratch, with an element and a row
    /// for each place.
    ///
    /// # Safety
    ///
    /// As for [`add_unsorted`]. No other thread may use this part of the target.
    #[inline(always)]
    unsafe fn add<T: Float>(
        &self,
        job: &Scatter,
        next: Option<&Scatter>,
        (width, row): (usize, impl Fn(&V) -> *const T),
        positions: &mut [u32],
        sums: &mut [T],
    ) {
        let (first, len) = (self.places.start, job.values.layout.shape()[0]);
        positions.fill(0);
        for list in &self.lists {
            list.places.iter().for_each(|&place| positions[place as usize - first] += 1);
        }
        count_to_starts(positions, self.start as u32);
        // Adding -0 changes nothing.
        sums.fill(T::neg_zero());
        // Rows that were dealt out lie far apart.
        let prefetches = width > 1 && self.lists.len() > 1;
        for list in &self.lists {
            for (at, (&place, value)) in list.places.iter().zip(list.values).enumerate() {
                if let Some(ahead) = list.values.get(at + LOOKAHEAD).filter(|_| prefetches) {
                    prefetch(row(ahead).cast(), width * size_of::<T>());
                }
                let own = place as usize - first;
                let (taken, sums) =
                    (positions[own] as usize + 1, &mut sums[own * width..][..width]);
                positions[own] = taken as u32;
                // SAFETY: `row` gives the address of this many values.
                let values = unsafe { slice::from_raw_parts(row(value), width) };
                sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
                if (taken % Scatter::CHUNK == 0 || taken == len)
                    && let Some(next) = next
                {
                    let chunk = (taken - 1) / Scatter::CHUNK;
                    // SAFETY: `next` has an entry for each chunk.
                    unsafe {
                        next.destinations.0.cast::<u32>().add(chunk).write(place * width as u32);
                        let open = next.values.memory.0.cast::<T>().add(chunk * width);
                        open.copy_from_nonoverlapping(sums.as_ptr(), width);
                    }
                    sums.fill(T::neg_zero());
                }
            }
        }
        // SAFETY: the target fills its buffer, and these places are this thread's.
        let target = unsafe {
            slice::from_raw_parts_mut(job.target.0.cast::<T>().add(first * width), sums.len())
        };
        target.iter_mut().zip(sums).for_each(|(element, &mut sum)| *element += sum);
    }
}
