//! Writes or adds values at given storage positions. The GPU versions are `put.c` and
//! `scatter.c` in `kernels/indexing/`.
//!
//! To write, or to add integers, each thread owns some groups of entries or a range of the target, and takes its entries in
//! order, so entries with the same position need not be adjacent.
//!
//! To add floats, each *run* of adjacent entries with the same position is summed within chunks of
//! [`Scatter::CHUNK`] entries. The last run of a chunk may continue in the next chunk, so its sum
//! is left *open*. The open sums are then added in the same way, until none is left. A GPU groups
//! its sums likewise, and so gets the same bits. `accumulate` does the first round for entries that
//! are not sorted.

use std::ops::Range;
use std::slice;

use super::accumulate::add_unsorted;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::indexing::Scatter;
use crate::backend::api::jobs::Job;
use crate::backend::cpu::interpreter::loops::with_word;
use crate::backend::{cpu, threads};
use crate::base::dtype::{DType, Float, with_item, with_types};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Address;

/// Fewer elements than this are not worth a thread.
const WORK_PER_THREAD: usize = 1 << 16;
/// The entries that one thread deals out at a time.
const BLOCK: usize = 1 << 14;
/// The entries that are dealt out before any is written. Their places and values stay in the cache.
const ROUND: usize = 1 << 20;
/// The columns whose sums are kept at once.
const STRIP: usize = 256;

pub(crate) fn run(job: &Job<Scatter>) -> Result<()> {
    let dtype = job.values.dtype;
    match (job.adds, dtype.is_float()) {
        (false, _) => with_item!(dtype.size(), W => in_order(job, |_, value: W| value)),
        (true, false) => with_word!(dtype, W => in_order(job, W::wrapping_add)),
        (true, true) => with_types!(dtype, T => add_floats::<T>(job)?; F32 f32, F64 f64),
    }
    Ok(())
}

/// A job's lists as slices.
struct Entries<'a> {
    job: &'a Job<Scatter>,
    /// The places are in one of these, and the other is empty.
    places: (&'a [u32], &'a [u64]),
    order: Option<&'a [i64]>,
    columns: &'a [i64],
    /// Whether the columns are adjacent, both in the values and in the target.
    is_dense: bool,
    strides: [isize; 2],
}

impl<'a> Entries<'a> {
    fn of(job: &'a Job<Scatter>) -> Self {
        let (shape, strides) = (job.values.layout.shape(), job.values.layout.strides());
        // SAFETY: the job has an element for each entry in `destinations` and `order`, and for each
        // column in `columns`.
        unsafe {
            let list = |memory: Address, len| slice::from_raw_parts(memory.0.cast::<i64>(), len);
            let columns = job.columns.map_or(&[0][..], |columns| list(columns, shape[1]));
            Self {
                job,
                places: match Scatter::place_type(job.target_len) {
                    DType::U32 => (slice::from_raw_parts(job.destinations.0.cast(), shape[0]), &[]),
                    _ => (&[], slice::from_raw_parts(job.destinations.0.cast(), shape[0])),
                },
                order: job.order.map(|order| list(order, shape[0])),
                columns,
                is_dense: strides[1] == 1 && columns.iter().copied().eq(0..shape[1] as i64),
                strides: [strides[0], strides[1]],
            }
        }
    }

    fn len(&self) -> usize {
        self.places.0.len() + self.places.1.len()
    }

    fn threads(&self) -> usize {
        self.len() * self.columns.len() / WORK_PER_THREAD
    }

    #[inline(always)]
    fn place(&self, entry: usize) -> usize {
        self.places
            .0
            .get(entry)
            .map_or_else(|| self.places.1[entry] as usize, |&place| place as usize)
    }

    /// The address of an entry's value in one column.
    #[inline(always)]
    fn value<T>(&self, entry: usize, column: usize) -> *const T {
        let row = self.order.map_or(entry as isize, |order| order[entry] as isize);
        let first =
            self.job.values.memory.0.cast::<T>().wrapping_add(self.job.values.layout.offset());
        first.wrapping_offset(row * self.strides[0] + column as isize * self.strides[1])
    }

