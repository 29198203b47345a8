//! Divides a reduction's elements among lanes, threads and blocks.
//!
//! This division fixes the order of additions. The order depends on the GPU, through its number of
//! multiprocessors, so two GPU models can round the same sum differently. It also depends on the
//! type, the extents and the `Reduction`, but never on the program or on timing. On one GPU, a sum
//! is therefore repeatable, and fusion changes no bit of it.

use super::operands::pack_of;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::WARP;
use crate::base::dtype::DType;
use crate::ir::{Reducer, Reduction};

const MAX_LANES: usize = 8;
/// The lane count and the gap to use when the lanes cannot be one pack. With lanes a warp apart,
/// each load of a warp is still coalesced.
const LANES_WITH_GAPS: [usize; 2] = [4, WARP];
/// With fewer outputs than this, too many of the lanes with gaps would be idle.
const MIN_OUTPUTS_FOR_GAPS: usize = 1 << 12;
/// A thread has at least this many steps, since that many loads are in flight together.
pub(super) const MIN_STEPS: usize = 4;
/// The most elements that a lane accumulates sequentially. The limit keeps sums accurate.
const MAX_STEPS: usize = 32;
/// Moments get a higher limit. They sum deviations from a centre, which loses less precision, and
/// their merges cost far more.
const MAX_MOMENT_STEPS: usize = 64;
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
    /// How many blocks cover all outputs once.
    pub groups: usize,
    pub steps_per_split: usize,
}

pub(super) fn team_for(steps: usize, steps_per_thread: usize, limit: usize) -> usize {
    steps.div_ceil(steps_per_thread).next_power_of_two().min(limit)
}

/// Returns the number of lanes per thread, and the gap between them. If rows are not a whole number
/// of packs, it is faster for adjacent threads to read single elements.
fn lanes_for(dtype: DType, reduction: &Reduction, [outer, count, inner]: [usize; 3]) -> [usize; 2] {
    let pack = pack_of(dtype).min(MAX_LANES);
    let is_ragged = if inner == 1 { outer > 1 && count % pack != 0 } else { inner % pack != 0 };
    if !is_ragged && !reduction.is_strided {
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
        Reducer::ArgMin | Reducer::ArgMax if lanes > 1 => MAX_STEPS / 2,
        _ if !is_packed => MAX_STEPS,
        _ => MIN_STEPS,
    }
}

/// Whether the reducer accumulates rounding errors, so that long sequential runs lose accuracy.
fn has_rounding_error(reducer: Reducer, dtype: DType) -> bool {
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
            reducer if pack == 1 && !has_rounding_error(reducer, dtype) => 4 * MAX_STEPS,
            _ => MAX_STEPS,
        };

        // Coalescing needs adjacent threads to read adjacent columns. Along columns, those threads
        // are one team, which sets a minimum size. Down rows, they are different teams, which sets
        // a maximum.
        let (coalescing, largest) = match along_columns {
            // Merging positions costs more than the cache misses of a smaller team.
            true if lanes == 1
                && matches!(reduction.reducer, Reducer::ArgMin | Reducer::ArgMax) =>
            {
                (2, THREADS)
            }
            true => ((threads_per_line / 2).min(8), THREADS),
            false => (1, THREADS / teams.next_power_of_two().min(threads_per_line.max(WARP))),
        };
        // Small teams merge more cheaply, but there must still be enough threads to fill the GPU.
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
