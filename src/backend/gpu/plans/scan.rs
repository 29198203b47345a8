//! Plans the launches of `kernels/fused/scan.c`.
//!
//! An axis that fits in one split takes one launch. A longer axis is scanned by decoupled look-back
//! if it is the last axis and the device allows blocks to wait for each other. Otherwise it is
//! scanned by reduce-then-scan: total each split, scan the totals, then scan each split.

use super::operands::{FusedInputs, pack_of};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Scan};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, ScanPlan};
use crate::backend::gpu::codegen::spec::{Family, SCAN_ITEMS, Spec, WARP};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Layout, Loops};
use crate::ir::{Address, Reducer};

const MAX_LANES: usize = 4;
/// The bounds on the rows per split, in a scan down rows. Long splits leave fewer totals to scan,
/// and short splits keep more threads busy.
const MIN_SPLIT_LEN: usize = 32;
const MAX_SPLIT_LEN: usize = 256;
/// The totals of a team's rounds are added sequentially, so more rounds would cost accuracy.
const MAX_ROUNDS: usize = 32;
const ENOUGH_THREADS: usize = 1 << 16;
/// How far the blocks that compute totals run ahead in a look-back scan. It is far enough that a
/// total is published before it is needed, and near enough that the input is still in the cache.
const LEAD_BYTES: usize = 8 << 20;

/// Returns the team size and the number of rounds for a scan along columns. A *share* is what one
/// thread takes in one round, and a row has `shares` of them. If there are enough rows to fill the
/// GPU, they are not split, so they are read only once.
fn team_and_rounds(rows: usize, shares: usize) -> [usize; 2] {
    let needed = (2 * ENOUGH_THREADS / rows).max(shares.div_ceil(MAX_ROUNDS));
    let team = needed.next_power_of_two().max(WARP);
    if shares > THREADS && team <= THREADS {
        return [team, shares.div_ceil(team)];
    }
    [shares.next_power_of_two().min(THREADS), 1]
}

/// The size of the reducer's state, counted in values of the working type.
fn state_len(scan: &Scan, working: DType) -> usize {
    if working.is_float() && matches!(scan.reducer, Reducer::Sum | Reducer::Prod) { 2 } else { 1 }
}

pub(crate) struct Plan {
    pub spec: Spec,
    inputs: FusedInputs,
    parameter: ScanPlan,
    blocks: usize,
    /// The combined size of all rows' look-back tables, or 0 if the scan does not look back.
    table_words: usize,
    /// The shape of the splits' totals.
    totals: [usize; 3],
}

