//! The launches of the kernels that sort, select and search.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{KthElements, Rows, Scan, Sorted};
use crate::backend::gpu::codegen::spec::{Ordering, Spec};
use crate::backend::gpu::driver::{Driver, Words, reads, writes};
use crate::backend::gpu::launch::Launch;
use crate::backend::gpu::{Gpu, THREADS};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Reducer};

/// The longest row that is sorted in shared memory.
pub(crate) const SLOTS: usize = 2048;
const DIGITS: usize = THREADS;
/// A selection gives a block at least this much of a row, and a row at most this many blocks.
const MIN_SPLIT_LEN: usize = 1 << 15;
const MAX_SPLITS: usize = 512;

/// The elements that a thread of a radix pass holds, so that a tile fits 32 KiB of shared memory.
pub(crate) fn items_of(word: DType) -> usize {
    if word.size() == 8 { 8 } else { 16 }
}

impl Rows {
    fn spec(&self, kernel: Ordering) -> Spec {
        Spec::Ordering { kernel, word: self.dtype.bits(), is_float: self.key.is_float }
    }

    /// A `Plan` of these kernels, which all start with the `SortKey`.
    fn plan<const N: usize>(&self, sizes: [usize; N]) -> Words {
        let key = [self.key.flip, self.key.infinity, self.key.nan];
        key.into_iter().chain(sizes.map(|size| size as u64)).collect()
    }
}

impl<D: Driver> Gpu<D> {
    /// # Safety
    ///
    /// As for `Backend::sort` and `Backend::kth_elements`.
    unsafe fn sort_short(
        &'static self,
        rows: &Rows,
        sorted: &Sorted,
        ranks: Option<Address>,
    ) -> Result<()> {
        let slot_bits = rows.length.next_power_of_two().ilog2() as usize;
        let plan = rows.plan([rows.offset, rows.count, rows.length, slot_bits, sorted.kept]);
        let buffers =
            [writes(sorted.values), writes(sorted.indices), reads(rows.memory), reads(ranks)];
        let launch = Launch::new(0, rows.count.div_ceil(SLOTS >> slot_bits), &buffers, plan);
        // SAFETY: the caller's promise.
        unsafe { self.run(rows.spec(Ordering::SortShort), [launch]) }
    }

    /// # Safety
    ///
    /// As for `Backend::sort`.
    pub(crate) unsafe fn run_sort(&'static self, rows: &Rows, sorted: &Sorted) -> Result<()> {
        if rows.length <= SLOTS {
            // SAFETY: the caller's promise.
            return unsafe { self.sort_short(rows, sorted, None) };
        }
        let passes = rows.key.bits.div_ceil(8).max(1) as usize;
        let tiles = rows.length.div_ceil(THREADS * items_of(rows.dtype));
        let counters = Layout::row_major(&[rows.count, DIGITS * tiles]);
        let counts = Buffer::allocate(self, DType::U32, counters.numel())?;
        let ends = Buffer::allocate(self, DType::U64, counters.numel())?;
        let scan = Scan { reducer: Reducer::Sum, axis: 1, target: ends.memory() };

        // Passes write to two places in turn. The last one's is the output, which others use if it has room.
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
            let plan = rows.plan([offset, rows.length, tiles, 8 * pass, kept]);
            let blocks = rows.count * tiles;
            let count =
                Launch::new(0, blocks, &[writes(counts.memory()), reads(from[0])], plan.clone());
            let buffers = [
                writes(to[0]),
                writes(to[1]),
                reads(from[0]),
                reads(from[1]),
                reads(ends.memory()),
            ];
            // SAFETY: the caller's promise. The scratch is freed after the launches.
            unsafe {
                self.run(spec.clone(), [count])?;
                self.run_scan(&counts.view(counters.clone()).program(), &scan, false)?;
                self.run(spec.clone(), [Launch::new(1, blocks, &buffers, plan)])?;
            }
            (from, offset) = (to, 0);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `Backend::kth_elements`.
    pub(crate) unsafe fn run_kth_elements(
        &'static self,
        rows: &Rows,
        kth: &KthElements,
    ) -> Result<()> {
        let KthElements { pairs, ranks, target } = *kth;
        if rows.length <= SLOTS {
            // A row in shared memory is sorted in less time than four passes over it take.
            let sorted = Sorted { kept: 2 * pairs, values: Some(target), indices: None };
            // SAFETY: the caller's promise.
            return unsafe { self.sort_short(rows, &sorted, Some(ranks)) };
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
            let plan = rows.plan([rows.offset, rows.length, pairs, splits, split_length, 8 * byte]);
            [
                Launch::new(0, searched / 2 * splits, &counted, plan.clone()),
                Launch::new(1, searched, &chosen, plan),
            ]
        });
        // SAFETY: the caller's promise. The scratch is freed after the launches.
        unsafe { self.run(rows.spec(Ordering::Select), Vec::from_iter(launches)) }
    }
}

pub(crate) fn plan_search(
    sorted: &Rows,
    needles: &Rows,
    is_after_equals: bool,
    target: Address,
) -> (Spec, Launch) {
    let len = needles.count * needles.length;
    let sizes =
        [sorted.offset, sorted.length, needles.offset, len, needles.length, is_after_equals.into()];
    let buffers = [writes(target), reads(sorted.memory), reads(needles.memory)];
    (
        sorted.spec(Ordering::Search),
        Launch::new(0, len.div_ceil(THREADS), &buffers, sorted.plan(sizes)),
    )
}
