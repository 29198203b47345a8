//! Adds single floats at their places without sorting them, and gets the sums that a sort would give.
//!
//! Sorted entries are summed in chunks of [`Scatter::CHUNK`], as `scatter` describes. All that decides
//! an entry's chunk is its position in the sorted list, and counting the entries of each place gives
//! that. So each place keeps a position and a running sum, and the entries stay where they are.
//!
//! A thread takes a *part* of the target that is small enough for its cache. A part is some whole
//! groups or, if there are too few of those, a region whose entries were dealt out first.

use std::ops::Range;
use std::slice;

use crate::backend::api::indexing::Scatter;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::dtype::Float;
use crate::base::error::Result;

/// Fewer entries than this are not worth a thread.
const WORK_PER_THREAD: usize = 1 << 15;
/// A part has at least this many entries, if its groups are small.
const MIN_PART_LEN: usize = 1 << 11;
/// The positions and sums of this many places fit the L2 cache.
const CACHED_PLACES: usize = 1 << 16;
/// The entries that one thread deals out at a time.
const BLOCK: usize = 1 << 16;
const MAX_REGIONS: usize = 256;

/// Some entries, in their original order.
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
    let (len, first) = (job.values.layout.numel(), job.values.layout.offset());
    // SAFETY: such a job has a `u32` place and a dense value for each entry.
    let all = unsafe {
        let values = slice::from_raw_parts(job.values.memory.0.cast::<T>().add(first), len);
        List { places: slice::from_raw_parts(job.destinations.0.cast(), len), values }
    };
    let (groups, threads) = (len / job.group_len, threads::at_most(len / WORK_PER_THREAD));
    let group_places = job.target_len / groups;
    let (mut places, mut values);
    let parts = if group_places <= CACHED_PLACES && (groups >= threads || threads < 4) {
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
        let wanted = (job.target_len / CACHED_PLACES).max(4 * threads).min(MAX_REGIONS);
        let shift = job.target_len.div_ceil(wanted).next_power_of_two().ilog2();
        deal(all, job.target_len, shift, &mut places, &mut values)
    };

    let widest = parts.iter().map(|part| part.places.len()).max().unwrap_or(0);
    let states =
        (0..threads.min(parts.len())).map(|_| Ok((try_zeros(widest)?, try_zeros(widest)?)));
    let states = std::sync::Mutex::new(states.collect::<Result<Vec<(Vec<u32>, Vec<T>)>>>()?);
    threads::parallel_for(parts.len(), threads, &|tasks| {
        let own = states.lock().ok().and_then(|mut states| states.pop());
        let (mut positions, mut sums) = own.expect("there is one for each thread");
        for part in tasks.map(|task| &parts[task]) {
            let width = part.places.len();
            // SAFETY: only this thread has the part's places, and each chunk ends in one part.
            unsafe { part.add(job, next, &mut positions[..width], &mut sums[..width]) };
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
fn deal<'a, T: Float>(
    all: List<T>,
    target_len: usize,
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
        Part { places: region << shift..target_len.min((region + 1) << shift), start, lists }
    };
    (0..target_len.div_ceil(1 << shift)).map(part).collect()
}

fn count_to_starts(counts: &mut [u32], start: u32) {
    counts.iter_mut().fold(start, |start, count| start + std::mem::replace(count, start));
}

impl<T: Float> Part<'_, T> {
    /// `positions` and `sums` are scratch, with an element for each place.
    ///
    /// # Safety
    ///
    /// As for [`add_unsorted`]. No other thread may use this part of the target.
    unsafe fn add(
        &self,
        job: &Scatter,
        next: Option<&Scatter>,
        positions: &mut [u32],
        sums: &mut [T],
    ) {
        let (first, len) = (self.places.start, job.values.layout.numel());
        positions.fill(0);
        for list in &self.lists {
            list.places.iter().for_each(|&place| positions[place as usize - first] += 1);
        }
        count_to_starts(positions, self.start as u32);
        // Adding -0 changes nothing.
        sums.fill(T::neg_zero());
        for list in &self.lists {
            for (&place, &value) in list.places.iter().zip(list.values) {
                let own = place as usize - first;
                let (taken, sum) = (positions[own] as usize + 1, sums[own] + value);
                (positions[own], sums[own]) = (taken as u32, sum);
                if (taken % Scatter::CHUNK == 0 || taken == len)
                    && let Some(next) = next
                {
                    let chunk = (taken - 1) / Scatter::CHUNK;
                    // SAFETY: `next` has an entry for each chunk.
                    unsafe {
                        next.destinations.0.cast::<u32>().add(chunk).write(place);
                        next.values.memory.0.cast::<T>().add(chunk).write(sum);
                    }
                    sums[own] = T::neg_zero();
                }
            }
        }
        // SAFETY: the target fills its buffer, and these places are this thread's.
        let target =
            unsafe { slice::from_raw_parts_mut(job.target.0.cast::<T>().add(first), sums.len()) };
        target.iter_mut().zip(sums).for_each(|(element, &mut sum)| *element += sum);
    }
}
