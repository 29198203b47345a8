//! Plans the selection of a few elements from each row, without sorting the row.
//!
//! Given ranks are found by radix select. The first few elements of the sorted order are found by a
//! tournament. If more are wanted, radix select finds the last of them, one radix pass collects
//! those up to it, and only they are sorted.

use super::sort::{DIGITS, Digits, plan_short};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, KthElements, Rows, Sort};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{SelectPlan, TournamentPlan};
use crate::backend::gpu::codegen::spec::{Ordering, TOURNAMENT_SLOTS};
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::ir::Address;

/// Radix select gives each block at least `MIN_SPLIT_LEN` elements, and each row at most
/// `MAX_SPLITS` blocks.
const MIN_SPLIT_LEN: usize = 1 << 15;
const MAX_SPLITS: usize = 512;
/// For one pair of ranks in a longer row, radix select is faster than sorting in shared memory.
const MAX_SORTED_LEN: usize = 3300;
/// The bounds on the entries in one group of a tournament. Small groups need many levels, and large
/// ones leave too few threads.
const MIN_GROUP_LEN: usize = 4;
const MAX_GROUP_LEN: usize = 64;

impl Rows {
    /// A tournament spends a block on each row, and its ranking takes about `kept` squared steps.
    pub(super) fn suits_tournament(&self, kept: usize) -> bool {
        kept <= TOURNAMENT_SLOTS / MIN_GROUP_LEN
            && (2 * THREADS).max(kept * kept / 4) <= self.length
            && self.length < u32::MAX as usize
    }

    /// Finding the threshold costs about as much as two passes of the sort that it shortens.
    pub(super) fn suits_threshold(&self, kept: usize) -> bool {
        self.merge_items().is_none() && self.key.bits > 16 && kept <= self.length / 4
    }
}

impl dyn Launcher {
    pub(crate) fn run_kth_elements(&'static self, job: &Job<KthElements>) -> Result<()> {
        let KthElements { ref rows, pairs, ranks, target } = **job;
        if rows.merge_items().is_some()
            && (rows.length <= MAX_SORTED_LEN || pairs > 1)
            && pairs < 1 << 29
        {
            // Sorting a row in shared memory is faster than the several passes of radix select.
            let sorted = Sort { rows: *rows, kept: 2 * pairs, values: Some(target), indices: None };
            // SAFETY: the job's target has one element for each rank, the ranks lie within the
            // rows, and the rows fit in shared memory.
            return self.run(unsafe { Job::new(plan_short(&sorted, None, Some(ranks))) });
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

    pub(super) fn sort_below_threshold(&'static self, job: &Job<Sort>) -> Result<()> {
        let Sort { rows, kept, .. } = **job;
        let ranks = self.filled(Scalar::new(kept as i64 - 1), 2 * rows.count)?;
        let threshold = Buffer::allocate(self, rows.dtype, 2 * rows.count)?;
        let values = Buffer::allocate(self, rows.dtype, rows.count * kept)?;
        let indices = job.indices.map(|_| Buffer::allocate(self, DType::I64, rows.count * kept));
        let indices = indices.transpose()?;
        let (target, indices) = (threshold.memory(), indices.as_ref().map(Buffer::memory));
        let collected = Rows { memory: values.memory(), offset: 0, length: kept, ..rows };
        // SAFETY: each step reads what the one before it wrote, in scratch that was sized above.
        unsafe {
            self.run_kth_elements(&Job::new(KthElements {
                rows,
                pairs: 1,
                ranks: ranks.memory(),
                target,
            }))?;
            let collect = Sort { rows, kept, values: Some(collected.memory), indices };
            self.radix_sort(&Job::new(collect), None, Digits::Threshold(target))?;
            self.sort_all(&Job::new(Sort { rows: collected, ..**job }), indices)
        }
    }

    pub(super) fn run_tournament(&'static self, job: &Job<Sort>) -> Result<()> {
        let Sort { ref rows, kept, values, indices } = **job;
        let group_len = (TOURNAMENT_SLOTS / kept).min(MAX_GROUP_LEN);
        let top_len = (2 * kept).max(MAX_GROUP_LEN);
        let mut scratch = Vec::new();
        let mut allocate = |dtype, len: usize| -> Result<Option<Address>> {
            scratch.push(Buffer::allocate(self, dtype, rows.count * len)?);
            Ok(scratch.last().map(Buffer::memory))
        };
        let (mut up, mut down) = (Vec::new(), Vec::new());
        let (mut level, mut results) = ([Some(rows.memory), None], [indices, values]);
        let (mut length, mut offset) = (rows.length, rows.offset);
        loop {
            let groups = length.div_ceil(group_len).max(top_len);
            let plan = &TournamentPlan {
                order: rows.order(),
                offset,
                rows: rows.count,
                length,
                groups,
                kept,
            };
            let (mut winners, mut best_groups) = ([None; 2], None);
            if length > top_len {
                winners = [allocate(rows.dtype, groups)?, allocate(DType::U32, groups)?];
                best_groups = allocate(DType::I64, kept)?;
                let buffers = [winners.map(writes), level.map(reads)].concat();
                up.push(Launch::new(0, (rows.count * groups).div_ceil(THREADS), &buffers, plan));
            }
            let read = [level[0], level[1], best_groups, winners[0], winners[1]].map(reads);
            down.push(Launch::new(
                1,
                rows.count,
                &[&results.map(writes)[..], &read].concat(),
                plan,
            ));
            if length <= top_len {
                break;
            }
            (level, results, length, offset) = (winners, [best_groups, None], groups, 0);
        }
        up.extend(down.into_iter().rev());
        // SAFETY: each launch reads the job's rows or what an earlier one wrote, in scratch that was
        // sized above. `kept` groups, and the top level, each fit the kernel's slots.
        self.run(unsafe { Job::new(Launches::new(rows.spec(Ordering::Tournament), up)) })
    }
}
