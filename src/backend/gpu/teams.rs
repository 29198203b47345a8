//! How a reduction's elements are shared out among lanes, threads and blocks. That decides the order
//! of combining, so it depends on the type and the `Reduction` alone.

use super::THREADS;
use super::operands::pack_of;
use crate::dtype::DType;
use crate::expr::{Reducer, Reduction};

const MOST_LANES: usize = 8;
/// Rows this long are few, and leave a thread too little to do if it takes single elements.
const WIDE_ROW: usize = 1 << 20;
/// A thread has at least this many steps, since that many loads are in flight together.
pub(super) const FEWEST_STEPS: usize = 4;
/// A lane takes in at most this many elements one after another, which keeps sums accurate.
const MOST_STEPS: usize = 32;
const CACHE_LINE_BYTES: usize = 128;
/// Enough blocks that the last ones to finish leave little of the card idle.
const BLOCKS_A_MULTIPROCESSOR: usize = 8;

/// A team of threads shares the steps behind one output, or behind `lanes` neighbouring ones.
pub(super) struct Teams {
    pub along_columns: bool,
    pub lanes: usize,
    /// Rows, or runs of `lanes` columns.
    pub steps: usize,
    pub size: usize,
    /// How many blocks cover all outputs once.
    pub groups: usize,
    pub steps_a_split: usize,
}

pub(super) fn team_for(steps: usize, steps_a_thread: usize, most: usize) -> usize {
    steps.div_ceil(steps_a_thread).next_power_of_two().min(most)
}

/// Runs that are not whole packs are better read singly, by neighbouring threads.
fn lanes_for(dtype: DType, reduction: &Reduction, [outer, count, inner]: [usize; 3]) -> usize {
    let pack = pack_of(dtype).min(MOST_LANES);
    let is_ragged = if inner == 1 {
        outer > 1 && count % pack != 0
    } else {
        inner < WIDE_ROW && inner % pack != 0
    };
    if is_ragged || reduction.is_spread { 1 } else { pack }
}

/// How many steps a thread should take for each time that it merges with its team.
fn steps_a_merge(reducer: Reducer, lanes: usize) -> usize {
    match reducer {
        Reducer::Moments | Reducer::NanMoments => MOST_STEPS,
        Reducer::ArgMin | Reducer::ArgMax => MOST_STEPS / 2,
        _ if lanes == 1 => MOST_STEPS,
        _ => FEWEST_STEPS,
    }
}

fn rounds(reducer: Reducer, dtype: DType) -> bool {
    use Reducer::{Mean, Moments, NanMoments, Prod, Sum};
    dtype.is_float() && matches!(reducer, Sum | Mean | Prod | Moments | NanMoments)
}

impl Teams {
    pub fn new(
        dtype: DType,
        reduction: &Reduction,
        extents: [usize; 3],
        multiprocessors: usize,
    ) -> Self {
        let ([outer, count, inner], lanes) = (extents, lanes_for(dtype, reduction, extents));
        let (along_columns, threads_a_line) =
            (inner == 1, CACHE_LINE_BYTES / (lanes * dtype.size()));
        let (teams, steps) = if along_columns {
            (outer, count.div_ceil(lanes))
        } else {
            ((outer * inner).div_ceil(lanes), count)
        };
        let fewest_steps = if lanes == 1 { 2 * FEWEST_STEPS } else { FEWEST_STEPS };
        let is_exact = !rounds(reduction.reducer, dtype);
        let most_steps = if lanes == 1 && is_exact { 4 * MOST_STEPS } else { MOST_STEPS };

        // Neighbouring threads must read neighbouring columns: those of one team, or of several teams.
        let (coalescing, largest) = match along_columns {
            true => ((threads_a_line / 2).min(8), THREADS),
            false => (1, THREADS / teams.next_power_of_two().min(threads_a_line.max(32))),
        };
        // Merging is cheaper in small teams, but the card must still be filled.
        let enough_blocks = multiprocessors * BLOCKS_A_MULTIPROCESSOR;
        let needed = coalescing.max((enough_blocks * THREADS / teams).next_power_of_two());
        let cheapest = team_for(steps, steps_a_merge(reduction.reducer, lanes), largest);
        let size = cheapest.max(needed.min(team_for(steps, fewest_steps, largest)));

        let groups = teams.div_ceil(THREADS / size);
        let filling = (groups * (steps / size) / enough_blocks).next_power_of_two();
        let steps_a_thread = if steps <= size * MOST_STEPS {
            MOST_STEPS
        } else {
            filling.clamp(fewest_steps, most_steps)
        };
        Self { along_columns, lanes, steps, size, groups, steps_a_split: size * steps_a_thread }
    }
}