impl Plan {
    /// The order in which elements are combined depends on the type, the three extents and the two
    /// flags, but not on the program. So fusion changes no bit of the result.
    pub fn new(scan: &Scan, blocks_may_wait: bool, takes_states: bool) -> Self {
        let (program, [outer, count, inner]) = (scan.program, scan.extents());
        let input = program.result_type();
        let (pack, along_columns) = (pack_of(input).min(MAX_LANES), inner == 1);
        // If rows are not a whole number of packs, it is faster for adjacent threads to take single
        // elements, unless the rows are too few to give them work. So it is for states, which are too
        // few to fill the GPU.
        let suits_packs = inner.is_multiple_of(pack) || count < MIN_SPLIT_LEN;
        let lanes = if along_columns || suits_packs && !takes_states { pack } else { 1 };
        let runs = inner.div_ceil(lanes);
        let [team, rounds] = team_and_rounds(outer, count.div_ceil(SCAN_ITEMS * lanes));
        let (steps, threads_per_split) = match along_columns {
            true => (rounds * team * SCAN_ITEMS * lanes, team),
            false => {
                let affordable = outer * runs * count / ENOUGH_THREADS;
                // Shorter splits make up for narrow loads, unless the columns alone fill the GPU.
                let is_full = outer * inner / pack >= ENOUGH_THREADS;
                let longest = if is_full { MAX_SPLIT_LEN } else { MAX_SPLIT_LEN * lanes / pack };
                (affordable.next_power_of_two().clamp(MIN_SPLIT_LEN, longest), runs)
            }
        };
        let splits = count.div_ceil(steps);
        let blocks = (outer * splits * threads_per_split).div_ceil(THREADS);

        let working = scan.working_type();
        let program = &program.clone().cast_to(working);
        let (strides, rank) = (program.input_strides(), program.shape.len());
        let first_column = scan.axis + usize::from(!along_columns);
        let rows = Loops::new(&program.shape, 0..first_column, &strides);
        let columns = Loops::new(&program.shape, first_column..rank, &strides);
        let mut inputs = FusedInputs::in_lanes(program, &rows, &columns, lanes);
        // Idle threads compute indices past the last element, and those must not overflow either.
        inputs.expression.is_wide |=
            blocks * THREADS * rounds * SCAN_ITEMS * lanes > i32::MAX as usize;

        let looks_back = blocks_may_wait && along_columns && !takes_states;
        let levels = std::iter::successors(Some(splits), |&entries| {
            (entries > 1).then(|| entries.div_ceil(WARP))
        });
        let state_bytes = state_len(scan, working) * working.size();
        let table_words =
            if looks_back { levels.sum::<usize>() * state_bytes.div_ceil(4) } else { 0 };
        let lead = blocks.min(LEAD_BYTES / (steps * input.size()));
        let blocks = if looks_back && splits > 1 { 2 * (blocks + lead) } else { blocks };
        let parameter = ScanPlan {
            outer,
            count,
            inner,
            splits: Divisor::new(splits),
            runs: Divisor::new(runs),
            steps,
            team_bits: team.ilog2(),
            table_words,
            lead,
        };
        let output = if input.is_half() { input } else { working };
        let family = Family::Scan {
            reducer: scan.reducer,
            along_columns,
            looks_back,
            takes_states,
            lanes,
            output,
        };
        let spec = Spec::Fused(family, inputs.expression.clone());
        Self {
            spec,
            inputs,
            parameter,
            blocks,
            table_words: outer * table_words,
            totals: [outer, splits, inner],
        }
    }

    fn launch(&self, out: Option<Address>, totals: Option<Address>) -> Launches {
        let arguments = self.inputs.clone().into_parts(&[out, totals], &self.parameter).1;
        Launches::new(self.spec.clone(), [Launch { entry: 0, blocks: self.blocks, arguments }])
    }
}

impl dyn Launcher {
    /// Runs a scan. With `takes_states`, the program's only input and the target hold reducer
    /// states instead of plain values.
    pub(crate) fn run_scan(&'static self, scan: &Job<Scan>, takes_states: bool) -> Result<()> {
        let plan = Plan::new(scan, self.limits().blocks_may_wait, takes_states);
        let launch = |out, totals: Option<&Buffer>| {
            // SAFETY: `out` is the job's target or absent, and each call below passes a `totals` of
            // the size that the plan states.
            self.run(unsafe { Job::new(plan.launch(out, totals.map(Buffer::memory))) })
        };
        if plan.totals[1] == 1 {
            return launch(Some(scan.target), None);
        }
        if plan.table_words > 0 {
            let tables = self.filled(Scalar::zero(DType::U64), plan.table_words)?;
            return launch(Some(scan.target), Some(&tables));
        }

        // Find each split's total, scan those totals, and then scan each split from its carry.
        let (dtype, layout) = (scan.working_type(), Layout::row_major(&plan.totals));
        let state_len = state_len(scan, dtype);
        let totals = Buffer::allocate(self, dtype, state_len * layout.numel())?;
        let carries = Buffer::allocate(self, dtype, state_len * layout.numel())?;
        launch(None, Some(&totals))?;
        let program = &totals.view(layout).program();
        let of_totals = Scan { program, reducer: scan.reducer, axis: 1, target: carries.memory() };
        // SAFETY: the launch above writes every total, and `carries` is a new buffer of the same
        // size.
        self.run_scan(&unsafe { Job::new(of_totals) }, state_len > 1)?;
        launch(Some(scan.target), Some(&carries))
    }
}
