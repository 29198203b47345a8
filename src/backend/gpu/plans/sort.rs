//! Plans the launches of the sort, selection and search kernels in `kernels/ordering/`.
//!
//! Rows that fit in shared memory use a bitonic sort. Longer rows use a least-significant-digit
//! radix sort, or radix select when only some ranks are wanted.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, KthElements, Rows, Scan, Search, Sort};
use crate::backend::gpu::codegen::parameters::{
    KeyOrder, SearchPlan, SelectPlan, SortLongPlan, SortShortPlan,
};
use crate::backend::gpu::codegen::spec::{Ordering, SORT_SLOTS, Spec, radix_items};
use crate::backend::gpu::driver::{Driver, reads, writes};
use crate::backend::gpu::launch::{Launch, Launches};
use crate::backend::gpu::{Gpu, THREADS};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Reducer};

const DIGITS: usize = THREADS;
/// Radix select gives each block at least `MIN_SPLIT_LEN` elements, and each row at most
/// `MAX_SPLITS` blocks.
const MIN_SPLIT_LEN: usize = 1 << 15;
const MAX_SPLITS: usize = 512;

impl Rows {
    fn spec(&self, kernel: Ordering) -> Spec {
        Spec::Ordering { kernel, word: self.dtype.bits(), is_float: self.key.is_float }
    }

    fn order(&self) -> KeyOrder {
        KeyOrder { flip: self.key.flip, infinity: self.key.infinity, nan: self.key.nan }
    }
}

/// Sorts rows in shared memory. With `ranks`, the results are the elements at those ranks.
fn plan_short(
    &Sort { ref rows, kept, values, indices }: &Sort,
    ranks: Option<Address>,
) -> Launches {
    let (Rows { offset, count, length, .. }, slot_bits) =
        (*rows, rows.length.next_power_of_two().ilog2());
    let plan = SortShortPlan { order: rows.order(), offset, rows: count, length, slot_bits, kept };
    let buffers = [writes(values), writes(indices), reads(rows.memory), reads(ranks)];
    let launch = Launch::new(0, count.div_ceil(SORT_SLOTS >> slot_bits), &buffers, &plan);
    Launches::new(rows.spec(Ordering::SortShort), [launch])
}

impl<D: Driver> Gpu<D> {
    pub(crate) fn run_sort(&'static self, sorted: &Job<Sort>) -> Result<()> {
        let rows = &sorted.rows;
        if rows.length <= SORT_SLOTS {
            // SAFETY: the plan names only the job's buffers, and the rows fit shared memory.
            return self.run(unsafe { Job::new(plan_short(sorted, None)) });
        }
        let passes = rows.key.bits.div_ceil(8).max(1) as usize;
        let tiles = rows.length.div_ceil(THREADS * radix_items(rows.dtype));
        let counters = Layout::row_major(&[rows.count, DIGITS * tiles]);
        let counts = Buffer::allocate(self, DType::U32, counters.numel())?;
        let ends = Buffer::allocate(self, DType::U64, counters.numel())?;
        let program = &counts.view(counters).program();
        let scan = Scan { program, reducer: Reducer::Sum, axis: 1, target: ends.memory() };

        // The passes alternate between two buffers, and the last pass writes the output. The output
        // can serve as one of the two buffers if it holds whole rows.
        let mut spares = Vec::new();
        let mut places = |dtype: DType, output: Option<Address>| -> Result<[Option<Address>; 2]> {
            let mut places = [output.filter(|_| sorted.kept == rows.length), None];
            for (place, min_passes) in places.iter_mut().zip([3, 2]) {
                if place.is_none() && passes >= min_passes {
                    let spare = Buffer::allocate(self, dtype, rows.count * rows.length)?;
                    *place = Some(spare.memory());
                    spares.push(spare);
                }
            }
            Ok(places)
        };
        let values = places(rows.dtype, sorted.values)?;
        let with_indices = sorted.indices.is_some();
        let indices = if with_indices { places(DType::I64, sorted.indices)? } else { [None; 2] };

        let spec = rows.spec(Ordering::SortLong { with_indices });
        let (mut from, mut offset) = ([Some(rows.memory), None], rows.offset);
        for pass in 0..passes {
            let (to, kept) = match passes - 1 - pass {
                0 => ([sorted.values, sorted.indices], sorted.kept),
                left => ([values[left % 2], indices[left % 2]], rows.length),
            };
            let plan = &SortLongPlan {
                order: rows.order(),
                offset,
                length: rows.length,
                tiles,
                shift: 8 * pass,
                kept,
            };
            let blocks = rows.count * tiles;
            let count = Launch::new(0, blocks, &[writes(counts.memory()), reads(from[0])], plan);
            let buffers = [
                writes(to[0]),
                writes(to[1]),
                reads(from[0]),
                reads(from[1]),
                reads(ends.memory()),
            ];
            let place = Launch::new(1, blocks, &buffers, plan);
            // SAFETY: each step reads what the one before it wrote, in scratch that was sized above.
            unsafe {
                self.run(Job::new(Launches::new(spec.clone(), [count])))?;
                self.run_scan(&Job::new(scan), false)?;
                self.run(Job::new(Launches::new(spec.clone(), [place])))?;
            }
            (from, offset) = (to, 0);
        }
        Ok(())
    }

