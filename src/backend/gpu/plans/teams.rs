//! Divides a reduction's elements among lanes, threads and blocks.
//!
//! This division fixes the order of additions. It depends on the `Grouping`, but never on the program
//! or on timing, so a sum is repeatable, and fusion changes no bit of it.
//!
//! A row that is short enough for a row program is divided by its length alone. The order for a longer
//! one also depends on the GPU, through its number of multiprocessors, so two GPU models can round the
//! same sum differently.

use super::operands::PACK_BYTES;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::WARP;
use crate::ir::Grouping;

const MAX_LANES: usize = 8;
/// The lane count and the gap to use when the lanes cannot be one pack. With lanes a warp apart,
/// each load of a warp is still coalesced.
const LANES_WITH_GAPS: [usize; 2] = [4, WARP];
/// With fewer outputs than this, too many of the lanes with gaps would be idle.
const MIN_OUTPUTS_FOR_GAPS: usize = 1 << 12;
/// A thread has at least this many steps, since that many loads are in flight together.
pub(super) const MIN_STEPS: usize = 4;
/// A thread takes about this many steps for each time that it merges with its team.
const STEPS_PER_MERGE: usize = 32;
/// The most elements that a lane accumulates sequentially. The limit keeps sums accurate.
const MAX_STEPS: usize = 64;
/// How many elements of a short row one thread takes, while the team can still grow.
const SHARE_OF_ROW: usize = 16;
/// How much of a row one thread can keep in registers, for each value.
const MAX_BYTES_PER_THREAD: usize = 256;
const CACHE_LINE_BYTES: usize = 128;
/// With this many blocks, little of the GPU is idle while the last blocks finish.
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

/// The division of one reduction. A team of threads shares the steps of one output, or of `lanes`
/// neighbouring outputs.
pub(super) struct Teams {
    /// Whether the reduced axes are the innermost ones.
    pub along_columns: bool,
    pub lanes: usize,
    pub lane_gap: usize,
    /// The number of steps per output. A step is one row, or one run of `lanes` columns.
    pub steps: usize,
    /// The number of threads in a team.
    pub size: usize,
    /// How many members of a larger team each thread stands for, one after another.
    pub ways: usize,
    /// How many blocks cover all outputs once.
    pub groups: usize,
    pub steps_per_split: usize,
}

pub(super) fn team_for(steps: usize, steps_per_thread: usize, limit: usize) -> usize {
    steps.div_ceil(steps_per_thread).next_power_of_two().min(limit)
}

/// The longest dense row that a team can keep in registers.
pub(super) fn max_row_len(grouping: &Grouping) -> usize {
    THREADS * MAX_BYTES_PER_THREAD / grouping.element_bytes.max(4)
}

/// Whether a row program takes these rows. Its kernel depends on their length, so it does not take
/// what is likely a batch: the first axis of a small tensor.
pub(crate) fn is_short(grouping: &Grouping) -> bool {
    match grouping.extents() {
        [_, count, 1] => (2..=max_row_len(grouping)).contains(&count),
        [outer, count, inner] => {
            (2..=4 * SHARE_OF_ROW).contains(&count) && (outer > 1 || inner >= 1 << 14)
        }
    }
}

/// Returns the number of lanes per thread, and the gap between them. If rows are not a whole number
/// of packs, it is faster for adjacent threads to read single elements.
fn lanes_for(grouping: &Grouping, pack: usize) -> [usize; 2] {
    let [outer, count, inner] = grouping.extents();
    let is_ragged = if inner == 1 { outer > 1 && count % pack != 0 } else { inner % pack != 0 };
    if !is_ragged && !grouping.is_strided {
        [pack, 1]
    } else if inner > 1 && outer * inner >= MIN_OUTPUTS_FOR_GAPS && grouping.element_bytes < 8 {
        // Single loads of 8 bytes are wide enough, so those would only gain more states to merge.
        LANES_WITH_GAPS
    } else {
        [1, 1]
    }
}

