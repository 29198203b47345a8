//! Plans the launches of the sort kernels in `kernels/ordering/`.
//!
//! Rows that fit in shared memory use a merge sort, and longer rows a least-significant-digit radix
//! sort. If only the start of each sorted row is kept, `select` may have a quicker way.

use std::ops::Range;

use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Rows, Scan, Sort};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, KeyOrder, SortLongPlan, SortShortPlan};
use crate::backend::gpu::codegen::spec::{Ordering, Spec, radix_items};
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Reducer};

pub(super) const DIGITS: usize = THREADS;

impl Rows {
    pub(super) fn spec(&self, kernel: Ordering) -> Spec {
        Spec::Ordering { kernel, word: self.dtype.bits(), is_float: self.key.is_float }
    }

    pub(super) fn order(&self) -> KeyOrder {
        KeyOrder { flip: self.key.flip, infinity: self.key.infinity, nan: self.key.nan }
    }

    /// The elements that each thread of a merge sort takes, if a row fits in shared memory.
    pub(super) fn merge_items(&self) -> Option<usize> {
        let choices = if self.dtype.size() == 8 { &[11][..] } else { &[11, 17] };
        choices.iter().copied().find(|items| self.length <= items * THREADS)
    }
}

/// Sorts rows that fit in shared memory. With `ranks`, the results are the elements at those ranks.
pub(super) fn plan_short(
    &Sort { ref rows, kept, values, indices }: &Sort,
    in_indices: Option<Address>,
    ranks: Option<Address>,
) -> Launches {
    let items = rows.merge_items().expect("the rows are short");
    let team = rows.length.div_ceil(items);
    // A block counts its results in 31 bits, and a row can have more ranks than elements.
    let rows_per_block = (THREADS / team).min((1 << 30) / kept).max(1);
    let plan = SortShortPlan {
        order: rows.order(),
        offset: rows.offset,
        rows: rows.count,
        rows_per_block,
        length: Divisor::new(rows.length),
        team: Divisor::new(team),
        kept: Divisor::new(kept),
    };
    let buffers =
        [writes(values), writes(indices), reads(rows.memory), reads(in_indices), reads(ranks)];
    let launch = Launch::new(0, rows.count.div_ceil(rows_per_block), &buffers, &plan);
    Launches::new(rows.spec(Ordering::SortShort { items }), [launch])
}

/// What the passes of a radix sort order the elements by.
pub(super) enum Digits {
    /// These bytes of the keys, from the least significant.
    Bytes(Range<usize>),
    /// Whether the key is below, at or above that of its row's element in this buffer.
    Threshold(Address),
}

impl dyn Launcher {
    pub(crate) fn run_sort(&'static self, job: &Job<Sort>) -> Result<()> {
        let is_one_order =
            job.rows.count == 1 && job.kept == job.rows.length && job.values.is_none();
        if job.rows.suits_tournament(job.kept) {
            self.run_tournament(job)
        } else if job.rows.suits_threshold(job.kept) {
            self.sort_below_threshold(job)
        } else if is_one_order && job.rows.key.is_random && job.rows.merge_items().is_none() {
            self.sort_random(job)
        } else {
            self.sort_all(job, None)
        }
    }

    /// Sorts whole rows. With `in_indices`, those are moved along in place of the positions. They
    /// must be a dense `i64` for each element.
    pub(super) fn sort_all(
        &'static self,
        job: &Job<Sort>,
        in_indices: Option<Address>,
    ) -> Result<()> {
        if job.rows.merge_items().is_some() {
            // SAFETY: the plan names only the job's buffers, and the rows fit shared memory.
            return self.run(unsafe { Job::new(plan_short(job, in_indices, None)) });
        }
        let bytes = job.rows.key.bits.div_ceil(8).max(1) as usize;
        self.radix_sort(job, in_indices, Digits::Bytes(0..bytes))
    }

    /// Sorts keys that are uniformly random by only as many of their top bytes as it takes to leave
    /// few ties, and then orders those.
    fn sort_random(&'static self, job: &Job<Sort>) -> Result<()> {
        let (rows, size) = (job.rows, job.rows.dtype.size());
        let first = size.saturating_sub(rows.length.ilog2().div_ceil(8) as usize);
        let keys = Buffer::allocate(self, rows.dtype, rows.length)?;
        let indices = Buffer::allocate(self, DType::I64, rows.length)?;
        let roughly =
            Sort { values: Some(keys.memory()), indices: Some(indices.memory()), ..**job };
        let buffers = [writes(job.indices), reads(keys.memory()), reads(indices.memory())];
        let launch =
            Launch::new(2, rows.length.div_ceil(THREADS), &buffers, &long_plan(&rows, first));
        // SAFETY: both scratch buffers are as long as the row, and the sort fills them.
        unsafe {
            self.radix_sort(&Job::new(roughly), None, Digits::Bytes(first..size))?;
            self.run(Job::new(Launches::new(long_spec(&roughly, false, false), [launch])))
        }
    }