    pub(crate) fn run_kth_elements(&'static self, job: &Job<KthElements>) -> Result<()> {
        let KthElements { ref rows, pairs, ranks, target } = **job;
        if rows.length <= SORT_SLOTS {
            // Sorting a row in shared memory is faster than the several passes of radix select.
            let sorted = Sort { rows: *rows, kept: 2 * pairs, values: Some(target), indices: None };
            // SAFETY: the job's target has one element for each rank, the ranks lie within the
            // rows, and the rows fit in shared memory.
            return self.run(unsafe { Job::new(plan_short(&sorted, Some(ranks))) });
        }
        let split_length =
            rows.length.div_ceil(MAX_SPLITS).max(MIN_SPLIT_LEN).next_multiple_of(THREADS);
        let (splits, searched) = (rows.length.div_ceil(split_length), 2 * pairs * rows.count);
        let counts = Buffer::allocate(self, DType::U32, searched * splits * DIGITS)?;
        let searches = Buffer::allocate(self, DType::U64, 2 * searched)?;
        let (counts, searches) = (counts.memory(), searches.memory());
        let counted = [writes(counts), reads(rows.memory), reads(searches)];
        let chosen = [writes(target), writes(searches), reads(counts), reads(ranks)];
        let launches = (0..rows.dtype.size()).rev().flat_map(|byte| {
            let plan = &SelectPlan {
                order: rows.order(),
                offset: rows.offset,
                length: rows.length,
                pairs,
                splits,
                split_length,
                shift: 8 * byte,
            };
            [
                Launch::new(0, searched / 2 * splits, &counted, plan),
                Launch::new(1, searched, &chosen, plan),
            ]
        });
        // SAFETY: the launches name the job's buffers, and scratch that was sized above.
        self.run(unsafe { Job::new(Launches::new(rows.spec(Ordering::Select), launches)) })
    }

    pub(crate) fn run_search(&'static self, job: &Job<Search>) -> Result<()> {
        let Search { sorted, needles, is_right_side, target } = **job;
        let plan = SearchPlan {
            order: sorted.order(),
            offset: sorted.offset,
            length: sorted.length,
            needle_offset: needles.offset,
            needles: needles.count * needles.length,
            needles_per_row: needles.length,
            is_right_side,
        };
        let buffers = [writes(target), reads(sorted.memory), reads(needles.memory)];
        let launch = Launch::new(0, plan.needles.div_ceil(THREADS), &buffers, &plan);
        // SAFETY: the launch names only the job's buffers, and the kernel stays within the rows and
        // needle counts that the job gave.
        self.run(unsafe { Job::new(Launches::new(sorted.spec(Ordering::Search), [launch])) })
    }
}