    #[inline(always)]
    fn target<T>(&self, place: usize, column: usize) -> *mut T {
        self.job
            .target
            .0
            .cast::<T>()
            .wrapping_add(place)
            .wrapping_offset(self.columns[column] as isize)
    }

    /// Deals the entries of a block among the owners of the target's regions of `1 << shift` elements.
    /// Each owner gets their distances from the block's start, in order.
    fn deal(&self, block: Range<usize>, shift: u32) -> Vec<Vec<u16>> {
        let owners = self.job.target_len.div_ceil(1 << shift);
        let mut hands: Vec<_> =
            (0..owners).map(|_| Vec::with_capacity(2 * block.len() / owners)).collect();
        block.zip(0..).for_each(|(entry, at)| hands[self.place(entry) >> shift].push(at));
        hands
    }

    /// Calls `write` with a first entry and some distances from it, until every entry has had its
    /// turn. Those with the same place come in order, and on one thread.
    fn in_turns(&self, write: &(dyn Fn(usize, &[u16]) + Sync)) {
        let (len, group_len, width) = (self.len(), self.job.group_len, self.columns.len());
        let threads = threads::at_most(self.threads());
        let block = |first: usize, end: usize| first..end.min(first + BLOCK);
        // Dealing out single elements only pays among several threads whose writes would miss the cache.
        let is_quick = width == 1 && (threads < 4 || self.job.target_len < WORK_PER_THREAD);
        if threads == 1 || len / group_len >= 4 || is_quick {
            let task_len = WORK_PER_THREAD.div_ceil(width).next_multiple_of(group_len);
            let all: Vec<u16> = (0..BLOCK.min(len) as u16).collect();
            return threads::for_ranges(len, task_len, threads, &|own| {
                own.clone()
                    .step_by(BLOCK)
                    .for_each(|first| write(first, &all[..block(first, own.end).len()]));
            });
        }
        let shift = (self.job.target_len / threads).max(2).ilog2() - 1;
        for round in (0..len).step_by(ROUND) {
            let firsts: Vec<usize> = (round..len.min(round + ROUND)).step_by(BLOCK).collect();
            let dealt = threads::map(firsts, |first| (first, self.deal(block(first, len), shift)));
            threads::parallel_for(dealt[0].1.len(), threads, &|owners| {
                for owner in owners {
                    dealt.iter().for_each(|(first, hands)| write(*first, &hands[owner]));
                }
            });
        }
    }
}

/// Replaces each target element with `merge(old, value)`, for the entries in their order.
fn in_order<W: Copy>(job: &Job<Scatter>, merge: impl Fn(W, W) -> W + Sync) {
    assert!(size_of::<W>() == job.values.dtype.size() && job.order.is_none());
    let entries = &Entries::of(job);
    entries.in_turns(&|first, distances| {
        let (target, values) = (entries.target::<W>(0, 0), entries.value::<W>(first, 0));
        let (width, stride) = (entries.columns.len(), entries.strides[0]);
        // SAFETY: the job keeps the values and the target's elements within their buffers. Different
        // places share no element, and only this thread has these places.
        unsafe {
            let set = |to: *mut W, from: *const W| *to = merge(*to, *from);
            if let (1, Some(places)) =
                (width, entries.places.0.get(first..).filter(|rest| !rest.is_empty()))
            {
                for at in distances.iter().map(|&at| usize::from(at)) {
                    set(target.add(places[at] as usize), values.offset(at as isize * stride));
                }
                return;
            }
            for entry in distances.iter().map(|&at| first + usize::from(at)) {
                let place = entries.place(entry);
                if entries.is_dense {
                    let (to, from) = (entries.target::<W>(place, 0), entries.value::<W>(entry, 0));
                    (0..width).for_each(|column| set(to.add(column), from.add(column)));
                } else {
                    (0..width).for_each(|column| {
                        set(entries.target(place, column), entries.value(entry, column))
                    });
                }
            }
        }
    });
}