    pub(super) fn radix_sort(
        &'static self,
        job: &Job<Sort>,
        in_indices: Option<Address>,
        digits: Digits,
    ) -> Result<()> {
        let rows = &job.rows;
        let (bytes, threshold) = match digits {
            Digits::Bytes(bytes) => (bytes, None),
            Digits::Threshold(threshold) => (0..1, Some(threshold)),
        };
        let spec = long_spec(job, in_indices.is_some(), threshold.is_some());
        let tiles = long_plan(rows, 0).tiles;
        let counters = Layout::row_major(&[rows.count, DIGITS * tiles]);
        let counts = Buffer::allocate(self, DType::U32, counters.numel())?;
        let ends = Buffer::allocate(self, DType::U64, counters.numel())?;
        let program = &counts.view(counters).program();
        let scan = Scan { program, reducer: Reducer::Sum, axis: 1, target: ends.memory() };

        // The passes alternate between two buffers, and the last pass writes the output. The output
        // can serve as one of the two buffers if it holds whole rows.
        let mut spares = Vec::new();
        let mut places = |dtype: DType, output: Option<Address>| -> Result<[Option<Address>; 2]> {
            let mut places = [output.filter(|_| job.kept == rows.length), None];
            for (place, min_passes) in places.iter_mut().zip([3, 2]) {
                if place.is_none() && bytes.len() >= min_passes {
                    let spare = Buffer::allocate(self, dtype, rows.count * rows.length)?;
                    *place = Some(spare.memory());
                    spares.push(spare);
                }
            }
            Ok(places)
        };
        let values = places(rows.dtype, job.values)?;
        let indices = match index_type(job, in_indices.is_some()) {
            Some(dtype) => places(dtype, job.indices)?,
            None => [None; 2],
        };

        let (mut from, mut offset) = ([Some(rows.memory), in_indices], rows.offset);
        for byte in bytes.clone() {
            let left = bytes.end - 1 - byte;
            let (to, kept) = match left {
                0 => ([job.values, job.indices], job.kept),
                left => ([values[left % 2], indices[left % 2]], rows.length),
            };
            let plan = &SortLongPlan { offset, kept, is_last: left == 0, ..long_plan(rows, byte) };
            let blocks = rows.count * tiles;
            let counted = [writes(counts.memory()), reads(from[0]), reads(threshold)];
            let placed = [
                writes(to[0]),
                writes(to[1]),
                reads(from[0]),
                reads(from[1]),
                reads(ends.memory()),
                reads(threshold),
            ];
            // SAFETY: each step reads what the one before it wrote, in scratch that was sized above.
            unsafe {
                self.run(Job::new(Launches::new(
                    spec.clone(),
                    [Launch::new(0, blocks, &counted, plan)],
                )))?;
                self.run_scan(&Job::new(scan), false)?;
                self.run(Job::new(Launches::new(
                    spec.clone(),
                    [Launch::new(1, blocks, &placed, plan)],
                )))?;
            }
            (from, offset) = (to, 0);
        }
        Ok(())
    }
}

/// The type of the indices between the passes of a radix sort. Only the last pass widens them.
fn index_type(sort: &Sort, has_in_indices: bool) -> Option<DType> {
    let is_narrow = !has_in_indices && u32::try_from(sort.rows.length).is_ok();
    sort.indices.map(|_| if is_narrow { DType::U32 } else { DType::U64 })
}

fn long_spec(sort: &Sort, has_in_indices: bool, by_threshold: bool) -> Spec {
    sort.rows.spec(Ordering::SortLong { indices: index_type(sort, has_in_indices), by_threshold })
}

fn long_plan(rows: &Rows, byte: usize) -> SortLongPlan {
    SortLongPlan {
        order: rows.order(),
        offset: rows.offset,
        length: rows.length,
        tiles: rows.length.div_ceil(THREADS * radix_items(rows.dtype)),
        shift: 8 * byte,
        kept: rows.length,
        is_last: true,
    }
}
