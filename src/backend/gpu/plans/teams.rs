//! How a reduction's elements are shared out among lanes, threads and blocks.
//!
//! That decides the order in which they are added. It depends on the type, the `Reduction` and the
//! GPU's number of multiprocessors, and never on the program. So fusion changes no bit of a sum, but
//! two models of GPU can round it differently.

use super::operands::pack_of;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::WARP;
use crate::base::dtype::DType;
use crate::ir::{Reducer, Reduction};

const MAX_LANES: usize = 8;
/// Lanes that cannot be one pack lie a warp apart, so that each load of a warp is still dense.
const LANES_WITH_GAPS: [usize; 2] = [4, WARP];
/// With fewer outputs, too many such lanes would be idle.
const MIN_OUTPUTS_FOR_GAPS: usize = 1 << 12;
/// A thread has at least this many steps, since that many loads are in flight together.
pub(super) const MIN_STEPS: usize = 4;
/// A lane takes in at most this many elements one after another, which keeps sums accurate.
const MAX_STEPS: usize = 32;
/// Moments add up distances from a centre, which lose less, and their merges cost far more.
const MAX_MOMENT_STEPS: usize = 64;
const CACHE_LINE_BYTES: usize = 128;
/// Enough blocks that the last ones to finish leave little of the card idle.
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

/// A team of threads shares the steps behind one output, or behind `lanes` neighbouring ones.
pub(super) struct Teams {
    pub along_columns: bool,
    pub lanes: usize,
    pub lane_gap: usize,
    /// Rows, or runs of `lanes` columns.
    pub steps: usize,
    pub size: usize,
    /// How many blocks cover all outputs once.
    pub groups: usize,
    pub steps_per_split: usize,
}

pub(super) fn team_for(steps: usize, steps_per_thread: usize, limit: usize) -> usize {
    steps.div_ceil(steps_per_thread).next_power_of_two().min(limit)
}

/// A thread's lanes, and how far apart they are. Runs that are not whole packs are better read singly,
/// by neighbouring threads.
fn lanes_for(dtype: DType, reduction: &Reduction, [outer, count, inner]: [usize; 3]) -> [usize; 2] {
    let pack = pack_of(dtype).min(MAX_LANES);
    let is_ragged = if inner == 1 { outer > 1 && count % pack != 0 } else { inner % pack != 0 };
    if !is_ragged && !reduction.is_spread {
        [pack, 1]
    } else if inner > 1 && outer * inner >= MIN_OUTPUTS_FOR_GAPS {
        LANES_WITH_GAPS
    } else {
        [1, 1]
    }
}

/// How many steps a thread should take for each time that it merges with its team.
fn steps_per_merge(reducer: Reducer, lanes: usize, is_packed: bool) -> usize {
    match reducer {
        Reducer::Moments | Reducer::NanMoments if lanes == 1 => MAX_MOMENT_STEPS,
        Reducer::Moments | Reducer::NanMoments => MAX_STEPS,
        Reducer::ArgMin | Reducer::ArgMax => MAX_STEPS / 2,
        _ if !is_packed => MAX_STEPS,
        _ => MIN_STEPS,
    }
}

fn rounds(reducer: Reducer, dtype: DType) -> bool {
    dtype.is_float()
        && matches!(reducer, Reducer::Sum | Reducer::Mean | Reducer::Prod | Reducer::Norm)
}

impl Teams {
    pub fn new(
        dtype: DType,
        reduction: &Reduction,
        extents: [usize; 3],
        multiprocessors: usize,
    ) -> Self {
        let ([outer, count, inner], [lanes, lane_gap]) =
            (extents, lanes_for(dtype, reduction, extents));
        let pack = if lane_gap == 1 { lanes } else { 1 };
        let (along_columns, threads_per_line) =
            (inner == 1, CACHE_LINE_BYTES / (pack * dtype.size()));
        let (teams, steps) = if along_columns {
            (outer, count.div_ceil(lanes))
        } else {
            ((outer * inner).div_ceil(lanes * lane_gap) * lane_gap, count)
        };
        let min_steps = if lanes == 1 { 2 * MIN_STEPS } else { MIN_STEPS };
        let max_steps = match reduction.reducer {
            Reducer::Moments | Reducer::NanMoments => MAX_MOMENT_STEPS,
            reducer if pack == 1 && !rounds(reducer, dtype) => 4 * MAX_STEPS,
            _ => MAX_STEPS,
        };

        // Neighbouring threads must read neighbouring columns: those of one team, or of several teams.
        let (coalescing, largest) = match along_columns {
            true => ((threads_per_line / 2).min(8), THREADS),
            false => (1, THREADS / teams.next_power_of_two().min(threads_per_line.max(WARP))),
        };
        // Merging is cheaper in small teams, but the card must still be filled.
        let enough_blocks = multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
        let needed = coalescing.max((enough_blocks * THREADS / teams).next_power_of_two());
        let steps_per_merge = steps_per_merge(reduction.reducer, lanes, pack > 1);
        let cheapest = team_for(steps, steps_per_merge, largest);
        let size = cheapest.max(needed.min(team_for(steps, min_steps, largest)));

        let groups = teams.div_ceil(THREADS / size);
        let filling = (groups * (steps / size) / enough_blocks).next_power_of_two();
        let unsplit = steps_per_merge.max(MAX_STEPS);
        let steps_per_thread =
            if steps <= size * unsplit { unsplit } else { filling.clamp(min_steps, max_steps) };
        Self {
            along_columns,
            lanes,
            lane_gap,
            steps,
            size,
            groups,
            steps_per_split: size * steps_per_thread,
        }
    }
}