fn add_floats<T: Float>(job: &Job<Scatter>) -> Result<()> {
    assert_eq!(T::DTYPE, job.values.dtype);
    let (chunks, width) =
        (job.values.layout.shape()[0].div_ceil(Scatter::CHUNK), job.values.layout.shape()[1]);
    // Everything is allocated first, so that running out of memory leaves the target as it was.
    let (mut levels, mut open, mut count) = (vec![Scatter::clone(job)], Vec::new(), chunks);
    while count > 1 {
        let places = Buffer::allocate(cpu::backend(), Scatter::place_type(job.target_len), count)?;
        let sums = Buffer::allocate(cpu::backend(), T::DTYPE, count * width)?;
        let values = sums.view(Layout::row_major(&[count, width]));
        levels.push(Scatter {
            destinations: places.memory(),
            values,
            order: None,
            is_sorted: true,
            ..**job
        });
        open.push((places, sums));
        count = count.div_ceil(Scatter::CHUNK);
    }
    for (number, level) in levels.iter().enumerate() {
        // SAFETY: the first level is the job. Each further one reads the sums that the level before
        // has left open, in buffers that `open` keeps alive.
        unsafe {
            match level.is_sorted {
                true => add_runs::<T>(&Job::new(level.clone()), levels.get(number + 1)),
                false => add_unsorted::<T>(level, levels.get(number + 1))?,
            }
        }
    }
    Ok(())
}

/// Adds the runs that end within a chunk to the target. The last run of each chunk becomes an entry
/// of `next`, if there is one.
///
/// # Safety
///
/// `next` must have writable space for an entry of dense values for each chunk.
unsafe fn add_runs<T: Float>(job: &Job<Scatter>, next: Option<&Scatter>) {
    let entries = &Entries::of(job);
    let (len, width) = (entries.len(), entries.columns.len());
    // An entry's place is rarely in the cache, so it costs as much as several further columns.
    let task_len = (WORK_PER_THREAD / 2).div_ceil(width + 8).next_multiple_of(Scatter::CHUNK);
    let tasks = len.div_ceil(task_len);
    threads::parallel_for(tasks, tasks / 2, &|tasks| {
        let mut sums = [T::zero(); STRIP];
        for (first, left) in tasks
            .flat_map(|task| (0..width).step_by(STRIP).map(move |left| (task * task_len, left)))
        {
            let (sums, mut starts_run) = (&mut sums[..STRIP.min(width - left)], true);
            for entry in first..len.min(first + task_len) {
                let (place, from) = (entries.place(entry), entries.value::<T>(entry, left));
                // The values are read in an order that the processor cannot foresee.
                let ahead = entries.value::<T>((entry + 16).min(len - 1), left);
                crate::backend::walk::prefetch(ahead.cast(), size_of_val(sums));
                // SAFETY: the job keeps the values and the target's elements within their buffers.
                // A place's run ends in only one chunk, and each chunk has its own entry of `next`.
                unsafe {
                    let mut push = |step: isize| {
                        for (column, sum) in (0..).zip(&mut *sums) {
                            let value = *from.offset(column * step);
                            *sum = if starts_run { value } else { *sum + value };
                        }
                    };
                    // A constant step lets the loop vectorise.
                    if entries.strides[1] == 1 {
                        push(1)
                    } else {
                        push(entries.strides[1])
                    }
                    let ends_chunk = (entry + 1) % Scatter::CHUNK == 0 || entry + 1 == len;
                    starts_run = ends_chunk || entries.place(entry + 1) != place;
                    if let Some(next) = next.filter(|_| ends_chunk) {
                        let chunk = entry / Scatter::CHUNK;
                        match entries.places.0.is_empty() {
                            true => {
                                next.destinations.0.cast::<u64>().add(chunk).write(place as u64)
                            }
                            false => {
                                next.destinations.0.cast::<u32>().add(chunk).write(place as u32)
                            }
                        }
                        let to = next.values.memory.0.cast::<T>().add(chunk * width + left);
                        to.copy_from_nonoverlapping(sums.as_ptr(), sums.len());
                    } else if starts_run {
                        (left..)
                            .zip(&*sums)
                            .for_each(|(column, &sum)| *entries.target::<T>(place, column) += sum);
                    }
                }
            }
        }
    });
}