/// Returns the lanes and the team's size for a row that [`is_short`].
///
/// Lanes and threads are merged as one tree, so only their product decides the order. If the loads
/// `are_narrow`, a thread can therefore take twice the lanes in a team of half the size.
pub(crate) fn divide_row(grouping: &Grouping, are_narrow: bool) -> [usize; 2] {
    let [outer, count, inner] = grouping.extents();
    let [lanes, _] = lanes_for(grouping, PACK_BYTES / grouping.element_bytes.max(4));
    if inner > 1 {
        return [1, team_for(count, SHARE_OF_ROW, THREADS)];
    }
    let size = match lanes {
        // One kernel serves a single row of any length.
        _ if outer == 1 => THREADS,
        // A few more threads coalesce the loads of a very short row.
        1 => team_for(count, 3 * SHARE_OF_ROW / 2, THREADS).max(team_for(count, 8, 8)),
        _ => team_for(count.div_ceil(lanes), MIN_STEPS, THREADS),
    };
    let doubles = are_narrow && lanes > 1 && size > 1 && lanes_for(grouping, 2 * lanes)[0] > 1;
    if doubles { [2 * lanes, size / 2] } else { [lanes, size] }
}

impl Teams {
    /// Deals the same order out to the threads in a way that suits a program with folds.
    pub fn for_folds(self, grouping: &Grouping, multiprocessors: usize) -> Self {
        let [outer, count, inner] = grouping.extents();
        let (lanes, size, ways, steps_per_split) = match inner {
            // Each thread keeps its own point in registers, and a warp visits the others in step.
            1 => {
                let enough = multiprocessors * BLOCKS_PER_MULTIPROCESSOR * THREADS;
                let (all, largest) =
                    (self.lanes * self.size, THREADS / outer.next_power_of_two().min(WARP));
                let size = (enough / outer).next_power_of_two().min(largest).min(all);
                (1, size, all / size, self.steps_per_split * self.lanes)
            }
            // The coordinates of a point share their fold, so one thread takes them all.
            2..=4 => (inner, self.size, 1, self.steps_per_split),
            _ => return self,
        };
        let groups = outer.div_ceil(THREADS / size);
        Self {
            along_columns: false,
            lanes,
            lane_gap: 1,
            steps: count,
            size,
            ways,
            groups,
            steps_per_split,
        }
    }

    /// A reduction that `rounds` must keep the order of a row program. Exact ones are free to differ.
    pub fn new(
        grouping: &Grouping,
        rounds: bool,
        finds_positions: bool,
        multiprocessors: usize,
    ) -> Self {
        let ([outer, count, inner], bytes) = (grouping.extents(), grouping.element_bytes);
        let along_columns = inner == 1;
        let [mut lanes, lane_gap] = lanes_for(grouping, (PACK_BYTES / bytes).min(MAX_LANES));
        let row = (rounds && is_short(grouping)).then(|| divide_row(grouping, bytes < 4));
        if let Some([own, _]) = row.filter(|_| along_columns) {
            lanes = own;
        }
        let pack = if lane_gap == 1 { lanes } else { 1 };
        let threads_per_line = CACHE_LINE_BYTES / (pack * bytes);
        let (teams, steps) = if along_columns {
            (outer, count.div_ceil(lanes))
        } else {
            ((outer * inner).div_ceil(lanes * lane_gap) * lane_gap, count)
        };
        let divided = |size: usize, steps_per_split| {
            let groups = teams.div_ceil(THREADS / size);
            Self { along_columns, lanes, lane_gap, steps, size, ways: 1, groups, steps_per_split }
        };
        if let Some([_, size]) = row {
            return divided(size, steps);
        }

        // Coalescing needs adjacent threads to read adjacent columns. Along columns, those threads
        // are one team, which sets a minimum size. Down rows, they are different teams, which sets
        // a maximum.
        let (coalescing, largest) = match along_columns {
            // Merging positions costs more than the cache misses of a smaller team.
            true if lanes == 1 && finds_positions => (2, THREADS),
            true => ((threads_per_line / 2).min(8), THREADS),
            false => (1, THREADS / teams.next_power_of_two().min(threads_per_line.max(WARP))),
        };
        // Small teams merge more cheaply, but there must still be enough threads to fill the GPU.
        let enough_blocks = multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
        let needed = coalescing.max((enough_blocks * THREADS / teams).next_power_of_two());
        let min_steps = if lanes == 1 { 2 * MIN_STEPS } else { MIN_STEPS };
        let steps_per_merge =
            if finds_positions && lanes > 1 { STEPS_PER_MERGE / 2 } else { STEPS_PER_MERGE };
        let cheapest = team_for(steps, steps_per_merge, largest);
        let size = cheapest.max(needed.min(team_for(steps, min_steps, largest)));

        let groups = teams.div_ceil(THREADS / size);
        let filling = (groups * (steps / size) / enough_blocks).next_power_of_two();
        let is_split = steps > size * STEPS_PER_MERGE;
        divided(size, if is_split { size * filling.clamp(min_steps, MAX_STEPS) } else { steps })
    }
}
