//! Plans the launches of `kernels/fused/reduce.c`.
//!
//! `reduce` writes the results directly if one block covers each output. Otherwise it writes a
//! partial state for each split, and `finish` merges them.

use smallvec::SmallVec;

use super::operands::FusedInputs;
use super::teams::{MIN_STEPS, Teams, team_for};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, ReducePlan};
use crate::backend::gpu::codegen::spec::{Family, Spec};
use crate::backend::gpu::driver::writes;
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::{Address, Grouping, Program, Reducer};

pub(crate) struct Plan<'a> {
    job: &'a Reduce<'a>,
    teams: Teams,
}

/// The struct that the kernels take, for teams of `team` threads that split no row.
pub(super) fn parameter(program: &Program, grouping: &Grouping, team: usize) -> ReducePlan {
    let [outer, count, inner] = grouping.extents();
    ReducePlan {
        outputs: outer * inner,
        count,
        steps: 0,
        ways: 1,
        splits: 1,
        steps_per_split: 0,
        groups: Divisor::new(1),
        team_bits: team.ilog2(),
        ddof: program.reductions().map(|own| own.1.ddof).collect(),
    }
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Reduce, multiprocessors: usize) -> Self {
        let combining = || job.program.reductions().filter(|own| !own.1.reducer.finds_position());
        let rounds = combining()
            .any(|(_, own, x)| own.reducer.wrapping_type(job.program.dtype(x)).is_float());
        let finds_positions = combining().next().is_none();
        let mut teams = Teams::new(job.grouping, rounds, finds_positions, multiprocessors);
        if !job.program.depths.is_empty() {
            teams = teams.for_folds(job.grouping, multiprocessors);
        }
        Self { job, teams }
    }

    fn splits(&self) -> usize {
        self.teams.steps.div_ceil(self.teams.steps_per_split)
    }

    /// The bytes that the partial states need, with their padding and their rescaled copies.
    pub fn partial_bytes(&self) -> usize {
        if self.splits() == 1 {
            return 0;
        }
        let (program, [outer, _, inner]) = (self.job.program, self.job.grouping.extents());
        let sizes = program.reductions().map(|(_, reduction, x)| {
            let bytes = reduction.reducer.wrapping_type(program.dtype(x)).size();
            match reduction.reducer {
                Reducer::Moments | Reducer::NanMoments => 4 * bytes,
                Reducer::ArgMin | Reducer::ArgMax => 16,
                Reducer::Prod | Reducer::SumOfPowers => 2 * bytes,
                _ => bytes,
            }
        });
        let sizes: SmallVec<[usize; 4]> = sizes.collect();
        let alignment = sizes.iter().fold(1, |most, &size| size.min(8).max(most));
        let state: usize = sizes.iter().map(|size| size.next_multiple_of(alignment)).sum();
        2 * self.splits() * outer * inner * state
    }

    pub fn launches(self, partials: Address) -> Launches {
        let Reduce { program, grouping, outputs } = *self.job;
        let Teams { along_columns, lanes, lane_gap, steps, size, ways, groups, steps_per_split } =
            self.teams;
        let strides = program.input_strides();
        let kept = Loops::new(&program.shape, grouping.kept(), &strides);
        let reduced = Loops::new(&program.shape, grouping.reduced.iter().copied(), &strides);
        let (rows, columns) = if along_columns { (&kept, &reduced) } else { (&reduced, &kept) };
        let inputs =
            FusedInputs::in_lanes(program, rows, columns, if lane_gap == 1 { lanes } else { 1 });

        let splits = self.splits();
        let targets = outputs.iter().map(|output| Some(output.target.memory));
        let buffers: SmallVec<[_; 4]> = targets.chain([(splits > 1).then_some(partials)]).collect();
        let plan = |team| ReducePlan {
            steps,
            ways,
            splits,
            steps_per_split,
            groups: Divisor::new(groups),
            ..parameter(program, grouping, team)
        };
        let finish = (splits > 1).then(|| {
            let team = team_for(splits, MIN_STEPS, THREADS);
            let buffers: SmallVec<[_; 4]> = buffers.iter().copied().map(writes).collect();
            Launch::new(1, kept.len().div_ceil(THREADS / team), &buffers, &plan(team))
        });
        let (expression, arguments) = inputs.into_parts(&buffers, &plan(size));
        let reduce = Launch { entry: 0, blocks: groups * splits, arguments };
        let outputs = outputs.iter().map(|output| output.value).collect();
        let family = Family::Reduce { along_columns, lanes, lane_gap, outputs };
        Launches::new(Spec::Fused(family, expression), [reduce].into_iter().chain(finish))
    }
}

impl dyn Launcher {
    pub(crate) fn run_reduce(&'static self, job: &Job<Reduce>) -> Result<()> {
        let plan = Plan::new(job, self.limits().multiprocessors);
        let partials = Buffer::allocate(self, DType::U8, plan.partial_bytes())?;
        // SAFETY: the plan names only the job's buffers and `partials`, which has the size that the
        // plan asked for.
        self.run(unsafe { Job::new(plan.launches(partials.memory())) })
    }
}
