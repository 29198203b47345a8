//! Plans the launch of `kernels/ordering/search.c`.

use crate::backend::api::jobs::{Job, Search, Sought};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::SearchPlan;
use crate::backend::gpu::codegen::spec::{Ordering, SEARCH_SAMPLES};
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::error::Result;

/// The bounds on a block's needles. With more, loading the samples costs less for each.
const MIN_PER_BLOCK: usize = 4 * THREADS;
const MAX_PER_BLOCK: usize = 64 * THREADS;
const CACHED_LEN: usize = 1 << 17;

impl dyn Launcher {
    pub(crate) fn run_search(&'static self, job: &Job<Search>) -> Result<()> {
        let Search { sorted, needles, sought, target } = **job;
        let total = needles.count * needles.length;
        let (segment_length, step) = match needles.length >= MIN_PER_BLOCK {
            true => (needles.length, sorted.length.div_ceil(SEARCH_SAMPLES)),
            false => (total, sorted.length + 1),
        };
        let share = total / (16 * self.limits().multiprocessors);
        let per_block = share.clamp(MIN_PER_BLOCK, MAX_PER_BLOCK).next_multiple_of(MIN_PER_BLOCK);
        let plan = SearchPlan {
            order: sorted.order(),
            offset: sorted.offset,
            length: sorted.length,
            step,
            needle_offset: needles.offset,
            needles_per_row: needles.length,
            segment_length,
            blocks_per_segment: segment_length.div_ceil(per_block),
            per_block,
            is_right_side: sought == Sought::LastPlace,
        };
        let outputs =
            if sought == Sought::Presence { [None, Some(target)] } else { [Some(target), None] };
        let buffers = [outputs.map(writes), [sorted.memory, needles.memory].map(reads)].concat();
        let launch =
            Launch::new(0, total / segment_length * plan.blocks_per_segment, &buffers, &plan);
        let spec = sorted.spec(Ordering::Search { is_long: sorted.length > CACHED_LEN });
        // SAFETY: the launch names only the job's buffers, and the kernel stays within the rows and
        // needle counts that the job gave.
        self.run(unsafe { Job::new(Launches::new(spec, [launch])) })
    }
}
